"""What a user can say about a table, where the file does not say it."""

import codecs
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from qknn_core.errors import InputError

_DELIMITER_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "whitespace": " ", "space": " "}


@dataclass(frozen=True, kw_only=True)
class FileOptions:
    """How a file is written.

    Parameters
    ----------
    missing
        A value that marks a missing cell, such as -999. Empty cells, ? and NA always do.
    header
        Whether the table starts with column names.
    skip_rows
        How many lines stand above the table.
    delimiter
        What separates cells: one character, tab or whitespace.
    decimal
        The decimal mark of numbers.
    encoding
        The text encoding, such as cp1252 or utf-16.
    sheet
        The sheet of a workbook, by name or by position from 1.
    """

    missing: Sequence[str] = ()
    header: bool | None = None
    skip_rows: int = 0
    delimiter: str | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str = "utf-8"
    sheet: str | None = None

    def __post_init__(self) -> None:
        self._make_tuples("missing")
        self._require(self.header in (None, True, False), "header", "true or false")
        self._require(isinstance(self.skip_rows, int) and self.skip_rows >= 0, "skip_rows", "0 or more")
        self._require(self.decimal in (None, ".", ","), "decimal", "'.' or ','")
        if self.delimiter is not None:
            mark = _DELIMITER_NAMES.get(str(self.delimiter), str(self.delimiter))
            single = len(mark) == 1 and mark.isascii() and mark not in '"\r\n\0'
            self._require(single, "delimiter", "one character, tab or whitespace")
            object.__setattr__(self, "delimiter", mark)
        try:
            "".encode(codecs.lookup(self.encoding).name)
        except (LookupError, TypeError):
            self._require(False, "encoding", "a text encoding such as utf-8, cp1252 or utf-16")

    def _require(self, condition: bool, option: str, allowed: str) -> None:
        if not condition:
            raise InputError(
                f"--{option.replace('_', '-')} must be {allowed}, got {getattr(self, option)!r}."
            )

    def _make_tuples(self, *options: str) -> None:
        for option in options:
            given = getattr(self, option)
            several = () if given is None else [given] if isinstance(given, str | int | float) else given
            object.__setattr__(self, option, tuple(several))


@dataclass(frozen=True, kw_only=True)
class TableOptions(FileOptions):
    """A column is a name in any letter case, a position from 1, or first or last.

    Parameters
    ----------
    target
        The column to predict, by name or by position from 1.
    drop
        Columns to leave out, separated by commas.
    features
        The only columns to use, separated by commas.
    text
        Columns to read as categories, as written, even if they hold numbers or NA.
    task
        Whether the target holds classes or a quantity.
    """

    target: str | None = None
    drop: Sequence[str] = ()
    features: Sequence[str] = ()
    text: Sequence[str] = ()
    task: Literal["classification", "regression"] | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._make_tuples("drop", "features", "text")
        tasks = (None, "classification", "regression")
        self._require(self.task in tasks, "task", "classification or regression")
