"""Any gate device on Amazon Braket, with its gates and limits read from its properties."""

from __future__ import annotations

import copy
import sys
from collections import defaultdict
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import Any, Self

import numpy as np

from qknn_braket.translation import labels_of, template
from qknn_core.circuit import Circuit, Resources, decompose
from qknn_core.circuit.arrays import Bits, Floats
from qknn_core.errors import BackendError, InputError
from qknn_core.interfaces import import_extra
from qknn_core.interfaces.device import DeviceLimits, JobFailedError, JobQueue, JobStatus
from qknn_core.interfaces.remote import RemoteBackend

_PROGRAM, _PROGRAM_SET = "braket.ir.openqasm.program", "braket.ir.openqasm.program_set"
_TOKEN_TAG = "qknn-token"
_STATES = {"COMPLETED": "done", "FAILED": "failed", "CANCELLED": "cancelled"}
_CLOCK_SLACK_SECONDS = 3600

_template = lru_cache(maxsize=64)(template)


@dataclass
class BraketAwsBackend(RemoteBackend):
    """A Braket device by its ARN, or your own `AwsDevice`. `s3` is where results go: s3://bucket/prefix."""

    name = "braket_aws"
    extra = "braket"
    modules = ("braket",)
    s3: str | None = None

    @classmethod
    def adopt(cls, device: object) -> Self | None:
        return cls(device) if _is_aws(device) else None

    def validate(self) -> None:
        super().validate()
        _aws()
        is_arn = isinstance(self.device, str) and self.device.startswith("arn:")
        self.require(is_arn or _is_aws(self.device), "device", "a device's ARN or an AwsDevice")
        self.require(is_arn or not self.device._noise_model, "device", "without a noise model")
        is_folder = self.s3 is None or (self.s3.startswith("s3://") and self.s3.strip("/").count("/") > 2)
        self.require(is_folder, "s3", "like s3://bucket/prefix")

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """Copies share the connection."""
        return copy.copy(self)

    def __getstate__(self) -> dict[str, Any]:
        device = _PickledDevice(self.device) if _is_aws(self.device) else self.device
        return {**super().__getstate__(), "device": device}

    @property
    def limits(self) -> DeviceLimits:
        device = self._device
        (least, most), sets = device.properties.service.shotsRange, device.properties.action.get(_PROGRAM_SET)
        has_sets = sets is not None and sets.maximumExecutables > 1
        return DeviceLimits(
            device.arn,
            device.properties.paradigm.qubitCount,
            # A lone circuit goes as a plain task, so a program set holds two or more.
            min_shots=max(1, least, -(-(sets.minimumTotalShots or 0) // 2) if has_sets else 0),
            max_shots=most,
            circuits_per_job=min(self.circuits_per_job, sets.maximumExecutables) if has_sets else 1,
            shots_per_job=sets.maximumTotalShots if has_sets else most,
        )

    @property
    def queue(self) -> JobQueue:
        device = self._device
        return _Queue(f"braket_aws:device={device.arn}", self.journal, self.timeout, device, self.s3)

    def pack_qubits(self, circuit: Circuit) -> int:
        # The managed simulators bill by the minute, and every further qubit doubles their time.
        return min(super().pack_qubits(circuit), 12 if self._device.type == "SIMULATOR" else sys.maxsize)

    def resources(self, circuit: Circuit) -> Resources:
        return super().resources(decompose(circuit, _gates(self._device)))

    @property
    def _device(self) -> Any:
        device = _connect(self.device) if isinstance(self.device, str) else self.device
        if device.properties is None or _PROGRAM not in device.properties.action:
            raise InputError(f"{device.arn} does not run gate circuits. Choose a gate-based device.")
        return device


@dataclass
class _Queue(JobQueue):
    device: Any
    s3: str | None

    def submit(self, circuit: Circuit, table: Floats, shots: int, token: str) -> str:
        program, inputs = _template(circuit, _gates(self.device))
        values = {symbol.name: column.tolist() for symbol, column in inputs.columns(table).items()}
        self._client.meta.events.register(
            "provide-client-params.braket.CreateQuantumTask", _reuse_token, unique_id=_TOKEN_TAG
        )
        folder = self.s3 and _aws().AwsSession.parse_s3_uri(self.s3.rstrip("/"))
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
        result = _aws().AwsQuantumTask(job_id, self.device.aws_session).result()
        if hasattr(result, "entries"):
            runs = [run for program in result.entries for run in _in_order(program)]
            return np.array(
                [_bits(run, run.measurements_from_device, run.probabilities, circuit, shots) for run in runs]
            )
        from_device, chances = result.measurements_copied_from_device, result.measurement_probabilities
        return _bits(result, from_device, chances, circuit, shots)[None]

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


@dataclass
class _PickledDevice:
    """Unpickles as an `AwsDevice` with the same profile, region and bucket. No key is ever pickled."""

    device: Any

    def __reduce__(self) -> tuple[Any, ...]:
        session = self.device.aws_session
        boto = session.boto_session
        source = getattr(boto.get_credentials(), "method", None)
        if source == "explicit":
            raise InputError(
                "This AwsDevice's session was given its keys directly, and keys are never pickled. Put them "
                "in an AWS profile or the environment, or run in one process with n_jobs=1."
            )
        # Naming a profile would make boto3 pass over the keys in the environment.
        named = source != "env" and boto.profile_name in boto.available_profiles
        bucket = session.default_bucket() if session._custom_default_bucket else None
        return _reconnect, (self.device.arn, boto.profile_name if named else None, session.region, bucket)


def _reconnect(arn: str, profile: str | None, region: str, bucket: str | None) -> Any:
    boto = import_extra("boto3", "braket").Session(profile_name=profile, region_name=region)
    return _aws().AwsDevice(arn, _aws().AwsSession(boto, default_bucket=bucket))


def _aws() -> Any:
    return import_extra("braket.aws", "braket")


def _is_aws(device: object) -> bool:
    return "braket.aws" in sys.modules and isinstance(device, _aws().AwsDevice)


@cache
def _connect(arn: str) -> Any:
    errors = import_extra("botocore.exceptions", "braket")
    try:
        return _aws().AwsDevice(arn)
    except (ValueError, errors.NoCredentialsError, errors.NoRegionError, errors.ProfileNotFound) as error:
        raise InputError(
            f"Cannot use the Braket device {arn}: {str(error).rstrip('.')}. Check the ARN, and that your AWS "
            "credentials and region are set."
        ) from error
    except (errors.BotoCoreError, errors.ClientError) as error:
        raise BackendError(f"Amazon Braket could not be reached: {error}") from error


def _gates(device: Any) -> frozenset[str]:
    return labels_of(device.properties.action[_PROGRAM].supportedOperations)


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


def _bits(run: Any, from_device: bool, chances: dict[str, float], circuit: Circuit, shots: int) -> Bits:
    measured = run.measurements
    if not from_device:
        # Some devices give a histogram. Rounding its running total keeps the number of shots exact.
        totals = np.cumsum([0, *chances.values()])
        counts = np.diff(np.round(totals / totals[-1] * shots)).astype(int)
        measured = np.repeat([[int(bit) for bit in outcome] for outcome in chances], counts, axis=0)
    columns = [run.measured_qubits.index(qubit) for qubit in circuit.measured]
    # Shots of separate circuits get paired, so none may stay sorted. Lost shots are made up by reuse.
    order = np.resize(np.random.default_rng().permutation(len(measured)), shots)
    bits: Bits = measured[order][:, columns].astype(np.uint8)
    return bits
