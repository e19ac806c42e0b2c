"""The time and price of jobs on IBM's devices, real or fake."""

from __future__ import annotations

from typing import Any

from qknn_core.interfaces.device import Tariff

_SECONDS_PER_JOB = 2.0
_DOLLARS_PER_MINUTE = 96.0


def list_prices(device: Any, compiled: Any) -> Tariff:
    """IBM's own estimate: a fixed time for each job, and the delay and the circuit's length for each shot."""
    per_shot = device.configuration().default_rep_delay + compiled.estimate_duration(device.target)
    return Tariff("IBM's estimate.", _SECONDS_PER_JOB, per_shot, dollars_per_minute=_DOLLARS_PER_MINUTE)
