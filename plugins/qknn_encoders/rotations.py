"""Encoders that turn each qubit by one feature, giving product states."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from qknn_core.circuit import Circuit, Slot, gate
from qknn_core.circuit.arrays import Floats
from qknn_core.interfaces import Comparison
from qknn_encoders.spans import Span, SpanEncoder


@dataclass
class PhaseEncoder(SpanEncoder):
    """H, then RZ(span x), on one qubit per feature."""

    name = "phase"
    span: Span = "auto"

    def circuit(self, n_features: int) -> Circuit:
        turns = [gate("rz", qubit, angle=Slot(qubit, self._span)) for qubit in range(n_features)]
        return Circuit(n_features, [*(gate("h", qubit) for qubit in range(n_features)), *turns])

    def _rotations(self, X: Floats, span: float) -> Floats:
        return span * X


@dataclass
class AngleEncoder(SpanEncoder):
    """RY(span x) on one qubit per feature; with `bits`, x is rounded to that many bits first.

    With `bits`, the angles are words of a quantum memory, which count in fractions of pi. "auto" is then pi.
    """

    name = "angle"
    bits: int | None = None
    span: Span = "auto"

    def validate(self) -> None:
        super().validate()
        self.require(self.bits is None or 1 <= self.bits <= 32, "bits", "from 1 to 32, or none")

    def circuit(self, n_features: int) -> Circuit:
        turns = [gate("ry", qubit, angle=Slot(qubit, self._span)) for qubit in range(n_features)]
        return Circuit(n_features, turns)

    def angles(self, X: Floats) -> Floats:
        return X if self.bits is None else quantise(X, self.bits) / 2.0**self.bits

    def _rotations(self, X: Floats, span: float) -> Floats:
        return span * self.angles(X)

    def remedy(self, comparison: Comparison) -> str | None:
        if self.bits is None:
            return super().remedy(comparison)
        return "Leave out bits and the span, so that the span is fitted to the data"


def quantise(X: Floats, bits: int) -> Floats:
    """Map [0, 1] to the nearest of the integers 0 to 2^bits - 1."""
    levels: Floats = np.rint(X.clip(0, 1) * (2**bits - 1))
    return levels
