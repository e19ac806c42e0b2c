"""The time and price of jobs on IBM's devices, real or fake."""

from __future__ import annotations

from typing import Any

from qknn_core.interfaces import import_extra
from qknn_core.interfaces.device import Tariff

LONGEST_JOB_SECONDS = 10_800

_SECONDS_PER_JOB = 2.0
_DOLLARS_PER_MINUTE = 96.0
_USUAL_DELAY = 250e-6


def list_prices(device: Any, compiled: Any) -> Tariff:
    """IBM's own estimate: a fixed time for each job, and the delay and the circuit's length for each shot."""
    delay = getattr(device.configuration(), "default_rep_delay", None) or _USUAL_DELAY
    try:
        length = compiled.estimate_duration(device.target)
    except import_extra("qiskit.exceptions", "ibm").QiskitError:  # the oldest fakes state no durations
        length = 0
    return Tariff(
        f"Time is {_SECONDS_PER_JOB:g} s a job, plus {delay * 1e6:,.0f} microseconds and the circuit's "
        f"length for each shot.\nIBM's pay-as-you-go price in 2026 was ${_DOLLARS_PER_MINUTE:g} a minute. "
        "Time on its Open plan is free.",
        _SECONDS_PER_JOB,
        delay + length,
        dollars_per_minute=_DOLLARS_PER_MINUTE,
        longest_job=LONGEST_JOB_SECONDS,
    )
