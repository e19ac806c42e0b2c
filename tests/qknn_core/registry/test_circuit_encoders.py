"""OpenQASM 3 and qknn's own circuits as encoders."""

import json
from math import pi
from pathlib import Path

import numpy as np
import pytest

from qknn_core import CircuitEncoder, QasmEncoder, QKNNClassifier, QuantumKernel, load, load_dataset, save
from qknn_core.circuit import Circuit, Slot, controlled, gate
from qknn_core.circuit.imported import FeatureMap
from qknn_core.circuit.qasm import to_qasm
from qknn_core.cli import main
from qknn_core.errors import InputError
from qknn_core.studies.quantum_data import COSET_EDGES
from qknn_core.testing import check_encoder
from qknn_core.testing.consistency_cases import random_circuit
from qknn_native import plain

COSETS = Path(__file__).parents[3] / "examples" / "cosets.qasm"
HEAD = 'OPENQASM 3.0; include "stdgates.inc"; input float a; qubit[3] q;\n'


def assert_same_states(encoder, circuit, X):
    ours, theirs = plain.simulate(encoder.circuit(X.shape[1]), encoder.angles(X)), plain.simulate(circuit, X)
    np.testing.assert_allclose(np.abs(np.vecdot(ours, theirs)), 1)


@pytest.mark.parametrize("seed", range(3))
def test_a_circuit_and_its_export_encode_alike(seed):
    rng = np.random.default_rng(seed)
    circuit, X = Circuit(4, random_circuit(rng, 4, 25).operations), rng.normal(size=(3, 3))
    assert_same_states(CircuitEncoder(circuit), circuit, X)
    assert_same_states(QasmEncoder(to_qasm(circuit)), circuit, X)
    check_encoder(circuit, features=[3])


def test_definitions_modifiers_and_loops_are_expanded():
    program = """
    const int n = 2;
    gate tilt(t) u, v { ry(t / 2) u; cx u, v; gphase(t); }
    reset q; h q;
    for int i in [n:-1:1] { rx(i * a) q[i]; }
    negctrl @ inv @ tilt(a) q[0], q[-1], q[1];
    pow(2) @ rz(a) q[0:1]; pow(0.5) @ z q[2]; barrier q;
    bit[3] c = measure q;
    """
    undone = [gate("cx", 2, 1), gate("ry", 2, angle=Slot(0, -0.5))]
    expected = [
        *(gate("h", qubit) for qubit in range(3)),
        *(gate("rx", qubit, angle=Slot(0, qubit)) for qubit in (2, 1)),
        *controlled(undone, [0], [0]),
        gate("p", 0, angle=Slot(0)),
        *(gate("rz", qubit, angle=Slot(0, 2)) for qubit in (0, 1)),
        gate("s", 2),
    ]
    assert_same_states(QasmEncoder(HEAD + program), Circuit(3, expected), np.array([[0.7], [-2.1]]))


def test_physical_qubits_are_compacted():
    encoder = QasmEncoder("input angle a; ry(a) $40; cx $40, $7;")
    assert encoder.circuit(1) == Circuit(2, [gate("ry", 1, angle=Slot(0)), gate("cx", 1, 0)])


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("rx(a) q[0]\nh q[1];", "not valid OpenQASM 3.*3"),
        ("rx(b) q[0];", "Line 2.*'b' is not declared"),
        ("rx(a) q[3];", "outside 0 to 2"),
        ("rx(a, a) q[0];", "takes 1 angle"),
        ("cx q[0], q[0];", "2 different qubits"),
        ("ctrl @ rx(a) q[0], q[0];", "one qubit twice"),
        ("swirl(a) q[0];", "'swirl' is none"),
        ("rx(1 / 2 * a) q[0];", "Write 1.0 / 2"),
        ("rx(system(a)) q[0];", "cannot use 'system'"),
        ("rx(1.0 / 0) q[0];", "must be finite"),
        ("pow(0.5) @ rx(a) q[0];", "fractional power"),
        ("measure q[0]; rx(a) q[0];", "follows a measurement"),
        ("rx(a) q[0]; reset q[0];", "remove this QuantumReset"),
        ("if (a > 1) x q[0];", "remove this BranchingStatement"),
        ('include "mine.inc";', "Paste in 'mine.inc'"),
        ("h q;", "encodes nothing"),
        ("gate g v { g v; } g q[0];", "nested too deeply"),
        ("pow(100000000) @ h q[0];", "past the limit"),
        ("for int i in [0:100000000] { h q; }", "past the limit"),
        ("qubit[100000000] r;", "size must be from 1"),
        ("input float x10; input float x2; rx(a) q;", "ambiguous"),
    ],
)
def test_mistakes_are_named(body, message):
    with pytest.raises(InputError, match=message):
        QasmEncoder(HEAD + body).circuit(1)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_the_example_is_the_map_of_cosets_however_it_is_saved(encoding, tmp_path):
    (path := tmp_path / "map.qasm").write_text(COSETS.read_text(), encoding, newline="\r\n")
    gates = [gate("ry", q, angle=pi / 2) for q in range(7)] + [gate("cz", *edge) for edge in COSET_EDGES]
    for q in range(7):
        gates += [gate("rz", q, angle=Slot(2 * q + 1, -2)), gate("rx", q, angle=Slot(2 * q, -2))]
    encoder = QasmEncoder(path, weights="theta", initial=pi / 2)
    assert_same_states(encoder, Circuit(7, gates), load_dataset("cosets").X[:3])


def test_a_model_outlives_the_file_it_was_fitted_with(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("map.qasm").write_text(COSETS.read_text())
    table, flags = (
        load_dataset("cosets"),
        ["--encoder", "map.qasm:weights=theta,initial=pi/2", "--scaler", "none"],
    )
    assert main(["run", "cosets", *flags, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["results"][0]["accuracy"] == 1
    assert main(["fit", "cosets", *flags, "-o", "model.qknn"]) == 0
    Path("map.qasm").unlink()
    assert load("model.qknn").score(table.X, table.y) == 1
    assert main(["run", "cosets", *flags]) == 2
    assert "Cannot read the OpenQASM file map.qasm" in capsys.readouterr().err


def test_training_finds_the_weight_that_was_planted():
    table = load_dataset("cosets")
    model = QKNNClassifier(encoder=QasmEncoder(COSETS, weights="theta"), scaler=None, learn=True)
    assert model.fit(table.X[:100], table.y[:100]).score(table.X[100:], table.y[100:]) >= 0.98
    assert model.encoder_.weights_ == pytest.approx([pi / 2], abs=0.1)


def test_trained_weights_are_stored(tmp_path):
    circuit = Circuit(1, [gate("ry", 0, angle=Slot(0)), gate("rz", 0, angle=Slot(1))])
    model = QuantumKernel(CircuitEncoder(circuit, weights=[0])).fit([[0], [1]])
    model.encoder_.weights_ = np.array([1.5])
    save(model, tmp_path / "model.qknn")
    np.testing.assert_array_equal(
        load(tmp_path / "model.qknn").encoder_.angles(np.array([[2.0]])), [[1.5, 2]]
    )


@pytest.mark.parametrize(
    "damage",
    [
        {"steps": [["parameter", "a"], ["load", 0]]},
        {"steps": [["sin", 0]]},
        {"outputs": [5]},
        {"features": []},
    ],
)
def test_damaged_formulas_are_refused(damage):
    data = QasmEncoder(HEAD + "rx(sin(a)) q[0];").lowered().as_data()
    assert FeatureMap.from_data(data).as_data() == data
    with pytest.raises(ValueError):
        FeatureMap.from_data(data | damage)
