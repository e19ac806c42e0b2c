"""Run circuits on Qiskit Aer."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, Self

import numpy as np

from qknn_core.circuit import Circuit
from qknn_core.circuit.arrays import Array, Bits, Complexes, Floats, slices
from qknn_core.circuit.binding import Inputs
from qknn_core.errors import BackendError
from qknn_core.interfaces import import_extra, outcome_bits
from qknn_core.interfaces.device import DeviceLimits
from qknn_core.interfaces.plugin import is_sdk_object
from qknn_core.interfaces.simulator import BatchedSimulator, for_each_row
from qknn_qiskit.advice import advice_for
from qknn_qiskit.encoder import QiskitEncoder
from qknn_qiskit.states import vector_of
from qknn_qiskit.translation import GATES, template

Output = Literal["state", "probabilities", "counts"]

_METHODS = ("statevector", "matrix_product_state")


@dataclass
class QiskitBackend(BatchedSimulator):
    """Qiskit Aer. `device` is statevector, matrix_product_state, or your own `AerSimulator`.

    Noisy circuits always run as density matrices.
    """

    name = extra = "qiskit"
    modules = ("qiskit", "qiskit_aer")
    gates_per_batch = 2**17  # Aer holds a copy of the circuit for every row of a job
    device: Any = None

    @classmethod
    def adopt(cls, device: object) -> Self | None:
        if is_sdk_object(device, "qiskit.providers.fake_provider", "GenericBackendV2"):
            device = import_extra("qiskit_aer", "qiskit").AerSimulator.from_backend(device)
        return cls(device) if _is_aer(device) else None

    @classmethod
    def adopt_encoder(cls, circuit: object) -> QiskitEncoder | None:
        """The encoder that a `QuantumCircuit` stands for, or None for any other object."""
        return QiskitEncoder(circuit) if is_sdk_object(circuit, "qiskit", "QuantumCircuit") else None

    @classmethod
    def advice(cls, kind: str, given: object) -> str | None:
        return advice_for(kind, given)

    @classmethod
    def adopt_state(cls, state: object) -> Array | None:
        return vector_of(state)

    def validate(self) -> None:
        import_extra("qiskit_aer", "qiskit")
        self.require(
            self.device is None or self.device in _METHODS or _is_aer(self.device),
            "device",
            f"{', '.join(_METHODS)} or an AerSimulator (backend 'ibm' runs IBM's devices)",
        )

    @property
    def limits(self) -> DeviceLimits | None:
        # Its noise follows every gate of a test, which overlaps of states would leave out.
        if not _is_aer(self.device) or self.device.options.noise_model is None:
            return None
        return DeviceLimits(f"{self.device.name} with a noise model", self.device.num_qubits, billable=False)

    def simulate(self, circuit: Circuit, table: Floats) -> Complexes:
        return self._exact(circuit, table, "state")

    def probabilities(self, circuit: Circuit, table: Floats) -> Floats:
        return self._exact(circuit, table, "probabilities").clip(0)

    def sample(self, circuit: Circuit, table: Floats, shots: int, rng: np.random.Generator) -> Bits:
        # Under a noise model Aer seeds shot by shot, and the rows of one job then repeat each other.
        jobs = slices(len(table), 1 if self.limits else len(table))
        results = [
            result["counts"]
            for job in jobs
            for result in self._execute(circuit, table[job], "counts", shots, int(rng.integers(2**62)))
        ]
        values = [int(outcome, 16) for counts in results for outcome in counts]
        repeats = [count for counts in results for count in counts.values()]
        outcomes = np.repeat(values, repeats).reshape(len(table), shots)
        return outcome_bits(rng.permuted(outcomes, axis=1, out=outcomes), len(circuit.measured))[..., ::-1]

    def max_qubits(self, circuit: Circuit, shots: int | None) -> int:
        # Sampling a matrix product state never forms its vector.
        sampled_chain = shots and not self.limits and self._method(circuit) == "matrix_product_state"
        return 63 if sampled_chain else super().max_qubits(circuit, shots)

    def pack_qubits(self, circuit: Circuit) -> int:
        return min(8, super().pack_qubits(circuit))

    def _method(self, circuit: Circuit) -> str:
        # Any other method would follow a single random trajectory through the channels.
        if circuit.noisy:
            return "density_matrix"
        chosen = self.device.options.method if _is_aer(self.device) else self.device
        return str(chosen) if chosen in _METHODS or self.limits else "statevector"

    def _exact(self, circuit: Circuit, table: Floats, output: Output) -> Array:
        results = self._execute(circuit, table if circuit.columns else table[:1], output, 1, 0)
        values = [result[output].data if output == "state" else result[output] for result in results]
        return for_each_row(np.array(values), table)

    def _execute(self, circuit: Circuit, table: Floats, output: Output, shots: int, seed: int) -> list[Any]:
        method = self._method(circuit)
        if self.limits:
            simulator, (program, inputs) = self.device, _transpiled(circuit, self.device)
        else:
            simulator = self.device if _is_aer(self.device) else _simulator()
            program, inputs = _program(circuit, method, output)
        used = set(program.parameters)
        binds = {symbol: values for symbol, values in inputs.columns(table).items() if symbol in used}
        result = simulator.run(
            program if binds else [program] * len(table),
            parameter_binds=[binds] if binds else None,
            shots=shots,
            method=method,
            seed_simulator=seed,
        ).result()
        if not result.success:
            raise BackendError(f"Aer failed: {result.status}")
        return [experiment.data.to_dict() for experiment in result.results]


def _is_aer(device: object) -> bool:
    return is_sdk_object(device, "qiskit_aer", "AerSimulator")


@lru_cache(maxsize=1)
def _simulator() -> Any:
    return import_extra("qiskit_aer", "qiskit").AerSimulator(max_parallel_experiments=0)


@lru_cache(maxsize=64)
def _program(circuit: Circuit, method: str, output: Output) -> tuple[Any, Inputs]:
    """The template in Aer's own gates. It is never transpiled, since that may drop a swap before a save."""
    lacking = {"statevector": (), "matrix_product_state": ("mcx",)}.get(method, ("mcx", "cswap"))
    program, inputs = template(circuit, GATES.difference(lacking), measure=output == "counts")
    # Qiskit's first qubit is the rightmost bit.
    if output == "probabilities":
        program.save_probabilities(circuit.measured[::-1], label=output)
    elif output == "state":
        program = program.reverse_bits()
        (program.save_density_matrix if method == "density_matrix" else program.save_statevector)(
            label=output
        )
    return program, inputs


@lru_cache(maxsize=16)
def _transpiled(circuit: Circuit, simulator: Any) -> tuple[Any, Inputs]:
    """The template in the gates that the simulator's noise model knows, so that its noise applies."""
    program, inputs = template(circuit)
    transpile = import_extra("qiskit", "qiskit").transpile
    return transpile(program, simulator, optimization_level=0, seed_transpiler=0), inputs
