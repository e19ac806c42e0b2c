"""Count what is spent."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

_LOCK = threading.Lock()
_OPEN: dict[int | None, list[Usage]] = {}


@dataclass
class Usage:
    """Circuits, shots and jobs spent, and the ways in which results were obtained.

    A simulated state counts as one circuit. A circuit that a simulator splits into independent groups of
    qubits still counts as one. On a device every circuit that is sent counts. A job is one call to a backend.
    """

    circuits: int = 0
    shots: int = 0
    jobs: int = 0
    oracle_calls: int = 0
    methods: set[str] = field(default_factory=set)

    def add(self, other: Usage) -> None:
        """Add another count to this one."""
        with _LOCK:
            self.circuits += other.circuits
            self.shots += other.shots
            self.jobs += other.jobs
            self.oracle_calls += other.oracle_calls
            self.methods |= other.methods


@contextmanager
def track() -> Iterator[Usage]:
    """Count what is spent inside a `with` block. Blocks may nest.

    A block in the main thread counts every thread's work; one in another thread, that thread's alone.
    """
    usage, thread = Usage(), threading.get_ident()
    _OPEN[thread] = [*_OPEN.get(thread, []), usage]
    try:
        yield usage
    finally:
        _OPEN[thread] = [other for other in _OPEN[thread] if other is not usage]


def report(spent: Usage) -> None:
    """Add to every open `track()` that this thread's work belongs to."""
    for thread in {threading.get_ident(), threading.main_thread().ident}:
        for usage in _OPEN.get(thread, ()):
            usage.add(spent)
