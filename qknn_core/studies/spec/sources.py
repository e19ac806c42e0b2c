"""One entry of a study's `datasets`: a name, a file, or rows that Python holds."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from qknn_core.errors import InputError
from qknn_core.studies.datasets import DATASETS, open_table
from qknn_core.tables import Table, TableOptions
from qknn_core.tables.reading import table_of


def as_entries(given: Any) -> Any:
    """The value of `datasets`, with tables, DataFrames and pairs (X, y) spelt out as dictionaries."""
    several = isinstance(given, list | tuple) and not _is_pair(given)
    return [as_entry(each) for each in given] if several else as_entry(given)


def as_entry(given: Any) -> Any:
    if isinstance(given, str | os.PathLike):
        return {"name" if given in DATASETS else "path": os.fspath(given)}
    if isinstance(given, Mapping):
        return {
            key: os.fspath(value) if isinstance(value, os.PathLike) else value for key, value in given.items()
        }
    if _is_pair(given):
        return dict(zip("Xy", given, strict=True))
    if isinstance(given, Table):
        return {"X": given, "name": given.name}
    return {"X": given} if isinstance(given, pd.DataFrame) else given


def _is_pair(given: Any) -> bool:
    whole = (str, os.PathLike, Mapping, Table, tuple, pd.DataFrame)
    return isinstance(given, tuple) and len(given) == 2 and not isinstance(given[1], whole)


def open_entry(entry: Mapping[str, Any], name: str, options: TableOptions, folder: Path) -> Table:
    """The entry's rows. A path is relative to `folder`."""
    if "X" not in entry:
        path = entry.get("path")
        return open_table(str(folder / Path(path).expanduser()) if path else entry["name"], options)
    if "path" in entry:
        raise InputError("Give path or X, not both.")
    if not isinstance(entry["X"], Table):
        return table_of(name, entry["X"], entry.get("y"), options)
    if "y" in entry or options != TableOptions():
        raise InputError("A table is already read. Give y and the options of reading with the rows or file.")
    return entry["X"]


def open_test(given: Any, train: Table, options: TableOptions, folder: Path) -> Table:
    """Fixed test rows, read with the decisions that were made for the training rows."""
    entry = as_entry(given)
    if not isinstance(entry, Mapping):
        raise InputError("test must be a path, a table, a DataFrame or a pair (X, y).")
    if isinstance(entry.get("X"), Table):
        return open_entry(entry, train.name, TableOptions(), folder)
    texts = [name for name, kind in getattr(train.X, "dtypes", {}).items() if kind == "category"]
    alike = replace(
        options,
        target=None if "y" in entry else options.target or train.target,
        features=options.features or train.feature_names,
        text=[*options.text, *texts],
        task="regression" if train.continuous else "classification",
    )
    return open_entry(entry, train.name, alike, folder)
