"""Gate-by-gate simulation: the reference that every fast path is tested against.

A batch of states is a tensor with one axis of length 2 for each qubit, and the rows along the last axis.
A density matrix has its qubits' ket axes first, then their bra axes.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import product

import numpy as np

from qknn_core.circuit import Channel, Circuit, Operation
from qknn_core.circuit.arrays import Complexes, Floats


def simulate(circuit: Circuit, table: Floats) -> Complexes:
    """State vectors (rows, 2^n), or density matrices (rows, 2^n, 2^n) if the circuit is noisy."""
    tensor = ground_state(circuit.n_qubits * (2 if circuit.noisy else 1), len(table))
    for operation in circuit.operations:
        evolve(tensor, operation, table, density=circuit.noisy)
    return rows_first(tensor, density=circuit.noisy)


def ground_state(n_axes: int, rows: int) -> Complexes:
    """|0...0> for each row."""
    tensor = np.zeros((2,) * n_axes + (rows,), dtype=complex)
    tensor[(0,) * n_axes] = 1
    return tensor


def rows_first(tensor: Complexes, *, density: bool) -> Complexes:
    """A batch tensor as state vectors (rows, 2^n) or density matrices (rows, 2^n, 2^n)."""
    sides = 2 if density else 1
    return np.moveaxis(tensor.reshape((2 ** ((tensor.ndim - 1) // sides),) * sides + (-1,)), -1, 0)


def evolve(tensor: Complexes, operation: Operation, table: Floats, *, density: bool = False) -> None:
    """Apply one operation in place."""
    bra = (tensor.ndim - 1) // 2
    if isinstance(operation, Channel):
        multiply(tensor, operation.superoperator, (operation.qubit, bra + operation.qubit))
        return
    matrix = operation.matrix(table)
    multiply(tensor, matrix, operation.targets, operation.controls)
    if density:
        multiply(
            tensor, matrix.conj(), [bra + q for q in operation.targets], [bra + q for q in operation.controls]
        )


def multiply(
    tensor: Complexes, matrix: Complexes, targets: Sequence[int], controls: Sequence[int] = ()
) -> None:
    """Apply a matrix, or one for each row, to the `targets` axes in place, where `controls` are all 1."""
    parts = []
    for bits in product((0, 1), repeat=len(targets)):
        fixed = dict.fromkeys(controls, 1) | dict(zip(targets, bits, strict=True))
        parts.append(tensor[tuple(fixed.get(axis, slice(None)) for axis in range(tensor.ndim))])
    entries = np.ascontiguousarray(matrix.reshape(-1, *matrix.shape[-2:]).transpose(1, 2, 0))
    needed = np.any(entries, axis=2)
    changed = np.any(entries != np.eye(len(parts))[..., None], axis=(1, 2))
    updated = []
    for row in np.flatnonzero(changed):
        first, *others = np.flatnonzero(needed[row]).tolist() or [0]
        total = parts[first] * entries[row, first]
        for column in others:
            total += parts[column] * entries[row, column]
        updated.append((parts[row], total))
    for part, total in updated:
        part[...] = total
