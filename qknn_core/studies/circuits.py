"""The circuits that a model runs, to draw or to export."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from qknn_core.circuit import Circuit
from qknn_core.circuit.binding import bound
from qknn_core.errors import InputError
from qknn_core.estimators.base import NoiseArgument
from qknn_core.estimators.index import MAX_FEATURES, check_comparable
from qknn_core.estimators.validation import check_count
from qknn_core.execution import Noise
from qknn_core.interfaces import Code, Distance, Encoder, NoiseModel, Rows, Search
from qknn_core.registry import resolve, resolve_all


def build_circuit(
    encoder: str | Encoder = "phase",
    features: int | None = None,
    *,
    distance: str | Distance | None = None,
    noise: NoiseArgument = None,
    code: str | Code | None = None,
    rows: ArrayLike | None = None,
) -> Circuit:
    """The encoder's template for `features` features, or with `distance` the test that compares two rows.

    `rows` fills in the angles: one scaled row for an encoder, or a query and a reference for a test.
    """
    values = None if rows is None else _checked_rows(rows, features, 1 if distance is None else 2)
    chosen = resolve(Encoder, encoder)
    features = chosen.fixed_features() if features is None else features
    width = values.shape[1] if values is not None else 2 if features is None else features
    check_count("features", width, most=MAX_FEATURES)
    model = Noise(resolve_all(NoiseModel, noise), None if code is None else resolve(Code, code))
    encoding = chosen.circuit(width)
    circuit = preparation = model.prepare(encoding).circuit
    if distance is not None:
        test = resolve(Distance, distance)
        check_comparable(chosen, test)
        table = np.zeros((1, preparation.n_columns))
        blank = Rows(np.zeros((1, width)), encoding, preparation, table, add_noise=model.after_encoding)
        circuit = test.circuit(blank)
        if not test.pairwise and values is not None:
            raise InputError(
                f"The {test.title} measures each row alone, in several bases. Leave out the rows."
            )
    circuit = model.after_gates(circuit)
    if values is None:
        return circuit
    if preparation.n_columns > encoding.n_columns:
        raise InputError("Frozen errors are drawn when a model runs. Leave out the rows, or frozen=true.")
    return bound(circuit, np.asarray(chosen.angles(values))[:, : encoding.n_columns].ravel())


def build_stage(
    search: str | Search,
    stage: str | None = None,
    encoder: str | Encoder = "phase",
    features: int = 2,
    *,
    queries: int = 2,
    references: int = 2,
) -> Circuit:
    """One stage of a search that has circuits of its own, or without `stage` the whole of it."""
    check_count("features", features, most=MAX_FEATURES)
    check_count("queries", queries)
    check_count("references", references)
    chosen = resolve(Search, search)
    if not (stages := chosen.stages(resolve(Encoder, encoder), features, queries, references)):
        raise InputError(f"The {chosen.title} has no circuits of its own. Show a distance's test instead.")
    if stage is not None and stage not in stages:
        raise InputError(f"The {chosen.title} has the stages {', '.join(stages)}, got {stage!r}.")
    return stages[stage or list(stages)[-1]]


def _checked_rows(rows: ArrayLike, features: int | None, count: int) -> np.ndarray:
    wanted = "one row" if count == 1 else "two rows, a query and a reference,"
    try:
        values = np.atleast_2d(np.asarray(rows, dtype=float))
    except ValueError:
        values = np.empty((0, 0))
    if (
        values.ndim != 2
        or len(values) != count
        or features not in (None, values.shape[1])
        or not np.isfinite(values).all()
    ):
        raise InputError(
            f"This circuit takes {wanted} of {features or 'equally many'} finite numbers, got {rows!r}."
        )
    return values
