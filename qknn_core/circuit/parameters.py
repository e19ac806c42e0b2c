"""Decide which of a circuit's parameters are features and which are weights, and in what order."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

from qknn_core.errors import InputError
from qknn_core.messages import listed, quoted


def assign(names: Sequence[str], ordered: bool, features: Any, weights: Any) -> tuple[list[str], list[str]]:
    """The features and the weights among `names`, which are in the source's order or else that of first use.

    `features` and `weights` are None, or list parameters, names and stems: `x` stands for x0, x_1 and x[2].
    """
    trained = _chosen(weights, names, "weights")
    rest = [name for name in names if name not in trained]
    if features is None:
        return _evident_order(rest, ordered), trained
    chosen = _chosen(features, names, "features")
    if sorted(chosen) != sorted(rest):
        unclear = [name for name in names if (name in chosen) == (name in trained)]
        raise InputError(f"Each parameter is one of features or one of weights. Check {listed(unclear)}.")
    return chosen, trained


def _evident_order(names: list[str], ordered: bool) -> list[str]:
    order = names if ordered else sorted(names)
    for first, second in pairwise(sorted(order, key=_stem)):
        if _stem(first) == _stem(second) and _numbers(first) > _numbers(second):
            raise _ambiguous(f"{quoted(first)} would come before {quoted(second)}", _stem(first))
    if len(set(map(_stem, names))) > 1 and list(map(_stem, order)) != list(map(_stem, names)):
        raise _ambiguous(f"the circuit uses {listed(names)}, which is not their order by name", None)
    return order


def _ambiguous(reason: str, stem: str | None) -> InputError:
    by_number = f", or features={stem!r} to go by their numbers" if stem else ""
    return InputError(
        f"The order of the circuit's parameters is ambiguous: {reason}. "
        f"Give its encoder features=[...] in the order of the columns{by_number}."
    )


def _chosen(given: Any, names: Sequence[str], option: str) -> list[str]:
    chosen, known = [], set(names)
    for name in given.split() if isinstance(given, str) and given not in known else _names(given):
        family = [name] if name in known else [each for each in names if _stem(each) == _stem(name) == name]
        if not family:
            raise InputError(f"{option} names {quoted(name)}, and the circuit has only {listed(names, 40)}.")
        chosen += sorted(family, key=_numbers)
    if len(set(chosen)) < len(chosen):
        raise InputError(f"{option} names a parameter twice: {listed(chosen, 40)}.")
    return chosen


def _names(given: Any) -> list[str]:
    if isinstance(given, Iterable) and not isinstance(given, str):
        if isinstance(given, set | frozenset):
            raise InputError("A set of parameters has no order. Give a list.")
        return [name for item in given for name in _names(item)]
    return [] if given is None else [str(getattr(given, "name", given))]


def _stem(name: str) -> str:
    return re.sub(r"[\d\[\]]", "", name).strip("_")


def _numbers(name: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", name)]
