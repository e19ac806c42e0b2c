"""Gradients of fidelities, on every route, against finite differences of gate-by-gate simulation."""

import numpy as np
import pytest

from qknn_core.circuit import Circuit, Slot, gate
from qknn_core.circuit.gates import GATES
from qknn_core.execution import Executor, Noise, RunConfig
from qknn_core.execution.gradients import adjoint_rows, differentiate_fidelities
from qknn_core.interfaces import Backend, NoiseModel
from qknn_core.registry import resolve, resolve_all
from qknn_native import plain

COLUMNS, ROWS = 3, 4


def random_circuit(rng, entangled=True):
    """Any gate, under any controls, with columns that several gates share."""
    gates = [gate("h", 3), gate("rz", 3, angle=Slot(2, -1.5))]
    for name in rng.choice([name for name in GATES if entangled or GATES[name].n_qubits == 1], 14):
        kind, qubits = GATES[name], rng.permutation(3)
        controls = qubits[kind.n_qubits :][: rng.integers(3) if entangled else 0]
        angle = Slot(int(rng.integers(COLUMNS)), rng.normal()) if kind.rotation else None
        gates.append(gate(name, *qubits[: kind.n_qubits], angle=angle, controls=controls))
    return Circuit(4, [*(gate("ry", q, angle=Slot(q)) for q in range(3)), *gates])


def fidelities(circuit, table, noise):
    states = plain.simulate(circuit, table)
    if not noise.models:
        return np.abs(states.conj() @ states.T) ** 2
    noisy = plain.simulate(noise.after_encoding(circuit), table)
    return np.einsum("ja,iab,jb->ij", states.conj(), noisy, states).real


def case(seed, backend, noise=None, shots=None):
    rng, noise = np.random.default_rng(seed), Noise(resolve_all(NoiseModel, noise))
    circuit, table = random_circuit(rng, entangled=seed % 3 > 0), rng.normal(0, 0.5, (ROWS, COLUMNS))
    slopes = rng.normal(size=(ROWS, ROWS)) * (1 - np.eye(ROWS))
    steps = 1e-6 * np.eye(table.size).reshape(-1, *table.shape)
    changes = [fidelities(circuit, table + s, noise) - fidelities(circuit, table - s, noise) for s in steps]
    expected = np.einsum("sij,ij->s", changes, slopes).reshape(table.shape) / 2e-6
    lab = Executor(RunConfig(resolve(Backend, backend), noise, shots, seed))
    found, pull_back = differentiate_fidelities(lab, circuit, table)
    assert bool(adjoint_rows(lab, circuit)) == (backend == "native" and not noise.models and not shots)
    errors = (found - fidelities(circuit, table, noise)) * (1 - np.eye(ROWS))
    return np.abs(errors).max(), np.abs(pull_back(slopes) - expected).max()


@pytest.mark.parametrize("backend", ["native", "native:reference=true"])
@pytest.mark.parametrize("seed", range(9))
def test_adjoint_and_shifted_gradients_equal_finite_differences(seed, backend):
    assert max(case(seed, backend)) < 1e-7


@pytest.mark.parametrize("backend", ["qiskit", "pennylane"])
def test_an_sdk_gives_the_same_gradient(backend):
    pytest.importorskip(backend)
    assert max(case(3, backend)) < 1e-6


def test_the_gradient_under_noise_is_that_of_the_noisy_fidelity():
    assert max(case(1, "native", noise="depolarizing:p=0.1")) < 1e-7


def test_a_sampled_gradient_is_within_shot_noise():
    shots = 10**6
    value_error, gradient_error = case(3, "native", shots=shots)
    assert 0 < value_error < 3 / shots**0.5
    assert gradient_error < 20 / shots**0.5


def test_orthogonal_rows_have_no_gradient():
    circuit = Circuit(2, [gate("rx", 0, angle=Slot(0)), gate("cx", 0, 1), gate("rz", 1, angle=Slot(0))])
    lab = Executor(RunConfig(resolve(Backend, "native")))
    _, pull_back = differentiate_fidelities(lab, circuit, np.array([[0], [np.pi]]))
    assert pull_back(np.ones((2, 2))) == pytest.approx(0, abs=1e-12)
