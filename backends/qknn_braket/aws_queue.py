"""The tasks of a device on Amazon Braket."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

import numpy as np

from qknn_core.circuit import Circuit
from qknn_core.circuit.arrays import Bits, Floats
from qknn_core.circuit.binding import Inputs
from qknn_core.interfaces import import_extra
from qknn_core.interfaces.device import JobFailedError, JobQueue, JobStatus

_TOKEN_TAG = "qknn-token"
_STATES = {"COMPLETED": "done", "FAILED": "failed", "CANCELLED": "cancelled"}
_CLOCK_SLACK_SECONDS = 3600


@dataclass
class BraketQueue(JobQueue):
    """`compiled` gives the circuit that is sent for a template, and `read_qubits` where its bits are read."""

    device: Any
    s3: str | None
    compiled: Callable[[Circuit], tuple[Any, Inputs]]
    read_qubits: Callable[[Circuit], Sequence[int]]

    def submit(self, circuit: Circuit, table: Floats, shots: int, token: str) -> str:
        program, inputs = self.compiled(circuit)
        values = {symbol.name: column.tolist() for symbol, column in inputs.columns(table).items()}
        self._client.meta.events.register(
            "provide-client-params.braket.CreateQuantumTask", _reuse_token, unique_id=_TOKEN_TAG
        )
        folder = self.s3 and import_extra("braket.aws", "braket").AwsSession.parse_s3_uri(self.s3.rstrip("/"))
        options = {"s3_destination_folder": folder, "shots": shots * len(table), "tags": {_TOKEN_TAG: token}}
        if len(table) == 1:
            task = self.device.run(program, inputs={name: row[0] for name, row in values.items()}, **options)
        else:
            sets = import_extra("braket.program_sets", "braket")
            programs = sets.CircuitBinding(program, values) if values else [program] * len(table)
            task = self.device.run(sets.ProgramSet(programs), **options)
        return str(task.id)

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
        task = self.device.aws_session.get_quantum_task(job_id)
        return JobStatus(_STATES.get(task["status"], "submitted"), task.get("failureReason", ""))  # type: ignore[arg-type]

    def fetch(self, job_id: str, circuit: Circuit, shots: int) -> Bits:
        result = import_extra("braket.aws", "braket").AwsQuantumTask(job_id, self.device.aws_session).result()
        qubits = self.read_qubits(circuit)
        if hasattr(result, "entries"):
            runs = [run for program in result.entries for run in _in_order(program)]
            return np.array(
                [_bits(run, run.measurements_from_device, run.probabilities, qubits, shots) for run in runs]
            )
        from_device, chances = result.measurements_copied_from_device, result.measurement_probabilities
        return _bits(result, from_device, chances, qubits, shots)[None]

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


def _in_order(program: Any) -> list[Any]:
    """A program's runs in the order of its inputs, whatever order they were listed in."""
    by_inputs = defaultdict(list)
    for run in program.entries:
        if hasattr(run, "failureMetadata"):
            raise JobFailedError(f"one of its circuits failed: {run.failureMetadata.failureReason}")
        by_inputs[tuple((run.inputs or {}).values())].append(run)
    rows = list(zip(*(program.program.inputs or {}).values(), strict=True)) or [()]
    if not all(len(by_inputs[row]) == rows.count(row) for row in rows):
        raise JobFailedError("some of its circuits have no result")
    return [by_inputs[row].pop(0) for row in rows]


def _bits(run: Any, from_device: bool, chances: dict[str, float], qubits: Sequence[int], shots: int) -> Bits:
    measured = run.measurements
    if not from_device:
        # Some devices give a histogram. Rounding its running total keeps the number of shots exact.
        totals = np.cumsum([0, *chances.values()])
        counts = np.diff(np.round(totals / totals[-1] * shots)).astype(int)
        measured = np.repeat([[int(bit) for bit in outcome] for outcome in chances], counts, axis=0)
    columns = [run.measured_qubits.index(qubit) for qubit in qubits]
    # Shots of separate circuits get paired, so none may stay sorted. Lost shots are made up by reuse.
    order = np.resize(np.random.default_rng().permutation(len(measured)), shots)
    bits: Bits = measured[order][:, columns].astype(np.uint8)
    return bits
