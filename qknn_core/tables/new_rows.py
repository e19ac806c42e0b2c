"""Read new rows for a fitted model, a block at a time, with the file's columns matched to the model's."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

import pandas as pd

from qknn_core.circuit.arrays import Array
from qknn_core.errors import InputError
from qknn_core.messages import abridged, counted, listed, quoted
from qknn_core.tables import roles
from qknn_core.tables.cells import CellReader, as_strings, fold_value
from qknn_core.tables.columns import Column
from qknn_core.tables.formats import open_source
from qknn_core.tables.names import LABEL_NAMES, fold, locate_all, place_of
from qknn_core.tables.options import FileOptions
from qknn_core.tables.source import Block, Source, naming_file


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

    def __init__(self, path: Path, options: FileOptions, expected: Expected, chosen: Sequence[str]) -> None:
        self._path, self._options, self._expected, self._chosen = path, options, expected, chosen
        self._gaps: Counter[str] = Counter()
        self._unseen: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self.notes: list[str] = []

    def __iter__(self) -> Iterator[tuple[dict[str, list[str]], pd.DataFrame]]:
        with naming_file(self._path):
            source, first, blocks = self._open(self._options)
            reader, self.notes = CellReader(first.columns, self._options, source.delimiter), source.notes
            for block in chain([first], blocks):
                columns = source.columns([block], reader)
                if block is first:
                    features, ids = self._match(columns, source)
                values = {n: self._values(columns[place], n) for n, place in enumerate(features)}
                frame = pd.DataFrame(values).set_axis(self._expected.features or list(values), axis=1)
                texts = {source.names[place]: as_strings(columns[place].cells).tolist() for place in ids}
                yield {name: [(cell or "").strip() for cell in cells] for name, cells in texts.items()}, frame
        if gaps := [f"{quoted(name)} ({count:,})" for name, count in self._gaps.items()]:
            self.notes.append(f"Missing cells, imputed from the training rows: {abridged(gaps)}.")
        for name, unseen in self._unseen.items():
            self.notes.append(f"In {quoted(name)}, the model has no column for: {listed(unseen, 5)}.")

    def _open(self, options: FileOptions) -> tuple[Source, Block, Iterator[Block]]:
        wanted = self._expected.features or [""] * self._expected.n_features
        source = open_source(self._path, options, self._chosen, wanted)
        first = next(blocks := source.rows())
        # Names that are numbers, such as wavelengths, pass for data unless one knows them.
        unsure = not source.has_header and options.header is None and self._expected.features
        if unsure and {str(cells[0]).strip() for cells in first.columns}.issuperset(unsure):
            return self._open(replace(options, header=True))
        return source, first, blocks

    def _match(self, columns: list[Column], source: Source) -> tuple[list[int], list[int]]:
        """The places in the file of the model's features, in its order, and of the row ids."""
        expected, names = self._expected, source.names
        unnamed = all(re.fullmatch(r"(column|index)_\d+", name) for name in expected.features or ())
        known_ids = [place_of(name, names) for name in expected.ids]
        if chosen := [item for item in self._chosen if item != source.variable]:
            features = locate_all(chosen, names, "--features")
        elif expected.features and source.has_header and not (unnamed and expected.features[0] not in names):
            features = _by_name(expected.features, names)
        else:
            features, known_ids = self._by_position(columns, source)
            taken = listed(names[place] for place in features)
            self.notes.append(f"Matched by position (--features overrides this): {taken}.")
        if len(features) != expected.n_features:
            raise InputError(
                f"The model takes {counted(expected.n_features, 'feature')}, and {len(features):,} of the "
                "file's columns fit. List the right ones, in the model's order, with --features."
            )
        others, trained = set(range(len(names))) - set(features), {fold(name) for name in expected.columns}
        new = [p for p in others if fold(names[p]) not in trained and not source.features]
        guessed = [p for p in new if roles.is_row_id(columns[p], p == 0)]
        so_named = [p for p in others if roles.has_id_name(names[p]) and names[p] != expected.target]
        return features, sorted({*guessed, *so_named, *others.intersection(known_ids)})

    def _by_position(self, columns: list[Column], source: Source) -> tuple[list[int], list[int | None]]:
        """The file is laid out as in training, with or without the target, or holds features alone."""
        expected, inputs = self._expected, set(source.features)
        labels = [c for c in columns if c.name == source.target or fold(c.name) in LABEL_NAMES]
        places = [p for p, c in enumerate(columns) if c not in labels and (c.name in inputs or not inputs)]
        unlabelled = [name for name in expected.columns if name != expected.target]
        for layout in [unlabelled] if labels else [expected.columns, unlabelled]:
            if len(layout) == len(places) and expected.features:
                place = dict(zip(layout, places, strict=True))
                return [place[name] for name in expected.features], [place[name] for name in expected.ids]
        if len(places) == expected.n_features or expected.columns:
            return places, []
        kept = [p for p in places if not roles.is_row_id(columns[p], p == 0)]
        if len(kept) == expected.n_features + 1 and not labels:
            with suppress(InputError):
                target, _ = roles.choose_target([columns[p] for p in kept], source.has_header)
                kept.remove(columns.index(target))
        return kept, []

    def _values(self, column: Column, feature: int) -> Array | pd.Categorical:
        known = self._expected.categories.get(feature)
        column.literal = () if known is None else [*known, ""]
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
        values = column.levels.dictionary.tolist()
        # A spreadsheet or pandas may have turned the code 3 into 3.0.
        values = [v if v in exact else usual.get(fold_value(v.removesuffix(".0")), v) for v in values]
        if (unseen := [v for v in values if v not in exact]) and len(self._unseen[column.name]) < 100:
            self._unseen[column.name] |= dict.fromkeys(unseen)
        return column.spelt(values)


def _by_name(features: list[str], names: list[str]) -> list[int]:
    exact = {name: place for place, name in enumerate(names)}
    places = [exact[name] if name in exact else place_of(name, names) for name in features]
    if absent := [name for name, place in zip(features, places, strict=True) if place is None]:
        raise InputError(
            f"The model needs {listed(absent)}, and the file has only {listed(names, 40)}. Add or rename "
            "the columns, or list the ones to use, in the model's order, with --features."
        )
    return list(dict.fromkeys(place for place in places if place is not None))
