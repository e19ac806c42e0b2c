"""Quantum states as real features, for the classical baselines."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin

from qknn_core.circuit.arrays import Complexes, Floats, squared_modulus
from qknn_core.estimators.state_rows import state_rows

_LONGEST_SPELT_OUT = 32
_MOST_LANDMARKS = 2048


class DensityFeatures(TransformerMixin, BaseEstimator):
    """Coordinates of each state's density matrix, in which a squared distance is 2 (1 - fidelity).

    Real and imaginary parts would handicap a baseline, since they change with a global phase. Beyond five
    qubits the coordinates are those within the span of the training rows' matrices, of at most 2,048 of them.
    """

    def fit(self, X: Any, y: object = None) -> Self:
        """Find the basis."""
        states, self.basis_ = _unit(X), None
        if states.shape[1] > _LONGEST_SPELT_OUT:
            self.landmarks_ = states[:: -(-len(states) // _MOST_LANDMARKS)]
            values, vectors = np.linalg.eigh(self._fidelities(self.landmarks_))
            kept = values > 1e-12 * values[-1]
            self.basis_ = vectors[:, kept] / np.sqrt(values[kept])
        return self

    def transform(self, X: Any) -> Floats:
        """The coordinates, one row for each state."""
        states = _unit(X)
        if self.basis_ is not None:
            projected: Floats = self._fidelities(states) @ self.basis_
            return projected
        densities = np.einsum("ri,rj->rij", states, states.conj()).reshape(len(states), -1)
        # One part is symmetric and the other antisymmetric, so their sum loses nothing.
        entries: Floats = densities.real + densities.imag
        return entries

    def _fidelities(self, states: Complexes) -> Floats:
        return squared_modulus(states @ self.landmarks_.conj().T)


def _unit(X: Any) -> Complexes:
    states = state_rows(X)
    unit: Complexes = states / np.linalg.norm(states, axis=1, keepdims=True)
    return unit
