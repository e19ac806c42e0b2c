"""The jobs and the account of a real IBM device."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np

from qknn_core.circuit import Circuit
from qknn_core.circuit.arrays import Bits, Floats
from qknn_core.errors import BackendError
from qknn_core.interfaces import import_extra
from qknn_core.interfaces.device import GONE, JobQueue, JobStatus, Tariff
from qknn_qiskit.ibm_prices import LONGEST_JOB_SECONDS

# IBM publishes no time for each row. Some bills suggest 0.036 s, so a job's limit leaves room for that.
_SPARE_SECONDS_PER_ROW, _SPARE_SECONDS = 0.05, 10


@dataclass
class IBMQueue(JobQueue):
    """`start` sends a template, its table and shots to the sampler, with these options among its own.

    With `batch`, the jobs of each round form one batch, which `start` is given in place of None.
    """

    device: Any
    start: Callable[[Circuit, Floats, int, dict[str, Any], Any], Any]
    tariff: Callable[[Circuit], Tariff]
    batch: bool = False
    _open_batch: Any = None

    def submit(self, circuit: Circuit, table: Floats, shots: int, token: str) -> str:
        estimate = self.tariff(circuit).seconds(len(table) * shots) or 0
        ample = 2 * estimate + _SPARE_SECONDS_PER_ROW * len(table) + _SPARE_SECONDS
        limit = min(max(ceil(estimate), int(min(ample, estimate * self.headroom))), LONGEST_JOB_SECONDS)
        options = {"environment": {"job_tags": ["qknn", token]}, "max_execution_time": limit}
        if self.batch and self._open_batch is None:
            self._open_batch = import_extra("qiskit_ibm_runtime", "ibm").Batch(self.device)
        return str(self.start(circuit, table, shots, options, self._open_batch).job_id())

    def find(self, token: str, since: float) -> str | None:
        # An account may have several instances, and only the one asked for is searched.
        jobs = self.device.service.jobs(job_tags=[token], limit=1, instance=self.device._instance)
        return str(jobs[0].job_id()) if jobs else None

    def status(self, job_id: str) -> JobStatus:
        if self._open_batch is not None:  # a round is submitted whole before any of its jobs is awaited
            self._open_batch.close()
            self._open_batch = None
        try:
            job = self.device.service.job(job_id)
        except import_extra("qiskit_ibm_runtime.exceptions", "ibm").RuntimeJobNotFound:
            return GONE
        if (state := job.status()) == "ERROR":
            return JobStatus("failed", job.error_message() or "")
        return JobStatus("done" if state == "DONE" else "cancelled" if state == "CANCELLED" else "submitted")

    def fetch(self, job_id: str, circuit: Circuit, shots: int) -> Bits:
        return bits_of(self.device.service.job(job_id))

    def cancel(self, job_id: str) -> None:
        self.device.service.job(job_id).cancel()

    def require_online(self) -> None:
        if not (status := self.device.status()).operational:
            raise BackendError(
                f"{self.device.name} is offline or retired ({status.status_msg}), so nothing more was "
                "submitted. Run again later, or name another device."
            )

    def seconds_left(self) -> float | None:
        # The service's own `usage` answers for whichever of the account's instances it used last.
        usage = self.device._api_client.cloud_usage()
        if usage.get("usage_limit_reached"):
            return 0
        limit = usage.get("usage_limit_seconds") or usage.get("usage_allocation_seconds")
        return max(0, limit - usage.get("usage_consumed_seconds", 0)) if limit else None

    def seconds_used(self, job_id: str) -> float | None:
        return self.device.service.job(job_id).usage() or None  # it is 0 until IBM has worked it out

    def is_transient(self, error: Exception) -> bool:
        # The SDK wraps the error that holds the HTTP status, which is -1 where no answer came.
        status = getattr(error, "status_code", None) or getattr(error.__context__, "status_code", 0)
        return status in (-1, 408, 429) or status >= 500 or super().is_transient(error)


@dataclass
class PickledDevice:
    """Unpickles as the same device and instance, through the saved account. The token is never pickled."""

    device: Any

    def __deepcopy__(self, memo: object) -> Any:
        """Copies share the connection."""
        return self.device

    def __reduce__(self) -> tuple[Any, ...]:
        device = self.device
        return _reconnect, (device.name, device._instance, device.options.use_fractional_gates)


def _reconnect(name: str, instance: str | None, fractional: bool) -> Any:
    service = import_extra("qiskit_ibm_runtime", "ibm").QiskitRuntimeService()
    return service.backend(name, instance=instance, use_fractional_gates=fractional)


def bits_of(job: Any) -> Bits:
    (result,) = job.result()
    bits: Bits = result.join_data().to_bool_array(order="little").astype(np.uint8)
    return bits
