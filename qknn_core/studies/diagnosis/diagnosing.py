"""`diagnose`, and its result."""

from __future__ import annotations

import os
from dataclasses import asdict
from numbers import Real
from pathlib import Path
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from qknn_core.circuit.arrays import Floats
from qknn_core.circuit.structure import without_fixed_tail
from qknn_core.errors import InputError, TooWideError
from qknn_core.estimators.graphs import QuantumNeighbors
from qknn_core.estimators.kernel import QuantumKernel
from qknn_core.estimators.resolution import without_resolution_warnings
from qknn_core.estimators.validation import check_choice, check_count
from qknn_core.interfaces import Backend, Encoder, StateSimulator
from qknn_core.interfaces.tomography import is_product
from qknn_core.registry import resolve
from qknn_core.studies.diagnosis import wording
from qknn_core.studies.diagnosis.findings import Findings, Verdict
from qknn_core.studies.diagnosis.kernels import (
    KernelFacts,
    Setting,
    Trial,
    at_other_spans,
    classical_kernels,
    on_fewer_qubits,
)
from qknn_core.studies.diagnosis.measures import geometric_difference
from qknn_core.studies.diagnosis.sample import FEWEST_ROWS, Sample, draw
from qknn_core.studies.diagnosis.scoring import Scorer
from qknn_core.studies.diagnosis.shots import ranking_cost
from qknn_core.studies.outputs import check_report
from qknn_core.tables import Table

MOST_ROWS = 2000
_KERNEL_ROWS, _RANKED_ROWS, _ROWS_OF_LARGE_STATES = 400, 5000, 50
_BYTES_OF_STATES, _LARGEST_STATE = 2**27, 2**24
_SMALL_MISFIT = 0.045
# About so many pairs of a kernel and a ridge are tried, and any of them may beat a guess by luck.
_TRIES = 100


class Diagnosis(Findings):
    """What `diagnose` found. Printing it gives the tables and the closing sentences."""

    @property
    def summary(self) -> list[str]:
        """Three sentences: whether this encoding can help here, what to change, and what it would cost."""
        return wording.summary(self)

    @property
    def document(self) -> dict[str, Any]:
        """Every field and the summary as plain data, which is what `--json` prints."""
        return asdict(self) | {"summary": self.summary}

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write an HTML page, and its figures to a folder beside it."""
        from qknn_core.studies.diagnosis.report import write_report

        check_report(Path(path))
        write_report(self, Path(path))

    def __str__(self) -> str:
        return wording.as_plain_text(self)


def diagnose(
    X: Any,
    y: ArrayLike | None = None,
    *,
    encoder: str | Encoder = "phase",
    scaler: str | None = "minmax",
    select: int | None = None,
    task: str | None = None,
    n_neighbors: int = 5,
    recall: float = 0.9,
    backend: str | Backend | None = None,
    rows: int | None = None,
    random_state: int = 0,
) -> Diagnosis:
    """Find out whether an encoding can help on this data, what to change, and what it would cost.

    States are simulated exactly on the built-in backend. No shot is spent, and no SDK is needed.

    Parameters
    ----------
    X, y : rows and their targets, or a `Table` alone
        Rows may hold text and gaps, or be states.
    encoder, scaler, n_neighbors : as in `QKNNClassifier`
    select : int or None, default=None
        Keep this many of the best features by chi-square.
    task : "classification", "regression" or None, default=None
        By default a table says which, and `y` is a quantity if it has fractions.
    recall : float, default=0.9
        The share of the true nearest neighbours that the shots must find.
    backend : plugin or None, default=None
        A device whose plan gives the time and price. Nothing runs on it.
    rows : int or None, default=None
        How many rows the kernels are compared on: by default 400, or fewer if states are large.
    random_state : int, default=0
        Fixes which rows are sampled.

    Examples
    --------
    >>> from qknn_core import load_dataset
    >>> diagnose(load_dataset("ad_hoc"), encoder="zz", scaler=None).verdict
    'promising'
    """
    _check(scaler, select, task, n_neighbors, recall, rows, random_state)
    if isinstance(X, Table) == (y is not None):
        raise InputError("Pass rows with their targets, as diagnose(X, y), or a Table alone.")
    name, notes, labels = (X.name, X.notes, X.y) if isinstance(X, Table) else ("data", [], np.asarray(y))
    quantity = X.continuous if isinstance(X, Table) else labels.dtype.kind == "f" and (labels % 1 > 0).any()
    continuous = task == "regression" if task else bool(quantity)
    plugin, device = resolve(Encoder, encoder), None if backend is None else resolve(Backend, backend)
    pool = draw(
        X.X if isinstance(X, Table) else X, labels, continuous, plugin, select, _RANKED_ROWS, random_state
    )
    kernel = QuantumKernel(plugin, scaler=scaler)
    with without_resolution_warnings():
        affordable = _affordable_rows(kernel, pool, rows)
        sample = pool.first(rows or min(_KERNEL_ROWS, affordable))
        comparison = _compare(kernel, sample, n_neighbors, _name(encoder, plugin))
        neighbors = QuantumNeighbors(n_neighbors, encoder=plugin, scaler=scaler)
        ranking = ranking_cost(
            neighbors, pool.X[: max(affordable, len(sample))], recall, device, random_state
        )
    return Diagnosis(name, len(labels), len(sample), pool.X.shape[1], notes, **comparison, ranking=ranking)


def _check(
    scaler: object,
    select: object,
    task: object,
    n_neighbors: object,
    recall: object,
    rows: int | None,
    seed: object,
) -> None:
    check_choice("scaler", scaler, "minmax", None)
    check_choice("task", task, "classification", "regression", None)
    check_count("select", select, optional=True)
    check_count("n_neighbors", n_neighbors)
    if rows is not None and rows not in range(FEWEST_ROWS, MOST_ROWS + 1):
        raise InputError(f"rows must be an integer from {FEWEST_ROWS} to {MOST_ROWS:,}, got {rows!r}.")
    if not (isinstance(recall, Real) and 0 < float(recall) < 1):
        raise InputError(f"recall must lie between 0 and 1, such as 0.9, got {recall!r}.")
    if not (isinstance(seed, int | np.integer) and seed >= 0):
        raise InputError(f"The seed must be an integer of 0 or more, got {seed!r}.")


def _name(given: object, encoder: Encoder) -> str:
    """The encoder as the user wrote it, unless that was an object or a whole program."""
    return given if isinstance(given, str) and ";" not in given else encoder.name or type(encoder).__name__


def _affordable_rows(kernel: QuantumKernel, pool: Sample, rows: int | None) -> int:
    """How many rows' states are quick to simulate and compare."""
    circuit = without_fixed_tail(resolve(Encoder, kernel.encoder).circuit(pool.X.shape[1]))
    remedy = "Keep fewer features, as with select=12 or --select 12"
    try:
        size = cast(StateSimulator, resolve(Backend, kernel.backend)).state_bytes(circuit)
    except TooWideError as error:
        raise TooWideError(f"{circuit.n_qubits} entangled qubits cannot be simulated. {remedy}.") from error
    if size > _LARGEST_STATE and rows is None:
        raise TooWideError(
            f"A quick diagnosis takes up to 20 entangled qubits, and this has {circuit.n_qubits}. "
            f"{remedy}, or set rows to wait for it."
        )
    return max(_BYTES_OF_STATES // size, min(rows or _ROWS_OF_LARGE_STATES, _ROWS_OF_LARGE_STATES))


def _compare(kernel: QuantumKernel, sample: Sample, n_neighbors: int, name: str) -> dict[str, Any]:
    """The findings about kernels."""
    if np.equal(sample.X, sample.X[0]).all() or np.ptp(sample.y) == 0:
        raise InputError("The rows must differ, both in their features and in their target.")
    scorer = Scorer(sample, n_neighbors)
    given = Trial.of(kernel, sample.X, scorer)
    states, entangled = kernel.encoder_.takes_states, not is_product(kernel.index_.rows)
    facts, credits, differences = {}, {}, {}
    for rival, gram in classical_kernels(sample.X, scorer.groups, states):
        credits[rival] = scorer.credits(gram)
        facts[rival] = KernelFacts.of(rival, gram, credits[rival], scorer.targets)
        difference, misfit = geometric_difference(gram, given.gram)
        differences[rival] = max(misfit, _SMALL_MISFIT), difference
    best, closest = (
        max(facts, key=lambda rival: facts[rival].score),
        min(differences, key=differences.__getitem__),
    )
    others = at_other_spans(given, sample.X, scorer)
    spans = [trial.setting for trial in (given, *others)] if others else []
    return {
        "encoder": name,
        "entangled": entangled,
        "setting": given.setting,
        "verdict": _verdict(given, credits[best], scorer),
        "concentrated": given.setting.concentrated,
        "score_name": scorer.name,
        "guess": float(scorer.guess.mean()),
        "quantum": KernelFacts.of(name, given.gram, given.credits, scorer.targets),
        "classical": facts[best],
        "geometric_difference": differences[closest][1],
        "closest_classical": closest,
        "by_qubits": [given.setting] if states else on_fewer_qubits(given, sample.X, scorer),
        "by_span": sorted(spans, key=lambda setting: (setting.scaler != given.setting.scaler, setting.span)),
        "better_setting": _better_setting(given, others, scorer),
    }


def _verdict(given: Trial, classical: Floats, scorer: Scorer) -> Verdict:
    learns = [scorer.beats(each, scorer.guess, _TRIES) for each in (given.credits, classical)]
    if learns[0] and scorer.beats(given.credits, classical):
        return "promising"
    if given.setting.concentrated:
        return "concentrated"
    if not any(learns):
        return "no_signal"
    return "worse" if scorer.beats(classical, given.credits) else "no_gain"


def _better_setting(given: Trial, others: list[Trial], scorer: Scorer) -> Setting | None:
    """The best setting that is not concentrated, if the given one is, or if it scores clearly higher."""
    better = [
        trial.setting
        for trial in others
        if not trial.setting.concentrated
        and (
            given.setting.concentrated
            or (
                scorer.beats(trial.credits, given.credits, len(others))
                and scorer.beats(trial.credits, scorer.guess, _TRIES)
            )
        )
    ]
    return max(better, key=lambda setting: setting.score, default=None)
