"""CSV, TSV and whitespace-separated text, a few megabytes at a time."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import accumulate, chain, islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from qknn_core.errors import InputError
from qknn_core.tables.header import Record, extent, find_layout
from qknn_core.tables.limits import MAX_LINE, check_size
from qknn_core.tables.options import FileOptions
from qknn_core.tables.rows import RowSorter
from qknn_core.tables.source import Block, Source, parsing

_CHUNK = 2**22
_HEAD = 2**16
_DELIMITERS = "\t;|, "  # likeliest first, where several fit: a comma may be a decimal mark
_SPACED_NUMBERS = re.compile(r"(^|\s)-?\d*+\.\d*+ ++-?[\d.]++(\s|$)")


def text_chunks(path: Path, options: FileOptions) -> Iterator[str]:
    """Whole lines, ending outside any quoted cell, and unzipped if the name ends in .gz, .bz2 or .zst."""
    with parsing("text"), io.TextIOWrapper(pa.input_stream(path), options.encoding) as file:
        try:
            for _ in islice(iter(partial(file.readline, MAX_LINE), ""), options.skip_rows):
                pass
            while text := file.read(_CHUNK):
                if text.count("\0", 0, 1000) > len(text[:1000]) / 4:
                    raise UnicodeError  # UTF-16 without its mark is valid UTF-8
                pieces, quotes, extra = [text], text.count('"') if '"' in text else 0, 0
                while (quotes % 2 and extra < _HEAD) or not pieces[-1].endswith("\n"):
                    if not (line := file.readline(MAX_LINE)):
                        break
                    if len(line) == MAX_LINE:
                        raise InputError(f"A line is longer than the limit of {MAX_LINE:,} characters.")
                    pieces.append(line)
                    quotes, extra = quotes + line.count('"'), extra + len(line)
                yield "".join(pieces).removeprefix("\ufeff")
        except UnicodeError as error:
            raise InputError(
                f"It is not {options.encoding} text. Name its encoding with --encoding: Excel on Windows "
                "writes cp1252, or utf-16 for Unicode text. A file that is not text must keep its extension."
            ) from error


def read_delimited(text: str, chunks: Iterator[str], options: FileOptions) -> Source:
    """`text` is the first chunk, which shows the delimiter and the layout."""
    lines, skipped = text[: 16 * _HEAD].split("\n", 1000), options.skip_rows
    head = "\n".join(lines[:-1] if len(lines) > 1000 or len(text) > 16 * _HEAD else lines) or text
    delimiter = options.delimiter or _sniff(head)
    records = _records(_double_quoted(head, delimiter), delimiter, skipped, False)
    layout = find_layout(list(islice(records, 300)), options.header)
    body = "".join(text.split("\n", layout.start - skipped)[layout.start - skipped :])
    sorter = RowSorter(layout, delimiter)
    return sorter.source(_blocks(chain([body], chunks), delimiter, sorter))


def _line_breaks(data: bytes) -> int:
    """Several times faster than `bytes.count`."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord("\n")))


def check_length(path: Path, width: int) -> None:
    """Refuse too long a file before it is parsed. The exact check follows, without titles and blank lines."""
    with parsing("text"), pa.input_stream(path) as stream:
        for lines in accumulate(map(_line_breaks, iter(partial(stream.read, _CHUNK), b""))):
            check_size(lines - 1000 - width, width)


def _sniff(head: str) -> str:
    """The likeliest mark that nearly all lines hold, at best equally often, away from titles and footers."""
    unquoted = re.sub(r"\"[^\"]*\"|(?<!\w)'[^'\n]*'(?!\w)", "x", head)
    lines = [line.strip(" ") for line in unquoted.split("\n") if line.strip(_DELIMITERS)] or [""]
    middle = lines[len(lines) // 2 :][: max(1, min(20, len(lines) // 4))]
    uneven_tabs = len({line.strip().count("\t") for line in lines}) > 1
    if (uneven_tabs or _SPACED_NUMBERS.search(middle[0])) and len({len(line.split()) for line in lines}) == 1:
        return " "

    def fit(mark: str) -> tuple[float, bool]:
        counts = Counter(line.count(mark) for line in middle if mark in line)
        even = mark != " " and max(counts.values(), default=0) >= 0.9 * len(middle)
        return min(counts.total() / len(middle), 0.75), even

    return max(_DELIMITERS, key=fit)


def _double_quoted(text: str, delimiter: str) -> str:
    """With double quotes around the cells that have single ones."""
    edge = r"\s" if delimiter == " " else re.escape(delimiter) + r"\n"
    pattern = rf""""[^"]*"|(?<![^{edge}]) ?'([^'"\n]*)'(?= *+(?![^{edge}])|[{edge}])"""
    return re.sub(pattern, lambda m: m[0] if m[1] is None else f'"{m[1]}"', text) if "'" in text else text


def _tidied(text: str, delimiter: str) -> str:
    if delimiter == " ":
        single = not any(gap in text for gap in ("\t", "  ", " \n", "\n ")) and text == text.strip(" ")
        return text if single else "\n".join(" ".join(line.split()) for line in text.split("\n"))
    return re.sub(rf'(?m)" +(?={re.escape(delimiter)}|$)', '"', text) if '" ' in text else text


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
            'cell. Close the quote, and write one inside a cell as "".'
        ) from error


def _blocks(chunks: Iterator[str], delimiter: str, sorter: RowSorter) -> Iterator[Block]:
    offset = sorter.layout.start
    for text in (_double_quoted(chunk, delimiter) for chunk in chunks):
        if not sorter.waiting and (columns := _regular(text.rstrip("\n"), delimiter, sorter)):
            yield Block(columns, offset + 1 + np.arange(len(columns[0])))
        else:
            yield sorter.block(_records(text, delimiter, offset))
        offset += _line_breaks(text.encode())


def _regular(text: str, delimiter: str, sorter: RowSorter) -> list[pa.Array] | None:
    """The columns, from Arrow's fast parser, if every line is plainly one row of data."""
    width, header = sorter.layout.width, sorter.layout.header or []
    ending = text[text.rfind("\n", 0, -1) + 1 :]
    last = next(_records(ending, delimiter, 0, False), (0, []))[1]
    spaced_quotes = delimiter != " " and '"' in text and (f'{delimiter} "' in text or '\n "' in text)
    if not extent(last) or sorter.is_odd(last) or spaced_quotes or ending.count('"') % 2:
        return None
    names = [str(place) for place in range(len(last))]
    data = (_tidied(text, " ") if delimiter == " " else text).encode()
    try:
        parsed = pyarrow.csv.read_csv(
            pa.py_buffer(data),
            pyarrow.csv.ReadOptions(column_names=names, block_size=2 * _CHUNK, use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=delimiter),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
    except pa.ArrowInvalid:
        return None
    columns, n_lines = [column.chunk(0) for column in parsed.combine_chunks()], _line_breaks(data) + 1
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
