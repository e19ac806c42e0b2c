"""An estimator or pipeline as JSON, and back."""

from __future__ import annotations

import copy
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from qknn_core.errors import InputError
from qknn_core.estimators.scaling import FeatureRange
from qknn_core.execution import Noise
from qknn_core.interfaces import Code, NoiseModel
from qknn_core.registry import resolve, resolve_all
from qknn_core.storage import scikit_learn
from qknn_core.storage.bounds import check_bounds, parts_of
from qknn_core.storage.plugins import (
    KINDS,
    pack_backend,
    pack_plugin,
    portable_encoder,
    unpack_backend,
    unpack_plugin,
)
from qknn_core.storage.schema import SCHEMAS
from qknn_core.storage.values import NotStorableError, Packer, Unpacker

_INPUT = ("n_features_in", "feature_names_in")
_MARKER = "qknn estimator"


def pack_model(model: Any, pack: Packer) -> dict[str, Any]:
    """The manifest's entry for a fitted estimator or pipeline."""
    if model is None or (isinstance(model, str) and model == "passthrough"):
        return {"type": "passthrough"}
    if type(model) is Pipeline:
        return {"type": "pipeline", "steps": [[name, pack_model(step, pack)] for name, step in model.steps]}
    try:
        if not isinstance(model, BaseEstimator):
            raise NotStorableError("It is not an estimator or a pipeline.")
        check_is_fitted(model)
        return _pack_ours(model, pack) if _type_of(model) else _pack_scikit_learn(model, pack)
    except NotFittedError:
        raise InputError(f"This {type(model).__name__} is not fitted. Call fit before save.") from None
    except NotStorableError as error:
        hint = " Save its best_estimator_." if hasattr(model, "best_estimator_") else ""
        raise InputError(f"Cannot save a {type(model).__name__}. {error}{hint}") from None


def unpack_model(packed: dict[str, Any], unpack: Unpacker) -> Any:
    """The estimator or pipeline that an entry of the current format describes."""
    if packed["type"] == "passthrough":
        return "passthrough"
    if packed["type"] == "pipeline":
        return Pipeline([(name, unpack_model(step, unpack)) for name, step in packed["steps"]])
    if packed["type"] == "scikit_learn":
        return _unpack_scikit_learn(packed, unpack)
    if packed["type"] not in SCHEMAS:
        raise InputError(f"It holds a {packed['type']!r}, which this qknn does not know. Upgrade qknn.")
    schema, fitted = SCHEMAS[packed["type"]], packed["fitted"]
    options = {key: _unpack_option(key, value, unpack) for key, value in packed["options"].items()}
    options.pop("budget", None)
    model = schema.estimator(**options)
    if fitted is not None:
        for field in (*schema.fields.split(), *(field for field in _INPUT if field in fitted)):
            vars(model)[f"{field}_"] = _unpack_field(field, fitted[field], unpack)
        schema.restore(model)
    return model.set_output(transform=packed["output"]) if packed["output"] else model


def _type_of(model: Any) -> str | None:
    """The format's name for one of qknn's estimators. A subclass has none."""
    named = (name for name, schema in SCHEMAS.items() if schema.class_name == type(model).__name__)
    return next((name for name in named if SCHEMAS[name].estimator is type(model)), None)


def _pack_ours(model: Any, pack: Packer) -> dict[str, Any]:
    name, options = _type_of(model), model.get_params(deep=False)
    # A budget is consent to spend, which must come from whoever runs the model.
    options.pop("budget", None)
    if "encoder" in options:
        options["encoder"] = portable_encoder(options["encoder"], getattr(model, "encoder_", None))
    if isinstance(options.get("random_state"), np.random.Generator | np.random.RandomState):
        options["random_state"] = getattr(model, "seed_", None)
    # A meta-estimator keeps an unfitted original beside its fitted copies.
    fitted = None
    if fields := [field for field in _INPUT if hasattr(model, f"{field}_")]:
        fields += SCHEMAS[str(name)].fields.split()
        learnt = vars(model) | ({"rows_": model.index_.rows} if hasattr(model, "index_") else {})
        check_is_fitted(model)
        fitted = {field: _pack_field(field, learnt[f"{field}_"], pack) for field in fields}
    return {
        "type": name,
        "options": {key: _pack_option(key, value, pack) for key, value in options.items()},
        "fitted": fitted,
        "output": getattr(model, "_sklearn_output_config", {}).get("transform"),
    }


def _pack_scikit_learn(model: Any, pack: Packer) -> dict[str, Any]:
    """skops never sees qknn's estimators: each is stored apart, and a numbered marker takes its place."""
    _refuse_searches(model)
    ours = [part for part in parts_of(model) if _type_of(part)]
    markers = {id(part): {_MARKER: place} for place, part in enumerate(ours)}
    content = scikit_learn.dumps(copy.deepcopy(model, markers) if ours else model)
    holds = [_pack_ours(part, pack) for part in ours]
    return {"type": "scikit_learn", "estimator": pack.skops(content), "holds": holds}


def _unpack_scikit_learn(packed: dict[str, Any], unpack: Unpacker) -> Any:
    model, ours = unpack(packed["estimator"]), [unpack_model(part, unpack) for part in packed["holds"]]
    check_bounds(model)
    markers = [part for part in parts_of(model) if isinstance(part, dict) and _MARKER in part]
    if markers:
        model = copy.deepcopy(model, {id(marker): ours[marker[_MARKER]] for marker in markers})
    _refuse_searches(model)
    return model


def _refuse_searches(model: Any) -> None:
    """A search's grid and results spell out options, which may be credentials or budgets."""
    for part in parts_of(model):
        is_search = hasattr(part, "param_grid") or hasattr(part, "param_distributions")
        if is_search and any(map(_type_of, parts_of(part))):
            raise NotStorableError(
                "A search over qknn's estimators is never stored, only the model it chose."
            )


def _pack_option(option: str, value: Any, pack: Packer) -> Any:
    if option == "backend":
        return pack_backend(value, pack)
    return pack_plugin(value, pack) if option in KINDS else pack(value)


def _unpack_option(option: str, packed: Any, unpack: Unpacker) -> Any:
    if option == "backend":
        return unpack_backend(packed, unpack)
    return unpack_plugin(option, packed, unpack) if option in KINDS else unpack(packed)


def _pack_field(field: str, value: Any, pack: Packer) -> Any:
    if field == "noise":
        return {"models": pack_plugin(value.models, pack), "code": pack_plugin(value.code, pack)}
    if field == "range" and value is not None:
        return {name: pack(part) for name, part in vars(value).items()}
    if field == "for_shots" and value is not None:
        return _pack_ours(value, pack)
    if field == "rows":
        return {
            "features": pack(value.features),
            "angles": pack(value.table),
            "readings": pack(value.readings),
        }
    return _pack_option(field, value, pack)


def _unpack_field(field: str, packed: Any, unpack: Unpacker) -> Any:
    if field == "noise":
        code = unpack_plugin("code", packed["code"], unpack)
        models = resolve_all(NoiseModel, unpack_plugin("noise", packed["models"], unpack))
        return Noise(models, None if code is None else resolve(Code, code))
    if field == "range" and packed is not None:
        return FeatureRange(**{name: unpack(part) for name, part in packed.items()})
    if field == "for_shots" and packed is not None:
        return unpack_model(packed, unpack)
    if field == "rows":
        return unpack([packed["features"], packed["angles"], packed["readings"]])
    if field in KINDS:
        return resolve(KINDS[field], unpack_plugin(field, packed, unpack))
    return unpack(packed)
