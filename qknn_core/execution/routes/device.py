"""The route of jobs on a device: shots only, within its limits, with every circuit counted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from qknn_core.circuit.arrays import Bits, Floats
from qknn_core.errors import InputError
from qknn_core.execution.accounting.usage import Usage
from qknn_core.execution.passes.batching import checked_shots
from qknn_core.execution.remote.batch import Batch
from qknn_core.execution.request import Request, Result, Workload
from qknn_core.execution.routes.circuits import CircuitRoute
from qknn_core.interfaces import DeviceLimits


@dataclass
class DeviceRoute(CircuitRoute):
    """Each call to the backend's `run` is one job, and all of a workload's jobs run before any is read."""

    limits: DeviceLimits

    def __post_init__(self) -> None:
        checked_shots(self.limits, self.config.shots)
        if any(model.channels() and not model.frozen for model in self.config.noise.models):
            raise InputError(
                f"{self.limits.name} is a device: it has its own noise, and cannot apply simulated channels. "
                "Drop the noise, freeze it (frozen=true), or use a simulator."
            )

    def run(self, workload: Workload) -> list[Result] | None:
        batches, account = [self._batch(piece) for piece in workload.pieces], self.config.account
        account.require_consent(self.limits, _total(batches).cost)
        account.spend(Usage(methods={self.config.backend.method(batches[0].circuit, batches[0].shots)}))
        return self._execute(batches)

    def quote(self, workload: Workload) -> tuple[Usage, list[Result] | None]:
        return _total([self._batch(piece) for piece in workload.pieces]), None

    def _batch(self, piece: Request) -> Batch:
        shots = checked_shots(self.limits, piece.shots)
        per_job = min(self.limits.circuits_per_job, self.limits.shots_per_job // shots)
        tariff = self.config.backend.tariff(piece.circuit)
        if tariff and tariff.longest_job and tariff.seconds_per_shot:
            # Half the limit, and a power of two, so that a new calibration leaves the jobs as they were.
            rows = tariff.longest_job / 2 / (shots * tariff.seconds_per_shot)
            per_job = per_job if per_job <= rows else 2 ** int(np.log2(max(1, rows)))
        return Batch(piece.circuit, piece.table, shots, per_job, tariff, self.limits.min_shots)

    def _execute(self, batches: Sequence[Batch]) -> list[Result] | None:
        self.config.account.require(_total(batches).cost)
        return [b.result(np.concatenate([self._run_job(b, b.table[cut]) for cut in b.cuts])) for b in batches]

    def _run_job(self, batch: Batch, table: Floats) -> Bits:
        self.config.account.spend(batch.usage(len(table)))
        return batch.packed(self._call(batch.circuit, table, batch.shots), len(table), self.limits.name)


def _total(batches: Sequence[Batch]) -> Usage:
    return Usage.total(batch.usage(len(batch.table)) for batch in batches)
