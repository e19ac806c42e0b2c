"""Read the tables that people have, and write ones that a spreadsheet opens safely."""

from qknn_core.tables.options import TableOptions
from qknn_core.tables.reading import read_table
from qknn_core.tables.spreadsheet import as_text, write_csv
from qknn_core.tables.table import Table

__all__ = ["Table", "TableOptions", "as_text", "read_table", "write_csv"]
