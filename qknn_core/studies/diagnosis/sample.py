"""The rows that a diagnosis looks at, as numbers."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import issparse

from qknn_core.circuit.arrays import Array, Floats, Indices
from qknn_core.errors import InputError
from qknn_core.estimators.preprocessing import TableEncoder
from qknn_core.estimators.selection import ChiSquareSelector
from qknn_core.estimators.state_rows import holds_states, needs_state_encoder, state_rows
from qknn_core.interfaces import Encoder
from qknn_core.messages import counted
from qknn_core.tables.limits import MAX_CLASSES

FEWEST_ROWS = 10
_KEPT_OF_EACH_CLASS = 10


@dataclass(frozen=True)
class Sample:
    """Rows in random order. `y` is a quantity if `continuous`, and otherwise numbers the classes."""

    X: Array
    y: Array
    continuous: bool

    def __len__(self) -> int:
        return len(self.y)

    def first(self, size: int) -> Sample:
        """At most `size` rows, among which a rare class still has a few."""
        kept = _first(self.y, self.continuous, size)
        return replace(self, X=self.X[kept], y=self.y[kept])

    @property
    def groups(self) -> Indices:
        """A number for each row, shared by rows whose features are equal, unless such copies are the rule.

        A table of a few yes/no columns has no unseen rows, so there a new row is rightly met by its copies.
        """
        groups, distinct = pd.factorize(np.array([(row + 0.0).tobytes() for row in self.X], dtype=object))
        return groups if len(distinct) >= max(FEWEST_ROWS, len(self) / 4) else np.arange(len(self))

    @property
    def targets(self) -> Floats:
        """A column for the quantity or for each class, centred, with a mean square of 1 for a row."""
        columns = self.y[:, None] if self.continuous else self.y[:, None] == np.unique(self.y)
        centred = columns - columns.mean(axis=0)
        targets: Floats = centred / np.sqrt(np.square(centred).sum(axis=1).mean())
        return targets


def draw(
    X: Any, y: Array, continuous: bool, encoder: Encoder, select: int | None, size: int, seed: int
) -> Sample:
    """At most `size` rows, with gaps filled, text made indicators and features selected as in `qknn run`."""
    if encoder.takes_states:
        X = state_rows(X)
    elif issparse(X):
        X = X.tocsr()
    elif not isinstance(X, pd.DataFrame):
        if holds_states(X):
            raise needs_state_encoder(f"the {encoder.title}")
        X = np.array(X, dtype=object) if isinstance(X, list) else np.asarray(X)
    if select and (continuous or encoder.takes_states):
        raise InputError("select ranks features by their classes, so it fits no states and no quantity.")
    values = _checked_target(X, y, continuous)
    order = np.random.default_rng(seed).permutation(len(values))
    kept = order[_first(values[order], continuous, size)]
    rows: Any = X.iloc[kept] if isinstance(X, pd.DataFrame) else X[kept]
    if not encoder.takes_states:
        rows = TableEncoder(scaler=None).fit_transform(rows)
    if select:
        rows = ChiSquareSelector(select).fit_transform(rows, values[kept])
    return Sample(np.asarray(rows), values[kept], continuous)


def _checked_target(X: Any, y: Array, continuous: bool) -> Array:
    if X.ndim != 2 or y.shape != X.shape[:1]:
        raise InputError(
            f"X must be a table and y one value for each row, got shapes {X.shape} and {y.shape}."
        )
    if len(y) < FEWEST_ROWS:
        raise InputError(f"A diagnosis needs {FEWEST_ROWS} rows or more, got {counted(len(y), 'row')}.")
    values = np.asarray(pd.to_numeric(y, errors="coerce"), dtype=float) if continuous else pd.factorize(y)[0]
    if (bad := np.flatnonzero(~np.isfinite(values) if continuous else values < 0)).size:
        raise InputError(f"Row {bad[0]} has no {'finite number' if continuous else 'class'} in y. Remove it.")
    if not continuous and values.max() >= min(MAX_CLASSES, len(y) - 1):
        raise InputError(
            f"y names {counted(int(values.max()) + 1, 'class')} for {len(y):,} rows, which are too many. "
            "If it is a quantity, pass task='regression'."
        )
    return values


def _first(y: Array, continuous: bool, size: int) -> Indices:
    if continuous:
        return np.arange(min(size, len(y)))
    reserved = min(_KEPT_OF_EACH_CLASS, size // (2 * (y.max() + 1)))
    later = pd.Series(y).groupby(y).cumcount().to_numpy() >= reserved
    return np.sort(np.argsort(later, kind="stable")[:size])
