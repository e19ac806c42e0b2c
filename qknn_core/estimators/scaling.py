"""Feature scaling."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from qknn_core.circuit.arrays import Array, Floats
from qknn_core.errors import InputError
from qknn_core.numerics.outliers import inlier_range

# Outliers are set this far beyond the other rows, as a share of those rows' range.
_OUTLIER_GAP = 0.25


@dataclass(frozen=True)
class FeatureRange:
    """Maps each feature's training range to [0, 1], and clips later rows to within `margin` of it.

    Outliers do not stretch the range: they are clipped to one of its ends, a little beyond the other rows.
    That end has no margin, so that a later row with the same sentinel meets them there.
    """

    low: Floats
    high: Floats
    outliers: Array
    """Whether each feature has outliers below, and above; shape (2, features)."""
    margin: float = 0.0

    @classmethod
    def of(cls, X: Floats) -> FeatureRange:
        # NumPy reduces slowly along the long axis of a narrow array, so lay 64 rows side by side first.
        whole = len(X) - len(X) % 64
        wide, rest = X[:whole].reshape(-1, 64 * X.shape[1]), X[whole:]
        least = np.vstack([wide.min(axis=0, initial=np.inf).reshape(64, -1), rest]).min(axis=0)
        most = np.vstack([wide.max(axis=0, initial=-np.inf).reshape(64, -1), rest]).max(axis=0)
        if (vast := np.flatnonzero(most / 2 - least / 2 > np.finfo(float).max / 2)).size:
            raise InputError(f"The range of feature {vast[0]} overflows a float. Divide it by a constant.")
        low, high = inlier_range(X, least, most)
        outliers = np.array([least < low, most > high])
        below, above = outliers * (_OUTLIER_GAP * (high - low))
        return cls(low - below, high + above, outliers)

    def with_margin(self, margin: float) -> FeatureRange:
        """The same scaling of the training rows, which lets later rows reach from -margin to 1 + margin."""
        return replace(self, margin=margin)

    def scale(self, X: Floats) -> Floats:
        scaled = X - self.low
        with np.errstate(over="ignore"):
            # Without a margin, a constant feature stays at 0 whatever later rows hold.
            scaled /= np.where(self.high > self.low, self.high - self.low, 1 if self.margin else np.inf)
        # NumPy clips much faster to two numbers than to two rows.
        below, above = ~self.outliers * self.margin if self.outliers.any() else (self.margin, self.margin)
        return np.clip(scaled, 0 - below, 1 + above, out=scaled)

    def unscale(self, scaled: Floats) -> Floats:
        return self.low + scaled * (self.high - self.low)


def fit_scaler(scaler: str | None, X: Floats) -> FeatureRange | None:
    """The scaling that `scaler` names, learnt from the training rows."""
    return FeatureRange.of(X) if scaler else None
