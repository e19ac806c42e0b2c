"""Name the settings that fit a budget which some work does not."""

from __future__ import annotations

from math import floor, log2

from qknn_core.execution.accounting.budget import Budget
from qknn_core.execution.accounting.cost import Cost
from qknn_core.execution.accounting.plan import DryRun

_FEWEST_USEFUL_SHOTS = 16


def advice(dry_run: DryRun, budget: Budget) -> str:
    """Each choice of an advising dry run that fits, with fewer shots where it needs that."""
    shots = next(iter(dry_run.shot_settings)) if len(dry_run.shot_settings) == 1 else None
    least = max([_FEWEST_USEFUL_SHOTS, *(device.min_shots for device in dry_run.devices())])
    fee = max((Cost.of(tariff, 0, 1).amount(budget.unit) for tariff in dry_run.tariffs()), default=0)
    whole, reduced = [], []
    for choice, cost in {"": dry_run.usage.cost, **dry_run.alternatives()}.items():
        # Fewer shots never take more jobs, so only the part that is not fees need shrink.
        room, scalable = budget.left - fee * cost.jobs, cost.amount(budget.unit) - fee * cost.jobs
        if budget.covers(cost):
            whole.append(f"{choice} ({cost.written((budget.unit,))})")
        elif shots and scalable > 0 and (most := shots * room / scalable) >= least:
            fewer = f"shots={max(least, 2 ** floor(log2(most)))}"
            reduced.append(f"{choice}, with {fewer}" if choice else fewer)
    if fitting := whole + reduced:
        return f"Raise the budget, or use settings that fit it: {'; '.join(fitting)}."
    return "Raise the budget, or use fewer rows, features or shots."
