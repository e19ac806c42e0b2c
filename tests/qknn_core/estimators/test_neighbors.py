import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV, StratifiedShuffleSplit, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from qknn_core import ChiSquareSelector, QKNNClassifier, QKNNRegressor, QNNClassifier, QuantumKernel, track
from qknn_encoders import PhaseEncoder

RNG = np.random.default_rng(0)
TRAIN, QUERIES, LABELS = RNG.random((60, 3)), RNG.random((15, 3)), RNG.integers(3, size=60)


@parametrize_with_checks(
    [QKNNClassifier(), QKNNRegressor(), QuantumKernel(), ChiSquareSelector(), QNNClassifier(max_iter=20)]
)
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("weights", ["uniform", "distance"])
def test_votes_and_averages_equal_scikit_learns(weights):
    def infidelity(a, b):
        return 1 - np.prod(np.cos(np.pi * (a - b) / 2) ** 2)

    queries, values = np.vstack([QUERIES, TRAIN[:2]]), np.random.default_rng(1).normal(size=(60, 2))
    options = {"weights": weights, "metric": infidelity, "algorithm": "brute"}
    ours, theirs = QKNNClassifier(weights=weights, scaler=None), KNeighborsClassifier(**options)
    np.testing.assert_allclose(
        *(m.fit(TRAIN, LABELS).predict_proba(queries) for m in (ours, theirs)), atol=1e-10
    )
    np.testing.assert_allclose(ours.kneighbors(), theirs.kneighbors(), atol=1e-10)
    ours, theirs = QKNNRegressor(weights=weights, scaler=None), KNeighborsRegressor(**options)
    np.testing.assert_allclose(*(m.fit(TRAIN, values).predict(queries) for m in (ours, theirs)), atol=1e-10)


@pytest.mark.parametrize(("name", "least"), [("breast_cancer", 0.96), ("iris", 0.95), ("banknote", 0.995)])
def test_default_accuracy(dataset, name, least):
    data, cv = dataset(name), StratifiedShuffleSplit(30, test_size=0.2, random_state=0)
    assert cross_val_score(QKNNClassifier(), data.X, data.y, cv=cv).mean() >= least


@pytest.mark.parametrize("encoder", ["phase", PhaseEncoder()])
def test_grid_search_reaches_plugin_options(dataset, encoder):
    data = dataset("iris")
    pipeline = Pipeline([("select", ChiSquareSelector(k=3)), ("knn", QKNNClassifier(encoder=encoder))])
    search = GridSearchCV(pipeline, {"knn__encoder__span": [60.0, 3.0]}, n_jobs=2, error_score="raise").fit(
        data.X, data.y
    )
    assert search.best_estimator_["knn"].encoder_.span == 3


def test_data_frames_string_labels_and_pickles():
    frame, names = pd.DataFrame(TRAIN, columns=list("abc")), np.array(["ash", "elm", "oak"])
    model = pickle.loads(pickle.dumps(QKNNClassifier(shots=50, distance="bloch", random_state=1))).fit(
        frame, names[LABELS]
    )
    assert set(model.predict(frame)) == set(names)
    np.testing.assert_array_equal(
        pickle.loads(pickle.dumps(model)).predict_proba(frame), model.predict_proba(frame)
    )
    with pytest.raises(ValueError, match="same order"):
        model.predict(frame[["b", "a", "c"]])


@pytest.mark.parametrize("options", [{}, {"encoder": "zz"}, {"shots": 100, "random_state": 0}])
def test_threads_predict_at_once(options):
    model, batches = (
        QKNNClassifier(**options).fit(TRAIN, LABELS),
        np.random.default_rng(2).random((16, 40, 3)),
    )
    with track() as together, ThreadPoolExecutor(8) as pool:
        found = list(pool.map(model.predict_proba, batches))
    with track() as in_turn:
        np.testing.assert_array_equal(found, [model.predict_proba(batch) for batch in batches])
    assert together == in_turn


def test_a_seed_repeats_a_call_but_rows_never_share_noise():
    def distances(seed, queries):
        return QKNNClassifier(60, shots=1000, random_state=seed).fit(TRAIN, LABELS).kneighbors(queries)[0]

    twice = QUERIES[[0, 0]]
    np.testing.assert_array_equal(distances(1, twice), distances(1, twice))
    assert not np.array_equal(*distances(1, twice))
    assert not np.array_equal(distances(1, twice), distances(2, twice))
    assert not np.array_equal(distances(None, twice), distances(None, twice))


def test_constant_columns_and_rows_outside_the_range_just_work():
    padded, clipped = np.column_stack([TRAIN, np.full(60, 7)]), [[TRAIN[:, 0].max(), 0.5, TRAIN[:, 2].min()]]
    full = QKNNClassifier(encoder="phase:span=pi")
    expected = full.fit(TRAIN, LABELS).kneighbors(clipped)
    np.testing.assert_allclose(
        full.fit(padded, LABELS).kneighbors([[1e9, 0.5, -4, 99]]), expected, atol=1e-12
    )

    plain = QKNNClassifier().fit(TRAIN, LABELS).kneighbors([[1e9, 0.5, -4]])
    departed = QKNNClassifier().fit(padded, LABELS).kneighbors([[1e9, 0.5, -4, 99]])
    np.testing.assert_array_equal(departed.indices, plain.indices)
    assert (departed.distances > plain.distances).all()


def test_a_fitted_model_ignores_later_changes_to_its_arguments():
    rows, encoder = TRAIN.copy(), PhaseEncoder()
    model = QKNNClassifier(encoder=encoder, scaler=None).fit(rows, LABELS)
    before = model.kneighbors(QUERIES)
    rows[:], encoder.span = 0, 1.0
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).kneighbors(QUERIES), before)


@pytest.mark.parametrize(
    ("options", "train", "queries", "message"),
    [
        ({}, np.where(TRAIN > 0.9, np.nan, TRAIN), QUERIES, "NaN"),
        ({}, TRAIN, QUERIES + np.inf, "infinity"),
        ({}, TRAIN, QUERIES[:0], "0 sample"),
        ({}, TRAIN, QUERIES[:, :2], "2 features.*expecting 3"),
        ({"n_neighbors": 61}, TRAIN, QUERIES, "n_neighbors=61.*n_samples=60"),
        ({"n_neighbors": 2.5}, TRAIN, QUERIES, "positive integer, got 2.5"),
        ({"shots": 0}, TRAIN, QUERIES, "shots must be.*got 0"),
        ({"weights": "near"}, TRAIN, QUERIES, "'distance' or 'fidelity', got 'near'"),
        ({"scaler": "standard"}, TRAIN, QUERIES, "'minmax' or None"),
        ({"backend": "aer"}, TRAIN, QUERIES, "Unknown backend 'aer'.*native"),
        ({}, np.zeros((60, 10_001)), QUERIES, "at most 10,000"),
    ],
)
def test_bad_input_is_named(options, train, queries, message):
    with pytest.raises(ValueError, match=message):
        QKNNClassifier(**options).fit(train, LABELS).predict(queries)


def test_too_many_sampled_pairs_are_refused():
    rows = np.arange(100_001.0)[:, None]
    with pytest.raises(ValueError, match="100,001 x 100,001 pairs is past the limit"):
        QKNNClassifier(shots=10).fit(rows, np.arange(len(rows)) % 2).predict(rows)
