"""The base of estimators that compare encoded rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np
from joblib import effective_n_jobs

from qknn_core.circuit.arrays import Floats, Indices
from qknn_core.errors import InputError, PluginError
from qknn_core.estimators.base import QuantumEstimator
from qknn_core.estimators.encoding import fit_encoding
from qknn_core.estimators.spreading import cut_evenly, cut_queries, rehearse_tasks, run_tasks
from qknn_core.execution import Workbench
from qknn_core.execution.budget import Account, Allowance
from qknn_core.execution.planning import Rehearsal
from qknn_core.interfaces import Distance, Encoder, Neighbors, Pairs, Rows, Search, StateSimulator
from qknn_core.numerics.ranking import stack
from qknn_core.registry import registry, resolve

T = TypeVar("T")

MAX_FEATURES = 10_000
MAX_MEASURED_PAIRS = 10**10


class ComparingEstimator(QuantumEstimator):
    """Adds an encoder and a distance, both fixed by `fit`, and a search that is read on every call."""

    encoder: str | Encoder
    distance: str | Distance
    search: str | Search

    def _begin_fit(self, X: Floats) -> Floats:
        if X.shape[1] > MAX_FEATURES:
            raise InputError(
                f"Got {X.shape[1]:,} features, and at most {MAX_FEATURES:,} can be encoded. "
                "Keep fewer, for example with ChiSquareSelector(k=...)."
            )
        self.encoder_, self.distance_ = resolve(Encoder, self.encoder), resolve(Distance, self.distance)
        check_fit(self.encoder_, self.distance_)
        if hasattr(self, "search"):
            resolve(Search, self.search)
        self._fix_noise_and_seed()
        n_neighbors = self._neighbors_compared()
        self.range_, scaled = fit_encoding(
            X, self.scaler, self.encoder_, self.distance_, n_neighbors, self.shots
        )
        self._restore(X.shape[1])
        return scaled

    def _neighbors_compared(self) -> int | None:
        return getattr(self, "n_neighbors", 1 if hasattr(self, "search") else None)

    def _restore(self, n_features: int | None = None) -> None:
        """Build the templates that follow from the fitted plugins. No circuit is run."""
        self._encoding = self.encoder_.circuit(n_features or self.n_features_in_)
        self._preparation = self.noise_.prepare(self._encoding)

    def _encode(self, lab: Workbench, scaled: Floats) -> Rows:
        """Encode scaled rows, and take the measurements that the distance keeps of each."""
        features = self.distance_.transform(scaled)
        angles, width = np.asarray(self.encoder_.angles(features), dtype=float), self._encoding.n_columns
        if angles.ndim != 2 or len(angles) != len(features) or angles.shape[1] < width:
            raise PluginError(
                f"{type(self.encoder_).__name__}.angles returned shape {angles.shape}, "
                f"but its circuit needs {(len(features), width)}."
            )
        if angles is not scaled and not np.isfinite(angles).all():
            raise InputError(f"The {self.encoder_.title} gave NaN or infinite angles. Use scaler='minmax'.")
        table = angles[:, :width]
        if self._preparation.frozen:
            table = self._preparation.table(table, lab.rng)
        rows = self._rows(features, table)
        if lab.rehearsal and lab.backend.limits is None:
            # A simulator may work from states alone; the plan still shows the test that they stand for.
            lab.rehearsal.saw(lab.backend, self.distance_.circuit(rows))
        readings = self.distance_.survey(lab, rows, self.shots)
        if readings is None:
            return rows
        surveyed = replace(rows, readings=readings)
        surveyed.cache.update(rows.cache)
        return surveyed

    def _rows(self, features: Floats, table: Floats, readings: Floats | None = None) -> Rows:
        prepared, add_noise = self._preparation.circuit, self.noise_.after_encoding
        return Rows(features, self._encoding, prepared, table, readings, add_noise)

    def _search(self, lab: Workbench, queries: Rows, references: Rows, k: int) -> Neighbors:
        return _search(
            resolve(Search, self.search), self.distance_, k, Pairs(lab, queries, references, self.shots)
        )

    def _neighbors(self, queries: Floats | Rows, references: Rows, k: int) -> Neighbors:
        """The k nearest references of rows that are scaled, or already encoded."""
        search = partial(_search, resolve(Search, self.search), self.distance_, k)
        found = self._compare("predict", queries, references, search)
        return found[0] if len(found) == 1 else stack(found)

    def _compare(
        self,
        purpose: str,
        queries: Floats | Rows,
        references: Rows,
        measure: Callable[[Pairs], T],
        candidates: Indices | None = None,
    ) -> list[T]:
        """`measure` for consecutive cuts of the queries, spread over `n_jobs` workers."""
        backend, account = self._backend(), self._account()
        cuts = self._cuts(len(queries), len(references) if candidates is None else candidates.shape[1])
        if len(cuts) == 1:
            return [self._task(purpose, queries, references, measure, candidates, {}, account)]
        # Pickling drops the references' states, so they travel beside them.
        states = {key: kept[1] for key, kept in references.cache.items() if _is_of(kept, backend)}
        tasks = [
            partial(
                self._task,
                *(f"{purpose} from row {cut.start}", queries[cut], references, measure),
                *(None if candidates is None else candidates[cut], states),
            )
            for cut in cuts
        ]
        if isinstance(account, Rehearsal):
            return rehearse_tasks(tasks, account)
        # A device does the work itself, and its jobs are best sent from one place.
        workers = (
            1 if backend.limits else self._threads() if backend.draws_shots else effective_n_jobs(self.n_jobs)
        )
        if workers == 1:
            return [task(account) for task in tasks]
        return run_tasks(tasks, account, workers, "threads" if backend.draws_shots else "processes")

    def _cuts(self, n_queries: int, pairs_each: int) -> list[slice]:
        backend = self._backend()
        from_states = (
            self.shots is None and isinstance(backend, StateSimulator) and not self.noise_.follows_gates
        )
        if from_states and not self.noise_.models:
            return cut_evenly(backend, n_queries, self.n_jobs)
        if from_states or not self.distance_.pairwise:
            return cut_queries(backend, n_queries, None)
        if n_queries * pairs_each > MAX_MEASURED_PAIRS:
            raise InputError(
                f"Measuring {n_queries:,} x {pairs_each:,} pairs is past the limit of {MAX_MEASURED_PAIRS:,} "
                "in one call. Use distance 'bloch' or QGBkNNClassifier, or pass fewer rows."
            )
        return cut_queries(backend, n_queries, pairs_each)

    def _task(
        self,
        purpose: str,
        queries: Floats | Rows,
        references: Rows,
        measure: Callable[[Pairs], T],
        candidates: Indices | None,
        states: dict[Any, Any],
        account: Account,
    ) -> T:
        lab = self._lab(purpose, queries.table if isinstance(queries, Rows) else queries, account)
        if isinstance(account, Allowance):
            lab.threads = 1
            references.cache.update({key: (lab.backend, kept) for key, kept in states.items()})
        encoded = queries if isinstance(queries, Rows) else self._encode(lab, queries)
        return measure(Pairs(lab, encoded, references, self.shots, candidates))


def _search(search: Search, distance: Distance, k: int, pairs: Pairs) -> Neighbors:
    return search.nearest(distance, pairs, k)


def _is_of(kept: object, backend: object) -> bool:
    return isinstance(kept, tuple) and kept[0] is backend


def check_fit(encoder: Encoder, distance: Distance) -> None:
    """Refuse an encoder whose states the distance cannot read, naming the pairs that work."""
    if distance.reads in (None, encoder.stores):
        return
    encoders = [plugin.name for plugin, _ in registry().entries(Encoder) if plugin.stores == distance.reads]
    distances = [p.name for p, _ in registry().entries(Distance) if p.reads in (None, encoder.stores)]
    raise InputError(
        f"The {distance.title} reads {distance.reads}, but the {encoder.title} stores {encoder.stores}. "
        f"Use it with encoder {' or '.join(encoders)}, or keep the encoder with {', '.join(distances)}."
    )
