"""Pauli expectations of single qubits and neighbouring pairs, from a fixed number of circuits a row."""

from __future__ import annotations

from itertools import pairwise, product

import numpy as np

from qknn_core.circuit import Circuit, Slot, gate, independent_parts
from qknn_core.circuit.arrays import Floats
from qknn_core.interfaces.measurement import ClosedForm, Measurement
from qknn_core.interfaces.rows import Rows
from qknn_core.numerics.outcomes import Observable
from qknn_core.numerics.states import States

_Z = (1, -1)
# RZ then RY by these angles turn X, Y and Z into Z.
_BASIS_TURNS = np.pi / 2 * np.array([[0, -1], [-1, -1], [0, 0]])


def is_product(rows: Rows) -> bool:
    """Whether the encoder leaves every qubit unentangled."""
    return all(len(part.qubits) == 1 for part in independent_parts(rows.encoding))


def in_bases(rows: Rows, order: int = 1) -> Circuit:
    """The rows' preparation, read in one basis or, for order 2, in one on even qubits and one on odd."""
    prepare = rows.preparation
    turns = (
        gate(axis, qubit, angle=Slot(prepare.n_columns + 2 * (place % order) + column))
        for place, qubit in enumerate(prepare.measured)
        for column, axis in enumerate(("rz", "ry"))
    )
    return Circuit(prepare.n_qubits, [*prepare.operations, *turns], prepare.measured)


def pauli_names(n_qubits: int, order: int) -> list[str]:
    """The columns of `pauli_expectations`, such as "Y0" and "Z0 X1"."""
    groups = [(qubit,) for qubit in range(n_qubits)] + _links(n_qubits, order)
    return [
        " ".join(f"{axis}{qubit}" for axis, qubit in zip(axes, group, strict=True))
        for group in groups
        for axes in product("XYZ", repeat=len(group))
    ]


def pauli_expectations(rows: Rows, shots: int | None, order: int = 1, mitigate: bool = False) -> Measurement:
    """Each row's 3 expectations on every qubit and then, for order 2, its 9 on every neighbouring pair."""
    n_qubits = rows.encoding.n_qubits
    order, links = min(order, n_qubits), _links(n_qubits, order)
    settings = np.array([np.concatenate(turns) for turns in product(_BASIS_TURNS, repeat=order)])
    singles: list[Observable] = [{(bit,): _Z} for bit in range(n_qubits)]
    doubles: list[Observable] = [{(a,): _Z, (b,): _Z} for a, b in links]

    def gather(means: Floats) -> Floats:
        # The axes are row, observable, the even qubits' basis, and for order 2 the odd qubits'.
        means = np.moveaxis(means.reshape(len(rows), *(3,) * order, -1), -1, 1)
        if order == 1:
            return _side_by_side(means)
        ones, twos = means[:, :n_qubits].copy(), means[:, n_qubits:].copy()
        for each in (ones, twos):
            each[:, 1::2] = each[:, 1::2].mT
        return _side_by_side(ones.mean(axis=3), twos)

    def exact(states: States) -> Floats:
        return _side_by_side(states.bloch_vectors(), *([states.neighbor_correlations()] if links else []))

    return Measurement(
        circuit=lambda: in_bases(rows, order),
        tables=lambda: [
            np.hstack([rows.table.repeat(len(settings), axis=0), np.tile(settings, (len(rows), 1))])
        ],
        count=len(settings) * len(rows),
        observables=singles + doubles,
        shots=shots,
        gather=gather,
        closed_form=ClosedForm(
            lambda simulation: [simulation.per_row(rows, exact)], _Z, not links and is_product(rows)
        ),
        mitigate=mitigate,
    )


def _links(n_qubits: int, order: int) -> list[tuple[int, ...]]:
    return list(pairwise(range(n_qubits))) if order == 2 else []


def _side_by_side(*parts: Floats) -> Floats:
    return np.hstack([part.reshape(len(part), -1) for part in parts])
