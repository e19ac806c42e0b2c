"""Plain values as JSON. Anything JSON lacks is an object with one key, which says what it is."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from qknn_core.circuit.arrays import Array
from qknn_core.errors import InputError


class NotStorableError(InputError):
    """A value is neither data nor one of the things that a model file can name."""


class Packer:
    """Turns values into JSON, and sets their arrays aside under the names of zip members."""

    def __init__(self) -> None:
        self.arrays: dict[str, Array] = {}
        self.steps: dict[str, bytes] = {}
        self._names: dict[str, str] = {}

    def __call__(self, value: Any) -> Any:
        if isinstance(value, np.generic) and value.dtype.kind in "biufU":
            value = value.item()
        if isinstance(value, float) and not math.isfinite(value):
            return {"float": str(value)}
        if isinstance(value, str | int | float | None):
            return value
        if isinstance(value, list):
            return [self(item) for item in value]
        if isinstance(value, tuple):
            return {"tuple": self(list(value))}
        if isinstance(value, dict):
            return {"mapping": self([list(pair) for pair in value.items()])}
        if isinstance(value, np.ndarray):
            return (
                {"objects": self(value.tolist())} if value.dtype.hasobject else {"array": self._name(value)}
            )
        raise NotStorableError(f"A model file holds only data, not an object of type {type(value).__name__}.")

    def skops(self, content: bytes) -> dict[str, str]:
        """Set aside an estimator that skops wrote."""
        self.steps[name := f"steps/{len(self.steps)}.skops"] = content
        return {"skops": name}

    def _name(self, array: Array) -> str:
        # Training rows and their angles are often the same memory, which is then stored once.
        name = self._names.setdefault(str(array.__array_interface__), f"arrays/{len(self._names)}.npy")
        self.arrays.setdefault(name, array)
        return name


@dataclass(frozen=True)
class Unpacker:
    """Turns JSON back into values. An array or estimator that a migration put there passes as it is."""

    read_array: Callable[[str], Array]
    read_step: Callable[[str], Any]

    def __call__(self, packed: Any) -> Any:
        if isinstance(packed, list):
            return [self(item) for item in packed]
        if not isinstance(packed, dict):
            return packed
        ((tag, content),) = packed.items()
        builders: dict[str, Callable[[Any], Any]] = {
            "float": float,
            "tuple": tuple,
            "mapping": dict,
            "objects": lambda items: np.array(items, dtype=object),
            "array": self.read_array,
            "skops": self.read_step,
        }
        return builders[tag](self(content))
