"""qknn's estimators in a model file. These names are the format: a change needs a step in `migrations`."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from importlib import import_module
from typing import Any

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
    index = NeighborIndex(model.encoder_, model.distance_, model.n_features_in_, model.noise_)
    model.index_ = index.restore(*vars(model).pop("rows_"))


def _neighbors(model: Any) -> None:
    _indexed(model)
    model.n_samples_fit_ = len(model.index_)
    require(len(model.targets_) == len(model.index_), "the targets")
    if hasattr(model, "classes_"):
        require(0 <= model.targets_.min() <= model.targets_.max() < len(model.classes_), "the classes")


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
_INDEXED = f"{_QUANTUM} encoder distance rows"
_BALLS = f"{_INDEXED} classes counts centers radii labels ball_classes softness"

SCHEMAS = {
    "qknn_classifier": Schema("neighbors", "QKNNClassifier", f"{_INDEXED} targets classes", _neighbors),
    "qknn_regressor": Schema("neighbors", "QKNNRegressor", f"{_INDEXED} targets", _neighbors),
    "quantum_kernel": Schema("kernel", "QuantumKernel", _INDEXED, _indexed),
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
