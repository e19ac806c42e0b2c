"""Run circuits on Cirq's simulators, or on any `cirq.Sampler`."""

from __future__ import annotations

import sys
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Self

import joblib
import numpy as np

from qknn_cirq.devices import Target, target_of
from qknn_cirq.encoder import CirqEncoder
from qknn_cirq.states import vector_of
from qknn_cirq.translation import KEY, template
from qknn_core.circuit import Circuit, Resources
from qknn_core.circuit.arrays import Array, Bits, Complexes, Floats
from qknn_core.circuit.binding import Inputs
from qknn_core.interfaces import import_extra
from qknn_core.interfaces.backend import DRAWN
from qknn_core.interfaces.device import DIRECT_JOB_CIRCUITS, DeviceLimits, DirectQueue
from qknn_core.interfaces.plugin import is_sdk_object
from qknn_core.interfaces.simulator import BatchedSimulator

_template = lru_cache(maxsize=64)(template)


@dataclass
class CirqBackend(BatchedSimulator):
    """Cirq's simulators, or any `cirq.Sampler`.

    `device` is the `cirq.Device` that circuits are compiled for, or the name of a Google virtual machine,
    such as willow_pink. A sampler not known to be local is billable, unless `billable` says otherwise.
    Its results are then kept in the journal, unless `journal` is false.
    """

    name = extra = "cirq"
    modules = ("cirq",)
    sampler: Any = None
    device: Any = None
    billable: bool | None = None
    journal: bool = True

    @classmethod
    def adopt(cls, device: object) -> Self | None:
        return cls(device) if _is(device, "Sampler") else None

    @classmethod
    def adopt_encoder(cls, circuit: object) -> CirqEncoder | None:
        return CirqEncoder(circuit) if is_sdk_object(circuit, "cirq", "AbstractCircuit") else None

    @classmethod
    def adopt_state(cls, state: object) -> Array | None:
        return vector_of(state)

    def validate(self) -> None:
        import_extra("cirq", "cirq")
        self.require(self.sampler is None or _is(self.sampler, "Sampler"), "sampler", "a cirq.Sampler")
        self.require(
            self.device is None
            or (isinstance(self.device, str) if self.sampler is None else _is(self.device, "Device")),
            "device",
            "the name of a virtual machine, or a cirq.Device given together with its sampler",
        )
        self.limits  # noqa: B018  (refuses an unknown name before anything runs)

    def __getstate__(self) -> dict[str, Any]:
        # Cirq's samplers hold modules and lambdas, which need cloudpickle.
        sampler = self.sampler and joblib.wrap_non_picklable_objects(self.sampler, keep_wrapper=False)
        return {**super().__getstate__(), "sampler": sampler}

    @property
    def limits(self) -> DeviceLimits | None:
        if self._is_ideal:
            return None
        limits = self._target.limits
        if self.billable is not None:
            limits = replace(limits, billable=self.billable)
        # Google runs a whole sweep as one job. Other samplers send each circuit on its own.
        piecemeal = limits.billable and not self._target.is_google
        return replace(limits, circuits_per_job=DIRECT_JOB_CIRCUITS) if piecemeal else limits

    @property
    def queue(self) -> DirectQueue | None:
        return DirectQueue(self._target.address, self.journal) if self.is_billable else None

    def method(self, circuit: Circuit, shots: int | None) -> str:
        return DRAWN if shots and self.sampler and self._is_ideal else super().method(circuit, shots)

    def resources(self, circuit: Circuit) -> Resources:
        if self._is_ideal:
            return super().resources(circuit)
        gates = self._target.compiled(circuit)[0]
        pairs = sum(len(step.qubits) == 2 for step in gates[:-1].all_operations())
        return Resources(len(gates.all_qubits()), len(gates) - 1, pairs)

    def run(self, circuit: Circuit, table: Floats, shots: int | None, rng: np.random.Generator) -> Array:
        if self._is_ideal:
            return super().run(circuit, table, shots, rng)
        target = self._target
        program, inputs = target.compiled(circuit)
        with target.lock:
            target.state.seed(int(rng.integers(2**32)))
            return _bits(target.sampler.run_sweep(program, _sweep(inputs, table), shots))

    def simulate(self, circuit: Circuit, table: Floats) -> Complexes:
        program, inputs = _template(circuit, measure=False)
        simulator = _simulator(circuit)
        if isinstance(self.sampler, type(simulator)):
            simulator = self.sampler
        # Naming the qubits keeps the idle ones in the state.
        order = import_extra("cirq", "cirq").LineQubit.range(circuit.n_qubits)
        results = simulator.simulate_sweep_iter(program, _sweep(inputs, table), qubit_order=order)
        states = [r.final_density_matrix if circuit.noisy else r.final_state_vector for r in results]
        return np.array(states, dtype=complex)

    def sample(self, circuit: Circuit, table: Floats, shots: int, rng: np.random.Generator) -> Bits:
        if self.sampler:  # its own seed would ignore `random_state`
            return super().sample(circuit, table, shots, rng)
        program, inputs = _template(circuit)
        simulator = _simulator(circuit, int(rng.integers(2**32)))
        return _bits(simulator.run_sweep_iter(program, _sweep(inputs, table), shots))

    @property
    def _is_ideal(self) -> bool:
        cirq = import_extra("cirq", "cirq")
        own = type(self.sampler) in (cirq.Simulator, cirq.DensityMatrixSimulator)
        plain = self.sampler is None or (own and self.sampler.noise == cirq.NO_NOISE)
        return plain and self.device is None and not self.billable

    @property
    def _target(self) -> Target:
        return target_of(self.sampler, self.device)


def _is(thing: object, kind: str) -> bool:
    return "cirq" in sys.modules and isinstance(thing, getattr(sys.modules["cirq"], kind))


def _sweep(inputs: Inputs, table: Floats) -> Any:
    names = [symbol.name for symbol in inputs.symbols.values()]
    rows = (dict(zip(names, row, strict=True)) for row in inputs.values(table).tolist())
    return import_extra("cirq", "cirq").ListSweep(rows)


def _bits(results: Any) -> Bits:
    return np.array([result.measurements[KEY] for result in results], dtype=np.uint8)


def _simulator(circuit: Circuit, seed: int = 0) -> Any:
    cirq = import_extra("cirq", "cirq")
    # The state-vector simulator would follow a single random trajectory through the channels.
    return (cirq.DensityMatrixSimulator if circuit.noisy else cirq.Simulator)(dtype=np.complex128, seed=seed)
