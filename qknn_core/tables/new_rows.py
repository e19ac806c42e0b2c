"""Read new rows for a fitted model, a block at a time, with the file's columns matched to the model's."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from qknn_core.circuit.arrays import Array
from qknn_core.errors import InputError
from qknn_core.messages import abridged, counted, listed, quoted
from qknn_core.tables import roles
from qknn_core.tables.cells import CellReader, as_strings, fold_value
from qknn_core.tables.columns import Column, categorical
from qknn_core.tables.formats import blaming, open_source
from qknn_core.tables.names import fold, locate_all, named
from qknn_core.tables.options import FileOptions
from qknn_core.tables.rows import Block, Source


@dataclass(frozen=True)
class Expected:
    """What a model takes, and what is known of the table that it was fitted on."""

    n_features: int
    features: list[str] | None = None
    categories: dict[int, list[str]] = field(default_factory=dict)  # the values of each text feature
    imputes: bool = False
    columns: list[str] = field(default_factory=list)
    target: str | None = None
    ids: list[str] = field(default_factory=list)


class NewRows:
    """Yields each block's id columns and features, in the file's order. `notes` is complete at the end."""

    def __init__(
        self, path: Path, options: FileOptions, expected: Expected, chosen: Sequence[str] = ()
    ) -> None:
        self._path, self._options, self._expected, self._chosen = path, options, expected, chosen
        self._gaps: Counter[str] = Counter()
        self._unseen: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self.notes: list[str] = []

    def __iter__(self) -> Iterator[tuple[dict[str, list[str]], pd.DataFrame]]:
        with blaming(self._path):
            source, first, blocks = self._open(self._options)
            reader, self.notes = CellReader(first.columns, self._options, source.delimiter), source.notes
            for block in chain([first], blocks):
                pieces = zip(source.names, block.columns, strict=True)
                columns = [Column(name, cells, block.lines, reader) for name, cells in pieces]
                if block is first:
                    features, ids = self._match(columns, source.has_header)
                values = {n: self._values(columns[place], n) for n, place in enumerate(features)}
                frame = pd.DataFrame(values).set_axis(self._expected.features or list(values), axis=1)
                yield {source.names[place]: _as_written(columns[place]) for place in ids}, frame
        if gaps := [f"{quoted(name)} ({count:,})" for name, count in self._gaps.items()]:
            self.notes.append(f"Missing cells, imputed from the training rows: {abridged(gaps)}.")
        for name, unseen in self._unseen.items():
            self.notes.append(
                f"Values of {quoted(name)} that the model has no column for: {listed(unseen, 5)}."
            )

    def _open(self, options: FileOptions) -> tuple[Source, Block, Iterator[Block]]:
        source = open_source(self._path, options, whole=False)
        blocks = (block for block in source.blocks if len(block.lines))
        if (first := next(blocks, None)) is None:
            raise InputError("It has no rows of data. If its only line is data, use --no-header.")
        # Names that are numbers, such as wavelengths, pass for data unless one knows them.
        unsure = not source.has_header and options.header is None and self._expected.features
        if unsure and {str(cells[0]).strip() for cells in first.columns}.issuperset(unsure):
            return self._open(replace(options, header=True))
        return source, first, blocks

    def _match(self, columns: list[Column], has_header: bool) -> tuple[list[int], list[int]]:
        """The places in the file of the model's features, in its order, and of the row ids."""
        expected, names = self._expected, [column.name for column in columns]
        unnamed = expected.features is None or all(n.startswith("column_") for n in expected.features)
        if self._chosen:
            features, known_ids = locate_all(self._chosen, names, "--features"), []
        elif expected.features and has_header and not (unnamed and expected.features[0] not in names):
            features, known_ids = _by_name(expected.features, names), [named(n, names) for n in expected.ids]
        else:
            features, known_ids = self._by_position(columns, has_header)
            self.notes.append(
                f"Matched by position (--features overrides this): {listed(names[p] for p in features)}."
            )
        if len(features) != expected.n_features:
            raise InputError(
                f"The model takes {counted(expected.n_features, 'feature')}, and {len(features):,} of the "
                "file's columns fit. List the right ones, in the model's order, with --features."
            )
        trained, used = {fold(name) for name in expected.columns}, set(features)
        ids = [
            place
            for place, column in enumerate(columns)
            if place in known_ids
            or (
                place not in used and fold(column.name) not in trained and roles.is_row_id(column, place == 0)
            )
            or (place not in used and roles.has_id_name(column.name) and column.name != expected.target)
        ]
        return features, ids

    def _by_position(self, columns: list[Column], has_header: bool) -> tuple[list[int], list[int | None]]:
        """The file is laid out as in training, with or without the target, or holds features alone."""
        expected = self._expected
        for layout in (expected.columns, [name for name in expected.columns if name != expected.target]):
            if len(layout) == len(columns) and expected.features:
                return [layout.index(n) for n in expected.features], [layout.index(n) for n in expected.ids]
        if len(columns) == expected.n_features or expected.columns:
            return list(range(len(columns))), []
        kept = [column for column in columns if not roles.is_row_id(column, column is columns[0])]
        if len(kept) == expected.n_features + 1:
            with suppress(InputError):
                kept.remove(roles.choose_target(kept, has_header)[0])
        return [columns.index(column) for column in kept], []

    def _values(self, column: Column, feature: int) -> Array | pd.Categorical:
        known = self._expected.categories.get(feature)
        if known is not None:
            column.declare_text(known)
        values = column.checked_numbers() if known is None else self._respelt(column, known)
        if gaps := len(column.lines) - column.n_present:
            if not self._expected.imputes:
                raise InputError(
                    f"Line {column.lines[column.missing.argmax()]:,} has no value for {quoted(column.name)}, "
                    "and this model has no imputer. Fill the cell, or fit the model with qknn fit."
                )
            self._gaps[column.name] += gaps
        return values

    def _respelt(self, column: Column, known: list[str]) -> pd.Categorical:
        """The column's text, spelt as in training."""
        usual, exact = {fold_value(value): value for value in reversed(known)}, set(known)
        values = column.levels.values.to_pylist()
        for place, value in enumerate(values):
            if value not in exact:
                # A spreadsheet or pandas may have turned the code 3 into 3.0.
                values[place] = usual.get(fold_value(value)) or usual.get(value.removesuffix(".0"), value)
                if values[place] not in exact and len(self._unseen[column.name]) < 100:
                    self._unseen[column.name][value] = None
        return categorical(column.levels.renamed(pa.array(values, pa.string())))


def _by_name(features: list[str], names: list[str]) -> list[int]:
    exact = {name: place for place, name in enumerate(names)}
    places = [exact[name] if name in exact else named(name, names) for name in features]
    if absent := [name for name, place in zip(features, places, strict=True) if place is None]:
        raise InputError(
            f"The model needs {listed(absent)}, and the file has only {listed(names, 40)}. Add or rename "
            "the columns, or list the ones to use, in the model's order, with --features."
        )
    return list(dict.fromkeys(place for place in places if place is not None))


def _as_written(column: Column) -> list[str]:
    cells: list[str] = pc.utf8_trim_whitespace(as_strings(column.cells)).fill_null("").to_pylist()
    return cells
