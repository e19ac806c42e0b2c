"""The price of tasks on Amazon Braket, from a device's capabilities."""

from __future__ import annotations

from typing import Any

from qknn_core.interfaces.device import Tariff

_DOLLARS_PER_TASK = 0.30


def list_prices(capabilities: Any) -> Tariff:
    """A QPU states its price for a shot, without the fee for each task. A simulator bills by the minute."""
    cost = capabilities.service.deviceCost
    if cost is None or cost.unit != "shot":
        return Tariff("The device states no price for a shot.")
    return Tariff("Braket's prices.", dollars_per_job=_DOLLARS_PER_TASK, dollars_per_shot=cost.price)
