"""The flags that say how to read a table, shared by the commands that take one."""

from dataclasses import dataclass

from cyclopts import Parameter

from qknn_core.tables.options import FileOptions, TableOptions

_FLATTENED = Parameter(name="*", group="Table", negative_iterable=(), show_default=False)


@_FLATTENED
@dataclass(frozen=True, kw_only=True)
class FileFlags(FileOptions):
    """How a file is written.

    Parameters
    ----------
    missing
        A value that marks a missing cell, such as -999. Empty cells, ? and NA always do.
    header
        Whether the table starts with column names.
    skip_rows
        How many lines stand above the table.
    delimiter
        What separates cells: one character, tab or whitespace.
    decimal
        The decimal mark of numbers.
    encoding
        The text encoding, such as cp1252 or utf-16.
    sheet
        The sheet of a workbook, by name or by position from 1.
    """


@_FLATTENED
@dataclass(frozen=True, kw_only=True)
class TableFlags(TableOptions, FileFlags):
    """How a file is written, and what its columns are for.

    Parameters
    ----------
    target
        The column to predict, by name or by position from 1, or the variable that holds the labels.
    drop
        Columns to leave out, separated by commas.
    features
        The only columns to use, separated by commas, or the variable that holds the features.
    text
        Columns to read as categories, as written, even if they hold numbers or NA.
    task
        Whether the target holds classes or a quantity.
    """
