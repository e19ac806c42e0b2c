"""Quantum k-nearest-neighbour classification and regression."""

from __future__ import annotations

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import ClassifierMixin, RegressorMixin

from qknn_core.circuit.arrays import Array, Floats, Indices, slices
from qknn_core.errors import InputError
from qknn_core.estimators.alternatives import offer_alternatives
from qknn_core.estimators.base import NoiseArgument, planned
from qknn_core.estimators.indexed import IndexedEstimator
from qknn_core.estimators.validation import check_choice, check_count, validated
from qknn_core.execution.seeds import RandomState
from qknn_core.interfaces import Backend, Code, Distance, Encoder, Neighbors, Search
from qknn_core.registry import resolve

_VOTES_PER_BLOCK = 2**20


class NeighborsEstimator(IndexedEstimator):
    """What the classifier and the regressor share; see `QKNNClassifier` for the parameters."""

    def __init__(
        self,
        n_neighbors: int = 5,
        *,
        weights: str = "uniform",
        encoder: str | Encoder = "phase",
        distance: str | Distance = "swap_test",
        search: str | Search = "auto",
        backend: str | Backend = "native",
        shots: int | None = None,
        noise: NoiseArgument = None,
        code: str | Code | None = None,
        scaler: str | None = "minmax",
        budget: int | None = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_neighbors = n_neighbors
        self.weights = weights
        self.encoder = encoder
        self.distance = distance
        self.search = search
        self.backend = backend
        self.shots = shots
        self.noise = noise
        self.code = code
        self.scaler = scaler
        self.budget = budget
        self.random_state = random_state
        self.n_jobs = n_jobs

    def kneighbors(
        self, X: ArrayLike | None = None, n_neighbors: int | None = None, return_distance: bool = True
    ) -> Neighbors | Indices:
        """`(distances, indices)` of each row's nearest training rows, nearest first.

        For overlap tests the distance is 1 - fidelity. Equal distances go to the lower training index.
        Without `X`, the queries are the training rows, and no row is its own neighbour.
        """
        self._check_fitted()
        k = self.n_neighbors if n_neighbors is None else n_neighbors
        found = self._among_training_rows(k) if X is None else self._nearest(X, k)
        return found if return_distance else found.indices

    def _store(self, X: Floats) -> None:
        check_choice("weights", self.weights, "uniform", "distance")
        _check_k(self.n_neighbors, len(X))
        resolve(Search, self.search)
        index, scaled = self._empty_index(X, self.n_neighbors)
        self.index_, self.n_samples_fit_ = index.fit(self.run_config(), scaled), len(X)

    @planned
    def _nearest(self, X: ArrayLike, k: int) -> Neighbors:
        scaled, config, search = self._queries(X), self.run_config(), resolve(Search, self.search)
        _check_k(k, len(self.index_))
        offer_alternatives(config, self.index_, search, scaled, k)
        return self.index_.nearest(config, search, scaled, k)

    @planned
    def _among_training_rows(self, k: int) -> Neighbors:
        _check_k(k, len(self.index_) - 1)
        found = self.index_.nearest(self.run_config(), resolve(Search, self.search), self.index_.rows, k + 1)
        itself = found.indices == np.arange(len(self.index_))[:, None]
        itself[~itself.any(axis=1), -1] = True
        return Neighbors(found.distances[~itself].reshape(-1, k), found.indices[~itself].reshape(-1, k))

    def _weighted_neighbors(self, X: ArrayLike) -> tuple[Indices, Floats]:
        """Each row's neighbours and their weights, which are not yet normalised."""
        check_choice("weights", self.weights, "uniform", "distance")
        distances, indices = self._nearest(X, self.n_neighbors)
        if self.weights == "uniform":
            return indices, np.ones(distances.shape)
        # Shots cannot resolve a distance below 1 / shots. An exact zero outweighs every other neighbour.
        distances = np.maximum(distances, 1 / self.shots if self.shots else 1e-200)
        return indices, distances[:, :1] / distances


def _check_k(k: int, available: int) -> None:
    check_count("n_neighbors", k)
    if k > available:
        raise InputError(
            f"n_neighbors={k} is more than the training rows to choose from (n_samples={available}). "
            "Ask for fewer neighbours, or fit on more rows."
        )


class QKNNClassifier(ClassifierMixin, NeighborsEstimator):
    """Vote among the training rows whose quantum states are nearest.

    A plugin argument is a name, a name with options such as `"zz:reps=2"`, or an instance.
    A tied vote goes to the class that comes first in `classes_`.

    Parameters
    ----------
    n_neighbors : int, default=5
    weights : {"uniform", "distance"}, default="uniform"
        With "distance", a neighbour's vote is one over its distance.
    encoder, distance, search, backend : plugins
        How rows become states, how two are compared, which pairs are measured, and where circuits run.
    shots : int or None, default=None
        None is exact. Otherwise the shots per circuit, or per pair on average under an adaptive search.
    noise : plugin, list of plugins or None, default=None
        Simulated noise. Names may be joined with `+`.
    code : plugin or None, default=None
        An error-correcting code around the noise that follows encoding.
    scaler : "minmax" or None, default="minmax"
        "minmax" learns each feature's range in `fit` and clips later rows to it.
    budget : int or None, default=None
        The most shots that this model and its clones may spend together. A billable device needs one.
    random_state : int, Generator, RandomState or None, default=None
        With a seed, the same call on the same rows repeats its shots on any simulator.
    n_jobs : int or None, default=None
        joblib workers for queries; results do not depend on it. None lets the built-in simulator use a
        thread per core.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    encoder_, distance_ : the plugins in use
    index_ : NeighborIndex
        The encoded training rows.
    n_samples_fit_, n_features_in_, feature_names_in_ : as in scikit-learn

    Examples
    --------
    >>> QKNNClassifier(n_neighbors=1).fit([[0], [1], [9]], ["low", "low", "high"]).predict([[8]]).tolist()
    ['high']
    """

    @planned
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Encode the training rows, and keep their classes."""
        rows, self.targets_ = self._labelled(X, y)
        self._store(rows)
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Each class's share of the vote, shape (rows, classes)."""
        return self._shares(*self._weighted_neighbors(X))

    def predict(self, X: ArrayLike) -> Array:
        """The class that wins each row's vote."""
        indices, weights = self._weighted_neighbors(X)
        blocks = slices(len(indices), _VOTES_PER_BLOCK // len(self.classes_))
        winners = np.concatenate([self._shares(indices[b], weights[b]).argmax(axis=1) for b in blocks])
        return self.classes_.take(winners)

    def _shares(self, indices: Indices, weights: Floats) -> Floats:
        n_rows, n_classes = len(indices), len(self.classes_)
        cells = self.targets_[indices] + n_classes * np.arange(n_rows)[:, None]
        votes = np.bincount(cells.ravel(), weights.ravel(), n_rows * n_classes).reshape(n_rows, n_classes)
        shares: Floats = np.divide(votes, votes.sum(axis=1, keepdims=True), out=votes)
        return shares


class QKNNRegressor(RegressorMixin, NeighborsEstimator):
    """Average the targets of the training rows whose quantum states are nearest.

    Takes the parameters of `QKNNClassifier`, and one target column or several.

    Examples
    --------
    >>> QKNNRegressor(n_neighbors=2).fit([[0], [1], [9]], [10, 20, 90]).predict([[0.4]]).tolist()
    [15.0]
    """

    @planned
    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Encode the training rows, and keep their targets."""
        rows, targets = validated(self, X, y, multi_output=True, y_numeric=True)
        self.targets_ = np.array(targets, dtype=float)
        self._store(rows)
        return self

    def predict(self, X: ArrayLike) -> Floats:
        """The weighted mean of each row's neighbours' targets."""
        indices, weights = self._weighted_neighbors(X)
        shares = weights / weights.sum(axis=1, keepdims=True)
        means: Floats = np.einsum("rk,rk...->r...", shares, self.targets_[indices])
        return means

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
