"""Anyone's circuit as the encoder. Each is checked against its own SDK's simulator."""

import subprocess
import sys
from functools import partial
from math import pi, sin

import cirq
import numpy as np
import pennylane as qml
import pytest
import sympy
from braket.circuits import Circuit as BraketCircuit
from braket.circuits import FreeParameter
from qiskit import QuantumCircuit, qasm3, transpile
from qiskit.circuit import Parameter, ParameterVector
from qiskit.circuit.library import get_standard_gate_name_mapping, zz_feature_map
from qiskit.primitives import StatevectorSampler
from qiskit.providers.fake_provider import GenericBackendV2
from qiskit.quantum_info import Statevector
from qiskit_aer.noise import NoiseModel
from scipy.stats import unitary_group

from qknn_braket import BraketEncoder
from qknn_cirq import CirqEncoder
from qknn_core import QKNNClassifier, QuantumKernel, load, save
from qknn_core.errors import InputError
from qknn_pennylane import PennyLaneEncoder
from qknn_qiskit import QiskitEncoder

X = np.random.default_rng(0).uniform(-2, 2, (3, 3))
SEEDS = range(3)


def assert_encodes(encoder, state_of, rows=X, **options):
    states = np.array([state_of(row) for row in rows])
    matrix = QuantumKernel(encoder, scaler=None, **options).fit_transform(rows)
    np.testing.assert_allclose(matrix, abs(states.conj() @ states.T) ** 2, atol=1e-9)


def angle_maker(rng, x):
    def angle():
        a, b = (x[place] for place in rng.integers(3, size=2))
        return [a, 0.7 - 2 * a, a * b / 3, a**2 + b][rng.integers(4)]

    return angle


def random_qiskit(seed):
    rng, x, circuit = np.random.default_rng(seed), ParameterVector("x", 3), QuantumCircuit(4)
    angle = angle_maker(rng, x)
    for name, kind in get_standard_gate_name_mapping().items():
        if name not in ("measure", "reset", "delay", "global_phase"):
            step = kind.base_class(*(angle() for _ in kind.params))
            circuit.append(step, rng.permutation(4)[: kind.num_qubits].tolist())
            circuit.ry(angle(), int(rng.integers(4)))
    return circuit


@pytest.mark.parametrize("seed", SEEDS)
def test_qiskit_and_its_openqasm(seed):
    circuit = random_qiskit(seed)
    for encoder in (circuit, qasm3.dumps(circuit))[: 1 if seed else 2]:
        assert_encodes(encoder, lambda row: Statevector(circuit.assign_parameters(row)).data)


@pytest.mark.parametrize("seed", SEEDS)
def test_cirq(seed):
    rng, x, qubits = np.random.default_rng(seed), sympy.symbols("x:3"), cirq.GridQubit.rect(2, 2)
    angle = angle_maker(rng, x)
    powers = [cirq.X, cirq.Y, cirq.Z, cirq.H, cirq.CX, cirq.CZ, cirq.CCX, cirq.CCZ, cirq.SWAP, cirq.ISWAP]
    kinds = [kind**t for kind in [*powers, cirq.XX, cirq.YY, cirq.ZZ] for t in (1, 0.3, angle())]
    kinds += [
        cirq.rx(sympy.sin(angle())),
        cirq.ry(angle()),
        cirq.rz(angle()),
        cirq.CSWAP,
        cirq.I,
        cirq.ms(0.3),
    ]
    kinds += [
        cirq.FSimGate(angle(), angle()),
        cirq.PhasedXPowGate(phase_exponent=angle(), exponent=angle()),
        cirq.PhasedXZGate(x_exponent=angle(), z_exponent=angle(), axis_phase_exponent=0.2),
        cirq.givens(angle()),
        *(cirq.MatrixGate(unitary_group.rvs(size, random_state=seed)) for size in (2, 4)),
    ]
    circuit = cirq.Circuit()
    for kind in kinds:
        for each in (kind, kind.controlled(control_values=[int(rng.integers(2))])):
            places = rng.permutation(4)
            circuit += [each.on(*(qubits[p] for p in places[: each.num_qubits()]))]
            circuit += cirq.ry(x[places[0] % 3]).on(qubits[places[0]])
    circuit += cirq.CircuitOperation(circuit[:3].freeze(), repetitions=2)

    def state_of(row):
        return cirq.final_state_vector(circuit, param_resolver=dict(zip(x, row, strict=True)), dtype=complex)

    assert_encodes(circuit + cirq.measure(*qubits), state_of, X[:2])


def random_braket(seed, x):
    rng, circuit = np.random.default_rng(seed), BraketCircuit()
    angle = angle_maker(rng, x)
    shapes = {
        (1, 0): "i x y z h s si t ti v vi",
        (1, 1): "rx ry rz phaseshift gpi gpi2",
        (1, 2): "prx",
        (1, 3): "u",
        (2, 0): "cnot cy cz cv swap iswap ecr",
        (2, 1): "xx yy zz xy pswap cphaseshift cphaseshift00 cphaseshift01 cphaseshift10",
        (2, 3): "ms",
        (3, 0): "ccnot cswap",
    }
    for (width, n_angles), names in shapes.items():
        for name in names.split():
            *qubits, spare = (2 * rng.permutation(4)).tolist()
            modifiers = {"control": spare, "control_state": int(rng.integers(2))}
            modifiers = {} if name.startswith("c") or name == "ecr" else modifiers
            getattr(circuit, name)(*qubits[:width], *(angle() for _ in range(n_angles)), **modifiers)
            circuit.ry(spare, angle())
    circuit.unitary([4, 0], unitary_group.rvs(4, random_state=seed)).x(0, power=0.5).rx(2, x[0], power=-2)
    return circuit.cnot(0, 2).ry(0, x[1]).ry(4, x[2])


@pytest.mark.parametrize("seed", SEEDS)
def test_braket(seed):
    # Braket's binding drops controls, and its simulator departs from its matrices on some controlled phases.
    circuit = random_braket(seed, [FreeParameter(f"x{i}") for i in range(3)])
    assert_encodes(circuit, lambda row: random_braket(seed, row).to_unitary()[:, 0])


def pennylane_state(function, *weights):
    return lambda row: qml.QNode(
        lambda: (function(row, *weights), qml.state())[1], qml.device("default.qubit")
    )()


@pytest.mark.parametrize("seed", SEEDS)
def test_pennylane(seed):
    names = """X Y Z Hadamard S T SX RX RY RZ PhaseShift Rot U1 U2 U3 CNOT CZ CY CH SWAP ISWAP SISWAP ECR
    CRX CRY CRZ CRot ControlledPhaseShift IsingXX IsingYY IsingZZ IsingXY PSWAP SingleExcitation Toffoli
    CSWAP"""

    def function(x):
        rng = np.random.default_rng(seed)
        angle = angle_maker(rng, x)
        for kind in (getattr(qml, name) for name in names.split()):
            *wires, spare = rng.permutation(list("abcd")).tolist()
            modified = [kind, qml.adjoint(kind), qml.ctrl(kind, spare, control_values=0)][rng.integers(3)]
            modified(*(angle() for _ in range(kind.num_params)), wires=wires[: kind.num_wires])
            qml.RY(angle(), spare)
        qml.QubitUnitary(unitary_group.rvs(4, random_state=seed), ["b", "a"])
        qml.PauliRot(qml.numpy.arctan(x[0]), "XY", ["a", "c"])
        qml.MultiRZ(np.sum(np.cos(x)) / np.linalg.norm(x), list("abc"))
        qml.AngleEmbedding(pi * np.tanh(x), list("dcb"), rotation="Y")

    assert_encodes(function, pennylane_state(function))


@pytest.mark.parametrize("template", [qml.AngleEmbedding, partial(qml.IQPEmbedding, n_repeats=2)])
def test_a_pennylane_template_gets_a_wire_for_each_feature(template):
    assert_encodes(template, pennylane_state(partial(template, wires=range(3))), backend="cirq")


def test_pennylane_weights_keep_their_shape():
    weights = np.random.default_rng(0).normal(size=(2, 3, 3))

    def function(x, weights):
        for layer in weights:
            qml.StronglyEntanglingLayers(layer[None], range(3))
            qml.AngleEmbedding(x, range(3))

    node = qml.QNode(lambda x, w: (function(x, w), qml.probs())[1], qml.device("default.qubit"))
    assert_encodes(PennyLaneEncoder(node, weights), pennylane_state(function, weights))
    qaoa = partial(qml.QAOAEmbedding, wires=range(3))
    assert_encodes(
        PennyLaneEncoder(qaoa, weights.reshape(3, 6)), pennylane_state(qaoa, weights.reshape(3, 6))
    )


def in_each_sdk(names):
    """One RY for each name on its own qubit, with the class that takes the options."""
    qiskit, braket = QuantumCircuit(len(names)), BraketCircuit()
    for qubit, name in enumerate(names):
        qiskit.ry(Parameter(name), qubit)
        braket.ry(qubit, FreeParameter(name))
    turns = [cirq.ry(sympy.Symbol(name))(cirq.LineQubit(qubit)) for qubit, name in enumerate(names)]
    return [(QiskitEncoder, qiskit), (CirqEncoder, cirq.Circuit(turns)), (BraketEncoder, braket)]


@pytest.mark.parametrize(("kind", "circuit"), in_each_sdk(["x_2", "x_10", "x_1"]))
def test_an_ambiguous_order_must_be_given(kind, circuit):
    with pytest.raises(InputError, match="'x_10' would come before 'x_2'"):
        QuantumKernel(circuit).fit(X)
    row = np.array([[1.0, 2, 10]])
    np.testing.assert_allclose(kind(circuit, features="x").angles(row), [[2, 10, 1]])
    np.testing.assert_allclose(kind(circuit, features=["x_2", "x_10", "x_1"]).angles(row), row)
    with pytest.raises(InputError, match="Check 'x_10'"):
        kind(circuit, features=["x_2", "x_1"]).circuit(2)
    with pytest.raises(InputError, match="weights names 'w'"):
        kind(circuit, weights=["w"]).circuit(2)


@pytest.mark.parametrize(("kind", "circuit"), in_each_sdk(["width", "age"])[1:])
def test_unrelated_names_out_of_order_are_ambiguous(kind, circuit):
    with pytest.raises(InputError, match="ambiguous"):
        kind(circuit).circuit(2)


@pytest.mark.parametrize(("kind", "circuit"), in_each_sdk(["x0", "w1", "x1", "w0"]))
def test_weights_are_not_features(kind, circuit):
    encoder = kind(circuit, weights="w", initial=[5, 6])
    np.testing.assert_allclose(encoder.angles(np.array([[1.0, 2]])), [[1, 6, 2, 5]])
    encoder.weights_ = np.array([7.0, 8])
    np.testing.assert_allclose(encoder.angles(np.array([[1.0, 2]])), [[1, 8, 2, 7]])


def test_models_load_without_any_sdk(tmp_path):
    circuits = [circuit for _, circuit in in_each_sdk(["x0", "x1", "x2"])]
    encoders = [*circuits, QiskitEncoder(zz_feature_map), lambda x: qml.IQPEmbedding(np.sin(x), range(3))]
    for place, encoder in enumerate(encoders):
        model = QuantumKernel(encoder).fit(X)
        save(model, tmp_path / f"{place}.qknn")
        np.save(tmp_path / f"{place}.npy", model.transform(X / 2))
    np.testing.assert_array_equal(load(tmp_path / "4.qknn").fit(X).transform(X / 2), model.transform(X / 2))
    program = f"""
import sys, numpy as np
sys.modules.update(dict.fromkeys(["qiskit", "cirq", "braket", "pennylane", "sympy", "openqasm3"]))
from qknn_core import load
for place in range(5):
    assert np.allclose(load(f"{{place}}.qknn").transform({(X / 2).tolist()}), np.load(f"{{place}}.npy"))
"""
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)


def test_a_transpiled_map_leaves_its_idle_qubits_behind():
    source = zz_feature_map(3, entanglement="linear")
    placed = transpile(source, GenericBackendV2(20, seed=0), initial_layout=[17, 3, 9], seed_transpiler=0)
    assert QiskitEncoder(placed).circuit(3).n_qubits == 3
    assert_encodes(placed, lambda row: Statevector(source.assign_parameters(row)).data)
    costs = [
        QuantumKernel(each, shots=100, backend="qiskit").fit(X).plan(X).shots for each in (source, placed)
    ]
    assert costs == [900, 900]


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"encoder": zz_feature_map}, r"encoder=zz_feature_map\(n_features\)"),
        ({"encoder": lambda n: zz_feature_map(n)}, r"QiskitEncoder\(function\)"),
        ({"encoder": partial(zz_feature_map, reps=1)}, "Call it"),
        ({"encoder": qml.AngleEmbedding(X[0], range(3))}, "template's class"),
        ({"backend": StatevectorSampler()}, "backend='qiskit'"),
        ({"backend": NoiseModel()}, r"AerSimulator\(noise_model="),
        ({"noise": NoiseModel()}, r"AerSimulator\(noise_model="),
        ({"encoder": qml.AmplitudeEmbedding}, "encoder='amplitude'"),
        ({"encoder": lambda x: qml.AmplitudeEmbedding(x, [0, 1], pad_with=0)}, "encoder='amplitude'"),
        ({"encoder": lambda x: qml.BasisEmbedding(x, range(3))}, "encoder='basis"),
        ({"encoder": lambda x: qml.RX(sin(x[0]), 0)}, "np.sin, not math.sin"),
        ({"encoder": lambda x: qml.RX(x[0] if x[1] > 0 else 1, 0)}, "cannot be compared"),
        ({"encoder": lambda x: (qml.RX(x[0], 0), qml.BitFlip(0.1, 0))}, "applies BitFlip"),
        ({"encoder": cirq.Circuit(cirq.bit_flip(0.1)(cirq.q(0)))}, "holds 'bit_flip"),
        ({"encoder": BraketCircuit().bit_flip(0, 0.1)}, "'BitFlip' is none"),
    ],
)
def test_mistakes_say_what_to_pass(options, advice):
    with pytest.raises(InputError, match=advice):
        QKNNClassifier(1, **options).fit(X, [0, 1, 0])


def test_raw_feature_vector_points_to_the_amplitude_encoder():
    library = pytest.importorskip("qiskit_machine_learning.circuit.library")
    for encoder in (library.raw_feature_vector, library.raw_feature_vector(4)):
        with pytest.raises(InputError, match="encoder='amplitude'"):
            QuantumKernel(encoder).fit(np.eye(4))


@pytest.mark.parametrize("noise_info", [True, False])
def test_a_generic_backend_runs(noise_info):
    device = GenericBackendV2(5, coupling_map=[[q, q + 1] for q in range(4)], noise_info=noise_info, seed=0)
    noisy = QuantumKernel(backend=device, shots=1000, random_state=0).fit(X[:2, :2])
    exact = QuantumKernel().fit(X[:2, :2])
    np.testing.assert_allclose(noisy.transform(X[:1, :2]), exact.transform(X[:1, :2]), atol=0.25)
