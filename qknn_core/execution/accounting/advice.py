"""Name the settings that would do, for work that is over its budget or would measure only noise."""

from __future__ import annotations

from collections.abc import Callable
from math import floor, log2

from qknn_core.errors import InputError
from qknn_core.execution.accounting.budget import Budget
from qknn_core.execution.accounting.cost import Cost
from qknn_core.execution.accounting.plan import DryRun

_FEWEST_USEFUL_SHOTS = 16


def advice(dry_run: DryRun, budget: Budget) -> str:
    """Each choice of an advising dry run that fits, with fewer shots where it needs that."""
    shots = next(iter(dry_run.shot_settings)) if len(dry_run.shot_settings) == 1 else None
    fewest = max([_FEWEST_USEFUL_SHOTS, *(device.min_shots for device in dry_run.devices())])
    fee = max((Cost.of(tariff, 0, 1).amount(budget.unit) for tariff in dry_run.tariffs()), default=0)
    whole, reduced = [], []
    for choice, cost in {"": dry_run.usage.cost, **dry_run.alternatives()}.items():
        signals = dry_run.signals_with[choice] if choice else dry_run.signals
        least = max([fewest, *(signal.shots_needed for signal in signals)])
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


def require_signal(dry_run: DryRun, advising: Callable[[], DryRun]) -> None:
    """Refuse to pay for work whose signal is too weak. `advising` is the same dry run, with other choices."""
    weak = [signal for signal, backend in dry_run.signals.items() if signal.too_weak and backend.is_billable]
    if not weak:
        return
    worst = max(weak, key=lambda signal: signal.shots_needed)
    others = [f"{choice} ({cost.written()})" for choice, cost in advising().workable().items()]
    raise InputError(
        f"The device's errors are expected to leave {worst.share:.2g} of the signal, too little to rank "
        f"neighbours with these shots, so nothing was submitted. What would work: "
        f"{'; '.join([*others, f'shots={worst.shots_needed} or more', 'fewer features'])}. "
        "To run it anyway, give the backend insist=true."
    )
