"""The nearest of plain vectors, such as Bloch vectors or amplitudes."""

from __future__ import annotations

import numpy as np
from scipy.spatial.distance import cdist

from qknn_core.circuit.arrays import Floats, Indices, slices
from qknn_core.numerics.duplicates import first_copies
from qknn_core.numerics.ranking import Neighbors, select_nearest
from qknn_core.numerics.states import ROUNDING_FLOOR
from qknn_native.startup import repays_compiled_search

_PAIRS_PER_BLOCK = 2**18
_LARGEST_SINGLE = 1e15  # beyond it, squares overflow single precision
_ZERO_DISTANCE = 1e-13


def nearest(queries: Floats, references: Floats, k: int, threads: int, *, may_compile: bool) -> Neighbors:
    """Each query's k nearest references, with their Euclidean distances."""
    kept = first_copies([references], k)
    candidates = references if kept is None else references[kept]
    # Rounding grows with a vector's length. In these units, distances tie within 1e-14 of that length.
    scales = 100 / np.maximum(1, np.linalg.norm(queries, axis=1))
    if (
        may_compile
        and repays_compiled_search(len(queries), len(candidates), candidates.shape[1], k)
        and max(np.abs(queries).max(), candidates.max(), -candidates.min()) < _LARGEST_SINGLE
    ):
        indices = _compiled(queries, candidates, scales, k, threads)
    else:
        blocks = slices(len(queries), _PAIRS_PER_BLOCK // len(candidates))
        indices = np.vstack([_plain(queries[block], candidates, scales[block], k) for block in blocks])
    distances = np.column_stack([np.linalg.norm(queries - candidates[rank], axis=1) for rank in indices.T])
    distances[distances < _ZERO_DISTANCE] = 0
    return Neighbors(np.maximum.accumulate(distances, axis=1), indices if kept is None else kept[indices])


def _plain(queries: Floats, references: Floats, scales: Floats, k: int) -> Indices:
    squares = cdist(queries, references, "sqeuclidean")
    squares *= np.square(scales)[:, None]
    squares[squares <= ROUNDING_FLOOR] = 0
    return select_nearest(squares, k).indices


def _compiled(queries: Floats, references: Floats, scales: Floats, k: int, threads: int) -> Indices:
    from qknn_native.search import Index, Points

    spreads = np.ptp(references, axis=0)
    varying = spreads >= 1e-9 * spreads.max()
    points = Points.of_vectors(queries, varying)._replace(scales=scales)
    return Index(Points.of_vectors(references, varying)).nearest(points, k, threads)
