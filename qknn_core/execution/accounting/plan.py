"""Plans: the real code runs on a route that only counts, so a plan cannot drift from what is spent."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar, copy_context
from dataclasses import dataclass, field
from functools import partial
from typing import Self

from joblib import parallel_config

from qknn_core.circuit import Circuit, Resources
from qknn_core.errors import InputError
from qknn_core.execution.accounting.budget import Account, Alternatives, Budget
from qknn_core.execution.accounting.cost import Cost
from qknn_core.execution.accounting.ledger import OPEN_PLANS
from qknn_core.execution.accounting.usage import Usage
from qknn_core.execution.request import Signal
from qknn_core.execution.seeds import repeats_claimed
from qknn_core.execution.state_cache import StateCache
from qknn_core.interfaces import Backend, DeviceLimits, Tariff
from qknn_core.messages import counted

_LOCK = threading.Lock()
_CURRENT: ContextVar[DryRun | None] = ContextVar("dry_run", default=None)
_REPEATS: ContextVar[int] = ContextVar("repeats", default=1)
_START_THREAD = threading.Thread.start
_WORTH_NAMING = 0.8


@dataclass(frozen=True)
class Plan:
    """What some work would spend. `qubits`, `depth` and `two_qubit_gates` are the largest of any circuit.

    Jobs that the journal already holds are not counted. `alternatives` maps cheaper choices to their shots,
    and `alternative_costs` to their whole cost. `seconds` and `dollars` are None where unknown, and `basis`
    says how they were estimated. On a chip that reports its errors, `signal` is the least share of the ideal
    that any measurement keeps, and `shots_needed` the fewest shots that can then rank neighbours.
    """

    circuits: int
    shots: int
    jobs: int
    qubits: int
    depth: int
    two_qubit_gates: int
    upper_bound: bool = False
    billable: bool = False
    devices: tuple[str, ...] = ()
    alternatives: dict[str, int] = field(default_factory=dict)
    seconds: float | None = None
    dollars: float | None = None
    basis: tuple[str, ...] = ()
    alternative_costs: dict[str, Cost] = field(default_factory=dict)
    signal: float | None = None
    shots_needed: int | None = None

    @property
    def cost(self) -> Cost:
        """The part of it that is paid for."""
        return Cost(self.shots, self.jobs, self.seconds, self.dollars)

    def __str__(self) -> str:
        where = f" on {', '.join(self.devices)}" if self.devices else ""
        bound, billable = "At most " if self.upper_bound else "", " (billable)" if self.billable else ""
        lines = [
            f"{bound}{counted(self.shots, 'shot')} in {counted(self.circuits, 'circuit')} "
            f"and {counted(self.jobs, 'job')}{where}{billable}."
        ]
        if price := self.cost.written(("seconds", "dollars")):
            lines.append(f"Estimated cost{'' if self.billable else ' on the real device'}: {price}.")
        if self.qubits:
            lines.append(
                f"Largest circuit: {counted(self.qubits, 'qubit')}, depth {self.depth:,}, "
                f"{counted(self.two_qubit_gates, 'two-qubit gate')}."
            )
        if self.signal is not None and self.shots_needed:
            lines.append(
                f"Expected signal: {self.signal:.2g} of the ideal, enough from shots={self.shots_needed} up."
            )
        unit = self.cost.unit
        for choice, cost in self.alternative_costs.items():
            ratio = self.cost.amount(unit) / (cost.amount(unit) or 1)
            lines.append(
                f"With {choice}: {cost.written()}, {ratio:,.1f}x {'fewer' if unit == 'shots' else 'less'}."
            )
        return "\n".join([*lines, *self.basis])


class DryRun(Account):
    """The account of a plan: it counts, and spends nothing. If it `advises`, it prices other choices too."""

    def __init__(self, advises: bool = False) -> None:
        super().__init__()
        self.usage, self.states, self.advises = Usage(), StateCache(), advises
        self.upper_bound = self.finished = False
        self.replays = 0  # workloads with jobs in the journal
        self.shot_settings: set[int] = set()
        self._emulated: list[Callable[[], Resources]] = []
        self.signals: dict[Signal, Backend] = {}  # of the work that is still to be paid for
        self.signals_with: dict[str, list[Signal]] = {}  # each other choice
        self._changes: dict[str, Usage] = {}
        self._circuits: dict[tuple[int, Circuit], Backend] = {}

    def spend(self, usage: Usage) -> None:
        self.usage.add(usage.times(_REPEATS.get()))

    def saw(self, backend: Backend, circuit: Callable[[], Circuit]) -> None:
        self._circuits[id(backend), circuit()] = backend

    def saw_size(self, size: Callable[[], Resources]) -> None:
        self._emulated.append(size)

    def compare(self, work: Callable[[], object], alternatives: Callable[[], Alternatives]) -> None:
        if self.advises:
            undone = DryRun().of(work).usage.times(-1)
            for choice, other in alternatives().items():
                with suppress(InputError):  # a choice that does not fit the encoder or the device
                    tried = DryRun().of(other)
                    self._changes.setdefault(choice, Usage()).add(Usage.total([undone, tried.usage]))
                    self.signals_with.setdefault(choice, []).extend(tried.signals)

    @contextmanager
    def repeated(self, times: int) -> Iterator[None]:
        """Count the block as if it ran `times` times."""
        token = _REPEATS.set(_REPEATS.get() * int(times))
        try:
            yield
        finally:
            _REPEATS.reset(token)

    def of(self, work: Callable[[], object]) -> Self:
        """Call `work`, with this as the account of every model that it uses."""
        token = _CURRENT.set(self)
        try:
            with repeats_claimed(keep=False):
                work()
        finally:
            self.finished = True
            _CURRENT.reset(token)
        return self

    def devices(self) -> set[DeviceLimits]:
        """The devices that the work runs on."""
        return {limits for backend in self._circuits.values() if (limits := backend.limits)}

    def tariffs(self) -> list[Tariff]:
        """The tariff of each template that has one."""
        return [
            tariff for (_, circuit), backend in self._circuits.items() if (tariff := backend.tariff(circuit))
        ]

    def alternatives(self) -> dict[str, Cost]:
        """The whole cost with each choice that is cheaper, cheapest first."""
        own, costs = self.usage.cost, self.workable()
        return {
            choice: cost for choice, cost in costs.items() if cost.amount(own.unit) < own.amount(own.unit)
        }

    def workable(self) -> dict[str, Cost]:
        """The whole cost with each other choice that has enough signal, cheapest first."""
        costs = {
            choice: Usage.total([self.usage, change]).cost
            for choice, change in self._changes.items()
            if not any(signal.too_weak for signal in self.signals_with[choice])
        }
        return dict(sorted(costs.items(), key=lambda item: item[1].amount(self.usage.cost.unit)))

    def plan(self) -> Plan:
        """The totals so far."""
        sizes = [backend.resources(circuit) for (_, circuit), backend in self._circuits.items()]
        sizes += [size() for size in self._emulated]
        devices, own = self.devices(), self.usage.cost
        worth = _WORTH_NAMING * own.amount(own.unit)
        cheaper = {
            choice: cost for choice, cost in self.alternatives().items() if cost.amount(own.unit) < worth
        }
        return Plan(
            self.usage.circuits,
            own.shots,
            self.usage.jobs,
            max((size.qubits for size in sizes), default=0),
            max((size.depth for size in sizes), default=0),
            max((size.two_qubit_gates for size in sizes), default=0),
            self.upper_bound,
            any(device.billable for device in devices),
            tuple(sorted({device.name for device in devices})),
            {choice: cost.shots for choice, cost in cheaper.items()},
            own.seconds,
            own.dollars,
            tuple(dict.fromkeys(tariff.basis for tariff in self.tariffs())),
            cheaper,
            min((signal.share for signal in self.signals), default=None),
            max((signal.shots_needed for signal in self.signals), default=None),
        )


def current_account(budget: Budget | None = None) -> Account:
    """The account of the plan that this thread is making, or else one that charges `budget`."""
    dry_run = _CURRENT.get()
    return dry_run if dry_run and not dry_run.finished else Account(budget)


def is_planning() -> bool:
    """Whether this thread is making a plan."""
    return isinstance(current_account(), DryRun)


def price_of(work: Callable[[Account], object]) -> float | None:
    """The dollars, or failing that the seconds, that `work` would charge to the account it is given."""
    dry_run = DryRun()
    cost = dry_run.of(partial(work, dry_run)).usage.cost
    return cost.seconds if cost.dollars is None else cost.dollars


def plan_of(work: Callable[[], object]) -> Plan:
    """What calling `work` would spend: a pipeline's fit, say, or a whole cross-validation.

    `work` is really called, but its models run no circuits and return placeholders, so it should store
    nothing. Threads that it starts are planned too, and no other thread may spend meanwhile. A model that it
    fits refuses real use until it is fitted again.
    """
    return rehearsed(work).plan()


def rehearsed(work: Callable[[], object]) -> DryRun:
    """The dry run behind `plan_of`."""
    dry_run = DryRun(advises=True)
    with _LOCK:
        OPEN_PLANS.append(dry_run)
        threading.Thread.start = _start_within_plan  # type: ignore[assignment,method-assign]
    try:
        with parallel_config(backend="sequential"):
            return dry_run.of(work)
    finally:
        with _LOCK:
            OPEN_PLANS.remove(dry_run)
            if not OPEN_PLANS:
                threading.Thread.start = _START_THREAD  # type: ignore[method-assign]


def _start_within_plan(thread: threading.Thread) -> None:
    """Python does not hand a new thread the context of the one that starts it, so this does."""
    if is_planning():
        thread.run = partial(copy_context().run, thread.run)  # type: ignore[method-assign]
    _START_THREAD(thread)
