"""Measure every pair equally."""

from __future__ import annotations

from dataclasses import dataclass

from qknn_core.interfaces import Distance, Neighbors, Pairs, Search, select_nearest
from qknn_core.numerics.ranking import stack


@dataclass
class ExhaustiveSearch(Search):
    """Every pair gets the same shots."""

    name = "exhaustive"

    def nearest(self, distance: Distance, pairs: Pairs, k: int) -> Neighbors:
        if found := distance.exact_nearest(pairs, k):
            return found
        return stack([select_nearest(distance.estimate(block), k) for block in pairs.blocks()])
