"""Stratified splits that keep duplicate rows together."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated, get_type_hints

import numpy as np
from msgspec import Meta

from qknn_core.circuit.arrays import Array, Indices
from qknn_core.errors import InputError
from qknn_core.messages import abridged, counted
from qknn_core.registry.validation import read_keys

_QUANTILES = 10


@dataclass(frozen=True)
class Protocol:
    """`repeats` rounds of cross-validation in `folds`, or of holding out the share `test_size`."""

    folds: Annotated[int, Meta(ge=2, description="an integer of at least 2")] = 5
    repeats: Annotated[int, Meta(ge=1, le=10_000, description="an integer from 1 to 10,000")] = 1
    test_size: Annotated[float, Meta(gt=0, lt=1, description="a share between 0 and 1")] | None = None

    def __post_init__(self) -> None:
        vars(self).update(read_keys(vars(self), get_type_hints(Protocol, include_extras=True)))

    def __len__(self) -> int:
        return self.repeats * (1 if self.test_size else self.folds)

    def check(self, groups: Indices) -> None:
        """Refuse data with too few different rows to split."""
        distinct = len(np.unique(groups))
        if distinct < (needed := 2 if self.test_size else self.folds):
            raise InputError(
                f"Splitting needs {needed} different rows, got {distinct}. Use fewer folds or more rows."
            )

    def splits(self, classes: Indices, groups: Indices, seed: int) -> Iterator[tuple[Indices, Indices]]:
        """Training and test rows. Rows of one group stay together, and a class of any size is spread evenly.

        Groups are lined up by class, then by size, then at random, and given to the folds in turn.
        """
        self.check(groups)
        _, first, group_of, sizes = np.unique(
            groups, return_index=True, return_inverse=True, return_counts=True
        )
        rng, n = np.random.default_rng(seed), len(sizes)
        for _ in range(self.repeats):
            place = np.empty(n, dtype=np.intp)
            place[np.lexsort((rng.random(n), -sizes, classes[first]))] = np.arange(n)
            if self.test_size:
                held = min(n - 1, max(1, round(n * self.test_size)))
                tested = [(place * held + rng.integers(n)) % n < held]
            else:
                tested = [place % self.folds == fold for fold in range(self.folds)]
            for test in tested:
                yield np.flatnonzero(~test[group_of]), np.flatnonzero(test[group_of])

    def describe(self, seeds: int = 1) -> str:
        """The protocol in words, when it is run for that many seeds."""
        rounds = self.repeats * seeds
        if self.test_size:
            share = round(100 * self.test_size)
            return counted(rounds, f"stratified {100 - share}/{share} split")
        once = f"stratified {self.folds}-fold cross-validation"
        return once if rounds == 1 else f"{once}, {rounds} times"

    def rare_classes(self, names: list[str], classes: Indices) -> list[str]:
        """A note on the classes too small to appear in every test set, if there are any."""
        least = round(1 / self.test_size) if self.test_size else self.folds
        rare = [(name, rows) for name, rows in zip(names, np.bincount(classes), strict=True) if rows < least]
        listed = abridged([f"{name!r} ({counted(rows, 'row')})" for name, rows in rare], 10)
        note = (
            f"Too few rows to be in every test fold: class {listed}. "
            "Those rows are kept, and a fold's averages cover the classes that it holds or predicts."
        )
        return [note] if rare else []


TUNING = Protocol(folds=3)


def strata_of(targets: Array, continuous: bool) -> Indices:
    """What splits spread evenly: the classes, or a quantity's deciles."""
    if not continuous:
        return targets
    return np.searchsorted(np.quantile(targets, np.arange(1, _QUANTILES) / _QUANTILES), targets)


def stratified_sample(strata: Indices, size: int, rng: np.random.Generator) -> Indices:
    """Rows in the strata's shares, each stratum's first row first. Larger samples hold smaller ones."""
    order = np.lexsort((rng.random(len(strata)), strata))
    counts = np.bincount(strata)
    ranks = np.arange(len(order)) - (counts.cumsum() - counts).repeat(counts)
    return np.sort(order[np.lexsort((rng.random(len(order)), ranks / counts.repeat(counts)))[:size]])
