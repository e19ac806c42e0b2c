"""Encoders that are somebody's own circuit."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from qknn_core.circuit import Circuit
from qknn_core.circuit.arrays import Floats
from qknn_core.circuit.imported import Draft, FeatureMap
from qknn_core.circuit.parameters import assign
from qknn_core.errors import InputError
from qknn_core.interfaces.encoder import Comparison, Encoder
from qknn_core.messages import counted, listed


class ImportedEncoder(Encoder):
    """Lowers its source to a `FeatureMap`. `fit` keeps that, and a model file holds nothing else of it."""

    _fitted: FeatureMap | None = None

    @abstractmethod
    def lower(self, n_features: int | None) -> FeatureMap:
        """Read the source. Without `n_features`, one that adapts to the data raises an `InputError`."""

    def lowered(self, n_features: int | None = None) -> FeatureMap:
        """The neutral form, whose `features` are the parameters' names in the order of the columns."""
        kept = self._fitted
        found = kept if kept and n_features in (None, len(kept.features)) else self.lower(n_features)
        if n_features not in (None, count := len(found.features)):
            raise InputError(
                f"The circuit has {counted(count, 'parameter')}, and the data has "
                f"{counted(n_features or 0, 'feature')}. Each of {listed(found.features)} takes one feature. "
                "Give any others a value, or list them in its encoder's weights=[...] to train them."
            )
        return found

    def set_params(self, **params: Any) -> Self:
        self._fitted = None
        return super().set_params(**params)

    def fixed_features(self) -> int | None:
        return len(self.lowered().features)

    def fit(self, X: Floats, comparison: Comparison) -> None:
        self._fitted = None
        self._fitted = self.lowered(X.shape[1])

    def circuit(self, n_features: int) -> Circuit:
        return self.lowered(n_features).circuit

    def initial_weights(self, n_features: int) -> Floats:
        return np.array(self.lowered(n_features).initial)

    def angles(self, X: Floats) -> Floats:
        return self.lowered(X.shape[1]).table(X, self.current_weights(X.shape[1]))


@dataclass
class StoredEncoder(ImportedEncoder):
    """An imported circuit as a model file gives it back, which needs no SDK."""

    name = "circuit"
    feature_map: FeatureMap

    def lower(self, n_features: int | None) -> FeatureMap:
        return self.feature_map


@dataclass
class NamedParameterEncoder(ImportedEncoder):
    """For a source whose parameters have names.

    `weights` lists those that `learn=True` trains, starting from `initial`. The rest take one feature each,
    in the order of `features`, which is needed only where their names leave it in doubt.
    """

    _: KW_ONLY
    features: Any = None
    weights: Any = None
    initial: ArrayLike = 0.1

    @abstractmethod
    def read(self, n_features: int | None) -> Draft:
        """The source's gates and parameters."""

    def lower(self, n_features: int | None) -> FeatureMap:
        draft = self.read(n_features)
        names = draft.parameters or [step[1] for step in draft.tape.places if step[0] == "parameter"]
        features, weights = assign(names, draft.parameters is not None, self.features, self.weights)
        return draft.finished(features, weights, starting_values(self.initial, len(weights)))


def starting_values(given: ArrayLike, count: int) -> Floats:
    """One finite number for each of `count` weights, from as many or from one."""
    try:
        return np.broadcast_to(np.asarray_chkfinite(given, dtype=float).ravel(), count)
    except (TypeError, ValueError):
        raise InputError(f"Weights start from one finite number, or from {count:,}, one each.") from None
