"""What every estimator that runs circuits shares: validation, scaling, noise, seeds and the backend."""

from __future__ import annotations

import copy
import logging
import os
from collections.abc import Callable
from functools import cached_property, partial, wraps
from numbers import Integral
from typing import Any, ClassVar, Concatenate, ParamSpec, Self, TypeVar

import joblib
import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from qknn_core.circuit.arrays import Array, Floats, Indices
from qknn_core.errors import BudgetError, InputError
from qknn_core.estimators.scaling import fit_scaler
from qknn_core.execution import Noise, Plan, Workbench
from qknn_core.execution.budget import Account, Budget
from qknn_core.execution.device import DeviceBench, needs_budget
from qknn_core.execution.journal import journal_path
from qknn_core.execution.planning import REHEARSAL, Rehearsal
from qknn_core.execution.seeds import RandomState, draw_seed, name_call, named_stream, repeats_claimed, stream
from qknn_core.interfaces import Backend, Code, NoiseModel
from qknn_core.registry import HOOKS, resolve, resolve_all

NoiseArgument = str | NoiseModel | list[str | NoiseModel] | None
Model = TypeVar("Model", bound="QuantumEstimator")
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

MAX_SHOTS = 10**9
_CORES = joblib.cpu_count()


def check_count(name: str, value: object, *, optional: bool = False, most: float = np.inf) -> None:
    """Refuse anything but a positive integer, or None if `optional`."""
    whole = isinstance(value, Integral) and not isinstance(value, bool)
    if not (optional and value is None) and not (whole and 1 <= int(value) <= most):  # type: ignore[call-overload]
        allowed = "a positive integer" if most == np.inf else f"an integer from 1 to {most:,}"
        raise InputError(f"{name} must be {allowed}{' or None' if optional else ''}, got {value!r}.")


def check_choice(name: str, value: object, *choices: str | None) -> None:
    if not isinstance(value, str | None) or value not in choices:
        raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, got {value!r}.")


def planned(
    method: Callable[Concatenate[Model, Arguments], Result],
) -> Callable[Concatenate[Model, Arguments], Result]:
    """Mark a method that spends: if its plan is over budget, it is refused before the first shot."""

    @wraps(method)
    def checked(self: Model, /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if self.shots is None or REHEARSAL.get():
            return method(self, *args, **kwargs)
        self._afford(lambda twin: method(twin, *args, **kwargs))
        with repeats_claimed():
            return method(self, *args, **kwargs)

    return checked


class QuantumEstimator(BaseEstimator):  # type: ignore[misc]
    """Base of the estimators.

    `fit` fixes the scaling, noise, code and seed. `backend`, `shots`, `budget` and `n_jobs` are read on
    every call, so `set_params(backend=...)` moves a fitted model to another backend.
    """

    backend: str | Backend
    shots: int | None
    noise: NoiseArgument
    code: str | Code | None = None
    scaler: str | None
    budget: int | None
    random_state: RandomState
    n_jobs: int | None

    _transient: ClassVar[tuple[str, ...]] = ("_connection",)

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn; `encoder__span` also reaches a plugin that was given by name."""
        for kind in HOOKS:
            given = params.get(kind.kind, getattr(self, kind.kind, None))
            if isinstance(given, str) and any(key.startswith(f"{kind.kind}__") for key in params):
                params[kind.kind] = resolve(kind, given)
        super().set_params(**params)
        return self

    def plan(self, X: ArrayLike) -> Plan:
        """What `predict(X)`, or a transformer's `transform(X)`, would spend. Nothing is run."""
        twin = self._twin()
        work = twin.predict if hasattr(twin, "predict") else twin.transform
        return Rehearsal(advises=True).of(partial(work, X)).plan()

    def plan_fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Plan:
        """What `fit(X, y)` would spend; an upper bound where its rounds depend on results. Nothing is run."""
        return Rehearsal(advises=True).of(partial(self._twin().fit, X, y)).plan()

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in super().__getstate__().items() if key not in self._transient}

    @cached_property
    def _connection(self) -> dict[str, Backend]:
        return {}

    @cached_property
    def _budget(self) -> Budget:
        """Kept for the life of this object, through every fit. A clone starts afresh."""
        return Budget()

    def _twin(self) -> Self:
        """A copy to rehearse on, with the same connection, that leaves this model and its seed alone."""
        twin = object.__new__(type(self))
        twin.__dict__ = {**vars(self), "_connection": self._connection}
        twin.random_state = copy.deepcopy(self.random_state)
        return twin

    def _account(self) -> Account:
        check_count("budget", self.budget, optional=True)
        self._budget.limit = self.budget
        return REHEARSAL.get() or Account(self._budget)

    def _afford(self, work: Callable[[Self], object]) -> None:
        account, limits = self._account(), self._backend().limits
        if account.left is None and not self._backend().is_billable:
            return
        rehearsal = Rehearsal().of(partial(work, self._twin()))
        shots, left = rehearsal.usage.shots, account.left
        if limits and left is None and shots:
            raise BudgetError(needs_budget(limits, shots))
        if not rehearsal.upper_bound:
            account.require(shots)
        elif left is not None and shots > left:
            logging.getLogger("qknn").warning(
                f"This may need up to {shots:,} shots. It will stop if it reaches the {left:,} that are left."
            )

    def _begin_fit(self, X: Floats) -> Floats:
        """Fix what `fit` fixes, from validated rows, and return them scaled."""
        self._fix_noise_and_seed()
        self.range_ = fit_scaler(self.scaler, X)
        return self._scale(X)

    def _fix_noise_and_seed(self) -> None:
        check_choice("scaler", self.scaler, "minmax", None)
        code = None if self.code is None else resolve(Code, self.code)
        self.noise_ = Noise(resolve_all(NoiseModel, self.noise), code)
        self.seed_ = draw_seed(self.random_state)

    def _labelled(self, X: ArrayLike, y: ArrayLike) -> tuple[Floats, Indices]:
        """Validate training rows and their classes; sets `classes_`, and numbers the classes from 0."""
        rows, labels = validate_data(self, X, y, dtype=np.float64, order="C")
        if labels.dtype.kind not in "iub":  # these are always classes, and the check takes two passes
            check_classification_targets(labels)
        self.classes_: Array = np.unique(labels)
        return rows, np.searchsorted(self.classes_, labels)

    def _queries(self, X: ArrayLike) -> Floats:
        """Validate and scale rows for a fitted model."""
        check_is_fitted(self)
        return self._scale(validate_data(self, X, dtype=np.float64, order="C", reset=False))

    def _scale(self, X: Floats) -> Floats:
        return X.copy() if self.range_ is None else self.range_.scale(X)

    def _lab(self, purpose: str, X: Floats, account: Account | None = None) -> Workbench:
        """A lab for one call, with a random stream of its own."""
        check_count("shots", self.shots, optional=True, most=MAX_SHOTS)
        backend, account = self._backend(), account or self._account()
        if backend.limits is None:
            make_rng = partial(stream, self.seed_, purpose, X)
            lab = Workbench(backend, self.noise_, self.shots, make_rng, account)
        else:
            call, make_rng = self._call(purpose, X)
            lab = DeviceBench(backend, self.noise_, self.shots, make_rng, account, call)
        lab.threads = self._threads()
        return lab

    def _call(self, purpose: str, X: Array) -> tuple[str, partial[np.random.Generator]]:
        """A call's name in the journal, and its source of randomness."""
        make_rng, queue = partial(stream, self.seed_, purpose, X), self._backend().queue
        if queue is None or not queue.journal:
            return "", make_rng
        # A rerun must make the same random choices to ask for the same jobs, seeded or not.
        name = name_call(self.seed_, purpose, X, f"{journal_path()} {queue.address}")
        return name, make_rng if self.seed_ is not None else partial(named_stream, name)

    def _backend(self) -> Backend:
        """The backend, kept between calls so that its translations and connection are too."""
        key = self.backend if isinstance(self.backend, str) else str(id(self.backend))
        if isinstance(self.backend, Backend) or key not in self._connection:
            self._connection[key] = resolve(Backend, self.backend)
        return self._connection[key]

    def _threads(self) -> int:
        if self.n_jobs is not None:
            return int(joblib.effective_n_jobs(self.n_jobs))
        # Like BLAS, use every core unless a parent such as joblib has set a limit.
        limit = os.environ.get("OMP_NUM_THREADS", "")
        return int(limit) if limit.isdigit() and int(limit) else int(_CORES)
