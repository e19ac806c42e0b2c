"""Both services, through their real SDKs: whatever goes wrong, no job is lost or paid for twice."""

# ruff: noqa: F401
import json
import signal

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from qknn_core import track
from qknn_core.cli import main
from qknn_core.errors import BackendError, BudgetError
from qknn_core.execution.remote.journal import journal_path
from support.cloud import DISTANCES, QUERIES, all_distances, certain_model
from support.services import braket_cloud, ibm_cloud, ledger, processes

JOBS = 3  # 12 pairs, 5 to a job


@pytest.fixture(params=["ibm", "braket"])
def cloud(request):
    return request.getfixturevalue(f"{request.param}_cloud")


def exit_code(process):
    process.join(120)
    process.kill()
    return process.exitcode


@pytest.mark.parametrize(
    ("point", "accepted"),
    [("before a submission", 1), ("before its id is recorded", 2), ("while polling", JOBS)],
)
def test_a_killed_run_finishes_with_no_job_submitted_twice(cloud, point, accepted):
    assert exit_code(cloud.start(killed=point)) == -signal.SIGKILL
    assert len(cloud.ledger.jobs) == accepted
    assert_array_equal(all_distances(certain_model(cloud.backend)), DISTANCES)
    assert len(cloud.ledger.jobs) == JOBS


def test_two_processes_share_one_journal(cloud):
    together = processes().Barrier(2)
    clients = [cloud.start(together=together) for _ in range(2)]
    assert [exit_code(process) for process in clients] == [0, 0]
    assert len(cloud.ledger.jobs) == JOBS


@pytest.mark.parametrize("fate", ["failed", "cancelled"])
def test_a_lost_job_is_an_error_and_only_a_rerun_replaces_it(cloud, fate):
    cloud.ledger.set_state(0, fate)
    model = certain_model(cloud.backend)
    with pytest.raises(BackendError, match=f"1 of 3 jobs .* {fate}") as caught:
        model.predict(QUERIES)
    assert fate == "cancelled" or "the fridge warmed up" in str(caught.value)
    assert len(cloud.ledger.jobs) == JOBS
    plan = model.plan(QUERIES)
    with track() as usage:
        assert_array_equal(all_distances(model), DISTANCES)
    assert (plan.jobs, plan.shots) == (usage.jobs, usage.shots) == (1, 500)
    assert len(cloud.ledger.jobs) == JOBS + 1


@pytest.mark.parametrize("fault", ["throttle", "lose-answer"])
def test_passing_faults_cost_nothing(cloud, fault):
    cloud.ledger.arm(fault, 2)
    with track() as usage:
        assert_array_equal(all_distances(certain_model(cloud.backend, budget=1200)), DISTANCES)
    assert not cloud.ledger.strikes(fault)
    assert (len(cloud.ledger.jobs), usage.jobs, usage.shots) == (JOBS, JOBS, 1200)


@pytest.mark.parametrize(("fault", "armed"), [("throttle", 5), ("refuse", 2)])
def test_retries_are_bounded_and_a_refusal_gets_none(cloud, fault, armed):
    cloud.ledger.arm(fault, armed)
    with pytest.raises(BackendError, match=r"Too many requests|Not allowed"):
        certain_model(cloud.backend).predict(QUERIES)
    assert [cloud.ledger.strikes(fault) for _ in range(2)] == [True, False]
    assert not cloud.ledger.jobs


def test_every_job_is_queued_before_the_deadline_and_is_picked_up_after_it(cloud):
    cloud.ledger.set_state(0, "queued")
    model = certain_model(cloud.backend + ",timeout=0.05", budget=1200)
    with pytest.raises(BackendError, match="still in the queue"):
        model.predict(QUERIES)
    assert len(cloud.ledger.jobs) == JOBS
    cloud.ledger.set_state(0, "done")
    assert_array_equal(all_distances(model), DISTANCES)
    assert len(cloud.ledger.jobs) == JOBS


def test_nothing_reaches_the_service_without_a_budget_that_covers_it(cloud):
    assert certain_model(cloud.backend, budget=None).plan(QUERIES).billable
    for budget, message in [(None, "billable.* 1,200 shots"), (1199, "needs 1,200 shots")]:
        with pytest.raises(BudgetError, match=message):
            certain_model(cloud.backend, budget=budget).predict(QUERIES)
    assert not cloud.ledger.jobs


def test_the_command_lists_and_cancels_jobs(cloud, capsys):
    def listed(*arguments):
        assert main(["jobs", *arguments, "--json"]) == 0
        return json.loads(capsys.readouterr().out)["jobs"]

    for number in (0, 1):
        cloud.ledger.set_state(number, "queued")
    with pytest.raises(BackendError):
        certain_model(cloud.backend + ",timeout=0").predict(QUERIES)
    jobs = listed()
    assert [(job["state"], job["shots"]) for job in jobs] == [("submitted", n) for n in (500, 500, 200)]
    assert [job["state"] for job in listed("cancel", jobs[1]["id"][-3:])] == ["cancelled"]
    # The third is done, and its result must stay within reach.
    assert [job["state"] for job in listed("cancel", "--all")] == ["cancelled", "submitted"]
    assert [cloud.ledger.state(number) for number in range(JOBS)] == ["cancelled", "cancelled", "done"]
    assert_array_equal(all_distances(certain_model(cloud.backend)), DISTANCES)
    assert len(cloud.ledger.jobs) == JOBS + 2
    assert b"dummy" not in journal_path().read_bytes()
