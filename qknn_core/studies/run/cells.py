"""Measure one cell: an arm on every split of one seed. Every command's scores come from here."""

from __future__ import annotations

import time
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from qknn_core.circuit.arrays import Floats, Indices
from qknn_core.execution import track
from qknn_core.progress import Progress
from qknn_core.studies.spec.metrics import score
from qknn_core.studies.spec.models import BASELINE, Options, build_model, final_step
from qknn_core.studies.spec.splits import Protocol
from qknn_core.studies.spec.study import Arm, Data, Record, digest

_TUNING = Protocol(folds=3)


@dataclass(frozen=True)
class Cell:
    arm: Arm
    data: Data
    protocol: Protocol
    seed: int

    @property
    def key(self) -> str:
        """Changes with anything that could change the result, the data's values included."""
        return digest(self.arm.fingerprint, self.data.fingerprint, asdict(self.protocol), self.seed)

    def measure(self) -> Record:
        """Each split's scores and costs, the summed confusion matrix, and the mean ROC curve."""
        splits, curves, methods = [], [], set()
        size: Record = {}
        confusion = np.zeros((len(self.data.class_names),) * 2, dtype=int)
        progress = Progress(f"splits of {self.arm.label}", len(self.protocol))
        for number, (train, test) in enumerate(self._splits()):
            start = time.perf_counter()
            with track() as spent:
                model, chosen = self._train(number, train)
                training_circuits = spent.circuits
                probabilities = self._predict(model, test)
            seconds = time.perf_counter() - start
            metrics, counts, curve = score(self.data.classes[test], probabilities)
            confusion += counts
            curves += [] if curve is None else [curve]
            methods |= spent.methods
            size = size or self._circuit_size(model, test)
            paid = {"device_seconds": spent.seconds, "dollars": spent.dollars}
            splits.append(
                {"seed": self.seed, "split": number, "train_rows": len(train), "test_rows": len(test)}
                | metrics
                | {name: getattr(spent, name) for name in ("circuits", "shots", "jobs", "oracle_calls")}
                | {"training_circuits": training_circuits, "seconds": seconds}
                | {name: amount for name, amount in paid.items() if amount is not None}
                | _savings(final_step(model), len(train), len(test))
                | ({"chosen": chosen} if self.arm.candidates else {})
            )
            progress.advance()
        roc = np.mean(curves, axis=0).round(5).tolist() if curves else None
        return {
            "splits": splits,
            "confusion": confusion.tolist(),
            "roc": roc,
            "methods": sorted(methods),
        } | size

    def rehearse(self) -> None:
        """Make the calls of `measure` that spend, for a plan."""
        if self.arm.model != BASELINE:
            for number, (train, test) in enumerate(self._splits()):
                self._predict(self._train(number, train)[0], test)

    def _splits(self) -> Any:
        return self.protocol.splits(self.data.classes, self.data.table.groups, self.seed)

    def _train(self, number: int, rows: Indices) -> tuple[Any, Options]:
        """A model that has seen only `rows`, in tuning too, and the options it was given."""
        rng = np.random.default_rng([self.seed, number, 1])
        seed = int(rng.integers(2**31))
        labels = _flipped(self.data.classes[rows], self.arm.flip_labels, len(self.data.class_names), rng)

        def accuracy(options: Options) -> int:
            hits = 0
            for inner, held in _TUNING.splits(labels, self.data.table.groups[rows], seed):
                model = self._fit(options, seed, rows[inner], labels[inner])
                hits += int(np.count_nonzero(self._predict(model, rows[held]).argmax(axis=1) == labels[held]))
            return hits

        settings = self.arm.settings
        best = max(settings, key=accuracy) if len(settings) > 1 else settings[0]
        return self._fit(best, seed, rows, labels), best

    def _fit(self, options: Options, seed: int, rows: Indices, labels: Indices) -> Any:
        table = self.data.table
        return build_model(self.arm.model, options, seed, table).fit(table.take(rows), labels)

    def _predict(self, model: Any, rows: Indices) -> Floats:
        """Probabilities of every class, even one that the training rows lacked."""
        probabilities = np.zeros((len(rows), len(self.data.class_names)))
        probabilities[:, model.classes_] = model.predict_proba(self.data.table.take(rows))
        return probabilities

    def _circuit_size(self, model: Any, test: Indices) -> Record:
        if self.arm.model == BASELINE:
            return {}
        row = self.data.table.take(test[:1])
        plan = final_step(model).plan(row if final_step(model) is model else model[:-1].transform(row))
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
