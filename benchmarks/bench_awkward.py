"""Granular balls on unbalanced classes, and the QNN on wide and many-class tables, beside 5-NN."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits, make_blobs, make_classification
from sklearn.model_selection import StratifiedShuffleSplit, cross_validate
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler

from qknn_core import QGBkNNClassifier, QNNClassifier, read_table

Task = tuple[str, np.ndarray, np.ndarray]
TARGETS = {
    "oil-spill.csv": "column_50",
    "glass.arff": "Type",
    "winequality-red.csv": "quality",
    "sonar.csv": "column_61",
    "ionosphere.csv": "column_35",
    "fourclass.csv": "column_1",
}


def files(*names: str) -> Iterator[Task]:
    for name in names:
        path = Path(os.environ.get("QKNN_DATA", ".")) / name
        if path.is_file():
            table = read_table(path, target=TARGETS[name])
            yield name, np.asarray(table.X, dtype=float), table.y
        else:
            print(f"| {name} | not in QKNN_DATA |")


def unbalanced() -> Iterator[Task]:
    yield (
        "synthetic, 4% rare",
        *make_classification(1000, 10, n_informative=5, weights=[0.96], flip_y=0, random_state=1),
    )
    yield from files("oil-spill.csv", "glass.arff", "winequality-red.csv")


def large() -> Iterator[Task]:
    yield "30 blobs", *make_blobs(600, 8, centers=30, random_state=1)
    yield "3 blobs", *make_blobs(400, 36, centers=3, cluster_std=5, random_state=1)
    rng, y = np.random.default_rng(1), np.arange(400) % 4
    yield "4 noisy binary words", 1.0 * ((rng.random((4, 24)) < 0.5)[y] ^ (rng.random((400, 24)) < 0.15)), y
    yield "digits", *load_digits(return_X_y=True)
    yield from files("sonar.csv", "ionosphere.csv", "fourclass.csv")


def compare(model: object, tasks: Iterator[Task], splits: int, metrics: list[str]) -> None:
    print(f"\n### {type(model).__name__}: {' / '.join(metrics)}, over {splits} splits\n")
    print(f"| Data | Features | Classes | 5-NN | `{type(model).__name__}` |\n|---|---|---|---|---|")
    cv = StratifiedShuffleSplit(splits, test_size=0.2, random_state=0)
    for name, X, y in tasks:
        cells = []
        for rival in (make_pipeline(MinMaxScaler(clip=True), KNeighborsClassifier(5)), model):
            scores = cross_validate(rival, X, y, cv=cv, scoring=metrics)
            cells.append(" / ".join(f"{scores[f'test_{metric}'].mean():.3f}" for metric in metrics))
        print(f"| {name} | {X.shape[1]} | {len(set(y))} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    compare(
        QGBkNNClassifier(random_state=0), unbalanced(), 20, ["accuracy", "balanced_accuracy", "roc_auc_ovr"]
    )
    compare(QNNClassifier(random_state=0), large(), 3, ["accuracy"])
