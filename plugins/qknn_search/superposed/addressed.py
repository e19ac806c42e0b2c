"""What both superposed tests share: an address for each reference, and an ancilla that is read with it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace

import numpy as np

from qknn_core.circuit import Circuit
from qknn_core.circuit.arrays import Array, Floats, slices
from qknn_core.circuit.preparation import multiplexor
from qknn_core.errors import InputError
from qknn_core.interfaces import ClosedForm, Measurement, Pairs, Simulation

MOST_ANGLES = 2**20
_ANGLES_PER_TABLE = 2**22


@dataclass(frozen=True)
class AddressedTest(ABC):
    """With N references, reads the ancilla as 0 or 1 and the address as j with chance (1 ± s_j) / 2N."""

    pairs: Pairs

    @property
    @abstractmethod
    def n_angles(self) -> int:
        """The angles that one query's circuit takes."""

    @abstractmethod
    def circuit(self) -> Circuit:
        """The template, which measures the ancilla and then the address."""

    @abstractmethod
    def table(self) -> Floats:
        """A row of angles for each query."""

    @abstractmethod
    def signals(self, simulation: Simulation) -> Floats:
        """The exact s of each pair."""

    @abstractmethod
    def distances(self, zeros: Floats, ones: Floats) -> Floats:
        """Each pair's distance, from the shares of its query's shots that read its address with 0 and 1."""

    @property
    def has_closed_form(self) -> bool:
        """Whether `signals` holds under the rows' noise."""
        return True

    @property
    def address_bits(self) -> int:
        return max(1, (self.pairs.shape[1] - 1).bit_length())

    def estimate(self) -> Floats:
        """The distance of each pair."""
        n_queries, n_references = self.pairs.shape

        def chances(simulation: Simulation) -> list[Floats]:
            signals = self.signals(simulation)
            both = np.stack([1 + signals, 1 - signals], axis=1) / (2 * n_references)
            return [self.padded(both).reshape(n_queries, -1)]

        cuts = slices(n_queries, _ANGLES_PER_TABLE // self.n_angles)
        measurement = Measurement(
            circuit=self._checked_circuit,
            tables=lambda: (self._of_queries(cut).table() for cut in cuts),
            count=n_queries,
            observables=(),
            shots=self.pairs.shots,
            gather=np.asarray,
            closed_form=ClosedForm(chances) if self.has_closed_form else None,
        )
        shares = self.pairs.lab.measure(measurement).reshape(n_queries, 2, -1)[..., :n_references]
        return self.distances(shares[:, 0], shares[:, 1])

    def padded(self, values: Array) -> Array:
        """`values`, whose last axis runs over the references, with zeros for the unused addresses."""
        return np.pad(values, [*[(0, 0)] * (values.ndim - 1), (0, 2**self.address_bits - values.shape[-1])])

    def _of_queries(self, cut: slice) -> AddressedTest:
        pairs = self.pairs
        candidates = None if pairs.candidates is None else pairs.candidates[cut]
        return replace(self, pairs=replace(pairs, queries=pairs.queries[cut], candidates=candidates))

    def _checked_circuit(self) -> Circuit:
        if self.n_angles > MOST_ANGLES:
            raise InputError(
                f"A circuit that holds all {self.pairs.shape[1]:,} rows has {self.n_angles:,} rotations, and "
                f"at most {MOST_ANGLES:,} can be run or planned as gates. Use fewer rows or features, "
                "another search, or backend 'native' without a plan, which draws from the exact distribution."
            )
        return self.circuit()


def real_amplitudes(n_qubits: int) -> Circuit:
    """Prepares any real amplitudes, from their `size_angles`."""
    return Circuit(n_qubits, (step for q in range(n_qubits) for step in multiplexor("ry", q, 2**q - 1)))
