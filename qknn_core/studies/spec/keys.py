"""Typed access to the tables of a study file."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from difflib import get_close_matches
from typing import Any

from qknn_core.errors import InputError

Types = type | tuple[type, ...]

_TYPE_NAMES = {str: "text", int: "an integer", float: "a number", bool: "true or false", dict: "a table"}


@contextmanager
def at(where: str) -> Iterator[None]:
    """Put a key, or a file's name, before the message of a mistake."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{where}: {error}") from error


class Keys:
    """One table, found at `where`, holding only `allowed` keys. A key without a default is required."""

    def __init__(self, content: Mapping[str, Any], where: str, allowed: Sequence[str]) -> None:
        self.content, self._prefix = content, f"{where}." * bool(where)
        for key in content:
            if key not in allowed:
                hint = "".join(f" Did you mean {near!r}?" for near in get_close_matches(str(key), allowed, 1))
                raise InputError(f"{self.path(key)}: Unknown key.{hint} Choose from {', '.join(allowed)}.")

    def path(self, key: str) -> str:
        return f"{self._prefix}{key}"

    def require(self, key: str, condition: bool, allowed: str) -> None:
        if not condition:
            got = f"got {self.content[key]!r}" if key in self.content else "and it is missing"
            raise InputError(f"{self.path(key)}: This must be {allowed}, {got}.")

    def one(self, key: str, types: Types, default: Any = None) -> Any:
        value = self.content.get(key, default)
        self.require(key, _is(value, types), _named(types))
        return value

    def several(self, key: str, types: Types, default: list[Any] | None = None) -> list[Any]:
        """A list of values, for which a single one may stand."""
        if key not in self.content and default is not None:
            return default
        given = self.content.get(key)
        values = list(given) if isinstance(given, list | tuple | range) else [given]
        fits = bool(values) and all(_is(value, types) for value in values)
        self.require(key, fits, f"{_named(types)}, or a list of at least one")
        return values

    def numbered(self, key: str, types: Types, default: list[Any] | None = None) -> list[tuple[str, Any]]:
        """`several`, each with its place, such as grid[2] for the second."""
        values = self.several(key, types, default)
        return [(self.path(key) + f"[{n}]" * (len(values) > 1), value) for n, value in enumerate(values, 1)]


def _is(value: object, types: Types) -> bool:
    return type(value) in (types if isinstance(types, tuple) else (types,))


def _named(types: Types) -> str:
    return " or ".join(_TYPE_NAMES[kind] for kind in (types if isinstance(types, tuple) else (types,)))
