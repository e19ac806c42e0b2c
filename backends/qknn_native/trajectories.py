"""Noise by sampling, when it is asked for: each channel picks one of its outcomes at random."""

from __future__ import annotations

from collections.abc import Callable
from itertools import takewhile
from typing import Self

import numpy as np

from qknn_core.circuit import Channel, Circuit, Gate
from qknn_core.circuit.arrays import Bits, Complexes, Floats, Indices, slices, squared_modulus
from qknn_core.interfaces import States, outcome_probabilities, sample_bits
from qknn_core.numerics.states import BlockStates
from qknn_native import fusion, plain

SHOT_METHOD = "circuits run, with a noise trajectory for each shot"


def method(count: int) -> str:
    """How reports name an average of `count` trajectories. Each adds a value from 0 to 1, hence the bound."""
    error = 0.5 / count**0.5
    return f"sampled noise trajectories ({count:,} for each state, standard error up to {error:.2g})"


def sample(circuit: Circuit, table: Floats, shots: int, rng: np.random.Generator) -> Bits:
    """The bits of every shot. Each has a trajectory of its own, so they follow the true distribution."""
    bits = np.empty((len(table) * shots, len(circuit.measured)), dtype=np.uint8)
    for chunk in slices(len(bits), 2**20 >> circuit.n_qubits):
        states = simulate(circuit, table[np.arange(chunk.start, chunk.stop) // shots], 1, rng)[:, 0]
        bits[chunk] = sample_bits(outcome_probabilities(states, circuit.measured), 1, rng)[:, 0]
    return bits.reshape(len(table), shots, -1)


def simulate(circuit: Circuit, table: Floats, count: int, rng: np.random.Generator) -> Complexes:
    """`count` state vectors for each row, shape (rows, count, 2^n), whose average is its noisy state."""
    repeated = table.repeat(count, axis=0)
    # Up to the first channel, a row's trajectories are all the same.
    head = Circuit(circuit.n_qubits, takewhile(lambda step: isinstance(step, Gate), circuit.operations))
    starts, row_of = fusion.simulate(head, table).T, np.arange(len(table)).repeat(count)
    states = np.empty((len(repeated), 2**circuit.n_qubits), dtype=complex)
    for chunk in slices(len(repeated), 2**19 >> circuit.n_qubits):
        tensor = starts.take(row_of[chunk], axis=1).reshape((2,) * circuit.n_qubits + (-1,))
        for operation in circuit.operations[len(head.operations) :]:
            if isinstance(operation, Channel):
                plain.multiply(tensor, _drawn_operators(tensor, operation, rng), [operation.qubit])
            else:
                plain.evolve(tensor, operation, repeated[chunk])
        states[chunk] = plain.rows_first(tensor, density=False)
    return states.reshape(len(table), count, -1)


def fixed_chances(channel: Channel) -> Floats | None:
    """The chance of each Kraus operator, if it is the same in every state, as for Pauli errors."""
    effects = channel.kraus.conj().mT @ channel.kraus
    fixed = np.allclose(effects, effects[:, :1, :1] * np.eye(2), rtol=0, atol=1e-14)
    return effects[:, 0, 0].real if fixed else None


def _drawn_operators(tensor: Complexes, channel: Channel, rng: np.random.Generator) -> Complexes:
    """One Kraus operator for each state, drawn with its Born probability and scaled to keep the norm."""
    rows, effects = tensor.shape[-1], channel.kraus.conj().mT @ channel.kraus
    if (fixed := fixed_chances(channel)) is not None:
        chances = np.tile(fixed, (rows, 1))
    else:
        split = tensor.reshape(2**channel.qubit, 2, -1, rows)
        chances = np.einsum(
            "kji,ijr->rk", effects, np.einsum("aibr,ajbr->ijr", split, split.conj())
        ).real.clip(0)
    drawn = rng.multinomial(1, chances / chances.sum(axis=1, keepdims=True)).argmax(axis=1)
    operators: Complexes = channel.kraus[drawn] / np.sqrt(chances[np.arange(rows), drawn])[:, None, None]
    return operators


class TrajectoryStates(States):
    """Unbiased estimates of mixed states, each from sampled pure ones, shape (rows, trajectories, 2^n).

    An overlap pairs trajectory t of one row with trajectory t - 1 of the other. With equal t, a row would
    have overlap 1 with itself, however mixed it is.
    """

    def __init__(self, vectors: Complexes) -> None:
        self.vectors, self.method = vectors, method(vectors.shape[1])

    def __len__(self) -> int:
        return len(self.vectors)

    def __getitem__(self, rows: slice | Indices) -> Self:
        return type(self)(self.vectors[rows])

    def overlaps(self, others: Self) -> Floats:
        total, count = np.zeros((len(self), len(others))), self.vectors.shape[1]
        for draw in range(count):
            total += squared_modulus(self.vectors[:, draw].conj() @ others.vectors[:, draw - 1].T)
        total /= count
        return total

    def purities(self) -> Floats:
        purities: Floats = squared_modulus(np.vecdot(self.vectors, np.roll(self.vectors, 1, axis=1))).mean(
            axis=1
        )
        return purities

    def bloch_vectors(self) -> Floats:
        return self._mean(BlockStates.bloch_vectors)

    def neighbor_correlations(self) -> Floats:
        return self._mean(BlockStates.neighbor_correlations)

    def _mean(self, quantity: Callable[[BlockStates], Floats]) -> Floats:
        rows, count, size = self.vectors.shape
        each = quantity(BlockStates([self.vectors.reshape(-1, size)], [tuple(range(size.bit_length() - 1))]))
        means: Floats = each.reshape(rows, count, *each.shape[1:]).mean(axis=1)
        return means
