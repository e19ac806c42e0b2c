"""Tell a table's rows from the notes, totals and blank lines among them, and account for each."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from traceback import format_exception_only
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from qknn_core.circuit.arrays import Indices
from qknn_core.errors import InputError
from qknn_core.messages import counted, quoted
from qknn_core.tables.cells import is_word
from qknn_core.tables.header import Layout, Record, column_names, extent

_TOTALS = ("total", "totals", "grand total", "sum")


class Block(NamedTuple):
    """Some consecutive rows: an Arrow array for each column, and each row's line number."""

    columns: list[pa.Array]
    lines: Indices


@dataclass
class Source:
    """An open table. `notes` is complete once `blocks` is used up."""

    names: list[str]
    blocks: Iterator[Block]
    has_header: bool = True
    notes: list[str] = field(default_factory=list)
    delimiter: str | None = None


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Around a library's parser, each of which has many errors of its own for a damaged file."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except Exception as error:
        # Unlike str, this copes with an error whose own message fails, as the ARFF parser's can.
        cause = "".join(format_exception_only(error)).strip().splitlines()[0]
        raise InputError(f"It cannot be read as {kind}, and may be cut off or damaged: {cause!r}.") from error


class RowSorter:
    """Collects the data rows. An odd row waits: it is a note if the table ends there, and else data."""

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.notes: list[str] = []
        self.waiting: list[Record] = []
        self._skipped: list[Record] = list(layout.above[:1])
        self._n_skipped = len(layout.above)
        self._n_empty = 0
        self._gaps: set[int] = set()

    def source(self, blocks: Iterator[Block], delimiter: str | None = None) -> Source:
        header = self.layout.header
        names = column_names(header or [""] * self.layout.width)
        if header is None:
            self.notes.append(f"No header row: the columns are called column_1 to {names[-1]}.")
        return Source(names, self._accounted(blocks), header is not None, self.notes, delimiter)

    def is_odd(self, cells: Sequence[str]) -> bool:
        """Whether a row that holds something may be other than data."""
        width, first = self.layout.width, cells[0].strip()
        if len(cells) < width or (len(cells) > width and extent(cells) > width):
            return True
        return first.lower().rstrip(":") in _TOTALS or (width > 1 and extent(cells) == 1 and is_word(first))

    def block(self, records: Iterable[Record]) -> Block:
        kept: list[Record] = []
        for line, cells in records:
            if not extent(cells):
                self._n_empty += len(cells) > 1
                self._gaps.add(line)
            elif self._is_remark(cells):
                self._skip((line, cells))
            elif self.is_odd(cells):
                self.waiting.append((line, cells))
            else:
                if self.waiting:
                    kept += map(self._checked, self.waiting)
                    self.waiting.clear()
                self._gaps.clear()
                kept.append((line, cells))
        return self._packed(kept)

    def _is_remark(self, cells: Sequence[str]) -> bool:
        """A comment, or the header again, as in files that were joined."""
        first, header = cells[0].strip(), self.layout.header
        if header and first == header[0] and [cell.strip() for cell in cells[: len(header)]] == header:
            return True
        return first.startswith("#") and (self.is_odd(cells) or (0 in self.layout.numeric and is_word(first)))

    def _is_footer(self, line: int, cells: Sequence[str]) -> bool:
        first = cells[0].strip()
        set_apart = line > min(self._gaps, default=line) or 0 in self.layout.numeric or ":" in first
        return is_word(first) and (set_apart or len(cells) == 1 or first.lower() in _TOTALS)

    def _accounted(self, blocks: Iterator[Block]) -> Iterator[Block]:
        yield from blocks
        kept = []
        for record in self.waiting:
            if self._is_footer(*record):
                self._skip(record)
            else:
                kept.append(self._checked(record))
        yield self._packed(kept)
        if self._n_skipped:
            examples = "; ".join(f"line {n}: {quoted(' '.join(cells).strip())}" for n, cells in self._skipped)
            more = "; ..." if self._n_skipped > len(self._skipped) else ""
            self.notes.append(
                f"Skipped {counted(self._n_skipped, 'line')} outside the table ({examples}{more})."
            )
        if self._n_empty:
            self.notes.append(f"Skipped {counted(self._n_empty, 'empty row')}.")

    def _skip(self, record: Record) -> None:
        self._n_skipped += 1
        if len(self._skipped) < 3:
            self._skipped.append(record)

    def _checked(self, record: Record) -> Record:
        (line, cells), width = record, self.layout.width
        if len(cells) < width or extent(cells) > width:
            raise InputError(
                f"Line {line:,} ({quoted(' '.join(cells))}) has {counted(len(cells), 'cell')}, and the table "
                f"has {counted(width, 'column')}. Complete or remove the line, put quotes around a cell that "
                "holds the delimiter, or give the right --delimiter."
            )
        return record

    def _packed(self, records: list[Record]) -> Block:
        columns = [
            pa.array([cells[p] for _, cells in records], pa.string()) for p in range(self.layout.width)
        ]
        return Block(columns, np.array([line for line, _ in records], dtype=np.intp))
