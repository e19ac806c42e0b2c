"""The simulated states of encoded rows."""

from __future__ import annotations

import threading
from dataclasses import replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from qknn_core.circuit import Circuit
from qknn_core.circuit.arrays import Floats
from qknn_core.interfaces import Backend, Rows, States


class _Simulated(NamedTuple):
    backend: Backend
    states: States


class StateCache:
    """Keeps states for as long as their rows exist. Rows picked from others share those rows' states."""

    def __init__(self, entries: dict[Rows, dict[Circuit, _Simulated]] | None = None) -> None:
        self._entries, self._lock = WeakKeyDictionary(entries or {}), threading.RLock()

    def __reduce__(self) -> tuple[Any, ...]:
        with self._lock:
            return StateCache, ({rows: dict(entry) for rows, entry in self._entries.items()},)

    def find(self, rows: Rows, circuit: Circuit, backend: Backend) -> States | None:
        """The states that `backend` has simulated for these rows in this circuit, if it has."""
        known = self._entries.get(rows, {}).get(circuit)
        if known and known.backend is backend:
            return known.states
        if rows.origin is None or (whole := self.find(rows.origin.rows, circuit, backend)) is None:
            return None
        return self.add(rows, circuit, backend, whole[rows.origin.picked])

    def add(self, rows: Rows, circuit: Circuit, backend: Backend, states: States) -> States:
        """Keep `states`, and return them."""
        with self._lock:
            self._entries.setdefault(rows, {})[circuit] = _Simulated(backend, states)
        return states

    def detached(self, rows: Rows, readings: Floats | None) -> Rows:
        """A copy of `rows` that has their states, and does not keep alive the rows they were picked from."""
        copy = replace(rows, readings=readings)
        for source in (rows, rows.origin.rows) if rows.origin else (rows,):
            for circuit, (backend, _) in list(self._entries.get(source, {}).items()):
                if (states := self.find(rows, circuit, backend)) is not None:
                    self.add(copy, circuit, backend, states)
        return copy
