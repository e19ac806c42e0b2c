"""qknn's estimators in a model file. These names are the format: a change needs a step in `migrations`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import numpy as np

from qknn_core.estimators.index import NeighborIndex
from qknn_core.storage.bounds import require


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
        return getattr(import_module(f"qknn_core.estimators.{self.module}"), self.class_name)


def _quantum(model: Any) -> None:
    n_features, scale = model.n_features_in_, model.range_
    if scale is not None:
        require(scale.low.shape == scale.high.shape == (n_features,), "the ranges")
        require(scale.outliers.shape == (2, n_features) and scale.outliers.dtype == bool, "the outliers")
        require(scale.margin >= 0, "the margins")


def _indexed(model: Any) -> None:
    """Compiled code trusts these shapes, so they are checked first."""
    _quantum(model)
    scales = model.scales_
    require(scales is None or (scales.shape == (model.n_features_in_,) and (scales > 0).all()), "the scales")
    require(getattr(model, "power_", None) is None or 0 < model.power_ < np.inf, "the powers")
    index = NeighborIndex(model.encoder_, model.distance_, model.n_features_in_, model.noise_)
    model.index_ = index.restore(*vars(model).pop("rows_"))


def _neighbors(model: Any) -> None:
    _indexed(model)
    model.n_samples_fit_ = len(model.index_)
    if hasattr(model, "targets_"):
        require(len(model.targets_) == len(model.index_), "the targets")
    if hasattr(model, "classes_"):
        counts = [len(each) for each in model.classes_] if model.targets_.ndim == 2 else len(model.classes_)
        require(np.shape(counts) == model.targets_.shape[1:], "the classes")
        require(((model.targets_ >= 0) & (model.targets_ < counts)).all(), "the classes")


def _kernel(model: Any) -> None:
    _indexed(model)
    require(
        model.diagonal_ is None or model.diagonal_.shape == (len(model.index_),), "the diagonal's entries"
    )


def _support_vectors(model: Any) -> None:
    _kernel(model)
    n_classes, counts = len(model.classes_), model.n_support_
    require(type(model.power_) is int, "the powers")
    require(counts.shape == (n_classes,) and counts.sum() == len(model.index_), "the counts")
    require(model.dual_coef_.shape == (n_classes - 1, len(model.index_)), "the coefficients")
    require(model.intercept_.shape == (n_classes * (n_classes - 1) // 2,), "the intercepts")
    if (other := model.for_shots_) is not None:
        require(type(other) is type(model) and other.n_features_in_ == model.n_features_in_, "the two fits")
        require(np.array_equal(other.classes_, model.classes_), "the two fits' classes")


def _balls(model: Any) -> None:
    _indexed(model)
    require(model.counts_.shape == (len(model.index_), len(model.classes_)), "the balls")
    classes = model.ball_classes_
    require(classes.shape == (len(model.index_),) and model.softness_ >= 0, "the balls' classes")
    require(0 <= classes.min() <= classes.max() < len(model.classes_), "the balls' classes")


def _network(model: Any) -> None:
    _quantum(model)
    n_outputs, n_logits = model.readout_.shape
    require(n_logits == (1 if len(model.classes_) == 2 else len(model.classes_)), "the readout's columns")
    require(n_outputs.bit_length() <= model.weights_.shape[1], "the readout's rows")
    require(model.intercept_.shape == (n_logits,), "the intercepts")


_QUANTUM = "seed range noise"
_INDEXED = f"{_QUANTUM} encoder distance scales rows"
_BALLS = f"{_INDEXED} classes counts centers radii labels ball_classes softness"

SCHEMAS = {
    "qknn_classifier": Schema("neighbors", "QKNNClassifier", f"{_INDEXED} power targets classes", _neighbors),
    "qknn_regressor": Schema("neighbors", "QKNNRegressor", f"{_INDEXED} power targets", _neighbors),
    "quantum_kernel": Schema("kernel", "QuantumKernel", f"{_INDEXED} diagonal", _kernel),
    "quantum_neighbors": Schema("graphs", "QuantumNeighbors", _INDEXED, _neighbors),
    "qsvc": Schema(
        "svm",
        "QSVC",
        f"{_INDEXED} diagonal power classes C support n_support dual_coef intercept sharpness for_shots",
        _support_vectors,
    ),
    "projected_features": Schema("projected", "ProjectedFeatures", f"{_QUANTUM} encoder", _quantum),
    "granular_balls": Schema("granular", "GranularBalls", _BALLS, _balls),
    "qgbknn_classifier": Schema("granular", "QGBkNNClassifier", _BALLS, _balls),
    "qnn_classifier": Schema(
        "qnn",
        "QNNClassifier",
        f"{_QUANTUM} classes span weights readout intercept loss_history n_iter",
        _network,
    ),
    "chi_square_selector": Schema("selection", "ChiSquareSelector", "scores pvalues"),
    "table_encoder": Schema("preprocessing", "TableEncoder", "categories medians heights range"),
}
