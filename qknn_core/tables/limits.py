"""How large a table may be."""

from qknn_core.errors import InputError

MAX_ROWS = 10_000_000
MAX_COLUMNS = 25_000
MAX_CELLS = 100_000_000
MAX_LINE = 2**21
MAX_CLASSES = 1_000
MAX_UNSTREAMED_BYTES = 2**28
"""Workbooks and ARFF files are parsed whole, into Python objects. A workbook counts unzipped."""
MAX_SHEET_CELLS = 20_000_000


def most_rows(columns: int) -> int:
    return min(MAX_ROWS, MAX_CELLS // max(1, columns))


def check_size(rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(
            f"It has {columns:,} columns, and the limit is {MAX_COLUMNS:,}. Keep fewer, "
            "or transpose it if its rows are the features."
        )
    if rows > most_rows(columns):
        raise InputError(
            f"It has more than {most_rows(columns):,} rows of {columns:,} columns, and the limits are "
            f"{MAX_ROWS:,} rows and {MAX_CELLS:,} cells. Train on a sample; qknn predict takes any length."
        )


def check_unstreamed(size: int, limit: int, unit: str) -> None:
    if size > limit:
        raise InputError(
            f"It holds {size:,} {unit}, and this format's limit is {limit:,}. Save it as CSV or Parquet."
        )
