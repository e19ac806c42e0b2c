"""Apply a stored model to a file, a block at a time."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field
from typing import IO, Any

import pandas as pd
from sklearn.base import is_regressor

from qknn_core.circuit.arrays import Array, Floats, slices
from qknn_core.errors import InputError
from qknn_core.estimators.base import QuantumEstimator
from qknn_core.estimators.preprocessing import TableEncoder
from qknn_core.estimators.state_rows import needs_state_encoder
from qknn_core.spreadsheet import write_csv
from qknn_core.storage import StoredModel, steps_of
from qknn_core.tables.names import column_names
from qknn_core.tables.new_rows import Expected, NewRows
from qknn_core.tables.table import Table

_CELLS_PER_CALL = 2**22


@dataclass
class Written:
    rows: int = 0
    columns: list[str] = field(default_factory=list)
    labels: Counter[str] = field(default_factory=Counter)


def description(table: Table) -> dict[str, Any]:
    """What a model file keeps of its training table."""
    return {
        "name": table.name,
        "columns": table.columns or [*table.feature_names, table.target],
        "target": table.target,
        "ids": table.id_names,
        "missing": table.missing_marks,
    }


def expected_by(stored: StoredModel) -> Expected:
    steps, table = steps_of(stored.model), stored.table or {}
    if not steps or not hasattr(steps[-1], "predict"):
        raise InputError("This model only transforms rows, and has no predictions. Use it through load.")
    first = steps[0]
    categories = first.categories_ if isinstance(first, TableEncoder) else []
    return Expected(
        first.n_features_in_,
        list(getattr(first, "feature_names_in_", ())) or None,
        {place: values for place, values in enumerate(categories) if values is not None},
        any(type(step).__name__ in ("TableEncoder", "SimpleImputer") for step in steps),
        table.get("columns", []),
        table.get("target"),
        table.get("ids", []),
    )


def write_predictions(model: Any, rows: NewRows, file: IO[str] | None) -> Written:
    """Write each row's ids or number, prediction and probabilities. A rehearsal gives no file."""
    steps, written = steps_of(model), Written()
    widest = max(max(step.n_features_in_, len(getattr(step, "classes_", ()))) for step in steps)
    for ids, features in rows:
        for cut in slices(len(features), _CELLS_PER_CALL // widest):
            predictions, chances = _predict(steps, features.iloc[cut])
            if file is None:
                continue
            numbers = range(written.rows + 1, written.rows + len(predictions) + 1)
            columns = [(name, cells[cut]) for name, cells in ids.items()] or [
                ("row", list(map(str, numbers)))
            ]
            outputs = predictions.reshape(len(predictions), -1).T.tolist()
            columns += [("prediction", output) for output in outputs]
            if chances is not None:
                names = (f"probability_{label}" for label in steps[-1].classes_)
                columns += zip(names, chances.T.tolist(), strict=True)
            if not written.rows:
                written.columns = column_names([name for name, _ in columns])
                write_csv(file, [written.columns])
            write_csv(file, zip(*(cells for _, cells in columns), strict=True))
            written.rows += len(predictions)
            if not is_regressor(steps[-1]):
                written.labels.update(map(str, outputs[0]))
    return written


def _predict(steps: list[Any], features: pd.DataFrame) -> tuple[Array, Floats | None]:
    """Labels and probabilities from one pass, so that they agree and each circuit is paid for once."""
    if isinstance(steps[0], TableEncoder) and any(dtype.kind == "c" for dtype in features.dtypes):
        raise needs_state_encoder("this model, which was fitted on real rows")
    X = features if hasattr(steps[0], "feature_names_in_") else features.to_numpy()
    *transformers, final = steps
    for step in transformers:
        X = step.transform(X)
    chances = final.predict_proba(X) if hasattr(final, "predict_proba") else None
    if chances is not None and isinstance(final, QuantumEstimator):
        return final.classes_.take(chances.argmax(axis=1)), chances
    return final.predict(X), chances
