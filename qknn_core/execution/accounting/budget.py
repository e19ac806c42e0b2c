"""Limits on shots, seconds and dollars, and the account that all spending passes through."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from joblib import parallel_config

from qknn_core.circuit import Circuit, Resources
from qknn_core.errors import BudgetError
from qknn_core.execution.accounting.cost import Cost, Unit, read_limit, written
from qknn_core.execution.accounting.ledger import OPEN_PLANS, Ledger, within
from qknn_core.execution.accounting.usage import Usage, report
from qknn_core.interfaces import Backend, DeviceLimits

Alternatives = dict[str, Callable[[], object]]

_LOCK = threading.RLock()
_CAPS: list[Budget] = []


@dataclass(eq=False)
class Budget:
    """The most that may be spent, in `unit`, or None for no limit; and the count of what is."""

    limit: float | None = None
    unit: Unit = "shots"
    ledger: Ledger = field(default_factory=Ledger)

    @property
    def spent(self) -> float:
        """What is spent so far, in the budget's unit."""
        return self.ledger.spent[self.unit]

    @property
    def left(self) -> float:
        """What may still be spent, in the budget's unit."""
        return float("inf") if self.limit is None else max(0, self.limit - self.spent)

    def covers(self, cost: Cost) -> bool:
        """Whether `cost` may still be spent."""
        return self.limit is None or within(self.spent, cost.amount(self.unit), self.limit)

    def refusal(self, cost: Cost, advice: str = "Raise the budget, or spend less.") -> BudgetError:
        """The error for work that needs more than is left."""
        needed, limit, spent = (
            written(n or 0, self.unit) for n in (cost.amount(self.unit), self.limit, self.spent)
        )
        used = f", of which {spent.removesuffix(' shots')} are spent" if self.spent else ""
        return BudgetError(f"This needs {needed}, and the budget is {limit}{used}. {advice}")


@contextmanager
def shot_cap(shots: int | str) -> Iterator[Budget]:
    """Cap what all models in this process spend together inside a `with` block: shots, "10min" or "$50".

    The cap serves as a budget for billable devices. Inside it joblib uses threads, which share the count.
    """
    cap = Budget(*read_limit(shots, "A cap", least=0))
    _CAPS.append(cap)
    try:
        with parallel_config(backend="threading"):
            yield cap
    finally:
        _CAPS.remove(cap)


@dataclass(frozen=True)
class Reservation:
    """What was taken from some budgets for work that had yet to run."""

    budgets: list[Budget]
    usage: Usage

    def settle(self, billed: Usage) -> Usage:
        """Count `billed` in its place, whatever the limits. Returns the difference."""
        difference = self.usage.times(-1)
        difference.add(billed)
        for budget in self.budgets:
            budget.ledger.add(difference.cost)
        return difference


class Account:
    """Charges a model's budget and every open `shot_cap`, and reports to every open `track()`."""

    def __init__(self, budget: Budget | None = None) -> None:
        self.budget = budget or Budget()

    @property
    def limited(self) -> list[Budget]:
        """The budgets that have a limit."""
        return [budget for budget in self._budgets() if budget.limit is not None]

    @property
    def shots_left(self) -> int | None:
        """The shots that may still be spent, or None if no budget counts them."""
        return min((int(budget.left) for budget in self.limited if budget.unit == "shots"), default=None)

    def require_consent(self, device: DeviceLimits, cost: Cost) -> None:
        """Refuse work on a billable device that no budget limits, or that a budget could not count."""
        if device.billable and not self.limited:
            raise BudgetError(
                f"{device.name} is billable, and this takes {cost.written()} on it. Nothing was submitted. "
                "Look at model.plan(X), then set budget= to the most that you are willing to spend."
            )
        for budget in self.limited if device.billable or cost.unit != "shots" else ():
            if cost.shots and getattr(cost, budget.unit) is None:
                raise BudgetError(
                    f"The budget is in {budget.unit}, which are not known for {device.name}. Nothing was "
                    f"submitted. This takes {cost.written()}: give the budget in {cost.unit}."
                )

    def require(self, cost: Cost) -> None:
        """Refuse if `cost` may not be spent."""
        if cost.shots <= 0:
            return
        if OPEN_PLANS:
            raise BudgetError(
                "A plan is being made in another thread, and nothing is spent until it is done. To be part "
                "of the plan, a thread must be started inside the function that plan_of was given."
            )
        if self.budget.ledger.foreign:
            raise BudgetError(
                "This model's budget is counted on the machine or in the plan that it came from, so it "
                "cannot spend here. Call set_params(budget=...) here to give it a budget of its own."
            )
        for budget in self._budgets():
            if not budget.covers(cost):
                raise budget.refusal(cost)

    def reserve(self, usage: Usage) -> Reservation:
        """Take from every budget before the work is run."""
        cost = usage.cost
        with _LOCK:
            self.require(cost)
            # The model's budget comes first, since another process may just have taken from it.
            for budget in (budgets := self._budgets()):
                if not budget.ledger.add(cost, budget.limit, budget.unit):
                    raise budget.refusal(cost)
        return Reservation(budgets, usage)

    def spend(self, usage: Usage) -> None:
        """Reserve and report in one step."""
        if usage.shots:
            self.reserve(usage)
        self.report(usage)

    def report(self, usage: Usage) -> None:
        """Add work that is already paid for to every open `track()`."""
        report(usage)

    def saw(self, backend: Backend, circuit: Callable[[], Circuit]) -> None:
        """Note a circuit whose size a plan should show."""

    def saw_size(self, size: Callable[[], Resources]) -> None:
        """Note the size of a circuit that is emulated, and so never built."""

    def compare(self, work: Callable[[], object], alternatives: Callable[[], Alternatives]) -> None:
        """Note other ways to do `work`, of which a plan should name the cheaper ones."""

    def _budgets(self) -> list[Budget]:
        return [self.budget, *_CAPS]


class Allowance(Account):
    """A worker's share of the budget. Its usage goes back with its results, to be charged there."""

    def __init__(self, shots: int | None) -> None:
        super().__init__(Budget(shots))
        self.usage = Usage()

    def __reduce__(self) -> tuple[type[Allowance], tuple[float | None]]:
        return Allowance, (self.budget.limit,)

    def report(self, usage: Usage) -> None:
        self.usage.add(usage)

    def _budgets(self) -> list[Budget]:
        return [self.budget]
