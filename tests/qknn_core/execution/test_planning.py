import pickle
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score

from qknn_core import (
    QGBkNNClassifier,
    QKNNClassifier,
    QKNNRegressor,
    QNNClassifier,
    QuantumKernel,
    plan_of,
    save,
    track,
)
from qknn_core.errors import BudgetError, InputError
from qknn_core.estimators import index
from qknn_core.estimators.alternatives import BALLS
from qknn_core.interfaces import Backend
from qknn_native import NativeBackend
from support.devices import counts, rows, toy

(X, Y), (QUERIES, _) = rows(40, 3), rows(7, 3, seed=1)
COMPARISONS = [
    {"distance": "swap_test"},
    {"distance": "swap_test:purity_correction=true", "encoder": "zz"},
    {"distance": "inversion"},
    {"distance": "bell_test"},
    {"distance": "bloch"},
    {"distance": "hamming", "encoder": "basis:bits=2"},
    {"distance": "euclidean", "encoder": "amplitude"},
]


@dataclass
class Counting(Backend):
    """A simulator with the one required method."""

    def run(self, circuit, table, shots, rng):
        self.calls = getattr(self, "calls", 0) + 1
        return NativeBackend().run(circuit, table, shots, rng)

    def rows_per_batch(self, circuit):
        return 64


def planned_and_spent(model, y=Y):
    fit_plan = model.plan_fit(X, y)
    with track() as fitting:
        getattr(model, "fit_transform", model.fit)(X, y)
    with track() as planning:
        plan = model.plan(QUERIES)
    with track() as predicting:
        getattr(model, "predict" if hasattr(model, "predict") else "transform")(QUERIES)
    assert counts(planning) == (0, 0, 0)
    assert counts(fit_plan) == counts(fitting)
    assert counts(plan) == counts(predicting)
    return tuple(np.add(counts(fitting), counts(predicting)))


@pytest.mark.parametrize("comparison", COMPARISONS, ids=lambda c: c["distance"])
@pytest.mark.parametrize("search", ["exhaustive", "racing"])
def test_a_plan_is_what_is_tracked_and_what_the_backend_sees(comparison, search):
    model = QKNNClassifier(3, search=search, random_state=0, **comparison)
    for shots in (None, 30):
        planned_and_spent(clone(model).set_params(shots=shots))
        simulator = Counting()
        assert (
            planned_and_spent(clone(model).set_params(shots=shots, backend=simulator))[2] == simulator.calls
        )
    device = toy(qubits=7, min_shots=5, max_shots=40, circuits_per_job=50, shots_per_job=900)
    assert planned_and_spent(model.set_params(shots=30, backend=device)) == device.billed


@pytest.mark.parametrize(
    "model",
    [
        QKNNRegressor(shots=20, noise="depolarizing:p=0.1,placement=gate"),
        QKNNClassifier(shots=20, noise="readout:p=0.1", distance="inversion:mitigate=true"),
        QKNNClassifier(noise="bit_flip:p=0.1,frozen=true", code="repetition"),
        QuantumKernel(shots=20),
        QuantumKernel("zz"),
        QNNClassifier(1, shots=20, max_iter=3, backend=toy()),
    ],
)
def test_every_estimator_spends_its_plan(model):
    assert planned_and_spent(model)[0] > 0


def test_the_plan_of_a_swap_test_is_its_closed_form():
    plan = QKNNClassifier(shots=100, search="exhaustive").fit(X, Y).plan(QUERIES)
    assert (plan.circuits, plan.shots, plan.qubits, plan.two_qubit_gates) == (280, 28_000, 7, 3 * 8)
    assert not plan.upper_bound and not plan.billable
    assert plan.alternatives == {"distance 'bloch'": 3 * (40 + 7) * 100, BALLS: 7 * 7 * 100}
    assert "With distance 'bloch': 14,100 shots, 2.0x fewer." in str(plan)


def test_a_plan_walks_through_few_of_many_tasks(monkeypatch):
    big, labels = rows(20_000)
    model = QKNNClassifier(shots=10, search="exhaustive", backend=toy()).fit(big, labels)
    labs, make_lab = [], index.Executor
    monkeypatch.setattr(index, "Executor", lambda *given: labs.append(1) or make_lab(*given))
    assert model.plan(big[:10_001]).circuits == 2 * 20_000 * 10_001
    assert 0 < len(labs) < 50


def test_a_plan_of_many_tasks_is_still_what_is_tracked():
    train, labels = rows(300)
    model = QKNNClassifier(shots=8, backend="native:reference=true", distance="inversion").fit(train, labels)
    plan = model.plan(train[:20])
    with track() as usage:
        model.predict(train[:20])
    assert counts(plan) == counts(usage)


def test_planning_leaves_the_model_and_its_generator_alone():
    planned, plain = (QKNNClassifier(shots=20, random_state=np.random.default_rng(3)) for _ in range(2))
    planned.plan_fit(X, Y)
    with pytest.raises(NotFittedError):
        planned.plan(QUERIES)
    planned.fit(X, Y).plan(QUERIES)
    assert_array_equal(planned.kneighbors(QUERIES), plain.fit(X, Y).kneighbors(QUERIES))


def test_a_whole_cross_validation_is_planned_without_touching_the_device():
    device = toy()
    model = QKNNClassifier(3, distance="bell_test", shots=16, backend=device)
    plan = plan_of(lambda: cross_val_score(model, X, Y, cv=3, n_jobs=2))
    assert not device.sent
    cross_val_score(model, X, Y, cv=3)
    assert counts(plan) == device.billed


@pytest.mark.parametrize(
    "model", [QKNNClassifier(distance="bloch", shots=64), QGBkNNClassifier(), QNNClassifier(max_iter=20)]
)
def test_a_model_fitted_during_a_plan_refuses_real_use_until_it_is_fitted_again(model, tmp_path):
    assert plan_of(lambda: model.fit(X, Y).predict(QUERIES)).circuits > 0
    for unusable in (model, pickle.loads(pickle.dumps(model))):
        with pytest.raises(NotFittedError, match="during a plan"):
            unusable.predict(QUERIES)
    with pytest.raises(InputError, match="not fitted"):
        save(model, tmp_path / "model.qknn")
    assert model.fit(X, Y).score(X, Y) > 0.8


def test_threads_that_a_plan_starts_are_planned_and_work_for_real_afterwards():
    model = QKNNClassifier(shots=20, random_state=0).fit(X, Y)
    expected = model.predict(QUERIES)
    with ThreadPoolExecutor(1) as pool:
        with track() as usage:
            plan = plan_of(lambda: pool.submit(model.predict, QUERIES).result())
        assert usage.shots == 0 < plan.shots == model.plan(QUERIES).shots
        assert_array_equal(pool.submit(model.predict, QUERIES).result(), expected)
    assert threading.Thread.start.__module__ == "threading"


def test_other_threads_spend_nothing_during_a_plan_and_get_no_placeholders():
    sampled, exact = (QKNNClassifier(shots=shots).fit(X, Y) for shots in (20, None))
    expected, found = exact.kneighbors(QUERIES), []
    with ThreadPoolExecutor(1) as pool, track() as usage:
        pool.submit(int).result()
        with pytest.raises(BudgetError, match="plan is being made"):
            plan_of(lambda: pool.submit(sampled.predict, QUERIES).result())
        plan_of(lambda: found.append(pool.submit(exact.kneighbors, QUERIES).result()))
    assert usage.shots == 0
    assert_array_equal(found[0], expected)
