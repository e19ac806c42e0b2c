"""The study model `qknn_farthest`, which ranks neighbours as the first paper prints it."""

from dataclasses import dataclass

from qknn_core.estimators.neighbors import QKNNClassifier
from qknn_core.interfaces import Distance, Neighbors, Pairs, Search, select_nearest


@dataclass
class _Farthest(Search):
    def nearest(self, distance: Distance, pairs: Pairs, k: int) -> Neighbors:
        return select_nearest(1 - distance.estimate(pairs) / 2, k)


class FarthestClassifier(QKNNClassifier):
    """Equation 10: the neighbours are the rows with the smallest (1 + F) / 2."""

    def __init__(self, n_neighbors: int = 5, *, encoder: str = "phase") -> None:
        super().__init__(n_neighbors, encoder=encoder, search=_Farthest())
