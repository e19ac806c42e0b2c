"""The base of estimators that keep their training rows in a `NeighborIndex`."""

from __future__ import annotations

from qknn_core.circuit.arrays import Floats
from qknn_core.estimators.base import QuantumEstimator
from qknn_core.estimators.encoding import comparison_of, fit_encoding
from qknn_core.estimators.index import NeighborIndex, check_comparable
from qknn_core.estimators.learning.objectives import Targets
from qknn_core.estimators.learning.training import Learned, check_learnable, learn
from qknn_core.estimators.validation import check_flag
from qknn_core.execution import Executor
from qknn_core.interfaces import Distance, Encoder
from qknn_core.registry import resolve


class IndexedEstimator(QuantumEstimator):
    """Adds an encoder and a distance, both fixed by `fit`."""

    encoder: str | Encoder
    distance: str | Distance
    encoder_: Encoder
    distance_: Distance
    index_: NeighborIndex
    learn: bool = False
    scales_: Floats | None

    def _empty_index(
        self, X: Floats, n_neighbors: int | None, targets: Targets | None = None
    ) -> tuple[NeighborIndex, Floats]:
        """Fit the scaling and the plugins. Returns an index that holds no rows yet, and the scaled rows."""
        check_flag("learn", self.learn)
        self._begin_fit()
        encoder, distance = resolve(Encoder, self.encoder), resolve(Distance, self.distance)
        check_comparable(encoder, distance, X.shape[1])
        self.range_, scaled = fit_encoding(X, self.scaler, encoder, distance, n_neighbors, self.shots)
        self.encoder_, self.distance_, self.scales_ = encoder, distance, None
        if self.learn and targets is not None:
            self.scales_ = self._learn(scaled, targets, n_neighbors).scales
            scaled *= self.scales_
        return NeighborIndex(encoder, distance, X.shape[1], self.noise_), scaled

    def _learn(self, scaled: Floats, targets: Targets, n_neighbors: int | None) -> Learned:
        check_learnable(self.encoder_, self.distance_, scaled)
        comparison = comparison_of(self.distance_, n_neighbors, self.range_)
        start = 1 / self.encoder_.widen(comparison)
        self.range_ = self.range_ and self.range_.with_margin(self.encoder_.margin(comparison))
        lab = Executor(self.run_config(), "learn", scaled)
        return learn(lab, self.encoder_, scaled, targets, start, vote=n_neighbors is not None)

    def _scale(self, X: Floats) -> Floats:
        scaled = super()._scale(X)
        if self.scales_ is not None:
            scaled *= self.scales_
        return scaled
