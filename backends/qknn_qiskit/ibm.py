"""IBM's devices, real and fake, through Qiskit Runtime's sampler."""

from __future__ import annotations

import logging
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from typing import Any, Self

import numpy as np

from qknn_core.circuit import Circuit, Resources, Slot
from qknn_core.circuit.arrays import Array, Floats
from qknn_core.circuit.binding import Inputs
from qknn_core.errors import BackendError, InputError
from qknn_core.interfaces import import_extra
from qknn_core.interfaces.device import DeviceLimits, JobQueue, Placed, Tariff
from qknn_core.interfaces.remote import RemoteBackend
from qknn_qiskit.ibm_prices import list_prices
from qknn_qiskit.ibm_queue import IBMQueue, PickledDevice, bits_of
from qknn_qiskit.translation import template

_EXECUTIONS_PER_JOB = 10_000_000
_ADDRESS = "ibm:device="


@dataclass
class IBMBackend(RemoteBackend):
    """An IBM device by name, a fake one such as fake_manila, or your own backend object.

    Without `device`, the least busy one. The account is the one saved with `QiskitRuntimeService`.
    """

    name = extra = "ibm"
    modules = ("qiskit", "qiskit_ibm_runtime")
    _last_used = ""

    @classmethod
    def adopt(cls, device: object) -> Self | None:
        return cls(device) if _is_real(device) or _is_fake(device) else None

    def validate(self) -> None:
        super().validate()
        _runtime()
        known = isinstance(self.device, str | None) or _is_real(self.device) or _is_fake(self.device)
        self.require(known, "device", "a device's name, or one of Qiskit Runtime's backends")

    def __getstate__(self) -> dict[str, Any]:
        device = PickledDevice(self.device) if _is_real(self.device) else self.device
        return {**super().__getstate__(), "device": device}

    def resume(self, addresses: Sequence[str]) -> None:
        own = [address.removeprefix(_ADDRESS) for address in addresses if address.startswith(_ADDRESS)]
        if self.device is None and own and not self._last_used:
            self._last_used = own[-1]

    @property
    def is_billable(self) -> bool:
        return self.device is None or super().is_billable

    @property
    def limits(self) -> DeviceLimits:
        device = self._device
        return DeviceLimits(
            device.name,
            device.num_qubits,
            billable=not _is_fake(device),
            circuits_per_job=self.circuits_per_job,
            shots_per_job=_EXECUTIONS_PER_JOB,
        )

    @property
    def queue(self) -> JobQueue | None:
        device = self._device
        if _is_fake(device):
            return None
        start = partial(_start, device)
        return IBMQueue(_ADDRESS + device.name, self.journal, self.timeout, device, start, self.tariff)

    def list_prices(self, circuit: Circuit) -> Tariff:
        return list_prices(self._device, self.compiled(circuit))

    def run(self, circuit: Circuit, table: Floats, shots: int | None, rng: np.random.Generator) -> Array:
        if self.queue or shots is None:
            return super().run(circuit, table, shots, rng)
        options = {"simulator": {"seed_simulator": int(rng.integers(1, 2**31))}}
        return bits_of(_start(self._device, circuit, table, shots, options))

    def compiled(self, circuit: Circuit) -> Any:
        """The `QuantumCircuit` that is submitted for a template, in the device's instruction set."""
        return _compile(circuit, self._device)[0]

    def resources(self, circuit: Circuit) -> Resources:
        program = self.compiled(circuit)
        used = {qubit for step in program.data for qubit in step.qubits}
        return Resources(
            len(used), program.depth(lambda s: s.name != "measure"), program.num_nonlocal_gates()
        )

    def physical_qubits(self, circuit: Circuit) -> tuple[int, ...]:
        program = self.compiled(circuit)
        reads = {step.clbits[0]: step.qubits[0] for step in program.data if step.name == "measure"}
        return tuple(program.find_bit(reads[bit]).index for bit in program.clbits)

    @property
    def _device(self) -> Any:
        return _connect(self.device, self._last_used) if isinstance(self.device, str | None) else self.device


def _runtime(module: str = "") -> Any:
    return import_extra(f"qiskit_ibm_runtime{module}", "ibm")


def _is_real(device: object) -> bool:
    return "qiskit_ibm_runtime" in sys.modules and isinstance(device, _runtime().IBMBackend)


def _is_fake(device: object) -> bool:
    fakes = sys.modules.get("qiskit_ibm_runtime.fake_provider.fake_backend")
    return fakes is not None and isinstance(device, fakes.FakeBackendV2)


@cache
def _connect(name: str | None, last_used: str) -> Any:
    """Once for each process, so that every fold and every plan meets the same device."""
    if name and name.startswith("fake_"):
        members = vars(_runtime(".fake_provider")).values()
        fakes = {fake.backend_name: fake for fake in members if getattr(fake, "backend_name", None)}
        if name not in fakes:
            raise InputError(f"There is no fake device {name!r}. Choose from {', '.join(sorted(fakes))}.")
        return fakes[name]()
    try:
        service = _runtime().QiskitRuntimeService()
        return service.backend(name) if name else _least_busy(service, last_used)
    except _runtime(".accounts").AccountNotFoundError as error:
        raise InputError(
            "No IBM Quantum account is saved. Save one with QiskitRuntimeService.save_account(...), or try "
            "a fake device: 'ibm:device=fake_manila'."
        ) from error
    except import_extra("qiskit.providers.exceptions", "ibm").QiskitBackendNotFoundError as error:
        names = ", ".join(device.name for device in service.backends()) or "none"
        raise InputError(f"Your IBM account has no usable device {name or ''!r}. It has: {names}.") from error
    except import_extra("qiskit.exceptions", "ibm").QiskitError as error:
        raise BackendError(f"IBM Quantum could not be reached: {error}") from error


def _least_busy(service: Any, last_used: str) -> Any:
    """Stay with the device of recent jobs: on another, a resumed run would pay for them again."""
    kept = [device for device in service.backends() if device.name == last_used] if last_used else []
    device = kept[0] if kept else service.least_busy(operational=True, simulator=False)
    why = "as the journal's last job did" if kept else "the least busy device"
    logging.getLogger("qknn").info("Using %s, %s.", device.name, why)
    return device


@lru_cache(maxsize=64)
def _compile(circuit: Circuit, device: Any) -> tuple[Any, Inputs]:
    program, inputs = template(circuit)
    qiskit = import_extra("qiskit", "ibm")
    layout = list(range(circuit.n_qubits)) if isinstance(circuit, Placed) else None
    compiled = qiskit.transpile(
        program, device, optimization_level=2, initial_layout=layout, seed_transpiler=0
    )
    compiled.global_phase = 0  # it cannot be seen, and may have come to hold parameters
    if not compiled.parameters:
        # The sampler counts rows by their angles, so give it one that does nothing.
        idle = compiled.copy_empty_like()
        idle.rz(inputs(Slot(0)), compiled.data[0].qubits[0])
        compiled = idle.compose(compiled)
    _runtime(".utils").validate_isa_circuits([compiled], device.target)
    return compiled, inputs


def _start(device: Any, circuit: Circuit, table: Floats, shots: int, options: dict[str, Any]) -> Any:
    program, inputs = _compile(circuit, device)
    # Compiling may remove a parameter, such as that of an RZ just before a measurement.
    columns = inputs.columns(table if table.shape[1] else np.zeros((len(table), 1)))
    values = np.column_stack([columns[parameter] for parameter in program.parameters])
    return _runtime().Sampler(mode=device, options=options).run([(program, values)], shots=shots)
