"""Scores of one split. They equal scikit-learn's macro averages, at a fraction of their cost per call."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from qknn_core.circuit.arrays import Array, Floats, Indices

CLASSIFICATION = {
    "accuracy": "Accuracy",
    "balanced_accuracy": "Balanced accuracy",
    "precision": "Precision",
    "recall": "Recall",
    "f1": "F1",
    "auc": "AUC",
}
REGRESSION = {"r2": "R²", "rmse": "RMSE", "mae": "MAE"}
METRICS = CLASSIFICATION | REGRESSION
ERRORS = ("rmse", "mae")
"""The scores of which less is better. They are in the target's units."""
# Dense near zero, where the curves of good classifiers bend.
FALSE_POSITIVE_RATES = np.linspace(0, 1, 51) ** 2


class Prediction(NamedTuple):
    """Each row's class or quantity and, if the model gives one, its evidence for every class."""

    values: Array
    evidence: Floats | None

    @classmethod
    def of(cls, model: Any, X: Any, n_classes: int, labels: Array | None = None) -> Prediction:
        """From one call, since a quantum model pays for each. For a quantity, `n_classes` is 0.

        `labels` are the classes as the model knows them, if not by their numbers.
        """

        def numbered(classes: Any) -> Any:
            return classes if labels is None else np.searchsorted(labels, classes)

        method = getattr(model, "predict_proba", None) or getattr(model, "decision_function", None)
        if not (n_classes and method):
            return cls(np.ravel(numbered(model.predict(X)) if n_classes else model.predict(X)), None)
        found = method(X)
        # A class that the training rows lacked is never predicted.
        evidence = np.full((len(found), n_classes), -np.inf)
        evidence[:, numbered(model.classes_)] = found if found.ndim == 2 else np.column_stack([-found, found])
        return cls(evidence.argmax(axis=1), evidence)

    @classmethod
    def joined(cls, parts: Sequence[Prediction]) -> Prediction:
        values, evidence = zip(*parts, strict=True)
        return cls(np.concatenate(values), None if evidence[0] is None else np.concatenate(evidence))

    def take(self, rows: Indices) -> Prediction:
        return Prediction(self.values[rows], None if self.evidence is None else self.evidence[rows])


def score(truth: Indices, found: Prediction, n_classes: int) -> tuple[dict[str, Any], Array, Floats | None]:
    """The metrics, the confusion matrix (rows are true classes), and the ROC curve at the rates above.

    AUC and the curve average each class against the rest. They need evidence, and two classes in `truth`.
    """
    n = n_classes
    confusion = np.bincount(truth * n + found.values, minlength=n * n).reshape(n, n)
    hits, actual, predicted = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    seen, recalls = actual + predicted > 0, hits / actual.clip(1)
    scored = np.flatnonzero((actual > 0) & (actual < len(truth)))
    curves = [] if found.evidence is None else [_roc(truth == c, found.evidence[:, c]) for c in scored]
    metrics = {
        "accuracy": float(hits.sum() / len(truth)),
        "balanced_accuracy": float(recalls[actual > 0].mean()),
        "precision": float((hits / predicted.clip(1))[seen].mean()),
        "recall": float(recalls[seen].mean()),
        "f1": float((2 * hits / (actual + predicted).clip(1))[seen].mean()),
        "auc": float(np.mean([np.trapezoid(true, false) for false, true in curves])) if curves else None,
    }
    heights = [np.interp(FALSE_POSITIVE_RATES, false, true) for false, true in curves]
    return metrics, confusion, np.mean(heights, axis=0) if curves else None


def score_quantities(truth: Floats, predicted: Floats) -> dict[str, Any]:
    """The metrics of a regression. R² is None if `truth` does not vary."""
    errors = predicted - truth
    squared = float(np.mean(errors**2))
    r2 = float(1 - squared / truth.var()) if np.ptp(truth) else None
    return {"r2": r2, "rmse": squared**0.5, "mae": float(np.abs(errors).mean())}


def merit(metric: str, truth: Array, found: Prediction) -> float:
    """One metric for tuning, signed so that more is better."""
    if metric in REGRESSION:
        return -float(score_quantities(truth, found.values)["mae" if metric == "mae" else "rmse"])
    ranked = found if metric == "auc" else Prediction(found.values, None)
    return float(score(truth, ranked, 1 + max(truth.max(), found.values.max()))[0][metric] or 0)


def _roc(positive: Array, scores: Floats) -> tuple[Floats, Floats]:
    levels, level_of = np.unique(-scores, return_inverse=True)
    false, true = (
        np.bincount(level_of[rows] + 1, minlength=len(levels) + 1).cumsum() / rows.sum()
        for rows in (~positive, positive)
    )
    return false, true
