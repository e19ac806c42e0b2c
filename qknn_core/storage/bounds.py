"""skops vouches for types, not contents. These checks guard the arrays that compiled code reads on trust."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator


def require(condition: object, what: str) -> None:
    """Refuse a stored model unless `condition` holds; `what` names its parts at fault, in the plural."""
    if not condition:
        raise ValueError(f"{what} do not fit the rest of the model")


def parts_of(model: Any) -> Iterator[Any]:
    """A model and everything that it holds, each once. qknn's estimators are not looked into."""
    waiting, seen = [model], set()
    while waiting:
        if id(part := waiting.pop()) in seen:
            continue
        seen.add(id(part))
        yield part
        if isinstance(part, dict):
            waiting.extend(part.values())
        elif isinstance(part, list | tuple) or (isinstance(part, np.ndarray) and part.dtype == object):
            waiting.extend(part.flat if isinstance(part, np.ndarray) else part)
        elif type(part).__module__.startswith("sklearn."):
            waiting.extend(getattr(part, "__dict__", {}).values())


def check_bounds(estimator: Any) -> None:
    """Raise a ValueError if the arrays of a scikit-learn estimator do not fit each other."""
    require(isinstance(estimator, BaseEstimator), "the steps")
    for part in parts_of(estimator):
        name, held = type(part).__name__, getattr(part, "__dict__", {})
        if hasattr(part, "check_format"):
            part.check_format(full_check=True)
        if name in ("KDTree", "BallTree"):
            _check_search_tree(part)
        if "_n_support" in held:
            _check_support_vectors(part)
        if "tree_" in held:
            _check_tree(part.tree_, part.n_features_in_)
        if "_predictors" in held:
            for nodes in (tree.nodes for trees in part._predictors for tree in trees):
                links = nodes["left"], nodes["right"], nodes["feature_idx"], nodes["is_leaf"] == 0
                _check_nodes(*links, part.n_features_in_)
                require(not nodes["is_categorical"].any(), "the splits on categories")
        if name == "BSpline":
            require(0 <= part.k < len(part.t) - part.k - 1 <= len(part.c), "the splines")
        if name.endswith("KMeans") and "cluster_centers_" in held:
            require(part.cluster_centers_.shape == (part.n_clusters, part.n_features_in_), "the centres")
        if "estimators_" in held and type(part).__module__.startswith("sklearn.ensemble."):
            _check_ensemble(part)


def _check_support_vectors(svm: Any) -> None:
    support, counts, vectors = svm.support_, svm._n_support, svm.support_vectors_
    classifies = svm._impl in ("c_svc", "nu_svc")
    n_classes = len(svm.classes_) if classifies else 2
    n_pairs = n_classes * (n_classes - 1) // 2
    require(counts.shape == (n_classes,) and counts.min() >= 0, "the counts")
    require(support.shape == (counts.sum() if classifies else counts[0],), "the counts")
    if svm.kernel == "precomputed":
        require(((support >= 0) & (support < svm.shape_fit_[0])).all(), "the vectors")
    else:
        require(isinstance(svm.kernel, str), "the options")
        require(vectors.shape == (len(support), svm.n_features_in_), "the vectors")
    # `size` counts the entries that a sparse matrix stores, which libsvm reads as if it were dense.
    shape = (n_classes - 1, len(support))
    require(svm._dual_coef_.shape == shape and svm._dual_coef_.size == np.prod(shape), "the coefficients")
    require(svm._intercept_.shape == (n_pairs,), "the intercepts")
    sizes = [(n_pairs,)] if svm.probability is True and classifies else [(n_pairs,), (0,)]
    require(svm._probA.shape in sizes and svm._probB.shape == svm._probA.shape, "the probabilities")


def _check_nodes(left: Any, right: Any, features: Any, splits: Any, n_features: int) -> None:
    """Children come after their parent, so that every walk down a tree ends inside it."""
    children, features = np.stack([left, right])[:, splits], features[splits]
    require(len(left) and ((children > np.flatnonzero(splits)) & (children < len(left))).all(), "the trees")
    require(((features >= 0) & (features < n_features)).all(), "the trees' features")


def _check_tree(tree: Any, n_features: int) -> None:
    require(0 < tree.node_count <= tree.capacity, "the trees")
    _check_nodes(tree.children_left, tree.children_right, tree.feature, tree.children_left != -1, n_features)
    require(tree.compute_node_depths().max() <= tree.max_depth + 1, "the trees' depths")


def _check_ensemble(ensemble: Any) -> None:
    """An ensemble checks its input once, and its trees then take it on trust."""
    members, subsets = ensemble.estimators_, getattr(ensemble, "estimators_features_", None)
    if isinstance(members, np.ndarray):
        n_classes = len(getattr(ensemble, "classes_", ()))
        require(members.shape[1] == (n_classes if n_classes > 2 else 1), "the trees")
        members = members.ravel()
    for place, member in enumerate(members):
        if hasattr(member, "tree_") and hasattr(ensemble, "n_estimators"):
            width = ensemble.n_features_in_ if subsets is None else len(subsets[place])
            require(member.n_features_in_ <= width, "the trees' features")


def _check_search_tree(tree: Any) -> None:
    rows, order, nodes, bounds = tree.get_arrays()
    require(np.array_equal(np.sort(order), np.arange(len(rows))), "the search tree's rows")
    require(
        bounds.shape == (2 if type(tree).__name__ == "KDTree" else 1, len(nodes), rows.shape[1]), "the bounds"
    )
    within = (nodes["idx_start"] >= 0) & (nodes["idx_end"] <= len(rows))
    require(
        len(nodes) % 2 and within.all() and nodes["is_leaf"][len(nodes) // 2 :].all(),
        "the search tree's nodes",
    )
