"""Warn of settings under which fidelities cannot tell a row's neighbours from the other rows."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from qknn_core.circuit.arrays import Floats
from qknn_core.interfaces import Comparison, Encoder
from qknn_core.numerics.bandwidth import probe_pairs

_ROUNDING = 1e-20
# A fault is worth a warning once it touches this share of the rows.
_TIED_SHARE, _NOISY_SHARE = 0.25, 0.5


class ResolutionWarning(UserWarning):
    """The chosen settings leave neighbours tied, or closer together than the shots can resolve."""


@contextmanager
def without_resolution_warnings() -> Iterator[None]:
    """For fits whose settings qknn chose itself, and the user cannot change."""
    with warnings.catch_warnings(action="ignore", category=ResolutionWarning):
        yield


def warn_if_unresolved(encoder: Encoder, X: Floats, comparison: Comparison, shots: int | None) -> None:
    """Judge a fitted encoder by its angles alone, so that no shot is spent."""
    remedy = encoder.remedy(comparison)
    if remedy is None or encoder.rotations(X[:1]) is None:
        return
    near = _half_turns(encoder, X, comparison.n_neighbors or 1)
    if fault := _tie(near) or (shots and _shot_noise(near, _half_turns(encoder, X, None), shots)):
        message = f"With these settings of the {encoder.title}, {fault}. {remedy}."
        warnings.warn(message, ResolutionWarning, stacklevel=2)


def _half_turns(encoder: Encoder, X: Floats, n_neighbors: int | None) -> Floats:
    rows, partners = probe_pairs(X, n_neighbors)
    turns: Floats = np.asarray(encoder.rotations(rows)) - np.asarray(encoder.rotations(partners))
    return turns / 2


def _tie(near: Floats) -> str | None:
    if (np.cos(near) ** 2 < _ROUNDING).any(axis=1).mean() > _TIED_SHARE:
        return "many rows have fidelity 0 even with their neighbours, which ties those with far rows"
    whole_turns = (np.sin(near) ** 2 < _ROUNDING) & (np.abs(near) > 1)
    if whole_turns.any(axis=1).mean() > _TIED_SHARE:
        return "many rows differ by whole turns, which ties different values"
    return None


def _shot_noise(near: Floats, typical: Floats, shots: int) -> str | None:
    near_fidelities, typical_fidelities = (np.prod(np.cos(half) ** 2, axis=1) for half in (near, typical))
    if np.mean(near_fidelities < shots**-0.5) > _NOISY_SHARE:
        return f"most rows' fidelity with their neighbours is below the noise of shots={shots}"
    # A test of nearly equal states fails about once in 2 / (1 - F) shots.
    if np.mean((typical_fidelities < 1) & (1 - typical_fidelities < 2 / shots)) > _NOISY_SHARE:
        return f"most pairs of rows are too alike to tell apart with shots={shots}"
    return None
