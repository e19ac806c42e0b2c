"""True joint shots of a wide circuit that needs only a few qubits at a time, such as a test on chains.

A qubit joins each shot's state at its first gate, and is measured and dropped after its last. Each channel
takes one of its outcomes, drawn for that shot. The shots thus follow the circuit's exact distribution.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np

from qknn_core.circuit import Channel, Circuit, Gate
from qknn_core.circuit.arrays import Array, Bits, Complexes, Floats, slices
from qknn_native import plain
from qknn_native.folding import Step, with_detours
from qknn_native.ordering import as_needed
from qknn_native.trajectories import fixed_chances

METHOD = "circuits run, a few qubits at a time"
MOST_IN_USE = 9
_MOST_ERRORS = 16  # patterns of errors in one stage
_AMPLITUDES_PER_BATCH = 2**20


@dataclass
class Stage:
    """Steps that are multiplied out for each row, and then applied to its shots as one matrix."""

    carried: list[int]  # the qubits that it takes over
    fresh: list[int] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)
    finished: list[int] = field(default_factory=list)
    errors: int = 1

    @property
    def qubits(self) -> list[int]:
        return self.carried + self.fresh

    @property
    def kept(self) -> list[int]:
        return [qubit for qubit in self.qubits if qubit not in self.finished]

    @property
    def size(self) -> int:
        """The entries of its matrix, which is also the most work for one shot without errors."""
        return 1 << len(self.carried) + len(self.qubits)


@lru_cache(maxsize=64)
def stages(circuit: Circuit) -> tuple[Stage, ...] | None:
    """None if the circuit needs too many qubits at a time."""
    steps = as_needed(with_detours(circuit), circuit.measured)
    last_use = {qubit: index for index, step in enumerate(steps) for qubit in step.qubits}
    found = [stage := Stage([])]
    for index, step in enumerate(steps):
        fresh = [qubit for qubit in step.qubits if qubit not in stage.qubits]
        errors = len(step.operators) if isinstance(step, Channel) else 1
        if (fresh and stage.finished) or stage.errors * errors > _MOST_ERRORS:
            found.append(stage := Stage(stage.kept))
        stage.fresh += fresh
        stage.steps.append(step)
        stage.finished += [qubit for qubit in step.qubits if last_use[qubit] == index]
        stage.errors *= errors
        if len(stage.qubits) > MOST_IN_USE:
            return None
    return tuple(found)


def sample(circuit: Circuit, table: Floats, shots: int, rng: np.random.Generator) -> Bits:
    """The bits of every shot, for a circuit that `stages` accepts."""
    from qknn_native.collapse import collapse  # Numba is slow to import

    plan = stages(circuit)
    assert plan is not None, "stages() has accepted this circuit"
    position = {qubit: place for place, qubit in enumerate(circuit.measured)}
    bits = np.zeros((len(table), shots, len(position)), dtype=np.uint8)
    per_shot = 1 << max(len(stage.carried) for stage in plan)
    per_row = max(shots * per_shot, *(stage.size * stage.errors for stage in plan))
    for rows in slices(len(table), _AMPLITUDES_PER_BATCH // per_row):
        for some in slices(shots, _AMPLITUDES_PER_BATCH // per_shot):
            batch = bits[rows, some]
            states = np.ones((*batch.shape[:2], 1), dtype=complex)
            for stage in plan:
                operators, chances = _operators(stage, table[rows])
                patterns = np.searchsorted(chances.cumsum()[:-1], rng.random(batch.shape[:2]), "right")
                states, branches = collapse(operators, patterns, rng.random(batch.shape[:2]), states)
                for shift, qubit in enumerate(reversed(stage.finished)):
                    if qubit in position:
                        batch[:, :, position[qubit]] = branches >> shift & 1
    return bits


def _operators(stage: Stage, table: Floats) -> tuple[Complexes, Floats]:
    """The matrices (rows, pattern, branch, kept, carried), and the chance of each pattern.

    A pattern lists the errors whose chances ignore the state, as Pauli errors do. A branch lists the other
    errors, and then the bits of the finished qubits.
    """
    axis_of, size = {qubit: axis for axis, qubit in enumerate(stage.qubits)}, 2 ** len(stage.carried)
    tensor = np.zeros((size, 2 ** len(stage.fresh), size, len(table)), dtype=complex)
    tensor[:, 0] = np.eye(size)[..., None]
    tensor = tensor.reshape(*(2,) * len(axis_of), 1, 1, size, len(table))
    chances: Array = np.ones(1)
    pattern_axis, branch_axis = -4, -3
    for step in stage.steps:
        if isinstance(step, Gate):
            plain.evolve(tensor, step.moved(axis_of), table)
            continue
        kraus = step.kraus if isinstance(step, Channel) else step.kraus(table).swapaxes(0, 1)
        along = branch_axis
        if isinstance(step, Channel) and (own := fixed_chances(step)) is not None:
            kraus, chances, along = kraus / np.sqrt(own)[:, None, None], np.kron(own, chances), pattern_axis
        copies = [tensor.copy() for _ in kraus]
        for copy, operator in zip(copies, kraus, strict=True):
            plain.multiply(copy, operator, [axis_of[step.qubit]])
        tensor = np.concatenate(copies, axis=along)
    qubit_axes = (axis_of[qubit] for qubit in stage.finished + stage.kept)
    operators = np.ascontiguousarray(tensor.transpose(-1, pattern_axis, branch_axis, *qubit_axes, -2))
    return operators.reshape(len(table), len(chances), -1, 2 ** len(stage.kept), size), chances
