"""Undo readout error, using calibration circuits."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from qknn_core.circuit import Circuit, Slot, gate
from qknn_core.circuit.arrays import Array, Floats
from qknn_core.errors import InputError
from qknn_core.execution.request import Expansion, Request, postprocessed
from qknn_core.interfaces import Backend
from qknn_core.numerics.outcomes import Observable, Outcomes, Tolerant, on_each_bit

_CALIBRATION_REPEATS = 8


@dataclass
class Mitigation:
    """A pass that calibrates each template once. `estimate` gives a request's means, or None in a plan.

    A chip is not given this pass: tiling asks for the `confusions` of the qubits that it has chosen.
    """

    backend: Backend
    shots: int | None
    estimate: Callable[[Request], Floats | None]
    _confusions: dict[Circuit, Floats] = field(default_factory=dict)

    def __call__(self, request: Request) -> Expansion:
        if not request.mitigate:
            return postprocessed(request)
        if limits := self.backend.limits:
            raise InputError(
                f"{limits.name} does not say which of its qubits a circuit is read on, so their "
                "readout cannot be calibrated. Drop mitigate=true."
            )
        undo = np.linalg.inv(self.confusions(request.circuit)).mT
        return postprocessed(request, lambda misread: _Mitigated(misread, undo))

    def confusions(self, circuit: Circuit) -> Floats:
        """The confusion matrix of each bit that `circuit` measures."""
        if circuit not in self._confusions:
            self._confusions[circuit] = self._calibrate(circuit)
        if np.any(np.abs(np.linalg.det(self._confusions[circuit])) < 0.05):
            raise InputError("A qubit reads almost the same for 0 and 1, so its readout cannot be mitigated.")
        return self._confusions[circuit]

    def _calibrate(self, circuit: Circuit) -> Floats:
        """Prepare all zeros and all ones on the measured qubits, and see how often each reads 1."""
        qubits = circuit.measured
        flips = type(circuit)(
            circuit.n_qubits, [gate("rx", qubit, angle=Slot(0)) for qubit in qubits], qubits
        )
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
        return self.measured.means([self._corrected(observable) for observable in observables])

    def _corrected(self, observable: Observable) -> Observable:
        factors = {
            key: on_each_bit(np.asarray(function, dtype=float), list(self.undo[list(key)]))
            for key, function in observable.items()
        }
        return Tolerant(factors, observable.misses) if isinstance(observable, Tolerant) else factors
