"""Fit an arm on some rows, and choose among its settings without measuring anything twice."""

from __future__ import annotations

import copy
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC

from qknn_core.circuit.arrays import Array, Indices
from qknn_core.estimators.kernel import QuantumKernel
from qknn_core.execution.accounting.plan import is_planning
from qknn_core.studies.spec.data import Data
from qknn_core.studies.spec.identity import digest
from qknn_core.studies.spec.metrics import Prediction, merit
from qknn_core.studies.spec.models import build_parts, quantum_parts
from qknn_core.studies.spec.preparation import Options, Steps
from qknn_core.studies.spec.splits import TUNING, strata_of
from qknn_core.studies.spec.study import Arm

# Settings that differ in these alone are judged on the same measurements.
_AFTER_MEASURING = {"qknn": ("neighbors", "weights", "class_weight"), "qsvc": ("C",)}
_SHOTS_ON_A_DEVICE = 1024


class Fitted(NamedTuple):
    """An estimator, the steps that prepare its rows, and the options that it was given."""

    preparation: Pipeline
    estimator: Any
    options: Options


@dataclass(frozen=True)
class Learner:
    """An arm under one seed. `as_on_device` gives an exact model shots, for a plan to count its circuits."""

    arm: Arm
    data: Data
    seed: int
    as_on_device: bool = False

    def fit(self, rows: Indices, targets: Array) -> Fitted:
        """A model that has seen only `rows`, in tuning too."""
        families, settings = self._families(), self.arm.settings
        only_c = len(families) == 1 and self._penalties(families[0])
        best = settings[0] if only_c or len(settings) == 1 else self._best(rows, targets)
        penalties = self._penalties(next(f for f in families if any(best is options for options in f)))
        if penalties and (only_c or best.get("learn")):
            # QSVC chooses among them on the one matrix that it measures anyway.
            fitted = self._fit(best, rows, targets, C=penalties)
            return fitted._replace(options={**best, "C": fitted.estimator.C_})
        return self._fit(best, rows, targets)

    def predict(self, fitted: Fitted, rows: Indices) -> Prediction:
        return self._predict(fitted.estimator, fitted.preparation.transform(self.data.table.take(rows)))

    def _parts(self, options: Options) -> tuple[Steps, Any]:
        steps, estimator = build_parts(self.arm.model, options, self.seed, self.data.table, self.data.score)
        for part in quantum_parts(estimator) if self.as_on_device else ():
            part.shots = _SHOTS_ON_A_DEVICE
            if getattr(part, "search", None) == "auto":
                part.set_params(search="exhaustive")
        return steps, estimator

    def _fit(self, options: Options, rows: Indices, targets: Array, **changed: Any) -> Fitted:
        steps, estimator = self._parts(options)
        preparation = _pipeline(steps)
        X = preparation.fit_transform(self.data.table.take(rows), targets)
        return Fitted(preparation, estimator.set_params(**changed).fit(X, self._labelled(targets)), options)

    @property
    def _labels(self) -> Array | None:
        """A user's estimator gets the classes by name, as its `class_weight` may know them."""
        return None if isinstance(self.arm.model, str) or self.data.table.continuous else self.data.labels

    def _labelled(self, targets: Array) -> Array:
        return targets if self._labels is None else self._labels[targets]

    def _predict(self, estimator: Any, X: Any) -> Prediction:
        found = Prediction.of(estimator, X, len(self.data.labels), self._labels)
        if self._labels is None or found.evidence is None or self.arm.backends:
            return found
        # Its own rule may be other than the likeliest class, and asking again is free.
        return found._replace(values=np.searchsorted(self._labels, estimator.predict(X)))

    def _families(self) -> list[list[Options]]:
        """The settings, in groups that can share their measurements."""
        free = _AFTER_MEASURING.get(self.arm.model, ()) if isinstance(self.arm.model, str) else ()
        families: dict[str, list[Options]] = defaultdict(list)
        for options in self.arm.settings:
            families[digest({name: value for name, value in options.items() if name not in free})].append(
                options
            )
        return list(families.values())

    @staticmethod
    def _penalties(family: list[Options]) -> list[float]:
        """The values of C, if there are several and all are numbers."""
        values = [options.get("C", "auto") for options in family]
        return values if len(values) > 1 and "auto" not in values else []

    def _best(self, rows: Indices, targets: Array) -> Options:
        """The setting with the best score over the inner folds. Of equals, and in a plan, the first."""
        table, found, truth = self.data.table, defaultdict(list), []
        for inner, held in TUNING.splits(strata_of(targets, table.continuous), table.groups[rows], self.seed):
            truth.append(targets[held])
            prepared = {}
            for family in self._families():
                steps, estimator = self._parts(family[0])
                if (key := digest(steps)) not in prepared:
                    preparation = _pipeline(steps)
                    X = preparation.fit_transform(table.take(rows[inner]), targets[inner])
                    prepared[key] = X, preparation.transform(table.take(rows[held]))
                X, queries = prepared[key]
                predictions = self._try(family, estimator, X, self._labelled(targets[inner]), queries)
                for options, prediction in zip(family, predictions, strict=True):
                    found[id(options)].append(prediction)
        if is_planning():
            return self.arm.settings[0]
        return max(
            self.arm.settings,
            key=lambda options: merit(
                self.data.score, np.concatenate(truth), Prediction.joined(found[id(options)])
            ),
        )

    def _try(self, family: list[Options], first: Any, X: Any, y: Array, queries: Any) -> Iterator[Prediction]:
        """Each setting's prediction. `first` is the estimator of the first."""
        if len(family) > 1 and self.arm.model == "qknn":
            votes = [self._parts(options)[1].get_params(deep=False) for options in family]
            first.set_params(n_neighbors=max(vote["n_neighbors"] for vote in votes))
            nearest = first.fit(X, y).kneighbors(queries)
            for vote in votes:
                yield self._predict(copy.copy(first).set_params(**vote), nearest)
        elif self._penalties(family) and first.learn:  # it learns its kernel and C together
            first.set_params(C=self._penalties(family))
            yield from [self._predict(first.fit(X, y), queries)] * len(family)
        elif self._penalties(family):
            shared = first.get_params(deep=False)
            kernel = QuantumKernel(**{name: shared[name] for name in QuantumKernel().get_params()})
            matrix, fidelities = kernel.fit_transform(X, y), kernel.transform(queries)
            for penalty in self._penalties(family):
                machine = SVC(C=penalty, kernel="precomputed", class_weight=first.class_weight)
                blank = Prediction(np.zeros(len(queries), dtype=int), None)
                yield blank if is_planning() else self._predict(machine.fit(matrix, y), fidelities)
        else:
            for estimator in (first, *(self._parts(options)[1] for options in family[1:])):
                yield self._predict(estimator.fit(X, y), queries)


def _pipeline(steps: Steps) -> Pipeline:
    return Pipeline(steps or [("as given", "passthrough")])
