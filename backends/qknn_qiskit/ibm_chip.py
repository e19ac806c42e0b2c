"""An IBM device's errors, and placed circuits in its own gates."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from qknn_core.chips import NativeGate
from qknn_core.circuit import GATES, Slot
from qknn_core.circuit.arrays import Complexes, Floats
from qknn_core.circuit.binding import Inputs
from qknn_core.interfaces import Chip, Placed, import_extra
from qknn_qiskit.translation import template

_COUPLING_GATES = ("cz", "ecr", "cx")
_RY, _RZ = GATES["ry"].matrix, GATES["rz"].matrix
_ROTATIONS: dict[str, Callable[..., Complexes]] = {
    "rz": _RZ,
    "u1": _RZ,  # this and the next two are the gates of retired devices
    "u2": lambda phi, lam: _RZ(phi) @ _RY(np.pi / 2) @ _RZ(lam),
    "u3": lambda theta, phi, lam: _RZ(phi) @ _RY(theta) @ _RZ(lam),
}


def chip_of(device: Any, even_readout: bool) -> Chip:
    """The device's reported errors. Twirling makes a 0 and a 1 equally likely to be misread."""
    target, properties = device.target, device.properties()

    def errors(*names: str) -> dict[Any, float]:
        known = (item for name in names if name in target for item in target[name].items())
        return {qubits: getattr(entry, "error", None) or 0.0 for qubits, entry in known}

    readout = {}
    for (qubit,), error in errors("measure").items():
        own = properties.qubit_property(qubit) if properties and not even_readout else {}
        up, down = (own.get(name, [error])[0] for name in ("prob_meas1_prep0", "prob_meas0_prep1"))
        # The two are measured apart from the overall error, and may be older. They give only its split.
        share = up / (up + down) if up + down else 0.5
        readout[qubit] = (2 * error * share, 2 * error * (1 - share))
    pulses = errors("u2", "sx")
    return Chip.reporting(
        readout, {q: pulses.get((q,), 1.0) for q in readout}, errors(*_coupling_gates(target)[:1])
    )


@dataclass(frozen=True)
class Program:
    """A `QuantumCircuit` in a device's instruction set, and the inputs that its parameters take."""

    circuit: Any
    inputs: Inputs

    @cached_property
    def measured(self) -> list[int]:
        """The qubit behind each bit."""
        reads = {step.clbits[0]: step.qubits[0] for step in self.circuit.data if step.name == "measure"}
        return [self.circuit.find_bit(reads[bit]).index for bit in self.circuit.clbits]

    def values(self, table: Floats) -> Floats:
        """The value of each parameter for each row."""
        columns = self._columns(table)
        # Compiling may remove a parameter, such as that of an RZ just before a measurement.
        return np.column_stack([columns[parameter] for parameter in self.circuit.parameters])

    def gates(self, table: Floats) -> list[NativeGate]:
        """The very gates that the device would apply, with each row's angles."""
        columns, gates = self._columns(table), []
        for step in self.circuit.data:
            if step.name == "measure":
                continue
            if step.name in _ROTATIONS:
                matrix = _ROTATIONS[step.name](*(_evaluated(angle, columns) for angle in step.params))
            else:
                matrix = step.matrix
            # Qiskit's first qubit is the rightmost bit.
            qubits = tuple(self.circuit.find_bit(qubit).index for qubit in step.qubits[::-1])
            gates.append(NativeGate(qubits, matrix, virtual=step.name in ("rz", "u1")))
        return gates

    def _columns(self, table: Floats) -> dict[Any, Floats]:
        return self.inputs.columns(table if table.shape[1] else np.zeros((len(table), 1)))


def _evaluated(angle: Any, columns: dict[Any, Floats]) -> Any:
    """An angle for each row. Compiling only adds angles up, so it is linear in the parameters."""
    if not (parameters := getattr(angle, "parameters", None)):
        return float(angle)
    offset = float(angle.bind(dict.fromkeys(parameters, 0)))
    return offset + sum(complex(angle.gradient(each)).real * columns[each] for each in parameters)


@lru_cache(maxsize=64)
def compile_placed(circuit: Placed, device: Any, optimization_level: int) -> Program:
    """The circuit in the device's gates, on the qubits where it lies."""
    program, inputs = template(circuit)
    compiled = import_extra("qiskit", "ibm").transpile(
        program,
        target=_plain_target(device),
        optimization_level=optimization_level,
        initial_layout=list(range(circuit.n_qubits)),
        routing_method="none",
        seed_transpiler=0,
    )
    compiled.global_phase = 0  # it cannot be seen, and may have come to hold parameters
    if not compiled.parameters:
        # The sampler counts rows by their angles, so give it one that does nothing.
        idle = compiled.copy_empty_like()
        idle.rz(inputs(Slot(0)), compiled.data[0].qubits[0])
        compiled = idle.compose(compiled)
    import_extra("qiskit_ibm_runtime.utils", "ibm").validate_isa_circuits([compiled], device.target)
    return Program(compiled, inputs)


def _coupling_gates(target: Any) -> list[str]:
    """Commonest first. Only that one is used, since Qiskit cannot orient a mixture."""
    return sorted((name for name in _COUPLING_GATES if name in target), key=lambda name: -len(target[name]))


def _plain_target(device: Any) -> Any:
    """The target without fractional gates: RZZ takes angles up to pi / 2 only, and neither can be twirled."""
    whole = device.target
    if "rzz" not in whole and "rx" not in whole and len(_coupling_gates(whole)) < 2:
        return whole
    target = import_extra("qiskit.transpiler", "ibm").Target(num_qubits=whole.num_qubits, dt=whole.dt)
    for name in ("rz", "sx", "x", "measure", *_coupling_gates(whole)[:1]):
        if name in whole:
            target.add_instruction(whole.operation_from_name(name), dict(whole[name]))
    return target
