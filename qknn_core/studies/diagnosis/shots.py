"""The shots that it takes to rank neighbours, and what those would cost.

The real searches are played against exact fidelities, to which each test's binomial noise is added.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from itertools import product
from math import ceil
from typing import NamedTuple

import numpy as np
from sklearn.base import clone

from qknn_core.circuit.arrays import Array, Floats
from qknn_core.errors import TooWideError
from qknn_core.estimators.base import MAX_SHOTS
from qknn_core.estimators.graphs import QuantumNeighbors
from qknn_core.execution import Executor, Plan
from qknn_core.execution.accounting.plan import DryRun
from qknn_core.interfaces import Backend, Distance, Pairs, Search, Tariff
from qknn_core.registry import resolve

TYPICAL_DEVICE = Tariff(
    "Device time is 0.35 ms a shot, as on IBM's devices. Name a backend for its own time and price.",
    seconds_per_shot=0.00035,
)


class _Test(NamedTuple):
    """A test succeeds with the chance `floor` on orthogonal states, which rises in a line to 1 on equal ones.

    A device's errors divide the worth of a shot by this `power` of its signal.
    """

    floor: float
    power: int


_TESTS = {"swap_test": _Test(floor=0.5, power=2), "inversion": _Test(floor=0.0, power=1)}
_SEARCHES = ("racing", "exhaustive")
_FOLDS = 5
_FEWEST_QUERIES, _ENOUGH_QUERIES = 40, 150
_ENOUGH_PAIRS = 100_000
_MOST_DRAWS = 4  # of the noise on a small table, whose recall would otherwise be a matter of luck
_STEP = 4
_ROUNDING = 1e-12


@dataclass(frozen=True)
class Way:
    """One test under one search. `shots` a pair reach the recall, and are None if no allowed number does.

    `curve` has the shots and recall at each step on an ideal device, while `shots` allows for the `signal` of
    a chip that reports its errors. The rest is from the plan for all the queries, and is None where unknown,
    or where the device has too few qubits.
    """

    distance: str
    search: str
    shots: int | None
    curve: list[tuple[int, float]]
    total_shots: int | None = None
    qubits: int | None = None
    two_qubit_gates: int | None = None
    seconds: float | None = None
    dollars: float | None = None
    signal: float | None = None


@dataclass(frozen=True)
class Ranking:
    """What it takes to find the share `recall` of the nearest rows, by each of the `ways`, cheapest first."""

    neighbors: int
    recall: float
    queries: int
    references: int
    span: float | None
    ways: list[Way]
    devices: list[str]
    basis: list[str]


@dataclass
class _NoisyFidelities(Distance):
    """Stands in for a test. Each query's readings are its exact fidelities."""

    floor: float
    rng: np.random.Generator

    def estimate(self, pairs: Pairs) -> Floats:
        assert pairs.queries.readings is not None and pairs.shots is not None
        failing = (1 - self.floor) * (1 - pairs.chosen(pairs.queries.readings))
        return self.rng.binomial(pairs.shots, failing) / (pairs.shots * (1 - self.floor))


def ranking_cost(
    model: QuantumNeighbors, X: Array, recall: float, backend: str | Backend | None, seed: int
) -> Ranking:
    """Hold some rows out as queries, as a fold of `qknn run` does, and search for them among the rest."""
    enough = int(np.clip(_ENOUGH_PAIRS // len(X), _FEWEST_QUERIES, _ENOUGH_QUERIES))
    size = min(len(X) // _FOLDS, enough)
    k = min(model.n_neighbors, len(X) - size)
    model = clone(model).set_params(n_neighbors=k, random_state=seed)
    # The last rows are a plain random sample, while the first may hold more of a rare class.
    cuts = [slice(len(X) - (fold + 1) * size, len(X) - fold * size) for fold in range(_FOLDS)]
    folds = []
    for cut in cuts[: ceil(enough / size)]:
        references, queries = np.delete(X, cut, axis=0), X[cut]
        folds.append(_exact_pairs(model.fit(references), queries))
    folds *= int(np.clip(_ENOUGH_PAIRS // (enough * len(X)), 1, _MOST_DRAWS))
    span, ways, plans = getattr(model.encoder_, "span_", None), [], []
    for test, search in product(_TESTS, _SEARCHES):
        noisy = _NoisyFidelities(_TESTS[test].floor, np.random.default_rng(seed))
        curve = _recall_curve(resolve(Search, search), noisy, folds, k, recall)
        way = Way(test, search, _shots_for(recall, curve), curve)
        plan = _plan(model, way, backend, references, queries)
        if plan and plan.signal is not None:
            way = _allowing_for(plan.signal, way)
            plan = _plan(model, way, backend, references, queries)
        if plan:
            way = _priced(way, plan)
            plans.append(plan)
        ways.append(way)
    ways.sort(key=lambda way: (way.total_shots is None, way.dollars or way.seconds or way.total_shots or 0))
    devices = sorted({device for plan in plans for device in plan.devices})
    basis = [text for plan in plans for text in (plan.basis if plan.devices else [TYPICAL_DEVICE.basis])]
    lines = dict.fromkeys("\n".join(basis).splitlines())
    return Ranking(k, recall, size, len(references), span, ways, devices, list(lines))


def _exact_pairs(model: QuantumNeighbors, queries: Array) -> Pairs:
    index, config = model.index_, model.run_config()
    scaled = queries if model.range_ is None else model.range_.scale(queries)
    lab = index.lab(config, "diagnose", scaled)
    rows = index.encode(lab, scaled)
    fidelities = index.distance.fidelities(Pairs(lab, rows, index.rows, None)).clip(0, 1)
    # Simulated states are kept for as long as their lab and rows, so the result holds neither.
    known = replace(rows, table=rows.table.copy(), readings=fidelities)
    references = replace(index.rows, table=index.rows.table.copy())
    return Pairs(Executor(config, "diagnose", scaled), known, references, None)


def _recall_curve(
    search: Search, noisy: Distance, folds: list[Pairs], k: int, recall: float
) -> list[tuple[int, float]]:
    curve, shots = [], 1
    while True:
        found = float(np.mean([_recall(search, noisy, replace(pairs, shots=shots), k) for pairs in folds]))
        curve.append((shots, found))
        if found >= recall or shots == MAX_SHOTS:
            return curve
        shots = min(MAX_SHOTS, shots * _STEP)


def _recall(search: Search, noisy: Distance, pairs: Pairs, k: int) -> float:
    """A row that ties with the k-th neighbour is as good as it, unless both have no fidelity at all."""
    exact = np.asarray(pairs.queries.readings)
    edge = np.partition(exact, -k, axis=1)[:, -k, None]
    found = np.take_along_axis(exact, search.nearest(noisy, pairs, k).indices, 1)
    return float(np.mean(found >= np.maximum(edge - _ROUNDING, _ROUNDING)))


def _shots_for(recall: float, curve: list[tuple[int, float]]) -> int | None:
    if curve[-1][1] < recall:
        return None
    shots, recalls = np.transpose(curve[-2:])
    return ceil(float(f"{np.exp(np.interp(recall, recalls, np.log(shots))):.2g}"))


def _allowing_for(signal: float, way: Way) -> Way:
    assert way.shots is not None
    worth = signal ** _TESTS[way.distance].power
    return replace(
        way, signal=signal, shots=ceil(way.shots / worth) if way.shots <= worth * MAX_SHOTS else None
    )


def _plan(
    model: QuantumNeighbors, way: Way, backend: str | Backend | None, references: Array, queries: Array
) -> Plan | None:
    if way.shots is None:
        return None
    settings = {"distance": way.distance, "search": way.search, "shots": way.shots}
    sampled = clone(model).set_params(**settings, backend=model.backend if backend is None else backend)
    try:
        return DryRun().of(lambda: sampled.fit(references).kneighbors(queries)).plan()
    except TooWideError:
        return None


def _priced(way: Way, plan: Plan) -> Way:
    return replace(
        way,
        total_shots=plan.shots,
        qubits=plan.qubits,
        two_qubit_gates=plan.two_qubit_gates,
        seconds=plan.seconds if plan.devices else TYPICAL_DEVICE.seconds(plan.shots),
        dollars=plan.dollars,
    )
