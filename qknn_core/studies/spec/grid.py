"""Expand one [[grid]] of a study file into arms."""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from itertools import product
from typing import Annotated, Any, Literal

from msgspec import Meta

from qknn_core.errors import InputError
from qknn_core.interfaces import Backend
from qknn_core.registry import is_installed, resolve
from qknn_core.registry.validation import read_keys
from qknn_core.studies.spec.models import BASELINE, MODELS, build_model, configured, option_names
from qknn_core.studies.spec.study import Arm, label_for

MAX_CELLS = 100_000

_VALUES = list[str | int | float | bool]
_SHARES = list[Annotated[float, Meta(ge=0, le=1, description="a number from 0 to 1")]]
_OWN_KEYS = {"model": list[str], "label": str, "noise_level": _SHARES, "flip_labels": _SHARES, "tune": dict}
# These are the conditions under which a model is judged, and not for it to choose.
_CONDITIONS = ("backend", "shots", "noise", "code")

Axes = dict[str, list[Any]]


@contextmanager
def at(where: str) -> Iterator[None]:
    """Put a key, or a file's name, before the message of a mistake."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from error


def several_of(names: Iterable[str]) -> Any:
    """The annotation of a list of these names."""
    return list[Literal[*names]]  # type: ignore[valid-type]


def expand(content: Mapping[str, Any], where: str, datasets: list[str], most: int) -> list[Arm]:
    """Every combination of the grid's values. An option goes to those of its models that take it."""
    every_option = {name: _VALUES for model in (*MODELS, BASELINE) for name in option_names(model)}
    grid = read_keys(content, _OWN_KEYS | {"datasets": several_of(datasets)} | every_option, f"{where}.")
    tunable = {name: _VALUES for name in every_option if name not in _CONDITIONS}
    tuned = read_keys(grid.get("tune", {}), tunable, f"{where}.tune.")
    axes = {key: values for key, values in grid.items() if key in every_option}
    models, chosen = grid.get("model", ["qknn"]), grid.get("datasets", datasets)
    levels, flips = [float(level) for level in grid.get("noise_level", [])], grid.get("flip_labels", [0])
    with at(f"{where}.model"):
        taken = {model: option_names(model) for model in models}
    if levels and "noise" not in grid:
        raise InputError(f"{where}.noise: This must be given with noise_level, and it is missing.")
    if both := sorted(tuned.keys() & axes):
        raise InputError(f"{where}.tune.{both[0]}: This must be left out, as the grid sets it too.")
    _check_values(axes, where, taken, levels)
    _check_values(tuned, f"{where}.tune", taken, [])

    sizes = map(len, (*axes.values(), *tuned.values(), models, chosen, flips, levels or [None]))
    if (size := math.prod(sizes)) > most:
        raise InputError(
            f"{where}: Its {size:,} combinations take the study past {MAX_CELLS:,} cells. Split the study."
        )
    title = grid.get("label", "")
    arms = []
    for model in models:
        own, searched = ({k: v for k, v in each.items() if k in taken[model]} for each in (axes, tuned))
        for given, flipped in product(_combinations(own), flips):
            noisy = bool(levels) and given.get("noise", "none") != "none"
            shown = {
                key: value for key, value in given.items() if not title or isinstance(content[key], list)
            }
            if noisy and ":" not in given["noise"]:
                shown.pop("noise", None)  # the arm's name and its figure's panel give the channel
            if not title or len(flips) > 1:
                shown["flip_labels"] = flipped
            name = f"{title} {model}" if title and len(models) > 1 else title
            for level in levels if noisy else [None]:
                options = given if level is None else given | {"noise": _at_level(given["noise"], level)}
                candidates = [options | choice for choice in _combinations(searched)]
                with at(where):
                    for candidate in candidates:
                        build_model(model, candidate)
                label = label_for(model, shown, name, len(candidates))
                candidates = candidates if searched else []
                arms += [
                    Arm(data, model, options, label, candidates, float(flipped), level) for data in chosen
                ]
    return arms


def _check_values(axes: Axes, where: str, taken: dict[str, list[str]], levels: list[float]) -> None:
    """Check every value of each option against the models that take it."""
    for key, values in axes.items():
        with at(f"{where}.{key}"):
            for model, value in product([m for m in taken if key in taken[m]] or taken, values):
                levelled = key == "noise" and levels and value != "none"
                configured(model, {key: _at_level(str(value), levels[0]) if levelled else value})
                if key == "backend" and not is_installed(type(resolve(Backend, value))):
                    raise InputError(
                        f"The SDK of {value!r} is not installed. `qknn plugins` names its extra."
                    )


def _combinations(axes: Axes) -> Iterator[dict[str, Any]]:
    return (dict(zip(axes, values, strict=True)) for values in product(*axes.values()))


def _at_level(noise: str, level: float) -> str:
    """Set p in each of the joined noise models that has none of its own."""
    models = re.split(r"\+\s*(?=[A-Za-z])", noise)
    fixed = [re.search(r"[:,]\s*p\s*=", model) for model in models]
    if all(fixed):
        raise InputError(f"noise_level sets p, and {noise!r} has its own. Leave one of them out.")
    return "+".join(
        model if has_p else f"{model}{',' if ':' in model else ':'}p={level}"
        for model, has_p in zip(models, fixed, strict=True)
    )
