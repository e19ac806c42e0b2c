"""Limits on shots, and the account that all spending passes through."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from numbers import Integral

from joblib import parallel_config

from qknn_core.circuit import Circuit, Resources
from qknn_core.errors import BudgetError, InputError
from qknn_core.execution.accounting.ledger import OPEN_PLANS, Ledger
from qknn_core.execution.accounting.usage import Usage, report
from qknn_core.interfaces import Backend

Alternatives = dict[str, Callable[[], object]]

_LOCK = threading.RLock()
_CAPS: list[Budget] = []


@dataclass(eq=False)
class Budget:
    """The most shots that may be spent, or None for no limit, and the count of those that are."""

    limit: int | None = None
    ledger: Ledger = field(default_factory=Ledger)

    @property
    def spent(self) -> int:
        """The shots spent so far."""
        return self.ledger.spent

    def refusal(self, shots: int) -> BudgetError:
        """The error for work that needs `shots` more than are left."""
        used = f", of which {spent:,} are spent" if (spent := self.spent) else ""
        return BudgetError(
            f"This needs {shots:,} shots, and the budget is {self.limit:,}{used}. "
            "Raise the budget, or spend less: fewer shots, fewer rows, or distance 'bloch'."
        )


def needs_budget(device: str, shots: int) -> BudgetError:
    """The error for work on a billable device that nothing limits."""
    return BudgetError(
        f"{device} is billable, and this takes {shots:,} shots on it. Nothing was submitted. "
        "Look at model.plan(X), then set budget= to the most shots that you are willing to pay for."
    )


@contextmanager
def shot_cap(shots: int) -> Iterator[Budget]:
    """Cap what all models in this process spend together inside a `with` block.

    The cap serves as a budget for billable devices. Inside it joblib uses threads, which share the count.
    """
    if not isinstance(shots, Integral) or isinstance(shots, bool) or shots < 0:
        raise InputError(f"A cap on shots must be a whole number, 0 or more, got {shots!r}.")
    cap = Budget(int(shots))
    _CAPS.append(cap)
    try:
        with parallel_config(backend="threading"):
            yield cap
    finally:
        _CAPS.remove(cap)


class Account:
    """Charges a model's budget and every open `shot_cap`, and reports to every open `track()`."""

    def __init__(self, budget: Budget | None = None) -> None:
        self.budget = budget or Budget()

    @property
    def left(self) -> int | None:
        """The shots that may still be spent, or None if nothing limits them."""
        return min((max(0, b.limit - b.spent) for b in self._budgets() if b.limit is not None), default=None)

    def require(self, shots: int) -> None:
        """Refuse if `shots` more may not be spent."""
        if shots <= 0:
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
            if budget.limit is not None and budget.spent + shots > budget.limit:
                raise budget.refusal(shots)

    def reserve(self, shots: int) -> None:
        """Take shots from every budget before they are run; a negative number gives them back."""
        with _LOCK:
            self.require(shots)
            # The model's budget comes first, since another process may just have taken from it.
            for budget in self._budgets():
                if not budget.ledger.add(shots, budget.limit):
                    raise budget.refusal(shots)

    def spend(self, usage: Usage) -> None:
        """Reserve and report in one step."""
        if usage.shots:
            self.reserve(usage.shots)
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

    def __reduce__(self) -> tuple[type[Allowance], tuple[int | None]]:
        return Allowance, (self.budget.limit,)

    def report(self, usage: Usage) -> None:
        self.usage.add(usage)

    def _budgets(self) -> list[Budget]:
        return [self.budget]
