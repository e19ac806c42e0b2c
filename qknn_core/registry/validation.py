"""Check plugins' options and the tables of study files against annotations, with msgspec."""

from __future__ import annotations

import math
from collections.abc import Collection, Mapping
from numbers import Integral, Real
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import msgspec

from qknn_core.errors import InputError
from qknn_core.messages import suggestion

_TYPE_NAMES = {int: "an integer", float: "a number", bool: "true or false", str: "text", NoneType: "none"}


def fits(value: Any, annotation: Any) -> bool:
    """Whether a scalar annotation admits `value`. Others, such as an SDK's class, admit anything."""
    origin, members = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return any(fits(value, member) for member in members)
    if origin is Literal:
        return value in members
    return annotation not in _TYPE_NAMES or _converts(_plain(value), annotation)


def allowed(annotation: Any) -> str:
    """The words that complete "must be ..."."""
    origin, members = get_origin(annotation), get_args(annotation)
    if origin is Literal:
        return " or ".join(map(repr, members))
    if origin is Annotated:
        return str(members[1].description)
    if origin is list:
        return f"{allowed(members[0])}, or a list of at least one"
    if dict in (origin, annotation):
        return "a table"
    return _TYPE_NAMES.get(annotation) or " or ".join(map(allowed, members))


def read_keys(
    table: Mapping[str, Any], schema: Mapping[str, Any], prefix: str = "", required: Collection[str] = ()
) -> dict[str, Any]:
    """`table`, checked against the annotation of each key. One value may stand for a list.

    A mistake's message starts with `prefix` and the key. A bounded number needs a `Meta.description`.
    """
    checked = {}
    for key in (*table, *required):
        if key not in schema:
            raise InputError(
                f"{prefix}{key}: Unknown key.{suggestion(key, schema)} Choose from {', '.join(schema)}."
            )
        if key not in table:
            raise InputError(f"{prefix}{key}: This must be {allowed(schema[key])}, and it is missing.")
        value = _plain(table[key])
        if get_origin(schema[key]) is list and not isinstance(value, list):
            value = [value]
        if not _converts(value, schema[key]):
            raise InputError(f"{prefix}{key}: This must be {allowed(schema[key])}, got {_shown(table[key])}.")
        checked[key] = value
    return checked


def _converts(value: Any, annotation: Any) -> bool:
    try:
        msgspec.convert(value, annotation)
    except msgspec.ValidationError:
        return False
    # msgspec admits an empty list, NaN and infinity.
    return annotation is Any or (value != [] and (not isinstance(value, float) or math.isfinite(value)))


def _plain(value: Any) -> Any:
    """Python's own lists, numbers and text in place of their kin, such as NumPy's, which msgspec refuses."""
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    kin: Any = ((bool, bool), (Integral, int), (Real, float), (str, str.__str__))
    return next((plain(value) for kind, plain in kin if isinstance(value, kind)), value)


def _shown(value: Any) -> str:
    """An object is shown by its type alone, since an SDK's may spell out its credentials."""
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(_shown, value))}]"
    return repr(value) if isinstance(value, str | Real | range | None) else f"a {type(value).__name__}"
