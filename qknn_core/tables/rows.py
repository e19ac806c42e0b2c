"""Tell a table's rows from the notes, totals and blank lines among them, and account for each."""

import math
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pyarrow as pa

from qknn_core.errors import InputError
from qknn_core.messages import abridged, counted, quoted
from qknn_core.tables.cells import is_word
from qknn_core.tables.header import Layout, Record, extent
from qknn_core.tables.names import column_names
from qknn_core.tables.source import Block, Source

_TOTALS = ("total", "totals", "grand total", "sum")


def _described(record: Record) -> str:
    return f"line {record[0]}: {quoted(' '.join(record[1]).strip())}"


class RowSorter:
    """Collects the data rows. An odd row waits: it is a note if the table ends there, and else data."""

    def __init__(self, layout: Layout, delimiter: str | None = None) -> None:
        self.layout, self.delimiter = layout, delimiter
        self.notes: list[str] = []
        self.waiting: list[Record] = []
        self._skipped = [_described(record) for record in layout.above]
        self._n_empty = 0
        self._first_gap = math.inf  # the first blank line after the last row of data

    def source(self, blocks: Iterator[Block]) -> Source:
        """The table of these blocks, and of any rows still waiting at their end."""
        header = self.layout.header
        names = column_names(header or [""] * self.layout.width)
        if header is None:
            self.notes.append(f"No header row: the columns are called column_1 to {names[-1]}.")
        return Source(names, self._accounted(blocks), header is not None, self.notes, self.delimiter)

    def is_odd(self, cells: Sequence[str]) -> bool:
        """Whether a row that holds something may be other than data."""
        width, first = self.layout.width, cells[0].strip()
        if len(cells) < width or (len(cells) > width and extent(cells) > width):
            return True
        return first.lower().rstrip(":") in _TOTALS or (width > 1 and extent(cells) == 1 and is_word(first))

    def block(self, records: Iterable[Record]) -> Block:
        """The rows of data among some consecutive records."""
        kept: list[Record] = []
        for line, cells in records:
            if self.delimiter == "\t" and extent(cells) > self.layout.width:  # tabs doubled to line cells up
                cells = [cell for cell in cells if cell.strip()]
            if not extent(cells):
                self._n_empty += len(cells) > 1
                self._first_gap = min(self._first_gap, line)
            elif self._is_remark(cells):
                self._skipped.append(_described((line, cells)))
            elif self.is_odd(cells):
                self.waiting.append((line, cells))
            else:
                kept += [*map(self._checked, self.waiting), (line, cells)]
                self.waiting, self._first_gap = [], math.inf
        return self._packed(kept)

    def _is_remark(self, cells: Sequence[str]) -> bool:
        """A comment, or the header again, as in files that were joined."""
        first, header = cells[0].strip(), self.layout.header
        if header and first == header[0] and [cell.strip() for cell in cells[: len(header)]] == header:
            return True
        return first.startswith("#") and (self.is_odd(cells) or (0 in self.layout.numeric and is_word(first)))

    def _is_footer(self, line: int, cells: Sequence[str]) -> bool:
        first = cells[0].strip()
        set_apart = line > self._first_gap or 0 in self.layout.numeric or ":" in first
        return is_word(first) and (set_apart or len(cells) == 1 or first.lower() in _TOTALS)

    def _accounted(self, blocks: Iterator[Block]) -> Iterator[Block]:
        yield from blocks
        yield self._packed([self._checked(row) for row in self.waiting if not self._is_footer(*row)])
        if skipped := self._skipped + [_described(row) for row in self.waiting if self._is_footer(*row)]:
            count = counted(len(skipped), "line")
            self.notes.append(f"Skipped {count} outside the table ({abridged(skipped, 3)}).")
        if self._n_empty:
            self.notes.append(f"Skipped {counted(self._n_empty, 'empty row')}.")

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
        columns = [pa.array([row[p] for _, row in records], pa.string()) for p in range(self.layout.width)]
        return Block(columns, np.array([line for line, _ in records], dtype=np.intp))
