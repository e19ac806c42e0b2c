"""The built-in simulator, which picks a method from each circuit's structure."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from qknn_core.circuit import Circuit, Part, independent_parts
from qknn_core.circuit.arrays import Array, Complexes, Floats, slices
from qknn_core.errors import TooWideError
from qknn_core.execution.runner import DRAWN
from qknn_core.interfaces import Neighbors, States, StateSimulator, outcome_probabilities, sample_bits
from qknn_core.interfaces.gradients import Differentiator, LossSlopes
from qknn_native import adjoint, chain, density, euclidean, fusion, plain, product, trajectories
from qknn_native.folding import folded

WIDEST_STATE = 26
WIDEST_DENSITY = 10
WIDEST_TRAJECTORY = 20


@dataclass
class NativeBackend(StateSimulator, Differentiator):
    """The built-in simulator. Shots are drawn from the exact outcome distribution.

    `reference=true` turns off its fast paths and simulates gate by gate. `trajectories` is how many noise
    samples stand for a state that is too wide for a density matrix.
    """

    name = "native"
    reference: bool = False
    trajectories: int = 64

    def validate(self) -> None:
        self.require(2 <= self.trajectories <= 100_000, "trajectories", "from 2 to 100,000")

    @property
    def draws_shots(self) -> bool:
        return not self.reference

    def pack_qubits(self, circuit: Circuit) -> int:
        return 1

    def max_qubits(self, circuit: Circuit, shots: int | None) -> int:
        if not circuit.noisy:
            return WIDEST_STATE
        if self.reference:
            return super().max_qubits(circuit, shots)
        return WIDEST_TRAJECTORY if self._samples_noise(circuit) else circuit.n_qubits

    def parts(self, circuit: Circuit, shots: int | None) -> tuple[Part, ...]:
        return super().parts(self._simplified(circuit), shots)

    def rows_per_batch(self, circuit: Circuit) -> int:
        if self.reference or not circuit.noisy:
            return super().rows_per_batch(circuit)
        if self._samples_noise(circuit):
            return max(1, 2**22 // self.trajectories >> circuit.n_qubits)
        return max(1, min(2**12, 2**21 >> density.schedule(circuit).peak))

    def method(self, circuit: Circuit, shots: int | None) -> str:
        if self._samples_noise(circuit):
            return trajectories.METHOD
        return DRAWN if shots else super().method(circuit, shots)

    def run(self, circuit: Circuit, table: Floats, shots: int | None, rng: np.random.Generator) -> Array:
        batches = slices(len(table), self.rows_per_batch(circuit))
        probabilities = np.concatenate([self._probabilities(circuit, table[batch], rng) for batch in batches])
        return probabilities if shots is None else sample_bits(probabilities, shots, rng)

    def simulate(self, circuit: Circuit, table: Floats) -> Complexes:
        if self.reference:
            return plain.simulate(circuit, table)
        if circuit.noisy:
            return density.simulate(Circuit(circuit.n_qubits, circuit.operations), table)
        return fusion.simulate(circuit, table)

    def state_bytes(self, circuit: Circuit) -> int:
        circuit = self._simplified(circuit)
        if not self.reference:
            if product.layout(circuit):
                return 16 * circuit.n_qubits
            if bonds := _chain_bonds(circuit):
                return 32 * sum(a * b for a, b in pairwise((1, *bonds, 1))) + 2**12 * max(bonds)
            if _needs_trajectories(circuit):
                return 16 * self.trajectories << len(circuit.measured)
        return super().state_bytes(circuit)

    def states(self, circuit: Circuit, table: Floats, rng: np.random.Generator) -> States:
        circuit = self._simplified(circuit)
        if not self.reference:
            if layout := product.layout(circuit):
                return product.ProductStates(layout, table)
            if _chain_bonds(circuit):
                return chain.ChainStates.prepared(circuit, table)
            if _needs_trajectories(circuit):
                data = Circuit(len(circuit.measured), circuit.operations)
                return trajectories.TrajectoryStates(
                    trajectories.simulate(data, table, self.trajectories, rng)
                )
        return super().states(circuit, table, rng)

    def adjoint(
        self, circuit: Circuit, table: Floats, weights: Floats, values: Floats, slopes: LossSlopes
    ) -> tuple[Floats, Floats] | None:
        return None if self.reference else adjoint.differentiate(circuit, table, weights, values, slopes)

    def nearest_points(self, queries: Floats, references: Floats, k: int, threads: int) -> Neighbors | None:
        return euclidean.nearest(queries, references, k, threads, may_compile=not self.reference)

    def _simplified(self, circuit: Circuit) -> Circuit:
        return circuit if self.reference else folded(circuit)

    def _samples_noise(self, circuit: Circuit) -> bool:
        return circuit.noisy and not self.reference and density.schedule(circuit).peak > 2 * WIDEST_DENSITY

    def _probabilities(self, circuit: Circuit, table: Floats, rng: np.random.Generator) -> Floats:
        if self._samples_noise(circuit):
            sampled = trajectories.simulate(circuit, table, self.trajectories, rng)
            return np.array([outcome_probabilities(row, circuit.measured).mean(axis=0) for row in sampled])
        if circuit.noisy and not self.reference:
            return outcome_probabilities(density.simulate(circuit, table), range(len(circuit.measured)))
        return outcome_probabilities(self.simulate(circuit, table), circuit.measured)


def _chain_bonds(circuit: Circuit) -> tuple[int, ...] | None:
    """The bonds of a matrix product state, where that is cheaper than state vectors or the only way."""
    widest = max(len(part.qubits) for part in independent_parts(circuit))
    bonds = chain.bonds(circuit) if widest > 8 else None
    return bonds if bonds and (widest > WIDEST_STATE or chain.overlap_cost(bonds) < 2**widest) else None


def _needs_trajectories(circuit: Circuit) -> bool:
    """Whether noisy states are too wide for density matrices. Refuses those too wide for sampling too."""
    parts = [part.circuit for part in independent_parts(circuit)]
    widest = max((part.n_qubits for part in parts if part.noisy), default=0)
    if widest <= WIDEST_DENSITY:
        return False
    if sum(part.n_qubits for part in parts) > len(circuit.measured):
        raise TooWideError.needing(widest, WIDEST_DENSITY, "backend 'native', with a code and noise,")
    if len(circuit.measured) > WIDEST_TRAJECTORY:
        raise TooWideError.needing(len(circuit.measured), WIDEST_TRAJECTORY, "backend 'native', with noise,")
    return True
