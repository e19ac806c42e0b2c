"""QSVC's accuracy beside a tuned RBF SVC, what mitigation restores, and the time of tuning C.

Tables are cut to 400 rows, and scored on five folds. `bench_kernels.py accuracy` times nothing.
"""

from __future__ import annotations

import sys
from functools import partial

import numpy as np
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from bench_defaults import tables
from harness import row, section, synthetic, timed
from qknn_core import QSVC, QuantumKernel

GRID = [1, 10, 100, 0.1, 1000]
FOLDS = KFold(shuffle=True, random_state=0)
NOISY = {"shots": 1024, "noise": "depolarizing:p=0.01", "random_state": 0}
MODELS = {
    "RBF SVC, tuned C": make_pipeline(MinMaxScaler(), GridSearchCV(SVC(), {"C": GRID}, cv=FOLDS)),
    "`C=1`": QSVC(C=1),
    "`QSVC()`": QSVC(),
    "1,024 shots": QSVC(shots=1024, random_state=0),
    "and noise": QSVC(**NOISY),
    "and mitigation": QSVC(mitigation="depolarizing", **NOISY),
    "projected": QSVC("zz:entanglement=linear", distance="bloch"),
}


def accuracy() -> None:
    print(f"\n### Accuracy of QSVC\n\n| Table | {' | '.join(MODELS)} |\n|{'---|' * (len(MODELS) + 1)}")
    scores = []
    for name, X, y in tables():
        kept = np.random.default_rng(0).permutation(len(X))[:400]
        scores.append(
            [cross_val_score(model, X[kept], y[kept], cv=FOLDS).mean() for model in MODELS.values()]
        )
        print(f"| {name} | {' | '.join(f'{score:.3f}' for score in scores[-1])} |", flush=True)
    print(f"| mean | {' | '.join(f'{score:.3f}' for score in np.mean(scores, axis=0))} |")


def moved_to_shots() -> None:
    print("\n### Fitted exactly, and then given 1,024 shots\n")
    print("| Model | Exact | With shots | With shots and no second fit |\n|---|---|---|---|")
    for learn in (False, True):
        scores = []
        for _, X, y in tables():
            kept = np.random.default_rng(0).permutation(len(X))[:400]
            for train, test in FOLDS.split(kept):
                model = QSVC(learn=learn, random_state=0).fit(X[kept[train]], y[kept[train]])
                score = partial(model.score, X[kept[test]], y[kept[test]])
                exact = score()
                model.set_params(shots=1024)
                sampled, model.for_shots_ = score(), None
                scores.append([exact, sampled, score()])
        print(f"| `QSVC(learn={learn})` | {' | '.join(f'{mean:.3f}' for mean in np.mean(scores, axis=0))} |")


def speed(n_rows: int = 500) -> None:
    section("Choosing C among five values")
    X, y = synthetic(n_rows, 10)
    for encoder in ("phase", "zz"):
        pipeline = make_pipeline(QuantumKernel(encoder), SVC(kernel="precomputed"))
        ours, _ = timed(partial(QSVC(encoder).fit, X, y))
        theirs, _ = timed(partial(GridSearchCV(pipeline, {"svc__C": GRID}).fit, X, y))
        row(f"`{encoder}`, {n_rows} rows of 10 features", ours, "GridSearchCV on the same kernel", theirs)


if __name__ == "__main__":
    accuracy()
    moved_to_shots()
    if sys.argv[1:] != ["accuracy"]:
        speed()
