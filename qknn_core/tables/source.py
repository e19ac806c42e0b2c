"""What the reader of each format returns: named columns of cells, and what the file declares about them."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from qknn_core.circuit.arrays import Indices
from qknn_core.errors import InputError
from qknn_core.tables.cells import CellReader
from qknn_core.tables.columns import Column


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
    features: Sequence[str] = ()  # this and the next two are as the file declares them, if it does
    target: str | None = None
    declared: dict[str, dict[str, Any]] = field(default_factory=dict)  # further fields of each `Column`
    variable: str | None = None  # the array that the features come from

    def rows(self) -> Iterator[Block]:
        """The blocks that hold rows, of which there is at least one."""
        blocks = (block for block in self.blocks if len(block.lines))
        if (first := next(blocks, None)) is None:
            raise InputError("It has no rows of data. If its only line is data, use --no-header.")
        return chain([first], blocks)

    def columns(self, blocks: Sequence[Block], reader: CellReader) -> list[Column]:
        """The columns of some consecutive blocks."""
        lines = np.concatenate([block.lines for block in blocks])
        pieces = zip(self.names, *(block.columns for block in blocks), strict=True)
        return [Column(n, pa.chunked_array(c), lines, reader, **self.declared.get(n, {})) for n, *c in pieces]


@contextmanager
def naming_file(path: Path) -> Iterator[None]:
    """Name the file in every message about it."""
    try:
        yield
    except InputError as error:
        name = str(path) if str(path).isprintable() else repr(str(path))
        raise InputError(f"{name}: {error}") from error.__cause__


@contextmanager
def parsing(kind: str) -> Iterator[None]:
    """Around a library's parser, each of which has many errors of its own for a damaged file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        cause = repr(str(error).partition("\n")[0][:200] or type(error).__name__)
        raise InputError(f"It cannot be read as {kind}, and may be cut off or damaged: {cause}.") from error
