"""Seconds and dollars on IBM, against what the stand-in bills for the jobs that it received."""

# ruff: noqa: F401, F811
import copy
import pickle

import pytest
from numpy.testing import assert_array_equal

from qknn_core import track
from qknn_core.errors import BudgetError
from qknn_core.execution.remote.journal import Journal
from support.cloud import DISTANCES, QUERIES, all_distances, certain_model
from support.services import ibm_cloud, ledger

pytest.importorskip("qiskit_ibm_runtime")
from support.ibm_service import TOKEN, Service, seconds_of


def test_planned_tracked_and_billed_agree_with_each_other_and_with_the_fake(ibm_cloud, ledger):
    model = certain_model(ibm_cloud.backend, budget="10min")
    plan = model.plan(QUERIES)
    with track() as usage:
        model.predict(QUERIES)
    fake = certain_model("ibm:device=fake_manila,circuits_per_job=5").plan(QUERIES)
    billed = sum(map(seconds_of, ledger.jobs))
    for spent in (plan, usage, fake):
        assert (spent.seconds, spent.dollars) == pytest.approx((billed, billed * 96 / 60))
    assert not fake.billable and "on the real device" in str(fake)


def test_the_time_that_ibm_reports_replaces_the_estimate(ibm_cloud, ledger):
    ledger.hold("slowdown", 2)
    model = certain_model(ibm_cloud.backend + ",dollars_per_minute=60", budget="15s")
    estimate = model.plan(QUERIES).seconds
    with track() as usage:
        model.predict(QUERIES)
    with Journal.existing() as journal:
        recorded = sum(entry.seconds for entry in journal.entries())
    assert [usage.seconds, usage.dollars, recorded] == pytest.approx([2 * estimate] * 3)
    with pytest.raises(BudgetError, match=f"{2 * estimate:.1f} s are spent"):
        model.predict(QUERIES)


@pytest.mark.parametrize(("budget", "most"), [(1200, 45), ("13s", 13), ("$21", 13)])
def test_each_job_has_a_time_limit_that_covers_it_within_the_budget(ibm_cloud, ledger, budget, most):
    certain_model(ibm_cloud.backend, budget=budget).predict(QUERIES)
    assert all(job["limit"] >= seconds_of(job) for job in ledger.jobs)
    assert most - 3 <= sum(job["limit"] for job in ledger.jobs) <= most


@pytest.mark.parametrize("left", [0, 6])
def test_work_past_the_allowance_is_refused_in_place_of_waiting(ibm_cloud, ledger, left):
    ledger.hold("seconds-left", left)
    with pytest.raises(BudgetError, match=f"allowance .* has {left}.0 s left"):
        certain_model(ibm_cloud.backend).predict(QUERIES)
    assert not ledger.jobs


def test_a_model_on_a_backend_object_is_pickled_without_the_token(ibm_cloud, ledger):
    device = Service(ledger).backend("ibm_west")
    assert TOKEN.encode() in pickle.dumps(device)
    model = certain_model(device)
    all_distances(model)
    stored = pickle.dumps(model)
    assert TOKEN.encode() not in stored
    assert_array_equal(all_distances(pickle.loads(stored)), DISTANCES)
    assert {job["backend"] for job in ledger.jobs} == {"ibm_west"}
    assert copy.deepcopy(model).backend.device is device
