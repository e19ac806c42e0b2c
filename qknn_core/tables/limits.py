"""How large a table may be."""

import math
from collections.abc import Sequence

from qknn_core.errors import InputError

MAX_ROWS = 10_000_000
MAX_COLUMNS = 25_000
MAX_COMPLEX_COLUMNS = 2**16 + 1  # a state of 16 qubits, and its label
MAX_CELLS = 100_000_000
MAX_LINE = 2**21
MAX_CLASSES = 1_000
MAX_UNPACKED_BYTES = 2**28
MAX_SHEET_CELLS = 20_000_000
BLOCK_CELLS = 2**22  # how many are read at a time


def check_size(rows: int, columns: int, is_complex: bool = False) -> None:
    """Refuse a table of too many columns, rows or cells."""
    if columns > (widest := MAX_COMPLEX_COLUMNS if is_complex else MAX_COLUMNS):
        raise InputError(
            f"It has {columns:,} columns, and the limit is {widest:,}. Keep fewer, "
            "or transpose it if its rows are the features."
        )
    if rows > (most := min(MAX_ROWS, MAX_CELLS // max(1, columns))):
        raise InputError(
            f"It has more than {most:,} rows of {columns:,} columns, and the limits are "
            f"{MAX_ROWS:,} rows and {MAX_CELLS:,} cells. Train on a sample; qknn predict takes any length."
        )


def check_shape(shape: Sequence[int]) -> None:
    """For an array whose rows may run either way, so that its longest side counts as the rows."""
    check_size(max([1, *shape]), math.prod(shape) // max([1, *shape]))


def check_unpacked(size: int, limit: int = MAX_UNPACKED_BYTES, unit: str = "bytes unpacked") -> None:
    """Refuse a file that a library would unpack whole to too much."""
    if size > limit:
        raise InputError(f"It is past the limit of {limit:,} {unit}. Save it as CSV, Parquet or .npy.")
