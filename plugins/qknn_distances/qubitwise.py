"""Distances that add up over qubits, so that noise on one qubit cannot erase what the others hold."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from qknn_core.circuit import Circuit, Slot, gate
from qknn_core.circuit.arrays import Floats
from qknn_core.errors import InputError
from qknn_core.interfaces import Lab, Neighbors, Observable, Pairs, Rows
from qknn_distances.measurement import (
    IS_ONE,
    MeasuredDistance,
    Registers,
    Z,
    against_itself,
    bloch_vectors,
    is_product,
    mean_purity,
    without_rounding,
)

_SINGLET = (0, 0, 0, 1)
_SWAP = (1, 1, 1, -1)
# RZ then RY by these angles turn X, Y and Z into Z.
_BASIS_TURNS = np.pi / 2 * np.array([[0, -1], [-1, -1], [0, 0]])


def _flat(vectors: Floats) -> Floats:
    return vectors.reshape(len(vectors), -1)


def _draw_per_qubit(pairs: Pairs, chances: Iterable[Floats]) -> Floats:
    """The summed frequencies of one event on each independent qubit, all from the same circuit."""
    total = np.zeros(pairs.shape)
    for qubit, chance in enumerate(chances):
        total += pairs.lab.draw(pairs.chosen(chance), pairs.shots, circuits=0 if qubit else None)
    return total


def _both_bloch_vectors(pairs: Pairs) -> tuple[Floats, Floats]:
    return bloch_vectors(pairs.lab, pairs.queries), bloch_vectors(pairs.lab, pairs.references)


@dataclass
class BellTest(MeasuredDistance):
    """CNOT and H between matching qubits give every qubit's own overlap from one shallow circuit.

    The distance is the sum over qubits of half the squared Hilbert-Schmidt distance, for which each row is
    also measured against itself once.
    """

    name = "bell_test"
    whole_state = False

    def circuit(self, rows: Rows) -> Circuit:
        registers = Registers.of(rows.preparation)
        turns = (step for a, b in registers.matched for step in (gate("cx", a, b), gate("h", a)))
        measured = (qubit for pair in registers.matched for qubit in pair)
        return Circuit(registers.n_qubits, [*registers.operations, *turns], measured)

    def survey(self, lab: Lab, rows: Rows, shots: int | None) -> Floats:
        if not self._from_vectors(lab, rows, shots):
            return self._summed_overlaps(against_itself(lab, rows, shots))[:, 0]
        singlets = (1 - np.square(bloch_vectors(lab, rows)).sum(axis=2)) / 4
        purities: Floats = (1 - 2 * lab.draw(singlets, shots, circuits=len(rows))).sum(axis=1)
        return purities

    def estimate(self, pairs: Pairs) -> Floats:
        if pairs.shots is None and self.from_states(pairs.lab, None):
            squares = pairs.chosen(cdist(*map(_flat, _both_bloch_vectors(pairs)), "sqeuclidean"))
            return without_rounding(squares / 4)
        return without_rounding(
            mean_purity(pairs, pairs.queries.encoding.n_qubits) - self._summed_overlaps(pairs)
        )

    def fidelities(self, pairs: Pairs) -> Floats:
        if self.from_states(pairs.lab, pairs.shots):
            exact = pairs.chosen(pairs.lab.overlaps(pairs.queries, pairs.references))
            return self.read_ancilla(pairs.lab, lambda: self.circuit(pairs.queries), exact, pairs.shots)
        swap: Observable = {(2 * q, 2 * q + 1): _SWAP for q in range(pairs.queries.encoding.n_qubits)}
        return self.run_pairs(pairs, [swap])[..., 0]

    def exact_nearest(self, pairs: Pairs, k: int) -> Neighbors | None:
        if pairs.shots is not None or not self.from_states(pairs.lab, None):
            return None
        queries, references = map(_flat, _both_bloch_vectors(pairs))
        found = pairs.lab.nearest_points(queries, references, k)
        return found and Neighbors(without_rounding(found.distances**2 / 4), found.indices)

    def _from_vectors(self, lab: Lab, rows: Rows, shots: int | None) -> bool:
        # Entangled qubits give correlated shots, which only the circuit itself can draw.
        return self.from_states(lab, shots) and (shots is None or is_product(rows))

    def _summed_overlaps(self, pairs: Pairs) -> Floats:
        n_qubits = pairs.queries.encoding.n_qubits
        if self._from_vectors(pairs.lab, pairs.queries, pairs.shots):
            a, b = _both_bloch_vectors(pairs)
            singlets = _draw_per_qubit(pairs, ((1 - a[:, q] @ b[:, q].T) / 4 for q in range(n_qubits)))
        else:
            singlets = self.run_pairs(pairs, [{(2 * q, 2 * q + 1): _SINGLET} for q in range(n_qubits)]).sum(2)
        return n_qubits - 2 * singlets


@dataclass
class BlochDistance(MeasuredDistance):
    """The Euclidean distance between the qubits' Bloch vectors. Each row is measured once in X, Y and Z."""

    name = "bloch"
    whole_state = False
    pairwise = False

    def circuit(self, rows: Rows) -> Circuit:
        prepare = rows.preparation
        turns = (
            gate(axis, qubit, angle=Slot(prepare.n_columns + column))
            for qubit in prepare.measured
            for column, axis in enumerate(("rz", "ry"))
        )
        return Circuit(prepare.n_qubits, [*prepare.operations, *turns], prepare.measured)

    def survey(self, lab: Lab, rows: Rows, shots: int | None) -> Floats:
        if self.from_states(lab, shots) and (shots is None or is_product(rows)):
            vectors = _flat(bloch_vectors(lab, rows))
            return vectors if shots is None else 2 * lab.draw((1 + vectors) / 2, shots, 3 * len(rows)) - 1
        circuit = self.circuit(rows)
        table = np.hstack([rows.table.repeat(3, axis=0), np.tile(_BASIS_TURNS, (len(rows), 1))])
        observables = self.mitigated(lab, circuit, [{(bit,): Z} for bit in range(len(circuit.measured))])
        return _flat(lab.expect(circuit, table, observables, shots).reshape(len(rows), 3, -1).mT)

    def estimate(self, pairs: Pairs) -> Floats:
        return without_rounding(pairs.chosen(cdist(*_readings(pairs))))

    def fidelities(self, pairs: Pairs) -> Floats:
        if not is_product(pairs.queries):
            raise InputError(
                "Bloch vectors give fidelities only for an encoder without entanglement. "
                "Use distance 'swap_test', 'inversion' or 'bell_test' with this one."
            )
        a, b = (vectors.reshape(len(vectors), -1, 3) for vectors in _readings(pairs))
        product = np.ones((len(a), len(b)))
        for qubit in range(a.shape[1]):
            product *= (1 + a[:, qubit] @ b[:, qubit].T) / 2
        return pairs.chosen(product)

    def exact_nearest(self, pairs: Pairs, k: int) -> Neighbors | None:
        return pairs.lab.nearest_points(*_readings(pairs), k)


def _readings(pairs: Pairs) -> tuple[Floats, Floats]:
    assert pairs.queries.readings is not None and pairs.references.readings is not None
    return pairs.queries.readings, pairs.references.readings


@dataclass
class HammingDistance(MeasuredDistance):
    """The number of bits that differ: a CNOT between matching qubits, then a count of the ones."""

    name = "hamming"
    whole_state = False
    reads = "bits"

    def circuit(self, rows: Rows) -> Circuit:
        registers = Registers.of(rows.preparation)
        compare = (gate("cx", *pair) for pair in registers.matched)
        return Circuit(
            registers.n_qubits, [*registers.operations, *compare], (b for _, b in registers.matched)
        )

    def estimate(self, pairs: Pairs) -> Floats:
        n_qubits = pairs.queries.encoding.n_qubits
        if not self.from_states(pairs.lab, pairs.shots) or not is_product(pairs.queries):
            ones: Floats = self.run_pairs(pairs, [{(bit,): IS_ONE} for bit in range(n_qubits)]).sum(axis=2)
            return ones.round(11)
        a, b = (vectors[:, :, 2] for vectors in _both_bloch_vectors(pairs))
        if pairs.shots is None:
            return pairs.chosen((n_qubits - a @ b.T) / 2).round(11)
        return _draw_per_qubit(pairs, ((1 - np.outer(a[:, q], b[:, q])) / 2 for q in range(n_qubits)))

    def exact_nearest(self, pairs: Pairs, k: int) -> Neighbors | None:
        if (
            pairs.shots is not None
            or not self.from_states(pairs.lab, None)
            or pairs.queries.preparation.noisy
        ):
            return None
        a, b = (vectors[:, :, 2] / 2 for vectors in _both_bloch_vectors(pairs))
        found = pairs.lab.nearest_points(a, b, k)
        return found and Neighbors(np.square(found.distances).round(11), found.indices)
