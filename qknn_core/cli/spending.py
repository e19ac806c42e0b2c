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
from qknn_core.errors import BudgetError, InputError
from qknn_core.execution import Plan, plan_of, shot_cap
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
        Print the circuits, shots and jobs that this would take, and run nothing.
    budget
        The most shots for the whole run. A billable device needs this, or a yes at the terminal.
    """

    dry_run: Annotated[bool, Parameter(negative="")] = False
    budget: int | None = None

    def run(
        self,
        work: Callable[[], T],
        *,
        backends: Iterable[str | Backend],
        rehearse: Callable[[], object] | None = None,
        json: bool = False,
    ) -> T | None:
        """The result of `work`, or None after a dry run. `rehearse` is `work` without its side effects."""
        if self.budget is not None and self.budget < 1:
            raise InputError(f"--budget must be a positive number of shots, got {self.budget}.")
        if (
            not self.dry_run
            and self.budget is None
            and not any(resolve(Backend, b).is_billable for b in backends)
        ):
            return work()
        plan = plan_of(rehearse or work)
        if self.dry_run:
            print(dumps(asdict(plan), indent=2) if json else escaped(plan))
            return None
        logging.getLogger("qknn").info("%s", plan)
        with shot_cap(self._agreed_shots(plan)):
            return work()

    def _agreed_shots(self, plan: Plan) -> int:
        if self.budget is not None:
            if plan.shots > self.budget and not plan.upper_bound:
                raise BudgetError(
                    f"This run needs {plan.shots:,} shots, and --budget is {self.budget:,}. Nothing was run. "
                    "Raise the budget, or spend less."
                )
            return self.budget
        if plan.billable and plan.shots and not _confirmed(plan):
            raise BudgetError(
                f"{', '.join(plan.devices)} is billable, and the plan was not confirmed, so nothing was run. "
                f"Answer yes at a terminal, or pass --budget {plan.shots}."
            )
        return plan.shots


NO_LIMIT = Spending()


def _confirmed(plan: Plan) -> bool:
    """Only a person can consent, so piped input never does."""
    if not (sys.stdin and sys.stdin.isatty()):
        return False
    print(f"Spend up to {plan.shots:,} shots? [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
