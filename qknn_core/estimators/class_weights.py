"""How much each class counts."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from qknn_core.circuit.arrays import Array, Floats, Indices
from qknn_core.errors import InputError

ClassWeight = Mapping[Any, float] | str | None


def class_weights(given: object, classes: Array, counts: Indices) -> Floats:
    """The weight of each class, as scikit-learn reads `class_weight`. `counts` are their training rows."""
    if given is None:
        return np.ones(len(classes))
    if isinstance(given, str) and given == "balanced":
        balanced: Floats = counts.sum() / (len(counts) * counts)
        return balanced
    if not isinstance(given, Mapping) or not all(
        isinstance(weight, Real) and 0 < float(weight) < np.inf for weight in given.values()
    ):
        raise InputError(
            f"class_weight must be None, 'balanced' or a dict from classes to numbers above 0, got {given!r}."
        )
    labels = classes.tolist()
    # A fold may lack a rare class, so an unknown key is a mistake only where a class goes without.
    if (unknown := given.keys() - labels) and not given.keys() >= set(labels):
        raise InputError(
            f"class_weight names {min(map(repr, unknown))}, which is not among the classes {labels}. "
            "Use the labels as they are in y."
        )
    return np.array([given.get(label, 1) for label in labels], dtype=float)


def reweighted(shares: Floats, weights: Floats | None) -> Floats:
    """Each row's shares of the classes, had each class's rows been `weights` times as many. In place."""
    if weights is not None:
        shares *= weights
    shares /= shares.sum(axis=1, keepdims=True)
    return shares
