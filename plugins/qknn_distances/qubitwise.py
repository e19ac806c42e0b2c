"""Distances that add up over qubits, so that noise on one qubit cannot erase what the others hold."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from scipy.spatial.distance import cdist

from qknn_core.circuit import Circuit, gate
from qknn_core.circuit.arrays import Floats
from qknn_core.interfaces import ClosedForm, Lab, Measurement, Neighbors, Observable, Pairs, Rows, Simulation
from qknn_core.interfaces.tomography import in_bases, is_product, pauli_expectations
from qknn_distances.measurement import (
    EVENT,
    IS_ONE,
    MeasuredDistance,
    Registers,
    against_itself,
    bloch_vectors,
    mean_purity,
    overlaps_of,
    without_rounding,
)

_SINGLET = (0, 0, 0, 1)
_SWAP = (1, 1, 1, -1)


def _flat(vectors: Floats) -> Floats:
    return vectors.reshape(len(vectors), -1)


def _both_bloch_vectors(simulation: Simulation, pairs: Pairs) -> tuple[Floats, Floats]:
    return bloch_vectors(simulation, pairs.queries), bloch_vectors(simulation, pairs.references)


@dataclass
class BellTest(MeasuredDistance):
    """CNOT and H between matching qubits give every qubit's own overlap from one shallow circuit.

    The distance is the sum over qubits of half the squared Hilbert-Schmidt distance, for which each row is
    also measured against itself once.
    """

    name = "bell_test"
    whole_state = False
    squared = True
    surveys_for_kernel = False

    def circuit(self, rows: Rows) -> Circuit:
        registers = Registers.of(rows.preparation)
        turns = (step for a, b in registers.matched for step in (gate("cx", a, b), gate("h", a)))
        measured = (qubit for pair in registers.matched for qubit in pair)
        return Circuit(registers.n_qubits, [*registers.operations, *turns], measured)

    def survey(self, lab: Lab, rows: Rows, shots: int | None) -> Floats:
        def singlets(simulation: Simulation) -> list[Floats]:
            return [(1 - np.square(bloch_vectors(simulation, rows)).sum(axis=2)) / 4]

        test = self._singlets(against_itself(lab, rows, shots))
        form = ClosedForm(singlets, EVENT, is_product(rows))
        purities: Floats = (1 - 2 * lab.measure(replace(test, gather=np.asarray, closed_form=form))).sum(
            axis=1
        )
        return purities

    def estimate(self, pairs: Pairs) -> Floats:
        # The difference of Bloch vectors keeps digits that purity less overlap would cancel.
        if (vectors := self._exact_vectors(pairs)) is not None:
            return without_rounding(pairs.chosen(cdist(*vectors, "sqeuclidean")) / 4)
        n_qubits = pairs.queries.encoding.n_qubits
        overlaps = n_qubits - 2 * pairs.lab.measure(self._singlets(pairs))
        return without_rounding(mean_purity(pairs, n_qubits) - overlaps)

    def fidelities(self, pairs: Pairs) -> Floats:
        swap: Observable = {(2 * q, 2 * q + 1): _SWAP for q in range(pairs.queries.encoding.n_qubits)}
        return pairs.lab.measure(self.summed(pairs, [swap], overlaps_of(pairs)))

    def exact_nearest(self, pairs: Pairs, k: int) -> Neighbors | None:
        vectors = self._exact_vectors(pairs)
        found = vectors and pairs.lab.nearest_points(*vectors, k)
        return found and Neighbors(without_rounding(found.distances**2 / 4), found.indices)

    def _exact_vectors(self, pairs: Pairs) -> tuple[Floats, Floats] | None:
        vectors = pairs.lab.exactly(self._singlets(pairs), lambda s: _both_bloch_vectors(s, pairs))
        return vectors and (_flat(vectors[0]), _flat(vectors[1]))

    def _singlets(self, pairs: Pairs) -> Measurement:
        """How many of the matching qubits are found in the singlet state."""
        qubits = range(pairs.queries.encoding.n_qubits)

        def chances(simulation: Simulation) -> Iterator[Floats]:
            a, b = _both_bloch_vectors(simulation, pairs)
            return (pairs.chosen((1 - a[:, q] @ b[:, q].T) / 4) for q in qubits)

        form = ClosedForm(chances, EVENT, is_product(pairs.queries))
        return self.summed(pairs, [{(2 * q, 2 * q + 1): _SINGLET} for q in qubits], form)


@dataclass
class BlochDistance(MeasuredDistance):
    """The Euclidean distance between the qubits' Bloch vectors. Each row is measured once in X, Y and Z.

    As a kernel it gives the fidelity of product states. On entangled ones, or with a number for `gamma`, it
    gives the projected kernel: exp(-gamma times the summed squared Frobenius distances of the qubits).
    """

    name = "bloch"
    whole_state = False
    pairwise = False
    gamma: float | Literal["auto"] = "auto"

    def validate(self) -> None:
        self.require(self.gamma == "auto" or 0 < self.gamma < np.inf, "gamma", "above 0, or 'auto'")

    def circuit(self, rows: Rows) -> Circuit:
        return in_bases(rows)

    def survey(self, lab: Lab, rows: Rows, shots: int | None) -> Floats:
        return lab.measure(pauli_expectations(rows, shots, mitigate=self.mitigate))

    def estimate(self, pairs: Pairs) -> Floats:
        return without_rounding(pairs.chosen(cdist(*_readings(pairs))))

    def fit_kernel(self, rows: Rows) -> None:
        self.gamma_ = self._bandwidth(rows)

    def fidelities(self, pairs: Pairs) -> Floats:
        if gamma := getattr(self, "gamma_", None) or self._bandwidth(pairs.references):
            return np.exp(-gamma / 2 * pairs.chosen(cdist(*_readings(pairs), "sqeuclidean")))
        a, b = (vectors.reshape(len(vectors), -1, 3) for vectors in _readings(pairs))
        product = np.ones((len(a), len(b)))
        for qubit in range(a.shape[1]):
            product *= (1 + a[:, qubit] @ b[:, qubit].T) / 2
        return pairs.chosen(product)

    def exact_nearest(self, pairs: Pairs, k: int) -> Neighbors | None:
        return pairs.lab.nearest_points(*_readings(pairs), k)

    def _bandwidth(self, rows: Rows) -> float | None:
        """The projected kernel's gamma, or None where the kernel is the fidelity."""
        if self.gamma != "auto":
            return self.gamma
        if is_product(rows):
            return None
        assert rows.readings is not None
        # The summed variance is the mean pair's squared distance, which gets the usual exponent of 2.
        spread = float(rows.readings.var(axis=0).sum())
        return 2 / spread if spread > 1e-20 else 1.0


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
        return pairs.lab.measure(self._differing(pairs)).round(11)

    def exact_nearest(self, pairs: Pairs, k: int) -> Neighbors | None:
        if pairs.queries.preparation.noisy:
            return None
        heights = pairs.lab.exactly(self._differing(pairs), lambda simulation: _heights(simulation, pairs))
        found = heights and pairs.lab.nearest_points(heights[0] / 2, heights[1] / 2, k)
        return found and Neighbors(np.square(found.distances).round(11), found.indices)

    def _differing(self, pairs: Pairs) -> Measurement:
        qubits = range(pairs.queries.encoding.n_qubits)

        def chances(simulation: Simulation) -> Iterator[Floats]:
            a, b = _heights(simulation, pairs)
            # Only shots need each qubit apart; one matrix product gives the exact sum.
            for some in [slice(None)] if pairs.shots is None else [slice(q, q + 1) for q in qubits]:
                yield pairs.chosen((a[:, some].shape[1] - a[:, some] @ b[:, some].T) / 2)

        form = ClosedForm(chances, EVENT, is_product(pairs.queries))
        return self.summed(pairs, [{(bit,): IS_ONE} for bit in qubits], form)


def _heights(simulation: Simulation, pairs: Pairs) -> tuple[Floats, Floats]:
    """Each qubit's <Z>, for the queries and for the references."""
    queries, references = _both_bloch_vectors(simulation, pairs)
    return queries[:, :, 2], references[:, :, 2]
