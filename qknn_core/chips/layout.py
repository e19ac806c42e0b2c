"""Choose the places on a chip where copies of a circuit lose the least."""

from __future__ import annotations

import heapq
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import astuple, dataclass
from functools import lru_cache
from math import exp, log1p
from statistics import fmean, median

from qknn_core.chips.routing import elementary, light_cone, routed
from qknn_core.circuit import Circuit, Gate, Slot, independent_parts
from qknn_core.errors import TooWideError
from qknn_core.interfaces.chip import Chip
from qknn_core.interfaces.device import Placed

Place = tuple[int, ...]
"""The chip's qubit for each qubit of a circuit."""

_BEAM = 12
_REGIONS = 6
# A place is left out if it loses more than this many times the median, and this much besides.
_WORST_FACTOR, _WORST_MARGIN = 2.0, 0.01


@dataclass(frozen=True)
class Layout:
    """A routed circuit, and places for it that share no qubit, best first."""

    circuit: Circuit
    places: tuple[Place, ...]

    def side_by_side(self) -> Placed:
        """A copy on every place. Each reads its own columns, and gives its bits after the one before."""
        circuit, places = self.circuit, self.places
        gates = [
            step for n, place in enumerate(places) for step in circuit.moved(place, n * circuit.n_columns)
        ]
        return Placed(max(map(max, places)) + 1, gates, [p[q] for p in places for q in circuit.measured])

    def survival(self, chip: Chip, bits: tuple[int, ...]) -> float:
        """The chance that no error touches these measured bits, on the average place."""
        return _survival(self, chip, bits)

    def to_json(self) -> str:
        """As the journal keeps it."""
        circuit = self.circuit
        return json.dumps(
            [circuit.n_qubits, list(map(astuple, circuit.gates)), circuit.measured, self.places]
        )

    @classmethod
    def from_json(cls, text: str) -> Layout:
        """The layout that `to_json` gave."""
        n_qubits, steps, measured, places = json.loads(text)
        gates = [
            Gate(name, tuple(targets), Slot(*angle) if isinstance(angle, list) else angle, tuple(controls))
            for name, targets, angle, controls in steps
        ]
        return cls(Circuit(n_qubits, gates, measured), tuple(map(tuple, places)))


@lru_cache(maxsize=64)
def lay_out(chip: Chip, circuit: Circuit, spacing: int = 0) -> Layout:
    """As many copies of a connected circuit as there are good places, with `spacing` idle qubits between."""
    free = set(chip.readout)
    circuit, first = _fitted(chip, circuit, free)
    wear, places = _Wear(chip, circuit), []
    waiting = [
        (wear.loss(first), first),
        *filter(None, (wear.best_from(qubit, free) for qubit in sorted(free))),
    ]
    heapq.heapify(waiting)
    while waiting:
        _, place = heapq.heappop(waiting)
        if free.issuperset(place):
            places.append(place)
            free -= _around(chip, place, spacing)
        elif (anchor := place[wear.order[0]]) in free and (other := wear.best_from(anchor, free)):
            heapq.heappush(waiting, other)
    worst = _WORST_FACTOR * median(map(wear.loss, places)) + _WORST_MARGIN
    return Layout(
        circuit, tuple(place for place in sorted(places, key=wear.loss) if wear.loss(place) <= worst)
    )


@lru_cache(maxsize=64)
def lay_out_once(chip: Chip, circuit: Circuit, spacing: int = 0) -> Layout:
    """One copy of any circuit, with each of its independent parts on the best place that is left."""
    free, place, gates, measured = set(chip.readout), list[int](), list[Gate](), dict[int, int]()
    for part in sorted(independent_parts(circuit), key=lambda part: -len(part.qubits)):
        own, best = _fitted(chip, part.circuit, free)
        qubits = range(len(place), len(place) + own.n_qubits)
        gates += [step.moved(qubits, part.columns) for step in own.gates]
        measured.update(zip(part.positions, (qubits[qubit] for qubit in own.measured), strict=True))
        place += best
        free -= _around(chip, best, spacing)
    return Layout(Circuit(len(place), gates, map(measured.__getitem__, sorted(measured))), (tuple(place),))


def placed(chip: Chip, circuit: Circuit) -> Placed:
    """`circuit` if it is placed already, or else one copy of it on the best qubits."""
    return circuit if isinstance(circuit, Placed) else lay_out_once(chip, circuit).side_by_side()


@lru_cache(maxsize=256)
def _survival(layout: Layout, chip: Chip, bits: tuple[int, ...]) -> float:
    circuit = layout.circuit
    read = [circuit.measured[bit] for bit in bits]
    wear = _Wear(chip, Circuit(circuit.n_qubits, light_cone(circuit.gates, read), read))
    return fmean(exp(-wear.loss(place)) for place in layout.places)


def _fitted(chip: Chip, circuit: Circuit, free: set[int]) -> tuple[Circuit, Place]:
    """The circuit in elementary gates, with swaps if it fits nowhere without, and its best place."""
    all_coupled = len(chip.couplers) == len(chip.readout) * (len(chip.readout) - 1)
    circuit = _compacted(elementary(circuit, in_line=not all_coupled))
    wear = _Wear(chip, circuit)
    if direct := min(filter(None, (wear.best_from(qubit, free) for qubit in sorted(free))), default=None):
        return circuit, direct[1]
    grown = [_region(chip, qubit, circuit.n_qubits, free) for qubit in sorted(free)]
    whole = {frozenset(region): (loss, region) for loss, region in grown if len(region) == circuit.n_qubits}
    if not whole:
        most = max((len(region) for _, region in grown), default=0)
        raise TooWideError.needing(circuit.n_qubits, most, "the working part of this chip")
    tries = []
    for _, region in sorted(whole.values())[:_REGIONS]:
        couplers = [
            (region.index(a), region.index(b)) for a, b in chip.couplers if a in region and b in region
        ]
        tries.append((routed(circuit, couplers), region))
    circuit, region = min(tries, key=lambda each: _Wear(chip, each[0]).loss(each[1]))
    return _compacted(circuit), tuple(region[qubit] for qubit in _used(circuit))


def _used(circuit: Circuit) -> list[int]:
    return sorted({qubit for step in circuit.gates for qubit in step.qubits}.union(circuit.measured))


def _compacted(circuit: Circuit) -> Circuit:
    new = {old: place for place, old in enumerate(_used(circuit))}
    return Circuit(len(new), circuit.moved(new), (new[qubit] for qubit in circuit.measured))


def _region(chip: Chip, start: int, size: int, free: set[int]) -> tuple[float, Place]:
    """Up to `size` connected qubits, grown from `start` along the best couplers, after their total error."""
    edge, region, total = [(0.0, start)], list[int](), 0.0
    while edge and len(region) < size:
        error, qubit = heapq.heappop(edge)
        if qubit not in region:
            region.append(qubit)
            total += error
            for other in free.intersection(chip.neighbors[qubit]):
                # Two-qubit gates outnumber readouts in any circuit that needs swaps.
                heapq.heappush(edge, (chip.couplers[qubit, other] + sum(chip.readout[other]) / 20, other))
    return total, tuple(region)


def _around(chip: Chip, place: Place, spacing: int) -> set[int]:
    """The qubits of a place, and those up to `spacing` couplers from it."""
    near = set(place)
    for _ in range(min(spacing, len(chip.readout))):
        near = near.union(*(chip.neighbors[qubit] for qubit in near))
    return near


class _Wear:
    """A circuit's use of each qubit and coupler, and so its loss on a place: -log(chance of no error)."""

    def __init__(self, chip: Chip, circuit: Circuit) -> None:
        self.chip, self.measured = chip, set(circuit.measured)
        # Chips turn about Z for nothing, by shifting the phase of later pulses.
        self.pulses = Counter(step.targets[0] for step in circuit.gates if not step.kind.diagonal)
        self.links: list[Counter[int]] = [Counter() for _ in range(circuit.n_qubits)]
        for a, b in (step.qubits for step in circuit.gates if len(step.qubits) == 2):
            self.links[a][b] += 1
            self.links[b][a] += 1
        self.order: list[int] = []
        """The qubits, each after one that it is linked to if there is any."""
        for first in sorted(range(circuit.n_qubits), key=lambda qubit: -len(self.links[qubit])):
            queue = [first]
            for qubit in queue:
                if qubit not in self.order:
                    self.order.append(qubit)
                    queue += self.links[qubit]

    def loss(self, place: Sequence[int]) -> float:
        return sum(self._added(q, at, dict(enumerate(place[:q]))) for q, at in enumerate(place))

    def best_from(self, anchor: int, free: set[int]) -> tuple[float, Place] | None:
        """The loss and place that a beam search finds, with the first qubit of `order` on `anchor`."""
        beam: list[tuple[float, Place]] = [(self._added(self.order[0], anchor, {}), (anchor,))]
        for qubit in self.order[1:]:
            longer = []
            for loss, chosen in beam:
                where, room = dict(zip(self.order, chosen, strict=False)), free
                for other in self.links[qubit].keys() & where:
                    room = room.intersection(self.chip.neighbors[where[other]])
                longer += [(loss + self._added(qubit, at, where), (*chosen, at)) for at in room - set(chosen)]
            if not (beam := heapq.nsmallest(_BEAM, longer)):
                return None
        loss, chosen = beam[0]
        return loss, tuple(at for _, at in sorted(zip(self.order, chosen, strict=True)))

    def _added(self, qubit: int, at: int, where: dict[int, int]) -> float:
        """The loss of putting `qubit` on the chip's qubit `at`, beside those that are placed already."""
        chip = self.chip
        links = sum(
            n * log1p(-chip.couplers[at, where[q]]) for q, n in self.links[qubit].items() if q in where
        )
        readout = log1p(-sum(chip.readout[at]) / 2) if qubit in self.measured else 0
        return -(links + readout + self.pulses[qubit] * log1p(-chip.gates[at]))
