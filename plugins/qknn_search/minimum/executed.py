"""The search's circuits on a backend, and what they cannot do."""

from __future__ import annotations

from functools import lru_cache
from math import pi

import numpy as np

from qknn_core.circuit import Circuit, Slot, gate
from qknn_core.circuit.arrays import Array, Floats, Indices
from qknn_core.errors import InputError, TooWideError
from qknn_core.interfaces import Lab, Pairs, sample_bits
from qknn_search.minimum.finding import most_iterations
from qknn_search.minimum.round import Round

EXECUTED = "quantum minimum finding, gate by gate"

_MOST_BITS = 16
_MOST_GATES = 100_000
_MOST_AMPLITUDE_UPDATES = 2**32

_round = lru_cache(maxsize=8)(Round)


def memory_bits(pairs: Pairs) -> int:
    """The fewest bits that hold every angle. Refuses states that QRAM and CRY gates do not prepare."""
    encoding = pairs.queries.encoding
    width = encoding.n_qubits
    if encoding == Circuit(width, [gate("ry", qubit, angle=Slot(qubit, pi)) for qubit in range(width)]):
        angles = np.vstack([pairs.queries.table, pairs.references.table])
        for bits in range(1, _MOST_BITS + 1):
            if np.array_equal(angles, np.floor(angles * 2**bits).clip(0, 2**bits - 1) / 2**bits):
                return bits
    raise InputError(
        "With mode=circuit, quantum_minimum loads each feature from memory as a few bits and turns them into "
        "an RY angle, which is not what this encoder prepares. Use encoder='angle:bits=2' (or more bits), or "
        "mode=emulate, which takes any encoder."
    )


def check_size(pairs: Pairs, bits: int, precision: int) -> None:
    """Refuse, before any gate is built, a search that the backend cannot hold or would never finish."""
    centers, features, backend = pairs.shape[1], pairs.queries.encoding.n_qubits, pairs.lab.backend
    layout = _round(1, centers, features, bits, precision)
    qubits, gates = layout.n_qubits, layout.least_gates(most_iterations(centers))
    widest = backend.max_qubits(Circuit(qubits), pairs.shots)
    if qubits > widest:
        problem = f"and {backend.title} holds at most {widest}"
    elif gates > _MOST_GATES or (backend.limits is None and gates << qubits > _MOST_AMPLITUDE_UPDATES):
        problem = f"and over {gates:,} gates in each run, which is too much for {backend.title}"
    else:
        return
    raise TooWideError(
        f"With mode=circuit, a search among {centers:,} rows of {features} features, with {bits} bits each "
        f"and precision={precision}, needs {qubits:,} qubits, {problem}. Use mode=emulate, or a small case "
        "such as 2 to 4 rows, 2 features, encoder='angle:bits=2' and precision=4."
    )


class ExecutedRuns:
    """`Runs` for integer `rows`, shape (queries, features), and `centers`, (queries, centres, features).

    Each query searches on its own, so its memory holds that one row and needs no address.
    """

    def __init__(
        self, lab: Lab, shots: int | None, rows: Array, centers: Array, bits: int, precision: int
    ) -> None:
        self.lab, self.shots, self.rows, self.centers = lab, shots, rows[:, None], centers
        self._pair, self._all = (_round(1, m, rows.shape[1], bits, precision) for m in (1, centers.shape[1]))
        self._known: dict[tuple[Circuit, bytes], Floats] = {}

    def read(self, queries: Indices, addresses: Indices) -> Indices:
        self.lab.record(EXECUTED, oracle_calls=len(queries))
        table = self._pair.table(self.rows[queries], self.centers[queries, addresses][:, None])
        if self.shots is None:
            cumulative = self._distributions(self._pair.reading, table).cumsum(axis=1)
            medians: Indices = np.argmax(cumulative.round(9) >= 0.5, axis=1)
            return medians
        levels = _integers(self.lab.run(self._pair.reading, table, self.shots))
        return np.sort(levels, axis=1)[:, (self.shots - 1) // 2]

    def amplify(self, queries: Indices, iterations: Indices, levels: Indices, addresses: Indices) -> Indices:
        self.lab.record(EXECUTED, oracle_calls=int(iterations.sum()))
        table = self._all.table(self.rows[queries], self.centers[queries], levels, addresses)
        measured, limits = np.empty(len(queries), dtype=np.intp), self.lab.backend.limits
        for count in np.unique(iterations).tolist():
            circuit, own = self._all.search(count), iterations == count
            if self.shots is None:
                bits = sample_bits(self._distributions(circuit, table[own]).round(12), 1, self.lab.rng)
            else:
                bits = self.lab.run(circuit, table[own], limits.min_shots if limits else 1)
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
