"""A Braket device's errors, from the service or from a file of its capabilities."""

from __future__ import annotations

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from itertools import combinations
from pathlib import Path
from typing import Any

from qknn_braket.verbatim import pulse_of, verbatim
from qknn_core.circuit.arrays import slices
from qknn_core.errors import BackendError, InputError
from qknn_core.interfaces import Chip, Placed, import_extra

_GATES_PER_CHECK = 32


def chip_of(properties: Any) -> Chip | None:
    """The device's reported errors, or None if it reports none or its qubits cannot be chosen."""
    reported = getattr(properties, "standardized", None)
    if reported is None or not pulse_of(properties):
        return None
    connectivity = properties.paradigm.connectivity
    if not getattr(reported, "oneQubitProperties", None):
        means = getattr(properties.provider, "fidelity", None)
        return (
            _uniform(properties.paradigm.qubitCount, means) if means and connectivity.fullyConnected else None
        )
    readout, gates = {}, {}
    for qubit, own in reported.oneQubitProperties.items():
        values = {entry.fidelityType.name: entry.fidelity for entry in own.oneQubitFidelity}
        misread = 1 - values.get("READOUT", 0)
        readout[int(qubit)] = (
            values.get("READOUT_ERROR_0_TO_1", misread),
            values.get("READOUT_ERROR_1_TO_0", misread),
        )
        gates[int(qubit)] = _worst(value for name, value in values.items() if "BENCHMARKING" in name)
    graph, couplers = connectivity.connectivityGraph, {}
    for pair, own in (getattr(reported, "twoQubitProperties", None) or {}).items():
        a, b = pair.split("-")
        if b in graph.get(a, ()) or a in graph.get(b, ()):
            native = (entry for entry in own.twoQubitGateFidelity if entry.gateName.lower() in ("cz", "zz"))
            couplers[int(a), int(b)] = _worst(entry.fidelity for entry in native)
    return Chip.reporting(readout, gates, couplers)


def _worst(fidelities: Iterable[float]) -> float:
    """The error of the worst benchmark. What has none counts as broken."""
    return 1 - min(fidelities, default=0)


def _uniform(n_qubits: int, means: dict[str, dict[str, float]]) -> Chip:
    """A trap of ions, which reports means over all of them."""
    misread, single, double = (1 - means[name]["mean"] for name in ("spam", "1Q", "2Q"))
    qubits = range(n_qubits)
    return Chip.reporting(
        dict.fromkeys(qubits, (misread, misread)),
        dict.fromkeys(qubits, single),
        dict.fromkeys(combinations(qubits, 2), double),
    )


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Stands in for an `AwsDevice`, with the capabilities that a file holds."""

    arn: str
    properties: Any
    emulator: Any
    type = "QPU"


@lru_cache(maxsize=64)
def check_on_emulator(snapshot: Snapshot, circuit: Placed) -> None:
    """Refuse a circuit whose verbatim form Braket's emulator says the device would refuse."""
    braket = import_extra("braket.circuits", "braket")
    program = verbatim(circuit, pulse_of(snapshot.properties))[0]
    gates = [step for step in program.instructions if isinstance(step.operator, braket.Gate)]
    try:
        # Its checks concern one gate at a time, and yet take time in the square of their number.
        for some in slices(len(gates), _GATES_PER_CHECK):
            snapshot.emulator.validate(braket.Circuit().add_verbatim_box(braket.Circuit(gates[some])))
    except Exception as error:  # the emulator raises this very class
        raise BackendError(f"Braket's emulator of {snapshot.arn} refuses a circuit: {error}") from error


def read_snapshot(path: Path) -> Snapshot:
    """The device that a file describes, as `AwsDevice(arn).properties.json()` writes it."""
    try:
        return _parsed(path.expanduser().resolve(), path.expanduser().stat().st_mtime_ns)
    except OSError as error:
        raise InputError(f"Cannot read the device file {path}: {error.strerror}.") from error


@lru_cache(maxsize=8)
def _parsed(path: Path, modified: int) -> Snapshot:
    schemas = import_extra("braket.schema_common", "braket")
    emulators = import_extra("braket.emulation.local_emulator", "braket")
    data = path.read_bytes()
    try:
        text = json.dumps(json.loads(data))  # which reads any Unicode encoding
        properties = schemas.BraketSchemaBase.parse_raw_schema(text)
        if chip_of(properties):
            return Snapshot(path.name, properties, emulators.LocalEmulator.from_json(text))
    except (ValueError, KeyError, AttributeError, ImportError) as error:
        raise InputError(
            f"{path} does not hold the capabilities of a gate device on Braket ({type(error).__name__}). "
            "Write it from AwsDevice(arn).properties.json()."
        ) from error
    raise InputError(
        f"{path} gives no errors or native gates to rehearse with. Use the file of a Rigetti, IQM or IonQ "
        "device, or backend 'braket' for a simulator."
    )
