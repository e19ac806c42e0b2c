"""All Euclidean distances from one Hadamard test, by the method of Zardini, Blanzieri and Pastorello."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from qknn_core.circuit import Circuit, gate
from qknn_core.circuit.arrays import Floats
from qknn_core.circuit.preparation import size_angles
from qknn_core.interfaces import Simulation
from qknn_search.superposed.addressed import AddressedTest, real_amplitudes

_GAIN = 2 / np.sqrt(3)  # the largest at which rows of length up to 1/2 fit in unit vectors

_real_amplitudes = lru_cache(maxsize=4)(real_amplitudes)


@dataclass(frozen=True)
class EuclideanTest(AddressedTest):
    """The query x and reference v become unit vectors whose product is s = (4/3) (|v|^2 - 2 v.x).

    The state is |0>|j>|V_j> + |1>|j>|X_j>, summed over the addresses j.
    """

    pseudocounts: float

    @property
    def n_angles(self) -> int:
        return 1 << self._n_qubits

    @property
    def has_closed_form(self) -> bool:
        # Noise would strike the address too.
        return not self.pairs.queries.preparation.noisy and not self._frozen

    def circuit(self) -> Circuit:
        state, add_noise = _real_amplitudes(self._n_qubits), self.pairs.queries.add_noise
        state = add_noise(state) if add_noise else state
        return Circuit(state.n_qubits, [*state.operations, gate("h", 0)], range(1 + self.address_bits))

    def table(self) -> Floats:
        queries, references, scales = self._centred
        v = references[self.pairs.reference_indices] * (_GAIN / scales[..., None])
        x = np.broadcast_to((queries * (_GAIN / scales))[:, None], v.shape)
        length = np.linalg.norm(v, axis=2, keepdims=True)
        vectors = np.zeros((len(v), 2, 2**self.address_bits, 2**self._feature_bits))
        used = 2 * v.shape[2] + 1
        for side, (copy, filler) in enumerate([(v, used + 1), (-x, used)]):
            own = vectors[:, side, : v.shape[1]]
            own[..., :used] = np.concatenate([copy, copy, length], axis=2)
            own[..., filler] = np.sqrt((1 - np.square(own).sum(axis=2)).clip(0))
        # Adding zero turns -0.0 into 0.0, which the angles would tell apart.
        angles = size_angles(vectors.reshape(len(v), -1) + 0.0)
        return self.pairs.lab.with_frozen_errors(_real_amplitudes(self._n_qubits), angles)

    def signals(self, simulation: Simulation) -> Floats:
        x, v, scales = self._centred
        signals: Floats = self.pairs.chosen(np.square(v).sum(axis=1) - 2 * x @ v.T) * (_GAIN / scales) ** 2
        return signals

    def distances(self, zeros: Floats, ones: Floats) -> Floats:
        (queries, _, scales), outcomes = self._centred, 2 * self.pairs.shape[1]
        added = self.pseudocounts / self.pairs.shots if self.pairs.shots else 0
        from_zeros, from_ones = (outcomes * (each + added) / (1 + outcomes * added) for each in (zeros, ones))
        own = np.square(queries / scales).sum(axis=1, keepdims=True)
        squares = np.stack([from_zeros - 1, 1 - from_ones]) / _GAIN**2 + own
        distances: Floats = scales * np.sqrt(np.where(squares < 1e-13, 0, squares.clip(max=1))).mean(axis=0)
        return distances

    @cached_property
    def _centred(self) -> tuple[Floats, Floats, Floats]:
        """Queries and references about the references' midrange, and each query's unit of length.

        All features share the unit, which keeps the geometry. It grows for a query outside the range.
        """
        queries, references = self.pairs.queries.features, self.pairs.references.features
        low, high = references.min(axis=0), references.max(axis=0)
        queries, references = queries - (low + high) / 2, references - (low + high) / 2
        diagonal = np.linalg.norm(high - low) or 1.0
        return queries, references, np.maximum(diagonal, 2 * np.linalg.norm(queries, axis=1, keepdims=True))

    @property
    def _frozen(self) -> bool:
        return self.pairs.queries.preparation.n_columns > self.pairs.queries.encoding.n_columns

    @property
    def _feature_bits(self) -> int:
        return int(2 * self.pairs.queries.features.shape[1] + 2).bit_length()

    @property
    def _n_qubits(self) -> int:
        return 1 + self.address_bits + self._feature_bits
