"""Plugins in a model file: a registered name and options, and never a credential or an SDK's object."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import Any, NoReturn

from qknn_core.circuit.imported import FeatureMap
from qknn_core.errors import PluginError
from qknn_core.interfaces import Backend, Encoder, Plugin
from qknn_core.interfaces.imported import ImportedEncoder, StoredEncoder
from qknn_core.registry import HOOKS, registry, resolve
from qknn_core.registry.circuits import QASM_FILE
from qknn_core.storage.values import NotStorableError, Packer, Unpacker

KINDS = {kind.kind: kind for kind in HOOKS}

_SECRET_NAME = re.compile(r"(?i)token|secret|passw|credential|api_?key|(^|_)(key|auth|pwd)(_|$)|authoriz")
_PASSWORD_IN_URL = re.compile(r"://[^/\s]*@")


@dataclass
class AbsentBackend(Backend):
    """Stands in a loaded model for a backend that cannot be rebuilt, so that no other one runs unasked."""

    reason: str

    def validate(self) -> NoReturn:
        raise PluginError(
            f"This model has no backend: {self.reason}. Use --backend or load(path, backend=...)."
        )

    def run(self, *arguments: Any, **keywords: Any) -> NoReturn:
        self.validate()


def pack_plugin(given: Any, pack: Packer) -> Any:
    """A plugin argument, which is text, an instance, a list of those, or None."""
    if isinstance(given, list | tuple):
        return [pack_plugin(item, pack) for item in given]
    if isinstance(given, str):
        _refuse_secrets(dict(re.findall(r"(\w+)\s*=([^,]*)", given)))
    if isinstance(given, str | None):
        return given
    if isinstance(given, ImportedEncoder):
        return {"feature_map": given.lowered().as_data(), "fitted": _pack_state(given, pack)}
    if not isinstance(given, Plugin):
        raise NotStorableError(
            f"A model file cannot hold an SDK's own {type(given).__name__}. Wrap it in a registered plugin."
        )
    if all(type(given) is not plugin for plugin, _ in registry().entries(KINDS[given.kind])):
        raise NotStorableError(
            f"The {given.kind} {type(given).__name__} is not a registered plugin, and a model file holds no "
            "code. Register it under a name of its own; see docs/plugins.md."
        )
    options = given.get_params(deep=False)
    _refuse_secrets(options)
    return {
        "name": given.name,
        "options": {option: pack(value) for option, value in options.items()},
        "fitted": {} if isinstance(given, Backend) else _pack_state(given, pack),
    }


def portable_encoder(given: Any, fitted: Encoder | None) -> Any:
    """A model's `encoder` argument, with a circuit, function or file replaced by its neutral form."""
    if isinstance(given, str):
        imported = bool(QASM_FILE.fullmatch(given)) or ";" in given
    else:
        imported = isinstance(given, ImportedEncoder) or not isinstance(given, Plugin)
    if not imported:
        return given
    source = fitted if isinstance(fitted, ImportedEncoder) else resolve(Encoder, given)
    return StoredEncoder(source.lowered()) if isinstance(source, ImportedEncoder) else source


def _pack_state(plugin: Plugin, pack: Packer) -> dict[str, Any]:
    return {name: pack(value) for name, value in plugin.get_fitted_state().items()}


def unpack_plugin(kind: str, packed: Any, unpack: Unpacker) -> Any:
    if isinstance(packed, list):
        return [unpack_plugin(kind, item, unpack) for item in packed]
    if isinstance(packed, str | None):
        return packed
    if kind == Encoder.kind and "feature_map" in packed:
        plugin: Plugin = StoredEncoder(FeatureMap.from_data(packed["feature_map"]))
    else:
        plugin = _built(registry().find(KINDS[kind], packed["name"]), packed["options"], unpack)
    if packed["fitted"]:
        plugin.set_fitted_state({name: unpack(value) for name, value in packed["fitted"].items()})
    return plugin


def _built(found: type[Plugin], options: dict[str, Any], unpack: Unpacker) -> Plugin:
    try:
        return found(**{option: unpack(value) for option, value in options.items()})
    except TypeError as error:
        raise PluginError(
            f"The installed {found.kind} {found.name!r} does not take the stored options ({error}). "
            "Install the version that the model was fitted with."
        ) from error


def pack_backend(given: Any, pack: Packer) -> Any:
    """A fitted model does not need its backend, so one that cannot be stored is only recorded as absent."""
    if isinstance(given, AbsentBackend):
        return {"absent": given.reason}
    try:
        return pack_plugin(given, pack)
    except NotStorableError:
        name = given.partition(":")[0] if isinstance(given, str) else type(given).__name__
        return {"absent": f"its own ({name}) held an object or a credential, which are never stored"}


def unpack_backend(packed: Any, unpack: Unpacker) -> Any:
    if isinstance(packed, dict) and "absent" in packed:
        return AbsentBackend(str(packed["absent"]))
    try:
        if isinstance(packed, str):
            registry().find(Backend, packed.partition(":")[0].strip())
        return unpack_plugin("backend", packed, unpack)
    except PluginError as error:
        return AbsentBackend(f"its own is not installed here. {str(error).rstrip('.')}")


def _refuse_secrets(options: dict[str, Any]) -> None:
    for option, value in options.items():
        if isinstance(value, dict):
            _refuse_secrets({str(key): item for key, item in value.items()})
        elif value is not None and (_SECRET_NAME.search(option) or _PASSWORD_IN_URL.search(str(value))):
            raise NotStorableError(
                f"The option {option} looks like a credential, which a model file never holds. "
                "Have the plugin read it from the environment."
            )
