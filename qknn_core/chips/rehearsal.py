"""Simulate a chip's own gates with its own errors, one connected piece at a time.

Every error acts where its gate does, so nothing is lost by taking the pieces apart. A state is held as its
real coefficients on the Pauli strings, on which depolarizing noise is a plain factor.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from qknn_core.circuit import PAULIS
from qknn_core.circuit.arrays import Bits, Complexes, Floats, slices
from qknn_core.circuit.structure import connected_groups
from qknn_core.errors import TooWideError
from qknn_core.interfaces.chip import Chip
from qknn_core.numerics.bits import sample_bits
from qknn_core.numerics.outcomes import on_each_bit

WIDEST_PIECE = 11
_VALUES_PER_BATCH = 2**20
_SINGLE = np.array(list(PAULIS.values()))
_STRINGS = {2: _SINGLE, 4: np.array([np.kron(a, b) for a in _SINGLE for b in _SINGLE])}


class NativeGate(NamedTuple):
    """A unitary on one or two of the chip's qubits, or one for each row. A `virtual` gate has no error."""

    qubits: tuple[int, ...]
    matrix: Complexes
    virtual: bool = False


def rehearse(
    chip: Chip,
    gates: Sequence[NativeGate],
    measured: Sequence[int],
    shape: tuple[int, int],
    rng: np.random.Generator,
) -> Bits:
    """The bits for `shape`, which is (rows, shots), with depolarizing gates and faulty readout."""
    pieces = connected_groups(max(chip.readout) + 1, (step.qubits for step in gates))
    if (widest := max(map(len, pieces))) > WIDEST_PIECE:
        raise TooWideError.needing(widest, WIDEST_PIECE, "a rehearsal with the chip's errors")
    piece_of = {qubit: piece for piece in pieces for qubit in piece}
    gates_of: dict[tuple[int, ...], list[NativeGate]] = {piece_of[qubit]: [] for qubit in measured}
    for step in gates:
        gates_of.get(piece_of[step.qubits[0]], []).append(step)
    bits = np.empty((*shape, len(measured)), dtype=np.uint8)
    for piece, own in gates_of.items():
        read = [qubit for qubit in piece if qubit in measured]
        for rows in slices(shape[0], _VALUES_PER_BATCH // max(4 ** len(piece), shape[1])):
            chances = _read(chip, _evolved(chip, piece, own, rows), piece, read)
            bits[rows, :, [*map(measured.index, read)]] = sample_bits(chances, shape[1], rng)
    return bits


def _evolved(chip: Chip, piece: Sequence[int], gates: Sequence[NativeGate], rows: slice) -> Floats:
    """The state, with an axis for the rows and then one for each qubit's I, X, Y and Z."""
    state = np.zeros((rows.stop - rows.start, *(4,) * len(piece)))
    state[:, *(slice(0, 4, 3),) * len(piece)] = 1
    # Depolarizing commutes with one-qubit gates, so a run of them is applied as one.
    runs: dict[int, tuple[Complexes, float]] = {}
    for qubits, matrices, virtual in gates:
        matrix = matrices[rows] if matrices.ndim == 3 else matrices
        if len(qubits) == 1:
            before, kept = runs.get(qubits[0], (PAULIS["i"], 1.0))
            runs[qubits[0]] = matrix @ before, kept * (1 if virtual else 1 - 2 * chip.gates[qubits[0]])
            continue
        for qubit in filter(runs.__contains__, qubits):
            state = _applied(state, [piece.index(qubit)], *runs.pop(qubit))
        kept = 1 - 4 / 3 * chip.couplers[qubits[0], qubits[1]]
        state = _applied(state, [*map(piece.index, qubits)], matrix, kept)
    for qubit, run in runs.items():
        state = _applied(state, [piece.index(qubit)], *run)
    return state


def _applied(state: Floats, qubits: Sequence[int], matrix: Complexes, kept: float) -> Floats:
    """The state after a unitary, and after noise that leaves the share `kept` of it on those qubits."""
    size = matrix.shape[-1]
    strings = _STRINGS[size].reshape(size**2, -1)
    both_sides = matrix[..., :, None, :, None] * matrix.conj()[..., None, :, None, :]
    change = np.einsum("pi,qj->ijqp", strings.conj(), strings).reshape(size**4, -1) / size
    transfer = (both_sides.reshape(-1, size**4) @ change).real.reshape(-1, size**2, size**2)
    transfer = transfer * np.where(np.arange(size**2), kept, 1)
    axes, last = [1 + qubit for qubit in qubits], range(-len(qubits), 0)
    moved = np.moveaxis(state, axes, last)
    turned = moved.reshape(len(transfer), -1, size**2) @ transfer
    result: Floats = np.moveaxis(turned.reshape(moved.shape), last, axes)
    return result


def _read(chip: Chip, state: Floats, piece: Sequence[int], read: Sequence[int]) -> Floats:
    """The distribution of what is read, from the coefficients of the strings of I and Z."""
    diagonal = state[:, *(slice(0, 4, 3) if qubit in read else 0 for qubit in piece)]
    signs = np.array([[1, 1], [1, -1]]) / 2
    readouts = [signs @ [[1 - up, up], [down, 1 - down]] for up, down in map(chip.readout.__getitem__, read)]
    return on_each_bit(diagonal.reshape(len(state), -1), readouts).clip(0)
