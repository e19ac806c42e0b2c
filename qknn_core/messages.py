"""The pieces that messages are made of: counts, lists and users' own text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

from numpy.typing import NDArray


def quoted(text: object) -> str:
    """Users' text for a message: short, on one line, and with terminal codes spelt out."""
    text = str(text)
    return repr(text if len(text) <= 40 else text[:37] + "...")


def listed(names: Iterable[object], most: int = 12) -> str:
    return abridged([quoted(name) for name in names], most)


def abridged(items: Sequence[object] | NDArray[Any], most: int = 12) -> str:
    shown = ", ".join(map(str, items[:most]))
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"
