"""The fidelities of all pairs of rows, and their adjoint gradient with respect to each row's own angles."""

from __future__ import annotations

import numpy as np

from qknn_core.circuit import Circuit, Slot, independent_parts
from qknn_core.circuit.arrays import Array, Complexes, Floats, slices
from qknn_core.interfaces.gradients import PullBack
from qknn_native import fusion, plain, product

_MOST_AMPLITUDES = 2**23
_MOST_UPDATES = 2**27  # amplitudes times gates, in one pass
_MOST_PAIR_TERMS = 2**26
_FEWEST_ROWS = 32


def capacity(circuit: Circuit) -> int:
    """How many rows make one pass of bounded work, or 0 if even a few states would not fit in memory."""
    parts = [part.circuit for part in independent_parts(circuit)]
    in_memory = _MOST_AMPLITUDES // sum(2**part.n_qubits for part in parts)
    updates = sum(len(part.gates) << part.n_qubits for part in parts)
    in_time = min(_MOST_UPDATES // updates, int((_MOST_PAIR_TERMS / len(parts)) ** 0.5))
    return min(in_memory, max(in_time, _FEWEST_ROWS)) if in_memory >= _FEWEST_ROWS else 0


def turn_rates(circuit: Circuit) -> Floats | None:
    layout = product.layout(circuit)
    if layout is None or layout.others or sorted(layout.columns) != list(range(circuit.n_columns)):
        return None
    return np.abs(layout.scales[np.argsort(layout.columns)])


def differentiate(circuit: Circuit, table: Floats) -> tuple[Floats, PullBack]:
    """A fidelity is a product over independent parts. A qubit on a great circle is a real unit vector."""
    layout = product.layout(circuit)
    arcs = list(zip(layout.columns, layout.scales, strict=True)) if layout else []
    parts = layout.others if layout else independent_parts(circuit)
    halves = [table[:, column] * (rate / 2) for column, rate in arcs]
    circles = [np.column_stack([np.cos(half), np.sin(half)]) for half in halves]
    states = [fusion.simulate(part.circuit, table[:, part.columns]) for part in parts]

    amplitudes: Array = np.ones((len(table), len(table)), complex if parts else float)
    for vectors in (*circles, *states):
        amplitudes *= _inner_products(vectors)
    fidelities: Floats = (amplitudes * amplitudes.conj()).real

    def pull_back(slopes: Floats) -> Floats:
        weighted, gradient = (slopes + slopes.T) * fidelities, np.zeros(table.shape)

        def cotangents(vectors: Array) -> Array:
            # Where a part's overlap is 0, so are the fidelity and its derivative.
            inner = _inner_products(vectors)
            pulled: Array = np.divide(weighted, inner, out=inner, where=inner != 0) @ vectors
            return pulled

        for (column, rate), vectors in zip(arcs, circles, strict=True):
            pulled = cotangents(vectors)
            gradient[:, column] += rate * (pulled[:, 1] * vectors[:, 0] - pulled[:, 0] * vectors[:, 1])
        for part, vectors in zip(parts, states, strict=True):
            pulled, angles = cotangents(vectors), table[:, part.columns]
            for rows in slices(len(table), max(4, 2**15 >> part.circuit.n_qubits)):
                gradient[rows, part.columns] += _backward(
                    part.circuit, angles[rows], vectors[rows], pulled[rows]
                )
        return gradient

    return fidelities, pull_back


def _inner_products(vectors: Array) -> Array:
    # A copy keeps NumPy from taking its routine for symmetric products, which is slow on narrow arrays.
    products: Array = vectors.conj() @ vectors.T.copy()
    return products


def _backward(circuit: Circuit, table: Floats, states: Complexes, cotangents: Complexes) -> Floats:
    """Undo the gates on both; each angle's derivative is Im <cotangent| generator |state> where it acts."""
    n_rows, gradient = len(table), np.zeros(table.shape)
    both = np.stack([states.T, cotangents.T], axis=1).reshape((2,) * circuit.n_qubits + (2 * n_rows,))
    twice = np.vstack([table, table])
    first = next((place for place, step in enumerate(circuit.gates) if isinstance(step.angle, Slot)), None)
    for step in reversed(() if first is None else circuit.gates[first:]):
        if isinstance(step.angle, Slot):
            active = tuple(
                slice(1, 2) if q in step.controls else slice(None) for q in range(circuit.n_qubits)
            )
            turned = both[active][..., :n_rows].copy()
            plain.multiply(turned, step.kind.operator, step.targets)
            turned *= both[active][..., n_rows:].conj()
            gradient[:, step.angle.column] += step.angle.scale * turned.imag.reshape(-1, n_rows).sum(axis=0)
        plain.evolve(both, step.inverse(), twice)
    return gradient
