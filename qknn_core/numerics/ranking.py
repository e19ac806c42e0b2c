"""The tie rule: nearest first, and equal distances go to the lower index."""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from qknn_core.circuit.arrays import Floats, Indices


class Neighbors(NamedTuple):
    """Each query's nearest references, nearest first. Both arrays have shape (queries, k)."""

    distances: Floats
    indices: Indices


def tie_limit(distance: Any) -> Any:
    """The largest value that still counts as equal to `distance`.

    Simulators agree on amplitudes to about 1e-15, and a small distance is the square of an amplitude. The
    margin therefore shrinks with the square root: it covers rounding, yet tells apart rows 1e-11 apart.
    """
    size = np.abs(distance)
    return distance + 2e-12 * np.sqrt(size) + 1e-11 * size


def select_nearest(distances: Floats, k: int, indices: Indices | None = None) -> Neighbors:
    """The k smallest of each row. `indices` names the entries, which default to their positions."""
    if indices is None:
        indices = np.broadcast_to(np.arange(distances.shape[1]), distances.shape)
    if distances.shape[1] > 4 * k:
        rows, columns = contenders(distances, tie_limit(kth_bound(distances, k)))
        return nearest_among(rows, indices[rows, columns], distances[rows, columns], k)
    return _sorted(distances, indices, k)


def kth_bound(values: Floats, k: int) -> Floats:
    """For each row, a value that its k-th smallest does not exceed, and is close to."""
    groups = max(128, 16 * k)
    if k == 1:
        values = values.min(axis=1, keepdims=True)
    elif values.shape[1] >= 2 * groups:
        # The minima of interleaved groups take one quick pass, and seldom hide one of the k best.
        values = values[:, : values.shape[1] // groups * groups].reshape(len(values), -1, groups).min(axis=1)
    return np.partition(values, k - 1, axis=1)[:, k - 1]


def contenders(values: Floats, limits: Floats) -> tuple[Indices, Indices]:
    """The rows and columns of the entries up to each row's limit."""
    return np.divmod(np.flatnonzero(values <= limits[:, None]), values.shape[1])


def nearest_among(rows: Indices, indices: Indices, distances: Floats, k: int) -> Neighbors:
    """The k nearest of listed candidates: at least k for each row, with the rows in ascending order."""
    counts = np.bincount(rows)
    places = np.arange(len(rows)) - np.repeat(np.cumsum(counts) - counts, counts)
    padded = np.full((len(counts), counts.max()), np.inf)
    padded_indices = np.full(padded.shape, indices.max() + 1)
    padded[rows, places], padded_indices[rows, places] = distances, indices
    return _sorted(padded, padded_indices, k)


def _sorted(distances: Floats, indices: Indices, k: int) -> Neighbors:
    order = np.argsort(distances, axis=1)
    distances, indices = np.take_along_axis(distances, order, 1), np.take_along_axis(indices, order, 1)
    rank = np.zeros(distances.shape, dtype=np.intp)
    np.cumsum(distances[:, 1:] > tie_limit(distances[:, :-1]), axis=1, out=rank[:, 1:])
    order = np.argsort(rank * (indices.max() + 1) + indices, axis=1)[:, :k]
    # Tied distances stay in ascending order; they differ by rounding at most.
    return Neighbors(distances[:, :k], np.take_along_axis(indices, order, 1))


def stack(blocks: list[Neighbors]) -> Neighbors:
    """Join the answers for consecutive blocks of queries."""
    return Neighbors(np.vstack([b.distances for b in blocks]), np.vstack([b.indices for b in blocks]))
