"""`qknn plugins`"""

from __future__ import annotations

import inspect
from json import dumps
from math import pi
from typing import Annotated, Any, Literal, get_args, get_origin

from cyclopts import Parameter

from qknn_core.cli.terminal import escaped
from qknn_core.errors import InputError
from qknn_core.interfaces import Backend, Plugin
from qknn_core.registry import HOOKS, is_installed, options_of, registry


def plugins(kind: str | None = None, *, json: Annotated[bool, Parameter(negative=())] = False) -> None:
    """List the installed plugins and their options. Give options as in "zz:reps=1,entanglement=linear".

    Parameters
    ----------
    kind
        List one kind: backend, encoder, distance, search, splitter, noise or code.
    json
        Print one JSON document.
    """
    kinds = [each for each in HOOKS if kind in (None, each.kind)]
    if not kinds:
        raise InputError(f"Unknown kind {kind!r}. Choose from {', '.join(each.kind for each in HOOKS)}.")
    listing = {each.kind: [_entry(*found) for found in registry().entries(each)] for each in kinds}
    if json:
        print(dumps({"plugins": listing, "failures": registry().failures}, indent=2, default=repr))
        return
    sections = [_section(name, entries) for name, entries in listing.items()]
    sections += [f"{source} failed to load: {why}" for source, why in registry().failures.items()]
    print(*map(escaped, sections), sep="\n\n")


def _entry(plugin: type[Plugin], source: str) -> dict[str, Any]:
    installed, install = True, None
    if issubclass(plugin, Backend) and not is_installed(plugin):
        installed = False
        install = f"pip install '.[{plugin.extra}]'" if plugin.extra else None
    # A dataclass without a docstring gets its signature as one.
    text = "" if (plugin.__doc__ or "").startswith(f"{plugin.__name__}(") else plugin.__doc__ or ""
    return {
        "name": plugin.name,
        "summary": " ".join(text.strip().split("\n\n")[0].split()),
        "source": source,
        "installed": installed,
        "install": install,
        "options": {
            name: _option(parameter, options_of(plugin)[name])
            for name, parameter in inspect.signature(plugin).parameters.items()
        },
    }


def _option(parameter: inspect.Parameter, annotation: Any) -> dict[str, Any]:
    required = parameter.default is parameter.empty
    option = {"required": required, "default": None if required else parameter.default}
    return option | ({"choices": get_args(annotation)} if get_origin(annotation) is Literal else {})


def _section(kind: str, entries: list[dict[str, Any]]) -> str:
    names = [entry["name"] for entry in entries]
    width, lines = max(map(len, names), default=0), [kind]
    for entry in entries:
        notes = [entry["summary"], ", ".join(_setting(*option) for option in entry["options"].items())]
        if not entry["installed"]:
            advice = f" In your qknn checkout, run {entry['install']}" if entry["install"] else ""
            notes.append(f"Its SDK is not installed.{advice}")
        if names.count(entry["name"]) > 1:
            notes.append(f"From {entry['source']}. Another package claims this name too; uninstall one.")
        for place, note in enumerate([note for note in notes if note] or [""]):
            lines.append(f"  {'' if place else entry['name']:{width}}  {note}".rstrip())
    return "\n".join(lines)


def _setting(name: str, option: dict[str, Any]) -> str:
    """As it is typed, with the default first."""
    if option["required"]:
        return f"{name}=(required)"
    others = [choice for choice in option.get("choices", ()) if choice != option["default"]]
    return f"{name}={'|'.join(map(_word, [option['default'], *others]))}"


def _word(value: object) -> str:
    if isinstance(value, float):
        return {pi: "pi", pi / 2: "pi/2", pi / 4: "pi/4"}.get(value, f"{value:g}")
    return str(value).lower() if isinstance(value, bool | None) else str(value)
