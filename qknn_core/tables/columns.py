"""One column of a table: whether it holds numbers, categories, or something that is neither."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from qknn_core.circuit.arrays import Array, Floats, Indices
from qknn_core.errors import InputError
from qknn_core.messages import abridged, quoted
from qknn_core.tables.cells import CellReader, codes_of, fold_value, is_number

_HEAD_ROWS = 10_000
_DATE = r"^(\d{4}[-/.]\d\d?[-/.]\d\d?|\d\d?[-/. ](\d\d?|[A-Za-z]{3,9})[-/. ]\d{2,4}|\d\d?:\d\d)([ T:,].*)?$"
_WITH_UNIT = r"^[+-]?\d[\d.,]* ?[\pL°/]{1,6}$"
_TWO_NUMBERS = re.compile(r"\d[ \t;|,]+[-+.]?\d")
_NUMBERS_ALONE = re.compile(r"[-+\d.,eE \t;|]+")


@dataclass(eq=False)
class Column:
    """Each fact is worked out on first use, so a column that is dropped costs nothing and cannot fail."""

    name: str
    cells: pa.Array
    lines: Indices
    _reader: CellReader
    literal: Collection[str] = ()  # if any, text is read as written, and none of these marks a missing cell
    declared_numeric: bool = False
    imaginary: Floats | None = None  # Arrow holds only the real parts

    @property
    def declared_text(self) -> bool:
        """Whether the file or the user says that these are categories."""
        return bool(self.literal or pa.types.is_dictionary(self.cells.type))

    @cached_property
    def head(self) -> "Column":
        """The first rows, which settle most questions about a long column of text at little cost."""
        head = replace(self, cells=self.cells[:_HEAD_ROWS], lines=self.lines[:_HEAD_ROWS])
        return head if len(self.lines) > _HEAD_ROWS else self

    @cached_property
    def levels(self) -> pa.DictionaryArray:
        """The cells as text: their distinct values, and each row's place among those."""
        return self._reader.levels(self.cells, self.literal)

    @cached_property
    def _parsed(self) -> tuple[Floats, Array]:
        return self._reader.parse(self.levels.dictionary)

    @cached_property
    def numbers(self) -> Floats | None:
        """The cells as numbers, NaN where missing, or None if some cell is a word."""
        if (plain := self._reader.plain_numbers(self.cells)) is not None:
            return plain
        if self.head is not self and self.head.numbers is None:
            return None
        numbers, words = self._parsed
        return None if words.any() else np.append(numbers, np.nan)[codes_of(self.levels)]

    @property
    def is_numeric(self) -> bool:
        """Whether the cells are numbers, and not declared to be categories."""
        return not self.declared_text and self.numbers is not None

    @cached_property
    def missing(self) -> Array:
        """Which cells are missing."""
        return np.asarray(pd.isna(self.numbers) if self.is_numeric else self.levels.is_null())

    @cached_property
    def n_present(self) -> int:
        """How many cells are not missing."""
        return len(self.missing) - int(np.count_nonzero(self.missing))

    @cached_property
    def is_whole(self) -> bool:
        """Whether the column holds whole numbers alone. The first rows can usually say no."""
        parts = () if self.numbers is None else (self.numbers[:100], self.numbers)
        return bool(parts) and all(np.array_equal(np.trunc(part), part, equal_nan=True) for part in parts)

    @cached_property
    def n_distinct(self) -> int:
        """How many different values there are."""
        return int(pd.Series(self.numbers).nunique()) if self.is_numeric else len(self.levels.dictionary)

    @property
    def is_date(self) -> bool:
        """Whether nearly all values are dates or times."""
        return not self.is_numeric and not self.declared_text and self._share(_DATE) > 0.9

    @property
    def is_mostly_numbers(self) -> bool:
        """Whether these are numbers with some bad cells, and not categories such as 2, 4, more."""
        if self.is_numeric or self.declared_text:
            return False
        numbers, words = self._parsed
        n_stray = np.count_nonzero(np.append(words, False)[codes_of(self.levels)])
        if self.declared_numeric or n_stray <= 0.05 * self.n_present:
            return True
        if self.is_date:
            return False
        stray = self.levels.dictionary.filter(words)[:100].to_pylist()
        if all(is_number(v) or (_NUMBERS_ALONE.fullmatch(v) and _TWO_NUMBERS.search(v)) for v in stray):
            return True
        measured = np.count_nonzero(numbers % 1 > 0) > 10
        if words.sum() > 10:
            return bool(measured or self._share(_WITH_UNIT) > 0.9)
        return bool(measured or np.isfinite(numbers).sum() > max(4, words.sum()))

    def checked_numbers(self, advice: str = "") -> Array:
        """The numbers, or an error that points at the first cell that is not a finite one."""
        if self.numbers is not None and not np.isinf(self.numbers).any():
            return self.numbers if self.imaginary is None else self.numbers + 1j * self.imaginary
        words = np.append(self._parsed[1], False)[codes_of(self.levels)]
        row = int((words if self.numbers is None else np.isinf(self.numbers)).argmax())
        value = self.levels[row].as_py()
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
        values, merged = self.levels.dictionary.to_pylist(), []
        counts, commonest = np.bincount(codes_of(self.levels) + 1)[1:], dict[str, int]()
        for place in () if self.literal else np.argsort(-counts, kind="stable"):
            usual = commonest.setdefault(folded := fold_value(values[place]), place)
            if usual == place or len(folded) < 2:  # one letter is a code, in which case may well matter
                continue
            if 2 * counts[place] > counts[usual]:
                raise InputError(
                    f"Column {quoted(self.name)} holds both {quoted(values[place])} and "
                    f"{quoted(values[usual])}, about equally often. Spell them alike, or use --text on it."
                )
            merged.append(f"{quoted(values[place])} as {quoted(values[usual])}")
            values[place] = values[usual]
        if merged:
            notes.append(f"In {quoted(self.name)}, read {abridged(merged, 5)}.")
        return self.spelt(values)

    def spelt(self, values: list[str]) -> pd.Categorical:
        """The cells as categories, with this text for each distinct value. Equal ones merge."""
        levels = pa.array(values, pa.string()).dictionary_encode().take(self.levels.indices)
        return pd.Categorical.from_codes(codes_of(levels), pd.Index(levels.dictionary.tolist(), dtype=object))

    def _share(self, pattern: str) -> float:
        return float(pc.mean(pc.match_substring_regex(self.levels.dictionary[:1000], pattern)).as_py() or 0)
