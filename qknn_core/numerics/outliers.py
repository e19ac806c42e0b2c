"""Find the values, such as a code for "missing", that would flatten the rest of their column."""

from __future__ import annotations

import numpy as np

from qknn_core.circuit.arrays import Array, Floats
from qknn_core.numerics.bandwidth import sample_rows

# An outlier lies this many times farther from the median than the bulk of its column does.
_FENCE = 10
# One of k scattered values exceeds the others g-fold with a chance near 1 / g^k. A bulk with few values off
# the median therefore gets a wider fence, which real values cross this seldom.
_CHANCE = 1e-3
# The bulk leaves out this share of a column's different values, or a few where that is more.
_SHARE, _FEW = 0.05, 5
_ENOUGH_VARYING = 16


def inlier_range(X: Floats, low: Floats, high: Floats) -> tuple[Floats, Floats]:
    """Each column's least and greatest value without its outliers, given those with them.

    A column's bulk holds at least half its rows and two different values. So a rare 1 among zeros is never
    an outlier, and a sentinel is one even if many rows hold it.
    """
    sample = sample_rows(X)
    medians = np.sort(sample, axis=0)[len(sample) // 2]
    if len(sample) < len(X):
        _add_rare_values(sample, X, medians, high > low)
    offsets = np.abs(sample - medians)
    close = offsets < np.maximum(high - medians, medians - low) / _FENCE
    flattened = (2 * close.sum(axis=0) >= len(sample)) & (close & (offsets > 0)).any(axis=0)
    if not flattened.any():
        return low, high
    fences = np.full(len(low), np.inf)
    fences[flattened] = _fences(np.sort(offsets.T[flattened]))
    inliers = np.where(offsets <= fences, sample, medians)
    return (
        np.where(medians - low > fences, inliers.min(axis=0), low),
        np.where(high - medians > fences, inliers.max(axis=0), high),
    )


def _fences(offsets: Floats) -> Floats:
    """The greatest offset from the median that is no outlier, for each row of ascending offsets."""
    n_rows = offsets.shape[1]
    ranks = np.cumsum(np.diff(offsets, prepend=0) > 0, axis=1)
    n_values = ranks[:, -1:]
    spared = np.maximum(_SHARE * n_values, np.clip(n_rows // 10, 1, _FEW))
    edges = np.maximum((ranks >= np.maximum(n_values - spared, 1)).argmax(axis=1), n_rows // 2)
    radii = offsets[np.arange(len(offsets)), edges]
    n_varying = ((offsets > 0) & (offsets <= radii[:, None])).sum(axis=1)
    with np.errstate(over="ignore"):
        fences: Floats = radii * np.maximum(_FENCE, _CHANCE ** (-1 / n_varying))
    return fences


def _add_rare_values(sample: Floats, X: Floats, medians: Floats, varies: Array) -> None:
    """Where the sample of a column is nearly constant, write the whole column's other values into it."""
    thin = varies & ((sample != medians).sum(axis=0) < _ENOUGH_VARYING)
    if not thin.any():
        return
    rare = medians != X
    rare &= thin
    rows, columns = np.divmod(np.flatnonzero(rare), X.shape[1])
    order = np.argsort(columns, kind="stable")
    rows, columns = rows[order], columns[order]
    places = np.arange(len(rows)) - np.searchsorted(columns, columns)
    kept = places < len(sample) // 4
    sample[:, thin] = medians[thin]
    sample[places[kept], columns[kept]] = X[rows[kept], columns[kept]]
