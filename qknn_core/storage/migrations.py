"""Lift an older manifest to the current format. No other module knows an older format.

To change what a format holds, add a step to `_STEPS`. A step is called with every entry of the file, one for
each estimator, and changes it in place. It may read values with `unpack`, and put arrays where JSON stood.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from pkgutil import resolve_name
from typing import Any

import numpy as np

from qknn_core.storage.bounds import require
from qknn_core.storage.values import Unpacker

Entry = dict[str, Any]

_MOST_CLASSES_IN_FORMAT_1 = 4095  # of a network

# Each type's class, and then the fields without which it cannot answer.
_SCIKIT_LEARN_IN_FORMAT_1 = {
    "standard_scaler": "preprocessing:StandardScaler mean scale var",
    "min_max_scaler": "preprocessing:MinMaxScaler min scale",
    "max_abs_scaler": "preprocessing:MaxAbsScaler scale",
    "robust_scaler": "preprocessing:RobustScaler center scale",
    "normalizer": "preprocessing:Normalizer",
    "simple_imputer": "impute:SimpleImputer statistics",
    "variance_threshold": "feature_selection:VarianceThreshold variances",
    "pca": "decomposition:PCA components mean explained_variance",
    "logistic_regression": "linear_model:LogisticRegression classes coef intercept",
    "kernel_ridge": "kernel_ridge:KernelRidge dual_coef X_fit",
    "svc": "svm:SVC classes support",
}


def _rebuild_scikit_learn(entry: Entry, unpack: Unpacker) -> None:
    """Format 1 held only the public attributes of scikit-learn's classes, so the rest are derived."""
    if entry["type"] not in _SCIKIT_LEARN_IN_FORMAT_1:
        return
    path, *needed = _SCIKIT_LEARN_IN_FORMAT_1[entry["type"]].split()
    require(entry["fitted"].keys() >= {"n_features_in", *needed}, "the fields")
    model = resolve_name(f"sklearn.{path}")(**{key: unpack(value) for key, value in entry["options"].items()})
    vars(model).update({f"{field}_": unpack(value) for field, value in entry["fitted"].items()})
    if entry["type"] == "simple_imputer":
        model.indicator_ = None
        model._fit_dtype = model._fill_dtype = model.statistics_.dtype
    if entry["type"] == "svc":
        require(model.kernel == "precomputed" and model.probability is not True, "the options")
        sign = -1 if len(model.classes_) == 2 else 1  # libsvm's binary solution has the other sign
        model._dual_coef_, model._intercept_ = sign * model.dual_coef_, sign * model.intercept_
        model._n_support, model._gamma, model._sparse = vars(model).pop("n_support_"), 0.0, False
        model._probA = model._probB = np.empty(0)
        model._effective_probability = False
        model.support_vectors_, model.fit_status_ = np.empty((0, 0)), 0
        model.shape_fit_ = (model.n_features_in_, model.n_features_in_)
    if entry["output"]:
        model.set_output(transform=entry["output"])
    entry.update(type="scikit_learn", estimator=model, holds=[])


def _label_balls(entry: Entry, unpack: Unpacker) -> None:
    """In format 1 a ball had its most frequent class, and the nearest ball alone gave the probabilities."""
    if entry["type"] in ("granular_balls", "qgbknn_classifier"):
        entry["fitted"].update(ball_classes=unpack(entry["fitted"]["counts"]).argmax(axis=1), softness=0.0)


def _add_readout(entry: Entry, unpack: Unpacker) -> None:
    """In format 1 a network embedded its features over pi, and each output was a logit."""
    if entry["type"] == "qnn_classifier":
        n_classes = len(unpack(entry["fitted"]["classes"]))
        require(n_classes <= _MOST_CLASSES_IN_FORMAT_1, "the classes")
        n_logits = 1 if n_classes == 2 else n_classes
        entry["fitted"].update(span=np.pi, readout=np.eye(n_logits), intercept=np.zeros(n_logits))


def _drop_default_trajectories(entry: Entry, _: Unpacker) -> None:
    """In format 1 the built-in simulator stored 64 trajectories even if none were asked for."""
    backend = entry.get("options", {}).get("backend")
    if (
        isinstance(backend, dict)
        and backend.get("name") == "native"
        and backend["options"].get("trajectories") == 64
    ):
        del backend["options"]["trajectories"]


def _clip_plainly(entry: Entry, unpack: Unpacker) -> None:
    """Format 1 knew no outliers, and clipped later rows to the training range."""
    if scale := entry.get("fitted", {}).get("range"):
        scale.update(outliers=np.zeros((2, len(unpack(scale["low"]))), dtype=bool), margin=0.0)


def _state_span(entry: Entry, unpack: Unpacker) -> None:
    """Format 1 fitted no span: each was an option, except that of `angle`, which was pi."""
    encoder = entry.get("fitted", {}).get("encoder")
    if encoder and encoder["name"] in ("phase", "angle", "ising_xy", "zz", "iqp"):
        encoder["fitted"]["span_"] = encoder["options"].setdefault("span", np.pi)


def _leave_unmitigated(entry: Entry, _: Unpacker) -> None:
    """In format 1 a kernel kept no diagonal to undo noise with."""
    if entry["type"] == "quantum_kernel":
        entry["fitted"]["diagonal"] = None


def _leave_unlearned(entry: Entry, _: Unpacker) -> None:
    """In format 1 no scale was trained, and no vote had a power."""
    if "encoder" in entry.get("fitted", {}):
        entry["fitted"].update(scales=None, power=None)


# The steps that lift each format to the next, in the order in which they run.
_STEPS: dict[int, list[Callable[[Entry, Unpacker], None]]] = {
    1: [
        _rebuild_scikit_learn,
        _drop_default_trajectories,
        _label_balls,
        _add_readout,
        _clip_plainly,
        _state_span,
        _leave_unmitigated,
        _leave_unlearned,
    ],
}
VERSION = max(_STEPS) + 1


def migrate(manifest: dict[str, Any], unpack: Unpacker) -> None:
    """Bring a manifest up to `VERSION`, in place."""
    for version in range(manifest["version"], VERSION):
        for step in _STEPS[version]:
            for entry in _entries(manifest["model"]):
                step(entry, unpack)


def _entries(entry: Entry) -> Iterator[Entry]:
    yield entry
    for inner in (*(step for _, step in entry.get("steps", ())), *entry.get("holds", ())):
        yield from _entries(inner)
