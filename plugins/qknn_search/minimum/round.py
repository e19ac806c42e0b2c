"""One round of the paper as circuits: registers, memory layout, and the stages put together."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from math import prod
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from qknn_core.circuit import Block, BlockCircuit, Gate, inverse
from qknn_core.circuit.arrays import Array, Floats
from qknn_core.errors import InputError
from qknn_core.interfaces import outcome_bits
from qknn_search.minimum import stages
from qknn_search.minimum.stages import Steps

Qram = Literal["serial", "fanout"]


def address_bits(count: int) -> int:
    return (count - 1).bit_length()


def padded(cells: Array) -> Array:
    """Repeat the last cell of each run's memory, shape (runs, cells, ...), up to a power of two."""
    count = cells.shape[1]
    return cells[:, np.arange(2 ** address_bits(count)).clip(max=count - 1)]


def _route_width(address: int) -> int:
    return 1 << address if address else 0


class Round:
    """The circuits for so many rows and centres, whose features are integers of `bits` bits.

    They are templates: the memory's bits and the search's threshold are columns of `table`. Phases have
    `precision` bits. The cosine is never needed together with route and bus, so they share the work qubits.
    A `serial` QRAM reads its cells one after another. A `fanout` one reads them at once, with more qubits.
    """

    def __init__(
        self, rows: int, centers: int, features: int, bits: int, precision: int, qram: Qram = "serial"
    ) -> None:
        if qram not in get_args(Qram):
            raise InputError(f"qram must be 'serial' or 'fanout', got {qram!r}.")
        self.centers, self.bits, self.qram = centers, bits, qram
        n, m = address_bits(rows), address_bits(centers)
        pads = centers < 1 << m
        work = max(_route_width(max(n, m)) + self._word_qubits(max(n, m)), precision - 1 + pads)
        edges = list(accumulate((n, m, features, features, 1, precision, work), initial=0))
        registers = [range(*ends) for ends in pairwise(edges)]
        self.row_address, self.center_address, self.row_angles, self.center_angles = registers[:4]
        (self.ancilla,), self.phase, self.work = registers[4:]
        self.n_qubits = edges[-1]
        self.value, self._flag = self.work[: precision - 1], self.work[precision - 1 :][:pads]
        self._memory = (2**n + 2**m, features, bits)
        self.memory_bits = prod(self._memory)
        self._searches: dict[int, BlockCircuit] = {}

    def table(self, rows: Array, centers: Array, level: ArrayLike = 0, address: ArrayLike = 0) -> Floats:
        """A line for each run, from integers of shape (runs, rows or centres, features).

        The search marks the centres whose (cosine level, address) is below (`level`, `address`).
        """
        memory = outcome_bits(np.hstack([padded(rows), padded(centers)]), self.bits).reshape(len(rows), -1)
        threshold = np.broadcast_to(np.left_shift(level, len(self.center_address)) + address, len(rows))
        return np.hstack([memory, outcome_bits(threshold, len(self._key))]).astype(float)

    @cached_property
    def test(self) -> Steps:
        """A: load the addressed row (W) and centre (V) as angles, then run the swap test (U)."""
        return [*self.loads, self.swap_test]

    @cached_property
    def swap_test(self) -> Block:
        """U."""
        return Block("U", stages.swap_test(self.ancilla, self.row_angles, self.center_angles))

    @cached_property
    def loads(self) -> tuple[Block, Block]:
        """W and V."""
        rows, centers = np.split(
            np.arange(self.memory_bits).reshape(self._memory), [2 ** len(self.row_address)]
        )
        return (
            Block("W", self._loading(self.row_address, self.row_angles, rows)),
            Block("V", self._loading(self.center_address, self.center_angles, centers)),
        )

    @cached_property
    def estimation(self) -> Steps:
        """Superpose the centres, and write each one's phase for the addressed row."""
        digitise = stages.phase_estimation(self.phase, self.test, self.angles, self.ancilla)
        return [*stages.hadamards(self.center_address), *self.test, *digitise]

    @cached_property
    def oracle(self) -> Steps:
        """Flip the sign of the centres below the threshold. Padding is never below it."""
        compute = [self._cosine]
        for flag in self._flag:
            compute.append(Block("PAD", stages.padding_flag(self.center_address, flag, self.centers)))
        return [*compute, self.comparator, *inverse(compute)]

    @cached_property
    def comparator(self) -> Block:
        """Flip the sign where (padding, cosine level, address) is below the threshold."""
        return Block("BELOW", stages.comparator(self._key, self.memory_bits))

    @cached_property
    def reflection(self) -> Block:
        """Flip the sign of the state that `estimation` starts from."""
        return Block(
            "S", stages.zero_reflection([*self.center_address, *self.phase, *self.angles, self.ancilla])
        )

    @cached_property
    def iteration(self) -> Steps:
        """One Grover iteration."""
        return [*self.oracle, self._estimation.inverse(), self.reflection, self._estimation]

    @cached_property
    def reading(self) -> BlockCircuit:
        """Measure a row's address, a centre's address and their cosine level."""
        steps = [*stages.hadamards(self.row_address), *self.estimation, self._cosine]
        return BlockCircuit(self.n_qubits, steps, [*self.row_address, *self.center_address, *self.value])

    def search(self, iterations: int) -> BlockCircuit:
        """Amplify the centres below the threshold, then measure a row's address and a centre's."""
        if iterations not in self._searches:
            steps = [*stages.hadamards(self.row_address), self._estimation, *self.iteration * iterations]
            self._searches[iterations] = BlockCircuit(
                self.n_qubits, steps, [*self.row_address, *self.center_address]
            )
        return self._searches[iterations]

    def figures(self) -> dict[str, BlockCircuit]:
        """The stages of the paper's Figures 6 to 9, by name, with their registers' names for drawing."""
        (rows, centers), ancilla = self.loads, [self.ancilla]
        both = [*self.row_address, *self.center_address]
        start = stages.hadamards(both)
        shown: dict[str, tuple[Sequence[Gate | Block], Sequence[int]]] = {
            "rows": (
                [*stages.hadamards(self.row_address), *rows.steps],
                [*self.row_address, *self.row_angles],
            ),
            "centers": (
                [*stages.hadamards(self.center_address), *centers.steps],
                [*self.center_address, *self.center_angles],
            ),
            "preparation": ([*start, rows, centers], [*both, *self.angles]),
            "fidelity": (self.swap_test.steps, ancilla),
            "test": ([*start, *self.test], [*both, *ancilla]),
            "rotation": (stages.rotation(self.test, self.angles, self.ancilla), ancilla),
            "reading": (self.reading.steps, self.reading.measured),
            "search": (self.search(1).steps, both),
        }
        registers = {
            "add_D": self.row_address,
            "add_C": self.center_address,
            "ang_D": self.row_angles,
            "ang_C": self.center_angles,
            "B": ancilla,
            "dig": self.phase,
            "work": self.work,
        }
        labels = [
            name if name == "B" else f"{name}{place}"
            for name, register in registers.items()
            for place in range(len(register))
        ]
        return {name: BlockCircuit(self.n_qubits, *stage, labels).trimmed() for name, stage in shown.items()}

    @property
    def angles(self) -> list[int]:
        """The angle qubits of the row, then those of the centre."""
        return [*self.row_angles, *self.center_angles]

    @property
    def _key(self) -> list[int]:
        return [*self._flag, *self.value, *self.center_address]

    @cached_property
    def _estimation(self) -> Block:
        return Block("QADC", self.estimation)

    @cached_property
    def _cosine(self) -> Block:
        return Block("COS", stages.cosine(self.phase, self.value))

    def _word_qubits(self, address_bits: int) -> int:
        return self.bits << address_bits if self.qram == "fanout" else self.bits

    def _loading(self, address: range, angles: range, columns: Array) -> list[Gate]:
        words = self._word_qubits(len(address))
        route = self.work[words:][: _route_width(len(address))]
        return stages.loading(address, route, self.work[:words], angles, columns)
