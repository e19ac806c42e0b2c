"""Which column is the label, and which only name the rows."""

import re

import numpy as np

from qknn_core.errors import InputError
from qknn_core.messages import abridged, quoted
from qknn_core.tables.columns import Column
from qknn_core.tables.names import LABEL_NAMES, fold

_ID_NAME = re.compile(
    r"(?i:(.*[\s_.\-])?(id|uuid|guid|identifier|id[\s_.\-]?(number|num|no|nr|code))|id[\s_.\-].*"
    r"|(row|sample|patient|user|customer|case)id|unnamed: 0|__index_level_\d+__)"
    r"|.*[a-z](Id|ID)(Number|Num|No|Nr|Code)?|(ID|Id|id)[A-Z][a-z]{2}.*"
)
# These can name a measurement too (NO, refractive index), so the values must agree.
_SERIAL_NAME = re.compile(r"(?i)#|index|idx|key|row(names?)?|sample|(.*[\s_.])?(no|nr|num)\.?|.*number\.?")
_CLASS_NAMES = set(LABEL_NAMES) - {"target", "outcome"}
_MOST_WHOLE_CLASSES = 30


def has_id_name(name: str) -> bool:
    """Whether a column is named like `id`, `patient_id` or `IDNumber`."""
    return bool(_ID_NAME.fullmatch(name)) and fold(name) not in LABEL_NAMES


def is_row_id(column: Column, first: bool) -> bool:
    """Whether the name or the values say that a column only tells rows apart."""
    if has_id_name(column.name):
        return True
    if not column.is_numeric:
        head = column.head
        if column.declared_text or head.is_numeric or head.is_date or head.is_mostly_numbers:
            return False
        return (head.n_distinct == head.n_present >= 8) or (head.n_distinct > max(20, head.n_present / 2))
    present = column.n_present
    if not column.is_whole or present < 5 or column.numbers is None:
        return False
    numbers = column.numbers[~column.missing]
    if len(np.unique(numbers[:1000])) < 0.9 * len(numbers[:1000]):
        return False
    if np.ptp(numbers) == present - 1 and column.n_distinct == present:
        return present >= 20 or (first and numbers.min() in (0, 1))
    if first and present >= 20 and (np.diff(numbers) > 0).all():
        return True
    if column.name == "column_1":  # nothing but its size tells an unnamed code from a measurement
        return bool(present >= 20 and np.median(numbers) >= 100_000)
    return bool(_SERIAL_NAME.fullmatch(column.name))


def is_continuous(column: Column) -> bool:
    """Whether a target is a quantity: it has fractions, or too many different whole numbers."""
    if not column.is_numeric:
        return column.is_mostly_numbers and column.n_distinct > _MOST_WHOLE_CLASSES
    if not column.is_whole:
        return True
    many = column.n_distinct > _MOST_WHOLE_CLASSES and fold(column.name) not in _CLASS_NAMES
    return many or column.n_distinct > max(5, column.n_present / 2)


def choose_target(columns: list[Column], has_header: bool, declared: str | None = None) -> tuple[Column, str]:
    """The one column that is clearly the label, and why. `columns` holds no row ids."""
    if marked := [column for column in columns if column.name == declared]:
        return marked[0], "the file's layout says so"
    named = [column for column in columns if fold(column.name) in LABEL_NAMES]
    if len(named) == 1:
        return named[0], "it is named as one"
    varied = [column for column in columns if column.head.n_distinct > 1 or column.n_distinct != 1]
    columns = [column for column in varied if column.n_present or not column.name.startswith("column_")]
    candidates = [c for c in columns if not is_continuous(c) and c.n_distinct > 1 and not c.is_date]
    at_ends = [column for column in candidates if column in (columns[0], columns[-1])]
    if at_ends and not named:
        end = at_ends[-1]
        others = [column for column in candidates if column is not end]
        if not others:
            return end, "no other column could hold classes"
        if not has_header and all(end.n_distinct < other.n_distinct for other in others):
            return end, f"it comes {'first' if end is columns[0] else 'last'} and has the fewest values"
    if not candidates:
        raise InputError(
            "No column looks like class labels. Name the column to predict with --target; "
            f"the columns are {abridged([quoted(column.name) for column in columns], 40)}."
        )
    candidates.sort(key=lambda column: (column not in at_ends, column.n_distinct))
    choices = [f"{quoted(column.name)} ({column.n_distinct} values)" for column in candidates]
    raise InputError(f"Name the column to predict with --target. It could be {abridged(choices)}.")
