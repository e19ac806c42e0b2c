"""The one form that every imported circuit takes: a template, and a formula for each column of its table."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from qknn_core.circuit.arrays import Floats, slices
from qknn_core.circuit.circuit import Circuit
from qknn_core.circuit.foreign_gates import MAX_GATES, PHASE
from qknn_core.circuit.formulas import Step, Tape, evaluate, is_sound
from qknn_core.circuit.operations import Gate, Slot, gate, slot_of
from qknn_core.errors import InputError

MAX_QUBITS = 100_000
_VALUES_PER_BATCH = 2**22


@dataclass(frozen=True, repr=False)
class FeatureMap:
    """Column c of the circuit's table is step `outputs[c]`, of the parameters `features` and `weights`."""

    circuit: Circuit
    steps: tuple[Step, ...]
    outputs: tuple[int, ...]
    features: tuple[str, ...]
    weights: tuple[str, ...]
    initial: tuple[float, ...]

    def table(self, X: Floats, weights: Floats) -> Floats:
        """The angles of the rows `X` under these weights."""
        table, shared = np.empty((len(X), len(self.outputs))), dict(zip(self.weights, weights, strict=True))
        for rows in slices(len(X), _VALUES_PER_BATCH // len(self.steps)):
            values = evaluate(self.steps, dict(zip(self.features, X[rows].T, strict=True)) | shared)
            for column, place in enumerate(self.outputs):
                table[rows, column] = values[place]
        return table

    def as_data(self) -> dict[str, Any]:
        """Lists, numbers and text, for a model file."""
        gates = [
            [
                "c" * len(step.controls) + step.name,
                list(step.qubits),
                [step.angle.column, step.angle.scale] if isinstance(step.angle, Slot) else step.angle,
            ]
            for step in self.circuit.gates
        ]
        names = ("outputs", "features", "weights", "initial")
        lists = {name: list(getattr(self, name)) for name in names}
        return {"qubits": self.circuit.n_qubits, "gates": gates, "steps": [*map(list, self.steps)]} | lists

    @classmethod
    def from_data(cls, data: dict[str, Any]) -> FeatureMap:
        """Undo `as_data`, trusting none of it."""
        steps, outputs = tuple(map(tuple, data["steps"])), tuple(data["outputs"])
        features, weights = tuple(data["features"]), tuple(data["weights"])
        gates = (
            gate(label, *qubits, angle=Slot(int(a[0]), float(a[1])) if isinstance(a, list) else a)
            for label, qubits, a in data["gates"]
        )
        circuit = Circuit(min(data["qubits"], MAX_QUBITS), gates)
        if not (
            is_sound(steps, features + weights)
            and circuit.columns == tuple(range(len(outputs)))
            and all(place in range(len(steps)) for place in outputs)
            and len(data["initial"]) == len(weights)
        ):
            raise ValueError("the encoder's formulas do not fit its circuit")
        return cls(circuit, steps, outputs, features, weights, tuple(map(float, data["initial"])))


@dataclass
class Draft:
    """A circuit that is being read. Its slots read steps of the `tape`, and its qubits may have gaps.

    `parameters` is their order in the source, if it has one. `order` lists the qubits that come first.
    """

    tape: Tape = field(default_factory=Tape)
    parameters: list[str] | None = None
    order: Sequence[int] = ()
    _gates: list[Gate] = field(default_factory=list)
    _measured: set[int] = field(default_factory=set)

    def add(self, gates: Iterable[Gate]) -> None:
        """Append gates. A global phase cannot be seen, so it is dropped."""
        for step in gates:
            if not self._measured.isdisjoint(step.qubits):
                raise InputError("A gate follows a measurement. An encoder is made of gates, so remove it.")
            if len(set(step.qubits)) < len(step.qubits):
                raise InputError("A gate uses one qubit twice.")
            if step.name == PHASE and step.controls:
                step = Gate("p", step.controls[-1:], step.angle, step.controls[:-1])
            if step.name != PHASE and step.angle != 0:
                self._gates.append(replace(step, name="rz") if step.label == "p" else step)
                _merge_zz(self._gates)
        if len(self._gates) > MAX_GATES:
            raise InputError(f"The circuit is past the limit of {MAX_GATES:,} gates.")

    def measure(self, qubits: Iterable[int]) -> None:
        """Final measurements are ignored, so these qubits must take no further gate."""
        self._measured.update(qubits)

    def finished(self, features: Sequence[str], weights: Sequence[str], initial: Floats) -> FeatureMap:
        """The feature map, without the qubits that no gate touches."""
        used = {qubit for step in self._gates for qubit in step.qubits}
        ordered = dict.fromkeys(qubit for qubit in (*self.order, *sorted(used)) if qubit in used)
        outputs = dict.fromkeys(slot.column for slot in map(slot_of, self._gates) if slot)
        if not (outputs and features):
            raise InputError("No gate of the circuit depends on a feature, so it encodes nothing.")
        qubits, columns = ({old: new for new, old in enumerate(olds)} for olds in (ordered, outputs))
        circuit = Circuit(len(used), (step.moved(qubits, columns) for step in self._gates))
        steps = tuple(self.tape.places)
        return FeatureMap(circuit, steps, (*outputs,), (*features,), (*weights,), (*initial.tolist(),))


def _merge_zz(gates: list[Gate]) -> None:
    """Turn a closing CX, RZ, CX into the RZZ that it spells, which simulators know to be diagonal."""
    if len(gates) >= 3:
        first, turn, last = gates[-3:]
        if first == last and last.label == "cx" and turn.label == "rz" and turn.targets == last.targets:
            gates[-3:] = [gate("rzz", *last.qubits, angle=turn.angle)]
