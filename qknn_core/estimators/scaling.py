"""Feature scaling."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from qknn_core.circuit.arrays import Floats
from qknn_core.errors import InputError


@dataclass(frozen=True)
class FeatureRange:
    """Maps each feature's training range to [0, 1], and clips later rows to it.

    Unlike scikit-learn's `MinMaxScaler`, a constant feature stays at 0 whatever later rows hold.
    """

    low: Floats
    high: Floats

    @classmethod
    def of(cls, X: Floats) -> FeatureRange:
        # NumPy reduces slowly along the long axis of a narrow array, so lay 64 rows side by side first.
        whole = len(X) - len(X) % 64
        wide, rest = X[:whole].reshape(-1, 64 * X.shape[1]), X[whole:]
        low = np.vstack([wide.min(axis=0, initial=np.inf).reshape(64, -1), rest]).min(axis=0)
        high = np.vstack([wide.max(axis=0, initial=-np.inf).reshape(64, -1), rest]).max(axis=0)
        if (vast := np.flatnonzero(high / 2 - low / 2 > np.finfo(float).max / 2)).size:
            raise InputError(f"The range of feature {vast[0]} overflows a float. Divide it by a constant.")
        return cls(low, high)

    def scale(self, X: Floats) -> Floats:
        scaled = X - self.low
        with np.errstate(over="ignore"):
            scaled /= np.where(self.high > self.low, self.high - self.low, np.inf)
        return np.clip(scaled, 0, 1, out=scaled)

    def unscale(self, scaled: Floats) -> Floats:
        return self.low + scaled * (self.high - self.low)


def fit_scaler(scaler: str | None, X: Floats) -> FeatureRange | None:
    """The scaling that `scaler` names, learnt from the training rows."""
    return FeatureRange.of(X) if scaler else None
