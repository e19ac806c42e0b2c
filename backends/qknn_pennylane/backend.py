"""Run circuits on a PennyLane device."""

from __future__ import annotations

import copy
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import numpy as np

from qknn_core.circuit import Circuit, Gate
from qknn_core.circuit.arrays import Array, Bits, Complexes, Floats
from qknn_core.errors import InputError, PluginError
from qknn_core.interfaces import import_extra
from qknn_core.interfaces.backend import DRAWN
from qknn_core.interfaces.device import DIRECT_JOB_CIRCUITS, DeviceLimits, DirectQueue
from qknn_core.interfaces.plugin import is_sdk_object
from qknn_core.interfaces.remote import fingerprint
from qknn_core.interfaces.simulator import UNKNOWN_WIDTH, BatchedSimulator, for_each_row, mixed, vectors_of
from qknn_pennylane.encoder import PennyLaneEncoder, is_quantum_function
from qknn_pennylane.states import vector_of
from qknn_pennylane.translation import operations

_MIXED = "default.mixed"
_SIMULATORS = ("default.qubit", _MIXED, "lightning.qubit", "lightning.gpu", "lightning.kokkos")

_fingerprint = lru_cache(maxsize=32)(fingerprint)  # taken once, since a device may note its last job


@dataclass
class PennyLaneBackend(BatchedSimulator):
    """A PennyLane device, by name or as an object. By default default.qubit, or default.mixed under noise.

    A device that is not one of PennyLane's own simulators is billable, unless `billable` says otherwise.
    Its results are then kept in the journal, unless `journal` is false.
    """

    name = extra = "pennylane"
    modules = ("pennylane",)
    device: Any = None
    billable: bool | None = None
    journal: bool = True

    @classmethod
    def adopt(cls, device: object) -> Self | None:
        return cls(device) if _is_device(device) else None

    @classmethod
    def adopt_encoder(cls, circuit: object) -> PennyLaneEncoder | None:
        return (
            PennyLaneEncoder(circuit) if "pennylane" in sys.modules and is_quantum_function(circuit) else None
        )

    @classmethod
    def advice(cls, kind: str, given: object) -> str | None:
        bound = kind == "encoder" and is_sdk_object(given, "pennylane.operation", "Operator")
        return "Pass the template's class, or a function that applies it to a row x." if bound else None

    @classmethod
    def adopt_state(cls, state: object) -> Array | None:
        return vector_of(state)

    def validate(self) -> None:
        qml = import_extra("pennylane", "pennylane")
        self.require(
            self.device is None or isinstance(self.device, str) or _is_device(self.device),
            "device",
            "a PennyLane device or its name",
        )
        # default.mixed leaves its readout error out of states, and crashes on it when it samples.
        if getattr(self.device, "readout_err", None):
            raise PluginError(
                "Give readout error as noise='readout:p=...', not as the device's readout_prob."
            )
        if isinstance(self.device, str) and self.device not in qml.plugin_devices:
            raise PluginError(
                f"Unknown PennyLane device {self.device!r}. Install the PennyLane plugin that provides it, "
                f"or choose from {', '.join(sorted(qml.plugin_devices))}."
            )

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        # A Lightning device keeps its last state in C++, which cannot be pickled. It makes another as needed.
        if getattr(self.device, "_statevector", None) is not None:
            state["device"] = copy.copy(self.device)
            state["device"]._statevector = None
        return state

    @property
    def limits(self) -> DeviceLimits | None:
        device = self.device or _SIMULATORS[0]
        name = device if isinstance(device, str) else device.name
        # A subclass may keep a simulator's name and yet send its circuits anywhere.
        packaged = type(device).__module__.startswith(
            ("builtins", "pennylane.devices.", "pennylane_lightning.")
        )
        local = packaged and name in _SIMULATORS
        if local and not self.billable:
            return None
        qubits = len(self._wires) if self._wires else UNKNOWN_WIDTH
        limits = DeviceLimits(name, qubits, not local if self.billable is None else self.billable)
        return replace(limits, circuits_per_job=DIRECT_JOB_CIRCUITS) if limits.billable else limits

    @property
    def queue(self) -> DirectQueue | None:
        if not ((limits := self.limits) and limits.billable):
            return None
        return DirectQueue(f"pennylane {limits.name} {_fingerprint(self.device)}", self.journal)

    def max_qubits(self, circuit: Circuit, shots: int | None) -> int:
        return min(len(self._wires) or sys.maxsize, super().max_qubits(circuit, shots))

    def pack_qubits(self, circuit: Circuit) -> int:
        if self.limits:
            return super().pack_qubits(circuit)
        # Broadcasting makes narrow circuits cheapest, but a device with fixed wires always holds them all.
        return len(self._wires) or (3 if self._name(circuit) == _MIXED else 6)

    def held(self, circuit: Circuit) -> Circuit:
        width = max(circuit.n_qubits, len(self._wires))
        return mixed(width) if self._name(circuit) == _MIXED else Circuit(width)

    def method(self, circuit: Circuit, shots: int | None) -> str:
        drawn = shots and _is_device(self.device) and not self.limits
        return DRAWN if drawn else super().method(circuit, shots)

    def run(self, circuit: Circuit, table: Floats, shots: int | None, rng: np.random.Generator) -> Array:
        if not self.limits:
            return super().run(circuit, table, shots, rng)
        # Not every device can broadcast, so each row is a tape of its own.
        bits = self._execute(circuit, list(table), self._measurement("sample", circuit), shots)
        return np.reshape(bits, (len(table), -1, len(circuit.measured))).astype(np.uint8)

    def simulate(self, circuit: Circuit, table: Floats) -> Complexes:
        (states,) = self._execute(circuit, [table], import_extra("pennylane", "pennylane").state())
        # A device's spare wires come last, and stay at 0.
        width, spare = 2**circuit.n_qubits, 2 ** max(0, len(self._wires) - circuit.n_qubits)
        if self._name(circuit) != _MIXED:
            return for_each_row(states.reshape(-1, width, spare)[..., 0], table)
        densities = states.reshape(-1, width, spare, width, spare)[:, :, 0, :, 0]
        return for_each_row(densities if circuit.noisy else vectors_of(densities), table)

    def probabilities(self, circuit: Circuit, table: Floats) -> Floats:
        (chances,) = self._execute(circuit, [table], self._measurement("probs", circuit))
        return for_each_row(chances.reshape(-1, 2 ** len(circuit.measured)).clip(0), table)

    def sample(self, circuit: Circuit, table: Floats, shots: int, rng: np.random.Generator) -> Bits:
        if _is_device(self.device):  # its own seed would ignore `random_state`
            return super().sample(circuit, table, shots, rng)
        total = shots if circuit.columns else shots * len(table)
        measurement = self._measurement("sample", circuit)
        (bits,) = self._execute(circuit, [table], measurement, total, int(rng.integers(2**31)))
        return bits.reshape(len(table), shots, -1).astype(np.uint8)

    @property
    def _wires(self) -> Sequence[Any]:
        """The wires that a device object is fixed to, if any."""
        return tuple(getattr(self.device, "wires", None) or ())

    def _name(self, circuit: Circuit) -> str:
        default = _MIXED if circuit.noisy else _SIMULATORS[0]
        return str(self.device.name if _is_device(self.device) else self.device or default)

    def _measurement(self, kind: str, circuit: Circuit) -> Any:
        wires = self._wires or range(circuit.n_qubits)
        return getattr(import_extra("pennylane", "pennylane"), kind)(
            wires=[wires[q] for q in circuit.measured]
        )

    def _execute(
        self,
        circuit: Circuit,
        tables: list[Floats],
        measurement: Any,
        shots: int | None = None,
        seed: int = 0,
    ) -> list[Array]:
        qml, name = import_extra("pennylane", "pennylane"), self._name(circuit)
        if circuit.noisy and name != _MIXED:
            raise InputError(f"{name} cannot apply noise. Leave the device out, or use {_MIXED}.")
        wires, device = self._wires or range(circuit.n_qubits), self.device
        if not _is_device(device):
            device = qml.device(name, wires=len(wires), **({"seed": seed} if name in _SIMULATORS else {}))
        if not self.limits:
            circuit = _for_simulators(circuit)
        # A device without wires of its own takes them from the tape, in the order that it meets them.
        named = [qml.Identity(wire) for wire in wires] if device.wires is None else []
        tapes = [
            qml.tape.QuantumScript([*named, *operations(circuit, table, wires)], [measurement], shots)
            for table in tables
        ]
        # A cache would give equal rows the same shots.
        return [np.asarray(result) for result in qml.execute(tapes, device, diff_method=None, cache=False)]


@lru_cache(maxsize=64)
def _for_simulators(circuit: Circuit) -> Circuit:
    """RZ becomes the phase shift that it equals up to a global phase, which has a faster kernel."""
    steps = (
        replace(s, name="p") if isinstance(s, Gate) and s.label == "rz" else s for s in circuit.operations
    )
    return Circuit(circuit.n_qubits, steps, circuit.measured)


def _is_device(device: object) -> bool:
    devices = sys.modules.get("pennylane.devices")
    return devices is not None and isinstance(device, devices.Device | devices.LegacyDevice)
