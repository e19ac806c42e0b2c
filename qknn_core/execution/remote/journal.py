"""The record of remote jobs, in SQLite, from which a stopped run carries on."""

from __future__ import annotations

import hashlib
import json
import logging
import os
import sqlite3
import time
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, fields
from itertools import chain
from pathlib import Path
from typing import Any, Self

from qknn_core.errors import InputError
from qknn_core.execution.accounting.cost import Cost

FORMAT_VERSION = 2
OPEN_STATES = ("intended", "submitted")

# Long enough to outlast another process's slowest submission.
_LOCK_SECONDS = 1800
_WEEK = 7 * 24 * 3600
_FORMAT_1 = (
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
)
_FORMAT_2 = (
    "ALTER TABLE jobs ADD seconds REAL",  # estimates, until the service reports what it bills
    "ALTER TABLE jobs ADD dollars REAL",
    "ALTER TABLE jobs ADD missing TEXT NOT NULL DEFAULT '[]'",  # see `Entry.missing`
    "ALTER TABLE jobs ADD checksum TEXT",
    "UPDATE jobs SET checksum = checksum(token, missing, result)",
    "CREATE TABLE layouts (key TEXT PRIMARY KEY, layout TEXT NOT NULL)",
)
_MIGRATIONS = (_FORMAT_1, _FORMAT_2)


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
    seconds: float | None
    dollars: float | None
    missing: list[int]
    """For each circuit, the shots that did not come back, stored as zeros at its end. Empty if all did."""


_COLUMNS = ", ".join(column.name for column in fields(Entry))
_LIVE = "state NOT IN ('failed', 'cancelled')"


def _checksum(token: str, missing: str, result: object) -> str | None:
    return (
        hashlib.sha256(f"{token}{missing}".encode() + result).hexdigest()
        if isinstance(result, bytes)
        else None
    )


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
        except sqlite3.Error as error:
            raise self._unusable(error) from error
        self._database.create_function("checksum", 3, _checksum)
        try:
            if self._version() < FORMAT_VERSION:
                with self.locked():  # another process may be migrating it too
                    for statement in chain(*_MIGRATIONS[self._version() :]):
                        self._run(statement)
                    self._run(f"PRAGMA user_version = {FORMAT_VERSION}")
        except InputError:
            self._database.close()
            raise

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

    def intend(self, batch: str, place: int, backend: str, circuits: int, shots: int, cost: Cost) -> str:
        """Record, durably, that a submission is about to begin; returns the job's token."""
        with self.locked():
            self._run(
                f"""INSERT INTO jobs
                (token, batch, place, backend, circuits, shots, created, seconds, dollars)
                VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)
                ON CONFLICT (batch, place) WHERE {_LIVE} DO UPDATE SET tries = tries + 1""",
                *(str(uuid.uuid4()), batch, place, backend, circuits, shots, time.time()),
                *(cost.seconds, cost.dollars),
            )
            return self._entries(f"batch = ? AND place = ? AND {_LIVE}", batch, place)[0].token

    def submitted(self, token: str, job_id: str) -> None:
        """Record the id that the service gave a job."""
        self._run("UPDATE jobs SET state = 'submitted', job_id = ? WHERE token = ?", job_id, token)

    def ended(
        self,
        token: str,
        state: str,
        reason: str = "",
        result: bytes | None = None,
        missing: Sequence[int] = (),
    ) -> None:
        """Record how an open job ended."""
        lacking = json.dumps(missing)
        self._run(
            """UPDATE jobs SET state = ?, reason = ?, result = ?, missing = ?, checksum = ?
            WHERE token = ? AND state IN (?, ?)""",
            *(state, reason, result, lacking, _checksum(token, lacking, result), token, *OPEN_STATES),
        )

    def billed(self, token: str, cost: Cost) -> None:
        """Record what the service says that a job cost."""
        self._run(
            "UPDATE jobs SET seconds = ?, dollars = ? WHERE token = ?", cost.seconds, cost.dollars, token
        )

    def layout(self, key: str) -> str | None:
        """The layout that is kept under `key`, if any."""
        return next((text for (text,) in self._run("SELECT layout FROM layouts WHERE key = ?", key)), None)

    def keep_layout(self, key: str, layout: str) -> str:
        """Keep `layout` under `key`, unless another came first. Returns the one that is kept."""
        self._run("INSERT OR IGNORE INTO layouts VALUES (?, ?)", key, layout)
        return str(self.layout(key))

    def entry(self, token: str) -> Entry:
        """The job with this token."""
        return self._entries("token = ?", token)[0]

    def result(self, token: str) -> bytes:
        """The packed bits of a job that is done."""
        return bytes(self._run("SELECT result FROM jobs WHERE token = ?", token)[0][0])

    def paid_for(self, batch: str, n_bits: int) -> dict[int, Entry]:
        """A batch's jobs that are queued, running or done, by place. A damaged result reopens its job."""
        damaged = f"""batch = ? AND {_LIVE} AND state = 'done' AND (
            checksum = checksum(token, missing, result) AND length(result) = circuits * ((shots + 7) / 8) * ?
        ) IS NOT 1"""
        for token, job_id in self._run(f"SELECT token, job_id FROM jobs WHERE {damaged}", batch, n_bits):
            fate = "fetched again" if job_id else "run again"
            logging.getLogger("qknn").warning(
                "The stored result of job %s is damaged, so it will be %s.", job_id or token, fate
            )
            self._run(
                "UPDATE jobs SET state = ?, reason = ?, missing = '[]' WHERE token = ?",
                *("submitted" if job_id else "failed", "its stored result was damaged", token),
            )
        return {e.place: e for e in self._entries(f"batch = ? AND {_LIVE} AND state != 'intended'", batch)}

    def unanswered(self, batch: str) -> list[str]:
        """The tokens of a batch's submissions that were begun, and may have reached the service."""
        return [
            entry.token for entry in self._entries(f"batch = ? AND {_LIVE} AND state = 'intended'", batch)
        ]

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
        rows = self._run(f"SELECT {_COLUMNS} FROM jobs WHERE {condition}", *values)
        return [Entry(*[*row[:-1], json.loads(row[-1])]) for row in rows]

    def _version(self) -> int:
        if (version := int(self._run("PRAGMA user_version")[0][0])) > FORMAT_VERSION:
            raise InputError(
                f"The job journal {self._path} has format {version}, and this qknn reads up to "
                f"{FORMAT_VERSION}. Upgrade qknn, or set QKNN_HOME to another folder."
            )
        return version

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
