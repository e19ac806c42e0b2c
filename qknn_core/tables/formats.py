"""Open a file of any supported format as named columns of cells."""

import re
import zipfile
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np

from qknn_core.errors import InputError
from qknn_core.messages import listed, quoted
from qknn_core.tables import limits
from qknn_core.tables.arff import is_arff, read_arff
from qknn_core.tables.arrays import read_arrays
from qknn_core.tables.delimited import check_length, read_delimited, text_chunks
from qknn_core.tables.header import find_layout
from qknn_core.tables.libsvm import is_libsvm, read_libsvm
from qknn_core.tables.names import column_names, locate
from qknn_core.tables.options import FileOptions
from qknn_core.tables.rows import RowSorter
from qknn_core.tables.source import Block, Source, parsing

_UNSUPPORTED = (".json", ".jsonl", ".xml", ".html", ".zip", ".xz", ".h5", ".hdf5", ".pkl", ".qknn")


def open_source(path: Path, options: FileOptions, features: Sequence[str], wanted: Sequence[str]) -> Source:
    """`wanted` names a fitted model's features. Without it all rows are kept, so their limit applies."""
    suffix = path.suffix.lower()
    if not path.is_file():
        raise InputError("It is not a regular file." if path.exists() else "There is no such file.")
    if suffix in _UNSUPPORTED:
        raise InputError(f"A {suffix} file is not read as a table. Unpack it, or save it as CSV or Parquet.")
    if suffix in (".parquet", ".pq"):
        return _parquet(path, not wanted)
    if suffix in (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"):
        return _workbook(path, options)
    if suffix in (".mat", ".npy", ".npz"):
        return read_arrays(path, features, getattr(options, "target", None), wanted)
    chunks = text_chunks(path, options)
    head = next(chunks, "")
    if is_arff(head):
        source = read_arff(chain([head], chunks), options.skip_rows)
    elif suffix == ".libsvm" or (options.delimiter is None and is_libsvm(head)):
        return read_libsvm(partial(text_chunks, path, options), wanted)
    else:
        source = read_delimited(head, chunks, options)
    if not wanted:
        check_length(path, len(source.names))
    return source


def _parquet(path: Path, whole: bool) -> Source:
    import pyarrow.parquet

    def blocks(done: int = 0) -> Iterator[Block]:
        with file, parsing("Parquet"):
            for batch in file.iter_batches(limits.BLOCK_CELLS // (len(names) + 64)):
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
        if zipfile.is_zipfile(path):
            _check_zipped_workbook(path)
        with CalamineWorkbook.from_path(path) as book:
            names = [sheet.name for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
            chosen = names if options.sheet is None else [names[locate(options.sheet, names, "--sheet")]]
            sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in chosen]
    if len(tables := [sheet for sheet in sheets if sheet.height > 1 and sheet.width > 1]) > 1:
        raise InputError(f"It has the sheets {listed(s.name for s in tables)}. Choose one with --sheet.")
    with parsing("a workbook"):
        sheet = max(tables or sheets, key=lambda sheet: sheet.height)
        rows = enumerate(sheet.to_python(), (sheet.start or (0, 0))[0] + 1)
    written = ((n, [str(c).removesuffix(".0") if type(c) is float else str(c) for c in r]) for n, r in rows)
    records = [(line, cells) for line, cells in written if line > options.skip_rows]
    sorter = RowSorter(find_layout(records[:1000], options.header))
    if len(names) > 1:
        sorter.notes.append(f"Read the sheet {quoted(sheet.name)}.")
    return sorter.source(iter([sorter.block(r for r in records if r[0] > sorter.layout.start)]))


def _check_zipped_workbook(path: Path) -> None:
    """A small zip can unpack to a vast sheet, and one stray cell makes every cell before it take memory."""
    with zipfile.ZipFile(path) as archive:
        limits.check_unpacked(sum(member.file_size for member in archive.infolist()))
        for name in archive.namelist():
            if corner := re.search(rb'<dimension ref="\w+:([A-Z]+)(\d+)"', archive.open(name).read(4096)):
                columns = sum((letter - 64) * 26**power for power, letter in enumerate(corner[1][::-1]))
                limits.check_unpacked(columns * int(corner[2]), limits.MAX_SHEET_CELLS, "cells in a sheet")
