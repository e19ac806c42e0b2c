"""From a table with gaps and text to the numbers that an encoder takes."""

from __future__ import annotations

import logging
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin, clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from qknn_core.circuit.arrays import Array, Floats
from qknn_core.errors import InputError
from qknn_core.estimators.scaling import FeatureRange
from qknn_core.estimators.validation import check_choice, densified

MAX_CATEGORIES = 100
MAX_ENCODED_CELLS = 250_000_000
# A model with scaler=None turns a difference d into a fidelity of cos^2(pi d / 2), which is 0 at d = 1.
# With these heights, two rows that differ in one category keep a quarter of their fidelity there.
_ONE_HOT = 1 / 2
_TWO_VALUES = 2 / 3
_DATES = ("datetime64", "datetime", "date", "time", "period")


class TableEncoder(TransformerMixin, BaseEstimator):
    """Fill missing cells, turn text into indicator columns, and scale, all from the training rows alone.

    A missing number becomes its column's median, and missing text its commonest value. Text with two values
    takes one column. Otherwise each of its 100 commonest values takes one, and any other value sets none.
    Dates and times are left out, as they are from a file.

    Indicators stay below 1 for the sake of a model with `scaler=None`, to which 0 and 1 are orthogonal
    states. Any other model scales them again, and fits its span to them.

    Parameters
    ----------
    scaler : "minmax" or None, default="minmax"
        "minmax" maps each column of numbers to [0, its height], and clips later rows.

    Attributes
    ----------
    categories_ : list with each text column's values, commonest first, and None for each column of numbers
    heights_ : each column's greatest output: 1 for numbers, 2/3 for two values, 1/2 for more categories,
        and 0 for a column that is left out

    Examples
    --------
    >>> rows = [[0.0, "red"], [4.0, "green"], [1.0, "blue"], [None, "red"]]
    >>> TableEncoder().fit(rows).transform([[None, "green"]]).tolist()
    [[0.25, 0.0, 0.0, 0.5]]
    """

    def __init__(self, scaler: str | None = "minmax") -> None:
        self.scaler = scaler

    def fit(self, X: Any, y: object = None) -> Self:
        check_choice("scaler", self.scaler, "minmax", None)
        frame = self._frame(X, reset=True)
        dates = _date_columns(frame)
        self.categories_ = [
            None if pd.api.types.is_numeric_dtype(dtype) else [] if date else _commonest(frame.iloc[:, place])
            for place, (dtype, date) in enumerate(zip(frame.dtypes, dates, strict=True))
        ]
        numbers = self._numbers(frame)
        self.medians_: Floats = pd.DataFrame(numbers).median().fillna(0).to_numpy()
        pairs = np.array([values is not None and len(values) == 2 for values in self.categories_])
        pairs[self._is_number] = two_valued(numbers)
        self.heights_: Floats = np.select([dates, pairs, self._is_number], [0.0, _TWO_VALUES, 1.0], _ONE_HOT)
        filled = np.where(np.isnan(numbers), self.medians_, numbers)
        self.range_ = FeatureRange.of(filled) if self.scaler and filled.size else None
        return self

    def transform(self, X: Any) -> Floats:
        check_is_fitted(self)
        frame = self._frame(X, reset=False)
        widths = [len(outputs) for outputs in self._outputs]
        if len(frame) * sum(widths) > MAX_ENCODED_CELLS:
            raise InputError(
                f"{len(frame):,} rows of {sum(widths):,} encoded columns are past the limit of "
                f"{MAX_ENCODED_CELLS:,} cells. Use fewer rows, or drop text columns with many values."
            )
        numbers = self._numbers(frame)
        numbers = np.where(np.isnan(numbers), self.medians_, numbers)
        if self.range_ is not None:
            numbers = self.range_.scale(numbers) * self.heights_[self._is_number]
        encoded, starts = np.zeros((len(frame), sum(widths))), np.cumsum([0, *widths[:-1]])
        encoded[:, starts[self._is_number]] = numbers
        for place, values in enumerate(self.categories_):
            if values is not None:
                _indicate(frame.iloc[:, place], values, self.heights_[place], encoded[:, starts[place] :])
        return encoded

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """A column's own name, or `name=value` for an indicator."""
        check_is_fitted(self)
        default = getattr(self, "feature_names_in_", [f"x{place}" for place in range(self.n_features_in_)])
        columns = zip(default if input_features is None else input_features, self._outputs, strict=True)
        names = [name if v is None else f"{name}={v}" for name, outputs in columns for v in outputs]
        return np.array(names, dtype=object)

    @property
    def _outputs(self) -> list[list[str] | list[None]]:
        columns = zip(self.categories_, self.heights_, strict=True)
        return [_indicated(values) if height else [] for values, height in columns]

    @property
    def _is_number(self) -> Array:
        return np.array([values is None for values in self.categories_])

    def _frame(self, X: Any, reset: bool) -> pd.DataFrame:
        if isinstance(X, pd.DataFrame) and X.size:
            frame = X.infer_objects()
        else:
            mixed = np.array(X, dtype=object) if isinstance(X, list) else densified(X)
            frame = pd.DataFrame(check_array(mixed, dtype=None, ensure_all_finite=False)).infer_objects()
            if not reset and frame.shape[1] == len(getattr(self, "feature_names_in_", ())):
                frame.columns = self.feature_names_in_
        validate_data(self, frame, reset=reset, skip_check_array=True)
        _refuse_complex(frame)
        return frame

    def _numbers(self, frame: pd.DataFrame) -> Floats:
        try:
            numbers: Floats = frame.loc[:, self._is_number].astype(float).to_numpy()
        except (TypeError, ValueError) as error:
            raise InputError(f"A column that held numbers in fit now holds text ({error}).") from error
        if np.isinf(numbers).any():
            raise InputError("A cell holds infinity. Replace it with a number, or with NaN to impute it.")
        return numbers

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = tags.input_tags.sparse = True
        return tags


def with_encoding(model: BaseEstimator) -> Pipeline:
    """An unfitted copy of a model or pipeline behind a `TableEncoder`, which leaves the scaling to it."""
    steps = clone(model).steps if isinstance(model, Pipeline) else [("model", clone(model))]
    return Pipeline([("prepare", TableEncoder(scaler=None)), *steps])


def two_valued(numbers: Floats) -> Array:
    """Which columns hold exactly two values, missing cells aside."""
    found = np.ones(numbers.shape[1], dtype=bool)
    # The first rows rule out nearly every column.
    for rows in (numbers[:64], numbers):
        part = rows[:, found]
        low, high = np.fmin.reduce(part), np.fmax.reduce(part)
        found[found] = ~((part > low) & (part < high)).any(axis=0) & ((low < high) | (rows is not numbers))
    return found


def _refuse_complex(frame: pd.DataFrame) -> None:
    for place, dtype in enumerate(frame.dtypes):
        if dtype.kind == "c" or (
            pd.api.types.is_object_dtype(dtype)
            and any(
                issubclass(kind, complex | np.complexfloating)
                for kind in set(map(type, frame.iloc[:, place]))
            )
        ):
            raise InputError(
                f"Column {frame.columns[place]!r} holds complex numbers, which a table cannot take. "
                "Give states to a model with encoder='state' as they are, or split the column in two."
            )


def _date_columns(frame: pd.DataFrame) -> Array:
    dates = np.array(
        [
            not pd.api.types.is_numeric_dtype(dtype)
            and pd.api.types.infer_dtype(frame.iloc[:, place]) in _DATES
            for place, dtype in enumerate(frame.dtypes)
        ]
    )
    if dates.all():
        raise InputError(
            "Every column holds dates, which are left out. Turn them into numbers, such as days."
        )
    if dates.any():
        logging.getLogger("qknn").info(f"Left out as dates: {', '.join(map(repr, frame.columns[dates]))}.")
    return dates


def _commonest(column: pd.Series[Any]) -> list[str]:
    counts = column.dropna().astype(str).value_counts()
    ranked = sorted(zip(-counts.to_numpy(), counts.index, strict=True))
    return [str(value) for _, value in ranked[:MAX_CATEGORIES]]


def _indicated(values: list[str] | None) -> list[str] | list[None]:
    """What each of a column's outputs stands for."""
    return values[1:] if values and len(values) == 2 else values or [None]


def _indicate(column: pd.Series[Any], values: list[str], height: float, out: Floats) -> None:
    codes, seen = pd.factorize(column)
    ranks = {value: rank for rank, value in enumerate(values)}
    # A missing cell has code -1, and so takes the rank appended last.
    ranked = np.array([*(ranks.get(str(value), -1) for value in seen), 0])[codes]
    if len(values) == 2:
        out[:, 0] = np.where(ranked < 0, 0.5, ranked) * height
    elif values:
        rows = np.flatnonzero(ranked >= 0)
        out[rows, ranked[rows]] = height
