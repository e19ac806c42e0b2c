import numpy as np
import pytest
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss, recall_score
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from qknn_core import QSVC, QuantumKernel, plan_of, track
from qknn_core.errors import BudgetError, InputError
from support.devices import rows, toy

(X, Y), (QUERIES, _) = rows(20, 2), rows(5, 2, seed=1)


@parametrize_with_checks([QSVC(C=[1, 10], probability=True)])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize("n_classes", [2, 3, 5])
@pytest.mark.parametrize("class_weight", [None, "balanced", {1: 4}])
def test_it_is_scikit_learns_svc_on_the_kernel(n_classes, class_weight):
    rng = np.random.default_rng(n_classes)
    train, queries, labels = rng.random((70, 3)), rng.random((200, 3)), rng.integers(n_classes, size=70)
    ours = QSVC("zz", C=30, class_weight=class_weight, probability=True).fit(train, labels)
    svc = SVC(C=30, kernel="precomputed", class_weight=class_weight, break_ties=True)
    theirs = make_pipeline(QuantumKernel("zz"), svc).fit(train, labels)
    np.testing.assert_allclose(ours.decision_function(queries), theirs.decision_function(queries), atol=1e-8)
    np.testing.assert_array_equal(ours.predict(queries), theirs.predict(queries))
    np.testing.assert_array_equal(ours.predict_proba(queries).argmax(axis=1), ours.predict(queries))


def test_c_is_raised_where_a_soft_margin_underfits():
    data = np.random.default_rng(0).random((600, 2))
    labels = abs(data[:, 0] - 0.5) < 0.1
    tuned, fixed = (QSVC(C=C).fit(data[:150], labels[:150]) for C in ("auto", 1))
    assert tuned.C_ > 1
    assert tuned.score(data[150:], labels[150:]) > max(0.95, fixed.score(data[150:], labels[150:]))


def test_probabilities_are_as_good_as_their_accuracy_allows():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=2300)
    data = rng.normal(size=(2300, 1)) + 2 * labels[:, None] - 1
    model = QSVC(C=1, probability=True).fit(data[:300], labels[:300])
    bayes = log_loss(labels[300:], 1 / (1 + np.exp(-2 * data[300:, 0])))
    assert log_loss(labels[300:], model.predict_proba(data[300:])) < bayes + 0.06
    assert not hasattr(QSVC(), "predict_proba")


def test_balanced_weights_find_a_rare_class():
    data, labels = make_classification(900, 4, weights=[0.93], class_sep=0.6, flip_y=0, random_state=0)
    plain, balanced = (
        recall_score(labels[300:], QSVC(class_weight=w).fit(data[:300], labels[:300]).predict(data[300:]))
        for w in (None, "balanced")
    )
    assert balanced > max(0.7, plain)


def test_a_class_of_one_row_is_kept():
    model = QSVC(C=[100, 1000], probability=True).fit([[0], [1], [2], [5], [6], [12]], list("aaabbc"))
    assert model.predict([[0.5], [5.5], [12]]).tolist() == list("abc")


def test_the_matrix_is_paid_for_once_and_queries_meet_support_rows_alone():
    matrix_shots = 100 * 20 * 21 // 2
    device = toy(qubits=5)
    model = QSVC(distance="inversion", backend=device, shots=100, probability=True, random_state=0)
    plan = model.plan_fit(X, Y)
    with track() as usage:
        model.set_params(budget=plan.shots).fit(X, Y)
    assert plan.shots == usage.shots == matrix_shots
    assert not plan.upper_bound
    assert model.plan(QUERIES).shots == 100 * 5 * len(model.support_)
    with pytest.raises(BudgetError):
        model.predict(QUERIES)


def test_a_plan_of_fit_and_predict_assumes_every_row_supports():
    plan = plan_of(lambda: QSVC(shots=10).fit(X, Y).predict(QUERIES))
    assert plan.upper_bound and plan.circuits == 20 * 21 // 2 + 5 * 20


@pytest.mark.parametrize(
    ("options", "labels", "message"),
    [
        ({"C": 0}, Y, "C must be"),
        ({"C": "best"}, Y, "C must be"),
        ({"C": []}, Y, "C must be"),
        ({"class_weight": {"0": 2}}, Y, "not among the classes"),
        ({"class_weight": {0: -1}}, Y, "numbers above 0"),
        ({"probability": "yes"}, Y, "True or False"),
        ({"mitigation": "zne"}, Y, "'depolarizing' or None"),
        ({}, 0 * Y, "1 class"),
    ],
)
def test_mistakes_are_refused_before_a_shot_is_spent(options, labels, message):
    with track() as usage, pytest.raises(InputError, match=message):
        QSVC(distance="bloch", shots=10, **options).fit(X, labels)
    assert usage.shots == 0
