"""Rows that are quantum states: complex vectors, or the SDKs' own objects."""

from __future__ import annotations

from contextlib import suppress
from typing import Any

import numpy as np

from qknn_core.circuit.arrays import Array, Complexes, Floats
from qknn_core.errors import InputError
from qknn_core.interfaces import Backend, Encoder
from qknn_core.registry import registry


def state_rows(X: Any) -> Complexes:
    """One vector for each row, with qubit 0 as the leftmost bit of its index."""
    try:
        states = np.asarray(_vectors(X), dtype=complex, order="C")
    except InputError:
        raise
    except (TypeError, ValueError) as error:
        raise InputError(
            f"States must be vectors of one length, or an SDK's state objects of one width ({error})."
        ) from error
    if states.ndim == 3 and states.shape[2] == 1:  # kets, as columns
        states = states[:, :, 0]
    if states.ndim != 2:
        raise InputError(
            f"States come as one vector for each row, got shape {states.shape}. "
            "Put a single state in a list. Density matrices cannot be encoded."
        )
    if (bad := np.flatnonzero(~(np.isfinite(states).all(axis=1) & states.any(axis=1)))).size:
        raise InputError(f"Row {bad[0]} is no state: it is all zeros, or holds NaN or infinity. Remove it.")
    return states


def holds_states(X: Any) -> bool:
    """Whether the rows are complex, or an SDK's state objects."""
    with suppress(TypeError, ValueError):
        return np.iscomplexobj(np.asarray(_vectors(X)))
    return False


def needs_state_encoder(what: str) -> InputError:
    """The refusal of complex rows by `what`, which takes real ones."""
    names = " or ".join(repr(plugin.name) for plugin, _ in registry().entries(Encoder) if plugin.takes_states)
    return InputError(
        f"Complex data not supported by {what}. If the rows are quantum states, fit a model with encoder "
        f"{names}. Otherwise, make columns of the real and the imaginary parts."
    )


def real_coordinates(rows: Array) -> Floats:
    """Real rows as they are. States as their real and imaginary parts, whatever their global phases."""
    if not np.iscomplexobj(rows):
        return rows
    pivots = rows[:, np.abs(rows).sum(axis=0).argmax()]
    pivots = np.where(pivots == 0, rows[np.arange(len(rows)), (rows != 0).argmax(axis=1)], pivots)
    aligned = rows * (np.exp(-1j * np.angle(pivots)) / np.linalg.norm(rows, axis=1))[:, None]
    coordinates: Floats = aligned.view(float)
    return coordinates


def _vectors(X: Any) -> Any:
    if isinstance(X, list | tuple) or (getattr(X, "dtype", None) == np.dtype(object) and X.ndim == 1):
        backends = [backend for backend, _ in registry().entries(Backend)]
        return [_vector(row, backends) for row in X]
    return X


def _vector(row: object, backends: list[type[Backend]]) -> object:
    offers = () if isinstance(row, list | np.ndarray) else (b.adopt_state(row) for b in backends)
    return next((vector for vector in offers if vector is not None), row)
