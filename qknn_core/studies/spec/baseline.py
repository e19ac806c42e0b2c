"""The classical k-NN that every model is compared with, and its fair share of tuning."""

from __future__ import annotations

from itertools import count, islice, product
from typing import Any, Self

import numpy as np
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor, NeighborhoodComponentsAnalysis

from qknn_core.circuit.arrays import Array, Floats
from qknn_core.estimators.class_weights import class_weights, reweighted
from qknn_core.estimators.learning.small_angles import sample
from qknn_core.estimators.validation import check_choice
from qknn_core.interfaces import Distance
from qknn_core.registry import resolve
from qknn_core.studies.spec.classical import ScaledModel
from qknn_core.studies.spec.identity import digest
from qknn_core.studies.spec.models import BASELINE, Model, option_names, with_plugin_options
from qknn_core.studies.spec.preparation import SCALERS_BEFORE, Options, takes_states
from qknn_core.studies.spec.splits import strata_of

_MOST_ROWS_LEARNED = 2048  # NCA holds every pair
_DEFAULTS = {
    "neighbors": 5,
    "weights": "uniform",
    "class_weight": "none",
    "scaler": "minmax",
    "select": "all",
    "pca": "none",
    "learn": False,
}


class ClassicalNeighbors(ScaledModel):
    """scikit-learn's k-NN after the quantum models' scaling, and the `preprocess` distance's transform.

    With `learn` it gets a learned metric too: scikit-learn's neighbourhood components analysis.
    """

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str = "uniform",
        class_weight: str | None = None,
        metric: str = "euclidean",
        scaler: str | None = "minmax",
        preprocess: str | Distance | None = None,
        learn: bool = False,
        scoring: str = "accuracy",
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.class_weight = class_weight
        self.metric = metric
        self.scaler = scaler
        self.preprocess = preprocess
        self.learn = learn
        self.scoring = scoring

    def fit(self, X: Floats, y: Array) -> Self:
        """Learn the scaling and any distance's transform, and keep the rows."""
        self._fit_range(X)
        self.distance_ = None if self.preprocess is None else resolve(Distance, self.preprocess)
        if self.distance_ is not None:
            self.distance_.fit(super()._prepare(X))
        self.learned_: Any = None
        if self.learn:
            few = sample(len(X), _MOST_ROWS_LEARNED)
            analysis = NeighborhoodComponentsAnalysis(random_state=0)
            self.learned_ = analysis.fit(self._prepare(X[few]), strata_of(y, self.continuous)[few])
        kind = KNeighborsRegressor if self.continuous else KNeighborsClassifier
        search = kind(min(self.n_neighbors, len(X)), weights=self.weights, metric=self.metric)
        self.model_ = search.fit(self._prepare(X), y)
        self.class_weights_ = (
            class_weights(self.class_weight, *np.unique(y, return_counts=True)) if self.class_weight else None
        )
        return self

    def predict_proba(self, X: Floats) -> Any:
        """Each class's share of the vote."""
        return reweighted(super().predict_proba(X), self.class_weights_)

    def _check_parameters(self) -> None:
        check_choice("weights", self.weights, "uniform", "distance")

    def _prepare(self, X: Floats) -> Floats:
        rows = super()._prepare(X)
        rows = rows if self.distance_ is None else self.distance_.transform(rows)
        return rows if self.learned_ is None else self.learned_.transform(rows)


def shared_options(model: Model, options: Options) -> dict[str, Any]:
    """The options that the baseline copies from a model: its vote and its preprocessing."""
    if not isinstance(model, str):  # a user's estimator brings its own
        return shared_features(options)
    options = with_plugin_options(model, options)
    shared = {name: options[name] for name in option_names(BASELINE) if name in options}
    if shared.get("weights") == "fidelity":
        shared["weights"] = "distance"
    if "distance" in options and type(resolve(Distance, options["distance"])).transform != Distance.transform:
        shared["preprocess"] = options["distance"]
    return _without_defaults(shared) | shared_features(options)


def shared_features(options: Options) -> dict[str, Any]:
    """The options that say which features a model sees, which every classical rival copies."""
    shared = _without_defaults({name: options[name] for name in ("select", "pca") if name in options})
    if "pca" in shared and options.get("scaler") in SCALERS_BEFORE:  # it changes the components
        shared["scaler"] = options["scaler"]
    return shared | ({"states": True} if takes_states(options) else {})


def _without_defaults(options: Options) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value != _DEFAULTS.get(name)}


def matching_candidates(model: Model, candidates: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """As many settings for the baseline as the model is tuned over.

    They are the model's own, as far as they apply. What it spends on quantum options, the baseline spends on
    the metric, the weights and then k.
    """
    own = distinct([shared_options(model, candidate) for candidate in candidates])
    variations: list[dict[str, Any]] = [{}, {"metric": "manhattan"}, {"weights": "distance"}]
    sizes = [3, 7, 1, *islice(count(9, 2), len(candidates))]
    variations += [{"neighbors": k} | variation for k, variation in product(sizes, variations)]
    varied = (shared_options(BASELINE, base | change) for change, base in product(variations, own))
    return distinct(list(varied))[: len(candidates)]


def distinct(settings: list[dict[str, Any]]) -> list[dict[str, Any]]:
    return list({digest(setting): setting for setting in settings}.values())
