"""What holds on every SDK."""

import pickle
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.stats import chisquare

from qknn_core import QKNNClassifier, QuantumKernel, load_dataset, track
from qknn_core.circuit import Channel, Circuit, Slot, controlled, gate
from qknn_core.errors import MissingDependencyError, PluginError, TooWideError
from qknn_core.interfaces import Backend
from qknn_core.registry import resolve
from qknn_core.testing.consistency_cases import random_circuit

REFERENCE = resolve(Backend, "native:reference=true")
NO_ANGLES = np.empty((1, 0))

pytestmark = pytest.mark.parametrize("name", ["qiskit", "cirq", "braket", "pennylane"])


def run(name, circuit, table=NO_ANGLES, shots=None):
    return resolve(Backend, name).run(circuit, table, shots, np.random.default_rng(0))


@pytest.mark.parametrize("dataset", ["iris", "breast_cancer"])
def test_neighbours_and_predictions_equal_the_native_ones(name, dataset):
    data = load_dataset(dataset)
    train, labels, queries = data.X[::2], data.y[::2], data.X[1::2]
    ours, native = (QKNNClassifier(backend=b).fit(train, labels) for b in (name, "native"))
    with track() as usage:
        distances, indices = ours.kneighbors(queries)
    assert usage.circuits == len(queries)
    np.testing.assert_allclose(distances, native.kneighbors(queries)[0], rtol=0, atol=1e-9)
    np.testing.assert_array_equal(indices, native.kneighbors(queries)[1])
    np.testing.assert_array_equal(ours.predict(queries[:40]), native.predict(queries[:40]))


def test_rounding_does_not_reorder_tied_neighbours(name):
    grid = np.array([(a, b) for a in range(5) for b in range(5)]) / 4
    model = QKNNClassifier(9, backend=name).fit(grid, np.arange(25) % 2)
    assert model.kneighbors([[0.5, 0.5]])[1].tolist() == [[12, 7, 11, 13, 17, 6, 8, 16, 18]]


def test_shots_fit_the_exact_distribution(name):
    circuit, table = random_circuit(np.random.default_rng(3), 3, 15), np.array([[0.3, 1.1, -2.0]])
    circuit = Circuit(3, circuit.operations, (2, 0, 1))
    counts = np.bincount(run(name, circuit, table, 20_000)[0] @ [4, 2, 1], minlength=8)
    assert chisquare(counts, 20_000 * REFERENCE.run(circuit, table, None, None)[0]).pvalue > 1e-4


def test_a_seed_repeats_a_sampled_run_and_equal_rows_get_their_own_shots(name):
    def sampled(seed):
        kernel = QuantumKernel(backend=name, shots=3000, scaler=None, random_state=seed)
        return kernel.fit(np.zeros((6, 2))).transform([[0.3, 0.2]])

    with track() as usage:
        first = sampled(1)
    assert (usage.circuits, usage.shots) == (6, 18_000)
    np.testing.assert_array_equal(first, sampled(1))
    assert not np.array_equal(first, sampled(2))
    assert len(np.unique(first)) > 3
    fidelity = np.prod(np.cos(np.pi * np.array([0.3, 0.2]) / 2) ** 2)
    np.testing.assert_allclose(first, fidelity, atol=5 / 3000**0.5)


def test_noisy_rows_do_not_repeat_each_others_shots_at_any_offset(name):
    coin = Channel.from_kraus("coin", np.sqrt(0.5) * np.array([np.eye(2), [[0, 1], [1, 0]]]))
    rows = run(name, Circuit(1, [gate("rz", 0, angle=Slot(0)), coin]), np.zeros((3, 1)), 5000)[..., 0]
    assert abs(rows.mean() - 0.5) < 0.02
    for first, second in ((0, 1), (1, 0), (1, 2)):
        assert rows[first, :64].tobytes() not in rows[second].tobytes()


def test_thirty_features_are_sampled_as_small_circuits(name):
    X = np.random.default_rng(0).uniform(0.45, 0.55, (3, 30))
    sampled = QuantumKernel(backend=name, shots=4000, scaler=None, random_state=0).fit(X[:2]).transform(X[2:])
    exact = np.prod(np.cos(np.pi * (X[:2] - X[2]) / 2) ** 2, axis=1)
    np.testing.assert_allclose(sampled[0], exact, atol=5 / 4000**0.5)


@pytest.mark.parametrize("label", ["crx", "cry", "crz", "cp"])
def test_controlled_rotations_read_the_table(name, label):
    turn = [gate("h", 1)] if label in ("crz", "cp") else []
    circuit = Circuit(2, [gate("x", 0), *turn, gate(label, 0, 1, angle=Slot(0)), *turn], [1])
    table = np.array([[0.4], [1.3], [2.9]])
    np.testing.assert_allclose(run(name, circuit, table)[:, 1], np.sin(table[:, 0] / 2) ** 2, atol=1e-12)


def test_mixed_control_patterns_keep_the_trace_under_noise(name):
    steps = [
        gate("x", 0),
        *controlled([gate("x", 2)], (0, 1), (1, 0)),
        Channel.from_kraus("identity", [np.eye(2)]),
    ]
    np.testing.assert_allclose(run(name, Circuit(3, steps))[0], np.eye(8)[0b101], atol=1e-12)


def test_a_closing_swap_and_idle_qubits_stay_in_the_state(name):
    states = resolve(Backend, name).simulate(Circuit(4, [gate("x", 2), gate("swap", 2, 1)]), np.empty((2, 0)))
    np.testing.assert_allclose(np.abs(states), np.eye(16)[[0b0100] * 2], atol=1e-12)


def test_more_than_ten_columns_keep_their_order(name):
    circuit = Circuit(1, [gate("ry", 0, angle=Slot(column, column + 1)) for column in range(12)])
    table = np.random.default_rng(0).random((2, 12))
    expected = np.sin(table @ np.arange(1, 13) / 2) ** 2
    np.testing.assert_allclose(run(name, circuit, table)[:, 1], expected, atol=1e-12)


@pytest.mark.parametrize("p", [0, 0.6, 0.8, 1])
def test_noise_follows_its_closed_form_at_every_probability(name, p):
    X = np.array([[0.2], [0.9]])
    overlap = QuantumKernel(backend=name, noise=f"depolarizing:p={p}", scaler=None).fit(X).transform(X)[0, 1]
    assert overlap == pytest.approx((1 + (1 - 4 * p / 3) ** 2 * np.cos(0.7 * np.pi)) / 2, abs=1e-12)


def test_rows_keep_their_order_across_batches(name, monkeypatch):
    backend = resolve(Backend, name)
    monkeypatch.setattr(backend, "rows_per_batch", lambda circuit: 2)
    flips = np.array([[1], [0], [0], [1], [1]])
    circuit, rng = Circuit(1, [gate("ry", 0, angle=Slot(0, np.pi))]), np.random.default_rng(0)
    np.testing.assert_array_equal(backend.run(circuit, flips, 1, rng)[..., 0], flips)
    np.testing.assert_allclose(backend.run(circuit, flips, None, rng)[:, 1:], flips, atol=1e-12)


def test_a_fitted_model_pickles_and_predicts_from_several_threads(name):
    X = np.random.default_rng(0).random((8, 2))
    model = QuantumKernel(
        "zz", backend=name, noise="bit_flip:p=0.1", shots=50, random_state=0, distance="inversion"
    )
    model = pickle.loads(pickle.dumps(model.fit(X[:2])))
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(model.transform, X[:, None]))
    np.testing.assert_array_equal(results, [model.transform(row) for row in X[:, None]])


def test_too_wide_a_circuit_is_refused(name):
    with pytest.raises(TooWideError, match="30 connected qubits"):
        QuantumKernel("zz:entanglement=linear", backend=name).fit(np.eye(30))


def test_an_unknown_device_is_refused_with_the_choices(name):
    with pytest.raises(PluginError, match=r"statevector|willow_pink|braket_sv|default\.qubit"):
        resolve(Backend, f"{name}:device=nonesuch")


def test_a_missing_sdk_gives_the_install_command(name, monkeypatch):
    for module in {"qiskit": ["qiskit_aer"], "braket": ["braket.default_simulator"]}.get(name, [name]):
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(MissingDependencyError, match=rf"pip install '.*\[{name}\]'"):
        QKNNClassifier(1, backend=name).fit([[0], [1]], [0, 1])
