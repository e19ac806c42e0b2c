"""Choose a search from the work at hand."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from qknn_core.interfaces import Distance, Neighbors, Pairs, Search
from qknn_search.exhaustive import ExhaustiveSearch
from qknn_search.racing import RacingSearch

# Racing takes no more shots, but more jobs. Its better neighbours are worth this much in fees.
_RACING_PREMIUM = 1.1


@dataclass
class AutoSearch(Search):
    """`racing` where each pair costs shots, unless its extra jobs add over a tenth; else `exhaustive`."""

    name = "auto"

    def by_price(self, price: Callable[[Search], float | None]) -> Search:
        # Journalled jobs are free, so a resumed run stays with the search that it began.
        racing = price(RacingSearch())
        if racing and racing > _RACING_PREMIUM * (price(ExhaustiveSearch()) or 0):
            return ExhaustiveSearch()
        return self

    def nearest(self, distance: Distance, pairs: Pairs, k: int) -> Neighbors:
        sampled = pairs.shots is not None and distance.pairwise
        return (RacingSearch() if sampled else ExhaustiveSearch()).nearest(distance, pairs, k)
