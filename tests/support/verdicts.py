"""Studies in which no model is better, for the test and the benchmark of false verdicts."""

import numpy as np
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, MinMaxScaler

from qknn_core import run_study

CASES = ("shuffled labels", "equal models", "equal, uneven classes", "equal, a quantity", "equal, fixed test")


def false_verdicts(case, seeds, rows=100, references=False):
    """In how many seeded studies, each on fresh data, some verdict is `better`."""
    studies = (_study(case, np.random.default_rng(seed), rows) | {"seeds": seed} for seed in range(seeds))
    arms = (run_study(study | {"references": references}).arms[0] for study in studies)
    return sum("better" in (arm["verdict"], arm.get("svm_verdict")) for arm in arms)


def _study(case, rng, rows):
    """Each feature is the signal plus noise of its own, so two models on different features are equal."""
    signal = rng.normal(size=rows)
    X = signal[:, None] + rng.normal(size=(rows, 4))
    if case == "shuffled labels":
        return {"datasets": (X, rng.permutation(signal > 0)), "grid": {"encoder": "zz"}}
    y = signal if "quantity" in case else signal > (0.9 if "uneven" in case else 0)
    # The baseline is shown one pair of features, and the model the other.
    hidden = dict(zip(X[:, 0], X[:, 2:], strict=True))
    other_pair = FunctionTransformer(lambda shown: np.array([hidden[value] for value in shown[:, 0]]))
    neighbors = KNeighborsRegressor() if "quantity" in case else KNeighborsClassifier()
    study = {
        "datasets": (X[:, :2], y),
        "grid": {"model": make_pipeline(other_pair, MinMaxScaler(), neighbors)},
    }
    if "fixed" in case:
        study["datasets"] = {"X": X[::2, :2], "y": y[::2], "test": (X[1::2, :2], y[1::2])}
    return study | ({"score": "balanced_accuracy"} if "uneven" in case else {})
