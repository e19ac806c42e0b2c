"""From a model's name and options, as flags and study files give them, to a scikit-learn estimator."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any

from sklearn.base import BaseEstimator
from sklearn.pipeline import Pipeline

from qknn_core.errors import InputError
from qknn_core.estimators.base import MAX_SHOTS
from qknn_core.estimators.index import check_comparable
from qknn_core.estimators.neighbors import WEIGHTS, QKNNRegressor
from qknn_core.estimators.state_rows import needs_state_encoder
from qknn_core.estimators.validation import check_choice, check_count, check_flag
from qknn_core.execution import Noise
from qknn_core.interfaces import Distance, Encoder, NoiseModel
from qknn_core.registry import HOOKS, resolve, resolve_all
from qknn_core.studies.spec.densities import DensityFeatures

if TYPE_CHECKING:
    from qknn_core.tables import Table

Options = Mapping[str, Any]

BASELINE = "knn"
MODELS = {
    "qknn": "qknn_core.estimators.neighbors:QKNNClassifier",
    "qgbknn": "qknn_core.estimators.granular:QGBkNNClassifier",
    "qnn": "qknn_core.estimators.qnn:QNNClassifier",
}
_CLASSES = MODELS | {
    "qknn_farthest": "qknn_core.studies.spec.farthest:FarthestClassifier",
    BASELINE: "qknn_core.studies.spec.baseline:ClassicalNeighbors",
}
# A QNN holds few features, so by default it gets those that chi-square ranks highest.
_DEFAULTS: dict[str, Options] = {"qnn": {"select": 24}}
_ARGUMENT = {"neighbors": "n_neighbors", "layers": "n_layers", "qubits": "n_qubits"}
_SET_BY_THE_RUN = ("random_state", "budget", "n_jobs")
_CHOICES = {
    "weights": WEIGHTS,
    "scaler": ("minmax", "none"),
    "metric": ("euclidean", "manhattan", "chebyshev"),
}
_WORDS_FOR_NONE = {"shots": "exact", "noise": "none", "code": "none", "scaler": "none"}


def estimator_class(model: str) -> Any:
    if not isinstance(model, str) or model not in _CLASSES:
        raise InputError(f"Unknown model {model!r}. Choose from {', '.join([*MODELS, BASELINE])}.")
    module, _, name = _CLASSES[model].partition(":")
    return getattr(import_module(module), name)


def option_names(model: str) -> list[str]:
    """What `model` takes: its estimator's arguments, `select`, and for a classical model `states`."""
    renamed = {argument: option for option, argument in _ARGUMENT.items()}
    arguments = inspect.signature(estimator_class(model)).parameters
    own = (renamed.get(name, name) for name in arguments if name not in _SET_BY_THE_RUN)
    return [*own, "select", *([] if "backend" in arguments else ["states"])]


def build_model(model: str, options: Options, seed: int | None = None, table: Table | None = None) -> Any:
    """The unfitted estimator, in a pipeline if `table` needs encoding or features are selected.

    An option that the model does not take, or a plugin that cannot work, is refused before anything runs.
    """
    estimator, select = configured(model, options), selection(model, options)
    plugins = _plugins(estimator.get_params(deep=False))
    Noise(plugins["noise"], plugins["code"])
    if plugins["distance"] is not None:
        check_comparable(plugins["encoder"], plugins["distance"])
    if hasattr(estimator, "random_state"):
        estimator.random_state = seed
    if table is not None and table.continuous:
        if model != "qknn" or select != "all":
            table.require_classes()
        estimator = QKNNRegressor(**estimator.get_params(deep=False))
    if takes_states(options):
        return _on_states(estimator, options, select)
    if table is not None and table.holds_states:
        raise needs_state_encoder(
            f"the {plugins['encoder'].title}" if plugins["encoder"] else f"model {model!r}"
        )
    if select != "all":
        from qknn_core.estimators.selection import ChiSquareSelector

        selector = ChiSquareSelector(None if select == "significant" else int(select))
        estimator = Pipeline([("select", selector), ("model", estimator)])
    if table is not None and table.needs_encoding:
        from qknn_core.estimators.preprocessing import with_encoding

        estimator = with_encoding(estimator)
    return estimator


def takes_states(options: Options) -> bool:
    """Whether the rows are quantum states: the encoder says so, or a classical model's option `states`."""
    return bool(
        options.get("states") or ("encoder" in options and resolve(Encoder, options["encoder"]).takes_states)
    )


def _on_states(estimator: Any, options: Options, select: int | str) -> Any:
    if select != "all":
        raise InputError("The amplitudes of a state are not features to select from. Leave out select.")
    if "encoder" in options:
        return estimator
    return Pipeline([("densities", DensityFeatures()), ("model", estimator.set_params(scaler=None))])


def selection(model: str, options: Options) -> int | str:
    """Which features are kept: "all", the "significant" ones, or a number of the best."""
    select: int | str = {"select": "all", **_DEFAULTS.get(model, {}), **options}["select"]
    if select not in ("all", "significant") and not (type(select) is int and select > 0):
        raise InputError(f"select must be a number of features, 'significant' or 'all', got {select!r}.")
    return select


def final_step(model: BaseEstimator) -> Any:
    return model[-1] if isinstance(model, Pipeline) else model


def configured(model: str, options: Options) -> Any:
    """The bare estimator, with each option checked on its own."""
    allowed = option_names(model)
    if foreign := [option for option in options if option not in allowed]:
        raise InputError(
            f"The model {model!r} has no option {foreign[0]!r}. Leave it out; it takes {', '.join(allowed)}."
        )
    selection(model, options)
    arguments = {
        _ARGUMENT.get(option, option): None if value == _WORDS_FOR_NONE.get(option) else value
        for option, value in options.items()
        if option not in ("select", "states")
    }
    check_count("neighbors", arguments.get("n_neighbors", 1))
    check_count("shots", arguments.get("shots"), optional=True, most=MAX_SHOTS)
    check_flag("learn", arguments.get("learn", False))
    for option, choices in _CHOICES.items():
        check_choice(option, options.get(option, choices[0]), *choices)
    _plugins(arguments)
    estimator = estimator_class(model)(**arguments)
    if hasattr(estimator, "_check_parameters"):
        estimator._check_parameters()
    return estimator


def resolved(model: str, options: Options) -> dict[str, Any]:
    """Every setting in effect, with the defaults of the estimator and of its plugins filled in."""
    arguments = configured(model, options).get_params(deep=False)
    return {**arguments, **_plugins(arguments), "select": selection(model, options)}


def _plugins(arguments: Options) -> dict[str, Any]:
    """The plugin that each argument names, or None; for noise, a list."""
    kinds = {kind.kind: kind for kind in HOOKS if kind is not NoiseModel} | {"preprocess": Distance}
    single = {
        name: None if arguments.get(name) is None else resolve(kind, arguments[name])
        for name, kind in kinds.items()
    }
    return {**single, "noise": resolve_all(NoiseModel, arguments.get("noise"))}
