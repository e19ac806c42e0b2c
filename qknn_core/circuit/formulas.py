"""Angles as formulas of named parameters. They are recorded as plain data, so evaluating one runs no code."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from numbers import Real
from typing import Any, NoReturn

import numpy as np

from qknn_core.circuit.arrays import Floats
from qknn_core.errors import InputError

_NAMES = """add subtract multiply divide power remainder negative absolute sign sqrt exp log
sin cos tan arcsin arccos arctan arctan2 sinh cosh tanh"""
FUNCTIONS: dict[str, np.ufunc] = {name: getattr(np, name) for name in _NAMES.split()}

_SPELLINGS = {"abs": "absolute", "mod": "remainder", "pow": "power", "ln": "log"} | {
    name.replace("arc", "a"): name for name in FUNCTIONS if name.startswith("arc")
}

Step = tuple[Any, ...]
"""("parameter", name), ("number", value), or a function's name and the places of earlier steps."""


class Tape:
    """The steps of one circuit's formulas. Equal formulas share a step."""

    def __init__(self) -> None:
        self.places: dict[Step, int] = {}

    def parameter(self, name: str) -> Formula:
        return self.record(("parameter", name))

    def record(self, step: Step) -> Formula:
        return Formula(self, self.places.setdefault(step, len(self.places)))

    def from_sympy(self, expression: Any) -> Value:
        """A SymPy expression, or a plain number."""
        if getattr(expression, "is_number", True):
            return float(expression)
        if expression.is_Symbol:
            return self.parameter(expression.name)
        operands = [self.from_sympy(each) for each in expression.args]
        if expression.is_Add or expression.is_Mul:
            return reduce(operator.add if expression.is_Add else operator.mul, operands)
        return apply(type(expression).__name__.lower(), *operands)


def apply(function: str, *operands: Value) -> Value:
    """A function of numbers or formulas, by its name in NumPy, SymPy or OpenQASM."""
    name = _SPELLINGS.get(function, function)
    if name not in FUNCTIONS or FUNCTIONS[name].nin != len(operands):
        raise InputError(f"An angle cannot use {function!r} like this. It may use {', '.join(FUNCTIONS)}.")
    if (tape := next((each.tape for each in operands if isinstance(each, Formula)), None)) is None:
        with np.errstate(all="ignore"):
            return float(FUNCTIONS[name](*np.array(operands, dtype=float)))
    known = (each if isinstance(each, Formula) else tape.record(("number", float(each))) for each in operands)
    return tape.record((name, *(each.place for each in known)))


def _operator(function: str, reflected: bool = False) -> Callable[[Formula, Value], Formula]:
    def method(self: Formula, other: Value) -> Any:
        if not isinstance(other, Formula | Real):
            return NotImplemented
        return apply(function, *((other, self) if reflected else (self, other)))

    return method


@dataclass(frozen=True, eq=False)
class Formula:
    """Stands for a number in arithmetic and in NumPy's functions, and records what is done to it."""

    tape: Tape
    place: int

    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __truediv__, __rtruediv__ = _operator("divide"), _operator("divide", True)
    __pow__, __rpow__ = _operator("power"), _operator("power", True)
    __mod__, __rmod__ = _operator("remainder"), _operator("remainder", True)

    def __neg__(self) -> Value:
        return apply("negative", self)

    def __abs__(self) -> Value:
        return apply("absolute", self)

    def __getattr__(self, name: str) -> Callable[..., Value]:
        # NumPy applies a function to an object by calling the method of the same name.
        if name not in FUNCTIONS:
            raise AttributeError(f"An angle cannot use {name!r}. It may use {', '.join(FUNCTIONS)}.")
        return lambda *others: apply(name, self, *others)

    def _has_no_value(self, *others: object) -> NoReturn:
        raise InputError(
            "One circuit serves every row, so a feature cannot be compared, or made a plain number. "
            "Use arithmetic and NumPy's functions (np.sin, not math.sin), or transform the rows beforehand."
        )

    __bool__ = __float__ = __int__ = __lt__ = __le__ = __gt__ = __ge__ = __eq__ = _has_no_value
    __hash__ = object.__hash__


Value = float | Formula


def evaluate(steps: Sequence[Step], parameters: dict[str, Any]) -> list[Floats | float]:
    """The value of every step, where each parameter is a number or a column of them."""
    values: list[Floats | float] = []
    with np.errstate(all="ignore"):  # the caller refuses angles that are not finite
        for name, *operands in steps:
            if name in FUNCTIONS:
                values.append(FUNCTIONS[name](*(values[place] for place in operands)))
            else:
                values.append(parameters[operands[0]] if name == "parameter" else operands[0])
    return values


def is_sound(steps: Sequence[Step], parameters: Sequence[str]) -> bool:
    """Whether steps from a file use only known functions, these parameters and earlier steps."""
    known = set(parameters)

    def fits(place: int, name: str, *operands: Any) -> bool:
        if name in FUNCTIONS:
            return len(operands) == FUNCTIONS[name].nin and all(each in range(place) for each in operands)
        (value,) = operands
        return value in known if name == "parameter" else name == "number" and isinstance(value, float)

    return all(fits(place, *step) for place, step in enumerate(steps))
