"""An estimator or pipeline as JSON, and back."""

from __future__ import annotations

import inspect
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from qknn_core.errors import InputError
from qknn_core.estimators.scaling import FeatureRange
from qknn_core.execution import Noise
from qknn_core.interfaces import Code, NoiseModel
from qknn_core.registry import resolve, resolve_all
from qknn_core.storage.plugins import (
    KINDS,
    pack_backend,
    pack_plugin,
    unpack_backend,
    unpack_plugin,
)
from qknn_core.storage.schema import SCHEMAS, Schema
from qknn_core.storage.values import NotStorableError, Packer, Unpacker

_INPUT = ("n_features_in", "feature_names_in")


def pack_model(model: Any, pack: Packer) -> dict[str, Any]:
    if model is None or (isinstance(model, str) and model == "passthrough"):
        return {"type": "passthrough"}
    if type(model) is Pipeline:
        return {"type": "pipeline", "steps": [[name, pack_model(step, pack)] for name, step in model.steps]}
    name, schema = _schema_of(model)
    fields = schema.fields.split()
    if not all(hasattr(model, f"{field}_") for field in (_INPUT[0], *fields)):
        raise InputError(f"This {schema.class_name} is not fitted. Call fit before save.")
    fields += [field for field in _INPUT if hasattr(model, f"{field}_")]
    try:
        return {
            "type": name,
            "options": {
                key: _pack_option(key, value, pack) for key, value in _options(model, schema).items()
            },
            "fitted": {field: _pack_field(field, getattr(model, f"{field}_"), pack) for field in fields},
            "output": getattr(model, "_sklearn_output_config", {}).get("transform"),
        }
    except NotStorableError as error:
        raise InputError(f"Cannot save this {schema.class_name}. {error}") from None


def unpack_model(packed: dict[str, Any], unpack: Unpacker) -> Any:
    if packed["type"] == "passthrough":
        return "passthrough"
    if packed["type"] == "pipeline":
        return Pipeline([(name, unpack_model(step, unpack)) for name, step in packed["steps"]])
    if packed["type"] not in SCHEMAS:
        raise InputError(f"It holds a {packed['type']!r}, which this qknn does not know. Upgrade qknn.")
    schema, fitted = SCHEMAS[packed["type"]], packed["fitted"]
    options = {key: _unpack_option(key, value, unpack) for key, value in packed["options"].items()}
    options.pop("budget", None)
    model = schema.estimator(**options)
    for field in (*schema.fields.split(), *(field for field in _INPUT if field in fitted)):
        vars(model)[f"{field}_"] = _unpack_field(field, fitted[field], unpack)
    schema.restore(model)
    return model.set_output(transform=packed["output"]) if packed["output"] else model


def _schema_of(model: Any) -> tuple[str, Schema]:
    given = type(model).__name__
    for name, schema in SCHEMAS.items():
        if schema.class_name == given and schema.estimator is type(model):
            if name == "svc" and (model.kernel != "precomputed" or model.probability is True):
                raise InputError("An SVC can be saved only with kernel='precomputed' and no probability.")
            if name == "simple_imputer" and model.add_indicator:
                raise InputError("A SimpleImputer can be saved only without add_indicator.")
            return name, schema
    hint = " Save its best_estimator_." if hasattr(model, "best_estimator_") else ""
    raise InputError(
        f"Cannot save a {given}.{hint} A model file holds no code, so it takes only these classes, alone or "
        f"in a Pipeline: {', '.join(schema.class_name for schema in SCHEMAS.values())}."
    )


def _options(model: Any, schema: Schema) -> dict[str, Any]:
    options: dict[str, Any] = model.get_params(deep=False)
    # A budget is consent to spend, which must come from whoever runs the model.
    options.pop("budget", None)
    if isinstance(options.get("random_state"), np.random.Generator | np.random.RandomState):
        options["random_state"] = getattr(model, "seed_", None)
    if schema.is_ours:
        return options
    # scikit-learn retires options, so only those that the user set are kept.
    defaults = inspect.signature(type(model)).parameters
    return {key: value for key, value in options.items() if repr(value) != repr(defaults[key].default)}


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
        return {"low": pack(value.low), "high": pack(value.high)}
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
        return FeatureRange(unpack(packed["low"]), unpack(packed["high"]))
    if field == "rows":
        return unpack([packed["features"], packed["angles"], packed["readings"]])
    if field in KINDS:
        return resolve(KINDS[field], unpack_plugin(field, packed, unpack))
    return unpack(packed)
