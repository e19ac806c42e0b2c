"""Take jobs through a remote queue: journalled first, submitted once, all queued before any is awaited."""

from __future__ import annotations

import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from qknn_core.errors import BackendError, BudgetError, QknnError
from qknn_core.execution.accounting.budget import Account, Reservation
from qknn_core.execution.accounting.cost import Cost, written
from qknn_core.execution.accounting.usage import Usage, report
from qknn_core.execution.remote.batch import Job
from qknn_core.execution.remote.journal import Entry, Journal
from qknn_core.interfaces.device import JobFailedError, JobQueue, ShortResult
from qknn_core.messages import counted
from qknn_core.progress import Progress

T = TypeVar("T")

REUSED = "results of jobs in the journal"
RETRY_SECONDS = (1.0, 2.0, 5.0, 15.0, 30.0, 60.0)
POLL_SECONDS = (0.2, 30.0)

_log = logging.getLogger("qknn")
_UNANSWERED: dict[str, Reservation] = {}
"""By token, the submissions that the service may have accepted. They stay charged until that is known."""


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


def require_allowance(queue: JobQueue, cost: Cost) -> None:
    """Refuse work that the account has no time left for, since the service would only let it wait."""
    if cost.seconds and (left := patiently(queue, queue.seconds_left)) is not None and cost.seconds > left:
        raise BudgetError(
            f"This needs {written(cost.seconds, 'seconds')}, and the allowance for {queue.address} has "
            f"{written(left, 'seconds')} left, so nothing more was submitted. Wait until it is renewed, or "
            f"pass budget='{left:g}s' to see which settings fit."
        )


def trace(queue: JobQueue, journal: Journal, token: str) -> Entry:
    """Find out whether a submission that was never answered reached the service. Hold the journal's lock."""
    entry = journal.entry(token)
    if entry.state != "intended":
        return entry
    if job_id := queue.find(token, entry.created):
        journal.submitted(token, job_id)
    if reservation := _UNANSWERED.pop(token, None):
        if job_id:
            report(reservation.usage)
        else:
            reservation.settle(Usage())
    return journal.entry(token)


def locked_trace(queue: JobQueue, journal: Journal, token: str) -> Entry:
    """`trace`, while no other process can be submitting that job."""
    with journal.locked():
        return trace(queue, journal, token)


class Dispatch:
    """Brings some jobs to the point where the journal holds all their results."""

    def __init__(self, queue: JobQueue, journal: Journal, account: Account) -> None:
        self.queue, self.journal, self.account = queue, journal, account
        self._reserved: dict[str, Reservation] = {}

    def run(self, jobs: Sequence[Job], cost: Cost) -> None:
        """Submit the jobs that are not paid for, which come to `cost`, and wait for all of them."""
        if cost.jobs:
            patiently(self.queue, self.queue.require_online)
            require_allowance(self.queue, cost)
            timed = [budget for budget in self.account.limited if budget.unit != "shots"]
            rooms = [budget.left / amount for budget in timed if (amount := cost.amount(budget.unit))]
            self.queue.headroom = min(rooms, default=float("inf"))
        try:
            submitted, progress = [], Progress("submissions", len(jobs))
            for job in jobs:
                submitted.append(job.entry or patiently(self.queue, partial(self._submit, job)))
                progress.advance()
            self._wait(jobs, submitted)
        except KeyboardInterrupt:
            _log.warning("Interrupted. Submitted jobs stay in the queue. %s", _resuming(self.queue))
            raise

    def _submit(self, job: Job) -> Entry:
        batch, queue, journal, usage = job.batch, self.queue, self.journal, job.usage
        token = journal.intend(batch.key, job.place, queue.address, len(job.table), batch.shots, usage.cost)
        try:
            with journal.locked():
                # An earlier try may have reached the service without living to record its answer.
                entry = (
                    trace(queue, journal, token) if journal.entry(token).tries > 1 else journal.entry(token)
                )
                if entry.state != "intended":
                    return entry
                _UNANSWERED[token] = self._reserved[token] = self.account.reserve(usage)
                journal.submitted(token, queue.submit(batch.circuit, job.table, batch.shots, token))
                del _UNANSWERED[token]
        except Exception as error:
            if not queue.is_transient(error):
                with suppress(Exception):  # the first error says more
                    locked_trace(queue, journal, token)
            raise
        self.account.report(usage)
        return journal.entry(token)

    def _wait(self, jobs: Sequence[Job], entries: Sequence[Entry]) -> None:
        deadline, lost = time.monotonic() + self.queue.timeout, []
        progress = Progress("jobs", len(jobs))
        for job, entry in zip(jobs, entries, strict=True):
            if entry.state == "submitted":
                self._collect(job, entry, deadline, progress)
            ended = self.journal.entry(entry.token)
            # What a job lacked before this round is made up by others among `jobs`.
            if ended.state != "done" or (ended.missing and not (job.entry and job.entry.missing)):
                lost.append(ended)
            progress.advance()
        if lost:
            first, reason = lost[0], lost[0].reason.rstrip(".") or "no reason was given"
            fate = (
                f"lacks {counted(sum(first.missing), 'shot')}" if first.missing else f"ended as {first.state}"
            )
            kept = "All that came back is kept: running again submits only the rest."
            raise BackendError(
                f"{len(lost)} of {len(jobs)} jobs on {self.queue.address} gave no full result. Job "
                f"{first.job_id} {fate}: {reason}. {kept if self.queue.journal else _resuming(self.queue)}"
            )

    def _collect(self, job: Job, entry: Entry, deadline: float, progress: Progress) -> None:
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
        if status.state == "done":
            try:
                self._fetch(job, entry.token, job_id)
            except JobFailedError as error:
                self.journal.ended(entry.token, "failed", str(error))
        else:
            self.journal.ended(entry.token, status.state, status.reason)
        self._settle(job, self.journal.entry(entry.token))

    def _fetch(self, job: Job, token: str, job_id: str) -> None:
        batch, reason, missing = job.batch, "", []
        bits = patiently(self.queue, partial(self.queue.fetch, job_id, batch.circuit, batch.shots))
        if isinstance(bits, ShortResult):
            reason, missing = bits.reason, [batch.shots - len(row) for row in bits.rows]
            bits = np.array([np.pad(row, [(0, batch.shots - len(row)), (0, 0)]) for row in bits.rows])
        self.journal.ended(token, "done", reason, batch.packed(bits, len(job.table), "it").tobytes(), missing)

    def _settle(self, job: Job, entry: Entry) -> None:
        """Put what the service bills in place of the estimate."""
        seconds = None
        with suppress(BackendError):  # the result is safe, and the estimate will do
            seconds = patiently(self.queue, partial(self.queue.seconds_used, str(entry.job_id)))
        if seconds is None and not entry.missing:
            return
        billed = Cost.of(job.batch.tariff, job.usage.shots - sum(entry.missing), 1, seconds)
        self.journal.billed(entry.token, billed)
        if reservation := self._reserved.get(entry.token):
            circuits = entry.circuits - entry.missing.count(entry.shots)
            self.account.report(reservation.settle(replace(job.usage, circuits=circuits, **vars(billed))))


def cancel(queue: JobQueue, journal: Journal, token: str) -> None:
    """Ask the service to drop a job. One that is done by now stays on record, so its result is not lost."""
    with journal.locked():
        if (job_id := patiently(queue, partial(trace, queue, journal, token)).job_id) is None:
            journal.ended(token, "cancelled", "it never reached the service")
            return
    if (status := patiently(queue, partial(queue.status, job_id))).state == "submitted":
        patiently(queue, partial(queue.cancel, job_id))
        status = patiently(queue, partial(queue.status, job_id))
    if status.state in ("failed", "cancelled"):
        journal.ended(token, status.state, status.reason)
