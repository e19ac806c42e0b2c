"""Dürr-Høyer minimum finding, for many queries in step."""

from __future__ import annotations

from math import ceil, sqrt
from typing import Protocol

import numpy as np

from qknn_core.circuit.arrays import Indices
from qknn_search.minimum.round import address_bits

_GROWTH = 6 / 5  # Boyer, Brassard, Høyer and Tapp's, for an unknown number of marked items


class Runs(Protocol):
    """The two circuits of a search, executed or emulated, for the listed queries."""

    def read(self, queries: Indices, addresses: Indices) -> Indices:
        """The median cosine level of one centre each."""

    def amplify(self, queries: Indices, iterations: Indices, levels: Indices, addresses: Indices) -> Indices:
        """The address measured after Grover iterations that mark what is below (level, address)."""


def allowance(centers: int, effort: float) -> int:
    """The Grover iterations and readings that one minimum is given, the first reading included."""
    return 1 if centers == 1 else max(2, ceil(effort * sqrt(2 ** address_bits(centers))))


def oracle_calls(iterations: Indices) -> int:
    """The calls in one shot of each search: the state that the iterations amplify costs one as well."""
    return int(iterations.sum()) + len(iterations)


def most_iterations(centers: int) -> int:
    return ceil(sqrt(2 ** address_bits(centers))) - 1


def find_minima(
    runs: Runs, n_queries: int, centers: int, effort: float, rng: np.random.Generator
) -> tuple[Indices, Indices]:
    """Each query's least level, and the address that has it, within its `allowance`.

    Phase estimation has long tails, and Grover would amplify a far centre's rare low reading. So a proposed
    centre is read again on its own, and only that reading can lower the threshold.
    """
    queries = np.arange(n_queries)
    best = rng.integers(centers, size=n_queries)
    levels = runs.read(queries, best)
    left, reach = np.full(n_queries, allowance(centers, effort) - 1), np.ones(n_queries)
    while len(queries := queries[left[queries] > 0]):
        iterations = rng.integers(np.minimum(np.ceil(reach[queries]).astype(np.intp), left[queries]))
        left[queries] -= iterations + 1
        # Without an iteration the address is uniform, which needs no circuit.
        proposed, deep = rng.integers(centers, size=len(queries)), iterations > 0
        if deep.any():
            chosen = queries[deep]
            measured = runs.amplify(chosen, iterations[deep], levels[chosen], best[chosen])
            proposed[deep] = measured.clip(max=centers - 1)
        readings = runs.read(queries, proposed)
        lower = readings * centers + proposed < levels[queries] * centers + best[queries]
        levels[queries[lower]], best[queries[lower]] = readings[lower], proposed[lower]
        reach[queries] = np.where(
            lower, 1, np.minimum(_GROWTH * reach[queries], most_iterations(centers) + 1)
        )
    return levels, best
