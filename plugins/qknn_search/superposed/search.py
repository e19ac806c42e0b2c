"""The search plugin."""

from __future__ import annotations

from dataclasses import dataclass

from qknn_core.circuit.structure import swapped_pairs
from qknn_core.errors import InputError
from qknn_core.interfaces import Distance, Neighbors, Pairs, Search, select_nearest
from qknn_core.numerics.ranking import stack
from qknn_core.registry import describe
from qknn_search.superposed.addressed import AddressedTest
from qknn_search.superposed.euclidean import EuclideanTest
from qknn_search.superposed.fidelity import FidelityTest


@dataclass
class SuperposedSearch(Search):
    """One circuit for each query holds every training row, and all rows share its shots.

    It measures `swap_test`, `euclidean` or `mahalanobis`. For the last two, `pseudocounts` are added to the
    count of every outcome.
    """

    name = "superposed"
    pseudocounts: float = 10

    def validate(self) -> None:
        self.require(0 <= self.pseudocounts <= 1e9, "pseudocounts", "from 0 to 1,000,000,000")

    def nearest(self, distance: Distance, pairs: Pairs, k: int) -> Neighbors:
        return stack([select_nearest(self._test(distance, block).estimate(), k) for block in pairs.blocks()])

    def _test(self, distance: Distance, pairs: Pairs) -> AddressedTest:
        if pairs.queries.readings is None and not getattr(distance, "mitigate", False):
            if distance.euclidean:
                return EuclideanTest(pairs, self.pseudocounts)
            if swapped_pairs(distance.circuit(pairs.queries)):
                return FidelityTest(pairs)
        raise InputError(
            f"The search 'superposed' cannot measure {describe(distance)!r}. Use distance 'swap_test', "
            "'euclidean' or 'mahalanobis' without options, or another search."
        )
