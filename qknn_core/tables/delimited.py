"""CSV, TSV and whitespace-separated text, a few megabytes at a time."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain, islice
from pathlib import Path
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from qknn_core.errors import InputError
from qknn_core.tables.header import Record, extent, find_layout
from qknn_core.tables.limits import MAX_LINE, check_size, most_rows
from qknn_core.tables.options import FileOptions
from qknn_core.tables.rows import Block, RowSorter, Source, parsing

_CHUNK = 2**22
_HEAD = 2**16
_DELIMITERS = "\t;|, "  # likeliest first, where several fit: a comma may be a decimal mark


@contextmanager
def open_text(path: Path, encoding: str) -> Iterator[IO[str]]:
    """The file as text, unzipped if its name ends in .gz, .bz2 or .zst."""
    with parsing("text"), io.TextIOWrapper(pa.input_stream(path), encoding) as file:
        try:
            yield file
        except UnicodeError as error:
            raise _not_text(encoding) from error


def _not_text(encoding: str) -> InputError:
    return InputError(
        f"It is not {encoding} text. Name its encoding with --encoding: Excel on Windows writes cp1252, or "
        "utf-16 for Unicode text. A workbook or Parquet file must keep its usual extension."
    )


def read_delimited(path: Path, options: FileOptions, whole: bool) -> Source:
    """`whole` says that every row will be kept, so that too long a file is refused before it is parsed."""
    chunks = _chunks(path, options.encoding)
    text, skipped = next(chunks, "").removeprefix("\ufeff"), options.skip_rows
    if text.count("\0", 0, 1000) > len(text[:1000]) / 4:
        raise _not_text(options.encoding)
    text, delimiter = _without_lines(text, skipped), options.delimiter
    if hint := re.match(r'"?sep=(.)"?.{0,999}\n', text):  # Excel's own way to name the delimiter
        text, skipped, delimiter = text[hint.end() :], skipped + 1, delimiter or hint[1]
    lines = text[: 16 * _HEAD].split("\n", 1000)
    head = "\n".join(lines[:-1] if len(lines) > 1000 or len(text) > 16 * _HEAD else lines) or text
    delimiter = delimiter or _sniff(head)
    layout = find_layout(list(islice(_records(head, delimiter, skipped, False), 300)), options.header)
    if whole:
        _check_length(path, layout.width)
    sorter, body = RowSorter(layout), _without_lines(text, layout.start - skipped)
    return sorter.source(_blocks(chain([body], chunks), delimiter, sorter), delimiter)


def _chunks(path: Path, encoding: str) -> Iterator[str]:
    """Whole lines, ending outside any quoted cell."""
    with open_text(path, encoding) as file:
        while text := file.read(_CHUNK):
            pieces, quotes, extra = [text], text.count('"') if '"' in text else 0, 0
            while (quotes % 2 and extra < _HEAD) or not pieces[-1].endswith("\n"):
                if not (line := file.readline(MAX_LINE)):
                    break
                if len(line) == MAX_LINE:
                    raise InputError(f"A line is longer than the limit of {MAX_LINE:,} characters.")
                pieces.append(line)
                quotes, extra = quotes + line.count('"'), extra + len(line)
            yield "".join(pieces)


def _line_breaks(data: bytes) -> int:
    """Several times faster than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def _without_lines(text: str, count: int) -> str:
    return "".join(text.split("\n", count)[count:])


def _check_length(path: Path, width: int) -> None:
    with parsing("text"), pa.input_stream(path) as stream:
        if stream.seekable() and stream.size() <= most_rows(width) * width:
            return
        lines = 0
        while piece := stream.read(_CHUNK):
            lines += _line_breaks(piece)
            check_size(lines - 1000, width)  # the exact check follows, without titles and blank lines


def _sniff(head: str) -> str:
    # Lines from the middle are clear of titles and footers. Quoted text would only mislead the sniffer.
    unquoted = re.sub(r"\"[^\"]*\"|'", "x", head)
    lines = [line.strip(" ") for line in unquoted.split("\n") if line.strip(_DELIMITERS)]
    middle = lines[len(lines) // 2 :][
        : max(1, min(20, len(lines) // 4, _HEAD * len(lines) // (len(head) + 1)))
    ]
    sample = re.sub(" +", " ", "\n".join(line.rstrip(",;") for line in middle))
    if not set(sample) & set(_DELIMITERS):
        return next((mark for mark in _DELIMITERS[:-1] if mark in "".join(middle)), ",")
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_DELIMITERS)
    # Without the quotes and with one line, the sniffer only asks which marks occur equally often.
    for lines_shown in (sample, max(sample.split("\n"), key=len)):
        try:
            return sniffer.sniff(lines_shown.replace('"', "x"), _DELIMITERS).delimiter
        except csv.Error:
            continue
    raise InputError("Its delimiter is unclear. Give it with --delimiter, such as ';', tab or whitespace.")


def _tidied(text: str, delimiter: str) -> str:
    if delimiter == " ":
        single = not any(gap in text for gap in ("\t", "  ", " \n", "\n ")) and text == text.strip(" ")
        return text if single else "\n".join(" ".join(line.split()) for line in text.split("\n"))
    return (
        re.sub(rf'" +(?={re.escape(delimiter)}|$)', '"', text, flags=re.MULTILINE) if '" ' in text else text
    )


def _records(text: str, delimiter: str, offset: int, strict: bool = True) -> Iterator[Record]:
    lines = io.StringIO(_tidied(text, delimiter))
    reader, done = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict), 0
    try:
        for cells in reader:
            yield offset + done + 1, cells
            done = reader.line_num
    except csv.Error as error:
        raise InputError(
            f"Line {offset + done + 1:,} has a quote that is not closed where its cell ends, or too long a "
            f'cell ({error}). Close the quote, and write one inside a cell as "".'
        ) from error


def _blocks(chunks: Iterator[str], delimiter: str, sorter: RowSorter) -> Iterator[Block]:
    offset = sorter.layout.start
    for chunk in chunks:
        pieces = [chunk]
        while pieces:
            text = pieces.pop()
            breaks = _line_breaks(text.encode())
            columns = _regular(text, breaks + (not text.endswith("\n")), delimiter, sorter)
            cut = text.rfind("\n", 0, -1000) + 1
            if columns is not None:
                yield Block(columns, offset + 1 + np.arange(len(columns[0])))
            elif text is chunk and cut and text.count('"', 0, cut) % 2 == 0:
                pieces = [text[cut:], text[:cut]]  # what is irregular is most often the end of the file
                continue
            else:
                yield sorter.block(_records(text, delimiter, offset))
            offset += breaks


def _regular(text: str, n_lines: int, delimiter: str, sorter: RowSorter) -> list[pa.Array] | None:
    """The columns, from Arrow's fast parser, if every line is plainly one row of data."""
    width, header = sorter.layout.width, sorter.layout.header or []
    ending = text[text.rfind("\n", 0, -1) + 1 :]
    last = next(_records(ending, delimiter, 0, False), (0, []))[1]
    spaced_quotes = delimiter != " " and '"' in text and (f'{delimiter} "' in text or '\n "' in text)
    if sorter.waiting or not extent(last) or sorter.is_odd(last) or spaced_quotes or ending.count('"') % 2:
        return None
    names = [str(place) for place in range(len(last))]
    try:
        parsed = pyarrow.csv.read_csv(
            pa.py_buffer((_tidied(text, " ") if delimiter == " " else text).encode()),
            pyarrow.csv.ReadOptions(column_names=names, block_size=2 * _CHUNK, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=delimiter),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    columns = [column.chunk(0) if column.num_chunks == 1 else column.combine_chunks() for column in parsed]
    if len(parsed) != n_lines or any(pc.max(pc.binary_length(extra)).as_py() for extra in columns[width:]):
        return None
    if "#" in text and pc.any(pc.starts_with(columns[0], "#")).as_py():
        return None
    suspects = np.arange(n_lines)  # rows that may be blank, or the header again
    for column, name in zip(columns, chain(header, [""] * len(columns)), strict=False):
        cells = pc.ascii_trim_whitespace(column if len(suspects) == n_lines else column.take(suspects))
        suspects = suspects[np.asarray(pc.is_in(cells, pa.array(["", name])))]
        if not len(suspects):
            return columns[:width]
    return None
