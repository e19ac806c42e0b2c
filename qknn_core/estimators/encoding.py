"""Fit the classical steps between a table and its angles: the scaler, the distance and the encoder."""

from __future__ import annotations

from qknn_core.circuit.arrays import Floats
from qknn_core.estimators.resolution import warn_if_unresolved
from qknn_core.estimators.scaling import FeatureRange, fit_scaler
from qknn_core.interfaces import Comparison, Distance, Encoder


def fit_encoding(
    X: Floats,
    scaler: str | None,
    encoder: Encoder,
    distance: Distance,
    n_neighbors: int | None,
    shots: int | None,
) -> tuple[FeatureRange | None, Floats]:
    """Fit the plugins in place, and return the scaling with the scaled rows.

    `n_neighbors` is how many neighbours will be ranked, or None for a kernel, which uses every pair.
    """
    feature_range = None if encoder.takes_states else fit_scaler(scaler, X)
    scaled = X.copy() if feature_range is None else feature_range.scale(X)
    distance.fit(scaled)
    comparison = comparison_of(distance, n_neighbors, feature_range)
    encoder.fit(scaled, comparison)
    if comparison.whole_state:
        warn_if_unresolved(encoder, scaled, comparison, shots)
    return feature_range and feature_range.with_margin(encoder.margin(comparison)), scaled


def comparison_of(distance: Distance, n_neighbors: int | None, scaling: FeatureRange | None) -> Comparison:
    """What an encoder is told of how its rows will be compared."""
    return Comparison(n_neighbors, scaling is not None, distance.whole_state or n_neighbors is None)
