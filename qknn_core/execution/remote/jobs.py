"""Take jobs through a remote queue: journalled first, submitted once, all queued before any is awaited."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TypeVar

import numpy as np

from qknn_core.circuit import Circuit
from qknn_core.circuit.arrays import Array, Bits, Floats, slices
from qknn_core.errors import BackendError, QknnError
from qknn_core.execution.accounting.budget import Account
from qknn_core.execution.accounting.usage import Usage
from qknn_core.execution.remote.journal import Entry, Journal
from qknn_core.execution.request import Result
from qknn_core.interfaces.device import JobFailedError, JobQueue
from qknn_core.numerics.outcomes import Shots
from qknn_core.progress import Progress

T = TypeVar("T")

REUSED = "results of jobs in the journal"
RETRY_SECONDS = (1.0, 2.0, 5.0, 15.0, 30.0, 60.0)
POLL_SECONDS = (0.2, 30.0)

_log = logging.getLogger("qknn")


@dataclass(frozen=True, eq=False)
class Batch:
    """One template over a table, cut into jobs of `per_job` rows. `key` names it in the journal."""

    circuit: Circuit
    table: Floats
    shots: int
    per_job: int
    key: str = ""

    @property
    def cuts(self) -> list[slice]:
        """The rows of each job."""
        return slices(len(self.table), self.per_job)

    def cost(self, paid_for: Sequence[Entry] = ()) -> Usage:
        """What the jobs cost, apart from those already `paid_for`."""
        rows = len(self.table) - sum(entry.circuits for entry in paid_for)
        return Usage(rows, rows * self.shots, -(-len(self.table) // self.per_job) - len(paid_for))

    def packed(self, bits: Array, rows: int, source: str) -> Bits:
        """Eight shots to a byte, once it is certain that these bits answer this many rows."""
        if bits.shape != (expected := (rows, self.shots, len(self.circuit.measured))):
            raise JobFailedError(
                f"{source} returned (circuits, shots, bits) of {bits.shape}, not {expected}."
            )
        return np.packbits(bits.astype(np.uint8, copy=False), axis=1)

    def result(self, packed: Bits) -> Result:
        """The result that the packed bits of every row stand for."""
        return lambda rows: Shots(np.unpackbits(packed[rows], 1, self.shots))

    def stored(self, journal: Journal) -> Bits | None:
        """The packed bits of every row, or None while any job is unfinished."""
        done = [entry for _, entry in sorted(journal.paid_for(self.key).items()) if entry.state == "done"]
        if self.cost(done).jobs:
            return None
        packed = np.frombuffer(b"".join(journal.result(entry.token) for entry in done), np.uint8)
        return packed.reshape(len(self.table), -1, len(self.circuit.measured))


def patiently(queue: JobQueue, request: Callable[[], T]) -> T:
    """Make a request, and repeat it a few times while it fails for a passing reason."""
    pauses = iter(RETRY_SECONDS)
    while True:
        try:
            return request()
        except QknnError:
            raise
        except Exception as error:
            if not queue.is_transient(error) or (pause := next(pauses, None)) is None:
                cause = f"{type(error).__name__}: {str(error).rstrip('.')}"
                raise BackendError(
                    f"A request to {queue.address} failed. {cause}. {_resuming(queue)}"
                ) from error
            _log.info("%s: %s. Trying again in %g s.", queue.address, type(error).__name__, pause)
            time.sleep(pause)


def _resuming(queue: JobQueue) -> str:
    if queue.journal:
        return "Run again to carry on from the journal, or see `qknn jobs`."
    return "The journal is off, so running again would submit every job anew."


class Dispatch:
    """Brings some batches to the point where the journal holds all their results."""

    def __init__(self, queue: JobQueue, journal: Journal, account: Account) -> None:
        self.queue, self.journal, self.account = queue, journal, account

    def run(self, batches: Sequence[Batch]) -> None:
        """Submit the jobs that the journal lacks, and wait for all of them."""
        try:
            self._wait(self._submit_all(batches))
        except KeyboardInterrupt:
            _log.warning("Interrupted. Submitted jobs stay in the queue. %s", _resuming(self.queue))
            raise

    def _submit_all(self, batches: Sequence[Batch]) -> list[tuple[Batch, Entry]]:
        paid = {batch: self.journal.paid_for(batch.key) for batch in batches}
        self.account.require(sum(batch.cost(list(paid[batch].values())).shots for batch in batches))
        if known := sum(map(len, paid.values())):
            _log.info("The journal holds %d of these jobs; they are not submitted again.", known)
            self.account.report(Usage(methods={REUSED}))
        jobs = [(batch, place, cut) for batch in batches for place, cut in enumerate(batch.cuts)]
        waiting, progress = [], Progress("submissions", len(jobs))
        for batch, place, cut in jobs:
            submit = partial(self._submit, batch, place, batch.table[cut])
            waiting.append((batch, paid[batch].get(place) or patiently(self.queue, submit)))
            progress.advance()
        return waiting

    def _submit(self, batch: Batch, place: int, table: Floats) -> Entry:
        token = self.journal.intend(batch.key, place, self.queue.address, len(table), batch.shots)
        cost = Usage(len(table), len(table) * batch.shots, 1)
        with self.journal.locked():
            entry = self.journal.entry(token)
            if entry.state != "intended":
                return entry
            # An earlier try may have reached the service without living to record its answer.
            job_id = self.queue.find(token, entry.created) if entry.tries > 1 else None
            self.account.reserve(cost.shots)
            try:
                job_id = job_id or self.queue.submit(batch.circuit, table, batch.shots, token)
            except BaseException:
                self.account.reserve(-cost.shots)
                raise
            self.journal.submitted(token, job_id)
        self.account.report(cost)
        return self.journal.entry(token)

    def _wait(self, jobs: Sequence[tuple[Batch, Entry]]) -> None:
        deadline, lost = time.monotonic() + self.queue.timeout, []
        progress = Progress("jobs", len(jobs))
        for batch, entry in jobs:
            if entry.state == "submitted":
                entry = self._collect(batch, entry, deadline, progress)
            if entry.state != "done":
                lost.append(entry)
            progress.advance()
        if lost:
            first = lost[0]
            kept = (
                "The others' results are kept: running again submits only these."
                if self.queue.journal
                else ""
            )
            raise BackendError(
                f"{len(lost)} of {len(jobs)} jobs on {self.queue.address} gave no result. Job {first.job_id} "
                f"ended as {first.state}: {first.reason.rstrip('.') or 'no reason was given'}. {kept}".strip()
            )

    def _collect(self, batch: Batch, entry: Entry, deadline: float, progress: Progress) -> Entry:
        job_id, (pause, longest) = str(entry.job_id), POLL_SECONDS
        while (status := patiently(self.queue, partial(self.queue.status, job_id))).state == "submitted":
            if (left := deadline - time.monotonic()) <= 0:
                raise BackendError(
                    f"Job {job_id} did not finish within timeout={self.queue.timeout:g} seconds, and is "
                    f"still in the queue. {_resuming(self.queue)}"
                )
            time.sleep(min(pause, left))
            progress.advance(0)
            pause = min(1.5 * pause, longest)
        if status.state != "done":
            self.journal.ended(entry.token, status.state, status.reason)
            return self.journal.entry(entry.token)
        try:
            bits = patiently(self.queue, partial(self.queue.fetch, job_id, batch.circuit, batch.shots))
            self.journal.ended(entry.token, "done", result=batch.packed(bits, entry.circuits, "it").tobytes())
        except JobFailedError as error:
            self.journal.ended(entry.token, "failed", str(error))
        return self.journal.entry(entry.token)


def cancel(queue: JobQueue, journal: Journal, token: str) -> None:
    """Ask the service to drop a job. One that is done by now stays on record, so its result is not lost."""
    with journal.locked():
        entry = journal.entry(token)
        job_id = entry.job_id or patiently(queue, partial(queue.find, token, entry.created))
        if job_id is None:
            journal.ended(token, "cancelled", "it never reached the service")
            return
        if entry.job_id is None:
            journal.submitted(token, job_id)
    if (status := patiently(queue, partial(queue.status, job_id))).state == "submitted":
        patiently(queue, partial(queue.cancel, job_id))
        status = patiently(queue, partial(queue.status, job_id))
    if status.state in ("failed", "cancelled"):
        journal.ended(token, status.state, status.reason)
