"""Quantum states as rows of data."""

import json

import numpy as np
import pytest

from qknn_core import QGBkNNClassifier, QKNNClassifier, QNNClassifier, QuantumKernel, load, load_dataset, save
from qknn_core.circuit.preparation import StatePreparation
from qknn_core.cli import main
from qknn_core.errors import InputError
from qknn_core.estimators.state_rows import real_coordinates, state_rows
from qknn_core.studies.spec.densities import DensityFeatures
from qknn_native import plain


def random_states(rows, length, seed=0):
    states = np.random.default_rng(seed).normal(size=(rows, length, 2)) @ [1, 1j]
    return states / np.linalg.norm(states, axis=1, keepdims=True)


def fidelities(left, right):
    return np.abs(left.conj() @ right.T) ** 2


@pytest.mark.parametrize("n_qubits", [1, 2, 3, 5])
def test_the_gates_prepare_the_state_that_the_table_gives(n_qubits):
    states = np.vstack([random_states(3, 2**n_qubits), -np.eye(2**n_qubits)[-2:]])
    circuit = StatePreparation(n_qubits)
    table = circuit.table(states)
    np.testing.assert_allclose(circuit.states(table), plain.simulate(circuit, table), atol=1e-12)
    np.testing.assert_allclose(fidelities(circuit.states(table), states).diagonal(), 1)
    assert sum(len(step.qubits) == 2 for step in circuit.gates) == 2 ** (n_qubits + 1) - 2 * n_qubits - 2


@pytest.mark.parametrize("distance", ["swap_test", "inversion"])
def test_sixteen_qubits_make_no_gate_and_ignore_the_scaler(distance, monkeypatch):
    monkeypatch.setattr(StatePreparation, "operations", property(lambda self: pytest.fail("made gates")))
    X = random_states(4, 2**16)
    X[2:] += X[:2]
    unit = X / np.linalg.norm(X, axis=1, keepdims=True)
    matrix = QuantumKernel("state", distance=distance, scaler="minmax").fit_transform(X)
    np.testing.assert_allclose(matrix, fidelities(unit, unit), atol=1e-12)
    model = QKNNClassifier(1, encoder="state", distance=distance, shots=100, random_state=0)
    assert model.fit(X[:2], ["a", "b"]).predict(X[2:]).tolist() == ["a", "b"]


@pytest.mark.parametrize("backend", ["native:reference=true", "qiskit", "cirq", "braket", "pennylane"])
def test_shots_run_on_every_backend(backend):
    pytest.importorskip({"qiskit": "qiskit_aer"}.get(backend, "numpy" if ":" in backend else backend))
    X, shots = random_states(3, 4), 1000
    kernel = QuantumKernel("state", distance="inversion", backend=backend, shots=shots, random_state=0)
    np.testing.assert_allclose(
        kernel.fit(X[:2]).transform(X[2:]), fidelities(X[2:], X[:2]), atol=2 / shots**0.5
    )


def test_each_sdks_qubit_zero_is_the_leftmost_bit():
    qiskit, cirq, qml = map(pytest.importorskip, ("qiskit", "cirq", "pennylane"))
    circuits, devices = (pytest.importorskip(f"braket.{part}") for part in ("circuits", "devices"))
    flipped = qiskit.QuantumCircuit(2)
    flipped.x(0)
    a, b = cirq.LineQubit.range(2)
    rows = [
        flipped,
        qiskit.quantum_info.Statevector(flipped),
        qiskit.quantum_info.DensityMatrix(flipped),
        cirq.Simulator().simulate(cirq.Circuit(cirq.X(a)), qubit_order=[b, a]),
        cirq.KET_ZERO(b) * cirq.KET_ONE(a),
        devices.LocalSimulator().run(circuits.Circuit().x(0).i(1).state_vector(), shots=0).result(),
        qml.BasisState(np.array([0, 1]), wires=[1, 0]),
    ]
    np.testing.assert_allclose(np.abs(state_rows(rows)), [[0, 0, 1, 0]] * len(rows))
    with pytest.raises(InputError, match="'state'"):
        QuantumKernel().fit(rows[1:2])


@pytest.mark.parametrize(
    "model", [QKNNClassifier(1), QKNNClassifier(1, encoder="amplitude"), QNNClassifier()]
)
@pytest.mark.parametrize("form", [np.asarray, np.ndarray.tolist])
def test_other_models_name_the_state_encoder(model, form):
    with pytest.raises(InputError, match="encoder 'state'"):
        model.fit(form(random_states(4, 4)), [0, 1, 0, 1])


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([[1, 0], [0, 0]], "Row 1 is no state"),
        ([[1, np.nan]], "Row 0 is no state"),
        ([[1, 0], [1, 0, 0, 0]], "one length"),
        ([1, 0], "single state in a list"),
        ([np.eye(2) / 2], "Density matrices"),
    ],
)
def test_what_is_no_state_is_refused(X, message):
    with pytest.raises(InputError, match=message):
        QuantumKernel("state").fit(X)


def test_balls_ignore_global_phases_and_survive_a_file(tmp_path):
    table = load_dataset("ising_phases")
    turned = table.X * np.exp(1j * np.arange(len(table.X)))[:, None]
    np.testing.assert_allclose(real_coordinates(turned), real_coordinates(table.X), atol=1e-12)
    model = QGBkNNClassifier(encoder="state", random_state=0).fit(turned, table.y)
    save(model, tmp_path / "model.qknn")
    assert load(tmp_path / "model.qknn").score(table.X, table.y) == model.score(turned, table.y) > 0.95


@pytest.mark.parametrize("length", [4, 64])
def test_the_baselines_distances_are_those_of_fidelity(length):
    X = random_states(12, length)
    features = DensityFeatures().fit_transform(X)
    squares = np.square(features[:, None] - features).sum(axis=2)
    np.testing.assert_allclose(squares, 2 * (1 - fidelities(X, X)), atol=1e-9)


def test_the_commands_take_states_from_numpy_files(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    y = np.arange(40) % 2
    X = (random_states(2, 8)[y] + 0.2 * random_states(40, 8, 1)) * np.exp(1j * np.arange(40))[:, None]
    np.savez("states.npz", X=X, y=y)
    np.save("new.npy", X[:3])

    assert main(["run", "states.npz"]) == 2
    assert "encoder 'state'" in capsys.readouterr().err
    assert main(["run", "states.npz", "--encoder", "state", "--json"]) == 0
    arms = json.loads(capsys.readouterr().out)["results"]
    assert [arm["accuracy"] for arm in arms] == [1, 1]
    assert main(["fit", "states.npz", "--encoder", "state", "-o", "model.qknn"]) == 0
    capsys.readouterr()
    assert main(["predict", "model.qknn", "new.npy"]) == 0
    assert [line.split(",")[1] for line in capsys.readouterr().out.split()[1:]] == ["0", "1", "0"]
