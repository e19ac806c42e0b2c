"""The jobs of a real IBM device."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from qknn_core.circuit import Circuit
from qknn_core.circuit.arrays import Bits, Floats
from qknn_core.interfaces.device import JobQueue, JobStatus, Tariff


@dataclass
class IBMQueue(JobQueue):
    """`start` sends a template, its table and shots to the sampler, with these options among its own."""

    device: Any
    start: Callable[[Circuit, Floats, int, dict[str, Any]], Any]
    tariff: Callable[[Circuit], Tariff]

    def submit(self, circuit: Circuit, table: Floats, shots: int, token: str) -> str:
        options = {"environment": {"job_tags": ["qknn", token]}}
        return str(self.start(circuit, table, shots, options).job_id())

    def find(self, token: str, since: float) -> str | None:
        # An account may have several instances, and only the one asked for is searched.
        jobs = self.device.service.jobs(job_tags=[token], limit=1, instance=self.device._instance)
        return str(jobs[0].job_id()) if jobs else None

    def status(self, job_id: str) -> JobStatus:
        job = self.device.service.job(job_id)
        if (state := job.status()) == "ERROR":
            return JobStatus("failed", job.error_message() or "")
        return JobStatus("done" if state == "DONE" else "cancelled" if state == "CANCELLED" else "submitted")

    def fetch(self, job_id: str, circuit: Circuit, shots: int) -> Bits:
        return bits_of(self.device.service.job(job_id))

    def cancel(self, job_id: str) -> None:
        self.device.service.job(job_id).cancel()

    def is_transient(self, error: Exception) -> bool:
        # The SDK wraps the error that holds the HTTP status, which is -1 where no answer came.
        status = getattr(error, "status_code", None) or getattr(error.__context__, "status_code", 0)
        return status in (-1, 408, 429) or status >= 500 or super().is_transient(error)


def bits_of(job: Any) -> Bits:
    (result,) = job.result()
    bits: Bits = result.join_data().to_bool_array(order="little").astype(np.uint8)
    return bits
