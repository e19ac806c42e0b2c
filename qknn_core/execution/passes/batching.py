"""Keep each run's shots within a device's limits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from qknn_core.errors import InputError
from qknn_core.execution.request import Expansion, Request, Result
from qknn_core.interfaces import DeviceLimits
from qknn_core.numerics.outcomes import Shots


def share_shots(limits: DeviceLimits, request: Request) -> Expansion:
    """One request, or several that share the shots if they are more than a circuit may take."""
    shots = checked_shots(limits, request.shots)
    runs = -(-shots // min(limits.max_shots, limits.shots_per_job))
    shares = [max(limits.min_shots, (shots + run) // runs) for run in range(runs)]

    def combine(results: Sequence[Result]) -> Result:
        return lambda rows: Shots(np.hstack([result(rows).raw() for result in results]))

    return [replace(request, shots=share) for share in shares], combine


def checked_shots(limits: DeviceLimits, shots: int | None) -> int:
    """`shots`, unless the device cannot take so few."""
    least = limits.min_shots
    if shots is None or shots < least:
        rule = "gives samples only" if shots is None else f"takes {least:,} or more shots for a circuit"
        raise InputError(
            f"{limits.name} is a device that {rule}, got shots={shots}. "
            f"Set shots, for example to {max(least, 1024)}."
        )
    return shots
