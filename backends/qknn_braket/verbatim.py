"""Placed circuits in a chip's native gates, in a verbatim box: the only way to choose qubits on Braket.

Every run of one-qubit gates becomes turns about Z around at most two quarter turns about X, which are pulses.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import lru_cache, reduce
from math import pi
from typing import Any, NamedTuple

import numpy as np

from qknn_core.chips import NativeGate
from qknn_core.circuit import GATES, Gate, Slot, gate
from qknn_core.circuit.arrays import Floats
from qknn_core.circuit.binding import Inputs
from qknn_core.interfaces import Placed, import_extra

# The native gates that go with each kind of pulse: Rigetti's, IQM's and IonQ's.
_GATE_SETS = {"rx": {"rx", "rz", "cz"}, "prx": {"prx", "cz"}, "gpi2": {"gpi2", "zz"}}

Turn = float | Floats
"""An angle, or one for each row."""


class Step(NamedTuple):
    """A native gate, under the name of the method of Braket's `Circuit` that adds it."""

    name: str
    qubits: tuple[int, ...]
    angles: tuple[Turn, ...] = ()

    def simulated(self) -> NativeGate:
        """This gate for a rehearsal."""
        if self.name == "cz":
            return NativeGate(self.qubits, np.diag([1, 1, 1, -1 + 0j]))
        if self.name in ("prx", "gpi2"):
            phase = GATES["rz"].matrix(self.angles[-1])
            return NativeGate(self.qubits, phase @ GATES["rx"].matrix(pi / 2) @ phase.conj())
        kind = GATES["rzz" if self.name == "zz" else self.name]
        return NativeGate(self.qubits, kind.matrix(self.angles[0]), virtual=self.name == "rz")


def pulse_of(properties: Any) -> str:
    """The device's gate for a quarter turn, or "" if it takes no verbatim circuits that are known here."""
    native = {name.lower() for name in getattr(properties.paradigm, "nativeGateSet", ())}
    if "verbatim" not in (properties.action["braket.ir.openqasm.program"].supportedPragmas or ()):
        return ""
    return next((pulse for pulse, needed in _GATE_SETS.items() if needed <= native), "")


@lru_cache(maxsize=64)
def verbatim(circuit: Placed, pulse: str) -> tuple[Any, Inputs]:
    """A Braket `Circuit` with a free parameter for each native angle that depends on the row."""
    braket = import_extra("braket.circuits", "braket")
    box, inputs = braket.Circuit(), _NativeInputs(braket.FreeParameter, circuit, pulse)
    for name, qubits, angles in native_steps(circuit, pulse, np.zeros((1, circuit.n_columns))):
        values = [inputs(Slot(len(inputs.symbols))) if np.ndim(each) else float(each) for each in angles]
        getattr(box, name)(*qubits, *values)
    return braket.Circuit().add_verbatim_box(box).measure(list(circuit.measured)), inputs


class _NativeInputs(Inputs):
    def __init__(self, make_symbol: Any, circuit: Placed, pulse: str) -> None:
        super().__init__(make_symbol)
        self._circuit, self._pulse = circuit, pulse

    def values(self, table: Floats) -> Floats:
        steps = native_steps(self._circuit, self._pulse, table)
        columns = [angle for step in steps for angle in step.angles if np.ndim(angle)]
        # No chip resolves more digits, and a task's size is limited.
        return np.array(columns).reshape(-1, len(table)).T.round(9)


def native_steps(circuit: Placed, pulse: str, table: Floats) -> list[Step]:
    """The circuit's native gates, with the angles of each row. Which gates they are does not depend on it."""
    steps: list[Step] = []
    runs: dict[int, list[Gate]] = defaultdict(list)
    # Turns about Z pass through CZ and do nothing before readout, so each waits here for the next pulse.
    owed: dict[int, Turn] = {}

    def finish_run(qubit: int, must_pulse: bool = False) -> None:
        *before_pulses, after = _turns(runs.pop(qubit, []), table, must_pulse)
        for turn in before_pulses:
            owed[qubit] = (owed.get(qubit, 0.0) + turn + pi) % (2 * pi) - pi
            if pulse == "rx":
                steps.extend([Step("rz", (qubit,), (owed.pop(qubit),)), Step("rx", (qubit,), (pi / 2,))])
            else:
                steps.append(
                    Step(pulse, (qubit,), (pi / 2, -owed[qubit]) if pulse == "prx" else (-owed[qubit],))
                )
        owed[qubit] = owed.get(qubit, 0.0) + after

    for step in _with_cz(circuit):
        if len(step.qubits) == 1:
            runs[step.qubits[0]].append(step)
            continue
        for qubit in step.qubits:
            finish_run(qubit)
            if pulse == "gpi2":
                owed[qubit] = owed[qubit] - pi / 2
        steps.append(Step("zz", step.qubits, (pi / 2,)) if pulse == "gpi2" else Step("cz", step.qubits))
    for qubit in circuit.measured:
        # Braket measures no qubit that the box leaves alone.
        finish_run(qubit, must_pulse=qubit not in owed)
    return steps


def _with_cz(circuit: Placed) -> Iterator[Gate]:
    for step in circuit.gates:
        if step.label == "cx":
            yield from (gate("h", *step.targets), gate("cz", *step.qubits), gate("h", *step.targets))
        else:
            yield step


def _turns(run: list[Gate], table: Floats, must_pulse: bool) -> list[Turn]:
    """The turns about Z which, with a pulse between each and the next, equal these gates up to a phase."""
    matrix = reduce(np.matmul, (step.matrix(table) for step in reversed(run)), np.eye(2, dtype=complex))
    first_column = matrix[..., 0] / np.sqrt(np.linalg.det(matrix))[..., None]
    stay, flip = np.moveaxis(first_column, -1, 0)
    # The matrix is RZ(after) RY(tilt) RZ(before).
    tilt = 2 * np.arctan2(np.abs(flip), np.abs(stay))
    before, after = -np.angle(stay) - np.angle(flip), np.angle(flip) - np.angle(stay)
    fixed = matrix.ndim == 2
    if not must_pulse and (all(step.kind.diagonal for step in run) or (fixed and tilt < 1e-9)):
        return [before + after]
    if fixed and abs(tilt - pi / 2) < 1e-9:
        return [before - pi / 2, after + pi / 2]
    return [before, tilt + pi, after + pi]
