"""`read_table`: from a file to features and a target, with every decision noted."""

import os
from dataclasses import fields, replace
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
from qknn_core.tables.formats import open_source
from qknn_core.tables.limits import MAX_CLASSES, check_size
from qknn_core.tables.names import column_names, locate, locate_all
from qknn_core.tables.options import TableOptions
from qknn_core.tables.source import Block, Source, naming_file
from qknn_core.tables.table import Table


def read_table(path: str | os.PathLike[str], target: str | int | None = None, **options: Any) -> Table:
    """Read CSV or similar text, Parquet, a workbook, ARFF, KEEL, LIBSVM, MATLAB or NumPy data.

    `target` is a column's name in any letter case, or its position from 1. Without it, a column that is
    clearly the label is used. The other options are the fields of `TableOptions`, which are also the flags of
    the commands. Missing cells and text are left in `X`, to be imputed and encoded from training rows alone.
    """
    allowed = [field.name for field in fields(TableOptions)]
    if unknown := options.keys() - allowed:
        raise InputError(f"A table has no option {listed(unknown)}. Choose from {', '.join(allowed)}.")
    chosen, path = TableOptions(target=target, **options), Path(path).expanduser()  # type: ignore[arg-type]
    with naming_file(path):
        return _read(path.name, open_source(path, chosen, chosen.features, ()), chosen)


def table_of(name: str, X: Any, y: Any, options: TableOptions) -> Table:
    """An array or a DataFrame, read by the rules for files. Without `y`, the target is one of its columns."""
    if np.ndim(X) != 2 or (y is not None and np.shape(y) != np.shape(X)[:1]):
        raise InputError(
            f"X must have a row for each value of y, got the shapes {np.shape(X)} and {np.shape(y)}."
        )
    named = isinstance(X, pd.DataFrame)
    frame = (X if named else pd.DataFrame(X.toarray() if hasattr(X, "toarray") else X)).infer_objects()
    names = column_names([str(each) if named else f"x{each}" for each in frame.columns])
    if y is not None and any(kind.kind == "c" for kind in frame.dtypes):
        return Table(frame.to_numpy(complex), np.asarray(y), names, name, "y", options.task == "regression")
    columns = [column for _, column in frame.items()] + ([] if y is None else [pd.Series(y).infer_objects()])
    cells = [pa.array(each.astype("string") if each.dtype == object else each) for each in columns]
    source = Source(names, iter([Block(cells, 1 + np.arange(len(frame)))]))
    if y is not None:  # every column of X is then meant as a feature
        source.features, source.names = names, column_names([*names, str(getattr(y, "name", None) or "y")])
        options = replace(options, target=source.names[-1])
    return _read(name, source, options)


def _read(name: str, source: Source, options: TableOptions) -> Table:
    blocks, n_rows = [], 0
    for block in source.rows():
        check_size(n_rows := n_rows + len(block.lines), len(source.names))
        blocks.append(block)
    reader = CellReader(blocks[0].columns, options, source.delimiter)
    if reader.decimal == "," and not options.decimal:
        source.notes.append("Read commas as decimal marks.")
    return _assemble(name, source, source.columns(blocks, reader), options)


def _assemble(name: str, source: Source, columns: list[Column], options: TableOptions) -> Table:
    def given(option: str) -> list[Column]:
        wanted = [item for item in getattr(options, option) if item != source.variable]
        return [columns[place] for place in locate_all(wanted, source.names, f"--{option}")]

    notes, dropped, features = source.notes, set(given("drop")), given("features")
    for column in given("text"):
        column.literal, column.declared_numeric = MISSING_TEXT, False
    target = None if options.target is None else columns[locate(options.target, source.names, "--target")]
    taken, inputs = {*dropped, *features, target}, set(source.features)
    free = [column for column in columns if column not in taken]
    undeclared = [column for column in free if column.name not in inputs]
    ids = [c for c in undeclared if c.name != source.target and roles.is_row_id(c, c is columns[0])]
    taken.update(ids)
    if target is None:
        choices = [column for column in undeclared if column not in taken]
        target, reason = roles.choose_target(choices, source.has_header, source.target)
        notes.append(f"Target: {quoted(target.name)}, since {reason} (--target chooses another).")
    if target in features:
        raise InputError(f"{quoted(target.name)} is the target, so it cannot be among --features.")
    if not features:
        rest = [c for c in free if c not in taken and c is not target and (c.name in inputs or not inputs)]
        features = _usable(rest, ids, notes)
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
    return [column for column in columns if column.n_present and not column.is_date]


def _feature_values(features: list[Column], notes: list[str]) -> Any:
    advice = " To read the column as categories use --text, and to leave it out, --drop."
    numbers = {c.name: c.checked_numbers(advice) for c in features if c.is_numeric or c.is_mostly_numbers}
    texts = {column.name: column.categories(notes) for column in features if column.name not in numbers}
    if sizes := [f"{quoted(name)} ({counted(len(c.categories), 'value')})" for name, c in texts.items()]:
        notes.append(f"Text, to be encoded from the training rows: {abridged(sizes)}.")
    if gaps := [f"{quoted(c.name)} ({n:,})" for c in features if (n := len(c.lines) - c.n_present)]:
        notes.append(f"Missing cells, to be imputed from the training rows: {abridged(gaps)}.")
    if texts:
        return pd.DataFrame({**numbers, **texts}, columns=[column.name for column in features], copy=False)
    return np.array(list(numbers.values())).T


def _target_values(target: Column, task: str | None, notes: list[str]) -> tuple[Array, bool]:
    """The labels or quantities of the rows that have one, and whether they are quantities."""
    name, kept = quoted(target.name), ~target.missing
    target.imaginary = None  # labels in a matrix of complex rows
    if not target.n_present:
        raise InputError(f"The target {name} has no values. Choose another with --target.")
    if task == "regression" or (task is None and (target.declared_numeric or roles.is_continuous(target))):
        if task is None:
            notes.append(f"The target {name} is continuous: a quantity, not classes (--task overrides this).")
        return target.checked_numbers(" If the column names classes, use --task classification.")[kept], True
    if target.n_distinct > MAX_CLASSES:
        raise InputError(
            f"The target {name} has {target.n_distinct:,} different values, and the limit is {MAX_CLASSES:,} "
            "classes. Choose another with --target."
        )
    # As integers, codes such as 007 would lose their zeros, and very long ones their last digits.
    codes = pc.any(pc.match_substring_regex(target.levels.dictionary, r"^(0\d|-?\d{16})")).as_py()
    if target.is_whole and not codes and np.abs(numbers := target.checked_numbers()[kept]).max() < 2**53:
        return numbers.astype(np.int64), False
    labels = target.categories(notes)
    return np.array(labels.categories, dtype=object)[labels.codes[kept]], False
