"""Fit the span of an encoder's angles to the training rows."""

from __future__ import annotations

from abc import abstractmethod
from math import floor, log2, pi
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from qknn_core.circuit.arrays import Floats
from qknn_core.interfaces import Comparison, Encoder
from qknn_core.numerics.bandwidth import probe_pairs

Span = float | Literal["auto"]


class _Aim(NamedTuple):
    """The widest span that keeps -log F within `separation` for `pair_share` of the probed pairs.

    The training rows take at most `arc_share` of the arc. The rest is for later rows that lie beyond them.
    """

    separation: float
    pair_share: float
    arc_share: float


# Shots tell fidelities apart best where -log F is near 0.7.
_NEIGHBORS = _Aim(separation=0.7, pair_share=3 / 4, arc_share=2 / 3)
# The median pair gets the width that is usual for a Gaussian kernel.
_KERNEL = _Aim(separation=2.0, pair_share=1 / 2, arc_share=3 / 4)
# A sum over qubits never vanishes, and wide angles lift it above the noise.
_QUBITWISE_ARC_SHARE = 5 / 6
_FEWEST_NEIGHBORS = 5
# Spans come in steps, so that the folds of one table mostly share a circuit and its translations.
_STEPS_PER_HALVING = 8


def _aim(n_neighbors: int | None) -> _Aim:
    return _KERNEL if n_neighbors is None else _NEIGHBORS


class SpanEncoder(Encoder):
    """An encoder whose angles grow with `span`, which "auto" fits to the data."""

    span: Span
    span_: float
    fixed_span: ClassVar[float] = pi
    """What "auto" stands for until it is fitted, and on unscaled rows."""
    arc: ClassVar[float] = pi
    """How far span x may range before two rows that move apart begin to look alike again."""

    def validate(self) -> None:
        self.require(self.span == "auto" or self.span > 0, "span", "above 0, or 'auto'")

    @abstractmethod
    def _rotations(self, X: Floats, span: float) -> Floats:
        """`rotations` at any span."""

    def rotations(self, X: Floats) -> Floats:
        return self._rotations(X, self._span)

    def fit(self, X: Floats, comparison: Comparison) -> None:
        if self.remedy(comparison) is not None:
            self.span_ = self._span
        elif comparison.whole_state:
            self.span_ = self._widest_span(X, comparison.n_neighbors)
        else:
            self.span_ = _QUBITWISE_ARC_SHARE * self.arc

    def widen(self, comparison: Comparison) -> float:
        if self.remedy(comparison) is not None or not comparison.whole_state:
            return 1.0
        fitted, self.span_ = self.span_, _aim(comparison.n_neighbors).arc_share * self.arc
        return self.span_ / fitted

    def remedy(self, comparison: Comparison) -> str | None:
        if not comparison.scaled:
            return "Use scaler='minmax' and no span, so that the span is fitted to the data"
        return None if self.span == "auto" else "Leave out the span, so that it is fitted to the data"

    def margin(self, comparison: Comparison) -> float:
        # A search is fastest with all rows in one arc. A kernel needs that only of each pair it compares.
        spare = max(0.0, self.arc / self._span - 1)
        return spare if comparison.n_neighbors is None else spare / 2

    @property
    def _span(self) -> float:
        return getattr(self, "span_", self.fixed_span) if self.span == "auto" else self.span

    def _widest_span(self, X: Floats, n_neighbors: int | None) -> float:
        """For small angles -log F is a quarter of the summed squared differences, so nothing is simulated."""
        aim = _aim(n_neighbors)
        rows, partners = probe_pairs(X, n_neighbors and max(n_neighbors, _FEWEST_NEIGHBORS))
        span = widest = aim.arc_share * self.arc
        steps = 0
        while True:
            gaps = self._rotations(rows, span) - self._rotations(partners, span)
            separation = np.sort(np.einsum("rg,rg->r", gaps, gaps))[int(aim.pair_share * len(gaps))] / 4
            if separation <= aim.separation:
                return span
            # Separations grow as the square of the span, or faster where features are multiplied.
            steps += max(1, floor(_STEPS_PER_HALVING * log2(separation / aim.separation) / 4))
            span = widest * 2 ** (-steps / _STEPS_PER_HALVING)
