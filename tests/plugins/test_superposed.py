"""The superposed search: its gates against closed forms, its cost, and the published iris figures."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import load_iris
from sklearn.model_selection import StratifiedKFold, cross_val_score

from qknn_core import QKNNClassifier, plan_of, track
from qknn_core.errors import InputError
from qknn_core.testing import check_search

pytestmark = pytest.mark.filterwarnings("ignore::qknn_core.estimators.resolution.ResolutionWarning")

GATES = "native:reference=true"
EUCLIDEAN = {"encoder": "amplitude", "distance": "euclidean"}
ROWS = np.random.default_rng(0).random((9, 3))


def every_distance(train, queries, search="superposed", **options):
    model = QKNNClassifier(len(train), search=search, scaler=None, random_state=0, **options)
    distances, indices = model.fit(train, np.arange(len(train)) % 2).kneighbors(queries)
    return np.take_along_axis(distances, indices.argsort(axis=1), 1)


@pytest.mark.parametrize("count", [1, 4, 5])
@pytest.mark.parametrize(
    "encoder", ["phase", "angle", "zz", "ising_xy:coupling=data", "amplitude", "basis:bits=1"]
)
def test_the_gates_give_each_pair_its_swap_test(encoder, count):
    expected = every_distance(ROWS[:count], ROWS[-2:], "exhaustive", encoder=encoder)
    for backend in ("native", GATES):
        found = every_distance(ROWS[:count], ROWS[-2:], encoder=encoder, backend=backend)
        np.testing.assert_allclose(found, expected, atol=1e-10)


@pytest.mark.parametrize("backend", ["native", GATES])
@pytest.mark.parametrize("train", [ROWS[:5] * [1, 50, 0], ROWS[:1], ROWS[:4] > 0.5])
def test_euclidean_distances_are_right_for_uneven_features_and_far_queries(backend, train):
    queries = np.vstack([ROWS[-1], [-90, 400, 7], train[0]])
    found = every_distance(train, queries, backend=backend, **EUCLIDEAN)
    np.testing.assert_allclose(found, cdist(queries, train), atol=1e-8)


@pytest.mark.parametrize(
    "options",
    [
        {"noise": "amplitude_damping:p=0.2"},
        {"noise": "depolarizing:p=0.4,frozen=true"},
        {"noise": "readout:p=0.1,p1=0.2"},
        {"noise": "readout:p=0.1,p1=0.2", **EUCLIDEAN},
        {"noise": "bit_flip:p=0.1", **EUCLIDEAN},
        {"noise": "bit_flip:p=0.4,frozen=true", **EUCLIDEAN},
    ],
)
def test_noise_acts_as_in_the_gates(options):
    train, queries = ROWS[:3, :2], ROWS[-2:, :2]
    fast, gates = (every_distance(train, queries, backend=b, **options) for b in ("native", GATES))
    np.testing.assert_allclose(fast, gates, atol=1e-10)
    assert abs(fast - every_distance(train, queries, **options | {"noise": None})).max() > 0.01


@pytest.mark.parametrize("options", [{}, EUCLIDEAN])
@pytest.mark.parametrize("backend", ["native", "qiskit", "cirq", "braket", "pennylane"])
def test_every_simulator_runs_it(backend, options):
    train, query, shots = np.array([[0.0], [0.4], [1.0]]), [[0.7]], 3000
    exact = every_distance(train, query, "exhaustive", **options)
    with track() as usage:
        np.testing.assert_allclose(every_distance(train, query, backend=backend, **options), exact, atol=1e-6)
    assert ("circuits run" in usage.methods) == (backend != "native")
    sampled = every_distance(
        train, query, "superposed:pseudocounts=0", backend=backend, shots=shots, **options
    )
    power = 2 if options else 1
    np.testing.assert_allclose(sampled**power, exact**power, atol=4 * np.sqrt(3 / shots))


@pytest.mark.parametrize(
    ("options", "qubits", "two_qubit_gates"), [({}, 10, 3 * 8 + 3 * 8), (EUCLIDEAN, 8, 254)]
)
@pytest.mark.parametrize("backend", ["native", GATES])
def test_a_plan_gives_the_whole_circuit_and_what_is_spent(backend, options, qubits, two_qubit_gates):
    model = QKNNClassifier(1, search="superposed", shots=100, backend=backend, **options).fit(
        ROWS[:8], [0, 1] * 4
    )
    plan = plan_of(lambda: model.predict(ROWS[:3]))
    with track() as usage:
        model.predict(ROWS[:3])
    assert (plan.circuits, plan.shots, plan.jobs) == (usage.circuits, usage.shots, usage.jobs) == (3, 300, 1)
    assert (plan.qubits, plan.two_qubit_gates) == (qubits, two_qubit_gates)


def test_native_takes_a_size_that_is_refused_as_gates():
    X = np.random.default_rng(0).random((40_000, 30))
    model = QKNNClassifier(1, search="superposed", shots=10**9, random_state=0).fit(X, np.arange(len(X)) % 2)
    assert model.kneighbors(X[-2:]).indices.tolist() == [[39_998], [39_999]]
    with pytest.raises(InputError, match="rotations, and at most"):
        plan_of(lambda: model.predict(X[:1]))


@pytest.mark.parametrize(
    "distance", ["bloch", "inversion", "swap_test:purity_correction=true", "swap_test:mitigate=true"]
)
def test_other_distances_are_refused(distance):
    with pytest.raises(InputError, match="cannot measure"):
        every_distance(ROWS, ROWS, distance=distance)


def test_it_conforms():
    check_search("superposed")


@pytest.mark.parametrize(("left_out", "published"), [(2, 0.968), (1, 0.988), (0, 0.690)])
def test_the_published_iris_figures(left_out, published):
    X, y = load_iris(return_X_y=True)
    scores = [
        cross_val_score(
            QKNNClassifier(search="superposed", shots=1024, random_state=seed, **EUCLIDEAN),
            X[y != left_out],
            y[y != left_out],
            cv=StratifiedKFold(5, shuffle=True, random_state=seed),
        )
        for seed in range(20)
    ]
    assert np.mean(scores) == pytest.approx(published, abs=0.03)
