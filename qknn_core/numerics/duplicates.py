"""Ties go to the lower index, so only the first k copies of a row can be among the k nearest."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from qknn_core.circuit.arrays import Array, Indices

_FEWEST_ROWS = 2048


def first_copies(arrays: Sequence[Array], k: int) -> Indices | None:
    """The rows of `arrays` that have fewer than k earlier copies; None if that is nearly all of them."""
    if not arrays or (n_rows := len(arrays[0])) < _FEWEST_ROWS:
        return None
    # By the birthday bound, a sample of this size holds a repeat wherever repeats are common.
    sample = np.random.default_rng(0).choice(n_rows, 4 * int(n_rows**0.5), replace=False)
    if len(np.unique(_projected([array[sample] for array in arrays]))) == len(sample):
        return None
    order = np.argsort(_projected(arrays), kind="stable")
    repeats = np.ones(n_rows - 1, dtype=bool)
    for array in arrays:
        rows = array.reshape(n_rows, -1)[order]
        repeats &= (rows[1:] == rows[:-1]).all(axis=1)
    places = np.arange(n_rows)
    earlier_copies = places - np.maximum.accumulate(np.where(np.r_[False, repeats], 0, places))
    kept = np.sort(order[earlier_copies < k])
    return kept if len(kept) < 0.99 * n_rows else None


def _projected(arrays: Sequence[Array]) -> Array:
    """One number for each row, equal for equal rows and seldom for others."""
    rng, rows = np.random.default_rng(0), (array.reshape(len(array), -1) for array in arrays)
    total = np.zeros(len(arrays[0]))
    for values in rows:
        projection = np.einsum("rc,c->r", values, rng.random(values.shape[1]))
        total += projection.real + np.e * projection.imag
    return total
