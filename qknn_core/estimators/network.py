"""The circuit of a quantum neural network, and its gradients on any backend."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from itertools import chain, combinations, islice

import numpy as np

from qknn_core.circuit import Circuit, Operation, Slot, gate
from qknn_core.circuit.arrays import Floats, slices
from qknn_core.execution import Noise, Workbench
from qknn_core.execution.noise import Preparation
from qknn_core.interfaces import Observable, outcome_bits
from qknn_core.interfaces.gradients import Differentiator, LossSlopes
from qknn_core.numerics.outcomes import values_of

_ANGLES_PER_TABLE = 2**23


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

    def table(self, lab: Workbench, scaled: Floats) -> Floats:
        first, later = np.split(scaled[:, self._uploads], [self._first_upload], axis=1)
        return np.hstack([self._preparation.table(first, lab.rng), later])

    def expectations(self, lab: Workbench, table: Floats, weights: Floats) -> Floats:
        """Every output for each row under each set of `weights`; shape (rows, sets, outputs)."""
        batches = []
        for rows in slices(len(table), _ANGLES_PER_TABLE // (len(weights) * self.circuit.n_columns)):
            angles = np.hstack(
                [table[rows].repeat(len(weights), axis=0), np.tile(weights, (len(table[rows]), 1))]
            )
            batches.append(lab.expect(self.circuit, angles, self.observables, lab.shots))
        return np.vstack(batches).reshape(len(table), len(weights), -1)

    def differentiate(
        self, lab: Workbench, table: Floats, weights: Floats, slopes: LossSlopes
    ) -> tuple[Floats, Floats]:
        """The outputs, and the gradient of the loss whose `slopes` are given."""
        if isinstance(lab.backend, Differentiator) and lab.shots is None and not self.noise.models:
            found = lab.backend.adjoint(self.circuit, table, weights, self._values, slopes)
            if found:
                lab.record("adjoint gradients of simulated states", circuits=len(table), jobs=1)
                return found
        shifts = np.pi / 2 * np.eye(len(weights))
        measured = self.expectations(lab, table, np.vstack([weights, weights + shifts, weights - shifts]))
        ahead, behind = np.split(measured[:, 1:], 2, axis=1)
        outputs = measured[:, 0]
        return outputs, np.einsum("rwo,ro->w", ahead - behind, slopes(slice(None), outputs)) / 2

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

    @cached_property
    def _values(self) -> Floats:
        outcomes = outcome_bits(np.arange(2**self.n_qubits), self.n_qubits)
        return np.column_stack([values_of(observable, outcomes) for observable in self.observables])
