"""Read the tables that people have."""

from qknn_core.tables.options import TableOptions
from qknn_core.tables.reading import read_table
from qknn_core.tables.table import Table

__all__ = ["Table", "TableOptions", "read_table"]
