"""What a study compares: arms, each with its baseline, on data sets and splits."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from typing import Any

from qknn_core.errors import InputError
from qknn_core.registry import HOOKS
from qknn_core.studies.spec.baseline import distinct, matching_candidates, shared_features, shared_options
from qknn_core.studies.spec.data import Data
from qknn_core.studies.spec.identity import digest, shown
from qknn_core.studies.spec.models import (
    BASELINE,
    CLASSICAL,
    Model,
    build_parts,
    configured,
    quantum_parts,
    resolved,
)
from qknn_core.studies.spec.splits import Protocol

Record = dict[str, Any]

FIGURES = ("accuracy", "noise", "learning", "confusion", "roc", "predictions", "balls", "circuits")

_VERSION = version("qknn")
# An SVM's training grows at least with the square of its rows.
_MOST_SVM_ROWS, _MOST_SVM_CELLS = 10_000, 2_000_000
_TITLES = {
    "qknn": "QKNN",
    "qgbknn": "QGBkNN",
    "qnn": "QNN",
    "qsvc": "QSVC",
    BASELINE: "Classical k-NN",
    "svm": "RBF SVM",
    "forest": "Random forest",
    "majority": "Majority class",
}
_PHRASES = {
    "neighbors": "k={}",
    "shots": "{} shots",
    "select": "{} features",
    "pca": "PCA to {}",
    "states": "on density matrices",
    "preprocess": "rows as for {}",
    "flip_labels": "{:.0%} of labels flipped",
} | {kind.kind: "{}" for kind in HOOKS}


@dataclass(frozen=True)
class Arm:
    """One model with its settings on one data set.

    `candidates` are the complete sets of options that tuning chooses from. `flip_labels` is the share of
    training labels made wrong. `noise_level` and `train_size` place the arm on a curve.
    """

    dataset: str
    model: Model
    options: dict[str, Any]
    label: str
    candidates: list[dict[str, Any]] = field(default_factory=list)
    flip_labels: float = 0.0
    noise_level: float | None = None
    train_size: int | None = None

    @property
    def settings(self) -> list[dict[str, Any]]:
        return self.candidates or [self.options]

    @property
    def is_baseline(self) -> bool:
        """Whether it is one of the named classical models, which others are tested against."""
        return isinstance(self.model, str) and self.model in CLASSICAL

    @cached_property
    def backends(self) -> list[Any]:
        """Where its circuits run; none for a classical model."""
        estimators = (configured(self.model, options) for options in self.settings)
        return [part.backend for estimator in estimators for part in quantum_parts(estimator)]

    @cached_property
    def id(self) -> str:
        """Equal for arms that measure the same thing, whatever their labels."""
        settings = [shared_options(BASELINE, s) if self.model == BASELINE else s for s in self.settings]
        return digest(self.dataset, self.model, settings, self.flip_labels, self.train_size)

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any default, and with qknn's version, since not all behaviour has an option."""
        return digest(self.id, _VERSION, [resolved(self.model, options) for options in self.settings])

    def baseline(self) -> Arm | None:
        """Classical k-NN with the same preprocessing, labels and amount of tuning."""
        if self.is_baseline:
            return None
        candidates = matching_candidates(self.model, self.candidates) if self.candidates else []
        return self._rival(BASELINE, shared_options(self.model, self.options), candidates)

    def svm(self) -> Arm:
        """A tuned RBF SVM on the same features and labels."""
        features = distinct([shared_features(options) for options in self.settings])
        shared = shared_features(self.options) if len(features) > 1 else features[0]
        return self._rival("svm", shared, features if len(features) > 1 else [], "Tuned RBF SVM")

    def majority(self, data: Data) -> Arm:
        """What ignoring the features scores."""
        title = "Mean target" if data.table.continuous else ""
        return replace(self._rival("majority", {}, [], title), train_size=None)

    def _rival(self, model: str, options: Record, candidates: list[Record], title: str = "") -> Arm:
        label = label_for(model, options | {"flip_labels": self.flip_labels}, title, len(candidates))
        return replace(
            self, model=model, options=options, label=label, candidates=candidates, noise_level=None
        )


def label_for(model: Model, options: dict[str, Any], title: str | None = None, tuned: int = 0) -> str:
    """Such as "QKNN (zz, 1024 shots)"."""
    details = [
        _phrase(name, shown(value)) for name, value in options.items() if name != "flip_labels" or value
    ]
    if tuned > 1:
        details.append(f"best of {tuned}")
    title = title or title_of(model)
    return f"{title} ({', '.join(details)})" if details else title


def title_of(model: Model) -> str:
    name: str = shown(model)
    return _TITLES.get(name, name)


def _phrase(option: str, value: Any) -> str:
    if option == "learn":
        return "learned" if value else "not learned"
    if value in ("none", "exact"):
        return f"no {option}" if value == "none" else "exact"
    return _PHRASES.get(option, option.rpartition("__")[2] + "={}").format(value)


def with_baselines(arms: list[Arm]) -> list[Arm]:
    """The distinct arms, then the baselines that are not among them."""
    return list(_by_id([*arms, *filter(None, (arm.baseline() for arm in arms))]).values())


def _by_id(arms: Iterable[Arm]) -> dict[str, Arm]:
    first: dict[str, Arm] = {}
    for arm in arms:
        first.setdefault(arm.id, arm)
    return first


@dataclass(frozen=True)
class Study:
    """Every arm is measured once per seed, which fixes its splits and its shots. That is one cell."""

    title: str
    data: dict[str, Data]
    arms: list[Arm]
    protocol: Protocol = field(default_factory=Protocol)
    seeds: tuple[int, ...] = (0,)
    description: str = ""
    figures: tuple[str, ...] = FIGURES
    published: list[dict[str, Any]] = field(default_factory=list)
    unavailable: dict[str, str] = field(default_factory=dict)
    with_references: bool = True

    def __post_init__(self) -> None:
        for data in self.data.values():
            if not data.test_rows:
                self.protocol.check(data.table.groups)
        for arm in self.arms:
            self._check(arm, self.data[arm.dataset])

    @cached_property
    def references(self) -> list[Arm]:
        """The tuned SVMs and majority classes that stand beside the arms, and are not among them."""
        tested = [arm for arm in self.arms if self.with_references and not arm.is_baseline]
        svms = [arm.svm() for arm in tested if not self._svm_is_slow(arm)]
        found = _by_id([*svms, *(arm.majority(self.data[arm.dataset]) for arm in tested)])
        own = {arm.id for arm in self.arms}
        return [arm for arm in found.values() if arm.id not in own]

    @property
    def backends(self) -> list[Any]:
        return list({digest(backend): backend for arm in self.arms for backend in arm.backends}.values())

    def notes(self, dataset: str) -> list[str]:
        """What a reader should know of a data set, its splits and its baselines."""
        notes = self.data[dataset].notes(self.protocol)
        tested = [arm for arm in self.arms if arm.dataset == dataset and not arm.is_baseline]
        if self.with_references and any(map(self._svm_is_slow, tested)):
            notes.append(
                f"The tuned SVM is skipped as slow beyond {_MOST_SVM_ROWS:,} rows or {_MOST_SVM_CELLS:,} "
                "cells. To wait for it, add the model svm to a study's grid."
            )
        return notes

    def _svm_is_slow(self, arm: Arm) -> bool:
        data, pca = self.data[arm.dataset], arm.options.get("pca")
        rows = arm.train_size or len(data.targets) - data.test_rows
        width = pca if isinstance(pca, int) else len(data.table.feature_names)
        return rows > _MOST_SVM_ROWS or rows * width > _MOST_SVM_CELLS

    def _check(self, arm: Arm, data: Data) -> None:
        """Refuse an arm that its data set cannot serve."""
        if arm.flip_labels:
            data.table.require_classes()
        for options in arm.settings:
            build_parts(arm.model, options, None, data.table, data.score)
        if arm.train_size:
            rows = min(len(train) for seed in self.seeds for train, _ in data.splits(self.protocol, seed))
            if arm.train_size > rows:
                raise InputError(
                    f"train_size must be at most the {rows:,} training rows of {arm.dataset}, "
                    f"got {arm.train_size:,}."
                )
