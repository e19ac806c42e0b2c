"""The classical k-NN that every model is compared with, and its fair share of tuning."""

from __future__ import annotations

from itertools import count, islice, product
from typing import Any, Self

from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.neighbors import KNeighborsClassifier, NeighborhoodComponentsAnalysis
from sklearn.pipeline import make_pipeline

from qknn_core.circuit.arrays import Array, Floats
from qknn_core.estimators.learning.small_angles import sample
from qknn_core.estimators.scaling import fit_scaler
from qknn_core.estimators.validation import check_choice
from qknn_core.interfaces import Distance
from qknn_core.registry import resolve
from qknn_core.studies.spec.models import BASELINE, Options, option_names, selection, takes_states

_MOST_ROWS_LEARNED = 2048  # NCA holds every pair


class ClassicalNeighbors(ClassifierMixin, BaseEstimator):
    """scikit-learn's k-NN after the quantum models' scaling, and the `preprocess` distance's transform.

    With `learn` it gets a learned metric too: scikit-learn's neighbourhood components analysis.
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str = "uniform",
        metric: str = "euclidean",
        scaler: str | None = "minmax",
        preprocess: str | None = None,
        learn: bool = False,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.metric = metric
        self.scaler = scaler
        self.preprocess = preprocess
        self.learn = learn

    def fit(self, X: Floats, y: Array) -> Self:
        """Learn the scaling and any distance's transform, and keep the rows."""
        self.range_ = fit_scaler(self.scaler, X)
        self.distance_ = None if self.preprocess is None else resolve(Distance, self.preprocess)
        if self.distance_ is not None:
            self.distance_.fit(self._scale(X))
        search = KNeighborsClassifier(min(self.n_neighbors, len(X)), weights=self.weights, metric=self.metric)
        rows = self._prepare(X)
        if self.learn:
            few = sample(len(X), _MOST_ROWS_LEARNED)
            metric = NeighborhoodComponentsAnalysis(random_state=0).fit(rows[few], y[few])
            self.search_ = make_pipeline(metric, search.fit(metric.transform(rows), y))
        else:
            self.search_ = search.fit(rows, y)
        self.classes_ = self.search_.classes_
        return self

    def predict_proba(self, X: Floats) -> Any:
        """Each class's share of the vote."""
        return self.search_.predict_proba(self._prepare(X))

    def _check_parameters(self) -> None:
        check_choice("weights", self.weights, "uniform", "distance")

    def _scale(self, X: Floats) -> Floats:
        return X if self.range_ is None else self.range_.scale(X)

    def _prepare(self, X: Floats) -> Floats:
        return self._scale(X) if self.distance_ is None else self.distance_.transform(self._scale(X))


def shared_options(model: str, options: Options) -> dict[str, Any]:
    """The options that the baseline copies from a model: its vote and its preprocessing."""
    shared = {name: options[name] for name in option_names(BASELINE) if name in options}
    if shared.get("weights") == "fidelity":
        shared["weights"] = "distance"
    shared["select"] = selection(model, options)
    if "distance" in options and type(resolve(Distance, options["distance"])).transform != Distance.transform:
        shared["preprocess"] = options["distance"]
    if takes_states(options):
        shared["states"] = True
    defaults = {"neighbors": 5, "weights": "uniform", "scaler": "minmax", "select": "all", "learn": False}
    return {name: value for name, value in shared.items() if value != defaults.get(name)}


def matching_candidates(model: str, candidates: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """As many settings for the baseline as the model is tuned over.

    They are the model's own, as far as they apply. What it spends on quantum options, the baseline spends on
    the metric, the weights and then k.
    """
    own = _distinct([shared_options(model, candidate) for candidate in candidates])
    variations: list[dict[str, Any]] = [{}, {"metric": "manhattan"}, {"weights": "distance"}]
    sizes = [3, 7, 1, *islice(count(9, 2), len(candidates))]
    variations += [{"neighbors": k} | variation for k, variation in product(sizes, variations)]
    varied = (shared_options(BASELINE, base | change) for change, base in product(variations, own))
    return _distinct(list(varied))[: len(candidates)]


def _distinct(settings: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return list({frozenset(setting.items()): setting for setting in settings}.values())
