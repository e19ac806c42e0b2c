"""Checks of what estimators are given."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from qknn_core.errors import InputError

MAX_DENSE_CELLS = 250_000_000


def check_count(name: str, value: object, *, optional: bool = False, most: float = np.inf) -> None:
    """Refuse anything but a positive integer, or None if `optional`."""
    fits = isinstance(value, Integral) and not isinstance(value, bool) and 1 <= int(value) <= most
    if not fits and not (optional and value is None):
        allowed = "a positive integer" if most == np.inf else f"an integer from 1 to {most:,}"
        raise InputError(f"{name} must be {allowed}{' or None' if optional else ''}, got {value!r}.")


def check_choice(name: str, value: object, *choices: str | None) -> None:
    """Refuse anything but one of `choices`."""
    if not isinstance(value, str | None) or value not in choices:
        raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, got {value!r}.")


def densified(X: Any) -> Any:
    """A sparse matrix as an array, since every cell becomes an angle. Anything else is left as it is."""
    if not issparse(X):
        return X
    if X.shape[0] * X.shape[-1] > MAX_DENSE_CELLS:
        raise InputError(
            f"A sparse matrix of shape {X.shape} is past the limit of {MAX_DENSE_CELLS:,} cells, zeros "
            "included. Pass fewer rows at a time, or reduce the columns first, as TruncatedSVD does."
        )
    return X.toarray()


def validated(estimator: BaseEstimator, X: Any, y: Any = "no_validation", **options: Any) -> Any:
    """scikit-learn's `validate_data`, giving dense rows of floats."""
    return validate_data(estimator, densified(X), y, dtype=np.float64, order="C", **options)
