"""Fit circuits to a Cirq device, and build Google's virtual machines."""

from __future__ import annotations

import sys
import threading
import zlib
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from qknn_cirq.translation import KEY, template
from qknn_core.circuit import Circuit, decompose
from qknn_core.circuit.binding import Inputs
from qknn_core.circuit.decomposition import ELEMENTARY_GATES
from qknn_core.errors import InputError, MissingDependencyError, PluginError
from qknn_core.interfaces import import_extra
from qknn_core.interfaces.device import DeviceLimits
from qknn_core.interfaces.remote import fingerprint
from qknn_core.interfaces.simulator import UNKNOWN_WIDTH

_GOOGLE_REPETITIONS, _GOOGLE_MOMENTS = 5_000_000, 10_000


class Target:
    """A sampler, the device that its circuits are compiled for, and what it may cost."""

    def __init__(self, sampler: Any, device: Any) -> None:
        # `state` seeds the samplers made here. One that the user made keeps its own seed.
        self.state, self.lock, name = np.random.RandomState(), threading.Lock(), type(sampler).__name__
        if isinstance(device, str):
            name, sampler, device = f"virtual {device}", _virtual_machine(device, self.state), None
        elif sampler is None:
            name, sampler = "Simulator", import_extra("cirq", "cirq").Simulator(seed=self.state)
        self.is_google = hasattr(sampler, "processor")
        if device is None and self.is_google:
            device = sampler.processor.get_device()
        qubits = len(device.metadata.qubit_set) if device and device.metadata else UNKNOWN_WIDTH
        self.sampler, self.limits = sampler, DeviceLimits(name, qubits, billable=not _is_free(sampler))
        if self.is_google:
            self.limits = replace(self.limits, shots_per_job=_GOOGLE_REPETITIONS)
        # Taken once, since a sampler may note its last job. A simulator's noise has no name to go by.
        noise = zlib.crc32(repr(getattr(sampler, "noise", None)).encode())
        self.address = f"cirq {name} {fingerprint(sampler)}{noise:08x}"
        self.compiled = lru_cache(maxsize=32)(partial(self._checked, device))

    def _checked(self, device: Any, circuit: Circuit) -> tuple[Any, Inputs]:
        program, inputs = _compiled(device, circuit)
        if self.is_google and len(program) > _GOOGLE_MOMENTS:
            raise InputError(
                f"This circuit has {len(program):,} moments, and Google's devices take at most "
                f"{_GOOGLE_MOMENTS:,}. Keep fewer features, or use a shallower encoder or distance."
            )
        return program, inputs


@dataclass(frozen=True)
class _ByIdentity:
    """A cache key for objects that may be unhashable. Holding them keeps their ids from being reused."""

    ids: tuple[int | str, ...]
    objects: tuple[Any, ...] = field(compare=False)


def target_of(sampler: Any, device: Any) -> Target:
    ids = (id(sampler), device if isinstance(device, str) else id(device))
    return _cached_target(_ByIdentity(ids, (sampler, device)))


@lru_cache(maxsize=8)
def _cached_target(key: _ByIdentity) -> Target:
    return Target(*key.objects)


def _virtual_machine(processor: str, state: np.random.RandomState) -> Any:
    """The sampler of a Google processor's noisy model, which takes its randomness from `state`."""
    if not find_spec("cirq_google"):
        raise MissingDependencyError(f"The device {processor!r} needs cirq-google: pip install cirq-google")
    cirq, engine = import_extra("cirq", "cirq"), import_extra("cirq_google.engine", "cirq")
    if processor not in (known := engine.list_virtual_processors()):
        raise PluginError(f"Unknown Cirq device {processor!r}. Choose from {', '.join(known)}.")
    # Density matrices run a circuit once, where state vectors would run it again for every shot.
    return engine.create_default_noisy_quantum_virtual_machine(
        processor, simulator_class=cirq.DensityMatrixSimulator, seed=state
    ).get_sampler(processor)


def _is_free(sampler: Any) -> bool:
    """Whether the sampler is known to simulate on this machine."""
    if "cirq_google" in sys.modules and hasattr(sampler, "processor"):
        local = import_extra("cirq_google.engine.simulated_local_processor", "cirq")
        return isinstance(sampler.processor, local.SimulatedLocalProcessor)
    return isinstance(sampler, import_extra("cirq", "cirq").SimulatorBase)


def _compiled(device: Any, circuit: Circuit) -> tuple[Any, Inputs]:
    """The template in one-qubit gates and CNOT; then, given a device, routed and in its own gates."""
    elementary = decompose(circuit, ELEMENTARY_GATES - {"cz"})
    if device is None or device.metadata is None:
        return template(elementary)
    cirq = import_extra("cirq", "cirq")
    program, inputs = template(elementary, measure=False)
    line = cirq.LineQubit.range(circuit.n_qubits)
    # The identities make the router place idle qubits too.
    routed, placed, swapped = cirq.RouteCQC(device.metadata.nx_graph).route_circuit(
        cirq.Circuit(cirq.I.on_each(line)) + program
    )
    gatesets = getattr(device.metadata, "compilation_target_gatesets", None) or [
        getattr(device, "gateset", None) or cirq.CZTargetGateset()
    ]
    gateset = next((each for each in gatesets if isinstance(each, cirq.CZTargetGateset)), gatesets[0])
    program = cirq.optimize_for_target_gateset(routed, gateset=gateset)
    program.append(cirq.Moment(cirq.measure(*(swapped[placed[line[q]]] for q in circuit.measured), key=KEY)))
    try:
        device.validate_circuit(program)
    except ValueError as error:
        raise InputError(f"This circuit could not be compiled for the device: {error}") from error
    return program, inputs
