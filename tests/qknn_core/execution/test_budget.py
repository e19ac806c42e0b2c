import gc
import pickle
import socket
from dataclasses import dataclass

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.pipeline import make_pipeline

from qknn_core import QKNNClassifier, QuantumKernel, shot_cap, track
from qknn_core.errors import BudgetError, InputError
from qknn_core.interfaces import Search, select_nearest
from qknn_search import ExhaustiveSearch
from support.devices import rows, toy

(X, Y), (QUERIES, _) = rows(30), rows(4, seed=1)


@dataclass
class Insatiable(Search):
    """Cannot say beforehand when it will stop."""

    def nearest(self, distance, pairs, k):
        def for_ever():
            while True:
                distance.estimate(pairs)

        def worst_case(at_most):
            with at_most(100):
                return select_nearest(distance.estimate(pairs), k)

        return pairs.lab.adaptive(for_ever, worst_case)


@pytest.mark.parametrize("backend", ["native", toy()])
def test_work_over_budget_is_refused_before_the_first_shot(backend):
    model = QKNNClassifier(shots=50, backend=backend).fit(X, Y)
    needed = model.plan(QUERIES).shots
    with track() as usage, pytest.raises(BudgetError, match=f"needs {needed:,} shots"):
        model.set_params(budget=needed - 1).predict(QUERIES)
    assert usage.shots == 0
    model.set_params(budget=needed).predict(QUERIES)


def test_a_budget_covers_the_life_of_an_object_and_its_clones():
    model = QKNNClassifier(distance="bloch", shots=10, budget=900 + 120).fit(X, Y)
    model.predict(QUERIES)
    for more in (lambda: model.predict(QUERIES), lambda: model.fit(X, Y), lambda: clone(model).fit(X, Y)):
        with pytest.raises(BudgetError, match="1,020 are spent"):
            more()


@pytest.mark.parametrize("n_jobs", [None, 2])
def test_a_grid_search_stays_within_one_budget(n_jobs):
    fold = 20 * 10 * 10
    pipeline = make_pipeline(QKNNClassifier(shots=10, search="exhaustive", budget=4 * fold + 1))
    search = GridSearchCV(
        pipeline, {"qknnclassifier__n_neighbors": [1, 3, 5]}, cv=3, n_jobs=n_jobs, refit=False
    )
    with pytest.warns(UserWarning):
        results = search.fit(X, Y).cv_results_
    assert sum(np.isfinite(results[f"split{split}_test_score"]).sum() for split in range(3)) == 4
    with pytest.raises(BudgetError, match=f"{4 * fold:,} are spent"):
        pipeline.fit(X, Y).predict(QUERIES)


def test_clones_of_a_model_without_a_budget_can_have_their_own():
    model = QKNNClassifier(distance="bloch", shots=10).fit(X, Y)
    for _ in range(2):
        with track() as usage:
            clone(model).set_params(budget=900).fit(X, Y)
        assert usage.shots == 900


def test_a_pickle_keeps_the_count_once_its_program_has_gone():
    stored = pickle.dumps(QKNNClassifier(distance="bloch", shots=10, budget=1000).fit(X, Y))
    gc.collect()
    with pytest.raises(BudgetError, match="900 are spent"):
        pickle.loads(stored).predict(QUERIES)


def test_a_budget_from_another_machine_must_be_given_again(monkeypatch):
    stored = pickle.dumps(QKNNClassifier(shots=10, budget=5000).fit(X, Y))
    gc.collect()
    monkeypatch.setattr(socket, "gethostname", lambda: "another")
    model = pickle.loads(stored)
    with pytest.raises(BudgetError, match="set_params"):
        model.predict(QUERIES)
    assert len(model.set_params(budget=5000).predict(QUERIES)) == 4


def test_a_kernel_is_refused_before_the_fit_inside_fit_transform():
    with track() as usage, pytest.raises(BudgetError):
        QuantumKernel(distance="bell_test", shots=10, budget=400).fit_transform(X)
    assert usage.shots == 0


@pytest.mark.parametrize(("backend", "n_jobs"), [(toy(), None), ("native:reference=true", 2)])
def test_work_of_unknown_length_stops_at_the_budget(backend, n_jobs, caplog):
    model = QKNNClassifier(search=Insatiable(), shots=10, budget=50_000, backend=backend, n_jobs=n_jobs)
    assert model.fit(X, Y).plan(QUERIES).upper_bound
    with track() as usage, pytest.raises(BudgetError):
        model.predict(rows(40)[0])
    assert 25_000 < usage.shots <= 50_000
    assert "may need up to" in caplog.text


def test_a_billable_device_needs_a_budget_or_a_cap():
    device = toy(billable=True)
    model = QKNNClassifier(shots=10, backend=device).fit(X, Y)
    with pytest.raises(BudgetError, match="toy is billable"):
        model.predict(QUERIES)
    with pytest.raises(BudgetError, match="toy is billable"):
        model.index_.nearest(model.run_config(), ExhaustiveSearch(), QUERIES, 1)  # with no plan first
    assert not device.sent
    with shot_cap(10**6) as cap:
        model.predict(QUERIES)
    assert cap.spent == device.billed[1] > 0


def test_a_cap_is_shared_by_the_folds_of_a_parallel_cross_validation():
    model, fold = QKNNClassifier(shots=10, search="exhaustive"), 20 * 10 * 10
    with shot_cap(3 * fold) as cap:
        cross_val_score(model, X, Y, cv=3, n_jobs=2, error_score="raise")
    assert cap.spent == 3 * fold
    with shot_cap(3 * fold - 1) as cap, pytest.raises(BudgetError):
        cross_val_score(model, X, Y, cv=3, n_jobs=2, error_score="raise")
    assert cap.spent <= 2 * fold


@pytest.mark.parametrize("limit", [-1, 1.5, "100", True])
def test_a_limit_is_a_whole_number(limit):
    with pytest.raises(InputError, match="budget"):
        QKNNClassifier(budget=limit).fit(X, Y)
    with pytest.raises(InputError, match="whole number"), shot_cap(limit):
        pass
