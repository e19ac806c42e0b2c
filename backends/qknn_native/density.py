"""Exact noisy simulation that holds as little as it can.

Qubits stay in separate factors until a gate joins them, a factor stays a state vector until a channel
touches it, and a qubit is traced out after its last gate. A swap test on product states with noise after
every gate therefore never holds more than three qubits together, however many features there are.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from itertools import takewhile

import numpy as np

from qknn_core.circuit import Channel, Circuit, Gate, Operation, Part, independent_parts
from qknn_core.circuit.arrays import Complexes, Floats
from qknn_native import fusion, plain
from qknn_native.ordering import as_needed


@dataclass(eq=False)
class _Factor:
    qubits: list[int]
    tensor: Complexes
    mixed: bool = False

    def density_of(self, kept: list[int]) -> _Factor:
        """The density matrix of `kept`, in that order, with the other qubits traced out."""
        if self.mixed and kept == self.qubits:
            return self
        n, rows = len(self.qubits), self.tensor.shape[-1]
        order = [*map(self.qubits.index, kept), *(i for i, q in enumerate(self.qubits) if q not in kept)]
        split = (2 ** len(kept), 2 ** (n - len(kept)))
        if self.mixed:
            matrices = self.tensor.transpose(*order, *(n + axis for axis in order), 2 * n)
            reduced = np.einsum("ikjkr->ijr", matrices.reshape(*split, *split, rows))
        else:
            vectors = self.tensor.transpose(*order, n).reshape(*split, rows)
            reduced = np.einsum("ikr,jkr->ijr", vectors, vectors.conj())
        return _Factor(kept, np.ascontiguousarray(reduced).reshape((2,) * (2 * len(kept)) + (rows,)), True)

    def joined(self, other: _Factor) -> _Factor:
        mine, theirs, sides = (2,) * len(self.qubits), (2,) * len(other.qubits), 1 + self.mixed
        left = self.tensor.reshape((*mine, *(1,) * len(theirs)) * sides + (-1,))
        right = other.tensor.reshape((*(1,) * len(mine), *theirs) * sides + (-1,))
        return _Factor(self.qubits + other.qubits, left * right, self.mixed)


@dataclass(frozen=True)
class Schedule:
    """A noisy circuit as its noiseless opening parts, then the operations that still matter."""

    opening: tuple[Part, ...]
    operations: tuple[Operation, ...]
    last_use: dict[int, int]
    peak: int  # the most axes that any tensor has


@lru_cache(maxsize=256)
def schedule(circuit: Circuit) -> Schedule:
    """Drop the operations that no measured qubit depends on, and order the rest to hold the least."""
    needed, relevant = set(circuit.measured), []
    for operation in reversed(circuit.operations):
        if not needed.isdisjoint(operation.qubits):
            needed.update(operation.qubits)
            relevant.append(operation)
    relevant.reverse()
    orders = relevant, as_needed(relevant, circuit.measured)
    return min((_schedule(circuit, order) for order in orders), key=lambda plan: plan.peak)


def _schedule(circuit: Circuit, relevant: Sequence[Operation]) -> Schedule:
    head = list(takewhile(lambda operation: isinstance(operation, Gate), relevant))
    operations = tuple(relevant[len(head) :])
    last_use = {qubit: step for step, operation in enumerate(operations) for qubit in operation.qubits}
    last_use |= dict.fromkeys(circuit.measured, len(operations))
    opening = independent_parts(Circuit(circuit.n_qubits, head))

    group_of = {qubit: set(part.qubits) for part in opening for qubit in part.qubits}
    peak = max(2 * len(circuit.measured), *(len(part.qubits) for part in opening))
    for step, operation in enumerate(operations):
        group = {q for qubit in operation.qubits for q in group_of[qubit] if last_use.get(q, -1) >= step}
        group_of |= dict.fromkeys(group, group)
        peak = max(peak, 2 * len(group))
    return Schedule(opening, operations, last_use, peak)


def simulate(circuit: Circuit, table: Floats) -> Complexes:
    """The density matrices of the measured qubits, shape (rows, 2^m, 2^m)."""
    plan = schedule(circuit)
    factor_of: dict[int, _Factor] = {}
    for part in plan.opening:
        factor = _Factor(list(part.qubits), fusion.evolved(part.circuit, table[:, part.columns]))
        factor_of |= dict.fromkeys(part.qubits, factor)

    def gathered(qubits: tuple[int, ...], step: int, mixed: bool) -> _Factor:
        factors = list(dict.fromkeys(factor_of[qubit] for qubit in qubits))
        if mixed or len(factors) > 1 or factors[0].mixed:
            factors = [
                f.density_of([q for q in f.qubits if plan.last_use.get(q, -1) >= step]) for f in factors
            ]
        return reduce(_Factor.joined, factors)

    for step, operation in enumerate(plan.operations):
        factor = gathered(operation.qubits, step, isinstance(operation, Channel))
        for qubit in [q for f in {factor_of[q] for q in operation.qubits} for q in f.qubits]:
            factor_of.pop(qubit)
        factor_of |= dict.fromkeys(factor.qubits, factor)
        local = operation.moved({qubit: axis for axis, qubit in enumerate(factor.qubits)})
        plain.evolve(factor.tensor, local, table, density=factor.mixed)
    final = gathered(circuit.measured, len(plan.operations), True).density_of(list(circuit.measured))
    return plain.rows_first(final.tensor, density=True)
