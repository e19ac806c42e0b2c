"""The covariant kernel's circuit (Glick et al., arXiv:2105.03406), which has a weight to train."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from math import pi
from typing import Literal

import numpy as np

from qknn_core.circuit import Circuit, Slot, gate
from qknn_core.circuit.arrays import Floats
from qknn_core.interfaces import Encoder

_IBM_EDGES = ((0, 2), (3, 4), (2, 5), (1, 4), (2, 3), (4, 6))


@dataclass
class CosetsEncoder(Encoder):
    """RY(tilt) on every qubit, CZ on a graph's edges, then RZ and RX by -2 times two features on each qubit.

    `learn=True` trains the tilt. The graph is a chain, or that of IBM's experiment on 7 qubits ("auto" for 14
    features). Features are angles, so it goes with `scaler=None`.
    """

    name = "cosets"
    tilt: float = pi / 2
    graph: Literal["auto", "chain"] = "auto"

    def initial_weights(self, n_features: int) -> Floats:
        return np.array([self.tilt])

    def circuit(self, n_features: int) -> Circuit:
        qubits = range(-(-n_features // 2))
        edges = _IBM_EDGES if self.graph == "auto" and n_features == 14 else pairwise(qubits)
        turns = (
            gate("rz" if feature % 2 else "rx", feature // 2, angle=Slot(feature, -2))
            for feature in reversed(range(n_features))
        )
        tilts = (gate("ry", qubit, angle=Slot(n_features)) for qubit in qubits)
        return Circuit(len(qubits), [*tilts, *(gate("cz", *edge) for edge in edges), *turns])

    def angles(self, X: Floats) -> Floats:
        return np.hstack([X, np.full((len(X), 1), self.current_weights(X.shape[1]))])
