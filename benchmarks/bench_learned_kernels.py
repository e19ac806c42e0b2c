"""`QSVC(learn=True)` on the sets of qml-benchmarks (Bowles, Ahmed and Schuld 2024), beside its models.

The sets are read from the folder that QKNN_DATA names. Each model is compared on the sets that both have.
"""

from __future__ import annotations

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from bench_defaults import DATA
from qknn_core import QSVC

PARTS = ("X_train", "y_train", "X_test", "y_test")


def accuracy(X_train: np.ndarray, y_train: np.ndarray, X_test: np.ndarray, y_test: np.ndarray) -> float:
    return QSVC(learn=True).fit(X_train, y_train).score(X_test, y_test)


def main() -> None:
    if not (DATA / "qml-benchmarks.npz").is_file():
        print(f"No qml-benchmarks.npz in {DATA}; set QKNN_DATA.")
        return
    arrays, published = (
        np.load(DATA / "qml-benchmarks.npz"),
        pd.read_csv(DATA / "qml-benchmarks-published.csv"),
    )
    names = sorted({key.partition(".")[0] for key in arrays})
    scores = Parallel(-1)(delayed(accuracy)(*(arrays[f"{name}.{part}"] for part in PARTS)) for name in names)
    sets = published["family"] + "-" + published["size"].astype(str)
    both = published.assign(ours=sets.map(dict(zip(names, scores, strict=True)))).dropna()
    print(
        f"\n### qml-benchmarks\n\n`QSVC(learn=True)` averages {np.mean(scores):.4f} on {len(names)} sets.\n"
    )
    print("| Published model | Sets | Its accuracy | qknn's on those |\n|---|---|---|---|")
    for model, own in sorted(both.groupby("model"), key=lambda group: -group[1]["test_accuracy"].mean()):
        print(f"| {model} | {len(own)} | {own['test_accuracy'].mean():.4f} | {own['ours'].mean():.4f} |")


if __name__ == "__main__":
    main()
