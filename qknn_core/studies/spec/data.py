"""A study's data set: its rows, its score and its splits."""

from __future__ import annotations

import hashlib
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from qknn_core.circuit.arrays import Array, Indices
from qknn_core.errors import InputError
from qknn_core.messages import counted, listed
from qknn_core.studies.spec.metrics import CLASSIFICATION, REGRESSION
from qknn_core.studies.spec.splits import Protocol, strata_of
from qknn_core.tables import Table

# Classes are uneven once the largest has this many times the rows of the smallest.
UNEVEN = 1.5


@dataclass(frozen=True)
class Data:
    """A table whose `targets` are quantities, or the numbers of its `labels`.

    `score` decides tuning and verdicts. The last `test_rows` rows, if any, are a fixed test set.
    """

    table: Table
    labels: Array
    targets: Array
    score: str
    test_rows: int = 0

    @classmethod
    def of(cls, table: Table, scores: Collection[str] = (), test: Table | None = None) -> Data:
        """Of `scores`, the first that suits the target is taken."""
        table = table if test is None else _joined(table, test)
        labels, numbers = np.unique(table.y, return_inverse=True)
        if len(labels) < 2:
            raise InputError(
                f"The target {table.target!r} has one {'value' if table.continuous else 'class'}, "
                "and a comparison needs two or more."
            )
        metrics = REGRESSION if table.continuous else CLASSIFICATION
        score = next(name for name in (*scores, *metrics) if name in metrics)
        held = 0 if test is None else len(test.y)
        if table.continuous:
            return cls(table, labels[:0], table.y.astype(float), score, held)
        return cls(table, labels, numbers, score, held)

    @property
    def metrics(self) -> list[str]:
        return list(REGRESSION if self.table.continuous else CLASSIFICATION)

    @property
    def class_names(self) -> list[str]:
        return [str(label) for label in self.labels]

    @cached_property
    def strata(self) -> Indices:
        return strata_of(self.targets, self.table.continuous)

    @property
    def uneven(self) -> bool:
        counts = np.bincount(self.strata)
        return not self.table.continuous and bool(counts.max() >= UNEVEN * counts.min())

    @cached_property
    def duplicates(self) -> int:
        return len(self.targets) - len(np.unique(self.table.groups))

    @cached_property
    def fingerprint(self) -> str:
        X: Any = self.table.X
        content = X.tobytes() if isinstance(X, np.ndarray) else X.to_csv(index=False).encode()
        return hashlib.sha256(
            content + np.append(self.targets, self.test_rows).astype("<f8").tobytes()
        ).hexdigest()

    def splits(self, protocol: Protocol, seed: int) -> Iterator[tuple[Indices, Indices]]:
        """Training and test rows: the fixed ones, or else the protocol's."""
        if self.test_rows:
            train, test = np.split(np.arange(len(self.targets)), [-self.test_rows])
            return iter([(train, test)])
        return protocol.splits(self.strata, self.table.groups, seed)

    def notes(self, protocol: Protocol) -> list[str]:
        """What a reader should know of the rows and their splits."""
        notes = list(self.table.notes)
        if self.test_rows:
            train, test = np.split(self.table.groups, [-self.test_rows])
            if seen := int(np.isin(test, train).sum()):
                notes.append(f"The training rows also hold the features of {counted(seen, 'test row')}.")
            return notes
        if self.duplicates:
            notes.append("Rows with equal features stay on one side of every split.")
        return (
            notes if self.table.continuous else notes + protocol.rare_classes(self.class_names, self.targets)
        )


def check_scores(scores: Collection[str], datasets: Collection[Data]) -> None:
    """Refuse a score that no data set uses."""
    if unused := [score for score in scores if all(score != data.score for data in datasets)]:
        raise InputError(
            f"No data set would be scored by {unused[0]!r}. Give one of {', '.join(CLASSIFICATION)} for "
            f"classes, and one of {', '.join(REGRESSION)} for a quantity."
        )


def _joined(train: Table, test: Table) -> Table:
    """The training rows and then the test rows, which must have the same features."""
    if differing := set(train.feature_names) ^ set(test.feature_names):
        raise InputError(
            f"Only one of the training and test rows has the feature {listed(sorted(differing))}."
        )
    left, right = (pd.DataFrame(table.X, columns=table.feature_names) for table in (train, test))
    texts = [name for name in left if left[name].dtype == "category"]
    if mixed := set(texts) ^ {name for name in right if right[name].dtype == "category"}:
        raise InputError(
            f"The feature {listed(sorted(map(str, mixed)))} holds numbers in one of the training and test "
            "rows, and text in the other. Correct the cells, or name it under text."
        )
    rows = pd.concat([left, right], ignore_index=True).astype(dict.fromkeys(texts, "category"))
    targets = [train.y, test.y]
    if (train.y.dtype.kind in "OU") != (test.y.dtype.kind in "OU"):  # one label made a file's numbers text
        targets = [labels.astype(str) for labels in targets]
    notes = [note for note in train.notes if not note.startswith("Duplicates")]  # they are counted afresh
    return replace(train, X=rows if texts else rows.to_numpy(), y=np.concatenate(targets), notes=notes)
