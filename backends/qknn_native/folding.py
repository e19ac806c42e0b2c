"""Replace a detour through spare qubits by the one-qubit channel that it amounts to.

An error-correcting code is such a detour, so its logical channel is worked out from its own circuit: once,
or for each pattern of frozen errors.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from qknn_core.circuit import Channel, Circuit, Operation, gate
from qknn_core.circuit.arrays import Complexes, Floats, slices
from qknn_core.circuit.operations import slot_of
from qknn_native import density

_WIDEST_DETOUR = 10
_NEGLIGIBLE = 1e-14


@dataclass(frozen=True)
class Detour:
    """A channel on `qubit` that may depend on the row. `circuit` has that qubit first, then the spares."""

    qubit: int
    circuit: Circuit

    @property
    def qubits(self) -> tuple[int, ...]:
        return (self.qubit,)

    def kraus(self, table: Floats) -> Complexes:
        """The Kraus operators, shape (rows, count, 2, 2). The count is 1 if all rows' are unitary."""
        _, firsts, pattern_of = np.unique(
            table[:, self.circuit.columns], axis=0, return_index=True, return_inverse=True
        )
        return _kraus(self.circuit, table[firsts])[pattern_of]


Step = Operation | Detour


@lru_cache(maxsize=128)
def folded(circuit: Circuit) -> Circuit:
    """The circuit with a channel for each detour that ignores the table."""
    if not circuit.noisy:
        return circuit
    steps = _replaced(circuit, lambda span: not any(map(slot_of, span)))
    operations = (_channel(s.circuit).moved(s.qubits) if isinstance(s, Detour) else s for s in steps)
    return Circuit(circuit.n_qubits, operations, circuit.measured)


@lru_cache(maxsize=128)
def with_detours(circuit: Circuit) -> tuple[Step, ...]:
    """The operations, with those of each narrow detour as one step."""
    return tuple(_replaced(circuit, lambda span: len(_qubits_of(span)) <= _WIDEST_DETOUR))


def _qubits_of(operations: Sequence[Operation]) -> set[int]:
    return {qubit for operation in operations for qubit in operation.qubits}


def _replaced(circuit: Circuit, may_be_spare: Callable[[Sequence[Operation]], bool]) -> list[Step]:
    """Find the detours. `may_be_spare` judges a qubit by the operations from its first to its last."""
    operations, measured = circuit.operations, set(circuit.measured)
    spans: dict[int, list[int]] = {}
    for step, operation in enumerate(operations):
        for qubit in set(operation.qubits) - measured:
            spans.setdefault(qubit, [step, step])[1] = step

    detours: list[tuple[int, int, set[int]]] = []
    for qubit, (first, last) in sorted(spans.items(), key=lambda item: item[1]):
        if not may_be_spare(operations[first : last + 1]):
            continue
        spares = {qubit}
        if detours and first <= detours[-1][1]:
            first, end, others = detours.pop()
            last, spares = max(last, end), spares | others
        detours.append((first, last, spares))

    steps: list[Step] = list(operations)
    for first, last, spares in reversed(detours):
        detour = operations[first : last + 1]
        outside = _qubits_of(detour) - spares
        if len(outside) == 1 and len(spares) < _WIDEST_DETOUR:
            local = {qubit: index for index, qubit in enumerate([*outside, *sorted(spares)])}
            alone = Circuit(len(local), (operation.moved(local) for operation in detour))
            steps[first : last + 1] = [Detour(outside.pop(), alone)]
    return steps


@lru_cache(maxsize=256)
def _channel(detour: Circuit) -> Channel:
    return Channel.from_kraus("logical", _kraus(detour, np.empty((1, 0)))[0])


def _kraus(detour: Circuit, table: Floats) -> Complexes:
    """Send half a Bell pair through. The eigenvectors of the pair's state are then the Kraus operators."""
    twin = detour.n_qubits
    probe = Circuit(twin + 1, [gate("h", twin), gate("cx", twin, 0), *detour.operations], [0, twin])
    batches = slices(len(table), 2**21 >> density.schedule(probe).peak)
    weights, vectors = np.linalg.eigh(np.concatenate([density.simulate(probe, table[b]) for b in batches]))
    needed = weights.max(axis=0) > _NEGLIGIBLE
    operators: Complexes = (vectors * np.sqrt(2 * weights.clip(0))[:, None]).mT[:, needed]
    return operators.reshape(len(table), -1, 2, 2)
