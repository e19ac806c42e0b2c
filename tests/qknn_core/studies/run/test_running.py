import csv
import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from qknn_core import ChiSquareSelector, QKNNClassifier, hookimpl, load_dataset, load_results, run_study
from qknn_core.errors import BudgetError, InputError
from qknn_core.interfaces import Distance, Encoder
from qknn_core.registry import registered, resolve
from qknn_core.studies.report.text import as_plain_text
from qknn_core.studies.run import running
from qknn_core.studies.run.cells import Cell
from qknn_core.studies.spec.files import read_study
from qknn_core.studies.spec.splits import Protocol

SAMPLED = {
    "datasets": "iris",
    "folds": 3,
    "references": False,
    "seeds": [0, 1],
    "grid": {"shots": [8, 64], "search": "exhaustive"},
}
STORED = Path(__file__).with_name("stored_study")


def untimed(results):
    return results.splits().drop(columns="seconds")


def table_file(path, X, y):
    lines = [
        [*(f"f{n}" for n in range(X.shape[1])), "label"],
        *([*row, c] for row, c in zip(X, y, strict=True)),
    ]
    path.write_text("".join(",".join(map(str, line)) + "\n" for line in lines))
    return {"path": str(path), "target": "label"}


def test_scores_equal_scikit_learn_s_on_the_same_splits():
    wine = load_dataset("wine")
    splits = list(Protocol().splits(wine.y, wine.groups, 0))
    quantum, classical = run_study({"datasets": "wine", "grid": {"encoder": "iqp", "select": 3}}).arms
    for arm, steps in (
        (quantum, [QKNNClassifier(encoder="iqp")]),
        (classical, [MinMaxScaler(), KNeighborsClassifier()]),
    ):
        expected = cross_val_score(make_pipeline(ChiSquareSelector(3), *steps), wine.X, wine.y, cv=splits)
        assert [split["accuracy"] for split in arm["splits"]] == pytest.approx(expected)
        assert np.sum(arm["confusion"]) == 178


def test_the_baseline_is_whitened_like_the_quantum_arm():
    grid = {"encoder": "amplitude", "distance": "mahalanobis", "scaler": "none"}
    quantum, classical = run_study({"datasets": "wine", "grid": grid}).arms
    wine = load_dataset("wine")
    whitened = make_pipeline(PCA(whiten=True, svd_solver="full"), KNeighborsClassifier())
    expected = cross_val_score(whitened, wine.X, wine.y, cv=list(Protocol().splits(wine.y, wine.groups, 0)))
    assert [split["accuracy"] for split in classical["splits"]] == pytest.approx(expected)
    assert quantum["difference"] == 0


def test_the_baseline_gets_any_plugin_s_transform_in_tuning_too():
    class Blind(type(resolve(Distance, "swap_test"))):
        name = "blind"

        def transform(self, X):
            return 0 * X

    with registered(SimpleNamespace(qknn_distances=hookimpl(lambda: [Blind]))):
        fixed = run_study({"datasets": "iris", "grid": {"distance": "blind"}}).arms[1]
        tuned = read_study({"datasets": "iris", "grid": {"tune": {"distance": ["blind", "bloch"]}}}).arms[1]
    assert fixed["label"] == "Classical k-NN (rows as for blind)" and fixed["accuracy"] < 0.4
    assert tuned.candidates == [{"preprocess": "blind"}, {}]


def test_random_labels_stay_at_chance_despite_duplicates_selection_and_tuning(tmp_path):
    rng = np.random.default_rng(0)
    X, y = rng.random((100, 300)).repeat(3, axis=0), rng.choice(["a", "b"], 100).repeat(3)
    grid = {"select": 8, "tune": {"neighbors": [1, 3, 9]}}
    results = run_study({"datasets": table_file(tmp_path / "t.csv", X, y), "grid": grid})
    assert results.document["datasets"]["t.csv"]["duplicate_rows"] == 200
    for arm in results.arms:
        assert abs(arm["accuracy"] - 0.5) < 3 * np.sqrt(0.25 / 100)


def test_tuning_picks_the_better_setting_and_its_circuits_are_counted():
    plain, tuned = (
        run_study({"datasets": "iris", "grid": grid}).arms[0]
        for grid in ({"neighbors": 5}, {"tune": {"neighbors": [78, 5]}})
    )
    assert [split["chosen"] for split in tuned["splits"]] == [{"neighbors": 5}] * 5
    assert tuned["accuracy"] == plain["accuracy"]
    assert tuned["circuits"] == plain["circuits"] + 3 * 4 * 150


def test_flipped_labels_reach_training_rows_only_and_both_models():
    results = run_study({"datasets": "iris", "grid": {"flip_labels": 1, "neighbors": 1}})
    for arm in results.arms:
        assert arm["accuracy"] < 0.1
        assert np.sum(arm["confusion"], axis=1).tolist() == [50, 50, 50]


def test_a_real_difference_is_found():
    grid = {"noise": "depolarizing:p=0.75", "shots": 4, "search": "exhaustive"}
    arm = run_study({"datasets": "iris", "grid": grid}).arms[0]
    assert arm["verdict"] == "worse"
    assert arm["intervals"]["difference"][1] < 0
    assert arm["shots"] == 4 * sum(split["train_rows"] * split["test_rows"] for split in arm["splits"])


def test_only_a_narrow_interval_reads_as_a_tie():
    noisy = {"noise": "depolarizing:p=0.75", "shots": 4, "search": "exhaustive"}
    results = run_study({"datasets": "wine", "folds": 2, "grid": noisy})
    arm = results.arms[0]
    assert arm["difference"] < -0.5 and arm["p_value"] > 0.05
    assert arm["verdict"] == "inconclusive" and "within chance" not in as_plain_text(results.document)
    same = {"encoder": "amplitude", "distance": "euclidean"}
    assert run_study({"datasets": "iris", "grid": same}).arms[0]["verdict"] == "within chance"


def test_a_stopped_study_resumes_with_the_same_results(tmp_path, monkeypatch):
    measure, calls = Cell.measure, []

    def stop_at_third(cell):
        calls.append(cell.key)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return measure(cell)

    monkeypatch.setattr(Cell, "measure", stop_at_third)
    with pytest.raises(KeyboardInterrupt):
        run_study(SAMPLED, tmp_path)
    resumed = run_study(SAMPLED, tmp_path)
    assert len(calls) == 6 + 1
    assert untimed(resumed).equals(untimed(run_study(SAMPLED)))


def test_changed_data_is_measured_again(tmp_path):
    X = np.random.default_rng(0).random((40, 2))
    y = np.where(X[:, 0] > 0.5, "a", "b")
    first, second = (
        run_study({"datasets": table_file(tmp_path / "t.csv", rows, y)}, tmp_path).arms[0]["accuracy"]
        for rows in (X, X[::-1])
    )
    assert first > 0.8 > second


def test_a_failed_cell_is_reported_and_the_rest_go_on(tmp_path):
    results = run_study({"datasets": "iris", "grid": {"neighbors": [500, 3]}}, tmp_path)
    (failure,) = results.failures
    assert failure["label"] == "QKNN (k=500)" and "n_neighbors=500" in failure["error"]
    assert "QKNN (k=3)" in results.summary()["label"].tolist()
    assert len(list((tmp_path / "cells").iterdir())) == len(results.arms + results.references)


def test_parallel_cells_equal_serial_ones_and_outlive_a_cell_that_kills_its_worker(monkeypatch):
    serial = run_study(SAMPLED)
    assert untimed(run_study(SAMPLED, n_jobs=2)).equals(untimed(serial))

    class Fatal(Cell):
        def measure(self):
            os._exit(1)

    def cell(arm, data, protocol, seed):
        return (Fatal if (arm.options.get("shots"), seed) == (8, 1) else Cell)(arm, data, protocol, seed)

    monkeypatch.setattr(running, "Cell", cell)
    results = run_study(SAMPLED, n_jobs=2)
    assert [(failure["seed"], failure["options"]["shots"]) for failure in results.failures] == [(1, 8)]
    assert results.arms[1]["confusion"] == serial.arms[1]["confusion"]


def test_the_budget_covers_the_whole_study():
    spent = run_study(SAMPLED).summary()["shots"].sum().item()
    assert not run_study(SAMPLED, budget=spent, n_jobs=2).failures
    with pytest.raises(BudgetError):
        run_study(SAMPLED, budget=spent - 1, n_jobs=2)


def test_tables_are_tidy_and_hold_no_formula(tmp_path):
    X = np.random.default_rng(0).random((30, 2))
    source = table_file(tmp_path / "t.csv", X, ["=1+1", "@b"] * 15)
    results = run_study({"datasets": source, "grid": {"label": "=cmd"}}, tmp_path)
    assert load_results(tmp_path).document == results.document
    tables = {
        name: list(csv.DictReader((tmp_path / f"{name}.csv").read_text().splitlines()))
        for name in ("summary", "splits", "confusion")
    }
    assert [len(rows) for rows in tables.values()] == [2, 10, 8]
    assert {row["true"] for row in tables["confusion"]} == {"'=1+1", "'@b"}
    assert tables["summary"][0]["label"] == "'=cmd"
    assert float(tables["summary"][0]["accuracy_low"]) == results.arms[0]["intervals"]["accuracy"][0]
    assert "qknn " in tables["summary"][0]["versions"]


def test_a_changed_default_or_version_is_measured_again(tmp_path, monkeypatch):
    def pending():
        return [cell.arm.model for cell in running.Run(read_study(study), tmp_path).pending]

    study = {"datasets": "iris", "folds": 2, "references": False, "grid": {"encoder": "zz"}}
    run_study(study, tmp_path)
    assert pending() == []
    zz = type(resolve(Encoder, "zz")).__init__
    with monkeypatch.context() as changed:
        changed.setattr(zz, "__defaults__", (7, *zz.__defaults__[1:]))
        assert pending() == ["qknn"]
    with monkeypatch.context() as changed:
        changed.setitem(QKNNClassifier.__init__.__kwdefaults__, "weights", "distance")
        assert pending() == ["qknn"]
    monkeypatch.setattr("qknn_core.studies.spec.study._VERSION", "99")
    assert pending() == ["qknn", "knn"]


def test_the_first_release_s_results_open_and_its_cells_are_measured_again(tmp_path):
    folder = shutil.copytree(STORED, tmp_path / "study")
    stored = load_results(folder)
    assert stored.document == json.loads((STORED / "results.json").read_text())
    assert len(stored.splits()) == 4
    assert len(running.Run(read_study(folder / "study.toml"), folder).pending) == 4
    stored.report(tmp_path / "report.html")
    stored.save(tmp_path)
    for name in ("report.html", "tables.tex", "tables.md"):
        assert f"{stored.arms[0]['accuracy']:.3f}" in (tmp_path / name).read_text()


@pytest.mark.parametrize(
    ("content", "message"), [(json.dumps({"format": 2}), "Upgrade qknn"), ('{"format": 1, "res', "damaged")]
)
def test_newer_and_damaged_results_are_refused(tmp_path, content, message):
    (tmp_path / "results.json").write_text(content)
    with pytest.raises(InputError, match=message):
        load_results(tmp_path)
