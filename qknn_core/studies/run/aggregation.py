"""From finished cells to results: means, intervals, and tests against the baselines."""

from __future__ import annotations

import platform
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from functools import cache, cached_property
from importlib.metadata import packages_distributions, version
from typing import Any, NamedTuple

import numpy as np
import scipy
import sklearn

from qknn_core.interfaces import Backend
from qknn_core.registry import resolve
from qknn_core.studies.results import FORMAT, Results
from qknn_core.studies.run.statistics import ALPHA, TIE_MARGIN, accuracy_interval, holm, interval, paired_test
from qknn_core.studies.spec.data import Data
from qknn_core.studies.spec.identity import shown, shown_options
from qknn_core.studies.spec.metrics import ERRORS, FALSE_POSITIVE_RATES, REGRESSION
from qknn_core.studies.spec.study import Arm, Record, Study

_TOTALS = ("circuits", "training_circuits", "circuits_saved", "shots", "jobs", "oracle_calls", "seconds")
_TOTALS_ON_DEVICES = ("device_seconds", "dollars")
_BOUNDS = {"r2": (-np.inf, 1.0)} | dict.fromkeys(ERRORS, (0.0, np.inf))


def versions(arm: Arm) -> dict[str, str]:
    """What measured an arm: Python, qknn, its numerical libraries, and the SDK of the backend."""
    return _versions(tuple(dict.fromkeys(m for each in arm.backends for m in resolve(Backend, each).modules)))


@cache
def _versions(sdk_modules: tuple[str, ...]) -> dict[str, str]:
    providers = packages_distributions() if sdk_modules else {}
    packages = ["qknn", *(name for module in sdk_modules for name in providers.get(module, ()))]
    libraries = {"numpy": np.__version__, "scipy": scipy.__version__, "scikit-learn": sklearn.__version__}
    return {"python": platform.python_version()} | libraries | {name: version(name) for name in packages}


def collect(study: Study, cells: dict[str, list[Record]], failures: list[Record]) -> Results:
    """Average each arm's finished cells, and test it against its baselines on the splits that both have."""
    measured = [arm for arm in (*study.arms, *study.references) if cells.get(arm.id)]
    scores = {arm.id: _Scores(study.data[arm.dataset], cells[arm.id]) for arm in measured}
    arms = {arm.id: _aggregated(arm, scores[arm.id]) for arm in measured}
    tested = [arm for arm in measured if not arm.is_baseline]
    # Each kind of baseline is its own family, so that adding one changes no verdict against the other.
    for prefix, rival_of in (("", Arm.baseline), ("svm_", Arm.svm)):
        family = []
        for arm in tested:
            if (rival := rival_of(arm)) and rival.id in arms:
                arms[arm.id][f"{prefix}baseline"] = rival.id
                if test := scores[arm.id].against(scores[rival.id]):
                    family.append((arms[arm.id], test, study.data[arm.dataset]))
        _judge(family, prefix)
    for arm in tested:
        if "better" in (arms[arm.id].get("verdict"), arms[arm.id].get("svm_verdict")):
            rivals = (other for other in measured if _is_rival(other, arm))
            unbeaten = [other.id for other in rivals if not _beats(scores[arm.id], scores[other.id])]
            arms[arm.id]["not_beaten"] = unbeaten
    document = {
        "format": FORMAT,
        "title": study.title,
        "description": study.description,
        "protocol": asdict(study.protocol) | {"text": study.protocol.describe(len(study.seeds))},
        "seeds": list(study.seeds),
        "datasets": {name: _facts(study, name) for name in study.data},
        "results": [arms[arm.id] for arm in study.arms if arm.id in arms],
        "references": [arms[arm.id] for arm in study.references if arm.id in arms],
        "false_positive_rates": FALSE_POSITIVE_RATES.round(5).tolist(),
        "figures": list(study.figures),
        "published": study.published,
        "unavailable": study.unavailable,
        "failures": failures,
    }
    return Results(document, study.data)


class _Test(NamedTuple):
    """A difference in the data set's score. A single split gives no interval and no p."""

    difference: float
    interval: tuple[float, float] | None = None
    p: float | None = None


@dataclass
class _Scores:
    """An arm's finished cells, as samples of each score."""

    data: Data
    cells: list[Record]

    @cached_property
    def splits(self) -> list[Record]:
        return [split for cell in self.cells for split in cell["splits"]]

    def mean(self, metric: str) -> float | None:
        return float(values.mean()) if len(values := _column(self.splits, metric)) else None

    def samples(self, metric: str) -> dict[Any, float]:
        """By seed and split. Seeds share a fixed test set, so there they are by its parts."""
        if not self.data.test_rows:
            return {(s["seed"], s["split"]): s[metric] for s in self.splits if s[metric] is not None}
        by_part = enumerate(zip(*(cell["parts"] for cell in self.cells), strict=True))
        means = {n: values.mean() for n, parts in by_part if len(values := _column(parts, metric))}
        whole = self.mean(metric) or 0.0
        shift = whole - np.mean(list(means.values())) if means else 0.0
        return {part: float(value + shift) for part, value in means.items()} or {0: whole}

    @property
    def overlap(self) -> float:
        """Test rows for each row that could be trained on. Parts of a fixed test set share nothing."""
        tested = _column(self.splits, "test_rows").mean()
        return 0.0 if self.data.test_rows else float(tested / (len(self.data.targets) - tested))

    def worth(self, metric: str) -> float:
        """What a row counts for in a score's precision. In a mean over classes, the rare ones set it."""
        counts = np.unique(self.data.strata[-self.data.test_rows :], return_counts=True)[1]
        return 1.0 if metric == "accuracy" else float(1 / (counts.mean() * (1 / counts).mean()))

    def interval(self, metric: str) -> tuple[float, float] | None:
        if self.mean(metric) is None:
            return None
        values = np.array(list(self.samples(metric).values()))
        if metric not in ("accuracy", "balanced_accuracy"):
            return interval(values, self.overlap, _BOUNDS.get(metric, (0.0, 1.0)))
        rows = min(self.data.test_rows or len(self.data.targets), _column(self.splits, "test_rows").sum())
        return accuracy_interval(values, self.overlap, rows * self.worth(metric))

    def against(self, other: _Scores) -> _Test | None:
        metric = self.data.score
        if None in (self.mean(metric), other.mean(metric)):
            return None
        ours, theirs = self.samples(metric), other.samples(metric)
        differences = np.array([ours[key] - theirs[key] for key in ours if key in theirs])
        if not len(differences):
            return None
        rows = self.data.test_rows / len(differences) or _column(self.splits, "test_rows").mean()
        if metric in REGRESSION:  # or rounding could pass for a steady gain
            differences[np.abs(differences) < 1e-9 * _unit(self.data)] = 0
        test = paired_test(
            differences, self.overlap, None if metric in REGRESSION else rows * self.worth(metric)
        )
        difference = float(differences.mean())
        return _Test(difference if metric in ERRORS else round(difference, 12) + 0.0, *(test or ()))


def _unit(data: Data) -> float:
    return float(data.targets.std()) if data.score in ERRORS else 1.0


def _is_gain(test: _Test, data: Data) -> bool:
    return test.difference < 0 if data.score in ERRORS else test.difference > 0


def _judge(family: list[tuple[Record, _Test, Data]], prefix: str) -> None:
    """Write each test into its arm, with the p-values adjusted together."""
    adjusted = iter(holm([test.p for _, test, _ in family if test.p is not None]))
    for arm, test, data in family:
        arm[f"{prefix}difference"] = test.difference
        if test.p is None or test.interval is None:
            continue
        if (p := next(adjusted)) < ALPHA:
            verdict = "better" if _is_gain(test, data) else "worse"
        else:
            is_close = max(map(abs, test.interval)) <= TIE_MARGIN * _unit(data)
            verdict = "within chance" if is_close and test.p >= ALPHA else "inconclusive"
        arm["intervals"][f"{prefix}difference"] = list(test.interval)
        arm |= {f"{prefix}p_value": test.p, f"{prefix}p_adjusted": p, f"{prefix}verdict": verdict}


def _is_rival(other: Arm, arm: Arm) -> bool:
    """Whether `other` is a classical model that learns from the same rows, or needs none."""
    same_rows = (other.dataset, other.flip_labels) == (arm.dataset, arm.flip_labels)
    same_size = other.train_size == arm.train_size or other.model == "majority"
    return other is not arm and not other.backends and same_rows and same_size


def _beats(ours: _Scores, theirs: _Scores) -> bool:
    test = ours.against(theirs)
    return test is not None and test.p is not None and test.p < ALPHA and _is_gain(test, ours.data)


def _facts(study: Study, name: str) -> Record:
    data = study.data[name]
    return {
        "rows": len(data.targets),
        "features": list(data.table.feature_names),
        "target": data.table.target,
        "classes": data.class_names,
        "uneven": data.uneven,
        "fixed_test_rows": data.test_rows,
        "duplicate_rows": data.duplicates,
        "notes": study.notes(name),
    }


def _column(splits: Iterable[Record], name: str) -> Any:
    return np.array([split[name] for split in splits if split.get(name) is not None])


def _aggregated(arm: Arm, scores: _Scores) -> Record:
    splits, cells, metrics, baseline = scores.splits, scores.cells, scores.data.metrics, arm.baseline()
    curves = [cell["roc"] for cell in cells if cell.get("roc")]
    on_device = _column(cells, "device_circuits")
    return (
        {"id": arm.id, **{field.name: getattr(arm, field.name) for field in fields(arm)}}
        | {"model": shown(arm.model), "options": shown_options(arm.options)}
        | {"candidates": [shown_options(options) for options in arm.candidates]}
        | {"baseline": baseline and baseline.id, "quantum": bool(arm.backends), "score": scores.data.score}
        | {name: scores.mean(name) for name in (*metrics, "balls") if name in splits[0]}
        | {name: _column(splits, name).sum().item() for name in _TOTALS if name in splits[0]}
        | {name: float(paid.sum()) for name in _TOTALS_ON_DEVICES if len(paid := _column(splits, name))}
        | ({"device_circuits": on_device.sum().item()} if len(on_device) else {})
        | {name: cells[0].get(name) for name in ("qubits", "depth", "two_qubit_gates")}
        | {
            "intervals": {name: (ends := scores.interval(name)) and list(ends) for name in metrics},
            "methods": sorted({method for cell in cells for method in cell["methods"]}),
            "confusion": np.sum([cell.get("confusion", []) for cell in cells], axis=0).tolist(),
            "roc": np.mean(curves, axis=0).round(5).tolist() if curves else None,
            "predictions": cells[0].get("predictions"),
            "versions": sorted({f"{name} {v}" for cell in cells for name, v in cell["versions"].items()}),
            "splits": splits,
        }
    )
