"""`read_table`: from a file to features and a target, with every decision noted."""

from __future__ import annotations

import os
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from qknn_core.circuit.arrays import Array
from qknn_core.errors import InputError
from qknn_core.messages import abridged, counted, listed, quoted
from qknn_core.tables import roles
from qknn_core.tables.cells import MISSING_TEXT, CellReader
from qknn_core.tables.columns import Column
from qknn_core.tables.formats import blaming, open_source
from qknn_core.tables.limits import MAX_CLASSES, check_size
from qknn_core.tables.names import locate, locate_all
from qknn_core.tables.options import TableOptions
from qknn_core.tables.rows import Source
from qknn_core.tables.table import Table, has_two_values


def read_table(path: str | os.PathLike[str], target: str | int | None = None, **options: Any) -> Table:
    """Read CSV, TSV, whitespace-separated text, Parquet, Excel or ARFF.

    `target` is a column's name in any letter case, or its position from 1. Without it, a column that is
    clearly the label is used. The other options are the fields of `TableOptions`, which are also the flags of
    the commands. Missing cells and text are left in `X`, to be imputed and encoded from training rows alone.
    """
    allowed = [field.name for field in fields(TableOptions)]
    if unknown := options.keys() - allowed:
        raise InputError(f"A table has no option {listed(unknown)}. Choose from {', '.join(allowed)}.")
    chosen, path = TableOptions(target=target, **options), Path(path).expanduser()  # type: ignore[arg-type]
    with blaming(path):
        source = open_source(path, chosen, whole=True)
        return _assemble(path.name, source, _columns(source, chosen), chosen)


def _columns(source: Source, options: TableOptions) -> list[Column]:
    blocks, n_rows = [], 0
    for block in source.blocks:
        n_rows += len(block.lines)
        check_size(n_rows, len(source.names))
        blocks += [block] if len(block.lines) else []
    if not blocks:
        raise InputError("It has no rows of data. If its only line is data, use --no-header.")
    reader = CellReader(blocks[0].columns, options, source.delimiter)
    if reader.decimal == "," and not options.decimal:
        source.notes.append("Read commas as decimal marks.")
    lines = np.concatenate([block.lines for block in blocks])
    pieces = zip(source.names, *(block.columns for block in blocks), strict=True)
    return [Column(name, pa.chunked_array(chunks), lines, reader) for name, *chunks in pieces]


def _assemble(name: str, source: Source, columns: list[Column], options: TableOptions) -> Table:
    def given(option: str) -> list[Column]:
        return [columns[place] for place in locate_all(getattr(options, option), source.names, f"--{option}")]

    notes, dropped, features = source.notes, set(given("drop")), given("features")
    for column in given("text"):
        column.declare_text(MISSING_TEXT)
    target = None if options.target is None else columns[locate(options.target, source.names, "--target")]
    taken = {*dropped, *features, target}
    free = [column for column in columns if column not in taken]
    ids = [column for column in free if roles.is_row_id(column, first=column is columns[0])]
    taken.update(ids)
    if target is None:
        choices = [column for column in free if column not in taken]
        target, reason = roles.choose_target(choices, source.has_header)
        notes.append(f"Target: {quoted(target.name)}, since {reason} (--target chooses another).")
    if target in features:
        raise InputError(f"{quoted(target.name)} is the target, so it cannot be among --features.")
    if not features:
        features = _usable([c for c in free if c not in taken and c is not target], ids, notes)
    if not (features := [column for column in features if column not in dropped]):
        raise InputError(
            f"No column is left as a feature, of {listed(source.names)}. Name some with --features, "
            "or give the right --delimiter."
        )

    y, continuous = _target_values(target, options.task, notes)
    X, kept = _feature_values(features, notes), ~target.missing
    if not kept.all():
        notes.append(
            f"Left out {counted(len(kept) - target.n_present, 'row')} without a value for "
            f"{quoted(target.name)} (line {abridged(target.lines[~kept], 5)}; with --text, NA is a label)."
        )
        X = X[kept] if isinstance(X, np.ndarray) else X[kept].reset_index(drop=True)
    names, id_names = [column.name for column in features], [column.name for column in ids]
    marks = [str(mark) for mark in options.missing]
    return Table(X, y, names, name, target.name, continuous, notes, source.names, id_names, marks)


def _usable(columns: list[Column], ids: list[Column], notes: list[str]) -> list[Column]:
    empty = [column for column in columns if not column.n_present]
    dates = [column for column in columns if column.is_date]
    for unused, reason in ((ids, "row ids"), (dates, "dates"), (empty, "empty")):
        if unused:
            names = listed(column.name for column in unused)
            notes.append(f"Not used as features ({reason}): {names} (--features overrides this).")
    left_out = {*empty, *dates}
    return [column for column in columns if column not in left_out]


def _feature_values(features: list[Column], notes: list[str]) -> Any:
    advice = " To read the column as categories use --text, and to leave it out, --drop."
    values = {
        column.name: column.checked_numbers(advice)
        if column.is_numeric or column.is_mostly_numbers
        else column.categories(notes)
        for column in features
    }
    texts = [
        f"{quoted(name)} ({counted(len(cells.categories), 'value')})"
        for name, cells in values.items()
        if isinstance(cells, pd.Categorical)
    ]
    if texts:
        notes.append(f"Text, to be encoded from the training rows: {abridged(texts)}.")
    if pairs := [name for name, v in values.items() if v.dtype == float and has_two_values(np.asarray(v))]:
        notes.append(f"Two values only, to be encoded as categories: {listed(pairs)}.")
    if gaps := [f"{quoted(c.name)} ({n:,})" for c in features if (n := len(c.lines) - c.n_present)]:
        notes.append(f"Missing cells, to be imputed from the training rows: {abridged(gaps)}.")
    return pd.DataFrame(values, copy=False) if texts else np.array(list(values.values())).T


def _target_values(target: Column, task: str | None, notes: list[str]) -> tuple[Array, bool]:
    """The labels or quantities of the rows that have one, and whether they are quantities."""
    name, kept = quoted(target.name), ~target.missing
    if not target.n_present:
        raise InputError(f"The target {name} has no values. Choose another with --target.")
    if task == "regression" or (task is None and roles.is_continuous(target)):
        if task is None:
            notes.append(f"The target {name} is continuous: a quantity, not classes (--task overrides this).")
        return target.checked_numbers(" If the column names classes, use --task classification.")[kept], True
    if target.n_distinct > MAX_CLASSES:
        raise InputError(
            f"The target {name} has {target.n_distinct:,} different values, and the limit is {MAX_CLASSES:,} "
            "classes. Choose another with --target."
        )
    # As integers, codes such as 007 would lose their zeros, and very long ones their last digits.
    codes = pc.any(pc.match_substring_regex(target.levels.values, r"^(0\d|-?\d{16})")).as_py()
    if target.is_whole and not codes and np.abs(numbers := target.checked_numbers()[kept]).max() < 2**53:
        return numbers.astype(np.int64), False
    labels = target.categories(notes)
    return np.array(labels.categories, dtype=object)[labels.codes[kept]], False
