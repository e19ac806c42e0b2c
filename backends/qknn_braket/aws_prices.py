"""The price of tasks on Amazon Braket, from a device's capabilities."""

from __future__ import annotations

from typing import Any

from qknn_core.interfaces.device import Tariff

LEAST_BILLED_SECONDS = 3.0

_DOLLARS_PER_TASK = 0.30


def list_prices(capabilities: Any) -> Tariff:
    """A QPU states its price for a shot, without the fee for each task. A simulator bills by the minute."""
    cost, updated = capabilities.service.deviceCost, capabilities.service.updatedAt
    if cost is None or cost.unit not in ("shot", "minute"):
        return Tariff("The device states no price.", dollars_per_job=_DOLLARS_PER_TASK)
    stated = f"The device states ${cost.price:g} a {cost.unit}" + (
        f", as of {updated:%Y-%m-%d}" if updated else ""
    )
    if cost.unit == "minute":
        basis = f"{stated}. Time is the least that is billed, {LEAST_BILLED_SECONDS:g} s a task."
        return Tariff(basis, LEAST_BILLED_SECONDS, 0.0, dollars_per_minute=cost.price)
    basis = f"{stated}. Braket's fee in 2026 was ${_DOLLARS_PER_TASK:.2f} a task."
    return Tariff(basis, dollars_per_job=_DOLLARS_PER_TASK, dollars_per_shot=cost.price)
