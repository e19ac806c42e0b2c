import numpy as np
import pytest
from sklearn.linear_model import Ridge

from qknn_core import run_study
from qknn_core.studies.report.text import remarks, verdict
from qknn_core.studies.spec.files import read_study
from support.verdicts import CASES, false_verdicts


def test_a_planted_advantage_beats_the_svm_and_iris_has_none():
    grid = [{"datasets": "ad_hoc", "scaler": "none"}, {"datasets": "iris"}]
    grid = [each | {"model": "qsvc", "encoder": "zz"} for each in grid]
    results = run_study({"datasets": ["ad_hoc", "iris"], "grid": grid, "repeats": 2})
    planted, ordinary = results.arms[:2]
    assert (planted["verdict"], planted["svm_verdict"], planted["not_beaten"]) == ("better", "better", [])
    assert "better" not in (ordinary["verdict"], ordinary["svm_verdict"])
    assert "more accurate than the tuned RBF SVM: the difference is beyond" in verdict(results.document)[1]


def test_beating_k_nn_alone_names_the_classical_model_that_did_as_well():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 20))
    results = run_study(
        {"datasets": (X, X.sum(axis=1)), "grid": [{"model": Ridge(1)}, {"model": Ridge(0.9)}]}
    )
    assert results.arms[0]["verdict"] == "better"
    assert "A classical model did as well, as far as these splits can tell: Ridge(alpha=0.9)" in " ".join(
        verdict(results.document)
    )


def test_references_change_no_row_and_no_verdict_of_the_summary():
    study = {"datasets": "iris", "folds": 3, "grid": {"encoder": ["phase", "zz"]}}
    results, without = run_study(study), run_study(study | {"references": False}).summary()
    columns = without.columns.drop("seconds")
    assert results.summary()[columns].equals(without[columns])
    assert results.summary(references=True)["label"].tolist()[-2:] == ["Tuned RBF SVM", "Majority class"]


def test_a_slow_svm_is_skipped_with_a_note():
    X = np.random.default_rng(0).random((10_001, 1))
    study = read_study({"datasets": (X, X[:, 0] > 0.5)})
    assert [arm.model for arm in study.references] == ["majority"]
    assert "skipped as slow" in study.notes("data")[-1]


def test_a_learned_model_is_told_apart_from_what_its_baseline_learns():
    results = run_study({"datasets": "iris", "folds": 2, "references": False, "grid": {"learn": True}})
    assert results.arms[1]["options"] == {"learn": True}
    assert "learns no power for its votes" in remarks(results.arms)[-1]


@pytest.mark.parametrize("case", CASES)
def test_false_verdicts_of_better_stay_within_5_percent(case):
    assert false_verdicts(case, seeds=20) <= 1
