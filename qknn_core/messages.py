"""The pieces that messages are made of: counts, lists and users' own text."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # `qknn --help` must not wait for NumPy
    from numpy.typing import NDArray


def printable(text: str) -> str:
    """`text` with its control characters, which a terminal would obey, written out."""
    return "".join(letter if letter.isprintable() else repr(letter)[1:-1] for letter in text)


def printable_lines(lines: list[str]) -> str:
    """The lines as one text, with no line break but those between them."""
    return "\n".join(map(printable, lines))


def quoted(text: object) -> str:
    """Users' text for a message: short, on one line, and with terminal codes spelt out."""
    text = str(text)
    return repr(text if len(text) <= 40 else text[:37] + "...")


def listed(names: Iterable[object], most: int = 12) -> str:
    """The first few names, each quoted."""
    return abridged([quoted(name) for name in names], most)


def abridged(items: Sequence[object] | NDArray[Any], most: int = 12) -> str:
    """The first few items, and how many more there are."""
    shown = ", ".join(map(str, items[:most]))
    return shown + (f" and {len(items) - most:,} more" if len(items) > most else "")


def counted(number: int, noun: str) -> str:
    """Such as "1 row" or "2,000 classes"."""
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith('s') else 's'}"


def suggestion(given: object, choices: Iterable[str]) -> str:
    """A sentence, after a space, that offers the choice nearest to a misspelling. Empty if none is near."""
    return "".join(f" Did you mean {near!r}?" for near in get_close_matches(str(given), list(choices), 1))


def aligned(rows: Iterable[Iterable[str]], left: int) -> str:
    """Plain columns, never wrapped. Those after the first `left` are aligned to the right."""
    lines = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join(
        "  ".join(
            [*map(str.ljust, line[:left], widths), *map(str.rjust, line[left:], widths[left:])]
        ).rstrip()
        for line in lines
    )
