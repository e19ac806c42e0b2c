"""Draws from the outcome distributions of the search's circuits, worked out from exact fidelities."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

import numpy as np
from numpy.polynomial import chebyshev

from qknn_core.circuit.arrays import Array, Floats, Indices, slices
from qknn_core.interfaces import Lab
from qknn_search.minimum.finding import oracle_calls
from qknn_search.minimum.round import address_bits
from qknn_search.minimum.stages import cosine_levels

EMULATED = "quantum minimum finding, emulated"

_NODES = 14


@lru_cache(maxsize=4)
def _cumulative_series(precision: int) -> Floats:
    """Column j: the chance that the outcome is floor(2^t theta) plus less than j, modulo 2^t.

    Each is a Chebyshev series in the fraction of 2^t theta, good to 1e-9, so that no pair needs a sum over
    all 2^t outcomes.
    """
    size, nodes = 2**precision, chebyshev.chebpts1(_NODES)
    misses = np.arange(size) - (nodes[:, None] + 1) / 2
    chances = (np.sin(np.pi * misses) / (size * np.sin(np.pi * misses / size))) ** 2
    series: Floats = np.linalg.solve(
        chebyshev.chebvander(nodes, _NODES - 1), chances.cumsum(axis=1) - chances
    )
    return series


@lru_cache(maxsize=4)
def _half_widths(precision: int) -> Indices:
    """For each level, how many outcomes from the middle one upwards have a lower level."""
    middle = 2 ** (precision - 1)
    return np.searchsorted(cosine_levels(precision)[middle:], np.arange(middle + 1))


def phases(losses: Floats) -> Floats:
    """theta, from 1 - fidelity: cos(pi theta) = sqrt((1 - F) / 2)."""
    thetas: Floats = np.arccos(np.sqrt(losses.clip(0, 1) / 2)) / np.pi
    return thetas


def chance_below(thetas: Floats, levels: Indices, precision: int) -> Floats:
    """The chance that phase estimation and the cosine give less than `levels`.

    Such outcomes form a window around one half, so the branches theta and 1 - theta have the same chance.
    """
    size, series = 2**precision, _cumulative_series(precision)
    fractions, wholes = np.modf(thetas * size)
    widths, middle = _half_widths(precision)[levels], size // 2 - wholes.astype(np.intp)
    turns, ends = np.divmod([middle - widths + 1, middle + widths], size)
    window = series.take(ends[1], axis=1) - series.take(ends[0], axis=1)
    chances = turns[1] - turns[0] + chebyshev.chebval(2 * fractions - 1, window, tensor=False)
    # The phase 0 shares the top level, and lies outside every window.
    return np.where(levels >= size // 2, 1.0, chances.clip(0, 1))


def _amplified(shares: Floats, iterations: Indices) -> Floats:
    """The chance of a marked outcome, where `shares` of the state were marked at first."""
    chances: Floats = np.sin((2 * iterations + 1) * np.arcsin(np.sqrt(shares.clip(0, 1)))) ** 2
    return chances


def _first(passes: Callable[[Indices], Array], count: int, bits: int) -> Indices:
    """By bisection, for `count` monotone tests at once, the least `bits`-bit number that passes."""
    found = np.zeros(count, dtype=np.intp)
    for place in reversed(range(bits)):
        found += ~passes(found + (1 << place) - 1) << place
    return found


class EmulatedRuns:
    """`Runs` for the pairs whose 1 - fidelity is `losses`, shape (queries, centres)."""

    def __init__(self, lab: Lab, shots: int | None, losses: Floats, precision: int) -> None:
        self.lab, self.shots, self.precision, self.thetas = lab, shots, precision, phases(losses)
        self._bits = address_bits(losses.shape[1])
        # For each query's latest threshold, the running sum over addresses of the chance to be marked.
        self._marked = np.zeros((len(losses), 2**self._bits))
        self._thresholds = np.full(len(losses), -1)

    def read(self, queries: Indices, addresses: Indices) -> Indices:
        count, thetas, shots = len(queries), self.thetas[queries, addresses], self.shots
        self.lab.record(
            EMULATED, circuits=count, shots=count * (shots or 0), oracle_calls=count * (shots or 1)
        )
        # The median of n shots is the level at the median of n uniform quantiles.
        quantiles = self.lab.rng.beta((shots + 1) // 2, shots // 2 + 1, count) if shots else 0.5
        return _first(
            lambda v: chance_below(thetas, v + 1, self.precision) >= quantiles, count, self.precision - 1
        )

    def amplify(self, queries: Indices, iterations: Indices, levels: Indices, addresses: Indices) -> Indices:
        count, size = len(queries), 2**self._bits
        self.lab.record(
            EMULATED, circuits=count, shots=count * bool(self.shots), oracle_calls=oracle_calls(iterations)
        )
        self._mark(queries, levels, addresses)
        marked = self._marked[queries, -1]
        hits = self.lab.rng.random(count) < _amplified(marked / size, iterations)
        targets = self.lab.rng.random(count) * np.where(hits, marked, size - marked)

        def passes(address: Indices) -> Array:
            below = self._marked[queries, address]
            reached: Array = np.where(hits, below, address + 1 - below) > targets
            return reached

        return _first(passes, count, self._bits)

    def distributions(
        self, queries: Indices, iterations: Indices, levels: Indices, addresses: Indices
    ) -> Floats:
        """The chances from which `amplify` draws each address, shape (queries, padded centres)."""
        self._mark(queries, levels, addresses)
        marked = np.diff(self._marked[queries], prepend=0)
        hits = _amplified(marked.mean(axis=1), iterations)[:, None]
        hit, missed = (side / side.sum(axis=1, keepdims=True).clip(1e-300) for side in (marked, 1 - marked))
        chances: Floats = hits * hit + (1 - hits) * missed
        return chances

    def _mark(self, queries: Indices, levels: Indices, addresses: Indices) -> None:
        centers, thresholds = self.thetas.shape[1], (levels << self._bits) + addresses
        changed = np.flatnonzero(thresholds != self._thresholds[queries])
        self._thresholds[queries] = thresholds
        for piece in slices(len(changed), 2**13 // centers):
            own = changed[piece]
            limits = levels[own, None] + (np.arange(centers) < addresses[own, None])
            running = chance_below(self.thetas[queries[own]], limits, self.precision).cumsum(axis=1)
            self._marked[queries[own], :centers], self._marked[queries[own], centers:] = (
                running,
                running[:, -1:],
            )
