"""Circuits that cross the boundary: out to each SDK, and in from Qiskit."""

import pickle

import cirq
import numpy as np
import pennylane as qml
import pytest
from braket.devices import LocalSimulator
from qiskit import QuantumCircuit
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import (
    XXPlusYYGate,
    efficient_su2,
    pauli_feature_map,
    real_amplitudes,
    z_feature_map,
    zz_feature_map,
)
from qiskit.quantum_info import Statevector

from qknn_braket import to_braket
from qknn_cirq import to_cirq
from qknn_core import QuantumKernel
from qknn_core.circuit import Circuit
from qknn_core.errors import InputError
from qknn_core.interfaces import Backend
from qknn_core.registry import resolve
from qknn_core.testing import check_encoder
from qknn_core.testing.consistency_cases import random_circuit
from qknn_pennylane import to_pennylane
from qknn_qiskit import QiskitEncoder, to_qiskit

ROW = [0.3, -1.2, 2.1]
NAMED = {f"x_{column}": value for column, value in enumerate(ROW)}
EXPORTS = {
    "qiskit": lambda c: Statevector(
        to_qiskit(c, measure=False).assign_parameters(ROW).reverse_bits()
    ).probabilities(),
    "cirq": lambda c: (
        abs(cirq.final_state_vector(to_cirq(c, measure=False), param_resolver=NAMED, dtype=complex)) ** 2
    ),
    "braket": lambda c: (
        LocalSimulator().run(to_braket(c, measure=False).probability(), 0, NAMED).result().values[0]
    ),
    "pennylane": lambda c: qml.execute([to_pennylane(c, ROW)], qml.device("default.qubit"))[0],
}


@pytest.mark.parametrize("sdk", EXPORTS)
def test_exported_circuits_run_in_their_own_sdk(sdk):
    circuit = Circuit(4, random_circuit(np.random.default_rng(0), 4, 30).operations)
    expected = resolve(Backend, "native").run(circuit, np.array([ROW]), None, None)[0]
    np.testing.assert_allclose(EXPORTS[sdk](circuit), expected, atol=1e-10)


def handmade():
    x, circuit = ParameterVector("λ", 3), QuantumCircuit(3)
    circuit.u(x[0].sin(), 1 / (2 + x[1]), 2 - x[2], 0)
    circuit.sx(1)
    circuit.cry((x[0] * x[1]).arccos(), 0, 1, ctrl_state=0)
    circuit.barrier()
    circuit.append(XXPlusYYGate(x[2] ** 2, 0.3), [2, 0])
    circuit.cp(x[0].exp() / 3, 1, 2)
    circuit.cu(x[1], 0.2, x[0], x[2], 2, 1)
    circuit.unitary(np.array([[0.6, 0.8], [-0.8, 0.6]]), [2])
    circuit.rzx(2 ** x[1], 0, 2)
    circuit.measure_all()
    return circuit


def qiskit_fidelities(circuit, X):
    circuit = circuit.remove_final_measurements(inplace=False)
    states = np.array([Statevector(circuit.assign_parameters(row)).data for row in X])
    return abs(states.conj() @ states.T) ** 2


@pytest.mark.parametrize(
    "circuit",
    [
        zz_feature_map(3),
        z_feature_map(12, reps=1),
        real_amplitudes(3),
        efficient_su2(2),
        pauli_feature_map(3, paulis=["Y", "XZ", "ZZZ"]),
        handmade(),
    ],
    ids=lambda circuit: circuit.name.split("-")[0],
)
def test_a_qiskit_circuit_encodes_as_it_does_in_qiskit(circuit):
    X = np.random.default_rng(0).random((4, circuit.num_parameters))
    matrix = QuantumKernel(QiskitEncoder(circuit), scaler=None).fit_transform(X)
    np.testing.assert_allclose(matrix, qiskit_fidelities(circuit, X), atol=1e-10)


@pytest.mark.parametrize("backend", ["native", "qiskit", "cirq", "braket", "pennylane"])
def test_a_bare_qiskit_circuit_is_an_encoder_on_every_backend(backend):
    X = np.random.default_rng(0).random((3, 3))
    matrix = QuantumKernel(handmade(), backend=backend, scaler=None).fit_transform(X)
    np.testing.assert_allclose(matrix, qiskit_fidelities(handmade(), X), atol=1e-10)


def test_a_feature_map_function_fits_any_width_and_gets_the_fast_paths():
    encoder = QiskitEncoder(zz_feature_map)
    check_encoder(encoder, features=(2, 3))
    assert {step.label for step in encoder.circuit(3).gates} == {"h", "rz", "rzz"}
    X = np.random.default_rng(0).random((3, 40))
    chain = QuantumKernel(QiskitEncoder(zz_feature_map(40, entanglement="linear")), scaler=None)
    built_in = QuantumKernel("zz:entanglement=linear", scaler=None)
    np.testing.assert_allclose(chain.fit_transform(X), built_in.fit_transform(X), atol=1e-10)


def test_a_fitted_model_pickles_and_ignores_later_changes_to_the_circuit():
    circuit, X = zz_feature_map(2), np.random.default_rng(0).random((3, 2))
    model = QuantumKernel(QiskitEncoder(circuit)).fit(X)
    before = model.transform(X)
    circuit.assign_parameters([1, 2], inplace=True)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).transform(X), before)


def test_unusable_circuits_are_refused():
    with pytest.raises(InputError, match="3 parameters, and the data has 2 features"):
        QuantumKernel(QiskitEncoder(zz_feature_map(3))).fit(np.eye(2))
    circuit = QuantumCircuit(1)
    circuit.reset(0)
    circuit.ry(Parameter("a"), 0)
    with pytest.raises(InputError, match="holds 'reset'"):
        QuantumKernel(QiskitEncoder(circuit)).fit(np.eye(1))
    with pytest.raises(InputError, match="must be a QuantumCircuit"):
        QiskitEncoder("zz")
