"""Encoders that keep features in a register's amplitudes or bits."""

from __future__ import annotations

from dataclasses import dataclass
from math import pi

import numpy as np

from qknn_core.circuit import Circuit, Gate, Slot, gate
from qknn_core.circuit.arrays import Floats
from qknn_core.interfaces import Comparison, Encoder, outcome_bits
from qknn_encoders.rotations import quantise


@dataclass
class AmplitudeEncoder(Encoder):
    """The normalised row, signs included, as the amplitudes of log2(features) qubits.

    Rows are padded with zeros to a power of two, and a row of zeros becomes |0...0>.
    Each qubit gets a multiplexed RY made of RY and CNOT (Möttönen et al. 2005).
    """

    name = "amplitude"
    stores = "amplitudes"

    def circuit(self, n_features: int) -> Circuit:
        gates: list[Gate] = []
        for qubit in range(_width(n_features)):
            branches = 2**qubit
            for step in range(branches):
                gates.append(gate("ry", qubit, angle=Slot(branches - 1 + step)))
                if changed := _gray(step) ^ _gray((step + 1) % branches):
                    gates.append(gate("cx", qubit - changed.bit_length(), qubit))
        return Circuit(_width(n_features), gates)

    def angles(self, X: Floats) -> Floats:
        # Adding zero turns -0.0 into 0.0, which arctan2 would tell apart.
        weights = np.pad(X, [(0, 0), (0, 2 ** _width(X.shape[1]) - X.shape[1])]) + 0.0
        columns: list[Floats] = []
        while weights.shape[1] > 1:
            left, right = weights[:, ::2], weights[:, 1::2]
            columns.insert(0, _multiplexed(2 * np.arctan2(right, left)))
            weights = np.hypot(left, right)
        return np.hstack(columns)


def _width(n_features: int) -> int:
    return max(1, (n_features - 1).bit_length())


def _gray(step: int) -> int:
    return step ^ step >> 1


def _multiplexed(turns: Floats) -> Floats:
    """The RY angles whose signed sums give each branch its turn: a Walsh transform, in Gray order."""
    rows, branches = turns.shape
    for bit in range(branches.bit_length() - 1):
        halves = turns.reshape(rows, 2**bit, 2, -1)
        turns = np.stack([halves[:, :, 0] + halves[:, :, 1], halves[:, :, 0] - halves[:, :, 1]], axis=2) / 2
    return turns.reshape(rows, branches)[:, [_gray(step) for step in range(branches)]]


@dataclass
class BasisEncoder(Encoder):
    """Each feature, rounded to `bits` bits, as a basis state of that many qubits."""

    name = "basis"
    stores = "bits"
    bits: int = 2

    def validate(self) -> None:
        self.require(1 <= self.bits <= 32, "bits", "from 1 to 32")

    def circuit(self, n_features: int) -> Circuit:
        width = n_features * self.bits
        return Circuit(width, [gate("ry", qubit, angle=Slot(qubit, pi)) for qubit in range(width)])

    def angles(self, X: Floats) -> Floats:
        levels = quantise(X, self.bits).astype(np.int64)
        return outcome_bits(levels, self.bits).reshape(len(X), -1).astype(float)

    def rotations(self, X: Floats) -> Floats:
        return pi * self.angles(X)

    def remedy(self, comparison: Comparison) -> str:
        return "Use distance 'hamming', or encoder 'phase'"
