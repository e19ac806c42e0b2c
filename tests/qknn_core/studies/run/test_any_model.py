"""Studies of models and data from Python, against scikit-learn on the same splits."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.datasets import load_diabetes, make_classification
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import GridSearchCV, RepeatedStratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler, OneHotEncoder, StandardScaler
from sklearn.svm import SVC

from qknn_core import QSVC, QKNNClassifier, QKNNRegressor, QuantumKernel, load_dataset, plan_of, run_study
from qknn_core.errors import InputError
from qknn_core.interfaces import Encoder
from qknn_core.registry import resolve
from qknn_core.studies.report.text import as_plain_text
from qknn_core.studies.run.running import Run
from qknn_core.studies.spec.classical import TunedSVM
from qknn_core.studies.spec.files import read_study
from qknn_core.studies.spec.splits import TUNING, stratified_sample

WINE = load_dataset("wine")


def study(datasets, grid=None, **keys):
    return {"datasets": datasets, "grid": grid or {}, "folds": 3, "references": False} | keys


def assert_equals_scikit_learn(content, estimator, place=0, metric="accuracy", scoring=None):
    read = read_study(content)
    (data,) = read.data.values()
    splits = list(data.splits(read.protocol, 0))
    expected = cross_val_score(estimator, data.table.X, data.table.y, cv=splits, scoring=scoring or metric)
    results = run_study(content)
    assert not results.failures
    assert [split[metric] for split in results.arms[place]["splits"]] == pytest.approx(expected)
    json.dumps(results.document, allow_nan=False)
    return results


@pytest.mark.parametrize(
    ("grid", "steps"),
    [
        ({"model": "qsvc", "C": 3}, [QSVC(C=3)]),
        ({"pca": 3, "scaler": "standard"}, [StandardScaler(), PCA(3), QKNNClassifier()]),
        ({"pca": 2}, [MinMaxScaler(), PCA(2), QKNNClassifier()]),
        (
            {"scaler": "standard", "encoder__span": 0.3},
            [StandardScaler(), QKNNClassifier(encoder="phase:span=0.3", scaler=None)],
        ),
        (
            {"encoder": resolve(Encoder, "angle"), "encoder__span": 9},
            [QKNNClassifier(encoder="angle:span=9")],
        ),
        (
            {"model": RidgeClassifier(), "alpha": 300, "pca": 2},
            [MinMaxScaler(), PCA(2), RidgeClassifier(300)],
        ),
        ({"model": "svm", "C": 2, "gamma": 9}, [MinMaxScaler(), SVC(C=2, gamma=9, break_ties=True)]),
    ],
)
def test_models_and_preprocessing_are_fitted_inside_the_folds(grid, steps):
    assert_equals_scikit_learn(study("wine", grid), make_pipeline(*steps))


def test_arrays_frames_and_tables_give_one_result():
    frame = pd.DataFrame(WINE.X, columns=WINE.feature_names)
    names = np.array(["a", "b", "c"])[WINE.y]
    given = [
        "wine",
        (WINE.X, WINE.y),
        (frame, pd.Series(names)),
        {"X": frame.assign(kind=names), "target": "kind"},
    ]
    first, *others = (arm["confusion"] for arm in run_study(study(given)).arms[:4])
    assert others == [first] * 3 and run_study(study(WINE)).arms[0]["confusion"] == first


def test_an_estimator_gets_named_columns_and_labels():
    frame = pd.DataFrame({"size": WINE.X[:, 0], "hue": np.where(WINE.X[:, 10] > 1, "pale", "deep")})
    columns = make_column_transformer((OneHotEncoder(), ["hue"]), (StandardScaler(), ["size"]))
    model = make_pipeline(columns, LogisticRegression(class_weight={"a": 9, "b": 1, "c": 1}))
    assert_equals_scikit_learn(study((frame, np.array(["a", "b", "c"])[WINE.y]), {"model": model}), model)


def test_a_quantum_pipeline_is_planned_and_a_changed_function_is_measured_again(tmp_path):
    def content(function):
        steps = FunctionTransformer(function), QuantumKernel(shots=8), SVC(kernel="precomputed")
        return study("iris", {"model": make_pipeline(*steps)})

    same = content(lambda X: X)
    planned = plan_of(Run(read_study(same)).rehearse).shots
    arm = run_study(same, tmp_path).arms[0]
    assert planned == arm["shots"] > 0 and arm["qubits"] == 9 and arm["quantum"]
    assert not Run(read_study(same), tmp_path).pending
    assert len(Run(read_study(content(lambda X: X**2)), tmp_path).pending) == 1


def test_regression_has_its_own_scores_and_less_error_is_better():
    X, y = load_diabetes(return_X_y=True)
    content = study((X, y), {"model": ["qknn", Ridge(0.1)], "neighbors": 1}, score="rmse")
    content["grid"] = [content["grid"], {"model": "knn", "neighbors": 400}]
    results = assert_equals_scikit_learn(content | {"folds": 8}, QKNNRegressor(1), metric="r2")
    assert_equals_scikit_learn(content, make_pipeline(MinMaxScaler(), KNeighborsRegressor(5)), -1, "r2")
    ridge = results.arms[1]
    assert (
        ridge["difference"] < 0 and ridge["intervals"]["difference"][1] < 0 and ridge["verdict"] == "better"
    )
    assert "below classical k-NN in RMSE" in as_plain_text(results.document)


@pytest.mark.parametrize("grid", [{"model": "qsvc"}, {"select": 2}, {"flip_labels": 0.1}, {"model": SVC()}])
def test_what_needs_classes_is_refused_for_a_quantity(grid):
    with pytest.raises(InputError, match=r"needs classes|not a regressor"):
        read_study(study((WINE.X[:, 1:], WINE.X[:, 0]), grid))


def test_a_fixed_test_set_is_scored_whole_and_seeds_do_not_narrow_its_interval(tmp_path):
    frame = pd.DataFrame(WINE.X[:, :3], columns=list("abc")).assign(label=WINE.y)
    frame[::2].to_csv(tmp_path / "train.csv", index=False)
    frame[1::2][["label", "c", "b", "a"]].to_csv(tmp_path / "test.csv", index=False)
    files = {"path": tmp_path / "train.csv", "test": tmp_path / "test.csv"}
    once, thrice = (run_study(study(files, seeds=seeds)).arms[0] for seeds in (0, [0, 1, 2]))
    model = QKNNClassifier().fit(WINE.X[::2, :3], WINE.y[::2])
    assert once["accuracy"] == model.score(WINE.X[1::2, :3], WINE.y[1::2])
    assert once["p_value"] == pytest.approx(thrice["p_value"])
    assert once["intervals"]["accuracy"] == pytest.approx(thrice["intervals"]["accuracy"])
    arrays = {"X": WINE.X[::2, :3], "y": WINE.y[::2], "test": (WINE.X[1::2, :3], WINE.y[1::2])}
    assert run_study(study(arrays)).arms[0]["confusion"] == once["confusion"]


def test_training_sizes_are_nested_and_shared_with_the_baselines():
    small, large = (stratified_sample(WINE.y, size, np.random.default_rng(0)) for size in (3, 89))
    assert set(small) < set(large) and sorted(WINE.y[small]) == [0, 1, 2]
    assert np.bincount(WINE.y[large]) == pytest.approx(np.bincount(WINE.y) / 2, abs=1)
    arms = run_study(study("wine", {"train_size": [6, 90]})).arms
    assert [arm["circuits"] for arm in arms[:2]] == [3 * 6 + 178, 3 * 90 + 178]
    assert arms[2]["accuracy"] < 0.8 < arms[3]["accuracy"] and arms[0]["baseline"] == arms[2]["id"]


def test_the_score_decides_tuning_and_uneven_classes_show_balanced_accuracy():
    X, y = make_classification(240, 4, weights=[0.85], class_sep=0.4, random_state=0)
    grid = {"neighbors": 15, "tune": {"class_weight": ["none", "balanced"]}}
    for score, winner in (("accuracy", "none"), ("balanced_accuracy", "balanced")):
        results = run_study(study((X, y), grid, score=score))
        assert {s["chosen"].get("class_weight", "none") for arm in results.arms for s in arm["splits"]} == {
            winner
        }
        assert "Balanced accuracy" in as_plain_text(results.document)
    assert "Balanced" not in as_plain_text(run_study(study("iris")).document)


@pytest.mark.parametrize(
    ("grid", "model", "searched"),
    [
        (
            {"tune": {"neighbors": [1, 4, 30], "weights": ["uniform", "distance"]}},
            QKNNClassifier(encoder="phase:span=2"),
            {"n_neighbors": [1, 4, 30], "weights": ["uniform", "distance"]},
        ),
        (
            {"model": "qsvc", "tune": {"C": [0.05, 1, 100], "distance": ["swap_test", "bloch"]}},
            QSVC("phase:span=2"),
            {"C": [0.05, 1, 100], "distance": ["swap_test", "bloch"]},
        ),
    ],
)
def test_shared_measurements_choose_as_a_grid_search_does(grid, model, searched):
    X, y = make_classification(135, 5, flip_y=0.2, random_state=0)
    content = read_study(study((X, y), grid | {"encoder": "phase:span=2"}))
    splits = Run(content).finish().arms[0]["splits"]
    for number, (train, test) in enumerate(content.data["data"].splits(content.protocol, 0)):
        seed = int(np.random.default_rng([0, number, 1]).integers(2**31))
        search = GridSearchCV(model, searched, cv=list(TUNING.splits(y[train], train, seed)))
        assert splits[number]["accuracy"] == search.fit(X[train], y[train]).score(X[test], y[test])


@pytest.mark.parametrize(
    ("model", "one", "many"),
    [
        (
            "qknn",
            {"tune": {"neighbors": [1, 3]}},
            {"neighbors": [1, 3, 5, 7], "weights": ["uniform", "distance"]},
        ),
        ("qsvc", {"C": 1}, {"C": [0.1, 1, 10, 100]}),
    ],
)
def test_more_values_of_k_or_c_plan_no_more_shots(model, one, many):
    base = {"model": model, "shots": 8, "distance": "bloch"}
    few, more = (Run(read_study(study("iris", base | grid))) for grid in (one, {"tune": many}))
    assert plan_of(few.rehearse).shots == plan_of(more.rehearse).shots == more.finish().arms[0]["shots"]


def test_a_learned_kernel_is_trained_once_for_all_values_of_c():
    base = {"model": "qsvc", "learn": True, "train_size": 18, "shots": 8, "distance": "bloch"}
    grids = [base | {"tune": {"pca": [1, 2], "C": values}} for values in ([1], [1, 10, 100])]
    one, three = (plan_of(Run(read_study(study("iris", grid, folds=2))).rehearse).shots for grid in grids)
    assert one == three


def test_an_exact_run_keeps_states_apart_from_a_device_s_circuits():
    exact, sampled, _ = run_study(study("wine", {"shots": ["exact", 4], "search": "exhaustive"})).arms
    assert exact["circuits"] == 3 * 178
    assert exact["device_circuits"] == pytest.approx(sampled["circuits"], rel=0.01)


def test_numpy_s_values_and_keys_may_be_an_estimator_s_settings():
    model = SVC(class_weight=dict.fromkeys(np.unique(WINE.y), 2.0))
    arm = run_study(study("wine", {"model": model, "tune": {"C": np.logspace(-6, 3, 2)}})).arms[0]
    assert [split["chosen"] for split in arm["splits"]] == [{"C": 1000}] * 3


def test_the_svm_is_as_strong_as_a_wide_grid_search_where_the_advantage_is_planted():
    data, folds = load_dataset("ad_hoc"), RepeatedStratifiedKFold(n_repeats=4, random_state=0)
    wide = make_pipeline(
        MinMaxScaler(), GridSearchCV(SVC(), {"C": [1, 100], "gamma": np.logspace(0, 3, 7)}, cv=3)
    )
    ours, theirs = (
        cross_val_score(model, data.X, data.y, cv=folds, scoring=_hits).mean() for model in (TunedSVM(), wide)
    )
    assert ours > theirs - 0.02


def _hits(model, X, y):
    return np.mean(model.predict(X) == y)


def test_the_baseline_does_not_clip_later_rows():
    X = np.random.default_rng(0).random((80, 2))
    beyond = X * [3, 1] - [1, 0]
    y = (X[:, 1] > 0.5).astype(int)
    expected = make_pipeline(MinMaxScaler(), KNeighborsClassifier()).fit(X, y).predict(beyond)
    arm = run_study(study({"X": X, "y": y, "test": (beyond, expected)})).arms[1]
    assert arm["accuracy"] == 1


def test_the_svm_follows_a_balanced_score_and_any_unit_of_a_quantity():
    y = (np.arange(3000) % 10 == 0).astype(int)
    X = np.random.default_rng(0).normal(size=(3000, 2)) + 0.8 * y[:, None]
    plain, balanced = (
        balanced_accuracy_score(y[200:], TunedSVM(scoring=score).fit(X[:200], y[:200]).predict(X[200:]))
        for score in ("accuracy", "balanced_accuracy")
    )
    assert balanced > plain + 0.05
    small, large = (
        TunedSVM(scoring="r2").fit(X[:60], X[:60, 0] * unit).predict(X[60:]) / unit for unit in (1, 1e6)
    )
    assert small == pytest.approx(large, abs=0.02)
