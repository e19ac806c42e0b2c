"""Encoders that entangle neighbouring features, or all pairs of them."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from itertools import combinations, pairwise
from math import pi, sqrt
from typing import Literal

import numpy as np

from qknn_core.circuit import Circuit, Slot, gate
from qknn_core.circuit.arrays import Floats
from qknn_core.errors import InputError
from qknn_core.interfaces import Comparison
from qknn_encoders.rotations import PhaseEncoder
from qknn_encoders.spans import Span, SpanEncoder

Entanglement = Literal["full", "linear", "circular"]
_MOST_FULLY_ENTANGLED = 200


def _pairs(n_qubits: int, entanglement: Entanglement) -> list[tuple[int, int]]:
    if entanglement != "full":
        closing = [(n_qubits - 1, 0)] if entanglement == "circular" and n_qubits > 2 else []
        return [*closing, *pairwise(range(n_qubits))]
    if n_qubits > _MOST_FULLY_ENTANGLED:
        raise InputError(
            f"Entangling all pairs of {n_qubits} qubits is past the limit of {_MOST_FULLY_ENTANGLED}. "
            "Use entanglement=linear, or keep fewer features."
        )
    return list(combinations(range(n_qubits), 2))


def _products(values: Floats, entanglement: Entanglement) -> Floats:
    first, second = np.array(_pairs(values.shape[1], entanglement), dtype=np.intp).reshape(-1, 2).T
    products: Floats = values[:, first] * values[:, second]
    return products


@dataclass
class IsingXYEncoder(PhaseEncoder):
    """`phase`, then exp(-i t/2 (XX + YY)) and CNOT along the chain of qubits.

    With `coupling=fixed`, t is `theta`, and noiseless fidelities equal those of `phase`.
    With `coupling=data`, t is pi times the product of the two features, and shrinks with a fitted span.
    """

    name = "ising_xy"
    coupling: Literal["fixed", "data"] = "fixed"
    theta: float = pi / 4

    def circuit(self, n_features: int) -> Circuit:
        chain, strength = _pairs(n_features, "linear"), self._strength(self._span)
        couplings = [
            gate(
                "xy",
                *pair,
                angle=Slot(n_features + link, strength) if self.coupling == "data" else self.theta,
            )
            for link, pair in enumerate(chain)
        ]
        phases = super().circuit(n_features).operations
        return Circuit(n_features, [*phases, *couplings, *(gate("cx", *pair) for pair in chain)])

    def angles(self, X: Floats) -> Floats:
        return np.hstack([X, _products(X, "linear")]) if self.coupling == "data" else X

    def _strength(self, span: float) -> float:
        return pi * (span / pi) ** 2 if self.span == "auto" else pi

    def _rotations(self, X: Floats, span: float) -> Floats:
        if self.coupling == "fixed":
            return span * X
        # XX + YY is two rotations, whose squared angles add.
        return np.hstack([span * X, sqrt(2) * self._strength(span) * _products(X, "linear")])


@dataclass
class _DiagonalLayers(SpanEncoder):
    """`reps` times: H on every qubit, RZ on every qubit, and RZZ on chosen pairs."""

    reps: int
    entanglement: Entanglement
    span: Span

    def validate(self) -> None:
        super().validate()
        self.require(1 <= self.reps <= 100, "reps", "from 1 to 100")

    @abstractmethod
    def _layer_angles(self, X: Floats, span: float) -> Floats:
        """The angle of each RZ, and then of each RZZ."""

    def angles(self, X: Floats) -> Floats:
        return self._layer_angles(X, self._span)

    def _rotations(self, X: Floats, span: float) -> Floats:
        # Every second layer finds the qubits near |0>, which its gates hardly move.
        return sqrt((self.reps + 1) // 2) * self._layer_angles(X, span)

    def circuit(self, n_features: int) -> Circuit:
        pairs = _pairs(n_features, self.entanglement)
        layer = [
            *(gate("h", qubit) for qubit in range(n_features)),
            *(gate("rz", qubit, angle=Slot(qubit)) for qubit in range(n_features)),
            *(gate("rzz", *pair, angle=Slot(n_features + link)) for link, pair in enumerate(pairs)),
        ]
        return Circuit(n_features, layer * self.reps)


@dataclass
class ZZEncoder(_DiagonalLayers):
    """Qiskit's `zz_feature_map` on span x."""

    name = "zz"
    reps: int = 2
    entanglement: Entanglement = "full"
    span: Span = "auto"
    fixed_span = 1.0
    # An RZZ turns by about 2 pi for each unit of either of its two values.
    arc = 1 / 4

    def _layer_angles(self, X: Floats, span: float) -> Floats:
        values = span * X
        return 2 * np.hstack([values, _products(pi - values, self.entanglement)])


@dataclass
class IQPEncoder(_DiagonalLayers):
    """PennyLane's `IQPEmbedding` on span (x - 1/2)."""

    name = "iqp"
    reps: int = 1
    entanglement: Entanglement = "full"
    span: Span = "auto"
    # The product of two centred values then ranges over pi.
    arc = sqrt(2 * pi)

    def _layer_angles(self, X: Floats, span: float) -> Floats:
        values = span * (X - 0.5)
        return np.hstack([values, _products(values, self.entanglement)])

    def widen(self, comparison: Comparison) -> float:
        # Values are centred on 1/2, so a smaller scale does not undo a wider span.
        return 1.0
