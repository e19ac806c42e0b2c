"""The circuit of a quantum neural network."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations, islice

import numpy as np

from qknn_core.circuit import Circuit, Operation, Slot, gate
from qknn_core.circuit.arrays import Floats
from qknn_core.execution import Noise
from qknn_core.execution.noise import Preparation
from qknn_core.interfaces import Observable


@dataclass(frozen=True)
class Network:
    """RY(span x) on each qubit, then strongly entangling layers (Schuld et al. 2020), read in Z.

    With `reupload`, every layer is preceded by RY(span x) of the next features, cyclically.
    """

    n_features: int
    n_qubits: int
    n_layers: int
    reupload: bool
    n_outputs: int
    noise: Noise
    span: float = np.pi

    @cached_property
    def observables(self) -> list[Observable]:
        """Z on each qubit in turn; further outputs take products of Z on two qubits, then on three."""
        subsets = chain.from_iterable(
            combinations(range(self.n_qubits), size + 1) for size in range(self.n_qubits)
        )
        return [{(qubit,): (1, -1) for qubit in subset} for subset in islice(subsets, self.n_outputs)]

    @cached_property
    def circuit(self) -> Circuit:
        """Reads the columns of `table`, then the weights in the order (layer, qubit, angle)."""
        n, prepared = self.n_qubits, self._preparation.circuit
        first_weight = prepared.n_columns + len(self._uploads) - self._first_upload
        operations: list[Operation] = list(prepared.operations)
        for layer in range(self.n_layers):
            if self.reupload and layer:
                first = prepared.n_columns + (layer - 1) * n
                operations += [gate("ry", qubit, angle=Slot(first + qubit, self.span)) for qubit in range(n)]
            operations += [
                gate(axis, qubit, angle=Slot(first_weight + 3 * (layer * n + qubit) + turn))
                for qubit in range(n)
                for turn, axis in enumerate(("rz", "ry", "rz"))
            ]
            if n > 1:
                operations += [gate("cx", qubit, (qubit + 1 + layer % (n - 1)) % n) for qubit in range(n)]
        return Circuit(prepared.n_qubits, operations, range(n))

    def table(self, rng: np.random.Generator, scaled: Floats) -> Floats:
        """Each row's angles, with any frozen errors drawn from `rng`."""
        first, later = np.split(scaled[:, self._uploads], [self._first_upload], axis=1)
        return np.hstack([self._preparation.table(first, rng), later])

    @cached_property
    def _uploads(self) -> list[int]:
        """The feature of each RY, in order."""
        count = self.n_qubits * self.n_layers if self.reupload else self.n_features
        return [place % self.n_features for place in range(count)]

    @property
    def _first_upload(self) -> int:
        return min(self.n_qubits, len(self._uploads))

    @cached_property
    def _preparation(self) -> Preparation:
        turns = [gate("ry", qubit, angle=Slot(qubit, self.span)) for qubit in range(self._first_upload)]
        return self.noise.prepare(Circuit(self.n_qubits, turns))
