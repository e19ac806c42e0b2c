"""The search's circuits on a backend, and what they cannot do."""

from __future__ import annotations

from functools import lru_cache
from math import pi

import numpy as np

from qknn_core.circuit import Circuit, Slot, gate
from qknn_core.circuit.arrays import Array, Floats, Indices
from qknn_core.errors import TooWideError
from qknn_core.interfaces import Backend, Lab, Pairs, sample_bits
from qknn_search.minimum.finding import most_iterations, oracle_calls
from qknn_search.minimum.round import Qram, Round

EXECUTED = "quantum minimum finding, gate by gate"

_MOST_BITS = 16
_MOST_MEMORY_BITS = 20_000
_MOST_PRECISION = 14
_MOST_GATES = 100_000
_MOST_AMPLITUDE_UPDATES = 2**32

cached_round = lru_cache(maxsize=16)(Round)


def memory_bits(pairs: Pairs) -> int:
    """`word_bits` for all the rows of `pairs`."""
    return word_bits(pairs.queries.encoding, np.vstack([pairs.queries.table, pairs.references.table]))


def word_bits(encoding: Circuit, angles: Floats) -> int:
    """The fewest bits that hold every angle, or 0 for states that QRAM and CRY gates do not prepare."""
    width = encoding.n_qubits
    if encoding == Circuit(width, [gate("ry", qubit, angle=Slot(qubit, pi)) for qubit in range(width)]):
        for bits in range(1, _MOST_BITS + 1):
            if np.array_equal(angles, np.floor(angles * 2**bits).clip(0, 2**bits - 1) / 2**bits):
                return bits
    return 0


def too_large_to_build(layout: Round) -> str | None:
    """The limit that a layout passes, if it passes one."""
    if layout.memory_bits > _MOST_MEMORY_BITS or len(layout.phase) > _MOST_PRECISION:
        return f"the limits are {_MOST_MEMORY_BITS:,} bits of memory and precision={_MOST_PRECISION}"
    return None


def check_size(layout: Round, backend: Backend, shots: int | None) -> None:
    """Refuse, before any block is unrolled, a search that the backend cannot hold or would never finish."""
    qubits, features, precision = layout.n_qubits, len(layout.row_angles), len(layout.phase)
    iterations = most_iterations(layout.centers)
    if limit := too_large_to_build(layout):
        problem = f"and {limit}"
    elif backend.runs_blocks(deepest := layout.search(iterations) if iterations else layout.reading):
        return
    elif qubits > (widest := backend.max_qubits(Circuit(qubits), shots)):
        problem = f"and {backend.title} holds at most {widest} in such a circuit"
    elif (gates := deepest.whole.length) > _MOST_GATES or (
        backend.limits is None and gates << qubits > _MOST_AMPLITUDE_UPDATES
    ):
        problem = f"and {gates:,} gates in a run, which is too much for {backend.title}"
    else:
        return
    raise TooWideError(
        f"With mode=circuit, a search among {layout.centers:,} rows of {features} features, with "
        f"{layout.bits} bits each and precision={precision}, needs {qubits:,} qubits, {problem}. Use "
        "mode=emulate, or a smaller case: backend 'native' runs about 64 rows of 5 features at precision=8, "
        "and others about 4 rows of 2 features, with encoder='angle:bits=2' and precision=4."
    )


class ExecutedRuns:
    """`Runs` for integer `rows`, shape (queries, features), and `centers`, (queries, centres, features).

    Each query searches on its own, so its memory holds that one row and needs no address.
    """

    def __init__(
        self,
        lab: Lab,
        shots: int | None,
        rows: Array,
        centers: Array,
        bits: int,
        precision: int,
        qram: Qram = "serial",
    ) -> None:
        self.lab, self.shots, self.rows, self.centers = lab, shots, rows[:, None], centers
        self._pair, self._all = (
            cached_round(1, m, rows.shape[1], bits, precision, qram) for m in (1, centers.shape[1])
        )
        self._known: dict[tuple[Circuit, bytes], Floats] = {}

    def read(self, queries: Indices, addresses: Indices) -> Indices:
        self.lab.record(EXECUTED, oracle_calls=len(queries) * (self.shots or 1))
        table = self._pair.table(self.rows[queries], self.centers[queries, addresses][:, None])
        if self.shots is None:
            cumulative = self._distributions(self._pair.reading, table).cumsum(axis=1)
            medians: Indices = np.argmax(cumulative.round(9) >= 0.5, axis=1)
            return medians
        levels = _integers(self.lab.run(self._pair.reading, table, self.shots))
        return np.sort(levels, axis=1)[:, (self.shots - 1) // 2]

    def amplify(self, queries: Indices, iterations: Indices, levels: Indices, addresses: Indices) -> Indices:
        shots = limits.min_shots if (limits := self.lab.backend.limits) else 1
        self.lab.record(EXECUTED, oracle_calls=shots * oracle_calls(iterations))
        table = self._all.table(self.rows[queries], self.centers[queries], levels, addresses)
        measured = np.empty(len(queries), dtype=np.intp)
        for count in np.unique(iterations).tolist():
            circuit, own = self._all.search(count), iterations == count
            if self.shots is None:
                bits = sample_bits(self._distributions(circuit, table[own]).round(12), 1, self.lab.rng)
            else:
                bits = self.lab.run(circuit, table[own], shots)
            measured[own] = _integers(bits)[:, 0]
        return measured

    def _distributions(self, circuit: Circuit, table: Floats) -> Floats:
        """Exact outcomes. A search repeats its circuits often, and each is simulated once."""
        keys = [(circuit, line.tobytes()) for line in table]
        if new := {key: line for key, line in zip(keys, table, strict=True) if key not in self._known}:
            self._known.update(
                zip(new, self.lab.run(circuit, np.array(list(new.values())), None), strict=True)
            )
        return np.array([self._known[key] for key in keys])


def _integers(bits: Array) -> Indices:
    numbers: Indices = bits @ (1 << np.arange(bits.shape[-1])[::-1])
    return numbers
