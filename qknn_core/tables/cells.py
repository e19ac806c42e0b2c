"""Turn a column of cells into numbers or categories."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from contextlib import suppress

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from qknn_core.circuit.arrays import Array, Floats, Indices
from qknn_core.errors import InputError
from qknn_core.messages import quoted
from qknn_core.tables.options import FileOptions

MISSING_TEXT = ("", "?", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "<NA>")
# Among numbers, these words cannot be values. Among text they can.
_NO_NUMBER = ("n.a.", "none", "missing", "-", "--", "\u2013", "\u2014", ".", "#div/0!", "#value!", "#num!")
_MISSING_NUMBER = (*map(str.lower, MISSING_TEXT), *_NO_NUMBER)
_NUMBER = re.compile(r"[(+\-\u2212$€£¥ ]{0,3}[.,]?\d[\d.,' ]*([eE][+-]?\d+)?[)\-%$€£¥ ]{0,3}")
_SIGNS = r"^(-?)[$€£¥] ?| ?[%$€£¥]$"
_ACCOUNTING_MINUS = r"^\((.*\d.*)\)$|^(.*\d)-$"
_GROUPING = {".": "[, ']", ",": "[. ']", None: "[ ']"}
_TEXT = (pa.string(), pa.large_string())
_SWAP_MARKS = bytes.maketrans(b".,", b",.")
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")


def is_number(cell: str) -> bool:
    """Whether a cell looks like a number, with either decimal mark."""
    return bool(_NUMBER.fullmatch(unicodedata.normalize("NFKC", cell))) or cell.lower().lstrip("+-") == "inf"


def is_word(cell: str) -> bool:
    """Whether a cell is neither a number nor a mark for a missing one."""
    return not is_number(cell) and cell.lower() not in _MISSING_NUMBER


def fold_value(value: str) -> str:
    """A category without letter case, repeated spaces, single quotes and a final full stop."""
    return " ".join(unicodedata.normalize("NFKC", value).casefold().split()).rstrip(".").strip("'")


def _pattern(mark: str | None) -> str:
    point = re.escape(mark or ".")
    whole = rf"(\d+|[1-9]\d{{0,2}}({_GROUPING[mark]}\d{{3}})+)"
    return rf"^[+-]?({whole}({point}\d*)?|{point}\d+)([eE][+-]?\d+)?$"


def codes_of(levels: pa.DictionaryArray) -> Indices:
    """Each row's place among the distinct values, or -1 if it is missing."""
    return np.asarray(levels.indices.fill_null(-1)).astype(np.intp)


def _nulled(cells: pa.Array, marks: Sequence[str]) -> pa.Array:
    return pc.if_else(pc.is_in(cells, pa.array(marks, pa.string())), None, cells)


def _floats(column: pa.Array) -> Floats:
    return np.asarray(pc.cast(column, pa.float64(), safe=False))


def as_strings(column: pa.Array) -> pa.Array:
    """The cells as they are written, in one array."""
    try:
        cells = pc.cast(column, pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError) as error:
        raise InputError(f"A column holds {quoted(column.type)}. Leave it out with --drop.") from error
    return cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells


class CellReader:
    """One file's way of writing numbers and missing cells, learnt from its first rows."""

    def __init__(self, head: Sequence[pa.Array], options: FileOptions, delimiter: str | None) -> None:
        given = [str(mark) for mark in options.missing]
        self.decimal = options.decimal or _decimal_mark(head, delimiter)
        self._missing_text = [*MISSING_TEXT, *given]
        self._missing_words = [*_MISSING_NUMBER, *(mark.lower() for mark in given)]
        self._missing_numbers: Floats = np.empty(0)
        self._missing_numbers = self.parse(pa.array(given, pa.string()), ())[0]

    def plain_numbers(self, column: pa.Array) -> Floats | None:
        """The column as numbers if it plainly holds nothing else, which is the usual and fast case."""
        kind = column.type
        if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
            return self._without_marks(_floats(column))
        if kind not in _TEXT:
            return None
        # Each way does more than the one before. Failing is slow, so each is first tried on a few cells.
        ways = (_floats, self._cleaned, lambda cells: self._cleaned(pc.ascii_trim_whitespace(cells)))
        for way in ways[self.decimal == "," :]:
            with suppress(pa.ArrowInvalid):
                way(column[:1000])
                return self._without_marks(way(column))
        return None

    def levels(self, column: pa.Array, literal: Collection[str] = ()) -> pa.DictionaryArray:
        """The column as text. Words in `literal` are values, even if they would mark a missing cell."""
        marks = [mark for mark in self._missing_text if not mark or mark not in literal]
        levels = as_strings(column).dictionary_encode()
        values = pc.utf8_trim(pc.utf8_trim_whitespace(levels.dictionary), "\0\u200b")
        return _nulled(pc.utf8_normalize(values, "NFC"), marks).dictionary_encode().take(levels.indices)

    def parse(self, values: pa.Array, missing: Sequence[str] | None = None) -> tuple[Floats, Array]:
        """Each value as a number or NaN, and which values are words: neither numbers nor missing."""
        cells = pc.replace_substring(pc.utf8_normalize(values, "NFKC"), "\u2212", "-")
        cells = _nulled(pc.utf8_lower(cells), self._missing_words if missing is None else missing)
        cells = pc.replace_substring_regex(cells, _ACCOUNTING_MINUS, r"-\1\2")
        cells = pc.replace_substring_regex(cells, _SIGNS, r"\1")
        valid = pc.match_substring_regex(cells, _pattern(self.decimal))
        digits = pc.replace_substring_regex(pc.if_else(valid, cells, None), _GROUPING[self.decimal], "")
        numbers = _floats(pc.replace_substring(digits, ",", "."))
        return self._without_marks(numbers), ~np.asarray(valid.fill_null(True))

    def _cleaned(self, column: pa.Array) -> Floats:
        """The numbers, with missing cells and decimal commas dealt with in Arrow's own buffers."""
        marks, pieces = pa.array(self._missing_text), []
        for chunk in getattr(column, "chunks", [column]):
            chunk = pa.concat_arrays([chunk]) if chunk.offset else chunk
            present = pc.and_(pc.invert(pc.is_in(chunk, marks)), chunk.is_valid())
            _, offsets, text = chunk.buffers()
            if self.decimal == ",":  # a point then groups thousands: it fails here, and `parse` checks it
                text = pa.py_buffer(text.to_pybytes().translate(_SWAP_MARKS))
            pieces += [pa.Array.from_buffers(chunk.type, len(chunk), [present.buffers()[1], offsets, text])]
        return _floats(pa.chunked_array(pieces))

    def _without_marks(self, numbers: Floats) -> Floats:
        marks = self._missing_numbers
        return np.where(np.isin(numbers, marks), np.nan, numbers) if len(marks) else numbers


def _decimal_mark(head: Sequence[pa.Array], delimiter: str | None) -> str | None:
    """The mark that most numbers show, or None if none does. 1,234 and 1.234 show nothing."""
    marked: set[str] = set()
    for column in (column for column in head[:: 1 + len(head) // 100] if column.type in _TEXT):
        cells = column[:5000].filter(pc.match_substring_regex(column[:5000], "[.,]"))[:100].to_pylist()
        # Only columns of numbers count, so that a list such as 1,2 in a column of text does not.
        first = [cell.strip() for cell in column[:20].drop_null().to_pylist()] if cells else []
        if sum(map(is_number, first)) >= sum(map(is_word, first)):
            marked.update(cell.strip(" \t()-%$€£¥") for cell in cells)
    unclear = sorted(filter(_EITHER_WAY.fullmatch, marked))
    clear = marked.difference(unclear)
    points, commas = (sum(map(bool, map(re.compile(_pattern(mark)).match, clear))) for mark in ".,")
    if points or commas:
        return "." if points >= commas else ","
    if unclear and delimiter == ";":
        raise InputError(
            f"{quoted(unclear[0])} could have a decimal mark or a thousands separator. "
            "Give the decimal mark with --decimal . or --decimal ,"
        )
    return None
