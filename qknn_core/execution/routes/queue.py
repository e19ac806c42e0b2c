"""The route of jobs in a remote queue, whose results the journal keeps."""

from __future__ import annotations

import hashlib
import json
import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from qknn_core.chips import Layout
from qknn_core.circuit import Circuit, Gate, Slot
from qknn_core.circuit.arrays import Floats
from qknn_core.errors import BackendError
from qknn_core.execution.accounting.usage import Usage
from qknn_core.execution.remote.batch import Batch, Job
from qknn_core.execution.remote.jobs import REUSED, Dispatch, locked_trace, patiently
from qknn_core.execution.remote.journal import Journal, journal_path
from qknn_core.execution.request import Request, Result, Workload
from qknn_core.execution.routes.device import DeviceRoute
from qknn_core.interfaces import ChipBackend, JobQueue, Placed
from qknn_core.interfaces.device import DirectQueue


@dataclass
class QueueRoute(DeviceRoute):
    """`call` names the estimator's call: only the same call again may reuse its journalled jobs."""

    queue: JobQueue
    call: str
    _batches_made: int = 0
    _announced: bool = False
    _new_layouts: dict[str, Layout] = field(default_factory=dict)

    def layout(self, request: Request, circuit: Circuit, make: Callable[[], Layout]) -> Layout:
        # The best qubits change with every calibration, and on others a resumed run would pay again.
        options = [getattr(self.config.backend, name) for name in ("copies", "spacing", "variant")]
        identity = [self.call, self.limits.name, self.config.shots, request.mitigate, *options]
        key = _digest(identity, circuit, request.table)
        with Journal.existing() if self.queue.journal else Journal(None) as journal:
            kept = journal.layout(key)
        return Layout.from_json(kept) if kept else self._new_layouts.setdefault(key, make())

    def quote(self, workload: Workload) -> tuple[Usage, list[Result] | None]:
        batches = [self._batch(piece) for piece in workload.pieces]
        with Journal.existing() if self.queue.journal else Journal(None) as journal:
            return _unpaid(self._jobs(batches, journal)), _stored(batches, journal)

    def _execute(self, batches: Sequence[Batch]) -> list[Result] | None:
        account = self.config.account
        with Journal(journal_path() if self.queue.journal else None) as journal:
            unpaid = _unpaid(jobs := self._jobs(batches, journal))
            account.require(unpaid.cost)
            self._require_working({job.batch.circuit for job in jobs if job.entry is None})
            while self._new_layouts:
                key, layout = self._new_layouts.popitem()
                journal.keep_layout(key, layout.to_json())
            account.report(replace(unpaid.times(0), methods=unpaid.methods))  # so a replay costs 0, not None
            if REUSED in unpaid.methods:
                self._announce()
            if isinstance(self.queue, DirectQueue):
                for job in [job for job in jobs if job.entry is None]:
                    self._run_directly(job, journal)
            else:
                Dispatch(self.queue, journal, account).run(jobs, unpaid.cost)
            return _stored(batches, journal)

    def _jobs(self, batches: Sequence[Batch], journal: Journal) -> list[Job]:
        """The batches' jobs, once it is known which of them the service has."""
        jobs = [job for batch in batches for job in batch.jobs(journal)]
        unpaid = {job.batch.key for job in jobs if job.entry is None}
        tokens = [token for key in unpaid for token in journal.unanswered(key)]
        for token in tokens:
            patiently(self.queue, partial(locked_trace, self.queue, journal, token))
        return [job for batch in batches for job in batch.jobs(journal)] if tokens else jobs

    def _require_working(self, circuits: set[Circuit]) -> None:
        chip = backend.chip if isinstance(backend := self.config.backend, ChipBackend) else None
        if broken := [each for circuit in circuits if chip for each in chip.broken_in(circuit)]:
            names = ", ".join("-".join(map(str, qubits)) for qubits in broken[:5])
            raise BackendError(
                f"This run began on qubits of {self.limits.name} that are now reported broken ({names}), "
                "so nothing more was submitted. Run again when they work, or use another seed to start "
                "afresh on other qubits."
            )

    def _run_directly(self, job: Job, journal: Journal) -> None:
        """It is never tried again unasked, since a run that failed may have been billed."""
        batch, rows = job.batch, len(job.table)
        self.config.account.spend(job.usage)
        # A stream of its own: a rerun skips this job, and must still make the same choices after it.
        rng = np.random.default_rng([int(batch.key, 16), job.place])
        run = partial(self.config.backend.run, batch.circuit, job.table, batch.shots, rng)
        packed = batch.packed(np.asarray(patiently(self.queue, run)), rows, self.limits.name)
        token = journal.intend(batch.key, job.place, self.queue.address, rows, batch.shots, job.usage.cost)
        journal.ended(token, "done", result=packed.tobytes())

    def _announce(self) -> None:
        if not self._announced:
            logging.getLogger("qknn").warning(
                "Reusing jobs on %s from the journal: they cost nothing, and are not new samples. "
                "For new ones, use another seed.",
                self.limits.name,
            )
        self._announced = True

    def _batch(self, piece: Request) -> Batch:
        batch, confusion = super()._batch(piece), self.config.noise.confusion
        self.queue.check(batch.circuit)
        # The count of earlier batches keeps a second look at the same rows from getting the first's bits.
        self._batches_made += 1
        misreading = None if confusion is None else confusion.round(12).tolist()
        device = self.queue.address if isinstance(self.queue, DirectQueue) else self.limits.name
        identity = [self.call, self._batches_made, device, batch.shots, batch.per_job, misreading]
        if isinstance(backend := self.config.backend, ChipBackend) and backend.variant:
            identity.append(backend.variant)
        return replace(batch, key=_digest(identity, piece.known_as or batch.circuit, batch.table))


def _unpaid(jobs: Sequence[Job]) -> Usage:
    return Usage.total(
        replace(job.usage.times(0), methods={REUSED}) if job.entry else job.usage for job in jobs
    )


def _stored(batches: Sequence[Batch], journal: Journal) -> list[Result] | None:
    results = [batch.result(bits) for batch in batches if (bits := batch.stored(journal)) is not None]
    return results if len(results) == len(batches) else None


def _digest(identity: Sequence[object], circuit: Circuit, table: Floats) -> str:
    """Part of the journal's format: a change here would make users pay again for stored results."""

    def spelt(step: Gate) -> list[object]:
        angle = step.angle
        turn = [angle.column, float(angle.scale)] if isinstance(angle, Slot) else angle
        return [step.name, step.controls, step.targets, turn]

    shape = [isinstance(circuit, Placed), circuit.n_qubits, circuit.measured, table.shape]
    digest = hashlib.sha256(json.dumps([identity, shape, *map(spelt, circuit.gates)], default=int).encode())
    digest.update(np.ascontiguousarray(table, dtype="<f8").tobytes())
    return digest.hexdigest()
