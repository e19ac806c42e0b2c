"""The base of estimators that keep their training rows in a `NeighborIndex`."""

from __future__ import annotations

from qknn_core.circuit.arrays import Floats
from qknn_core.estimators.base import QuantumEstimator
from qknn_core.estimators.encoding import fit_encoding
from qknn_core.estimators.index import NeighborIndex, check_comparable
from qknn_core.interfaces import Distance, Encoder
from qknn_core.registry import resolve


class IndexedEstimator(QuantumEstimator):
    """Adds an encoder and a distance, both fixed by `fit`."""

    encoder: str | Encoder
    distance: str | Distance
    encoder_: Encoder
    distance_: Distance
    index_: NeighborIndex

    def _empty_index(self, X: Floats, n_neighbors: int | None) -> tuple[NeighborIndex, Floats]:
        """Fit everything classical. Returns an index that holds no rows yet, and the scaled rows."""
        self._begin_fit()
        encoder, distance = resolve(Encoder, self.encoder), resolve(Distance, self.distance)
        check_comparable(encoder, distance, X.shape[1])
        self.range_, scaled = fit_encoding(X, self.scaler, encoder, distance, n_neighbors, self.shots)
        self.encoder_, self.distance_ = encoder, distance
        return NeighborIndex(encoder, distance, X.shape[1], self.noise_), scaled
