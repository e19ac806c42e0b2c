"""A data set, ready to learn from."""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from qknn_core.circuit.arrays import Array, Floats, Indices, slices
from qknn_core.errors import InputError
from qknn_core.messages import counted, quoted


def has_two_values(numbers: Floats) -> bool:
    """Whether there are exactly two, missing cells aside. The first rows can usually say no."""
    counts = (len(pd.unique(part[~np.isnan(part)])) for part in (numbers[:100], numbers))
    return next(counts) <= 2 and next(counts) == 2


@dataclass(frozen=True, eq=False)
class Table:
    """Features and a target, with a line in `notes` for each decision that was made in reading them.

    `X` is an array of floats with NaN for missing cells, or a DataFrame if some feature is text.
    `continuous` says that `y` is a quantity and not classes. `columns` are all of the file's columns,
    `id_names` those that name its rows, and `missing_marks` the user's own marks for missing cells.
    """

    X: Any = field(repr=False)
    y: Array = field(repr=False)
    feature_names: list[str]
    name: str
    target: str = "class"
    continuous: bool = False
    notes: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list, repr=False)
    id_names: list[str] = field(default_factory=list, repr=False)
    missing_marks: list[str] = field(default_factory=list, repr=False)

    def __post_init__(self) -> None:
        ordered = np.sort(self._hashes)
        if repeats := int(np.count_nonzero(ordered[1:] == ordered[:-1])):
            note = f"Duplicates: {counted(repeats, 'row')} with the same features as an earlier row (kept)."
            object.__setattr__(self, "notes", [*self.notes, note])

    @cached_property
    def groups(self) -> Indices:
        """A number for each row, shared by rows whose features are equal."""
        return pd.factorize(self._hashes)[0]

    @cached_property
    def _hashes(self) -> Array:
        hashes = np.zeros(len(self.X), dtype=np.uint64)
        for cells in self.X.T if isinstance(self.X, np.ndarray) else (self.X[name] for name in self.X):
            numbers = np.asarray(cells.cat.codes if isinstance(cells.dtype, pd.CategoricalDtype) else cells)
            for piece in slices(len(hashes), 2**14):  # small enough to stay in cache
                mixed = hashes[piece]
                mixed ^= np.add(numbers[piece], 0.0, dtype=float).view(np.uint64)  # -0.0 becomes 0.0
                mixed ^= mixed >> 32
                mixed *= 0x9E3779B97F4A7C15
                mixed ^= mixed >> 29
        return hashes

    @cached_property
    def needs_encoding(self) -> bool:
        """Whether there are gaps, text or yes/no columns, so that a model belongs in `with_encoding`."""
        if not isinstance(self.X, np.ndarray):
            return True
        return bool(np.isnan(self.X).any()) or any(has_two_values(column) for column in self.X.T)

    def take(self, rows: Indices) -> Any:
        """Some rows of `X`."""
        return self.X.take(rows, axis=0)

    def require_classes(self) -> None:
        if self.continuous:
            raise InputError(
                f"The target {quoted(self.target)} is continuous ({len(np.unique(self.y)):,} values), and "
                "this needs classes. Choose another --target, predict the quantity with qknn fit or "
                "QKNNRegressor, or use --task classification if the numbers do name classes."
            )
