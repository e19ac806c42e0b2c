"""The flags that say how to read a table, shared by the commands that take one."""

from dataclasses import dataclass

from cyclopts import Parameter

from qknn_core.tables.options import FileOptions, TableOptions

_FLATTENED = Parameter(name="*", group="Table", negative_iterable=(), show_default=False)


@_FLATTENED
@dataclass(frozen=True, kw_only=True)
class FileFlags(FileOptions):
    __doc__ = FileOptions.__doc__


@_FLATTENED
@dataclass(frozen=True, kw_only=True)
class TableFlags(TableOptions):
    __doc__ = TableOptions.__doc__
