"""Find where a table starts, and its column names, among the first rows of a file or sheet."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from qknn_core.errors import InputError
from qknn_core.messages import quoted
from qknn_core.tables.cells import is_number, is_word
from qknn_core.tables.limits import check_size
from qknn_core.tables.names import LABEL_NAMES, fold

Record = tuple[int, list[str]]
"""A row's line number, from 1, and its cells."""


class Layout(NamedTuple):
    width: int
    header: list[str] | None
    numeric: frozenset[int]  # the columns that hold mostly numbers
    above: list[Record]  # titles and other rows before the data, without the header
    start: int  # the last line before the data


def extent(cells: Sequence[str]) -> int:
    """The number of cells up to the last one that holds something."""
    return next((place for place in range(len(cells), 0, -1) if cells[place - 1].strip()), 0)


def find_layout(head: Sequence[Record], has_header: bool | None) -> Layout:
    """Where the data starts among the first rows, how wide it is, and which row names its columns."""
    rows = [(line, [cell.strip() for cell in cells]) for line, cells in head if extent(cells)]
    if not rows:
        raise InputError("It is empty.")
    # The later rows are clear of any title, and show what the data looks like.
    later = [cells for _, cells in rows[len(rows) // 2 :]]
    length = Counter([len(cells) for cells in later if len(cells) > 1] or [1]).most_common(1)[0][0]
    body = [cells for cells in later if len(cells) == length]
    width = max(map(extent, body))
    check_size(0, width)
    columns = enumerate(zip(*body[:30], strict=True))
    numeric = frozenset(p for p, cells in columns if sum(map(is_number, cells)) > sum(map(is_word, cells)))
    full = [n for n, (_, cells) in enumerate(rows) if _fills(cells, width)] or [len(rows) - 1]
    first = next((n for n in full if _balance(rows[n][1], numeric) > 0), full[-1] if numeric else full[0])

    # Of several rows of words, such as groups, names and units, the names are the most varied.
    wordy = [n for n in range(first + 1) if _balance(rows[n][1], numeric) < 0]
    wordy[1:] = [n for n in wordy[1:] if not _has_label(rows[n][1], numeric, rows[first : first + 50])]
    fitting = [n for n in wordy if n in full and extent(_uncommented(rows[n][1], length)) <= length]
    if has_header is False:
        chosen = None
    elif fitting:
        chosen = max(fitting, key=lambda n: (len({*rows[n][1]} - {""}), n))
    else:
        # A header of the wrong width must not pass for a title: the delimiter or the rows are wrong.
        above = rows[first - 1][1] if first and has_header is None else []
        names = all(is_word(cell) for cell in above if cell) and extent(above) > 1
        if names and len(above) != length and not above[0].startswith("#"):
            raise _misfit(rows[first - 1], length)
        first = first if has_header is None else full[0]
        others = [cells for _, cells in rows[first + 1 :] if len(cells) >= width]
        chosen = first if has_header or _is_header(rows[first], others, numeric) else None

    if chosen is None:
        start = next(n for n, (_, cells) in enumerate(rows) if n == first or not _is_title(cells, width))
        return Layout(width, None, numeric, rows[:start], rows[start][0] - 1)
    header = _aligned(rows[chosen], length, body)
    width, last = max(width, extent(header)), chosen
    while last + 1 in wordy:
        last += 1
    return Layout(width, header[:width], numeric, rows[:chosen] + rows[chosen + 1 : last + 1], rows[last][0])


def _fills(cells: list[str], width: int) -> bool:
    """Whether a row spans the table, as a title or an export's details do not."""
    filled = sum(map(bool, cells))
    spans = 2 * filled > width or (filled == width - 1 and not cells[0])
    return spans and len(cells) >= width - 1 and not cells[0].endswith(":")


def _balance(cells: list[str], numeric: frozenset[int]) -> int:
    """Numbers less words, in the columns of numbers."""
    return sum(is_number(cells[place]) - is_word(cells[place]) for place in numeric if place < len(cells))


def _has_label(cells: list[str], numeric: frozenset[int], data: list[Record]) -> bool:
    """Whether a row shares text with the data, and so is data itself, whatever is wrong with its numbers."""
    texts = [(place, cell) for place, cell in enumerate(cells) if place not in numeric and is_word(cell)]
    return any(other[place : place + 1] == [cell] for place, cell in texts for _, other in data)


def _is_title(cells: list[str], width: int) -> bool:
    short = len(cells) < width or extent(cells) == 1 < width
    return is_word(cells[0]) and (short or cells[0].endswith(":") or cells[0][0] == "#")


def _uncommented(cells: list[str], length: int) -> list[str]:
    """A header without the # that NumPy and gnuplot put before it."""
    if cells[0] == "#":
        return cells[1:] if len(cells) > length else cells
    return [cells[0].removeprefix("# "), *cells[1:]]


def _misfit(row: Record, length: int) -> InputError:
    return InputError(
        f"Line {row[0]} looks like {extent(row[1])} column names, but the rows have {length} cells. "
        f"Correct the names, give the right --delimiter, or use --skip-rows {row[0]} to leave the line out."
    )


def _aligned(row: Record, length: int, body: list[list[str]]) -> list[str]:
    """The header with a name for each column. R writes none above its row names."""
    header, width = _uncommented(row[1], length), max(map(extent, body))
    if len(header) >= width:
        return header
    row_names = {cells[0] for cells in body}
    if len(row_names) < len(body) or not all(name.isdigit() or is_word(name) for name in row_names):
        raise _misfit(row, length)
    return ["", *header]


def _is_header(row: Record, others: list[list[str]], numeric: frozenset[int]) -> bool:
    """Whether a first row that does not stand out by its words names the columns all the same."""
    line, cells = row
    columns = enumerate(zip(cells, *others, strict=False))
    texts = {place: Counter(column[1:]) for place, column in columns if place not in numeric}
    repeating = [p for p, seen in texts.items() if cells[p] and 0 < 2 * len(seen) <= len(others)]
    strangers = [p for p in repeating if cells[p] not in texts[p] and is_word(cells[p])]
    if not numeric:
        return 2 * len(strangers) >= len(repeating)
    if any(fold(cell) in LABEL_NAMES for cell in cells):
        return not any(fold(cell) in LABEL_NAMES for other in others for cell in other)
    numbers = [cells[p] for p in sorted(numeric) if p < len(cells) and is_number(cells[p])]
    counts_up = numbers == [str(n) for n in range(len(numbers))] and len(numbers) >= 3
    counts_up |= numbers == [str(n + 1) for n in range(len(numbers))] and len(numbers) >= 5
    if counts_up and any(not o[p].isdigit() and is_number(o[p]) for o in others[:20] for p in numeric):
        return True
    odd = [p for p in numeric if p < len(cells) and is_word(cells[p])]
    odd += [p for p in strangers if 10 * len(texts[p]) <= len(others) and min(texts[p].values()) > 2]
    if counts_up or odd:
        doubtful = cells[odd[0]] if odd else ",".join(cells)
        raise InputError(
            f"Line {line} could be column names or data (see {quoted(doubtful)}). "
            "Say which with --header or --no-header."
        )
    return False
