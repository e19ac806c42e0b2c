# ruff: noqa: F401, F811
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from qknn_core import QuantumKernel, track
from qknn_core.errors import BackendError, BudgetError, InputError
from support.cloud import DISTANCES, QUERIES, all_distances, certain_model
from support.services import braket_cloud, ledger

pytest.importorskip("braket")
from braket.aws import AwsDevice

from support.braket_service import ANALOG, ION, SETS, TIMED, runs_of

pytestmark = pytest.mark.usefixtures("braket_cloud")


def fidelities(queries, train):
    return np.prod(np.cos(np.pi * (queries[:, None] - train) / 2) ** 2, axis=2)


def kernel(backend, shots):
    return QuantumKernel(backend=backend, shots=shots, scaler=None, budget=10**6)


# Braket's sampler takes no seed, so these tolerances are six standard errors.
def test_fifty_pairs_return_in_order_from_program_sets_of_seven(ledger):
    train, queries = np.linspace(0, 1, 10)[:, None], np.array([[0.9], [0.0], [0.4], [1.0], [0.2]])
    model = kernel(f"braket_aws:device={SETS}", 2000).fit(train)
    plan = model.plan(queries)
    with track() as usage:
        assert_allclose(model.transform(queries), fidelities(queries, train), atol=6 / np.sqrt(2000))
    assert [len(runs_of(task)) for task in ledger.jobs] == [7] * 7 + [1]
    assert "cswap" in ledger.jobs[0]["action"]
    billed = (50, sum(task["shots"] for task in ledger.jobs), 8)
    assert (plan.circuits, plan.shots, plan.jobs) == (usage.circuits, usage.shots, usage.jobs) == billed


def test_a_device_without_cswap_or_program_sets_that_gives_histograms(ledger):
    # Three features need two circuits, whose shots are paired: sorted shots would read 1 in place of 1/8.
    train, queries = np.array([[0.5, 0.5, 0.5], [0.0, 0.0, 0.3]]), np.zeros((1, 3))
    found = kernel(AwsDevice(ION), 5003).fit(train).transform(queries)
    assert_allclose(found, fidelities(queries, train), atol=6 / np.sqrt(5003))
    assert sorted(task["shots"] for task in ledger.jobs) == [2501] * 4 + [2502] * 4
    assert all(task["clientToken"] == task["tags"]["qknn-token"] for task in ledger.jobs)


@pytest.mark.parametrize(
    ("fault", "message", "missing"),
    [("fail-circuit", "a qubit was lost", 100), ("drop-shots", "too few", 98)],
)
def test_a_rerun_pays_only_for_the_shots_that_are_missing(braket_cloud, ledger, fault, message, missing):
    ledger.arm(fault)
    model = certain_model(braket_cloud.backend + ",s3=s3://amazon-braket-mine/runs", budget=1200)
    with track() as usage:
        with pytest.raises(BackendError, match=f"lacks {missing} shots: .*{message}"):
            model.predict(QUERIES)
        assert model.plan(QUERIES).dollars == pytest.approx(0.3 + missing * 0.001)
        assert_array_equal(all_distances(model), DISTANCES)
    assert [task["shots"] for task in ledger.jobs] == [500, 500, 200, missing]
    assert (usage.shots, usage.dollars) == (1200, pytest.approx(4 * 0.3 + 1200 * 0.001))
    assert {task["outputS3Bucket"] for task in ledger.jobs} == {"amazon-braket-mine"}


def test_dollars_planned_tracked_and_billed_include_the_fee_for_each_task(braket_cloud, ledger):
    with pytest.raises(BudgetError, match=r"needs \$2.10, and the budget is \$2.09"):
        certain_model(braket_cloud.backend, budget="$2.09").predict(QUERIES)
    with pytest.raises(BudgetError, match="give the budget in dollars"):
        certain_model(braket_cloud.backend, budget="10min").predict(QUERIES)
    model = certain_model(braket_cloud.backend, budget="$2.10")
    plan = model.plan(QUERIES)
    with track() as usage:
        model.predict(QUERIES)
    billed = sum(0.3 + 0.001 * task["shots"] for task in ledger.jobs)
    assert [plan.dollars, usage.dollars] == pytest.approx([billed] * 2)
    assert plan.seconds is usage.seconds is None
    own = certain_model(braket_cloud.backend + ",dollars_per_job=0,dollars_per_shot=0.5").plan(QUERIES[:1])
    assert own.dollars == 200 and "dollars_per_shot=0.5" in str(own)


@pytest.mark.parametrize(("milliseconds", "seconds"), [(20, 3), (8000, 8)])
def test_a_simulator_is_billed_by_its_time_and_for_three_seconds_at_least(ledger, milliseconds, seconds):
    ledger.hold("milliseconds", milliseconds)
    model = kernel(f"braket_aws:device={TIMED}", 10).fit([[0.0]])
    assert model.plan([[0.5]]).seconds == 3
    with track() as usage:
        model.transform([[0.5]])
    assert (usage.seconds, usage.dollars) == pytest.approx((seconds, seconds / 60 * 0.075))


def test_a_run_that_meets_a_quota_carries_on_later_within_its_budget(braket_cloud, ledger):
    ledger.hold("quota", 2)
    model = certain_model(braket_cloud.backend, budget=1200)
    with pytest.raises(BackendError, match="quota of your account"):
        model.predict(QUERIES)
    ledger.hold("quota", "")
    assert_array_equal(all_distances(model), DISTANCES)
    assert len(ledger.jobs) == 3


def test_a_plan_refuses_more_gates_than_the_device_takes():
    model = kernel(f"braket_aws:device={ION}", 100).set_params(
        encoder="zz:reps=100,span=1", distance="inversion"
    )
    with pytest.raises(InputError, match="at most 2,000"):
        model.fit(np.eye(5) / 4).plan(np.eye(5))


@pytest.mark.parametrize(
    ("backend", "shots", "message"),
    [
        ("braket_aws", 100, "ARN"),
        (f"braket_aws:device={ION}", 99, "100 or more"),
        (f"braket_aws:device={ION}", None, "samples only"),
        (f"braket_aws:device={ION},s3=bucket", 100, "s3://bucket/prefix"),
        (f"braket_aws:device={ION}-2", 100, "not found"),
        (f"braket_aws:device={ANALOG}", 100, "gate-based"),
    ],
)
def test_mistakes_are_named_before_anything_is_sent(ledger, backend, shots, message):
    with pytest.raises(InputError, match=message):
        certain_model(backend, shots=shots)
    assert not ledger.jobs
