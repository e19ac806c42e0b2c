import json

import numpy as np
import pandas as pd
import pytest

from qknn_core import QKNNClassifier, QuantumNeighbors, diagnose, load_dataset, shot_cap, track
from qknn_core.errors import InputError
from qknn_core.interfaces import Tariff
from support.devices import rows, toy


def test_a_planted_advantage_is_told_from_an_ordinary_table():
    planted = diagnose(load_dataset("ad_hoc"), encoder="zz", scaler=None)
    ordinary = diagnose(load_dataset("iris"), encoder="zz")
    assert (planted.verdict, ordinary.verdict) == ("promising", "no_gain")
    assert planted.geometric_difference > 2 * ordinary.geometric_difference
    assert planted.quantum.complexity < planted.classical.complexity / 10
    assert "may help" in planted.summary[0] and "no clear gain" in ordinary.summary[0]


def test_the_setting_that_holds_the_advantage_is_suggested():
    found = diagnose(load_dataset("ad_hoc"), encoder="zz")
    assert found.verdict == "worse" and "scaler none and span=1," in found.summary[1]


def test_a_wide_span_on_twelve_features_is_concentrated_and_the_advice_cures_it():
    X, y = rows(50, 12)
    found = diagnose(X, y, encoder="zz:span=pi")
    assert found.concentrated and found.verdict == "concentrated"
    assert found.by_qubits[0].variance > 1000 * found.by_qubits[-1].variance
    assert not diagnose(X, y, encoder=f"zz:span={found.better_setting.span}").concentrated


def test_shuffled_labels_promise_nothing():
    table = load_dataset("ad_hoc")
    for seed in range(8):
        y = np.random.default_rng(seed).permutation(table.y[:80])
        found = diagnose(table.X[:80], y, encoder="zz", scaler=None, recall=0.1)
        assert found.verdict != "promising" and found.better_setting is None


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer"])
def test_the_shots_are_within_a_factor_of_three_of_a_sampled_run(name):
    table = load_dataset(name)
    folds = [(np.delete(table.X, np.s_[n::5], axis=0), table.X[n::5]) for n in range(5)]

    def recall(way, shots):
        hits = []
        for references, queries in folds:
            model = QuantumNeighbors(5, distance=way.distance, search=way.search, random_state=0)
            truth = model.fit(references).kneighbors(queries).indices
            found = model.set_params(shots=shots).kneighbors(queries).indices
            hits.append((found[:, :, None] == truth[:, None]).any(axis=2))
        return np.concatenate(hits).mean()

    for way in diagnose(table, rows=20).ranking.ways:
        assert recall(way, way.shots // 3) < 0.9 < recall(way, way.shots * 3), way


def test_a_device_is_priced_by_its_plan_and_nothing_is_spent():
    device = toy(prices=Tariff("Toy prices.", 2, 0.001, dollars_per_shot=0.01), billable=True)
    X, y = rows(50)
    with track() as usage, shot_cap(1):
        ranking = diagnose(X, y, backend=device).ranking
    assert usage.shots == 0 and device.sent == [] and ranking.basis == ["Toy prices."]
    way = ranking.ways[0]
    model = QKNNClassifier(backend=device, distance=way.distance, search=way.search, shots=way.shots)
    plan = model.fit(X[:40], y[:40]).plan(X[40:])
    assert (way.total_shots, way.seconds, way.dollars) == (plan.shots, plan.seconds, plan.dollars)
    assert way.dollars == min(each.dollars for each in ranking.ways)


def test_a_test_that_does_not_fit_the_device_is_not_offered():
    X, y = rows(30, 4)
    found = diagnose(X, y, encoder="zz", backend=toy())
    assert [way.distance for way in found.ranking.ways if way.total_shots] == ["inversion"] * 2
    assert "more qubits" in diagnose(X, y, encoder="zz", backend=toy(qubits=2)).summary[2]


def test_orthogonal_states_cannot_be_ranked():
    found = diagnose(np.eye(12), np.arange(12) % 2, encoder="phase:span=pi")
    assert found.concentrated and "out of reach" in found.summary[2]


def awkward_tables():
    X, y = rows(60, 3)
    gaps = pd.DataFrame({"size": np.where(X[:, 1] > 0.9, np.nan, X[:, 1]), "kind": np.array(["a", "b"])[y]})
    yield pytest.param(gaps, y.astype(str), {}, "accuracy", id="text and gaps")
    yield pytest.param(X.tolist(), X.sum(axis=1), {}, "R²", id="quantity")
    yield pytest.param(X > 0.5, (X[:, 0] > 0.5) ^ (X[:, 1] > 0.5), {}, "accuracy", id="eight distinct rows")
    yield pytest.param(np.vstack([X[1:], [1e12] * 3]), np.roll(y, -1), {}, "accuracy", id="outlier")
    yield pytest.param(X, X[:, 0] > 0.75, {"select": 1}, "balanced accuracy", id="uneven")
    states = load_dataset("ising_phases")
    yield pytest.param(states.X[:60], states.y[:60], {"encoder": "state"}, "accuracy", id="states")


@pytest.mark.parametrize(("X", "y", "options", "score"), list(awkward_tables()))
def test_awkward_tables_are_learnt_by_both_kernels(X, y, options, score):
    found = diagnose(X, y, **options)
    assert found.verdict == "no_gain" and found.score_name.endswith(score)
    assert min(found.quantum.score, found.classical.score) > 0.85
    assert json.loads(json.dumps(found.document, allow_nan=False))["summary"] == found.summary


def test_a_large_table_is_sampled_and_keeps_its_rare_class():
    X = np.random.default_rng(0).random((100_000, 1))
    X[:20] += 1
    found = diagnose(X, X[:, 0] > 1, rows=100, recall=0.01)
    assert (found.rows, found.sampled_rows) == (100_000, 100) and found.classical.score > 0.95
    assert found.verdict == "no_gain" and found.guess == pytest.approx(0.5)
    assert found.ranking.references < 5000 and "sampled rows" in found.summary[2]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"y": None}, "Table alone"),
        ({"y": np.zeros(30)}, "must differ"),
        ({"X": np.ones((30, 2))}, "must differ"),
        ({"y": np.arange(30)}, "task='regression'"),
        ({"y": [None, *"ab" * 14, "a"]}, "Row 0 has no class"),
        ({"y": [0, 1]}, "one value for each row"),
        ({"X": np.ones((30, 2)) * 1j}, "quantum states"),
        ({"X": rows(30, 22)[0], "encoder": "zz"}, "--select"),
        ({"X": rows(30, 40)[0], "encoder": "zz"}, "--select"),
        ({"recall": 90}, "between 0 and 1"),
        ({"rows": 10**6}, "from 10 to 2,000"),
        ({"task": "regression", "select": 1}, "no quantity"),
    ],
)
def test_mistakes_are_explained(change, message):
    X, y = rows(30)
    with pytest.raises(InputError, match=message):
        diagnose(**{"X": X, "y": y} | change)


def test_a_chips_errors_raise_the_shots():
    pytest.importorskip("qiskit_ibm_runtime")
    X, y = rows(20)
    ideal = {(way.distance, way.search): way.shots for way in diagnose(X, y).ranking.ways}
    found = diagnose(X, y, backend="ibm:device=fake_manila")
    for way in found.ranking.ways:
        worth = way.signal ** (2 if way.distance == "swap_test" else 1)
        assert worth < 1 and way.shots == pytest.approx(ideal[way.distance, way.search] / worth, abs=1)
    assert "of the signal" in found.summary[2]
