"""Any gate device on Amazon Braket, with its gates and limits read from its properties."""

from __future__ import annotations

import copy
import sys
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np

from qknn_braket.aws_chip import check_on_emulator, chip_of, read_snapshot
from qknn_braket.aws_prices import list_prices
from qknn_braket.aws_queue import MOST_GATES, BraketQueue, count_gates
from qknn_braket.translation import labels_of, template
from qknn_braket.verbatim import native_steps, pulse_of, verbatim
from qknn_core.chips import placed, rehearse
from qknn_core.circuit import Circuit, Resources, decompose
from qknn_core.circuit.arrays import Array, Floats
from qknn_core.circuit.binding import Inputs
from qknn_core.errors import BackendError, InputError
from qknn_core.interfaces import Chip, ChipBackend, Placed, import_extra
from qknn_core.interfaces.device import DeviceLimits, JobQueue, Tariff

_PROGRAM, _PROGRAM_SET = "braket.ir.openqasm.program", "braket.ir.openqasm.program_set"

_template = lru_cache(maxsize=64)(template)


@dataclass
class BraketAwsBackend(ChipBackend):
    """A Braket device by its ARN, or your own `AwsDevice`. `s3` is where results go: s3://bucket/prefix.

    The path of a device's capabilities, as FILE.json, rehearses that device offline and for nothing.
    """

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
        named = self._is_file or (isinstance(self.device, str) and self.device.startswith("arn:"))
        self.require(named or _is_aws(self.device), "device", "a device's ARN, an AwsDevice, or FILE.json")
        self.require(named or not self.device._noise_model, "device", "without a noise model")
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
            billable=not self._is_file,
            # A lone circuit goes as a plain task, so a program set holds two or more.
            min_shots=max(1, least, -(-(sets.minimumTotalShots or 0) // 2) if has_sets else 0),
            max_shots=most,
            circuits_per_job=min(self.circuits_per_job, sets.maximumExecutables) if has_sets else 1,
            shots_per_job=sets.maximumTotalShots if has_sets else most,
        )

    @property
    def queue(self) -> JobQueue | None:
        if self._is_file:
            return None
        device = self._device
        address = f"braket_aws:device={device.arn}"
        return BraketQueue(
            address, self.journal, self.timeout, device, self.s3, self._compiled, self._read_qubits
        )

    @property
    def chip(self) -> Chip | None:
        return chip_of(self._device.properties)

    def most_places(self, one_copy: Placed) -> int:
        if pulse_of(self._device.properties) != "gpi2":  # IonQ's
            return super().most_places(one_copy)
        return max(1, MOST_GATES["IonQ"] // count_gates(self._compiled(one_copy)[0]))

    def run(self, circuit: Circuit, table: Floats, shots: int | None, rng: np.random.Generator) -> Array:
        if not (self._is_file and shots and (chip := self.chip)):
            return super().run(circuit, table, shots, rng)
        circuit = placed(chip, circuit)
        check_on_emulator(self._device, circuit)
        gates = [step.simulated() for step in native_steps(circuit, pulse_of(self._device.properties), table)]
        return rehearse(chip, gates, circuit.measured, (len(table), shots), rng)

    def list_prices(self, circuit: Circuit) -> Tariff:
        return list_prices(self._device.properties)

    def pack_qubits(self, circuit: Circuit) -> int:
        # The managed simulators bill by the minute, and every further qubit doubles their time.
        return min(super().pack_qubits(circuit), 12 if self._device.type == "SIMULATOR" else sys.maxsize)

    def resources(self, circuit: Circuit) -> Resources:
        if isinstance(circuit, Placed):
            program = self._compiled(circuit)[0]
            pairs = sum(len(step.qubits) == 2 for step in circuit.gates)
            return Resources(program.qubit_count, program.depth, pairs)
        return super().resources(decompose(circuit, _gates(self._device)))

    def _compiled(self, circuit: Circuit) -> tuple[Any, Inputs]:
        properties = self._device.properties
        if isinstance(circuit, Placed):
            return verbatim(circuit, pulse_of(properties))
        if properties.action[_PROGRAM].requiresAllQubitsMeasurement:
            circuit = Circuit(circuit.n_qubits, circuit.operations)
        return _template(circuit, _gates(self._device))

    def _read_qubits(self, circuit: Circuit) -> tuple[int, ...]:
        return circuit.measured

    @property
    def _is_file(self) -> bool:
        return isinstance(self.device, str | Path) and str(self.device).lower().endswith(".json")

    @property
    def _device(self) -> Any:
        if self._is_file:
            return read_snapshot(Path(self.device))
        device = _connect(self.device) if isinstance(self.device, str) else self.device
        if device.properties is None or _PROGRAM not in device.properties.action:
            raise InputError(f"{device.arn} does not run gate circuits. Choose a gate-based device.")
        return device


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
