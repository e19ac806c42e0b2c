"""CSV output in which users' text stays text."""

import csv
import re
from collections.abc import Iterable
from typing import IO, Any

_FORMULA = re.compile(r"[\t\n]|\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
_SIGNED_NUMBER = re.compile(r"[+-](\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def as_text(value: Any) -> Any:
    """Put an apostrophe before text that a spreadsheet would run as a formula. Numbers stay as they are."""
    if not isinstance(value, str):
        return value
    # The csv module leaves a lone carriage return unquoted, and what follows it would start a row.
    text = value.replace("\r\n", "\n").replace("\r", "\n")
    return f"'{text}" if _FORMULA.match(text) and not _SIGNED_NUMBER.fullmatch(text) else text


def write_csv(file: IO[str], rows: Iterable[Iterable[Any]]) -> None:
    csv.writer(file, lineterminator="\n").writerows(map(as_text, row) for row in rows)
