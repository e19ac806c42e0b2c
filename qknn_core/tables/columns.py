"""One column of a table: whether it holds numbers, categories, or something that is neither."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Collection
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from qknn_core.circuit.arrays import Array, Floats, Indices
from qknn_core.errors import InputError
from qknn_core.messages import abridged, quoted
from qknn_core.tables.cells import MISSING_TEXT, CellReader, Levels, fold_value, is_number

_HEAD_ROWS = 10_000
_DATE = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d{2,4}|\d\d?:\d\d)([ T:,].*)?$"
_WITH_UNIT = r"^[+-]?\d[\d.,]* ?[\pL°/]{1,6}$"
_TWO_NUMBERS = re.compile(r"\d[ \t;|,]+[-+.]?\d")
_NUMBERS_ALONE = re.compile(r"[-+\d.,eE \t;|]+")


class Column:
    """Each fact is worked out on first use, so a column that is dropped costs nothing and cannot fail."""

    def __init__(self, name: str, cells: pa.Array, lines: Indices, reader: CellReader) -> None:
        self.name, self.cells, self.lines, self._reader = name, cells, lines, reader
        self.declared_text = bool(pa.types.is_dictionary(cells.type))
        self.literal: Collection[str] = ()

    def declare_text(self, literal: Collection[str]) -> None:
        """Read the cells as categories, as they are written. Words in `literal` do not mark missing cells."""
        self.declared_text, self.literal = True, literal

    @cached_property
    def head(self) -> Column:
        """The first rows, which settle most questions about a long column of text at little cost."""
        if len(self.lines) <= _HEAD_ROWS:
            return self
        return Column(self.name, self.cells[:_HEAD_ROWS], self.lines[:_HEAD_ROWS], self._reader)

    @cached_property
    def levels(self) -> Levels:
        return self._reader.levels(self.cells, self.literal)

    @cached_property
    def _plain(self) -> Floats | None:
        return self._reader.plain_numbers(self.cells)

    @cached_property
    def _parsed(self) -> tuple[Floats, Array]:
        return self._reader.parse(self.levels.values)

    @cached_property
    def numbers(self) -> Floats | None:
        """The cells as numbers, NaN where missing, or None if some cell is a word."""
        if self._plain is not None:
            return self._plain
        if self.head is not self and self.head.numbers is None:
            return None
        numbers, words = self._parsed
        return None if words.any() else self.levels.spread(numbers, np.nan)

    @property
    def is_numeric(self) -> bool:
        return not self.declared_text and self.numbers is not None

    @cached_property
    def missing(self) -> Array:
        return (
            np.isnan(self.numbers) if self.is_numeric and self.numbers is not None else self.levels.codes < 0
        )

    @cached_property
    def n_present(self) -> int:
        return len(self.missing) - int(np.count_nonzero(self.missing))

    @cached_property
    def is_whole(self) -> bool:
        """Whether the column holds whole numbers alone."""
        numbers = self.numbers
        if numbers is None:
            return False
        return not any((np.trunc(part) != part)[~np.isnan(part)].any() for part in (numbers[:100], numbers))

    @cached_property
    def n_distinct(self) -> int:
        if self.is_numeric and self.numbers is not None:
            return len(pd.unique(self.numbers[~self.missing]))
        return len(self.levels.values)

    @property
    def is_date(self) -> bool:
        return not self.is_numeric and not self.declared_text and self._share(_DATE) > 0.9

    @property
    def is_mostly_numbers(self) -> bool:
        """Whether these are numbers with some bad cells, and not categories such as 2, 4, more."""
        if self.is_numeric or self.declared_text:
            return False
        numbers, words = self._parsed
        counts, parsed = self.levels.counts, ~np.isnan(numbers)
        if counts[words].sum() <= 0.05 * self.n_present:
            return True
        if self.is_date:
            return False
        stray = self.levels.values.filter(words)[:100].to_pylist()
        if all(is_number(v) or (_NUMBERS_ALONE.fullmatch(v) and _TWO_NUMBERS.search(v)) for v in stray):
            return True
        if words.sum() > 10 and self._share(_WITH_UNIT) > 0.9:
            return True
        measured = np.count_nonzero(np.trunc(numbers[parsed]) != numbers[parsed]) > 10
        return bool(measured or (words.sum() <= 10 and parsed.sum() > max(4, words.sum())))

    def checked_numbers(self, advice: str = "") -> Floats:
        """The numbers, or an error that points at the first cell that is not a finite one."""
        if self.numbers is not None and not np.isinf(self.numbers).any():
            return self.numbers
        bad = self.levels.spread(self._parsed[1], False) if self.numbers is None else np.isinf(self.numbers)
        row = int(bad.argmax())
        value = self.levels.values[self.levels.codes[row]].as_py()
        if is_number(value) and "inf" not in value.lower():
            remedy = "Give the decimal mark with --decimal . or --decimal , and write every number that way"
        elif _TWO_NUMBERS.search(value):
            remedy = "Give the right --delimiter"
        else:
            remedy = f"Correct it, or use --missing {quoted(value)} if it marks a missing cell"
        raise InputError(
            f"Column {quoted(self.name)} holds numbers, but line {self.lines[row]:,} has {quoted(value)}. "
            f"{remedy}.{advice}"
        )

    def categories(self, notes: list[str]) -> pd.Categorical:
        """The cells as text. A rare respelling, such as `male` among `Male`, is read as the usual one."""
        if self.literal is MISSING_TEXT:  # asked for as written
            return categorical(self.levels)
        values, counts = self.levels.values.to_pylist(), self.levels.counts
        spellings = defaultdict(list)
        for place in np.argsort(-counts, kind="stable"):
            spellings[fold_value(values[place])].append(place)
        merged, apart = [], []
        for folded, (usual, *others) in spellings.items():
            for other in others:
                # One letter is a code, in which case may well matter.
                if len(folded) > 1 and 2 * counts[other] <= counts[usual]:
                    merged.append(f"{quoted(values[other])} as {quoted(values[usual])}")
                    values[other] = values[usual]
                elif len(folded) > 1:
                    apart.append(f"{quoted(values[other])} and {quoted(values[usual])}")
        if merged:
            notes.append(f"In {quoted(self.name)}, read {abridged(merged, 5)}.")
        if apart:
            raise InputError(
                f"Column {quoted(self.name)} holds both {abridged(apart, 3)}, about equally often. "
                "Spell them alike if they are one value, or name the column with --text if they are two."
            )
        return categorical(self.levels.renamed(pa.array(values, pa.string())))

    def _share(self, pattern: str) -> float:
        return float(pc.mean(pc.match_substring_regex(self.levels.values[:1000], pattern)).as_py() or 0)


def categorical(levels: Levels) -> pd.Categorical:
    return pd.Categorical.from_codes(levels.codes, pd.Index(levels.values.to_pylist(), dtype=object))
