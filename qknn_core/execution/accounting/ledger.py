"""A count of spent shots that an estimator shares with its clones, in this process and in others."""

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

OPEN_PLANS: list[object] = []
"""The calls of `plan_of` that are under way. While there is one, no thread or worker may spend."""

_LOCK = threading.RLock()
_BY_FILE: weakref.WeakValueDictionary[Path, Ledger] = weakref.WeakValueDictionary()


class Ledger:
    """Kept in memory until it is pickled, as for a worker process, and from then on in a temporary file."""

    def __init__(self, spent: int = 0) -> None:
        self._spent = spent
        self._file: Path | None = None
        self.foreign = False
        """Whether it came from another machine or from a plan, so that nothing may be spent here."""

    @property
    def spent(self) -> int:
        """The shots spent so far, by every process."""
        self.add(0)
        return self._spent

    def add(self, shots: int, limit: int | None = None) -> bool:
        """Add to the count in one step, unless that would pass `limit`. Returns whether it did."""
        with _LOCK:
            if not (self._file and self._file.exists()):
                return self._add_here(shots, limit)
            with closing(sqlite3.connect(self._file, timeout=60)) as database, database:
                database.execute("PRAGMA synchronous = OFF")
                database.execute("BEGIN IMMEDIATE")
                (self._spent,) = database.execute("SELECT spent FROM ledger").fetchone()
                added = self._add_here(shots, limit)
                database.execute("UPDATE ledger SET spent = ?", (self._spent,))
                return added

    def _add_here(self, shots: int, limit: int | None) -> bool:
        fits = shots <= 0 or limit is None or self._spent + shots <= limit
        self._spent += shots if fits else 0
        return fits

    def __deepcopy__(self, memo: object) -> Self:
        return self

    def __reduce__(self) -> tuple[Any, ...]:
        with _LOCK:
            if not (self._file and self._file.exists()):
                handle, name = tempfile.mkstemp(prefix="qknn-budget-")
                os.close(handle)
                with closing(sqlite3.connect(name)) as database, database:
                    database.execute("CREATE TABLE ledger AS SELECT ? AS spent", (self._spent,))
                self._file = Path(name)
                _BY_FILE[self._file] = self
                weakref.finalize(self, self._file.unlink, missing_ok=True)
            host = None if self.foreign or OPEN_PLANS else socket.gethostname()
            return _reopened, (self._file, self.spent, host)


def _reopened(file: Path, spent: int, host: str | None) -> Ledger:
    """Once the file has gone with the program that made it, the count goes on from `spent`."""
    with _LOCK:
        if (ledger := _BY_FILE.get(file)) is None:
            ledger = _BY_FILE[file] = Ledger(spent)
            ledger._file, ledger.foreign = file, host != socket.gethostname()
        return ledger
