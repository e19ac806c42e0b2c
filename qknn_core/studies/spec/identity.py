"""How the values in a study, which from Python may be objects, are told apart and shown."""

from __future__ import annotations

import hashlib
import inspect
import json
import math
from numbers import Real
from typing import Any

import joblib
from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from qknn_core.interfaces import Plugin
from qknn_core.registry import describe


def digest(*parts: Any) -> str:
    """A short hash of JSON values, plugins and estimators."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=_as_json).encode()).hexdigest()[:16]


def _as_json(value: Any) -> Any:
    if isinstance(value, type):
        return f"{value.__module__}.{value.__qualname__}"
    if isinstance(value, BaseEstimator):
        # JSON cannot take every dictionary's keys, such as the classes of a class_weight.
        given = value.get_params(deep=False).items()
        return [
            type(value),
            {name: [*each.items()] if isinstance(each, dict) else each for name, each in given},
        ]
    try:
        return joblib.hash(joblib.wrap_non_picklable_objects([value], keep_wrapper=False))
    except TypeError:  # a live connection has no content to compare
        return repr(value)


def shown(value: Any) -> Any:
    """A plain value as it is, and an object as text. An SDK's object, which may hold credentials, by type."""
    if isinstance(value, str | int | None):
        return value
    if isinstance(value, Real):
        return float(value) if math.isfinite(value) else str(value)
    if isinstance(value, list | tuple):
        return [shown(item) for item in value]
    if isinstance(value, Plugin):
        return describe(value)
    if isinstance(value, Pipeline):
        return " + ".join(str(shown(step)) for _, step in value.steps)
    if not isinstance(value, BaseEstimator):
        return f"<{type(value).__name__}>"
    defaults = {name: shown(each.default) for name, each in inspect.signature(type(value)).parameters.items()}
    given = {name: shown(each) for name, each in value.get_params(deep=False).items()}
    changed = [f"{name}={each}" for name, each in given.items() if str(each) != str(defaults.get(name))]
    return f"{type(value).__name__}({', '.join(changed)})" if changed else type(value).__name__


def shown_options(options: Any) -> dict[str, Any]:
    """Options as results hold them."""
    return {name: shown(value) for name, value in options.items()}
