"""The route of circuits that a simulator runs when their results are read."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from qknn_core.chips import Layout
from qknn_core.circuit import Circuit
from qknn_core.circuit.arrays import Array, Floats, slices
from qknn_core.errors import PluginError
from qknn_core.execution.accounting.usage import Usage
from qknn_core.execution.config import RunConfig
from qknn_core.execution.request import Request, Result, Workload
from qknn_core.interfaces.lab import AtMost
from qknn_core.numerics.outcomes import Distributions, Factor, Outcomes, Shots

T = TypeVar("T")


@dataclass
class CircuitRoute:
    """Runs workloads on a simulator. The other routes for circuits derive from it."""

    config: RunConfig
    rng: Callable[[], np.random.Generator]

    def run(self, workload: Workload) -> list[Result] | None:
        """Pay for the workload, and give a result for each of its pieces. Only a dry run gives None."""
        self.config.account.spend(self.quote(workload)[0])
        return [partial(self._read, piece) for piece in workload.pieces]

    def quote(self, workload: Workload) -> tuple[Usage, list[Result] | None]:
        """What `run` would spend, and its results if they are already paid for."""
        backend, request = self.config.backend, workload.request
        sizes = [batch.stop - batch.start for batch in workload.batches]
        jobs = sum(
            1 if piece.shots else -(-size // backend.rows_per_batch(piece.circuit))
            for piece in workload.pieces
            for size in sizes
        )
        methods = {backend.method(piece.circuit, request.shots) for piece in workload.pieces}
        return Usage(sum(sizes), sum(sizes) * (request.shots or 0), jobs, methods=methods), None

    def layout(self, request: Request, circuit: Circuit, make: Callable[[], Layout]) -> Layout:
        """Where a part of `request` runs on a chip. A route with a journal keeps to its first answer."""
        return make()

    def adaptive(self, work: Callable[[], T], worst_case: Callable[[AtMost], T]) -> T:
        """See `Lab.adaptive`."""
        return work()

    def _read(self, piece: Request, rows: slice) -> Outcomes:
        circuit, table = piece.circuit, piece.table[rows]
        if piece.shots is not None:
            return Shots(self._call(circuit, table, piece.shots))
        batches = slices(len(table), self.config.backend.rows_per_batch(circuit))
        probabilities = np.concatenate([self._call(circuit, table[batch], None) for batch in batches])
        return Distributions([Factor(tuple(range(len(circuit.measured))), probabilities)])

    def _call(self, circuit: Circuit, table: Floats, shots: int | None) -> Array:
        backend, n_bits = self.config.backend, len(circuit.measured)
        result = np.asarray(backend.run(circuit, table, shots, self.rng()))
        expected = (len(table), 2**n_bits) if shots is None else (len(table), shots, n_bits)
        if result.shape != expected:
            raise PluginError(f"{type(backend).__name__}.run returned shape {result.shape}, not {expected}.")
        return result
