"""Intervals and paired tests for splits whose training sets overlap (Nadeau and Bengio 2003)."""

from __future__ import annotations

from typing import Any

import numpy as np
from scipy.special import ndtri, stdtr, stdtrit

from qknn_core.circuit.arrays import Floats

ALPHA = 0.05
# A difference is called "within chance" only if its interval rules out a larger gap than this: in a score,
# or for an error, as a share of the target's standard deviation.
TIE_MARGIN = 0.05


def interval(
    scores: Floats, test_per_train: float, bounds: tuple[float, float] = (0, 1)
) -> tuple[float, float] | None:
    """The 95% corrected resampled t interval of the mean, or None for a single split."""
    if len(scores) < 2:
        return None
    margin = _margin(len(scores), _error(scores.var(ddof=1), len(scores), test_per_train))
    return float(max(bounds[0], scores.mean() - margin)), float(min(bounds[1], scores.mean() + margin))


def accuracy_interval(scores: Floats, test_per_train: float, rows: float) -> tuple[float, float]:
    """`interval`, widened to Wilson's for that many tested rows: splits that agree do not prove certainty."""
    mean, z2 = float(scores.mean()), ndtri(1 - ALPHA / 2) ** 2 / rows
    margin = np.sqrt(z2 * mean * (1 - mean) + z2**2 / 4)
    wilson = (mean + z2 / 2 + np.array([-margin, margin])) / (1 + z2)
    ends = [mean, *wilson.clip(0, 1), *(interval(scores, test_per_train) or ())]
    return float(min(ends)), float(max(ends))


def paired_test(
    differences: Floats, test_per_train: float, test_rows: float | None
) -> tuple[tuple[float, float], float] | None:
    """The 95% interval of a mean difference and its two-sided p, or None for a single split.

    `test_rows` are the rows of one split if the score counts rows, and None for a regression's.
    """
    if len(differences) < 2:
        return None
    mean, splits = float(differences.mean()), len(differences)
    least: Any = np.finfo(float).tiny
    bound = np.inf
    if test_rows:
        # Splits may agree by luck. The rows on which the models differ, at least one, give this variance.
        least, bound = max(float(np.abs(differences).mean()), 1 / (splits * test_rows)) / test_rows, 1.0
    error = _error(max(float(differences.var(ddof=1)), least), splits, test_per_train)
    p = 2 * stdtr(splits - 1, -abs(mean) / error)
    margin = _margin(splits, error)
    return (max(-bound, mean - margin), min(bound, mean + margin)), float(p)


def holm(p_values: list[float]) -> list[float]:
    """Holm's adjustment, which keeps the chance of any false finding among all the tests at `ALPHA`."""
    order = np.argsort(p_values)
    adjusted = np.empty(len(order))
    adjusted[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return [float(p) for p in adjusted.clip(max=1)]


def _error(variance: float, splits: int, test_per_train: float) -> float:
    return float(np.sqrt(variance * (1 / splits + test_per_train)))


def _margin(splits: int, error: float) -> float:
    return float(stdtrit(splits - 1, 1 - ALPHA / 2) * error)
