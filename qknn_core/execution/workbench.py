"""The `Lab` that estimators hand to plugins: a runner, plus exact overlaps of simulated states."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import cast

import numpy as np

from qknn_core.circuit import Circuit
from qknn_core.circuit.arrays import Floats, slices
from qknn_core.circuit.structure import without_fixed_tail
from qknn_core.execution.planning import BlankStates, blank_neighbors
from qknn_core.execution.runner import Runner
from qknn_core.interfaces import Neighbors, Rows, States, StateSimulator, select_nearest
from qknn_core.numerics.ranking import stack

# References too many to keep are simulated again for each piece of queries, so those pieces are larger.
_KEPT_BYTES = 2**30
_PIECE_BYTES = 2**28


class Workbench(Runner):
    """See `qknn_core.interfaces.Lab` for what each method means."""

    threads = 1
    _latest: tuple[Rows, Rows, Floats] | None = None

    def simulates(self, shots: int | None) -> bool:
        exact_or_drawn = shots is None or self.backend.draws_shots
        return isinstance(self.backend, StateSimulator) and exact_or_drawn and not self.noise.follows_gates

    def simulate(self, rows: Rows) -> None:
        circuit = without_fixed_tail(rows.preparation)
        if len(self._cuts(rows, circuit, _PIECE_BYTES)) == 1:
            self._states(rows, circuit)

    def overlaps(self, queries: Rows, references: Rows) -> Floats:
        # An adaptive search draws from the same overlaps in every round.
        if self._latest and self._latest[0] is queries and self._latest[1] is references:
            return self._latest[2]
        grid = [
            [a.overlaps(b) for _, b in self._pieces(references, _PIECE_BYTES)]
            for _, a in self._pieces(queries, _KEPT_BYTES)
        ]
        overlaps: Floats = grid[0][0] if len(grid) == len(grid[0]) == 1 else np.block(grid)
        if overlaps.max() > 1:
            overlaps.clip(max=1, out=overlaps)
        if self.shots is not None:
            overlaps.flags.writeable = False
            self._latest = queries, references, overlaps
        return overlaps

    def nearest(self, queries: Rows, references: Rows, k: int) -> Neighbors:
        found = stack(
            [self._nearest(states, references, k) for _, states in self._pieces(queries, _KEPT_BYTES)]
        )
        return Neighbors(-np.expm1(-found.distances), found.indices)

    def nearest_points(self, queries: Floats, references: Floats, k: int) -> Neighbors | None:
        if self.dry:
            return blank_neighbors(len(queries), k)
        return self.backend.nearest_points(queries, references, k, self.threads)

    def per_row(self, rows: Rows, quantity: Callable[[States], Floats]) -> Floats:
        return np.concatenate(
            [quantity(states) for _, states in self._pieces(rows, _PIECE_BYTES, rows.preparation)]
        )

    def _nearest(self, queries: States, references: Rows, k: int) -> Neighbors:
        found = []
        for start, states in self._pieces(references, _PIECE_BYTES):
            separations, indices = queries.nearest(states, min(k, len(states)), self.threads)
            found.append(Neighbors(separations, indices + start))
        if len(found) == 1:
            return found[0]
        return select_nearest(
            np.hstack([f.distances for f in found]), k, np.hstack([f.indices for f in found])
        )

    def _pieces(
        self, rows: Rows, most_bytes: int, circuit: Circuit | None = None
    ) -> Iterator[tuple[int, States]]:
        """The rows' states with the index of the first: all at once, or piece by piece if they are many."""
        circuit = circuit or without_fixed_tail(rows.preparation)
        for cut in self._cuts(rows, circuit, most_bytes):
            yield cut.start, self._states(rows[cut], circuit)

    def _cuts(self, rows: Rows, circuit: Circuit, most_bytes: int) -> list[slice]:
        size = cast(StateSimulator, self.backend).state_bytes(circuit)
        return slices(len(rows), len(rows) if size * len(rows) <= _KEPT_BYTES else most_bytes // size)

    def _states(self, rows: Rows, circuit: Circuit) -> States:
        backend, kept = rows.cache.get(circuit, (None, None))
        if backend is self.backend:
            return cast(States, kept)
        states: States
        if self.rehearsal:
            # Blank states are kept apart, and for one plan only, so that no real call can come upon them.
            states = BlankStates(len(rows), len(circuit.measured))
            if rows.cache.get((circuit, "dry")) is self.rehearsal.mark:
                return states
            rows.cache[circuit, "dry"] = self.rehearsal.mark
        else:
            # Only sampled states need randomness, and seeding costs a pass over the rows.
            rng = self.rng if circuit.noisy else np.random.default_rng(0)
            states = cast(StateSimulator, self.backend).states(circuit, rows.table, rng)
            rows.cache[circuit] = (self.backend, states)
        # With shots, the states only stand in for test circuits, and those are what is counted.
        exact = self.shots is None
        self.record(states.method, circuits=len(rows) * exact, jobs=int(exact))
        return states
