"""The record of remote jobs, in SQLite, from which a stopped run carries on."""

from __future__ import annotations

import os
import sqlite3
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, Self

from qknn_core.errors import InputError

FORMAT_VERSION = 1
OPEN_STATES = ("intended", "submitted")

# Long enough to outlast another process's slowest submission.
_LOCK_SECONDS = 1800
_WEEK = 7 * 24 * 3600
_SCHEMA = (
    """CREATE TABLE IF NOT EXISTS jobs (
        token TEXT PRIMARY KEY,  -- ours, and sent with the job, so that the service can find it by it
        batch TEXT NOT NULL,     -- a digest of the call, device, circuit, angles and shots
        place INTEGER NOT NULL,  -- among the batch's jobs
        backend TEXT NOT NULL,
        circuits INTEGER NOT NULL,
        shots INTEGER NOT NULL,  -- for each circuit
        created REAL NOT NULL,
        state TEXT NOT NULL DEFAULT 'intended',  -- then submitted, then done, failed or cancelled
        tries INTEGER NOT NULL DEFAULT 1,        -- submissions that may have begun
        job_id TEXT,
        reason TEXT NOT NULL DEFAULT '',
        result BLOB  -- the bits as (circuits, shots, measured qubits), packed along the shots, high bit first
    )""",
    """CREATE UNIQUE INDEX IF NOT EXISTS live ON jobs (batch, place)
        WHERE state NOT IN ('failed', 'cancelled')""",
    f"PRAGMA user_version = {FORMAT_VERSION}",
)


@dataclass(frozen=True)
class Entry:
    """One job. A failed or cancelled one stays on record, and a new entry takes its place."""

    token: str
    place: int
    backend: str
    circuits: int
    shots: int
    created: float
    state: str
    tries: int
    job_id: str | None
    reason: str


_COLUMNS = ", ".join(column.name for column in fields(Entry))
_LIVE = "state NOT IN ('failed', 'cancelled')"


def journal_path() -> Path:
    """In the folder named by `QKNN_HOME`, or else the user's data folder."""
    from platformdirs import user_data_path

    home = os.environ.get("QKNN_HOME")
    return (Path(home).expanduser() if home else user_data_path("qknn", appauthor=False)) / "jobs.sqlite"


class Journal:
    """Open it in a `with` block. Without a path, it lasts only that long."""

    def __init__(self, path: Path | None) -> None:
        if path:
            path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        self._path = path
        try:
            self._database = sqlite3.connect(path or ":memory:", _LOCK_SECONDS, isolation_level=None)
            (version,) = self._database.execute("PRAGMA user_version").fetchone()
        except sqlite3.Error as error:
            raise self._unusable(error) from error
        if version > FORMAT_VERSION:
            self._database.close()
            raise InputError(
                f"The job journal {path} has format {version}, and this qknn reads up to {FORMAT_VERSION}. "
                "Upgrade qknn, or set QKNN_HOME to another folder."
            )
        if not version:
            with self.locked():
                for statement in _SCHEMA:
                    self._run(statement)

    @classmethod
    def existing(cls) -> Self:
        """The user's journal, for reading: where there is none yet, none is made."""
        return cls(path if (path := journal_path()).exists() else None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._database.close()

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Keep every other writer out. The lock goes with the process, however that ends."""
        self._run("BEGIN IMMEDIATE")
        with self._database:
            yield

    def intend(self, batch: str, place: int, backend: str, circuits: int, shots: int) -> str:
        """Record, durably, that a submission is about to begin; returns the job's token."""
        with self.locked():
            self._run(
                f"""INSERT INTO jobs (token, batch, place, backend, circuits, shots, created)
                VALUES (?, ?, ?, ?, ?, ?, ?)
                ON CONFLICT (batch, place) WHERE {_LIVE} DO UPDATE SET tries = tries + 1""",
                *(str(uuid.uuid4()), batch, place, backend, circuits, shots, time.time()),
            )
            return self._entries(f"batch = ? AND place = ? AND {_LIVE}", batch, place)[0].token

    def submitted(self, token: str, job_id: str) -> None:
        """Record the id that the service gave a job."""
        self._run("UPDATE jobs SET state = 'submitted', job_id = ? WHERE token = ?", job_id, token)

    def ended(self, token: str, state: str, reason: str = "", result: bytes | None = None) -> None:
        """Record how an open job ended."""
        self._run(
            "UPDATE jobs SET state = ?, reason = ?, result = ? WHERE token = ? AND state IN (?, ?)",
            *(state, reason, result, token, *OPEN_STATES),
        )

    def entry(self, token: str) -> Entry:
        """The job with this token."""
        return self._entries("token = ?", token)[0]

    def result(self, token: str) -> bytes:
        """The packed bits of a job that is done."""
        return bytes(self._run("SELECT result FROM jobs WHERE token = ?", token)[0][0])

    def paid_for(self, batch: str) -> dict[int, Entry]:
        """A batch's jobs that are queued, running or done, by place."""
        return {e.place: e for e in self._entries(f"batch = ? AND {_LIVE} AND job_id IS NOT NULL", batch)}

    def entries(self) -> list[Entry]:
        """Every job, oldest first."""
        return self._entries("1 ORDER BY created")

    def recent_addresses(self) -> list[str]:
        """The devices of the jobs that are unfinished or under a week old, oldest first."""
        recent = self._entries(
            "state IN (?, ?) OR created > ? ORDER BY created", *OPEN_STATES, time.time() - _WEEK
        )
        return [entry.backend for entry in recent]

    def _entries(self, condition: str, *values: object) -> list[Entry]:
        return [Entry(*row) for row in self._run(f"SELECT {_COLUMNS} FROM jobs WHERE {condition}", *values)]

    def _run(self, statement: str, *values: object) -> list[Any]:
        try:
            return self._database.execute(statement, values).fetchall()
        except sqlite3.Error as error:
            raise self._unusable(error) from error

    def _unusable(self, error: sqlite3.Error) -> InputError:
        return InputError(
            f"The job journal {self._path} cannot be used: {error}. Repair or restore it. Another QKNN_HOME "
            "starts a new journal, and the jobs in this one would then be paid for again."
        )
