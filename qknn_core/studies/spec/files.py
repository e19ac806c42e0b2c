"""Read a study file, and check all of it before anything runs. An error names its key."""

from __future__ import annotations

import logging
import tomllib
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

from qknn_core.errors import InputError
from qknn_core.studies.datasets import DATASETS, open_table
from qknn_core.studies.spec.grid import MAX_CELLS, expand
from qknn_core.studies.spec.keys import Keys, at
from qknn_core.studies.spec.metrics import METRICS
from qknn_core.studies.spec.splits import Protocol
from qknn_core.studies.spec.study import FIGURES, Arm, Data, Study, with_baselines
from qknn_core.tables import TableOptions

BUNDLED = Path(__file__).parents[1] / "bundled"

_SPLITTING = ("folds", "repeats", "test_size")
_KEYS = ("title", "description", "datasets", "seeds", *_SPLITTING, "figures", "grid", "published")
_PUBLISHED_KEYS = ("source", "labels", "metric", "values", "noise_level", "decimals")


def read_study(source: str | Path | Mapping[str, Any]) -> Study:
    """From a TOML file, the name of a bundled study, or a dictionary. Paths in a file are relative to it."""
    if isinstance(source, Mapping):
        return _study(source, "Study", Path())
    path = Path(source)
    if not path.is_file():
        bundled = sorted(file.stem for file in BUNDLED.glob("*.toml"))
        if source not in bundled:
            raise InputError(
                f"No study file {str(source)!r}. Give a TOML file, or one of {', '.join(bundled)}."
            )
        path = BUNDLED / f"{source}.toml"
    with at(str(source)):
        try:
            content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise InputError(f"This is not valid TOML in UTF-8: {error}.") from error
        return _study(content, path.stem, path.parent)


def _study(content: Mapping[str, Any], title: str, folder: Path) -> Study:
    top = Keys(content, "", _KEYS)
    if "folds" in content and "test_size" in content:
        raise InputError("test_size: Give folds or test_size, not both.")
    protocol = Protocol(**{key: content[key] for key in _SPLITTING if key in content})
    seeds = tuple(dict.fromkeys(top.several("seeds", int, [0])))
    top.require("seeds", min(seeds) >= 0, "integers from 0 up")
    figures = top.several("figures", str, list(FIGURES))
    top.require("figures", set(figures) <= set(FIGURES), f"among {', '.join(FIGURES)}")

    data, unavailable = _datasets(top, folder)
    arms: list[Arm] = []
    for where, block in top.numbered("grid", dict, [{}]):
        arms += expand(block, where, [*data, *unavailable], MAX_CELLS // len(seeds) - len(arms))
    arms = with_baselines(arms, data)
    _check_labels(arms)
    published = [
        row for where, entry in top.numbered("published", dict, []) for row in _published(entry, where, arms)
    ]
    return Study(
        top.one("title", str, title),
        data,
        [arm for arm in arms if arm.dataset in data],
        protocol,
        seeds,
        top.one("description", str, ""),
        tuple(figures),
        published,
        unavailable,
    )


def _datasets(top: Keys, folder: Path) -> tuple[dict[str, Data], dict[str, str]]:
    """The data sets by name, and why each optional one that is missing could not be had."""
    data: dict[str, Data] = {}
    unavailable: dict[str, str] = {}
    reading = [field.name for field in fields(TableOptions)]
    for where, given in top.numbered("datasets", (str, dict)):
        given = {"name" if given in DATASETS else "path": given} if isinstance(given, str) else given
        entry = Keys(given, where, ("name", "path", "optional", *reading))
        path = entry.one("path", str, "")
        name = entry.one("name", str, Path(path).name or None)
        optional = entry.one("optional", bool, False)
        with at(where):
            if name in data or name in unavailable:
                raise InputError(f"Two data sets are called {name!r}. Give one of them another name.")
            options = TableOptions(**{key: given[key] for key in reading if key in given})
            try:
                table = open_table(str(folder / Path(path).expanduser()) if path else name, options)
            except (InputError, OSError) as error:
                if not optional:
                    raise InputError(str(error)) from error
                unavailable[name] = str(error)
                logging.getLogger("qknn").warning("%s is left out. %s", name, error)
            else:
                data[name] = Data.of(table)
    if not data:
        raise InputError(f"datasets: None of them can be had. {' '.join(unavailable.values())}")
    return data, unavailable


def _check_labels(arms: list[Arm]) -> None:
    seen = set()
    for arm in arms:
        place = (
            arm.dataset,
            arm.label,
            arm.noise_level,
            arm.noise_level is not None and arm.options["noise"],
        )
        if place in seen and arm.model != "knn":
            raise InputError(
                f"grid: Different settings are both called {arm.label!r}. Give each grid its own label."
            )
        seen.add(place)


def _published(content: Mapping[str, Any], where: str, arms: list[Arm]) -> list[dict[str, Any]]:
    entry = Keys(content, where, _PUBLISHED_KEYS)
    metric, level = entry.one("metric", str, "accuracy"), content.get("noise_level")
    entry.require("metric", metric in METRICS, f"one of {', '.join(METRICS)}")
    decimals = entry.one("decimals", int, 4)
    entry.require("decimals", 0 <= decimals <= 10, "from 0 to 10")
    labels = entry.several("labels", str)
    known = list(dict.fromkeys(arm.label for arm in arms))
    entry.require("labels", set(labels) <= set(known), f"among {', '.join(map(repr, known))}")
    levels = [arm.noise_level for arm in arms if arm.label in labels]
    entry.require("noise_level", level in levels, "a level at which those models are measured")
    values = Keys(
        entry.one("values", dict), f"{where}.values", list(dict.fromkeys(arm.dataset for arm in arms))
    )
    shared = {
        "source": entry.one("source", str),
        "metric": metric,
        "noise_level": level,
        "decimals": decimals,
    }
    return [
        shared | {"dataset": dataset, "label": label, "value": values.one(dataset, (float, int))}
        for dataset in values.content
        for label in labels
    ]
