"""The tasks of a device on Amazon Braket."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

import numpy as np

from qknn_braket.aws_prices import LEAST_BILLED_SECONDS
from qknn_core.circuit import Circuit
from qknn_core.circuit.arrays import Bits, Floats
from qknn_core.circuit.binding import Inputs
from qknn_core.errors import BackendError, InputError
from qknn_core.interfaces import import_extra
from qknn_core.interfaces.device import GONE, JobFailedError, JobQueue, JobStatus, ShortResult

_TOKEN_TAG = "qknn-token"
_STATES = {"COMPLETED": "done", "FAILED": "failed", "CANCELLED": "cancelled"}
_CLOCK_SLACK_SECONDS = 3600
MOST_GATES = {"IonQ": 2000}  # capabilities do not state it


@dataclass
class BraketQueue(JobQueue):
    """`compiled` gives the circuit that is sent for a template, and `read_qubits` where its bits are read."""

    device: Any
    s3: str | None
    compiled: Callable[[Circuit], tuple[Any, Inputs]]
    read_qubits: Callable[[Circuit], Sequence[int]]
    _seconds: dict[str, float] = field(default_factory=dict)

    def submit(self, circuit: Circuit, table: Floats, shots: int, token: str) -> str:
        program, inputs = self.compiled(circuit)
        values = {symbol.name: column.tolist() for symbol, column in inputs.columns(table).items()}
        self._client.meta.events.register(
            "provide-client-params.braket.CreateQuantumTask", _reuse_token, unique_id=_TOKEN_TAG
        )
        folder = self.s3 and import_extra("braket.aws", "braket").AwsSession.parse_s3_uri(self.s3.rstrip("/"))
        options = {"s3_destination_folder": folder, "shots": shots * len(table), "tags": {_TOKEN_TAG: token}}
        if len(table) == 1:
            options["inputs"] = {name: row[0] for name, row in values.items()}
        else:
            sets = import_extra("braket.program_sets", "braket")
            program = sets.ProgramSet(
                sets.CircuitBinding(program, values) if values else [program] * len(table)
            )
        try:
            return str(self.device.run(program, **options).id)
        except self._client.exceptions.ServiceQuotaExceededException as error:
            raise BackendError(
                f"Braket refused a task, because a quota of your account is used up: {error}. Tasks that "
                "it accepted stay queued. Run again once they have finished, or have the quota raised."
            ) from error

    def find(self, token: str, since: float) -> str | None:
        earliest = datetime.fromtimestamp(since - _CLOCK_SLACK_SECONDS, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        filters = [
            {"name": "deviceArn", "operator": "EQUAL", "values": [self.device.arn]},
            {"name": "createdAt", "operator": "GTE", "values": [earliest]},
        ]
        pages = self._client.get_paginator("search_quantum_tasks").paginate(filters=filters)
        tasks = (task for page in pages for task in page["quantumTasks"])
        return next((t["quantumTaskArn"] for t in tasks if t.get("tags", {}).get(_TOKEN_TAG) == token), None)

    def status(self, job_id: str) -> JobStatus:
        try:
            task = self._client.get_quantum_task(quantumTaskArn=job_id)
        except self._client.exceptions.ResourceNotFoundException:
            return GONE
        return JobStatus(_STATES.get(task["status"], "submitted"), task.get("failureReason", ""))  # type: ignore[arg-type]

    def fetch(self, job_id: str, circuit: Circuit, shots: int) -> Bits | ShortResult:
        try:
            result = (
                import_extra("braket.aws", "braket").AwsQuantumTask(job_id, self.device.aws_session).result()
            )
        except import_extra("botocore.exceptions", "braket").ClientError as error:
            if error.response["Error"]["Code"] in ("NoSuchKey", "NoSuchBucket"):
                raise JobFailedError("its result is no longer in S3") from error
            raise
        qubits, reason = self.read_qubits(circuit), "the device returned too few"
        if hasattr(result, "entries"):
            parts, runs = result.entries, [run for program in result.entries for run in _in_order(program)]
            rows = [_bits(run, qubits, shots) for run in runs]
            failures = (run for part in parts for run in part.entries if hasattr(run, "failureMetadata"))
            reason = next((run.failureMetadata.failureReason for run in failures), reason)
        else:
            parts, rows = [result], [_bits(result, qubits, shots)]
        if timed := [
            t for part in parts if (t := getattr(part.additional_metadata, "simulatorMetadata", None))
        ]:
            self._seconds[job_id] = max(LEAST_BILLED_SECONDS, sum(t.executionDuration for t in timed) / 1000)
        return np.array(rows) if all(len(row) == shots for row in rows) else ShortResult(rows, reason)

    def check(self, circuit: Circuit) -> None:
        most = MOST_GATES.get(self.device.provider_name)
        if most and (gates := count_gates(self.compiled(circuit)[0])) > most:
            raise InputError(
                f"This circuit has {gates:,} gates, and {self.device.name} takes at most {most:,}. Keep "
                "fewer features, or use a shallower encoder or distance."
            )

    def require_online(self) -> None:
        # The device object holds the status from when it was made.
        if (status := self.device.aws_session.get_device(self.device.arn)["deviceStatus"]) != "ONLINE":
            remedy = "Choose another device" if status == "RETIRED" else "Run again later"
            raise BackendError(
                f"{self.device.arn} is {status.lower()}, so nothing more was submitted. {remedy}."
            )

    def seconds_used(self, job_id: str) -> float | None:
        return self._seconds.get(job_id)

    def cancel(self, job_id: str) -> None:
        self.device.aws_session.cancel_quantum_task(job_id)

    def is_transient(self, error: Exception) -> bool:
        errors = import_extra("botocore.exceptions", "braket")
        if isinstance(error, errors.ClientError):
            status = error.response.get("ResponseMetadata", {}).get("HTTPStatusCode", 0)
            return bool(status == 429 or status >= 500)
        return isinstance(error, errors.ConnectionError | errors.HTTPClientError) or super().is_transient(
            error
        )

    @property
    def _client(self) -> Any:
        return self.device.aws_session.braket_client


def _reuse_token(params: dict[str, Any], **_: object) -> None:
    """Braket makes one task for a client token, however often it is sent; the SDK would draw a new one."""
    if token := params.get("tags", {}).get(_TOKEN_TAG):
        params["clientToken"] = token


def count_gates(program: Any) -> int:
    gate = import_extra("braket.circuits", "braket").Gate
    return sum(isinstance(step.operator, gate) for step in program.instructions)


def _in_order(program: Any) -> list[Any]:
    """A program's runs in the order of its inputs, however they were listed. A failed one is None."""
    by_inputs = defaultdict(list)
    for run in program.entries:
        if hasattr(run, "measurements"):
            by_inputs[tuple((run.inputs or {}).values())].append(run)
    rows = list(zip(*(program.program.inputs or {}).values(), strict=True)) or [()]
    return [by_inputs[row].pop(0) if by_inputs[row] else None for row in rows]


def _bits(run: Any, qubits: Sequence[int], shots: int) -> Bits:
    """The shots that a circuit really gave, which may be fewer than were asked for."""
    if run is None:
        return np.empty((0, len(qubits)), np.uint8)
    if hasattr(run, "task_metadata"):
        from_device, chances = run.measurements_copied_from_device, run.measurement_probabilities
    else:
        from_device, chances = run.measurements_from_device, run.probabilities
    measured = run.measurements
    if not from_device:
        # Some devices give a histogram. Rounding its running total keeps the number of shots exact.
        totals = np.cumsum([0, *chances.values()])
        counts = np.diff(np.round(totals / totals[-1] * shots)).astype(int)
        measured = np.repeat([[int(bit) for bit in outcome] for outcome in chances], counts, axis=0)
    columns = [run.measured_qubits.index(qubit) for qubit in qubits]
    # Shots of separate circuits get paired, so none may stay sorted.
    bits: Bits = np.random.default_rng().permutation(measured)[:shots, columns].astype(np.uint8)
    return bits
