"""`--dry-run`, `--budget`, and consent to spend on a billable device, for every command that spends."""

from __future__ import annotations

import logging
import sys
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass
from json import dumps
from typing import Annotated, TypeVar

from cyclopts import Parameter

from qknn_core.cli.terminal import escaped
from qknn_core.errors import BudgetError
from qknn_core.execution import Plan, shot_cap
from qknn_core.execution.accounting.advice import advice, require_signal
from qknn_core.execution.accounting.budget import Account, Budget
from qknn_core.execution.accounting.cost import read_limit
from qknn_core.execution.accounting.plan import rehearsed
from qknn_core.interfaces import Backend
from qknn_core.registry import resolve

T = TypeVar("T")


@Parameter(name="*", group="Spending")
@dataclass(frozen=True)
class Spending:
    """What a run may spend.

    Parameters
    ----------
    dry_run
        Print the circuits, shots, jobs, device time and price that this would take, and run nothing.
    budget
        The most for the whole run: shots, device time such as 10min, or a price such as '$50'. A billable
        device needs this, or a yes at the terminal.
    """

    dry_run: Annotated[bool, Parameter(negative="")] = False
    budget: int | str | None = None

    def run(
        self,
        work: Callable[[], T],
        *,
        backends: Iterable[str | Backend],
        rehearse: Callable[[], object] | None = None,
        json: bool = False,
    ) -> T | None:
        """The result of `work`, or None after a dry run. `rehearse` is `work` without its side effects."""
        budget = Budget() if self.budget is None else Budget(*read_limit(self.budget, "--budget"))
        if (
            not self.dry_run
            and self.budget is None
            and not any(resolve(Backend, b).is_billable for b in backends)
        ):
            return work()
        plan = (dry_run := rehearsed(rehearse or work)).plan()
        if self.dry_run:
            print(dumps(asdict(plan), indent=2) if json else escaped(plan))
            return None
        logging.getLogger("qknn").info("%s", plan)
        require_signal(dry_run, lambda: dry_run)
        if self.budget is not None:
            for device in dry_run.devices():
                Account(budget).require_consent(device, plan.cost)
            if not budget.covers(plan.cost) and not plan.upper_bound:
                raise budget.refusal(plan.cost, f"Nothing was run. {advice(dry_run, budget)}")
        elif plan.billable and plan.shots and not _confirmed(plan):
            raise BudgetError(
                f"{', '.join(plan.devices)} is billable, and the plan was not confirmed, so nothing was run. "
                f"Answer yes at a terminal, or pass --budget {plan.shots}."
            )
        with shot_cap(self.budget or plan.shots):
            return work()


NO_LIMIT = Spending()


def _confirmed(plan: Plan) -> bool:
    """Only a person can consent, so piped input never does."""
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    print(f"Spend up to {plan.cost.written()}? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
