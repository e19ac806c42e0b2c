"""Where each operation of a circuit goes in a drawing, and what it is called."""

from __future__ import annotations

from collections.abc import Sequence
from fractions import Fraction
from math import isclose, pi
from typing import Literal, NamedTuple

from qknn_core.circuit.blocks import Block, BlockCircuit
from qknn_core.circuit.circuit import Circuit
from qknn_core.circuit.operations import Angle, Channel, Operation, Slot

CONTROL, TARGET, SWAP = "●", "⊕", "×"  # noqa: RUF001


class Symbol(NamedTuple):
    """One operation or measurement: its mark on each of its qubits, joined by a vertical line."""

    marks: dict[int, str]
    kind: Literal["fixed", "data", "noise", "measure", "block"]

    @property
    def span(self) -> range:
        return range(min(self.marks), max(self.marks) + 1)


def columns(circuit: Circuit) -> list[list[Symbol]]:
    """The symbols from left to right, each as early as it fits. Measurements come last, together."""
    placed: list[list[Symbol]] = []
    free = [0] * circuit.n_qubits
    for symbol in map(_symbol, circuit.steps if isinstance(circuit, BlockCircuit) else circuit.operations):
        column = max(free[qubit] for qubit in symbol.span)
        if column == len(placed):
            placed.append([])
        placed[column].append(symbol)
        for qubit in symbol.span:
            free[qubit] = column + 1
    return [*placed, [Symbol({qubit: "M"}, "measure") for qubit in circuit.measured]]


def qubit_names(circuit: Circuit) -> Sequence[str]:
    """The circuit's own labels, or else q0, q1 and so on."""
    labels = circuit.labels if isinstance(circuit, BlockCircuit) else ()
    return labels or [f"q{qubit}" for qubit in range(circuit.n_qubits)]


def folds(widths: list[float], room: float) -> list[range]:
    """Break columns of these widths into consecutive runs that each fit in `room`."""
    starts, used = [0], 0.0
    for column, width in enumerate(widths):
        if used and used + width > room:
            starts.append(column)
            used = 0
        used += width
    return [range(start, stop) for start, stop in zip(starts, [*starts[1:], len(widths)], strict=True)]


def _symbol(step: Operation | Block) -> Symbol:
    if isinstance(step, Block):
        name = step.name if step.times == 1 else f"{step.name}^{step.times}"
        targets = {qubit for inner in step.distinct_gates for qubit in inner.targets}
        return Symbol({qubit: name if qubit in targets else CONTROL for qubit in step.qubits}, "block")
    if isinstance(step, Channel):
        return Symbol({step.qubit: step.name}, "noise")
    if step.name == "swap":
        mark = SWAP
    elif step.name == "x" and step.controls:
        mark = TARGET
    else:
        mark = step.name.replace("dg", "†").upper() + (
            "" if step.angle is None else f"({_angle(step.angle)})"
        )
    marks = dict.fromkeys(step.controls, CONTROL) | dict.fromkeys(step.targets, mark)
    return Symbol(marks, "data" if isinstance(step.angle, Slot) else "fixed")


def _angle(angle: Angle) -> str:
    if not isinstance(angle, Slot):
        return _number(angle)
    factor = {1.0: "", -1.0: "-"}.get(angle.scale, _number(angle.scale) + "·")
    return f"{factor}x{angle.column}"


def _number(value: float) -> str:
    turns = Fraction(value / pi).limit_denominator(16)
    if not turns or not isclose(turns * pi, value):
        return f"{value:.3g}"
    numerator = {1: "", -1: "-"}.get(turns.numerator, turns.numerator)
    return f"{numerator}π" + (f"/{turns.denominator}" if turns.denominator > 1 else "")
