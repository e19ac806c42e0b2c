"""What the distances share: two registers side by side, and reading bits through readout error."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qknn_core.circuit import Circuit, Operation, independent_parts
from qknn_core.circuit.arrays import Floats
from qknn_core.errors import InputError
from qknn_core.interfaces import Distance, Lab, Observable, Pairs, Rows
from qknn_core.numerics.outcomes import on_each_bit

Z = (1, -1)
IS_ZERO = (1, 0)
IS_ONE = (0, 1)


class Registers(NamedTuple):
    """Two rows prepared next to each other, after `first` qubits that are left free."""

    n_qubits: int
    operations: list[Operation]
    matched: list[tuple[int, int]]  # each data qubit of the query, with that of the reference

    @classmethod
    def of(cls, preparation: Circuit, first: int = 0) -> Registers:
        width = preparation.n_qubits
        left, right = range(first, first + width), range(first + width, first + 2 * width)
        operations = [*preparation.moved(left), *preparation.moved(right, preparation.n_columns)]
        return cls(right.stop, operations, [(left[q], right[q]) for q in preparation.measured])


def is_product(rows: Rows) -> bool:
    return all(len(part.qubits) == 1 for part in independent_parts(rows.encoding))


def bloch_vectors(lab: Lab, rows: Rows) -> Floats:
    """The exact Bloch vectors of simulated states, shape (rows, qubits, 3)."""
    return lab.per_row(rows, lambda states: states.bloch_vectors())


@dataclass
class MeasuredDistance(Distance):
    """A distance read from measured bits. `mitigate` undoes readout error, using calibration circuits."""

    mitigate: bool = False

    def from_states(self, lab: Lab, shots: int | None) -> bool:
        """Whether simulated states alone give the result, with no readout error to apply or undo."""
        return lab.simulates(shots) and lab.confusion is None and not self.mitigate

    def mitigated(
        self, lab: Lab, circuit: Circuit, observables: Sequence[Observable]
    ) -> Sequence[Observable]:
        """Observables whose means over misread bits equal those of `observables` over the true bits."""
        if not self.mitigate:
            return observables
        confusions = lab.calibration(circuit)
        if np.any(np.abs(np.linalg.det(confusions)) < 0.05):
            raise InputError("A qubit reads almost the same for 0 and 1, so its readout cannot be mitigated.")
        undo = np.linalg.inv(confusions).mT
        return [
            {
                key: on_each_bit(np.asarray(f, dtype=float), list(undo[list(key)]))
                for key, f in observable.items()
            }
            for observable in observables
        ]

    def run_pairs(self, pairs: Pairs, observables: Sequence[Observable]) -> Floats:
        """Run this distance's circuit on each pair; shape (*pairs.shape, observables)."""
        circuit = self.circuit(pairs.queries)
        return pairs.expect(circuit, self.mitigated(pairs.lab, circuit, observables))

    def read_ancilla(
        self, lab: Lab, circuit: Callable[[], Circuit], means: Floats, shots: int | None
    ) -> Floats:
        """What a test's one measured qubit would give for <Z>, knowing its exact mean."""
        if shots is None and self.from_states(lab, shots):
            return means
        zeros = (1 + means) / 2
        if lab.confusion is not None:
            zeros = zeros * lab.confusion[0, 0] + (1 - zeros) * lab.confusion[1, 0]
        values = np.ravel(self.mitigated(lab, circuit(), [{(0,): Z}])[0][0,]) if self.mitigate else Z
        estimates: Floats = values[1] + (values[0] - values[1]) * lab.draw(zeros, shots)
        return estimates


def against_itself(lab: Lab, rows: Rows, shots: int | None) -> Pairs:
    return Pairs(lab, rows, rows, shots, np.arange(len(rows))[:, None])


def mean_purity(pairs: Pairs, n_terms: int) -> Floats:
    """The mean of each pair's surveyed purities, which are sums of `n_terms` measured values of +1 or -1.

    A reference's error would repeat for every query, so the share of the references' spread that shot noise
    explains is shrunk away (James-Stein). Under depolarizing noise that is all of it.
    """
    queries, references = pairs.queries.readings, pairs.references.readings
    assert queries is not None and references is not None
    if (shots := pairs.lab.shots) and len(references) > 3 and references.var() > 0:
        noise = np.mean(n_terms - references**2 / n_terms) / shots * (1 - 3 / len(references))
        references = references - np.clip(noise / references.var(), 0, 1) * (references - references.mean())
    means: Floats = (queries[:, None] + references[pairs.reference_indices]) / 2
    return means


def without_rounding(distances: Floats) -> Floats:
    """Zero what is zero but for rounding, so that equal rows tie on every simulator."""
    distances[np.abs(distances) < 1e-13] = 0
    return distances
