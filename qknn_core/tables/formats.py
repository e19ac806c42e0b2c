"""Open a file of any supported format as named columns of cells."""

from __future__ import annotations

import re
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa

from qknn_core.errors import InputError
from qknn_core.messages import listed, quoted
from qknn_core.tables import limits
from qknn_core.tables.delimited import open_text, read_delimited
from qknn_core.tables.header import column_names, find_layout
from qknn_core.tables.names import locate
from qknn_core.tables.options import FileOptions
from qknn_core.tables.rows import Block, RowSorter, Source, parsing

_CELLS_PER_BLOCK = 2**19
_UNSUPPORTED = (".json", ".jsonl", ".xml", ".html", ".zip", ".xz", ".npy", ".npz", ".pkl", ".qknn")


@contextmanager
def blaming(path: Path) -> Iterator[None]:
    """Name the file in every message about it."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from error.__cause__


def open_source(path: Path, options: FileOptions, whole: bool) -> Source:
    """`whole` says that every row will be kept, so that the limit on rows applies."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError("It is not a regular file." if path.exists() else "There is no such file.")
    if suffix in _UNSUPPORTED:
        raise InputError(f"A table is CSV, TSV or similar text, Parquet, Excel or ARFF, not {suffix}.")
    if suffix in (".parquet", ".pq"):
        return _parquet(path, whole)
    if suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        return _workbook(path, options)
    if suffix == ".arff":
        return _arff(path, options)
    return read_delimited(path, options, whole)


def _parquet(path: Path, whole: bool) -> Source:
    import pyarrow.parquet

    def blocks() -> Iterator[Block]:
        done = 0
        with file, parsing("Parquet"):
            for batch in file.iter_batches(max(1024, _CELLS_PER_BLOCK // max(1, len(names)))):
                yield Block(batch.columns, done + 1 + np.arange(len(batch)))
                done += len(batch)

    with parsing("Parquet"):
        file = pyarrow.parquet.ParquetFile(path)
    names = column_names(file.schema_arrow.names)
    limits.check_size(file.metadata.num_rows if whole else 0, len(names))
    return Source(names, blocks())


def _workbook(path: Path, options: FileOptions) -> Source:
    from python_calamine import CalamineWorkbook, SheetTypeEnum

    with parsing("a workbook"):
        _check_workbook(path)
        with CalamineWorkbook.from_path(path) as book:
            names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            if options.sheet is not None:
                names = [names[locate(options.sheet, names, "--sheet")]]
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
            tables = [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1]
            if len(tables) > 1:
                raise InputError(
                    f"It has the sheets {listed(s.name for s in tables)}. Choose one with --sheet."
                )
            sheet = tables[0] if tables else max(sheets, key=lambda sheet: sheet.height)
            top, rows = (sheet.start or (0, 0))[0], sheet.to_python()
    numbered = ((line, row) for line, row in enumerate(rows, top + 1) if line > options.skip_rows)
    records = [
        (line, [str(c).removesuffix(".0") if type(c) is float else str(c) for c in row])
        for line, row in numbered
    ]
    sorter = RowSorter(find_layout(records[:1000], options.header))
    if len(book.sheet_names) > 1:
        sorter.notes.append(f"Read the sheet {quoted(sheet.name)}.")
    return sorter.source(iter([sorter.block(r for r in records if r[0] > sorter.layout.start)]))


def _check_workbook(path: Path) -> None:
    """A small zip can unpack to a vast sheet, and one stray cell makes every cell before it take memory."""
    if not zipfile.is_zipfile(path):
        limits.check_unstreamed(path.stat().st_size, limits.MAX_UNSTREAMED_BYTES, "bytes")
        return
    with zipfile.ZipFile(path) as archive:
        unzipped = sum(member.file_size for member in archive.infolist())
        limits.check_unstreamed(unzipped, limits.MAX_UNSTREAMED_BYTES, "bytes unzipped")
        for name in archive.namelist():
            with archive.open(name) as member:
                corner = re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', member.read(4096))
            if corner:
                columns = sum((letter - 64) * 26**power for power, letter in enumerate(corner[1][::-1]))
                limits.check_unstreamed(columns * int(corner[2]), limits.MAX_SHEET_CELLS, "cells in a sheet")


def _arff(path: Path, options: FileOptions) -> Source:
    import arff

    def blocks() -> Iterator[Block]:
        done = 0
        with parsing("ARFF"):
            while rows := list(islice(parsed["data"], max(1024, _CELLS_PER_BLOCK // len(kinds)))):
                columns = [
                    _declared(cells, kind) for cells, kind in zip(zip(*rows, strict=True), kinds, strict=True)
                ]
                yield Block(columns, done + 1 + np.arange(len(rows)))
                done += len(rows)

    limits.check_unstreamed(path.stat().st_size, limits.MAX_UNSTREAMED_BYTES, "bytes")
    with open_text(path, options.encoding) as file:
        text = file.read().removeprefix("\ufeff")
    # The parser knows no dates, and would cut a fraction off an attribute declared as an integer.
    text = re.sub(r"(?im)^([ \t]*@attribute\s.*\S)[ \t]+date([ \t]+[\"'yMd].*)?$", r"\1 string", text)
    text = re.sub(r"(?im)^([ \t]*@attribute\s.*\S)[ \t]+integer[ \t]*$", r"\1 real", text)
    text = re.sub(r"(?im)^([ \t]*@\w+)\t+", r"\1 ", text)
    with parsing("ARFF"):
        parsed = arff.loads(text, return_type=arff.DENSE_GEN)
    names, kinds = zip(*parsed["attributes"], strict=True)
    limits.check_size(0, len(names))
    return Source(column_names(names), blocks())


def _declared(cells: tuple[object, ...], kind: str | list[str]) -> pa.Array:
    if isinstance(kind, list):
        return pa.array(cells, pa.string()).dictionary_encode()
    return pa.array(cells, pa.string() if kind == "STRING" else pa.float64())
