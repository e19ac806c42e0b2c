"""The route of jobs in a remote queue, whose results the journal keeps."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from qknn_core.circuit import Circuit, Gate, Slot
from qknn_core.circuit.arrays import Floats
from qknn_core.execution.accounting.usage import Usage
from qknn_core.execution.remote.jobs import REUSED, Batch, Dispatch
from qknn_core.execution.remote.journal import Journal, journal_path
from qknn_core.execution.request import Request, Result, Workload
from qknn_core.execution.routes.device import DeviceRoute
from qknn_core.interfaces import JobQueue, Placed


@dataclass
class QueueRoute(DeviceRoute):
    """`call` names the estimator's call: only the same call again may reuse its journalled jobs."""

    queue: JobQueue
    call: str
    _batches_made: int = 0

    def quote(self, workload: Workload) -> tuple[Usage, list[Result] | None]:
        batches, cost = [self._batch(piece) for piece in workload.pieces], Usage()
        with Journal.existing() if self.queue.journal else Journal(None) as journal:
            for batch in batches:
                paid_for = list(journal.paid_for(batch.key).values())
                cost.add(replace(batch.cost(paid_for), methods={REUSED} if paid_for else set()))
            return cost, _stored(batches, journal)

    def _execute(self, batches: Sequence[Batch]) -> list[Result] | None:
        with Journal(journal_path() if self.queue.journal else None) as journal:
            Dispatch(self.queue, journal, self.config.account).run(batches)
            return _stored(batches, journal)

    def _batch(self, piece: Request) -> Batch:
        batch, confusion = super()._batch(piece), self.config.noise.confusion
        # The count of earlier batches keeps a second look at the same rows from getting the first's bits.
        self._batches_made += 1
        misreading = None if confusion is None else confusion.round(12).tolist()
        identity = [self.call, self._batches_made, self.limits.name, batch.shots, batch.per_job, misreading]
        return replace(batch, key=_digest(identity, batch.circuit, batch.table))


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
