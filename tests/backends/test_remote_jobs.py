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
ENDINGS = {"failed": "failed: .*the fridge warmed up", "cancelled": "cancelled", "gone": "no longer has it"}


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


@pytest.mark.parametrize("fate", ["failed", "cancelled", "gone"])
def test_a_lost_job_is_an_error_and_only_a_rerun_replaces_it(cloud, fate):
    cloud.ledger.set_state(0, fate)
    model = certain_model(cloud.backend)
    with pytest.raises(BackendError, match=f"(?s)1 of 3 jobs .* {ENDINGS[fate]}"):
        model.predict(QUERIES)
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


@pytest.mark.parametrize(("fault", "accepted"), [("lose-answer", 1), ("throttle", 0)])
def test_a_submission_without_an_answer_stays_charged_until_its_fate_is_known(cloud, fault, accepted):
    cloud.ledger.arm(fault)
    cloud.ledger.arm("hide-jobs", 3)
    model = certain_model(cloud.backend, budget=1200)
    with track() as usage:
        with pytest.raises(BackendError):
            model.predict(QUERIES)
        assert len(cloud.ledger.jobs) == accepted
        with pytest.raises(BudgetError, match="500 are spent"):
            model.predict(QUERIES[::-1])
        assert_array_equal(all_distances(model), DISTANCES)
    assert (len(cloud.ledger.jobs), usage.shots) == (JOBS, 1200)


def test_a_refused_submission_is_refunded(cloud):
    cloud.ledger.arm("refuse")
    model = certain_model(cloud.backend, budget=1200)
    with pytest.raises(BackendError):
        model.predict(QUERIES)
    assert len(model.predict(QUERIES[::-1])) == 3


@pytest.mark.parametrize("state", ["OFFLINE", "RETIRED"])
def test_a_device_out_of_service_gets_no_job_and_its_results_stay_usable(cloud, state):
    model = certain_model(cloud.backend, random_state=0)
    model.predict(QUERIES[:1])
    cloud.ledger.hold("offline", state)
    with pytest.raises(BackendError, match=state.lower()):
        model.predict(QUERIES)
    model.predict(QUERIES[:1])
    assert len(cloud.ledger.jobs) == 1


def test_a_job_that_the_service_no_longer_has_can_be_cancelled(cloud, capsys):
    cloud.ledger.set_state(0, "queued")
    with pytest.raises(BackendError):
        certain_model(cloud.backend + ",timeout=0").predict(QUERIES[:1])
    cloud.ledger.set_state(0, "gone")
    assert main(["jobs", "cancel", "--all"]) == 0
    assert "no longer has it" in capsys.readouterr().out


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
