"""The options that backends for cloud devices share."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from qknn_core.circuit import Circuit
from qknn_core.circuit.arrays import Array, Floats
from qknn_core.errors import InputError
from qknn_core.interfaces.backend import Backend
from qknn_core.interfaces.device import Tariff


@dataclass
class RemoteBackend(Backend):
    """A backend that defines `limits` and `queue`. Its jobs go through the queue alone."""

    remote = True
    device: Any = None
    journal: bool = True
    timeout: float = 7 * 24 * 3600
    """The seconds to wait for a round of jobs. They stay queued after that."""
    circuits_per_job: int = 10_000
    """The device's own limit applies if it is lower."""

    def validate(self) -> None:
        self.require(self.timeout >= 0, "timeout", "0 or more seconds")
        self.require(self.circuits_per_job >= 1, "circuits_per_job", "1 or more")

    def list_prices(self, circuit: Circuit) -> Tariff:
        """The vendor's own time and prices for jobs of this template."""
        return Tariff("The device states no prices.")

    def tariff(self, circuit: Circuit) -> Tariff:
        return self.list_prices(circuit)

    def run(self, circuit: Circuit, table: Floats, shots: int | None, rng: np.random.Generator) -> Array:
        raise InputError(
            f"The {self.title} drives a device, so it runs only through an estimator that has shots, "
            "and a budget if the device is billable."
        )
