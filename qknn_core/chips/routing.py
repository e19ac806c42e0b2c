"""Rewrite a circuit so that its two-qubit gates join coupled qubits only."""

from __future__ import annotations

from collections.abc import Collection, Sequence

import numpy as np
from scipy.sparse.csgraph import shortest_path

from qknn_core.circuit import Circuit, Gate, decompose, gate
from qknn_core.circuit.decomposition import ELEMENTARY_GATES

_LOOKAHEAD = 0.75 ** np.arange(16)
_SWEEPS = 3


def elementary(circuit: Circuit, in_line: bool) -> Circuit:
    """The gates that the measurement depends on, as one-qubit gates, CX and CZ.

    With `in_line`, a Toffoli gate takes eight CX along a line of three qubits, not six around a triangle.
    """
    steps = decompose(circuit, ELEMENTARY_GATES | {"ccx"} if in_line else ELEMENTARY_GATES).gates
    done = _Gates()
    for step in steps:
        for each in _toffoli(*step.qubits) if step.label == "ccx" else [step]:
            done.add(each)
    return Circuit(circuit.n_qubits, light_cone(done.gates, circuit.measured), circuit.measured)


def light_cone(gates: Sequence[Gate], qubits: Collection[int]) -> list[Gate]:
    """The gates that can change what is read on `qubits`."""
    reached, kept = set(qubits), []
    for step in reversed(gates):
        if not reached.isdisjoint(step.qubits):
            reached.update(step.qubits)
            kept.append(step)
    return kept[::-1]


def routed(circuit: Circuit, couplers: Collection[tuple[int, int]]) -> Circuit:
    """An elementary circuit with swaps along `couplers`, which connect all its qubits.

    As in SABRE (Li, Ding and Xie 2019), routing it backwards gives a better start for routing it forwards.
    """
    coupled = np.zeros((circuit.n_qubits,) * 2, dtype=bool)
    coupled[*np.transpose(list(couplers))] = True
    hops, start, tries = shortest_path(coupled), list(range(circuit.n_qubits)), []
    for _ in range(_SWEEPS):
        gates, end = _sweep(circuit.gates, hops, start)
        measured = [end[qubit] for qubit in circuit.measured]
        tries.append(Circuit(circuit.n_qubits, light_cone(gates, measured), measured))
        start = _sweep(circuit.gates[::-1], hops, end)[1]
    return min(tries, key=lambda each: sum(len(step.qubits) == 2 for step in each.gates))


def _sweep(gates: Sequence[Gate], hops: np.ndarray, start: Sequence[int]) -> tuple[list[Gate], list[int]]:
    """The gates with swaps among them, if qubit q starts on `start[q]`, and where each qubit ends."""
    where, done = np.array(start), _Gates()
    ahead = np.array([step.qubits for step in gates if len(step.qubits) == 2])
    for step in gates:
        if len(step.qubits) == 2:
            while hops[(ends := tuple(where[ahead[0]].tolist()))] > 1:
                # Of the swaps that bring the two closer, take the best for the gates that come next.
                options = {
                    (a, b): np.where(where == a, b, np.where(where == b, a, where))
                    for a, other in (ends, ends[::-1])
                    for b in np.flatnonzero((hops[a] == 1) & (hops[other] < hops[ends])).tolist()
                }
                coming = ahead[: len(_LOOKAHEAD)].T
                costs = [hops[*new[coming]] @ _LOOKAHEAD[: len(ahead)] for new in options.values()]
                pair, where = list(options.items())[np.argmin(np.round(costs, 9))]
                done.swap(*pair)
            ahead = ahead[1:]
        done.add(step.moved(where.tolist()))
    return done.gates, where.tolist()


class _Gates:
    """A list of gates, in which a gate cancels its inverse just before it."""

    def __init__(self) -> None:
        self.gates: list[Gate] = []

    def add(self, step: Gate) -> None:
        if (last := self._last_on(step.qubits)) and self.gates[last] == step.inverse():
            del self.gates[last]
        else:
            self.gates.append(step)

    def swap(self, a: int, b: int) -> None:
        if (last := self._last_on((a, b))) and self.gates[last] == gate("cx", b, a):
            a, b = b, a
        for pair in ((a, b), (b, a), (a, b)):
            self.add(gate("cx", *pair))

    def _last_on(self, qubits: Sequence[int]) -> int | None:
        """The place of the last gate on any of these qubits, counted from the end."""
        places = range(-1, -len(self.gates) - 1, -1)
        return next((place for place in places if not set(qubits).isdisjoint(self.gates[place].qubits)), None)


def _toffoli(a: int, b: int, target: int) -> list[Gate]:
    """Each parity of the three bits appears once on the way, and takes its eighth of a turn."""
    first, second = gate("cx", a, b), gate("cx", b, target)
    return [
        *(gate("h", target), gate("t", a), gate("t", b), gate("t", target)),
        *(first, gate("tdg", b), second, gate("t", target)),
        *(first, second, gate("tdg", target)) * 2,
        *(first, second, gate("h", target)),
    ]
