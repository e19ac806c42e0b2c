"""Checks of what estimators are given."""

from __future__ import annotations

from numbers import Integral
from typing import Any

import numpy as np
from scipy.sparse import issparse
from sklearn.base import BaseEstimator
from sklearn.utils.validation import validate_data

from qknn_core.errors import InputError
from qknn_core.estimators.state_rows import holds_states, needs_state_encoder, state_rows
from qknn_core.interfaces import Encoder
from qknn_core.registry import resolve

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


def check_flag(name: str, value: object) -> None:
    """Refuse anything but True or False."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, got {value!r}.")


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
    """scikit-learn's `validate_data`, giving dense rows of floats, or states if the encoder takes those."""
    X, encoder = densified(X), _encoder_of(estimator, fitted=not options.get("reset", True))
    if encoder is not None and encoder.takes_states:
        states = state_rows(X)
        # scikit-learn refuses complex numbers, and needs only the shape and the names of the columns.
        real = type(X)(states.real, columns=X.columns) if hasattr(X, "columns") else states.real
        checked = validate_data(estimator, real, y, **options)
        return (states, checked[1]) if isinstance(checked, tuple) else states
    try:
        return validate_data(estimator, X, y, dtype=np.float64, order="C", **options)
    except (TypeError, ValueError):
        if holds_states(X):
            raise needs_state_encoder(
                f"the {encoder.title}" if encoder else type(estimator).__name__
            ) from None
        raise


def _encoder_of(estimator: Any, fitted: bool) -> Encoder | None:
    if fitted or not hasattr(estimator, "encoder"):
        return getattr(estimator, "encoder_", None)
    return resolve(Encoder, estimator.encoder)
