"""Scores of one split. They equal scikit-learn's macro averages, at a fraction of their cost per call."""

from __future__ import annotations

from typing import Any

import numpy as np

from qknn_core.circuit.arrays import Array, Floats, Indices

METRICS = {"accuracy": "Accuracy", "precision": "Precision", "recall": "Recall", "f1": "F1", "auc": "AUC"}
# Dense near zero, where the curves of good classifiers bend.
FALSE_POSITIVE_RATES = np.linspace(0, 1, 51) ** 2


def score(truth: Indices, probabilities: Floats) -> tuple[dict[str, Any], Array, Floats | None]:
    """The metrics, the confusion matrix (rows are true classes), and the ROC curve at the rates above.

    AUC and the curve average each class against the rest. They are None if `truth` holds one class.
    """
    n = probabilities.shape[1]
    confusion = np.bincount(truth * n + probabilities.argmax(axis=1), minlength=n * n).reshape(n, n)
    hits, actual, predicted = confusion.diagonal(), confusion.sum(axis=1), confusion.sum(axis=0)
    seen = actual + predicted > 0
    scored = np.flatnonzero((actual > 0) & (actual < len(truth)))
    curves = [_roc(truth == label, probabilities[:, label]) for label in scored]
    metrics = {
        "accuracy": float(hits.sum() / len(truth)),
        "precision": float((hits / predicted.clip(1))[seen].mean()),
        "recall": float((hits / actual.clip(1))[seen].mean()),
        "f1": float((2 * hits / (actual + predicted).clip(1))[seen].mean()),
        "auc": float(np.mean([np.trapezoid(true, false) for false, true in curves])) if curves else None,
    }
    heights = [np.interp(FALSE_POSITIVE_RATES, false, true) for false, true in curves]
    return metrics, confusion, np.mean(heights, axis=0) if curves else None


def _roc(positive: Array, scores: Floats) -> tuple[Floats, Floats]:
    levels, level_of = np.unique(-scores, return_inverse=True)
    false, true = (
        np.bincount(level_of[rows] + 1, minlength=len(levels) + 1).cumsum() / rows.sum()
        for rows in (~positive, positive)
    )
    return false, true
