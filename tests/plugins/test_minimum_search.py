"""Whole rounds on each backend, the emulation beside the gates, and what each mode refuses."""

import numpy as np
import pytest
from scipy.stats import binom

from qknn_core import GranularBalls, QGBkNNClassifier, QKNNClassifier, load_dataset, track
from qknn_core.circuit import BlockCircuit, Circuit, Gate, resources
from qknn_core.errors import InputError, TooWideError
from qknn_core.execution import Executor, RunConfig
from qknn_core.interfaces import Backend
from qknn_core.interfaces.device import DeviceLimits
from qknn_core.registry import resolve
from qknn_native import NativeBackend
from qknn_search.minimum import Round
from qknn_search.minimum.emulated import EMULATED, EmulatedRuns, chance_below, phases
from qknn_search.minimum.executed import EXECUTED, ExecutedRuns
from qknn_search.minimum.finding import find_minima
from qknn_search.minimum.stages import cosine_levels
from support.minimum import fidelity, phase_distribution

ROWS = np.array([[0, 1], [3, 2], [1, 0], [2, 3]])
CENTERS = np.array([[0, 0], [3, 3]])


def lab(backend="native"):
    return Executor(RunConfig(resolve(Backend, backend), seed=0))


def model(k=1, *, bits=2, search="quantum_minimum:mode=circuit,precision=4", **options):
    options = {"encoder": f"angle:bits={bits}", "random_state": 0} | options
    return QKNNClassifier(k, search=search, **options)


def assert_drawn_from(draws, chances):
    counts = np.bincount(draws, minlength=len(chances))
    low, high = binom.interval(1 - 1e-6, len(draws), np.clip(chances, 0, 1))
    assert ((low <= counts) & (counts <= high)).all(), (counts / len(draws), chances)


@pytest.mark.parametrize("backend", ["native", "qiskit"])
def test_a_round_of_four_rows_and_two_centres_finds_the_nearest(backend):
    with track() as usage:
        found = model(backend=backend).fit(CENTERS, [0, 1]).kneighbors(ROWS)
    assert found.indices[:, 0].tolist() == [0, 1, 0, 1]
    np.testing.assert_allclose(found.distances, 1 - fidelity([0, 1], [0, 0], 2), atol=0.05)
    assert EXECUTED in usage.methods and EMULATED not in usage.methods


@pytest.mark.parametrize("backend", ["native", "qiskit"])
def test_one_circuit_reads_all_pairs_in_superposition(backend):
    layout = Round(4, 2, 2, 2, 3)
    joint = lab(backend).run(layout.reading, layout.table(ROWS[None], CENTERS[None]), None).reshape(4, 2, 4)
    expected = [
        [np.bincount(cosine_levels(3), phase_distribution(fidelity(row, center, 2), 3)) for center in CENTERS]
        for row in ROWS
    ]
    np.testing.assert_allclose(8 * joint, expected, atol=1e-9)
    assert (joint @ np.arange(4)).argmin(axis=1).tolist() == [0, 1, 0, 1]


def test_one_grover_iteration_finds_the_centre_of_a_superposed_row():
    layout, rows, centers = Round(2, 4, 1, 1, 4), np.array([[1], [0]]), np.array([[0], [0], [1], [0]])
    joint = lab().run(layout.search(1), layout.table(rows[None], centers[None], level=1), None).reshape(2, 4)
    overlaps = fidelity(rows[:, None], centers, 1)
    marked = np.array([[phase_distribution(overlap, 4)[8] for overlap in row] for row in overlaps]) / 4
    share = marked.sum(axis=1, keepdims=True)
    hit = np.sin(3 * np.arcsin(np.sqrt(share))) ** 2
    np.testing.assert_allclose(2 * joint, hit * marked / share + (1 - hit) * (1 / 4 - marked) / (1 - share))
    assert joint[0].argmax() == 2


@pytest.mark.parametrize("backend", ["native", "qiskit", "cirq", "braket", "pennylane"])
def test_the_smallest_round_runs_on_every_backend(backend):
    smallest = model(bits=1, search="quantum_minimum:mode=circuit,precision=2,effort=8", backend=backend)
    with track() as usage:
        assert smallest.fit([[0], [1]], [0, 1]).predict([[0], [1]]).tolist() == [0, 1]
    assert 2 * 12 < usage.oracle_calls < 2 * 18
    layout = Round(1, 2, 1, 1, 2)
    table = layout.table(np.array([[[1]]]), np.array([[[0], [1]]]), level=1)
    np.testing.assert_allclose(
        *(lab(name).run(layout.search(1), table, None) for name in (backend, "native"))
    )


def test_a_splitter_runs_on_the_gates_with_shots():
    search = "quantum_minimum:mode=circuit,precision=3,effort=6"
    options = {"encoder": "angle:bits=2", "random_state": 0}
    X, y = [[0], [0], [3], [3], [0]], [0, 0, 1, 1, 0]
    balls = GranularBalls("iterative", search=search, shots=9, **options)
    plan = balls.plan_fit(X, y)
    with track() as usage:
        balls.fit(X, y)
    assert balls.ball_labels_[balls.labels_].tolist() == y
    assert 0 < usage.shots <= plan.shots and usage.circuits <= plan.circuits and usage.jobs <= plan.jobs


@pytest.mark.parametrize("precision", [2, 3, 7, 12])
def test_the_emulated_chances_equal_the_fourier_sum(precision):
    levels = np.arange(2 ** (precision - 1) + 1)
    for overlap in [0, 1, 0.5, *np.random.default_rng(0).random(5)]:
        chances = np.bincount(cosine_levels(precision), phase_distribution(overlap, precision))
        thetas = phases(np.full(len(levels), 1.0 - overlap))
        np.testing.assert_allclose(chance_below(thetas, levels, precision), [0, *chances.cumsum()], atol=1e-8)


@pytest.mark.parametrize(("iterations", "level", "address"), [(1, 2, 0), (2, 2, 2), (1, 3, 1)])
def test_emulated_grover_draws_follow_the_gates(iterations, level, address):
    layout, row, centers, n = Round(1, 3, 1, 2, 3), np.array([1]), np.array([[3], [0], [2]]), 40_000
    table = layout.table(row[None, None], centers[None], level, address)
    chances = lab().run(layout.search(iterations), table, None)[0]
    assert np.ptp(chances) > 0.05
    runs = EmulatedRuns(lab(), None, np.tile(1 - fidelity(row, centers, 2), (n, 1)), 3)
    assert_drawn_from(
        runs.amplify(np.arange(n), *(np.full(n, v) for v in (iterations, level, address))), chances
    )


@pytest.mark.parametrize("shots", [1, 4, 5])
def test_emulated_readings_follow_the_gates(shots):
    layout, row, center, n = Round(1, 1, 2, 2, 4), ROWS[0], CENTERS[0], 40_000
    chances = lab().run(layout.reading, layout.table(row[None, None], center[None, None]), None)[0]
    median_at_most = binom.sf((shots - 1) // 2, shots, chances.cumsum().clip(0, 1))
    runs = EmulatedRuns(lab(), shots, np.full((n, 1), 1 - fidelity(row, center, 2)), 4)
    assert_drawn_from(runs.read(np.arange(n), np.zeros(n, int)), np.diff(median_at_most, prepend=0))


def test_exact_readings_are_the_same_in_both_modes():
    rows, queries = np.indices((4, 4)).reshape(2, -1).T, np.arange(16)
    executed = ExecutedRuns(lab(), None, rows, np.zeros((16, 1, 2), int), 2, 4)
    emulated = EmulatedRuns(lab(), None, 1 - fidelity(rows, 0, 2)[:, None], 4)
    assert executed.read(queries, 0 * queries).tolist() == emulated.read(queries, 0 * queries).tolist()


def test_oracle_calls_grow_as_the_root_of_the_centres_and_still_find_the_minimum():
    rng, sizes, calls = np.random.default_rng(0), [16, 64, 256, 1024, 4096], []
    for size in sizes:
        losses, best = rng.uniform(0.1, 1, (50, size)), rng.integers(size, size=50)
        losses[np.arange(50), best] = 0.09
        with track() as usage:
            _, found = find_minima(EmulatedRuns(lab(), None, losses, 12), 50, size, 22.5, rng)
        assert np.mean(found == best) >= 0.95
        calls.append(usage.oracle_calls / 50)
    assert np.polyfit(np.log(sizes), np.log(calls), 1)[0] == pytest.approx(0.5, abs=0.04)
    assert calls[-1] < 4096 / 2


@pytest.mark.parametrize(("encoder", "shots"), [("phase", None), ("zz", 15)])
def test_repeated_search_finds_k_neighbours(encoder, shots):
    X, queries = np.split(np.random.default_rng(0).random((105, 3)), [65])
    y = np.arange(65) % 2
    truth = QKNNClassifier(encoder=encoder).fit(X, y).kneighbors(queries)
    searched = model(5, search="quantum_minimum", encoder=encoder, shots=shots).fit(X, y)
    with track() as usage:
        found = searched.kneighbors(queries)
    assert np.mean(found.indices == truth.indices) > 0.95
    np.testing.assert_allclose(found.distances, truth.distances, atol=0.005)
    assert EMULATED in usage.methods and EXECUTED not in usage.methods
    plan = searched.plan(queries)
    assert plan.upper_bound and usage.shots <= plan.shots and usage.circuits <= plan.circuits
    np.testing.assert_array_equal(searched.kneighbors(queries).indices, found.indices)


def test_equal_rows_come_in_order_and_all_rows_can_be_asked_for():
    fitted = model(3, search="quantum_minimum").fit([[1], [0], [1]], [0, 1, 0])
    assert fitted.kneighbors([[1]]).indices.tolist() == [[0, 2, 1]]


@pytest.mark.parametrize("mode", ["circuit", "emulate"])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"distance": "bloch"}, "distance='swap_test'"),
        ({"distance": "swap_test:purity_correction=true"}, "plain swap test"),
        ({"noise": "bit_flip:p=0.1"}, "noise"),
        ({"noise": "depolarizing:p=0.1,placement=gate"}, "noise"),
        ({"noise": "readout:p=0.1"}, "noise"),
        ({"code": "repetition"}, "noise"),
    ],
)
def test_what_the_gates_do_not_implement_is_refused(mode, options, message):
    with pytest.raises(InputError, match=message):
        model(search=f"quantum_minimum:mode={mode},precision=3", **options).fit(CENTERS, [0, 1]).predict(ROWS)


@pytest.mark.parametrize("encoder", ["phase", "angle", "zz"])
def test_circuit_mode_refuses_other_encoders(encoder):
    with pytest.raises(InputError, match="angle:bits=2"):
        model(encoder=encoder).fit(CENTERS, [0, 1]).predict(ROWS)


@pytest.mark.parametrize(
    ("backend", "centers", "precision", "message"),
    [
        ("native", 500, 8, "needs 536 qubits"),
        ("native", 10_000, 4, "bits of memory"),
        ("native", 2, 18, "precision=14"),
        ("native:reference=true", 16, 4, "needs 31 qubits"),
        ("native:reference=true", 2, 9, "gates in a run"),
    ],
)
def test_circuit_mode_refuses_what_is_too_large(backend, centers, precision, message):
    large = model(search=f"quantum_minimum:mode=circuit,precision={precision}", backend=backend)
    with pytest.raises(TooWideError, match=f"{message}.*mode=emulate"):
        large.fit(np.resize(CENTERS, (centers, 2)), np.arange(centers) % 2).predict(ROWS)


class SmallDevice(NativeBackend):
    limits = DeviceLimits("a small device", 20, billable=False, min_shots=10)


def test_a_device_runs_the_gates_and_is_never_credited_with_emulation():
    X, options = [[0], [1]], {"bits": 1, "backend": SmallDevice(), "shots": 11}
    with pytest.raises(InputError, match="runs nothing on a small device"):
        model(search="quantum_minimum", **options).fit(X, [0, 1]).predict(X)
    sent = model(search="quantum_minimum:mode=circuit,precision=3,effort=8", **options).fit(X, [0, 1])
    with track() as usage:
        assert sent.predict(X).tolist() == [0, 1]
    assert 0 < usage.shots <= sent.plan(X).shots


def iris_words():
    """One iris row and 13 others, as words of 6 bits."""
    X = load_dataset("iris").X
    words = np.rint((X - X.min(axis=0)) / np.ptp(X, axis=0) * 63).astype(int)
    return words[70], words[::12]


@pytest.mark.parametrize(("qram", "precision", "iterations"), [("serial", 8, 2), ("fanout", 5, 1)])
def test_at_the_size_of_iris_the_gates_give_the_emulated_distributions(qram, precision, iterations):
    row, centers = iris_words()
    layout, losses = Round(1, 13, 4, 6, precision, qram), 1 - fidelity(row, centers, 6)
    emulated = EmulatedRuns(lab(), None, np.tile(losses, (13, 1)), precision)
    levels = emulated.read(np.arange(13), np.arange(13))
    second = np.argsort(levels, kind="stable")[1:2]
    table = layout.table(row[None, None], centers[None], levels[second], second)

    found = lab().run(layout.search(iterations), table, None)[0]
    expected = emulated.distributions(np.array([0]), np.array([iterations]), levels[second], second)[0]
    np.testing.assert_allclose(found, expected, rtol=0, atol=1e-9)
    assert found[losses.argmin()] > 0.3 and "operations" not in vars(layout.search(iterations))

    readings = lab().run(layout.reading, table, None).reshape(16, -1)[:13] * 16
    closed = [np.bincount(cosine_levels(precision), phase_distribution(1 - x, precision)) for x in losses]
    np.testing.assert_allclose(readings, closed, rtol=0, atol=1e-9)


@pytest.mark.parametrize("amplifies", [True, False])
def test_the_search_needs_its_amplification(amplifies, monkeypatch):
    """From the second-best of 16 centres, 3 iterations find the best 96% of the time, and guessing 6%."""
    if not amplifies:
        whole = Round.search
        monkeypatch.setattr(Round, "search", lambda layout, iterations: whole(layout, 0))
    centers, n = np.array([[3]] * 9 + [[0]] + [[3]] * 6), 200
    runs = ExecutedRuns(lab(), None, np.zeros((n, 1), int), np.tile(centers, (n, 1, 1)), 2, 4)
    proposed = runs.amplify(np.arange(n), np.full(n, 3), np.full(n, 1), np.zeros(n, int))
    assert (np.mean(proposed == 9) > 0.8) == amplifies


def test_minimum_finding_beats_as_many_guesses():
    """Without Grover iterations, 360 readings among 4,096 centres would meet the best 8% of the time."""
    rng = np.random.default_rng(0)
    losses = rng.uniform(0.1, 1, (20, 4096))
    losses[:, 1234] = 0.05
    _, found = find_minima(EmulatedRuns(lab(), None, losses, 12), 20, 4096, 360 / 64, rng)
    assert np.mean(found == 1234) > 0.7


def test_the_default_splitter_fits_and_predicts_on_the_gates():
    X, y = [[0], [0], [1], [6], [7], [7]], [0, 0, 0, 1, 1, 1]
    search = "quantum_minimum:mode=circuit,precision=4,effort=5"
    balls = QGBkNNClassifier("adaptive:rounds=2", encoder="angle:bits=2", search=search, random_state=0)
    with track() as usage:
        assert balls.fit(X, y).predict([[1], [6]]).tolist() == [0, 1]
    assert EXECUTED in usage.methods and EMULATED not in usage.methods


def test_a_backend_that_knows_no_blocks_is_given_plain_gates():
    seen = []

    class Stranger(Backend):
        name = "stranger"

        def run(self, circuit, table, shots, rng):
            seen.append(circuit)
            return NativeBackend().run(circuit, table, shots, rng)

    search = "quantum_minimum:mode=circuit,precision=2,effort=8"
    assert model(bits=1, search=search, backend=Stranger()).fit([[0], [1]], [0, 1]).predict([[1]]) == 1
    assert {type(circuit) for circuit in seen} == {Circuit}
    assert {type(step) for circuit in seen for step in circuit.operations} == {Gate}


@pytest.mark.filterwarnings("ignore:With these settings")
@pytest.mark.parametrize("mode", ["circuit", "emulate"])
def test_every_shot_of_a_reading_counts_as_an_oracle_call(mode):
    def calls(shots):
        searched = model(search=f"quantum_minimum:mode={mode},precision=3,effort=0.1", shots=shots)
        with track() as usage:
            searched.fit(CENTERS, [0, 1]).predict(ROWS)
        return usage.oracle_calls

    assert (calls(None), calls(7)) == (2 * len(ROWS), 7 * 2 * len(ROWS))


def test_a_run_counts_its_iterations_and_its_preparation():
    zeros = np.zeros(2, int)
    executed = ExecutedRuns(lab(), None, np.zeros((2, 1), int), np.zeros((2, 2, 1), int), 1, 2)
    for runs in (executed, EmulatedRuns(lab(), None, np.zeros((2, 2)), 2)):
        with track() as usage:
            runs.amplify(np.arange(2), np.array([1, 3]), zeros, zeros)
        assert usage.oracle_calls == 2 + 4


@pytest.mark.parametrize("mode", ["circuit", "emulate"])
def test_a_plan_shows_the_real_circuit_without_unrolling_it(mode, monkeypatch):
    monkeypatch.delattr(BlockCircuit, "operations")
    row, centers = iris_words()
    searched = model(bits=6, search=f"quantum_minimum:mode={mode},precision=8").fit(centers, np.arange(13))
    plan, built = searched.plan([row]), resources(Round(1, 13, 4, 6, 8).search(3))
    assert (plan.qubits, plan.two_qubit_gates) == (43, built.two_qubit_gates)
    assert built.depth <= plan.depth <= 1.15 * built.depth


@pytest.mark.filterwarnings("ignore:With these settings")
def test_shots_are_drawn_without_unrolling(monkeypatch):
    monkeypatch.delattr(BlockCircuit, "operations")
    searched = model(search="quantum_minimum:mode=circuit,precision=5,effort=6", shots=101)
    centers = np.array([[0, 0]] * 15 + [[3, 3]])
    assert searched.fit(centers, [0] * 15 + [1]).predict([[3, 3]]) == 1


def test_a_plan_sizes_a_memory_that_is_too_large_to_build():
    X = np.random.default_rng(0).random((5000, 30))
    plan = QKNNClassifier(1, search="quantum_minimum:precision=18").fit(X, np.arange(5000) % 2).plan(X[:1])
    assert plan.qubits == 13 + 2 * 30 + 1 + 18 + 8192 + 18
    assert plan.two_qubit_gates > 181 * 2**19 * 4 * 8192 * 30 * 18
