"""What a study compares: arms, each with its baseline, on data sets and splits."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.metadata import version
from typing import Any

import numpy as np

from qknn_core.circuit.arrays import Indices
from qknn_core.errors import InputError
from qknn_core.interfaces import Plugin
from qknn_core.registry import HOOKS
from qknn_core.studies.spec.baseline import matching_candidates, shared_options
from qknn_core.studies.spec.models import BASELINE, resolved, selection
from qknn_core.studies.spec.splits import Protocol
from qknn_core.tables import Table

Record = dict[str, Any]

FIGURES = ("accuracy", "noise", "confusion", "roc", "balls", "circuits")

_VERSION = version("qknn")
_TITLES = {"qknn": "QKNN", "qgbknn": "QGBkNN", "qnn": "QNN", BASELINE: "Classical k-NN"}
_PHRASES = {
    "neighbors": "k={}",
    "shots": "{} shots",
    "select": "{} features",
    "states": "on density matrices",
    "preprocess": "rows as for {}",
    "flip_labels": "{:.0%} of labels flipped",
} | {kind.kind: "{}" for kind in HOOKS}


def digest(*parts: Any) -> str:
    """A short hash of JSON values and plugins."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=_as_json).encode()).hexdigest()[:16]


def _as_json(value: Any) -> Any:
    if isinstance(value, Plugin):
        return [value.name, value.get_params(deep=False)]
    return getattr(value, "__qualname__", None) or repr(value)  # a function's repr differs between runs


@dataclass(frozen=True)
class Data:
    """A table with its classes numbered from 0."""

    table: Table
    class_names: list[str]
    classes: Indices

    @classmethod
    def of(cls, table: Table) -> Data:
        """Number the classes of `table`, which needs at least two."""
        table.require_classes()
        names, classes = np.unique(table.y, return_inverse=True)
        if len(names) < 2:
            raise InputError(
                f"The target {table.target!r} has one class, and a comparison needs two or more."
            )
        return cls(table, [str(name) for name in names], classes)

    @cached_property
    def duplicates(self) -> int:
        return len(self.classes) - len(np.unique(self.table.groups))

    @cached_property
    def fingerprint(self) -> str:
        X: Any = self.table.X
        content = X.tobytes() if isinstance(X, np.ndarray) else X.to_csv(index=False).encode()
        return hashlib.sha256(content + self.classes.astype("<i8").tobytes()).hexdigest()


@dataclass(frozen=True)
class Arm:
    """One model with its settings on one data set.

    `candidates` are the complete sets of options that tuning chooses from. `flip_labels` is the share of
    training labels made wrong. `noise_level` places the arm on a noise curve.
    """

    dataset: str
    model: str
    options: dict[str, Any]
    label: str
    candidates: list[dict[str, Any]] = field(default_factory=list)
    flip_labels: float = 0.0
    noise_level: float | None = None

    @property
    def settings(self) -> list[dict[str, Any]]:
        return self.candidates or [self.options]

    @cached_property
    def id(self) -> str:
        """Equal for arms that measure the same thing, whatever their labels."""
        settings = [shared_options(BASELINE, s) if self.model == BASELINE else s for s in self.settings]
        return digest(self.dataset, self.model, settings, self.flip_labels)

    @cached_property
    def fingerprint(self) -> str:
        """Changes with any default, and with qknn's version, since not all behaviour has an option."""
        return digest(self.id, _VERSION, [resolved(self.model, options) for options in self.settings])

    def baseline(self) -> Arm | None:
        """Classical k-NN with the same preprocessing, labels and amount of tuning."""
        if self.model == BASELINE:
            return None
        candidates = matching_candidates(self.model, self.candidates) if self.candidates else []
        options = shared_options(self.model, self.options)
        label = label_for(BASELINE, options | {"flip_labels": self.flip_labels}, tuned=len(candidates))
        return replace(
            self, model=BASELINE, options=options, label=label, candidates=candidates, noise_level=None
        )


def label_for(model: str, shown: dict[str, Any], title: str | None = None, tuned: int = 0) -> str:
    """Such as "QKNN (zz, 1024 shots)"."""
    details = [
        f"no {option}" if value == "none" else "exact" if value == "exact" else _phrase(option, value)
        for option, value in shown.items()
        if option != "flip_labels" or value
    ]
    if tuned > 1:
        details.append(f"best of {tuned}")
    title = title or _TITLES.get(model, model)
    return f"{title} ({', '.join(details)})" if details else title


def _phrase(option: str, value: Any) -> str:
    if option == "learn":
        return "learned" if value else "not learned"
    return _PHRASES.get(option, option + "={}").format(value)


def with_baselines(arms: Iterable[Arm], data: dict[str, Data]) -> list[Arm]:
    """The distinct arms, then the baselines that are not among them."""
    distinct: dict[str, Arm] = {}
    given = [_without_idle_selection(arm, data.get(arm.dataset)) for arm in arms]
    for arm in (*given, *filter(None, (arm.baseline() for arm in given))):
        distinct.setdefault(arm.id, arm)
    return list(distinct.values())


def _without_idle_selection(arm: Arm, data: Data | None) -> Arm:
    """Drop a model's default selection where it would keep every feature, so that no label claims one."""
    select = selection(arm.model, arm.options)
    if data is None or data.table.needs_encoding or any("select" in options for options in arm.settings):
        return arm
    if isinstance(select, str) or select < len(data.table.feature_names):
        return arm
    every = {"select": "all"}
    return replace(
        arm, options=arm.options | every, candidates=[options | every for options in arm.candidates]
    )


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

    def __post_init__(self) -> None:
        for data in self.data.values():
            self.protocol.check(data.table.groups)

    @property
    def backends(self) -> list[str]:
        return sorted({arm.options.get("backend", "native") for arm in self.arms})

    def notes(self, dataset: str) -> list[str]:
        """What a reader should know of a data set and its splits."""
        data = self.data[dataset]
        together = ["Rows with equal features stay on one side of every split."] if data.duplicates else []
        return [*data.table.notes, *together, *self.protocol.rare_classes(data.class_names, data.classes)]
