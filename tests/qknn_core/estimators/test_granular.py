"""GranularBalls and QGBkNNClassifier, as a user meets them."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_iris, make_blobs, make_classification
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MinMaxScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from qknn_core import GranularBalls, QGBkNNClassifier, QKNNClassifier, track
from qknn_core.errors import BudgetError, PluginError
from qknn_core.interfaces import Partition, Splitter

SPLITTERS = ["adaptive", "iterative", "fixed"]
X, Y = make_blobs(90, centers=[[0, 0], [8, 1], [3, 8]], random_state=0)


@parametrize_with_checks([GranularBalls(), QGBkNNClassifier(), QGBkNNClassifier("iterative:centers=mean")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("splitter", SPLITTERS)
def test_the_attributes_describe_each_balls_rows(splitter):
    rows, y = load_iris(return_X_y=True)
    balls = GranularBalls(splitter, random_state=0).fit(rows, y)
    scale = MinMaxScaler().fit(rows).transform
    assert balls.sizes_.sum() == len(rows)
    for ball, center in enumerate(balls.centers_):
        own = balls.labels_ == ball
        assert balls.sizes_[ball] == own.sum()
        assert balls.ball_labels_[ball] == np.bincount(y[own]).argmax()
        assert balls.purities_[ball] == pytest.approx(np.mean(y[own] == balls.ball_labels_[ball]))
        offsets = np.linalg.norm(scale(rows[own]) - scale([center]), axis=1)
        assert balls.radii_[ball] == pytest.approx(offsets.mean())
        assert splitter == "adaptive" or (rows[own] == center).all(axis=1).any()


@pytest.mark.parametrize("splitter", SPLITTERS)
def test_a_query_takes_the_class_of_the_ball_of_highest_fidelity(splitter):
    rng = np.random.default_rng(0)
    rows, y, queries = rng.random((200, 3)), rng.integers(3, size=200), rng.random((50, 3))
    model = QGBkNNClassifier(splitter, scaler=None, random_state=0).fit(rows, y)
    balls = model.balls_
    best = (np.cos(np.pi * (queries[:, None] - balls.centers_) / 2) ** 2).prod(axis=2).argmax(axis=1)
    shares = [np.bincount(y[balls.labels_ == ball], minlength=3) / balls.sizes_[ball] for ball in best]
    assert isinstance(balls, GranularBalls) and balls.apply(queries).tolist() == best.tolist()
    if splitter != "adaptive":
        np.testing.assert_allclose(model.predict_proba(queries), shares)
    assert model.predict(queries).tolist() == balls.ball_labels_[best].tolist()


@pytest.mark.parametrize("splitter", SPLITTERS)
@pytest.mark.parametrize(
    "options",
    [
        *({"distance": name} for name in ("swap_test", "inversion", "bell_test", "bloch")),
        *({"distance": name, "encoder": "amplitude"} for name in ("euclidean", "mahalanobis", "polar")),
        {"distance": "hamming", "encoder": "basis:bits=2"},
        {"noise": "bit_flip:p=0.05", "code": "repetition", "distance": "bell_test"},
        {"noise": "depolarizing:p=0.1+readout:p=0.02", "encoder": "ising_xy"},
        {"search": "quantum_minimum:effort=8"},
        {"search": "racing"},
    ],
    ids=str,
)
@pytest.mark.parametrize("shots", [None, 512])
def test_every_way_to_compare_learns_within_its_plan(splitter, options, shots):
    model = QGBkNNClassifier(splitter, shots=shots, random_state=0, **options)
    plan = model.plan_fit(X, Y)
    with track() as usage:
        model.fit(X, Y)
    assert plan.upper_bound and usage.circuits <= plan.circuits and usage.shots <= plan.shots
    assert model.score(X, Y) > 0.85


@pytest.mark.parametrize("backend", ["qiskit", "cirq", "braket", "pennylane"])
def test_every_backend_gives_the_same_balls(backend):
    for splitter in ("adaptive:rounds=4", "iterative"):
        ours, theirs = (
            GranularBalls(splitter, backend=name, random_state=0).fit(X[:24], Y[:24])
            for name in ("native", backend)
        )
        assert ours.labels_.tolist() == theirs.labels_.tolist()
        np.testing.assert_allclose(ours.centers_, theirs.centers_, atol=1e-6)


@pytest.mark.parametrize(
    ("options", "each"), [({}, 1), ({"encoder": "zz"}, 1), ({"distance": "bloch", "shots": 99}, 3)]
)
def test_a_fit_prepares_each_row_once(options, each):
    with track() as usage:
        balls = GranularBalls("iterative", random_state=0, **options).fit(X, np.arange(90) % 2)
    assert len(balls.centers_) > 20 and usage.circuits == each * 90


def test_a_query_costs_one_circuit_per_ball():
    model = QGBkNNClassifier(shots=100, search="exhaustive", random_state=0).fit(X, Y)
    with track() as usage:
        model.predict(X[:7])
    assert usage.circuits == model.plan(X[:7]).circuits == model.balls_.plan(X[:7]).circuits
    assert usage.circuits == 7 * len(model.centers_)


def test_a_fit_stays_within_its_budget():
    with track() as usage, pytest.raises(BudgetError):
        GranularBalls(shots=100, budget=300_000, random_state=0).fit(X, Y)
    assert usage.shots <= 300_000


def test_frames_text_labels_pickles_and_grid_search():
    frame, names = pd.DataFrame(X, columns=["a", "b"]), np.array(["x", "y", "z"])[Y]
    grid = GridSearchCV(QGBkNNClassifier("fixed", random_state=0), {"splitter__balls": [1, 20]}, cv=2)
    model = pickle.loads(pickle.dumps(grid.fit(frame, names).best_estimator_))
    assert model.score(frame, names) > 0.95 and len(model.balls_.centers_) == 20


@pytest.mark.parametrize("splitter", SPLITTERS)
def test_a_single_class_and_rows_that_are_all_equal(splitter):
    assert QGBkNNClassifier(splitter).fit(X, ["only"] * 90).predict(X[:1]).tolist() == ["only"]
    model = QGBkNNClassifier(splitter).fit(np.ones((5, 2)), [0, 1, 1, 0, 1])
    np.testing.assert_allclose(model.predict_proba([[1, 1]]), [[0.4, 0.6]])


class Given(Splitter):
    def __init__(self, partition=None):
        self.partition = partition

    def split(self, X, y, nearest, rng):
        return self.partition


def test_a_strangers_empty_balls_are_dropped_and_its_mistakes_named():
    balls = GranularBalls(Given(Partition(np.array([4, 5, 6]), np.arange(90) % 2 * 2)))
    np.testing.assert_array_equal(balls.fit(X, Y).centers_, X[[4, 6]])
    with pytest.raises(PluginError, match=r"Given\.bound"):
        balls.plan_fit(X, Y)
    for wrong in [(X[:2], Y), (X[:3], Y[1:]), (X[:3, :1], Y), ([0, 1, 90], Y), (X[:3] * np.nan, Y)]:
        with pytest.raises(PluginError, match=r"Given\.split"):
            GranularBalls(Given(Partition(*wrong))).fit(X, Y)


@pytest.mark.parametrize(
    ("name", "least"), [("breast_cancer", 0.955), ("iris", 0.95), ("wine", 0.95), ("banknote", 0.99)]
)
def test_the_default_is_accurate_small_and_beats_5nn_on_flipped_labels(dataset, name, least):
    data, figures = dataset(name), []
    rows, n_classes = MinMaxScaler().fit_transform(data.X), len(set(data.y))
    for seed in range(30):
        train, test, y, truth = train_test_split(
            rows, data.y, test_size=0.2, stratify=data.y, random_state=seed
        )
        rng = np.random.default_rng(seed)
        flipped = (y + (rng.random(len(y)) < 0.2) * rng.integers(1, n_classes, len(y))) % n_classes
        clean, noisy = (QGBkNNClassifier(random_state=seed).fit(train, labels) for labels in (y, flipped))
        assert 10 * len(clean.centers_) <= len(train)
        models = (clean, noisy, KNeighborsClassifier(5).fit(train, flipped))
        figures.append([model.score(test, truth) for model in models])
    accuracy, robust, classical = np.mean(figures, axis=0)
    assert accuracy >= least and robust > classical


@pytest.mark.parametrize("seed", range(20))
def test_every_class_keeps_a_ball_that_wins_and_chances_agree_with_predictions(seed):
    rng = np.random.default_rng(seed)
    sizes = [rng.integers(50, 300), *rng.integers(1, 15, rng.integers(1, 6))]
    y = np.repeat(np.arange(len(sizes)), sizes)
    rows = rng.normal(size=(len(y), rng.integers(1, 30))) + rng.random() * y[:, None]
    most = [len(sizes), 12][seed % 2]
    model = QGBkNNClassifier(f"adaptive:balls={most}", random_state=seed).fit(rows, y)
    predicted, chances = model.predict(rows), model.predict_proba(rows)
    assert set(predicted) == set(model.ball_labels_) == set(y) and len(model.centers_) <= most
    assert chances.argmax(axis=1).tolist() == predicted.tolist() and chances.min() >= 0
    np.testing.assert_allclose(chances.sum(axis=1), 1)


def test_chances_change_smoothly_along_a_line():
    rows, y = make_classification(600, 2, n_redundant=0, flip_y=0, class_sep=0.7, random_state=1)
    model = QGBkNNClassifier(random_state=0).fit(rows, y)
    chances = model.predict_proba(np.linspace([-2, -2], [2, 2], 20_000))[:, 0]
    assert len(model.centers_) > 6 and np.ptp(chances) > 0.5 and np.abs(np.diff(chances)).max() < 0.01


@pytest.mark.parametrize("search", ["auto", "exhaustive", "quantum_minimum:effort=2"])
def test_chances_cost_what_predictions_do_and_agree_with_shots(search):
    rng = np.random.default_rng(0)
    rows, y = rng.random((300, 2)), np.repeat([0, 1, 2], [200, 95, 5])
    model = QGBkNNClassifier(random_state=0).fit(rows, y).set_params(shots=16, search=search)
    with track() as predicting:
        predicted = model.predict(rows[::10])
    with track() as ranking:
        chances = model.predict_proba(rows[::10])
    assert 0 < ranking.shots == predicting.shots <= model.plan(rows[::10]).shots
    assert chances.argmax(axis=1).tolist() == predicted.tolist()


def test_minimum_finding_searches_once_for_a_query():
    search = "quantum_minimum:effort=0.001"  # two readings, so that the count does not depend on chance
    model = QGBkNNClassifier(random_state=0).fit(X, Y).set_params(search=search)
    one = QKNNClassifier(1, search=search).fit(model.centers_, model.ball_labels_)
    with track() as ours:
        model.predict_proba(X[:5])
    with track() as single:
        one.predict(X[:5])
    assert 0 < ours.oracle_calls == single.oracle_calls


def test_the_rare_class_of_oil_spill_is_found_and_ranked(data_file):
    table, figures = np.loadtxt(data_file("oil-spill.csv"), delimiter=","), []
    for seed in range(20):
        train, test, y, truth = train_test_split(
            table[:, :-1], table[:, -1], test_size=0.2, stratify=table[:, -1], random_state=seed
        )
        model = QGBkNNClassifier(random_state=seed).fit(train, y)
        assert set(model.predict(train)) == {0, 1}
        predicted, chances = model.predict(test), model.predict_proba(test)[:, 1]
        figures.append(
            [
                np.mean(predicted == truth),
                balanced_accuracy_score(truth, predicted),
                roc_auc_score(truth, chances),
            ]
        )
    assert (np.mean(figures, axis=0) > [0.95, 0.58, 0.74]).all()
