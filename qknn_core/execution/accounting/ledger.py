"""A count of spending that an estimator shares with its clones, in this process and in others."""

from __future__ import annotations

import os
import socket
import sqlite3
import tempfile
import threading
import weakref
from contextlib import closing
from pathlib import Path
from typing import Any, Self

from qknn_core.execution.accounting.cost import UNITS, Cost, Unit

OPEN_PLANS: list[object] = []
"""The calls of `plan_of` that are under way. While there is one, no thread or worker may spend."""

_LOCK = threading.RLock()
_BY_FILE: weakref.WeakValueDictionary[Path, Ledger] = weakref.WeakValueDictionary()


def within(spent: float, more: float, limit: float) -> bool:
    """Whether `more` still fits. A plan and its jobs add up the same seconds in different orders."""
    return more <= 0 or spent + more <= limit + 1e-6


class Ledger:
    """Kept in memory until it is pickled, as for a worker process, and from then on in a temporary file."""

    def __init__(self, spent: dict[Unit, float] | None = None) -> None:
        self._spent = spent or dict.fromkeys(UNITS, 0)
        self._file: Path | None = None
        self.foreign = False
        """Whether it came from another machine or from a plan, so that nothing may be spent here."""

    @property
    def spent(self) -> dict[Unit, float]:
        """What every process has spent so far, in each unit."""
        self.add(Cost(0, 0, None, None))
        return self._spent

    def add(self, cost: Cost, limit: float | None = None, unit: Unit = "shots") -> bool:
        """Add to the count in one step, unless that would pass `limit`. Returns whether it did."""
        with _LOCK:
            if not (self._file and self._file.exists()):
                return self._add_here(cost, limit, unit)
            with closing(sqlite3.connect(self._file, timeout=60)) as database, database:
                database.execute("PRAGMA synchronous = OFF")
                database.execute("BEGIN IMMEDIATE")
                self._spent = dict(database.execute("SELECT unit, spent FROM ledger"))
                added = self._add_here(cost, limit, unit)
                database.executemany("REPLACE INTO ledger VALUES (?, ?)", self._spent.items())
                return added

    def _add_here(self, cost: Cost, limit: float | None, unit: Unit) -> bool:
        if fits := limit is None or within(self._spent[unit], cost.amount(unit), limit):
            self._spent = {each: self._spent[each] + cost.amount(each) for each in UNITS}
        return fits

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        with _LOCK:
            if not (self._file and self._file.exists()):
                handle, name = tempfile.mkstemp(prefix="qknn-budget-")
                os.close(handle)
                with closing(sqlite3.connect(name)) as database, database:
                    database.execute("CREATE TABLE ledger (unit PRIMARY KEY, spent)")
                    database.executemany("INSERT INTO ledger VALUES (?, ?)", self._spent.items())
                self._file = Path(name)
                _BY_FILE[self._file] = self
                weakref.finalize(self, self._file.unlink, missing_ok=True)
            host = None if self.foreign or OPEN_PLANS else socket.gethostname()
            return _reopened, (self._file, self.spent, host)


def _reopened(file: Path, spent: dict[Unit, float], host: str | None) -> Ledger:
    """Once the file has gone with the program that made it, the count goes on from `spent`."""
    with _LOCK:
        if (ledger := _BY_FILE.get(file)) is None:
            ledger = _BY_FILE[file] = Ledger(spent)
            ledger._file, ledger.foreign = file, host != socket.gethostname()
        return ledger
