"""Ways to reach every pair of some rows, with the same number of candidates for each query."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from qknn_core.circuit.arrays import Indices


@dataclass(frozen=True)
class Pairing:
    """Row `queries[i]` meets the `width` rows of `sequence` from `starts[i]` on.

    It acts as the array of those candidates, which is only ever written out for a few queries at a time.
    """

    queries: Indices
    starts: Indices
    sequence: Indices
    width: int

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.queries), self.width

    def __getitem__(self, cut: slice) -> Pairing:
        return replace(self, queries=self.queries[cut], starts=self.starts[cut])

    def __array__(self, dtype: object = None, copy: object = None) -> Indices:
        candidates: Indices = sliding_window_view(self.sequence, self.width)[self.starts]
        return candidates


def cyclic_pairs(n_rows: int) -> Pairing:
    """Each row with itself and the next n / 2, cyclically. Of an even count, opposite rows meet twice."""
    rows = np.arange(n_rows)
    return Pairing(rows, rows, np.arange(n_rows + n_rows // 2) % n_rows, n_rows // 2 + 1)


def each_pair_once(n_rows: int) -> Pairing:
    """Each row meets itself and every other row exactly once."""
    if n_rows % 2:
        return cyclic_pairs(n_rows)
    # The last row stays out of the cycle, and meets all rows in two halves.
    cycle, rows = cyclic_pairs(n_rows - 1), np.arange(n_rows)
    starts = np.append(cycle.starts, len(cycle.sequence) + rows[:: cycle.width])
    return Pairing(np.append(rows, n_rows - 1), starts, np.append(cycle.sequence, rows), cycle.width)
