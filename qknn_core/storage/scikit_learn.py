"""scikit-learn's own estimators in a model file, written and read by skops."""

from __future__ import annotations

from typing import Any

from qknn_core.storage.bounds import check_bounds
from qknn_core.storage.values import NotStorableError

# skops trusts scikit-learn's estimators and NumPy's and SciPy's ufuncs. Ordinary estimators also hold these.
_ALSO_TRUSTED = {
    "numpy": "dtype mean median",
    "scipy._lib.array_api_compat.numpy._aliases": "asarray",
    "scipy.interpolate._bsplines": "BSpline",
    "scipy.sparse._csc": "csc_array csc_matrix",
    "scipy.sparse._csr": "csr_array csr_matrix",
    "sklearn._loss.loss": "HalfTweedieLoss HalfTweedieLossIdentity",
    "sklearn.calibration": "_CalibratedClassifier _SigmoidCalibration _TemperatureScaling",
    "sklearn.compose._column_transformer": "make_column_selector",
    "sklearn.ensemble._hist_gradient_boosting.predictor": "TreePredictor",
    "sklearn.feature_selection._mutual_info": "mutual_info_classif mutual_info_regression",
    "sklearn.feature_selection._univariate_selection": "chi2 f_classif f_regression r_regression",
    "sklearn.gaussian_process._gpc": "_BinaryGaussianProcessClassifierLaplace",
    "sklearn.gaussian_process.kernels": "ConstantKernel DotProduct Matern Product RBF Sum WhiteKernel",
    "sklearn.impute._iterative": "IterativeImputer _ImputerTriplet",
    "sklearn.metrics._dist_metrics": "ChebyshevDistance64 EuclideanDistance64 ManhattanDistance64",
    "sklearn.metrics._scorer": "_PassthroughScorer",
    "sklearn.model_selection._split": "KFold StratifiedKFold",
    "sklearn.multiclass": "_ConstantPredictor",
    "sklearn.neighbors._ball_tree": "BallTree",
    "sklearn.neighbors._kd_tree": "KDTree",
    "sklearn.neural_network._stochastic_optimizers": "AdamOptimizer SGDOptimizer",
    "sklearn.tree._tree": "Tree",
    "sklearn.utils._bunch": "Bunch",
}
TRUSTED = [f"{module}.{name}" for module, names in _ALSO_TRUSTED.items() for name in names.split()]


def dumps(estimator: Any) -> bytes:
    """The estimator as skops stores it, provided that it can be loaded again."""
    import skops.io
    from skops.io.exceptions import UnsupportedTypeException

    try:
        content: bytes = skops.io.dumps(estimator)
        check_bounds(loads(content))
    except NotStorableError:
        raise
    except (UnsupportedTypeException, RecursionError, TypeError, ValueError) as error:
        raise NotStorableError(f"It would not load again ({error}). Use another step.") from error
    return content


def loads(content: bytes) -> Any:
    """The estimator that `dumps` stored. Nothing is built unless every type in it is trusted."""
    import skops.io

    if untrusted := [name for name in skops.io.get_untrusted_types(data=content) if name not in TRUSTED]:
        raise NotStorableError(
            f"It holds {', '.join(map(repr, untrusted))}. A model file holds no code, so it takes only "
            "qknn's and scikit-learn's own estimators, with no subclass and no function of your own."
        )
    return skops.io.loads(content, trusted=TRUSTED)
