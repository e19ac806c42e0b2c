"""The classical models of a study, apart from k-NN. Each serves for classes and for quantities."""

from __future__ import annotations

from itertools import groupby, product
from operator import itemgetter
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.base import BaseEstimator
from sklearn.dummy import DummyClassifier, DummyRegressor
from sklearn.metrics.pairwise import euclidean_distances
from sklearn.svm import SVC, SVR

from qknn_core.circuit.arrays import Array, Floats
from qknn_core.estimators.scaling import FeatureRange, fit_scaler
from qknn_core.estimators.validation import check_count
from qknn_core.studies.spec.metrics import REGRESSION, Prediction, merit
from qknn_core.studies.spec.splits import TUNING, strata_of, stratified_sample

# As good as no clipping, so that no quantum model lets a later row reach further.
_MARGIN = 1000.0
# Of two that score alike, the earlier is taken. A width of 1 is one over the summed variances.
_WIDTHS, _PENALTIES = (1.0, 1 / 4, 1 / 16, 4.0, 16.0, 64.0, 256.0), (1.0, 10.0, 100.0)
# A kernel is too narrow to try once it is below exp(-this) between most rows and their nearest neighbour.
_NARROWEST = 4.0
_MOST_ROWS_TUNED = 1000


class ClassicalModel(BaseEstimator):
    """`scoring` is the study's score, which also says whether the target is a quantity."""

    scoring: str
    model_: Any

    @property
    def continuous(self) -> bool:
        return self.scoring in REGRESSION

    @property
    def classes_(self) -> Any:
        return self.model_.classes_

    def predict(self, X: Floats) -> Any:
        """The class or the quantity."""
        return self.model_.predict(self._prepare(X))

    def predict_proba(self, X: Floats) -> Any:
        """Each class's chance."""
        return self.model_.predict_proba(self._prepare(X))

    def _prepare(self, X: Floats) -> Floats:
        return X


class ScaledModel(ClassicalModel):
    """Scales as the quantum models do."""

    scaler: str | None
    range_: FeatureRange | None

    def _fit_range(self, X: Floats) -> None:
        feature_range = fit_scaler(self.scaler, X)
        self.range_ = feature_range and feature_range.with_margin(_MARGIN)

    def _prepare(self, X: Floats) -> Floats:
        return X if self.range_ is None else self.range_.scale(X)


class Majority(ClassicalModel):
    """The commonest class of the training rows, or their mean."""

    def __init__(self, *, scoring: str = "accuracy") -> None:
        self.scoring = scoring

    def fit(self, X: Floats, y: Array) -> Self:
        """Look at the targets alone."""
        self.model_ = (DummyRegressor() if self.continuous else DummyClassifier()).fit(X, y)
        return self


class Forest(ClassicalModel):
    """scikit-learn's random forest."""

    def __init__(
        self,
        trees: int = 100,
        *,
        class_weight: str | None = None,
        scoring: str = "accuracy",
        random_state: int | None = None,
    ) -> None:
        self.trees = trees
        self.class_weight = class_weight
        self.scoring = scoring
        self.random_state = random_state

    def fit(self, X: Floats, y: Array) -> Self:
        """Grow the trees."""
        from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor

        forest = (
            RandomForestRegressor()
            if self.continuous
            else RandomForestClassifier(class_weight=self.class_weight)
        )
        self.model_ = forest.set_params(n_estimators=self.trees, random_state=self.random_state).fit(X, y)
        return self

    def _check_parameters(self) -> None:
        check_count("trees", self.trees)


class TunedSVM(ScaledModel):
    """An RBF support-vector machine. What is "auto" is chosen by cross-validation on the training rows."""

    predict_proba: Any = None
    center_: float
    spread_: float
    gamma_: float | str
    C_: float | str
    class_weight_: str | None

    def __init__(
        self,
        C: float | str = "auto",
        *,
        gamma: float | str = "auto",
        class_weight: str | None = None,
        scaler: str | None = "minmax",
        scoring: str = "accuracy",
    ) -> None:
        self.C = C
        self.gamma = gamma
        self.class_weight = class_weight
        self.scaler = scaler
        self.scoring = scoring

    def fit(self, X: Floats, y: Array) -> Self:
        """Tune on a sample of the rows, and fit on all."""
        self._fit_range(X)
        rows = self._prepare(X)
        # The penalties and the tube of a regression assume a target of unit spread.
        self.center_, self.spread_ = (y.mean(), y.std() or 1.0) if self.continuous else (0, 1)
        targets = (y - self.center_) / self.spread_ if self.continuous else y
        scale = 1 / (rows.var(axis=0).sum() or 1.0)
        gammas = [width * scale for width in _WIDTHS] if self.gamma == "auto" else [self.gamma]
        # Weighing the classes often helps a mean over classes, but not always.
        by_class = self.scoring in ("balanced_accuracy", "recall", "f1") and not self.class_weight
        weights = ["balanced", None] if by_class else [self.class_weight]
        settings = list(product(gammas, _PENALTIES if self.C == "auto" else [self.C], weights))
        best = self._best(rows, targets, settings) if len(settings) > 1 else settings[0]
        self.gamma_, self.C_, self.class_weight_ = best
        self.model_ = self._machine(self.C_, self.class_weight_, gamma=self.gamma_).fit(rows, targets)
        return self

    def predict(self, X: Floats) -> Any:
        """The class or the quantity."""
        return super().predict(X) * self.spread_ + self.center_

    def decision_function(self, X: Floats) -> Any:
        """As from `SVC`."""
        return self.model_.decision_function(self._prepare(X))

    def _machine(self, penalty: Any, weight: str | None, **kernel: Any) -> Any:
        return SVR(C=penalty, **kernel) if self.continuous else SVC(C=penalty, class_weight=weight, **kernel)

    def _best(self, rows: Floats, targets: Array, settings: list[Any]) -> Any:
        """Every setting and fold shares one matrix of distances."""
        strata = strata_of(targets, self.continuous)
        few = stratified_sample(strata, _MOST_ROWS_TUNED, np.random.default_rng(0))
        rows, targets, strata = rows[few], targets[few], strata[few]
        groups = np.unique(rows, axis=0, return_inverse=True)[1]
        if groups.max() + 1 < TUNING.folds:
            return settings[0]
        folds = [fold for fold in TUNING.splits(strata, groups, 0) if np.ptp(targets[fold[0]])]
        if not folds:
            return settings[0]
        squared, truth = (
            euclidean_distances(rows, squared=True),
            np.concatenate([targets[h] for _, h in folds]),
        )
        nearest = np.median(squared.min(axis=1, where=groups[:, None] != groups, initial=np.inf))
        settings = [setting for setting in settings if setting[0] * nearest < _NARROWEST] or settings
        n_classes, merits = 0 if self.continuous else targets.max() + 1, {}
        with config_context(assume_finite=True, skip_parameter_validation=True):
            for gamma, alike in groupby(settings, key=itemgetter(0)):
                kernel = np.exp(-gamma * squared)
                blocks = [(kernel[np.ix_(t, t)], targets[t], kernel[np.ix_(h, t)]) for t, h in folds]
                for _, penalty, weight in alike:
                    machine = self._machine(penalty, weight, kernel="precomputed")
                    found = [self._guess(machine.fit(K, y), held, n_classes) for K, y, held in blocks]
                    merits[gamma, penalty, weight] = merit(self.scoring, truth, Prediction.joined(found))
        return max(settings, key=merits.__getitem__)

    def _guess(self, machine: Any, kernel: Floats, n_classes: int) -> Prediction:
        if self.scoring == "auc":
            return Prediction.of(machine, kernel, n_classes)
        return Prediction(machine.predict(kernel), None)
