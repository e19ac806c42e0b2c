"""Seconds and dollars in plans, usage, budgets and advice."""

import json
import re
import warnings

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score

from qknn_core import QKNNClassifier, plan_of, run_study, shot_cap, track
from qknn_core.cli import main
from qknn_core.errors import BudgetError, InputError
from qknn_core.execution.accounting.cost import read_limit
from qknn_core.interfaces import Tariff
from qknn_core.studies.report.text import costs_table
from support.devices import QueuedDevice, counts, rows, toy

(X, Y), (QUERIES, _) = rows(30), rows(4, seed=1)
BY_TIME = Tariff("By time.", 2.0, 0.001, dollars_per_minute=90)
BY_TASK = Tariff("By task.", dollars_per_job=0.3, dollars_per_shot=0.001)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        (np.int64(7), (7, "shots")),
        ("90s", (90, "seconds")),
        (" 1.5 Minutes", (90, "seconds")),
        ("2h", (7200, "seconds")),
        ("$1,250.50", (1250.5, "dollars")),
        ("50 USD", (50, "dollars")),
    ],
)
def test_limits_as_people_write_them(given, expected):
    assert read_limit(given, "budget") == expected


@pytest.mark.parametrize("given", ["10m", "$1,5", "-5s", "$nan", "€5", "", 0, 2.5])
def test_a_limit_that_could_be_misread_is_refused(given):
    with pytest.raises(InputError, match=r"'10min'.*'\$50'"):
        read_limit(given, "budget")


@pytest.mark.parametrize("distance", ["swap_test", "bloch"])
def test_a_cross_validation_costs_what_was_planned_and_fits_exactly_that(distance):
    device = toy(prices=BY_TIME, circuits_per_job=70)
    model = QKNNClassifier(distance=distance, backend=device, shots=20)
    plan = plan_of(lambda: cross_val_score(model, X, Y, cv=3))
    with track() as usage, shot_cap(f"{plan.seconds}s") as cap:
        cross_val_score(model, X, Y, cv=3, error_score="raise")
    _, shots, jobs = device.billed
    assert [plan.seconds, usage.seconds, cap.spent] == pytest.approx([2 * jobs + shots / 1000] * 3)
    assert [plan.dollars, usage.dollars] == pytest.approx([1.5 * plan.seconds] * 2)


def test_worker_processes_share_one_budget_in_dollars():
    fold = 0.3 + 0.001 * 2 * 20 * 10 * 10
    model = QKNNClassifier(
        backend=toy(prices=BY_TASK), shots=10, search="exhaustive", budget=f"${2.5 * fold}"
    )
    with warnings.catch_warnings(action="ignore"):  # the refused fold
        scores = cross_val_score(model, X, Y, cv=3, n_jobs=2)
    assert np.isfinite(scores).sum() == 2
    with pytest.raises(BudgetError, match=rf"\${2 * fold:.2f} are spent"):
        model.fit(X, Y).predict(X)


def test_a_simulator_has_no_price_and_passes_any_budget_in_dollars():
    model = QKNNClassifier(shots=10, budget="$0").fit(X, Y)
    with track() as usage:
        model.predict(QUERIES)
    assert usage.shots and usage.dollars is usage.seconds is model.plan(QUERIES).dollars is None


@pytest.mark.parametrize(("shots", "chosen"), [(8, "exhaustive"), (2000, "racing")])
def test_auto_races_only_where_the_fees_are_small_beside_the_shots(shots, chosen):
    def plan(search):
        device = toy(prices=BY_TASK)
        return QKNNClassifier(backend=device, shots=shots, search=search).fit(X, Y).plan(QUERIES)

    assert plan("auto").cost == plan(chosen).cost
    assert plan("racing").jobs > plan("exhaustive").jobs
    assert ("search 'exhaustive'" in plan("racing").alternatives) == (chosen == "exhaustive")


def test_auto_reuses_a_race_that_is_already_paid_for():
    device = toy(QueuedDevice, BY_TASK)
    model = QKNNClassifier(backend=device, shots=16, search="racing", random_state=0).fit(X, Y)
    model.predict(QUERIES)
    with track() as usage:
        model.set_params(search="auto").predict(QUERIES)
    assert (counts(usage), usage.dollars) == ((0, 0, 0), 0)


def test_advice_goes_by_price_and_not_by_shots():
    def advised(prices):
        model = QKNNClassifier(backend=toy(prices=prices), shots=16, search="exhaustive")
        return model.fit(X, Y).plan(QUERIES).alternatives

    assert "distance 'bloch'" in advised(None)
    assert not advised(Tariff("Fees alone.", dollars_per_job=0.3, dollars_per_shot=0))


@pytest.mark.parametrize(("prices", "budget"), [(BY_TIME, "20s"), (BY_TASK, "$12"), (None, 30_000)])
def test_every_setting_that_a_refusal_names_fits_the_budget(prices, budget):
    def predict(**settings):
        device = toy(prices=prices, billable=True, circuits_per_job=100)
        QKNNClassifier(backend=device, budget=budget, **{"shots": 256} | settings).fit(X, Y).predict(QUERIES)

    with pytest.raises(BudgetError) as refusal:
        predict()
    named = [each for each in str(refusal.value).split("fit it: ")[1].split("; ") if "balls" not in each]
    assert len(named) >= 2
    for choice in named:
        settings = re.findall(r"(shots|distance)[= ]'?(\w+)", choice)
        predict(**{name: int(value) if name == "shots" else value for name, value in settings})


def test_no_job_is_longer_than_the_service_allows():
    device = toy(prices=Tariff("Slow.", 2, 0.1, longest_job=100))
    QKNNClassifier(backend=device, shots=10, search="exhaustive").fit(X, Y).predict(QUERIES)
    assert max(len(table) * shots for _, table, shots in device.sent) * 0.1 == 32


def test_commands_and_studies_on_a_fake_device_count_the_real_cost(capsys):
    pytest.importorskip("qiskit_ibm_runtime")
    command = ["run", "iris", "--backend", "ibm:device=fake_manila", "--shots", "256"]
    assert main([*command, "--distance", "bloch", "--dry-run", "--json"]) == 0
    plan = json.loads(capsys.readouterr().out)
    assert 250e-6 < (plan["seconds"] - 2 * plan["jobs"]) / plan["shots"] < 260e-6
    assert main([*command, "--budget", "5min"]) == 2
    assert re.search(r"budget is 300.0 s.*fit it: .*distance 'bloch'", capsys.readouterr().err)


def test_a_study_tabulates_device_time_and_keeps_to_a_budget_in_dollars(monkeypatch):
    monkeypatch.setattr("qknn_native.NativeBackend.limits", toy(qubits=12).limits)
    monkeypatch.setattr("qknn_native.NativeBackend.tariff", lambda *_: BY_TIME)
    study = {"datasets": ["iris"], "grid": {"distance": "bloch", "shots": 16}}
    results = run_study(study, budget="$1000")
    arm = results.arms[0]
    assert arm["device_seconds"] == pytest.approx(2 * arm["jobs"] + arm["shots"] / 1000)
    assert results.summary()["dollars"][0] == pytest.approx(1.5 * arm["device_seconds"])
    assert f"{arm['dollars']:,.2f}" in str(costs_table(results.arms))
    with pytest.raises(BudgetError):
        run_study(study, budget=f"${arm['dollars'] - 1}")
