"""What a model file may hold. These names are the format: they stay, whatever becomes of the classes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from qknn_core.estimators.comparing import MAX_FEATURES


def _as_stored(model: Any) -> None:
    """Most estimators need nothing but their fields."""


@dataclass(frozen=True)
class Schema:
    """The field `x` holds the fitted attribute `x_`. `restore` checks the fields and derives the rest."""

    module: str
    class_name: str
    fields: str
    restore: Callable[[Any], None] = _as_stored

    @property
    def estimator(self) -> Any:
        return getattr(import_module(self.module), self.class_name)

    @property
    def is_ours(self) -> bool:
        return self.module.startswith("qknn_core")


def _require(condition: object, what: str) -> None:
    if not condition:
        raise ValueError(f"{what} do not fit the rest of the model")


def _quantum(model: Any) -> None:
    n_features, scale = model.n_features_in_, model.range_
    _require(scale is None or scale.low.shape == scale.high.shape == (n_features,), "the ranges")


def _comparing(model: Any) -> None:
    """Compiled code trusts these shapes, so they are checked first."""
    _quantum(model)
    features, table, readings = model.rows_
    _require(features.ndim == 2 and features.shape[1] and model.n_features_in_ <= MAX_FEATURES, "the rows")
    model._restore()
    encoding, preparation = model._encoding, model._preparation
    width = encoding.n_columns + 2 * len(preparation.frozen)
    _require(table.shape == (len(features), width) and table.dtype == features.dtype == float, "the angles")
    _require(readings is None or len(readings) == len(table), "the readings")
    model.rows_ = model._rows(features, table, readings)


def _neighbors(model: Any) -> None:
    _comparing(model)
    model.n_samples_fit_ = len(model.rows_)
    _require(len(model.targets_) == len(model.rows_), "the targets")
    if hasattr(model, "classes_"):
        _require(0 <= model.targets_.min() <= model.targets_.max() < len(model.classes_), "the classes")


def _balls(model: Any) -> None:
    _comparing(model)
    _require(model.counts_.shape == (len(model.rows_), len(model.classes_)), "the balls")


def _imputer(model: Any) -> None:
    model.indicator_ = None
    model._fit_dtype = model._fill_dtype = model.statistics_.dtype


def _svc(model: Any) -> None:
    """libsvm reads these arrays unchecked. In a fit on a kernel, each training row is one feature."""
    support, counts, n_classes = model.support_, vars(model).pop("n_support_"), len(model.classes_)
    _require(support.ndim == 1 and 0 <= support.min() <= support.max() < model.n_features_in_, "the vectors")
    _require(
        counts.shape == (n_classes,) and counts.min() >= 0 and counts.sum() == len(support), "the counts"
    )
    _require(model.dual_coef_.shape == (n_classes - 1, len(support)), "the coefficients")
    _require(model.intercept_.shape == (n_classes * (n_classes - 1) // 2,), "the intercepts")
    _require(model.kernel == "precomputed" and model.probability is not True, "the options")
    sign = -1 if n_classes == 2 else 1  # scikit-learn shows libsvm's binary solution with its sign flipped
    model._dual_coef_, model._intercept_ = sign * model.dual_coef_, sign * model.intercept_
    model._n_support, model._gamma, model._sparse = counts, 0.0, False
    model._probA = model._probB = np.empty(0)
    model._effective_probability = False
    model.support_vectors_, model.fit_status_ = np.empty((0, 0)), 0
    model.shape_fit_ = (model.n_features_in_, model.n_features_in_)


_OURS = "qknn_core.estimators."
_QUANTUM = "seed range noise"
_COMPARING = f"{_QUANTUM} encoder distance rows"
_BALLS = f"{_COMPARING} classes counts centers radii labels"
_PCA = (
    "components mean n_components explained_variance explained_variance_ratio singular_values noise_variance"
)

SCHEMAS = {
    "qknn_classifier": Schema(
        _OURS + "neighbors", "QKNNClassifier", f"{_COMPARING} targets classes", _neighbors
    ),
    "qknn_regressor": Schema(_OURS + "neighbors", "QKNNRegressor", f"{_COMPARING} targets", _neighbors),
    "quantum_kernel": Schema(_OURS + "kernel", "QuantumKernel", _COMPARING, _comparing),
    "granular_balls": Schema(_OURS + "granular", "GranularBalls", _BALLS, _balls),
    "qgbknn_classifier": Schema(_OURS + "granular", "QGBkNNClassifier", _BALLS, _balls),
    "qnn_classifier": Schema(
        _OURS + "qnn", "QNNClassifier", f"{_QUANTUM} classes weights loss_history n_iter", _quantum
    ),
    "chi_square_selector": Schema(_OURS + "selection", "ChiSquareSelector", "scores pvalues"),
    "table_encoder": Schema(_OURS + "preprocessing", "TableEncoder", "categories medians heights range"),
    "standard_scaler": Schema("sklearn.preprocessing", "StandardScaler", "mean scale var n_samples_seen"),
    "min_max_scaler": Schema(
        "sklearn.preprocessing", "MinMaxScaler", "min scale data_min data_max data_range n_samples_seen"
    ),
    "max_abs_scaler": Schema("sklearn.preprocessing", "MaxAbsScaler", "scale max_abs n_samples_seen"),
    "robust_scaler": Schema("sklearn.preprocessing", "RobustScaler", "center scale"),
    "normalizer": Schema("sklearn.preprocessing", "Normalizer", ""),
    "simple_imputer": Schema("sklearn.impute", "SimpleImputer", "statistics", _imputer),
    "variance_threshold": Schema("sklearn.feature_selection", "VarianceThreshold", "variances"),
    "pca": Schema("sklearn.decomposition", "PCA", f"{_PCA} n_samples"),
    "logistic_regression": Schema("sklearn.linear_model", "LogisticRegression", "classes coef intercept"),
    "kernel_ridge": Schema("sklearn.kernel_ridge", "KernelRidge", "dual_coef X_fit"),
    "svc": Schema("sklearn.svm", "SVC", "classes class_weight support n_support dual_coef intercept", _svc),
}
