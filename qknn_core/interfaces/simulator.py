"""Backends that can return states."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import numpy as np

from qknn_core.circuit import Channel, Circuit, Part, independent_parts
from qknn_core.circuit.arrays import Array, Bits, Complexes, Floats, slices, squared_modulus
from qknn_core.interfaces.backend import Backend
from qknn_core.numerics.bits import sample_bits
from qknn_core.numerics.states import BlockStates, States, lead_with, outcome_probabilities, reduced_density

UNKNOWN_WIDTH = 24
"""The qubits assumed of a device that does not say how many it has."""

_SHOTS_PER_BATCH = 2**20


class StateSimulator(Backend):
    """A backend that can return states, so that exact overlaps cost N + M simulations."""

    @abstractmethod
    def simulate(self, circuit: Circuit, table: Floats) -> Complexes:
        """The final state of all n qubits, up to a global phase.

        State vectors of shape (rows, 2^n), or density matrices (rows, 2^n, 2^n) if `circuit.noisy`.
        """

    def state_bytes(self, circuit: Circuit) -> int:
        """The memory that `states` takes for each row. Refuses a circuit that is too wide."""
        self.parts(circuit, None)
        groups = [group.circuit for group in independent_parts(circuit)]
        return sum(16 << len(group.measured) * (1 if _is_pure(group) else 2) for group in groups)

    def overlap_work(self, circuit: Circuit) -> float:
        """The complex multiplications in one overlap of such states, by which long work is foreseen."""
        return self.state_bytes(circuit) / 16

    def states(self, circuit: Circuit, table: Floats, rng: np.random.Generator) -> States:
        """The states of `circuit.measured`, one for each row of `table`. Exact ones leave `rng` alone."""
        blocks = {}
        for part in self.parts(circuit, None):
            groups = independent_parts(part.circuit)
            batches = [
                [_state_of(group, states) for group in groups]
                for states in self._simulate_in_batches(part.circuit, table[:, part.columns])
            ]
            for group, pieces in zip(groups, zip(*batches, strict=True), strict=True):
                qubits = tuple(part.positions[position] for position in group.positions)
                blocks[qubits] = np.concatenate(pieces) if len(pieces) > 1 else pieces[0]
        return BlockStates([blocks[qubits] for qubits in sorted(blocks)], sorted(blocks))

    def _simulate_in_batches(self, circuit: Circuit, table: Floats) -> Iterator[Complexes]:
        for batch in slices(len(table), self.rows_per_batch(circuit)):
            yield self.simulate(circuit, table[batch])


def _is_pure(circuit: Circuit) -> bool:
    return not circuit.noisy and len(circuit.measured) == circuit.n_qubits


def _state_of(group: Part, states: Complexes) -> Complexes:
    """Pick one independent group's measured qubits out of the states of a packed circuit."""
    qubits = [group.qubits[qubit] for qubit in group.circuit.measured]
    if states.ndim == 3 or not _is_pure(group.circuit):
        return reduced_density(states, qubits)
    split = lead_with(states, qubits)
    if split.shape[2] == 1:
        return split[:, :, 0]
    # In a product state every column is a multiple of the group's state; the longest has most digits.
    lengths, rows = squared_modulus(split).sum(axis=1), np.arange(len(split))
    longest = lengths.argmax(axis=1)
    state: Complexes = split[rows, :, longest] / np.sqrt(lengths[rows, longest])[:, None]
    return state


class BatchedSimulator(StateSimulator):
    """Derives `run` from `simulate`, in batches that bound memory.

    Override `probabilities` and `sample` where the SDK does them itself.
    """

    gates_per_batch: ClassVar[int] = 2**20
    """Rows times gates, since an SDK holds at least an angle for each."""

    def run(self, circuit: Circuit, table: Floats, shots: int | None, rng: np.random.Generator) -> Array:
        rows = self.rows_per_batch(circuit)
        if shots is None:
            return np.concatenate([self.probabilities(circuit, table[b]) for b in slices(len(table), rows)])
        bits = np.empty((len(table), shots, len(circuit.measured)), dtype=np.uint8)
        for batch in slices(len(table), min(rows, _SHOTS_PER_BATCH // shots)):
            bits[batch] = self.sample(circuit, table[batch], shots, rng)
        return bits

    def max_qubits(self, circuit: Circuit, shots: int | None) -> int:
        return super().max_qubits(self.held(circuit), shots)

    def rows_per_batch(self, circuit: Circuit) -> int:
        by_length = 1 + self.gates_per_batch // (1 + len(circuit.operations))
        return min(by_length, super().rows_per_batch(self.held(circuit)))

    def held(self, circuit: Circuit) -> Circuit:
        """A circuit whose state is as large as the one that the SDK holds for `circuit`."""
        return circuit

    def probabilities(self, circuit: Circuit, table: Floats) -> Floats:
        """The exact distribution of the measured qubits, shape (rows, 2^m)."""
        return outcome_probabilities(self.simulate(circuit, table), circuit.measured)

    def sample(self, circuit: Circuit, table: Floats, shots: int, rng: np.random.Generator) -> Bits:
        """The bits of every shot, shape (rows, shots, m)."""
        return sample_bits(self.probabilities(circuit, table), shots, rng)


def mixed(n_qubits: int) -> Circuit:
    """A circuit whose state is a density matrix."""
    return Circuit(n_qubits, [Channel.from_kraus("identity", [np.eye(2)])])


def vectors_of(densities: Complexes) -> Complexes:
    """The states of pure density matrices. Every column is a multiple; the longest has most digits."""
    weights, rows = np.einsum("rii->ri", densities).real, np.arange(len(densities))
    longest = weights.argmax(axis=1)
    vectors: Complexes = densities[rows, :, longest] / np.sqrt(weights[rows, longest])[:, None]
    return vectors


def for_each_row(results: Array, table: Floats) -> Array:
    """A circuit without slots runs once, whatever the table; repeat its exact result for every row."""
    return results if len(results) == len(table) else results.repeat(len(table), axis=0)
