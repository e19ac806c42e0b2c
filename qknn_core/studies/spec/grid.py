"""Expand one [[grid]] of a study file into arms."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

from qknn_core.errors import InputError
from qknn_core.interfaces import Backend
from qknn_core.registry import is_installed, resolve
from qknn_core.studies.spec.keys import Keys, at
from qknn_core.studies.spec.models import BASELINE, MODELS, build_model, configured, option_names
from qknn_core.studies.spec.study import Arm, label_for

MAX_CELLS = 100_000

_VALUE = (str, int, float, bool)
_OWN_KEYS = ("model", "label", "datasets", "noise_level", "flip_labels", "tune")
# These are the conditions under which a model is judged, and not for it to choose.
_CONDITIONS = ("backend", "shots", "noise", "code")

Axes = dict[str, list[Any]]


def expand(content: Mapping[str, Any], where: str, datasets: list[str], most: int) -> list[Arm]:
    """Every combination of the grid's values. An option goes to those of its models that take it."""
    every_option = list(dict.fromkeys(name for model in (*MODELS, BASELINE) for name in option_names(model)))
    grid = Keys(content, where, [*_OWN_KEYS, *every_option])
    tune = Keys(
        grid.one("tune", dict, {}), grid.path("tune"), [o for o in every_option if o not in _CONDITIONS]
    )
    models, chosen = grid.several("model", str, ["qknn"]), grid.several("datasets", str, datasets)
    grid.require("datasets", set(chosen) <= set(datasets), f"among {', '.join(datasets)}")
    with at(grid.path("model")):
        taken = {model: option_names(model) for model in models}
    shares = {key: grid.several(key, (float, int), []) for key in ("noise_level", "flip_labels")}
    for key, values in shares.items():
        grid.require(key, all(0 <= value <= 1 for value in values), "from 0 to 1")
    levels = [float(level) for level in shares["noise_level"]]
    grid.require("noise", "noise" in content or not levels, "given with noise_level")
    axes, tuned = _axes(grid, taken, levels), _axes(tune, taken, [])
    for key in tuned:
        tune.require(key, key not in axes, "left out, as the grid sets it too")

    sizes = map(len, (*axes.values(), *tuned.values(), models, chosen, *filter(None, shares.values())))
    if (size := math.prod(sizes)) > most:
        raise InputError(
            f"{where}: Its {size:,} combinations take the study past {MAX_CELLS:,} cells. Split the study."
        )
    title = grid.one("label", str, "")
    arms = []
    for model in models:
        own, searched = ({k: v for k, v in each.items() if k in taken[model]} for each in (axes, tuned))
        for given, flipped in product(_combinations(own), shares["flip_labels"] or [0]):
            noisy = bool(levels) and given.get("noise", "none") != "none"
            shown = {
                key: value for key, value in given.items() if not title or isinstance(content[key], list)
            }
            if noisy and ":" not in given["noise"]:
                shown.pop("noise", None)  # the arm's name and its figure's panel give the channel
            if not title or len(shares["flip_labels"]) > 1:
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


def _axes(keys: Keys, taken: dict[str, list[str]], levels: list[float]) -> Axes:
    """The values of each option, every one checked against the models that take it."""
    axes = {key: keys.several(key, _VALUE) for key in keys.content if key not in _OWN_KEYS}
    for key, values in axes.items():
        with at(keys.path(key)):
            for model, value in product([m for m in taken if key in taken[m]] or taken, values):
                levelled = key == "noise" and levels and value != "none"
                configured(model, {key: _at_level(str(value), levels[0]) if levelled else value})
                if key == "backend" and not is_installed(type(resolve(Backend, value))):
                    raise InputError(
                        f"The SDK of {value!r} is not installed. `qknn plugins` names its extra."
                    )
    return axes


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
