"""Run circuits on Braket's local simulators."""

from __future__ import annotations

import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Self

import numpy as np

from qknn_braket.encoder import BraketEncoder
from qknn_braket.states import vector_of
from qknn_braket.translation import NAMES, braket_angle, labels_of, template
from qknn_core.circuit import Channel, Circuit, Operation, Slot, decompose
from qknn_core.circuit.arrays import Array, Bits, Complexes, Floats
from qknn_core.errors import InputError
from qknn_core.interfaces import import_extra, sample_bits
from qknn_core.interfaces.backend import DRAWN
from qknn_core.interfaces.device import DeviceLimits
from qknn_core.interfaces.plugin import is_sdk_object
from qknn_core.interfaces.simulator import BatchedSimulator, mixed, vectors_of

_NAMES = ("braket_sv", "braket_dm")
# Braket's kernels use Numba's thread pool, which can abort the process if two threads enter it.
_KERNELS = threading.Lock()


@dataclass
class BraketBackend(BatchedSimulator):
    """Braket's local simulators. By default braket_sv, or braket_dm under noise.

    `device` names one, or is a `LocalSimulator`. Braket's sampler takes no seed, so shots are drawn from the
    exact distribution of the circuit that it ran.
    """

    name = extra = "braket"
    modules = ("braket",)
    device: Any = None

    @classmethod
    def adopt(cls, device: object) -> Self | None:
        return cls(device) if _is_local(device) else None

    @classmethod
    def adopt_encoder(cls, circuit: object) -> BraketEncoder | None:
        return BraketEncoder(circuit) if is_sdk_object(circuit, "braket.circuits", "Circuit") else None

    @classmethod
    def adopt_state(cls, state: object) -> Array | None:
        return vector_of(state)

    def validate(self) -> None:
        import_extra("braket.default_simulator", "braket")
        self.require(
            self.device is None or self.device in _NAMES or _is_local(self.device),
            "device",
            f"{', '.join(_NAMES)} or a LocalSimulator (backend 'braket_aws' runs devices)",
        )

    @property
    def limits(self) -> DeviceLimits | None:
        # Its noise follows every gate of a test, which overlaps of states would leave out.
        if _is_local(self.device) and self.device._noise_model:
            return DeviceLimits(f"{self.device.name} with a noise model", qubits=12, billable=False)
        return None

    def method(self, circuit: Circuit, shots: int | None) -> str:
        return DRAWN if shots else super().method(circuit, shots)

    def held(self, circuit: Circuit) -> Circuit:
        return mixed(circuit.n_qubits) if self._is_mixed(circuit) else circuit

    def simulate(self, circuit: Circuit, table: Floats) -> Complexes:
        density = self._is_mixed(circuit)
        if circuit.noisy and not density:
            raise InputError(
                "A state-vector simulator cannot apply noise. Leave the device out, or use braket_dm."
            )
        if _is_local(self.device):
            states = self._submit(circuit, table, "density_matrix" if density else "state_vector")
        else:
            states = _evolve(circuit, table, density)
        return vectors_of(states) if density and not circuit.noisy else states

    def sample(self, circuit: Circuit, table: Floats, shots: int, rng: np.random.Generator) -> Bits:
        if not self.limits:
            return super().sample(circuit, table, shots, rng)
        return sample_bits(self._submit(circuit, table, "probability").clip(0), shots, rng)

    def _is_mixed(self, circuit: Circuit) -> bool:
        if _is_local(self.device):
            return "StateVector" not in {kind.name for kind in self._action.supportedResultTypes}
        return circuit.noisy if self.device is None else bool(self.device == "braket_dm")

    @property
    def _action(self) -> Any:
        return self.device.properties.action["braket.ir.openqasm.program"]

    def _submit(self, circuit: Circuit, table: Floats, result_type: str) -> Array:
        """Run each row as a task of the user's own simulator."""
        program, inputs = template(circuit, labels_of(self._action.supportedOperations), measure=False)
        getattr(program, result_type)(*([list(circuit.measured)] if result_type == "probability" else []))
        names = [symbol.name for symbol in inputs.symbols.values()]
        with _KERNELS:
            tasks = (
                self.device.run(program, shots=0, inputs=dict(zip(names, row, strict=True)))
                for row in inputs.values(table).tolist()
            )
            return np.array([task.result().values[0] for task in tasks])


def _is_local(device: object) -> bool:
    return "braket.devices" in sys.modules and isinstance(
        device, sys.modules["braket.devices"].LocalSimulator
    )


def _evolve(circuit: Circuit, table: Floats, density: bool) -> Complexes:
    """Hand Braket's simulator its own operations. A task would parse OpenQASM again for every row."""
    braket = import_extra("braket.default_simulator", "braket")
    operations, states = _operations(circuit), []
    for row in table.tolist():
        if density:
            simulation = braket.DensityMatrixSimulation(circuit.n_qubits, 0)
        else:
            simulation = braket.StateVectorSimulation(circuit.n_qubits, 0, batch_size=1)
        with _KERNELS:
            simulation.evolve([operation(row) for operation in operations])
        states.append(simulation.density_matrix if density else simulation.state_vector)
    return np.array(states)


@lru_cache(maxsize=64)
def _operations(circuit: Circuit) -> list[Callable[[list[float]], Any]]:
    # Named gates only: under control modifiers, braket_dm crashes or loses trace.
    return [_operation(step) for step in decompose(circuit, NAMES).operations]


def _operation(step: Operation) -> Callable[[list[float]], Any]:
    """A function from a row of the table to the simulator's operation."""
    braket = import_extra("braket.default_simulator", "braket")
    if isinstance(step, Channel):
        fixed = braket.noise_operations.Kraus(step.qubits, step.kraus)
        return lambda row: fixed
    kind, angle = braket.gate_operations.BRAKET_GATES[NAMES[step.label]], braket_angle(step)
    if isinstance(angle, Slot):
        return lambda row: kind(step.qubits, angle.scale * row[angle.column])
    fixed = kind(step.qubits, *([] if angle is None else [angle]))
    return lambda row: fixed
