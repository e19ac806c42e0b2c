"""What distances and searches may ask for. They never call a backend, so every shot is counted."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np

from qknn_core.circuit import Channel, Circuit
from qknn_core.circuit.arrays import Array, Floats, Indices
from qknn_core.interfaces.backend import Backend
from qknn_core.numerics.outcomes import Observable
from qknn_core.numerics.ranking import Neighbors
from qknn_core.numerics.states import States


@dataclass(frozen=True, eq=False)
class Rows:
    """Encoded rows. `preparation.measured` are the data qubits; any others belong to a code."""

    features: Floats
    encoding: Circuit  # the encoder's own circuit
    preparation: Circuit  # with the noise that follows encoding, and any code
    table: Floats  # the encoder's angles, then any frozen errors
    readings: Floats | None = None  # what `Distance.survey` measured of each row
    add_noise: Callable[[Circuit], Circuit] | None = None  # what turned `encoding` into `preparation`
    cache: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)  # never stored

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: slice | Indices) -> Rows:
        if isinstance(rows, slice) and rows.indices(len(self)) == (0, len(self), 1):
            return self
        readings = None if self.readings is None else self.readings[rows]
        chosen = replace(self, features=self.features[rows], table=self.table[rows], readings=readings)
        # Rows that have been simulated need not be again. States are kept as (backend, states).
        for key, kept in list(self.cache.items()):
            if isinstance(kept, tuple):
                kept = (kept[0], kept[1][rows])
            chosen.cache[key] = kept[rows] if isinstance(kept, Rows) else kept
        return chosen

    def __reduce__(self) -> tuple[Any, ...]:
        # Simulated states are large, and can be had again for nothing.
        return Rows, (
            self.features,
            self.encoding,
            self.preparation,
            self.table,
            self.readings,
            self.add_noise,
        )

    @cached_property
    def noiseless(self) -> Rows:
        """The same rows with every error switched off, in a circuit of the same shape."""
        if self.preparation == self.encoding:
            return self
        operations = [
            Channel.from_kraus("identity", [np.eye(2)], op.qubit) if isinstance(op, Channel) else op
            for op in self.preparation.operations
        ]
        table = self.table.copy()
        table[:, self.encoding.n_columns :] = 0
        preparation = Circuit(self.preparation.n_qubits, operations, self.preparation.measured)
        return replace(self, preparation=preparation, table=table)


class Lab(Protocol):
    """A backend with its noise, seed and budget, for the length of one call to an estimator."""

    backend: Backend
    shots: int | None  # the model's own; a search may give single pairs more or fewer

    @property
    def rng(self) -> np.random.Generator:
        """The source of all randomness in this call."""

    @property
    def dry(self) -> bool:
        """Whether this lab only counts, for a plan. Its results are then placeholders."""

    @property
    def noisy(self) -> bool:
        """Whether any noise model or code is simulated."""

    def at_most(self, times: int) -> AbstractContextManager[None]:
        """In a dry lab, count a block `times` over, and mark the plan as an upper bound."""

    def run(self, circuit: Circuit, table: Floats, shots: int | None) -> Array:
        """Probabilities or bits, as from `Backend.run`, with the lab's gate and readout noise."""

    def expect(
        self, circuit: Circuit, table: Floats, observables: Sequence[Observable], shots: int | None
    ) -> Floats:
        """Run each row once and estimate every observable from it; shape (rows, observables)."""

    def simulates(self, shots: int | None) -> bool:
        """Whether a test may be worked out from states, by the methods below, in place of being run."""

    @property
    def confusion(self) -> Floats | None:
        """The simulated readout error, which a test worked out from states must apply itself."""

    def prepare(self, encoding: Circuit, table: Floats) -> tuple[Circuit, Floats]:
        """Add the noise and code that follow encoding, for a test that encodes two rows in one state."""

    def calibration(self, circuit: Circuit) -> Floats:
        """The confusion matrix of each bit that `circuit` measures, from calibration circuits."""

    def simulate(self, rows: Rows) -> None:
        """Simulate rows now, and keep their states for `overlaps` and `nearest` if memory allows."""

    def overlaps(self, queries: Rows, references: Rows) -> Floats:
        """Exact Tr(rho sigma) for every pair."""

    def nearest(self, queries: Rows, references: Rows, k: int) -> Neighbors:
        """The k references of greatest exact overlap, at distance 1 - overlap."""

    def nearest_points(self, queries: Floats, references: Floats, k: int) -> Neighbors | None:
        """The backend's fast Euclidean search among plain vectors, or None if it has none to offer."""

    def per_row(self, rows: Rows, quantity: Callable[[States], Floats]) -> Floats:
        """An exact quantity of each row's state, such as its Bloch vectors."""

    def draw(self, probabilities: Floats, shots: int | None, circuits: int | None = None) -> Floats:
        """How often each of some independent events occurs in `shots` trials; the same if exact.

        Counts one circuit for each event, unless `circuits` says how many they stand for.
        """

    def record(self, method: str, *, circuits: int = 0, shots: int = 0, oracle_calls: int = 0) -> None:
        """Count emulated work against the budget and every open `track()`."""
