"""Undo readout error, using calibration circuits."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from qknn_core.circuit import Circuit, Slot, gate
from qknn_core.circuit.arrays import Array, Floats
from qknn_core.errors import InputError
from qknn_core.execution.passes.splitting import parts_of
from qknn_core.execution.request import Expansion, Request, postprocessed
from qknn_core.interfaces import Backend, Placed
from qknn_core.numerics.outcomes import Observable, Outcomes, on_each_bit

_CALIBRATION_REPEATS = 8


@dataclass
class Mitigation:
    """A pass that calibrates each template once. `estimate` gives a request's means, or None in a plan."""

    backend: Backend
    shots: int | None
    estimate: Callable[[Request], Floats | None]
    _confusions: dict[Circuit, Floats] = field(default_factory=dict)

    def __call__(self, request: Request) -> Expansion:
        if not request.mitigate:
            return postprocessed(request)
        if request.circuit not in self._confusions:
            self._confusions[request.circuit] = self._calibrate(request.circuit)
        confusions = self._confusions[request.circuit]
        if np.any(np.abs(np.linalg.det(confusions)) < 0.05):
            raise InputError("A qubit reads almost the same for 0 and 1, so its readout cannot be mitigated.")
        return postprocessed(request, lambda misread: _Mitigated(misread, np.linalg.inv(confusions).mT))

    def _calibrate(self, circuit: Circuit) -> Floats:
        """The confusion matrix of each bit that `circuit` measures."""
        if (limits := self.backend.limits) is None:
            return self._confusions_of(Circuit, circuit.n_qubits, circuit.measured)
        parts = parts_of(self.backend, circuit, self.shots)
        if sum(len(part.positions) for part in parts) > len(circuit.measured):
            raise InputError(
                f"On {limits.name} a swap test reads an ancilla for each feature, and their parity "
                "cannot be mitigated. Drop mitigate=true, or use 'inversion', 'bell_test' or 'bloch'."
            )
        confusions = np.empty((len(circuit.measured), 2, 2))
        for part in parts:
            if (qubits := self.backend.physical_qubits(part.circuit)) is None:
                raise InputError(
                    f"{limits.name} does not say which of its qubits a circuit is read on, so their "
                    "readout cannot be calibrated. Drop mitigate=true."
                )
            confusions[list(part.positions)] = self._confusions_of(Placed, max(qubits) + 1, qubits)
        return confusions

    def _confusions_of(self, kind: type[Circuit], width: int, qubits: Sequence[int]) -> Floats:
        """Prepare all zeros and all ones on `qubits`, and see how often each reads 1."""
        flips = kind(width, [gate("rx", qubit, angle=Slot(0)) for qubit in qubits], qubits)
        repeats = 1 if self.shots is None else _CALIBRATION_REPEATS
        is_one: list[Observable] = [{(bit,): (0, 1)} for bit in range(len(qubits))]
        ones = self.estimate(Request(flips, np.tile([[0], [np.pi]], (repeats, 1)), self.shots, is_one))
        if ones is None:
            return np.tile(np.eye(2), (len(qubits), 1, 1))
        reads_one = ones.reshape(repeats, 2, -1).mean(axis=0).T
        return np.stack([1 - reads_one, reads_one], axis=2)


@dataclass
class _Mitigated(Outcomes):
    """Misread outcomes, seen through observables whose means are those over the true bits."""

    measured: Outcomes
    undo: Array

    def means(self, observables: Sequence[Observable]) -> Floats:
        corrected = [
            {key: on_each_bit(np.asarray(f, dtype=float), list(self.undo[list(key)])) for key, f in o.items()}
            for o in observables
        ]
        return self.measured.means(corrected)
