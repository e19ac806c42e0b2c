"""From finished cells to results: means, intervals, and tests against the baseline."""

from __future__ import annotations

import platform
from dataclasses import asdict
from functools import cache
from importlib.metadata import packages_distributions, version
from typing import Any

import numpy as np
import scipy
import sklearn

from qknn_core.interfaces import Backend
from qknn_core.registry import resolve
from qknn_core.studies.results import FORMAT, Results
from qknn_core.studies.run.statistics import ALPHA, TIE_MARGIN, accuracy_interval, holm, interval, paired_test
from qknn_core.studies.spec.metrics import FALSE_POSITIVE_RATES, METRICS
from qknn_core.studies.spec.study import Arm, Data, Record, Study

_TOTALS = ("circuits", "training_circuits", "circuits_saved", "shots", "jobs", "oracle_calls", "seconds")
_TOTALS_ON_DEVICES = ("device_seconds", "dollars")


def versions(arm: Arm) -> dict[str, str]:
    """What measured an arm: Python, qknn, its numerical libraries, and the SDK of the backend."""
    return _versions(resolve(Backend, arm.options.get("backend", "native")).modules)


@cache
def _versions(sdk_modules: tuple[str, ...]) -> dict[str, str]:
    providers = packages_distributions() if sdk_modules else {}
    packages = ["qknn", *(name for module in sdk_modules for name in providers.get(module, ()))]
    libraries = {"numpy": np.__version__, "scipy": scipy.__version__, "scikit-learn": sklearn.__version__}
    return {"python": platform.python_version()} | libraries | {name: version(name) for name in packages}


def collect(study: Study, cells: dict[str, list[Record]], failures: list[Record]) -> Results:
    """Average each arm's finished cells, and test it against its baseline on the splits that both have."""
    arms = {
        arm.id: _aggregated(arm, cells[arm.id], study.data[arm.dataset])
        for arm in study.arms
        if cells.get(arm.id)
    }
    for arm in arms.values():
        if arm["baseline"] in arms:
            _compare(arm, arms[arm["baseline"]])
    tested = [arm for arm in arms.values() if "p_value" in arm]
    for arm, p in zip(tested, holm([arm["p_value"] for arm in tested]), strict=True):
        arm["p_adjusted"] = p
        arm["verdict"] = _verdict(arm)
    document = {
        "format": FORMAT,
        "title": study.title,
        "description": study.description,
        "protocol": asdict(study.protocol) | {"text": study.protocol.describe(len(study.seeds))},
        "seeds": list(study.seeds),
        "datasets": {name: _facts(study, name) for name in study.data},
        "results": list(arms.values()),
        "false_positive_rates": FALSE_POSITIVE_RATES.round(5).tolist(),
        "figures": list(study.figures),
        "published": study.published,
        "unavailable": study.unavailable,
        "failures": failures,
    }
    return Results(document, study.data)


def _verdict(arm: Record) -> str:
    if arm["p_adjusted"] < ALPHA:
        return "better" if arm["difference"] > 0 else "worse"
    is_close = max(map(abs, arm["intervals"]["difference"])) <= TIE_MARGIN
    return "within chance" if is_close and arm["p_value"] >= ALPHA else "inconclusive"


def _facts(study: Study, name: str) -> Record:
    data = study.data[name]
    return {
        "rows": len(data.classes),
        "features": list(data.table.feature_names),
        "target": data.table.target,
        "classes": data.class_names,
        "duplicate_rows": data.duplicates,
        "notes": study.notes(name),
    }


def _column(splits: list[Record], name: str) -> Any:
    return np.array([split[name] for split in splits if split.get(name) is not None])


def _overlap(splits: list[Record]) -> float:
    return float(_column(splits, "test_rows").sum() / _column(splits, "train_rows").sum())


def _aggregated(arm: Arm, cells: list[Record], data: Data) -> Record:
    splits = [split for cell in cells for split in cell["splits"]]
    baseline = arm.baseline()
    means: Record = {"id": arm.id, **asdict(arm), "baseline": baseline and baseline.id}
    for name in (*METRICS, "balls") if "balls" in splits[0] else METRICS:
        means[name] = float(values.mean()) if len(values := _column(splits, name)) else None
    intervals = {name: interval(_column(splits, name), _overlap(splits)) for name in METRICS}
    rows = min(len(data.classes), _column(splits, "test_rows").sum())
    intervals["accuracy"] = accuracy_interval(_column(splits, "accuracy"), _overlap(splits), rows)
    curves = [cell["roc"] for cell in cells if cell["roc"]]
    return (
        means
        | {name: _column(splits, name).sum().item() for name in _TOTALS if name in splits[0]}
        | {name: float(paid.sum()) for name in _TOTALS_ON_DEVICES if len(paid := _column(splits, name))}
        | {name: cells[0].get(name) for name in ("qubits", "depth", "two_qubit_gates")}
        | {
            "intervals": {name: ends and list(ends) for name, ends in intervals.items()},
            "methods": sorted({method for cell in cells for method in cell["methods"]}),
            "confusion": np.sum([cell["confusion"] for cell in cells], axis=0).tolist(),
            "roc": np.mean(curves, axis=0).round(5).tolist() if curves else None,
            "versions": sorted({f"{name} {v}" for cell in cells for name, v in cell["versions"].items()}),
            "splits": splits,
        }
    )


def _compare(arm: Record, baseline: Record) -> None:
    theirs = {(split["seed"], split["split"]): split["accuracy"] for split in baseline["splits"]}
    shared = [split for split in arm["splits"] if (split["seed"], split["split"]) in theirs]
    if not shared:
        return
    differences = np.array([split["accuracy"] - theirs[split["seed"], split["split"]] for split in shared])
    arm["difference"] = round(float(differences.mean()), 12) + 0.0
    if test := paired_test(differences, _overlap(shared), _column(shared, "test_rows").mean()):
        arm["intervals"]["difference"], arm["p_value"] = list(test[0]), test[1]
