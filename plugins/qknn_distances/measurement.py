"""What the distances share: two registers side by side, and the measurement of a test on pairs."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from qknn_core.circuit import Circuit, Operation
from qknn_core.circuit.arrays import Floats
from qknn_core.interfaces import ClosedForm, Distance, Lab, Measurement, Observable, Pairs, Rows, Simulation

Z = (1, -1)
IS_ZERO = (1, 0)
IS_ONE = (0, 1)
EVENT = (1, 0)
"""The values of an observable that says whether something happened."""


class Registers(NamedTuple):
    """Two rows prepared next to each other, after `first` qubits that are left free."""

    n_qubits: int
    operations: list[Operation]
    matched: list[tuple[int, int]]  # each data qubit of the query, with that of the reference

    @classmethod
    def of(cls, preparation: Circuit, first: int = 0) -> Registers:
        """Two copies of `preparation`, the second reading the columns after the first's."""
        width = preparation.n_qubits
        left, right = range(first, first + width), range(first + width, first + 2 * width)
        operations = [*preparation.moved(left), *preparation.moved(right, preparation.n_columns)]
        return cls(right.stop, operations, [(left[q], right[q]) for q in preparation.measured])


@dataclass
class MeasuredDistance(Distance):
    """A distance read from measured bits. `mitigate` undoes readout error, using calibration circuits."""

    mitigate: bool = False

    def summed(self, pairs: Pairs, observables: Sequence[Observable], form: ClosedForm | None) -> Measurement:
        """The sum of the observables' means in this distance's circuit, for each pair."""
        return Measurement(
            circuit=lambda: self.circuit(pairs.queries),
            tables=pairs.tables,
            count=pairs.shape[0] * pairs.shape[1],
            observables=observables,
            shots=pairs.shots,
            gather=lambda means: means.sum(axis=1).reshape(pairs.shape),
            closed_form=form,
            mitigate=self.mitigate,
            per_query=pairs.shape[1],
        )


def bloch_vectors(simulation: Simulation, rows: Rows) -> Floats:
    """The exact Bloch vectors of simulated states, shape (rows, qubits, 3)."""
    return simulation.per_row(rows, lambda states: states.bloch_vectors())


def overlaps_of(pairs: Pairs) -> ClosedForm:
    """The closed form of a test whose mean is the overlap of each pair."""
    return ClosedForm(lambda simulation: [pairs.chosen(simulation.overlaps(pairs.queries, pairs.references))])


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
