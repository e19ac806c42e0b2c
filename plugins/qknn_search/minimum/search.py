"""The search plugin."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Literal

import numpy as np

from qknn_core.circuit import Circuit, Resources
from qknn_core.circuit.arrays import Indices
from qknn_core.circuit.structure import swapped_pairs
from qknn_core.errors import InputError
from qknn_core.interfaces import Distance, Encoder, Neighbors, Pairs, Search, select_nearest
from qknn_core.interfaces.lab import AtMost
from qknn_core.numerics.ranking import stack
from qknn_core.registry import describe
from qknn_search.minimum.emulated import EmulatedRuns
from qknn_search.minimum.executed import (
    ExecutedRuns,
    cached_round,
    check_size,
    memory_bits,
    too_large_to_build,
    word_bits,
)
from qknn_search.minimum.finding import Runs, allowance, find_minima, most_iterations
from qknn_search.minimum.round import Round
from qknn_search.minimum.size import search_size

_NEEDS_WORDS = (
    "As gates, quantum_minimum loads each feature from memory as a few bits and turns them into an RY angle, "
    "which is not what this encoder prepares. Use encoder='angle:bits=2' (or up to 16 bits). A model can "
    "also use mode=emulate, which takes any encoder."
)


@dataclass
class QuantumMinimum(Search):
    """Dürr-Høyer minimum finding over digitised swap tests; k neighbours take k searches.

    `mode=circuit` runs the gates, and suits tens of rows. `mode=emulate` draws from their outcome
    distributions. Phases have `precision` bits, and M rows take `effort` sqrt(M) Grover iterations
    and readings. `qram=fanout` reads the memory in less depth, with more qubits.
    """

    name = "quantum_minimum"
    repeats_per_neighbor = True
    mode: Literal["emulate", "circuit"] = "emulate"
    precision: int = 12
    effort: float = 22.5
    qram: Literal["serial", "fanout"] = "serial"

    def validate(self) -> None:
        self.require(2 <= self.precision <= 18, "precision", "from 2 to 18")
        self.require(0 < self.effort <= 1000, "effort", "above 0 and at most 1000")

    def nearest(self, distance: Distance, pairs: Pairs, k: int) -> Neighbors:
        self._check(distance, pairs)
        bits = 0
        if self.mode == "circuit":
            if not (bits := memory_bits(pairs)):
                raise InputError(_NEEDS_WORDS)
            check_size(self._layout(pairs, bits), pairs.lab.backend, pairs.shots)
        else:
            pairs.lab.stands_for(partial(self._size, pairs))
        return stack([self._nearest(self._runs(distance, block, bits), block, k) for block in pairs.blocks()])

    def stages(self, encoder: Encoder, features: int, queries: int, references: int) -> Mapping[str, Circuit]:
        if references < 2:
            raise InputError(f"A search needs 2 or more references, got {references}.")
        words = np.asarray(encoder.angles(np.repeat([[1 / 3], [1.0]], features, axis=1)))
        if not (bits := word_bits(encoder.circuit(features), words)):
            raise InputError(_NEEDS_WORDS)
        layout = Round(queries, references, features, bits, self.precision, self.qram)
        if problem := too_large_to_build(layout):
            raise InputError(f"This circuit is too large: {problem}.")
        return layout.figures()

    def _layout(self, pairs: Pairs, bits: int) -> Round:
        return cached_round(
            1, pairs.shape[1], pairs.queries.encoding.n_qubits, bits, self.precision, self.qram
        )

    def _size(self, pairs: Pairs) -> Resources:
        """The deepest run that is emulated. Angles that are no words of a memory count `precision` bits."""
        layout = self._layout(pairs, memory_bits(pairs) or self.precision)
        return search_size(layout, most_iterations(layout.centers))

    def _check(self, distance: Distance, pairs: Pairs) -> None:
        lab, queries = pairs.lab, pairs.queries
        if not swapped_pairs(distance.circuit(queries)) or queries.readings is not None:
            raise InputError(
                f"The search 'quantum_minimum' digitises a plain swap test, and cannot measure "
                f"{describe(distance)!r}. Use distance='swap_test', or another search."
            )
        if lab.noisy:
            raise InputError(
                "The search 'quantum_minimum' repeats its state preparation coherently, and has no model of "
                "noise or codes there. Leave out noise and code, or use another search."
            )
        if self.mode == "emulate" and lab.backend.limits:
            raise InputError(
                f"With mode=emulate, quantum_minimum runs nothing on {lab.backend.limits.name}. Use a "
                "simulator such as backend='native', or mode=circuit to send the gates."
            )

    def _runs(self, distance: Distance, pairs: Pairs, bits: int) -> Callable[[Indices], Runs]:
        """Makes the runs that search, for each query, among the listed places of `pairs`."""
        lab, shots = pairs.lab, pairs.shots
        if self.mode == "emulate":
            losses = 1 - distance.fidelities(replace(pairs, shots=None))
            return lambda places: EmulatedRuns(
                lab, shots, np.take_along_axis(losses, places, 1), self.precision
            )
        rows, centers = ((side.table * 2**bits).astype(np.intp) for side in (pairs.queries, pairs.references))
        return lambda places: ExecutedRuns(
            lab,
            shots,
            rows,
            centers[np.take_along_axis(pairs.reference_indices, places, 1)],
            bits,
            self.precision,
            self.qram,
        )

    def _nearest(self, runs_among: Callable[[Indices], Runs], pairs: Pairs, k: int) -> Neighbors:
        n_queries, count = pairs.shape
        places = np.broadcast_to(np.arange(count), pairs.shape)
        levels, found = np.empty((2, n_queries, k), dtype=np.intp)
        for rank in range(k):
            runs, centers = runs_among(places), count - rank
            levels[:, rank], best = pairs.lab.adaptive(
                partial(find_minima, runs, n_queries, centers, self.effort, pairs.lab.rng),
                partial(self._worst_case, runs, n_queries, centers),
            )
            # The next search has a memory without the row just found.
            taken = np.arange(centers) == best[:, None]
            found[:, rank], places = places[taken], places[~taken].reshape(n_queries, centers - 1)
        distances = np.minimum(2 * (levels / 2 ** (self.precision - 1)) ** 2, 1)
        return select_nearest(distances, k, np.take_along_axis(pairs.reference_indices, found, 1))

    def _worst_case(
        self, runs: Runs, n_queries: int, centers: int, at_most: AtMost
    ) -> tuple[Indices, Indices]:
        """Count the most that one search can spend."""
        queries, zeros = np.arange(n_queries), np.zeros(n_queries, dtype=np.intp)
        calls, deepest = allowance(centers, self.effort), most_iterations(centers)
        with at_most(calls):
            runs.read(queries, zeros)
        if deepest:
            # On a backend, each depth of each step is a job of its own.
            with at_most(calls * (deepest if self.mode == "circuit" else 1)):
                runs.amplify(queries, zeros + deepest, zeros, zeros)
        return zeros, zeros
