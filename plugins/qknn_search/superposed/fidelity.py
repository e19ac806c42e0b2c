"""A swap test between the query and all references at once (Afham, Basheer and Goyal, arXiv:2003.09187)."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from qknn_core.circuit import Circuit, Gate, Operation, decompose, gate
from qknn_core.circuit.arrays import Floats
from qknn_core.circuit.binding import bound
from qknn_core.circuit.decomposition import ELEMENTARY_GATES
from qknn_core.circuit.operations import slot_of
from qknn_core.circuit.preparation import multiplexor, multiplexor_angles, size_angles
from qknn_core.interfaces import Simulation
from qknn_search.superposed.addressed import AddressedTest, real_amplitudes

# Of the rotations, only RY and RZ are left, which CNOTs reverse. The phase that this drops differs between
# addresses, but the address is measured.
_MULTIPLEXABLE = ELEMENTARY_GATES - {"rx", "p"}


class FidelityTest(AddressedTest):
    """s_j is the overlap with reference j, and the distance is 1 - s_j."""

    @property
    def n_angles(self) -> int:
        return self.pairs.queries.preparation.n_columns * (1 + (1 << self.address_bits))

    def circuit(self) -> Circuit:
        return _circuit(self.pairs.queries.preparation, self.pairs.shape[1], self.address_bits)

    def table(self) -> Floats:
        pairs, width = self.pairs, self.pairs.queries.preparation.n_columns
        turns = self.padded(pairs.references.table[pairs.reference_indices, :width].mT)
        return np.hstack([pairs.queries.table[:, :width], multiplexor_angles(turns).reshape(len(turns), -1)])

    def signals(self, simulation: Simulation) -> Floats:
        return self.pairs.chosen(simulation.overlaps(self.pairs.queries, self.pairs.references))

    def distances(self, zeros: Floats, ones: Floats) -> Floats:
        # Counting one shot more keeps an address that was read once from passing for a perfect match.
        one_shot = 1 / self.pairs.shots if self.pairs.shots else 0
        distances: Floats = (1 - (zeros - ones) / (zeros + ones + one_shot)).round(13)
        return distances


@lru_cache(maxsize=4)
def _circuit(preparation: Circuit, n_references: int, address_bits: int) -> Circuit:
    """The qubits are the address, the ancilla, the query and the reference."""
    address, ancilla, width = range(address_bits), address_bits, preparation.n_qubits
    query, reference = (range(first, first + width) for first in (ancilla + 1, ancilla + 1 + width))

    def for_every_address(step: Operation) -> Iterator[Operation]:
        if not slot_of(step):
            yield step.moved(reference)
            return
        for part in decompose(Circuit(width, [step]), _MULTIPLEXABLE).gates:
            if not (slot := slot_of(part)):
                yield part.moved(reference)
                continue
            first_column = preparation.n_columns + (slot.column << address_bits)
            for each in multiplexor(part.name, address_bits, first_column):
                turn = slot_of(each)
                scaled = replace(each, angle=turn * slot.scale) if turn else each
                yield scaled.moved([*address, reference[part.targets[0]]])

    operations = [
        *_even_superposition(n_references, address_bits),
        *preparation.moved(query),
        *(each for step in preparation.operations for each in for_every_address(step)),
        gate("h", ancilla),
        *(gate("cswap", ancilla, query[qubit], reference[qubit]) for qubit in preparation.measured),
        gate("h", ancilla),
    ]
    return Circuit(reference.stop, operations, [ancilla, *address])


def _even_superposition(count: int, n_qubits: int) -> tuple[Gate, ...]:
    """Gates that spread the amplitude evenly over the first `count` addresses."""
    if count == 2**n_qubits:
        return tuple(gate("h", qubit) for qubit in range(n_qubits))
    amplitudes = (np.arange(2**n_qubits) < count).astype(float)
    return bound(real_amplitudes(n_qubits), size_angles(amplitudes[None])[0]).gates
