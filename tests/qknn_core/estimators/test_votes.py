"""Leave-one-out, callable weights, several targets and class weights."""

import numpy as np
import pytest
from sklearn.metrics import recall_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

from qknn_core import (
    QGBkNNClassifier,
    QKNNClassifier,
    QKNNRegressor,
    QNNClassifier,
    QuantumKernel,
    load,
    save,
)
from qknn_core.errors import InputError

RNG = np.random.default_rng(0)
TRAIN, QUERIES, LABELS = RNG.random((60, 3)), RNG.random((15, 3)), RNG.integers(3, size=(60, 2))
ENCODING = {"encoder": "phase:span=2", "scaler": None}


def losses(queries):
    return (1 - QuantumKernel(**ENCODING).fit(TRAIN).transform(queries)).clip(0)


@pytest.mark.parametrize("queries", [None, QUERIES])
@pytest.mark.parametrize("labels", [LABELS[:, 0], LABELS, np.array(list("abc"))[LABELS], LABELS % 2])
@pytest.mark.parametrize("weights", ["uniform", lambda distances: np.exp(-30 * distances)])
def test_votes_are_scikit_learns(queries, labels, weights):
    ours = QKNNClassifier(weights=weights, **ENCODING).fit(TRAIN, labels)
    theirs = KNeighborsClassifier(weights=weights, metric="precomputed").fit(losses(TRAIN), labels)
    given = None if queries is None else losses(queries)
    np.testing.assert_array_equal(ours.predict(queries), theirs.predict(given))
    np.testing.assert_allclose(ours.predict_proba(queries), theirs.predict_proba(given), atol=1e-9)


def test_leave_one_out_means_are_scikit_learns():
    ours = QKNNRegressor(weights=np.cos, **ENCODING).fit(TRAIN, LABELS)
    theirs = KNeighborsRegressor(weights=np.cos, metric="precomputed").fit(losses(TRAIN), LABELS)
    np.testing.assert_allclose(ours.predict(None), theirs.predict(None), atol=1e-9)


def test_an_infinite_weight_takes_the_whole_vote():
    model = QKNNRegressor(weights=lambda distances: 1 / distances).fit(TRAIN, TRAIN[:, 0])
    np.testing.assert_array_equal(model.predict(TRAIN), TRAIN[:, 0])


@pytest.mark.parametrize("weights", [np.negative, np.sum, lambda distances: distances * np.nan])
def test_unusable_weights_are_refused(weights):
    with pytest.raises(InputError, match="weights function returned"):
        QKNNClassifier(weights=weights).fit(TRAIN, LABELS).predict(QUERIES)


def test_class_weights_multiply_each_targets_votes_and_are_saved(tmp_path):
    plain = QKNNClassifier().fit(TRAIN, LABELS).predict_proba(QUERIES)
    save(QKNNClassifier(class_weight=[{2: 5}, "balanced"]).fit(TRAIN, LABELS), tmp_path / "model.qknn")
    found = load(tmp_path / "model.qknn").predict_proba(QUERIES)
    for shares, factors, weighted in zip(
        plain, ([1, 1, 5], 1 / np.bincount(LABELS[:, 1])), found, strict=True
    ):
        np.testing.assert_allclose(weighted, shares * factors / (shares @ factors)[:, None])


@pytest.mark.parametrize(
    "model", [QKNNClassifier(15), QGBkNNClassifier(random_state=0), QNNClassifier(1, random_state=0)]
)
def test_balanced_weights_find_a_rare_class(model):
    rng = np.random.default_rng(0)
    rare = rng.random(2500) < 0.07
    data = rng.normal(size=(2500, 2)) + 1.2 * rare[:, None]
    plain, balanced = (
        recall_score(
            rare[500:],
            model.set_params(class_weight=w).fit(data[:500], rare[:500]).predict(data[500:]),
            average="macro",
        )
        for w in (None, "balanced")
    )
    assert balanced > max(0.7, plain + 0.05)
