"""Splitters cover labelled rows with granular balls."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar, NamedTuple

import numpy as np

from qknn_core.circuit.arrays import Floats, Indices
from qknn_core.interfaces.plugin import Plugin
from qknn_core.numerics.ranking import Neighbors

Centers = Indices | Floats
"""Either indices of training rows, shape (centres,), or new points, shape (centres, features)."""

Nearest = Callable[[Indices | slice, Centers, int], Neighbors]
"""`nearest(rows, centers, k)`, through the chosen encoder, distance, search and backend.

`rows` picks training rows, which are encoded only once; `slice(None)` picks them all.
"""


class Partition(NamedTuple):
    centers: Centers
    membership: Indices  # each row's ball; a ball without rows is dropped


class Calls(NamedTuple):
    """So many `times`, `nearest` on so many rows and centres."""

    rows: int
    centers: int
    k: int = 1
    times: int = 1


class SplitBound(NamedTuple):
    """Work that costs at least as much as a split, whatever the rows and the shots turn out to be."""

    calls: list[Calls]
    balls: int
    points: bool = False  # whether any centres are new points, which must be encoded

    @property
    def comparisons(self) -> int:
        return sum(call.rows * call.centers * call.times for call in self.calls)


class Splitter(Plugin):
    """Places centres and gives every row to exactly one of them. Only `split` is required."""

    kind = "splitter"
    soft: ClassVar[bool] = False
    """Whether every class keeps a ball, and probabilities weigh several balls by their distances."""

    @abstractmethod
    def split(self, X: Floats, y: Indices, nearest: Nearest, rng: np.random.Generator) -> Partition:
        """Partition the scaled rows `X`, whose classes `y` are numbered from 0."""

    def bound(self, n_rows: int, n_classes: int) -> SplitBound | None:
        """A true upper bound on the work of `split`, for plans and budgets; None if there is none."""
        return None


def class_counts(membership: Indices, y: Indices, n_balls: int, n_classes: int) -> Indices:
    """How many rows of each class each ball holds, shape (balls, classes)."""
    return np.bincount(membership * n_classes + y, minlength=n_balls * n_classes).reshape(n_balls, n_classes)
