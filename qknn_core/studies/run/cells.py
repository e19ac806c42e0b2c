"""Measure one cell: an arm on every split of one seed. Every command's scores come from here."""

from __future__ import annotations

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import partial
from typing import Any

import numpy as np
from joblib import parallel_config

from qknn_core.circuit.arrays import Array, Indices
from qknn_core.errors import InputError
from qknn_core.estimators.resolution import without_resolution_warnings
from qknn_core.execution import track
from qknn_core.execution.accounting.plan import DryRun
from qknn_core.progress import Progress
from qknn_core.studies.run.tuning import Fitted, Learner
from qknn_core.studies.spec.data import Data
from qknn_core.studies.spec.identity import digest, shown_options
from qknn_core.studies.spec.metrics import Prediction, score, score_quantities
from qknn_core.studies.spec.splits import Protocol, stratified_sample
from qknn_core.studies.spec.study import Arm, Record

_TEST_PARTS = 10
_MOST_POINTS = 400


@dataclass(frozen=True)
class Cell:
    arm: Arm
    data: Data
    protocol: Protocol
    seed: int

    @property
    def key(self) -> str:
        """Changes with anything that could change the result, the data's values included."""
        tuned_for = self.data.score if self.arm.candidates or self.arm.model == "svm" else None
        return digest(
            self.arm.fingerprint, self.data.fingerprint, asdict(self.protocol), self.seed, tuned_for
        )

    def measure(self) -> Record:
        """Each split's scores and costs; and the confusion matrix and ROC curve, or some predictions."""
        splits, pictures, methods = [], [], set()
        size: Record = {}
        pairs = list(self.data.splits(self.protocol, self.seed))
        progress = Progress(f"splits of {self.arm.label}", len(pairs))
        for number, (train, test) in enumerate(pairs):
            start = time.perf_counter()
            with track() as spent:
                learner, fitted = self._train(number, train)
                training_circuits = spent.circuits
                found = learner.predict(fitted, test)
            seconds = time.perf_counter() - start
            truth, train_rows = self.data.targets[test], self.arm.train_size or len(train)
            metrics, *picture = self._score(truth, found)
            pictures.append(picture)
            methods |= spent.methods
            if self.arm.backends and not number:
                size = _circuit_size(partial(learner.predict, fitted, test[:1]))
                size |= {} if spent.shots else self._device_circuits(train, test, len(pairs))
            paid = {"device_seconds": spent.seconds, "dollars": spent.dollars}
            splits.append(
                {"seed": self.seed, "split": number, "train_rows": train_rows, "test_rows": len(test)}
                | metrics
                | {name: getattr(spent, name) for name in ("circuits", "shots", "jobs", "oracle_calls")}
                | {"training_circuits": training_circuits, "seconds": seconds}
                | {name: amount for name, amount in paid.items() if amount is not None}
                | _savings(fitted.estimator, train_rows, len(test))
                | ({"chosen": shown_options(fitted.options)} if self.arm.candidates else {})
            )
            progress.advance()
        parts = {"parts": self._parts(test, found)} if self.data.test_rows else {}
        return {"splits": splits, "methods": sorted(methods)} | self._pictures(pictures) | size | parts

    def rehearse(self) -> None:
        """Make the calls of `measure` that spend, for a plan."""
        if self.arm.backends:
            for number, (train, test) in enumerate(self.data.splits(self.protocol, self.seed)):
                self._rehearse(number, train, test)

    def _rehearse(self, number: int, train: Indices, test: Indices, as_on_device: bool = False) -> None:
        learner, fitted = self._train(number, train, as_on_device)
        learner.predict(fitted, test)

    def _train(self, number: int, rows: Indices, as_on_device: bool = False) -> tuple[Learner, Fitted]:
        rng = np.random.default_rng([self.seed, number, 1])
        learner = Learner(self.arm, self.data, int(rng.integers(2**31)), as_on_device)
        if self.arm.train_size:
            rows = rows[stratified_sample(self.data.strata[rows], self.arm.train_size, rng)]
        targets = self.data.targets[rows]
        if self.arm.flip_labels:
            targets = _flipped(targets, self.arm.flip_labels, len(self.data.labels), rng)
        return learner, learner.fit(rows, targets)

    def _score(self, truth: Array, found: Prediction) -> tuple[Record, Any, Any]:
        """The metrics, with the confusion matrix and ROC curve, or with the true and predicted values."""
        if self.data.table.continuous:
            return score_quantities(truth, found.values), truth, found.values
        return score(truth, found, len(self.data.labels))

    def _pictures(self, by_split: list[Any]) -> Record:
        first, second = zip(*by_split, strict=True)
        if self.data.table.continuous:
            points = np.column_stack([np.concatenate(first), np.concatenate(second)])
            points = points[: len(self.data.targets)]  # later rounds hold the same rows
            return {"predictions": np.random.default_rng(0).permutation(points)[:_MOST_POINTS].tolist()}
        curves = [curve for curve in second if curve is not None]
        roc = np.mean(curves, axis=0).round(5).tolist() if curves else None
        return {"confusion": np.sum(first, axis=0).tolist(), "roc": roc}

    def _parts(self, test: Indices, found: Prediction) -> list[Record]:
        """The scores on disjoint parts of a fixed test set, whose spread gives intervals and tests."""
        strata, groups = self.data.strata[test], self.data.table.groups[test]
        if (count := min(_TEST_PARTS, len(np.unique(groups)) // 3)) < 2:
            return []
        parts = (rows for _, rows in Protocol(count).splits(strata, groups, 0))
        return [self._score(self.data.targets[test[rows]], found.take(rows))[0] for rows in parts]

    def _device_circuits(self, train: Indices, test: Indices, splits: int) -> Record:
        """What an exact run would take on a device, judging by one split."""
        with suppress(InputError), without_resolution_warnings():  # some models cannot run with shots
            planned = _planned(partial(self._rehearse, 0, train, test, as_on_device=True))
            return {"device_circuits": planned.usage.circuits * splits}
        return {}


def _planned(work: Callable[[], object]) -> DryRun:
    with parallel_config(backend="sequential"):  # a user's estimator may start workers, which see no plan
        return DryRun().of(work)


def _circuit_size(predict: Callable[[], object]) -> Record:
    plan = _planned(predict).plan()
    return {"qubits": plan.qubits, "depth": plan.depth, "two_qubit_gates": plan.two_qubit_gates}


def _flipped(labels: Indices, share: float, n_classes: int, rng: np.random.Generator) -> Indices:
    wrong = rng.choice(len(labels), round(share * len(labels)), replace=False)
    flipped = labels.copy()
    flipped[wrong] = (labels[wrong] + rng.integers(1, n_classes, len(wrong))) % n_classes
    return flipped


def _savings(estimator: Any, train_rows: int, test_rows: int) -> Record:
    """The balls, and the test circuits that they spare against comparing with every training row."""
    if not hasattr(estimator, "balls_"):
        return {}
    balls = len(estimator.balls_.centers_)
    return {"balls": balls, "circuits_saved": (train_rows - balls) * test_rows * estimator.distance_.pairwise}
