"""Put off every operation until a measured qubit needs it, so that few qubits are in use together.

A chain is then worked through from one end to the other, and so is a test between two chains.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Protocol, TypeVar


class _OnQubits(Protocol):
    @property
    def qubits(self) -> tuple[int, ...]: ...


T = TypeVar("T", bound=_OnQubits)


def as_needed(steps: Sequence[T], measured: Sequence[int]) -> list[T]:
    """What the first measured qubit depends on, then what else the second does, and so on."""
    latest: dict[int, int] = {}
    needs = []
    for index, step in enumerate(steps):
        needs.append([latest[qubit] for qubit in step.qubits if qubit in latest])
        latest |= dict.fromkeys(step.qubits, index)
    done: dict[int, T] = {}
    waiting = [latest[qubit] for qubit in reversed(measured) if qubit in latest]
    while waiting:
        if missing := [index for index in needs[waiting[-1]] if index not in done]:
            waiting.append(missing[0])
        else:
            index = waiting.pop()
            done[index] = steps[index]
    return list(done.values())
