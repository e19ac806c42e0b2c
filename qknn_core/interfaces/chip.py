"""What a backend declares so that circuits are laid side by side on its device's good qubits."""

from __future__ import annotations

import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, Self

from qknn_core.circuit import Circuit
from qknn_core.interfaces.device import Placed
from qknn_core.interfaces.remote import RemoteBackend

# A failed benchmark is reported as an error of 1 by IBM, and as a fidelity of one half by Rigetti.
_BROKEN = 0.5


@dataclass(frozen=True)
class Chip:
    """The errors of a device's working qubits and couplers. Make it with `reporting`."""

    readout: Mapping[int, tuple[float, float]]
    """For each qubit, the chances of misreading a 0 and a 1."""
    gates: Mapping[int, float]
    """The average error of a one-qubit gate."""
    couplers: Mapping[tuple[int, int], float]
    """The average error of a two-qubit gate, under both orders of its qubits."""

    @classmethod
    def reporting(
        cls,
        readout: Mapping[int, tuple[float, float]],
        gates: Mapping[int, float],
        couplers: Mapping[tuple[int, int], float],
    ) -> Self:
        """The chip of a device that reports these errors, without whatever is broken."""
        working = [q for q in sorted(readout) if max(sum(readout[q]) / 2, gates[q]) < _BROKEN]
        links = {
            pair: worst
            for (a, b), error in sorted(couplers.items())
            if a in working and b in working and (worst := max(error, couplers.get((b, a), 0))) < _BROKEN
            for pair in ((a, b), (b, a))
        }
        return cls({q: readout[q] for q in working}, {q: gates[q] for q in working}, links)

    def __hash__(self) -> int:
        return hash(tuple(self.couplers.values()))

    @cached_property
    def neighbors(self) -> dict[int, list[int]]:
        """The qubits that each working qubit is coupled to."""
        found: dict[int, list[int]] = {qubit: [] for qubit in self.readout}
        for a, b in self.couplers:
            found[a].append(b)
        return found

    def broken_in(self, circuit: Circuit) -> list[tuple[int, ...]]:
        """The qubits and couplers that a placed circuit uses and that do not work."""
        used = {step.qubits for step in circuit.operations} | {(qubit,) for qubit in circuit.measured}
        return sorted(used - self.couplers.keys() - {(qubit,) for qubit in self.readout})


@dataclass(kw_only=True)
class ChipBackend(RemoteBackend):
    """A device that may report its errors. If it does, it is sent `Placed` circuits alone.

    They hold one-qubit gates, and CX and CZ between coupled qubits.
    """

    copies: int | Literal["auto"] = "auto"
    """The most copies of a circuit that are laid side by side."""
    spacing: int = 0
    """The idle qubits that are left between them."""
    insist: bool = False
    """Whether to pay for a run whose signal is too weak for its shots."""

    def validate(self) -> None:
        super().validate()
        self.require(self.copies == "auto" or self.copies >= 1, "copies", "1 or more, or auto")
        self.require(self.spacing >= 0, "spacing", "0 or more qubits")

    @property
    def chip(self) -> Chip | None:
        """The device's errors as last reported, or None if its qubits cannot be chosen."""
        return None

    def pack_qubits(self, circuit: Circuit) -> int:
        # A fake is sent what the real device would be, and takes it apart itself.
        return limits.qubits if (limits := self.limits) and self.chip else super().pack_qubits(circuit)

    def most_places(self, one_copy: Placed) -> int:
        """How many copies a single circuit may hold, where the service limits its size."""
        return sys.maxsize

    @property
    def shot_step(self) -> int:
        """The shots of a placed circuit are rounded up to a multiple of this."""
        return 1

    @property
    def variant(self) -> str:
        """Any options that change what the device does, so that the journal keeps their results apart."""
        return ""
