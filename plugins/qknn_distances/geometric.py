"""Classical geometry from amplitude states: a Hadamard test gives the signed cosine between two rows."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.spatial.distance import cdist

from qknn_core.circuit import Circuit, Gate, Slot, controlled, gate
from qknn_core.circuit.arrays import Floats
from qknn_core.interfaces import ClosedForm, Measurement, Neighbors, Pairs, Rows, Simulation
from qknn_distances.measurement import MeasuredDistance, bloch_vectors, without_rounding

# The ancilla reads 1 with chance (1 - cos) / 2, so this observable has the mean 2 - 2 cos.
_SQUARED_CHORD = (0, 4)


def _superposition(encoding: Circuit) -> Circuit:
    """|0>|query> + |1>|reference>, on the ancilla and then the data qubits.

    Both rows share one template, so only the gates that read the table need the ancilla.
    """
    gates = [gate("h", 0)]
    for step in encoding.gates:
        step = step.moved(range(1, encoding.n_qubits + 1))
        if not isinstance(step.angle, Slot):
            gates.append(step)
            continue
        a, b = step.angle, Slot(encoding.n_columns + step.angle.column, step.angle.scale)
        if step.label in ("ry", "rz"):
            flip = gate("cx", 0, *step.targets)
            gates += [*_turns(step, a / 2, b / 2), flip, *_turns(step, a / 2, -b / 2), flip]
        else:
            gates += [step, *controlled(_turns(step, -a, b), [0])]
    return Circuit(encoding.n_qubits + 1, gates)


def _turns(rotation: Gate, *angles: Slot) -> list[Gate]:
    return [replace(rotation, angle=angle) for angle in angles]


def _read_x(state: Circuit) -> Circuit:
    return Circuit(state.n_qubits, [*state.operations, gate("h", 0)], [0])


@lru_cache(maxsize=16)
def _beside_ground_state(encoding: Circuit) -> Circuit:
    """|0>|0...0> + |1>|row>, whose first branch fixes the global phase of the second."""
    shifted = (step.moved(range(1, encoding.n_qubits + 1)) for step in encoding.gates)
    return Circuit(encoding.n_qubits + 1, [gate("h", 0), *controlled(shifted, [0])])


def _directions(simulation: Simulation, rows: Rows) -> Floats:
    """The simulated amplitudes, signs included."""
    vectors = simulation.per_row(rows, lambda s: s.state_vectors(), _beside_ground_state(rows.encoding))
    return np.ascontiguousarray((vectors[:, vectors.shape[1] // 2 :] / vectors[:, :1]).real)


@lru_cache(maxsize=16)
def _ancilla_probes(add_noise: Callable[[Circuit], Circuit]) -> Rows:
    """The ancilla alone with its noise, as equal rows leave it and as opposite rows do."""
    turn, angles = Circuit(1, [gate("ry", 0, angle=Slot(0))]), np.array([[np.pi / 2], [-np.pi / 2]])
    return Rows(angles, turn, add_noise(turn), angles)


def _norms(rows: Rows) -> Floats:
    norms: Floats = np.linalg.norm(rows.features, axis=1)
    return norms


@dataclass
class _HadamardTest(MeasuredDistance):
    """Noise that follows encoding acts on the ancilla too, since it is part of the encoded state."""

    reads = "amplitudes"

    @abstractmethod
    def combine(self, squared_chords: Floats, query_norms: Floats, reference_norms: Floats) -> Floats:
        """The distance, from 2 - 2 cos(angle) and the two lengths."""

    def circuit(self, rows: Rows) -> Circuit:
        state = _superposition(rows.encoding)
        return _read_x(rows.add_noise(state) if rows.add_noise else state)

    def estimate(self, pairs: Pairs) -> Floats:
        reference_norms = _norms(pairs.references)[pairs.reference_indices]
        chords = without_rounding(pairs.lab.measure(self._squared_chords(pairs)))
        return without_rounding(self.combine(chords, _norms(pairs.queries)[:, None], reference_norms))

    def _squared_chords(self, pairs: Pairs) -> Measurement:
        queries = pairs.queries

        def chords(simulation: Simulation) -> list[Floats]:
            directions = (_directions(simulation, rows) for rows in (queries, pairs.references))
            ideal = pairs.chosen(cdist(*directions, "sqeuclidean"))
            if queries.add_noise is None or queries.noiseless is queries:
                return [ideal]
            # Noise on the data qubits follows their last gate, so only the ancilla's own is seen.
            equal, opposite = 2 - 2 * bloch_vectors(simulation, _ancilla_probes(queries.add_noise))[:, 0, 0]
            return [equal + (opposite - equal) * ideal / 4]

        def tables() -> Iterator[Floats]:
            state = _superposition(queries.encoding)
            return (pairs.lab.with_frozen_errors(state, t) for t in pairs.tables(queries.encoding.n_columns))

        # Frozen errors are drawn for each pair's joint state, which the rows' own states cannot give.
        frozen = queries.preparation.n_columns > queries.encoding.n_columns
        form = None if frozen else ClosedForm(chords, _SQUARED_CHORD)
        return replace(self.summed(pairs, [{(0,): _SQUARED_CHORD}], form), tables=tables)


@dataclass
class EuclideanDistance(_HadamardTest):
    """|x - y|, from the cosine and the two norms. Rows are centred first, which lowers shot noise."""

    name = "euclidean"
    euclidean = True

    def fit(self, X: Floats) -> None:
        self.mean_: Floats = X.mean(axis=0)

    def transform(self, X: Floats) -> Floats:
        return X - self.mean_

    def combine(self, squared_chords: Floats, query_norms: Floats, reference_norms: Floats) -> Floats:
        squares = (query_norms - reference_norms) ** 2 + query_norms * reference_norms * squared_chords
        # Mitigation can make an estimate negative. The sign is kept, so the order is too.
        distances: Floats = np.copysign(np.sqrt(np.abs(squares)), squares)
        return distances

    def exact_nearest(self, pairs: Pairs, k: int) -> Neighbors | None:
        def nearest(simulation: Simulation) -> Neighbors | None:
            a, b = (
                _directions(simulation, r) * _norms(r)[:, None] for r in (pairs.queries, pairs.references)
            )
            return pairs.lab.nearest_points(a, b, k)

        noiseless = pairs.queries.noiseless is pairs.queries
        return pairs.lab.exactly(self._squared_chords(pairs), nearest) if noiseless else None


@dataclass
class MahalanobisDistance(EuclideanDistance):
    """`euclidean` after whitening by the training rows' covariance, less any direction without variance."""

    name = "mahalanobis"

    def fit(self, X: Floats) -> None:
        super().fit(X)
        centred = X - self.mean_
        # Standardising first keeps features of very different sizes from passing for collinear ones.
        spreads = np.where(np.ptp(X, axis=0) > 0, centred.std(axis=0), np.inf)
        standard = centred / spreads
        variances, axes = np.linalg.eigh(standard.T @ standard / max(1, len(X) - 1))
        kept = variances > 1e-12 * variances.max()
        self.whitening_: Floats = axes / np.sqrt(np.where(kept, variances, np.inf)) / spreads[:, None]

    def transform(self, X: Floats) -> Floats:
        return super().transform(X) @ self.whitening_


@dataclass
class PolarDistance(_HadamardTest):
    """`weight` times the angle between two rows, plus 1 - `weight` times the difference of their norms."""

    name = "polar"
    weight: float = 0.5

    def validate(self) -> None:
        self.require(0 <= self.weight <= 1, "weight", "from 0 to 1")

    def combine(self, squared_chords: Floats, query_norms: Floats, reference_norms: Floats) -> Floats:
        angles = 2 * np.arcsin(np.sqrt(squared_chords.clip(0, 4)) / 2)
        angles[query_norms * reference_norms == 0] = 0  # a row of zeros has no direction
        distances: Floats = self.weight * angles + (1 - self.weight) * np.abs(query_norms - reference_norms)
        return distances
