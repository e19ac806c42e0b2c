"""Searches decide which pairs are measured, and how often."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Mapping
from typing import ClassVar

from qknn_core.circuit import Circuit
from qknn_core.interfaces.distance import Distance, Pairs
from qknn_core.interfaces.encoder import Encoder
from qknn_core.interfaces.plugin import Plugin
from qknn_core.numerics.ranking import Neighbors


class Search(Plugin):
    """Finds each query's nearest references."""

    kind = "search"
    repeats_per_neighbor: ClassVar[bool] = False
    """Whether k neighbours cost k times as much as one."""

    def by_price(self, price: Callable[[Search], float | None]) -> Search:
        """The search to run on a device. `price` gives what any search costs there, or None if unknown."""
        return self

    @abstractmethod
    def nearest(self, distance: Distance, pairs: Pairs, k: int) -> Neighbors:
        """The k nearest references of each query, spending `pairs.shots` on average for each pair."""

    def stages(self, encoder: Encoder, features: int, queries: int, references: int) -> Mapping[str, Circuit]:
        """Any circuits of its own for so many rows, by name and with the whole last, for `qknn circuit`."""
        return {}
