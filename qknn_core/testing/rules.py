"""What the checks of every kind share."""

from __future__ import annotations

import re
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from qknn_core.circuit.arrays import Floats, Indices
from qknn_core.interfaces import Plugin
from qknn_core.registry import options_of, resolve
from qknn_core.registry.discovery import Kind

P = TypeVar("P", bound=Plugin)


def require(plugin: Plugin, holds: object, rule: str) -> None:
    __tracebackhide__ = True
    if not holds:
        raise AssertionError(f"The {plugin.title} must {rule}.")


def require_close(
    plugin: Plugin, got: ArrayLike, wanted: ArrayLike, rule: str, limit: float | Floats = 1e-9
) -> None:
    __tracebackhide__ = True
    require(
        plugin,
        np.shape(got) == np.shape(wanted),
        f"{rule}; got shape {np.shape(got)}, not {np.shape(wanted)}",
    )
    errors = np.abs(np.subtract(got, wanted))
    too_far = np.extract(~(errors <= limit), errors)
    require(plugin, not too_far.size, f"{rule}; it is off by {too_far.max(initial=0):.2g}")


def checked(kind: Kind[P], given: str | P) -> P:
    """The plugin, once it keeps the rules common to all kinds."""
    plugin = resolve(kind, given)
    require(
        plugin,
        re.fullmatch(r"[A-Za-z][\w.-]*", plugin.name),
        "have a `name` that can be typed, such as 'my_name'",
    )
    for option in options_of(type(plugin)):
        require(plugin, hasattr(plugin, option), f"keep its option {option} in an attribute of that name")
    return plugin


def clusters(rows: int, features: int) -> tuple[Floats, Indices]:
    """Rows in [0, 1] from three classes that lie far apart. They are read-only, so a write raises."""
    y = np.arange(rows) % 3
    centers = 0.15 + 0.6 * (np.arange(features) % 3 == y[:, None])
    X = centers + 0.1 * np.random.default_rng(0).random((rows, features))
    X.flags.writeable = False
    return X, y
