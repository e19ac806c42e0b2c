"""Granular balls beside k-NN and classical balls, with clean and flipped labels. Arguments pick data sets."""

from __future__ import annotations

import os
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.cluster.vq import kmeans2
from scipy.spatial.distance import cdist
from sklearn.metrics import pairwise_distances_argmin
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import MinMaxScaler

from qknn_core import QGBkNNClassifier, load_dataset
from qknn_core.interfaces import Neighbors, Splitter, select_nearest
from qknn_core.registry import resolve

Answer = tuple[np.ndarray, int]  # the predictions, and the comparisons for each

SPLITTERS = ("adaptive", "iterative", "fixed")
COLUMNS = ("5-NN", "15-NN", *(f"`{name}`" for name in SPLITTERS), "Euclidean `adaptive`", "k-means balls")
PURITIES = (0.6, 0.65, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1)
SPLITS = {"breast_cancer": 30, "iris": 30, "wine": 30, "banknote": 30, "fourclass.csv": 30, "magic04.data": 3}


def table(path: Path) -> tuple[np.ndarray, np.ndarray]:
    """A file without a header, whose class is the column with the fewest different values."""
    frame = pd.read_csv(path, header=None)
    classes = frame.pop(frame.nunique().idxmin())
    return frame.to_numpy(), pd.factorize(classes, sort=True)[0]


def flipped(y: np.ndarray, share: float, seed: int) -> np.ndarray:
    """`y` with `share` of its labels changed to a random other class."""
    rng, labels, n_classes = np.random.default_rng(seed), y.copy(), y.max() + 1
    chosen = rng.choice(len(y), round(share * len(y)), replace=False)
    labels[chosen] = (y[chosen] + rng.integers(1, n_classes, len(chosen))) % n_classes
    return labels


def euclidean_adaptive(train: np.ndarray, labels: np.ndarray, test: np.ndarray, seed: int) -> Answer:
    """The splitter `adaptive` with squared Euclidean distances, and so with nothing quantum."""

    def nearest(rows: np.ndarray | slice, centers: np.ndarray, k: int) -> Neighbors:
        return select_nearest(cdist(train[rows], centers, "sqeuclidean"), k)

    centers, members = resolve(Splitter, "adaptive").split(
        train, labels, nearest, np.random.default_rng(seed)
    )[:2]
    used = np.unique(members)
    majority = np.array([np.bincount(labels[members == ball]).argmax() for ball in used])
    return majority[cdist(test, centers[used]).argmin(axis=1)], len(used)


def k_means_balls(train: np.ndarray, labels: np.ndarray, test: np.ndarray) -> list[Answer]:
    """Classical granular balls for each of `PURITIES`: k-means splits a ball, from its classes' means."""
    balls, pending = [], [(np.arange(len(train)), 0.0)]
    while pending:
        rows, purest_parent = pending.pop()
        counts, parts = np.bincount(labels[rows]), []
        if (purity := counts.max() / len(rows)) < 1:
            means = np.array([train[rows[labels[rows] == c]].mean(axis=0) for c in np.flatnonzero(counts)])
            with warnings.catch_warnings(action="ignore"):  # an empty cluster is no ball
                sides = kmeans2(train[rows], means, minit="matrix")[1]
            parts = [rows[sides == side] for side in np.unique(sides)]
        if len(parts) > 1:
            pending += [(part, max(purity, purest_parent)) for part in parts]
        balls.append(
            (train[rows].mean(axis=0), counts.argmax(), purest_parent, purity if len(parts) > 1 else 1)
        )
    centers, majority, parents, purities = map(np.array, zip(*balls, strict=True))
    cuts = [(parents < purity) & (purities >= purity) for purity in PURITIES]
    return [(majority[cut][pairwise_distances_argmin(test, centers[cut])], cut.sum()) for cut in cuts]


def scores(X: np.ndarray, y: np.ndarray, share: float, seed: int) -> list[tuple[float, int]]:
    """The accuracy and the comparisons per query of each of `COLUMNS`, the last at every purity."""
    train, test, labels, truth = train_test_split(X, y, test_size=0.2, stratify=y, random_state=seed)
    labels, scaler = flipped(labels, share, seed), MinMaxScaler(clip=True).fit(train)
    scaled = scaler.transform(train), labels, scaler.transform(test)
    answers = [(KNeighborsClassifier(k).fit(*scaled[:2]).predict(scaled[2]), len(train)) for k in (5, 15)]
    for splitter in SPLITTERS:
        model = QGBkNNClassifier(splitter, random_state=seed).fit(train, labels)
        answers.append((model.predict(test), len(model.centers_)))
    answers += [euclidean_adaptive(*scaled, seed), *k_means_balls(*scaled)]
    return [(np.mean(predicted == truth), comparisons) for predicted, comparisons in answers]


def main() -> None:
    print("\n### Granular balls: mean accuracy / comparisons per query\n")
    print(f"| Data | Splits | Labels flipped | {' | '.join(COLUMNS)} |")
    print("|---" * (3 + len(COLUMNS)) + "|")
    for name in sys.argv[1:] or SPLITS:
        path, splits = Path(os.environ.get("QKNN_DATA", ".")) / name, SPLITS[name]
        if path.suffix and not path.is_file():
            print(f"| {name} | not in QKNN_DATA |")
            continue
        X, y = table(path) if path.suffix else (load_dataset(name).X, load_dataset(name).y)
        for share in (0, 0.2):
            means = np.mean([scores(X, y, share, seed) for seed in range(splits)], axis=0).tolist()
            # The rival gets the purity that does best on the test rows.
            means[-len(PURITIES) :] = [max(means[-len(PURITIES) :])]
            cells = " | ".join(f"{accuracy:.3f} / {count:,.0f}" for accuracy, count in means)
            print(f"| {name} | {splits} | {share:.0%} | {cells} |", flush=True)


if __name__ == "__main__":
    main()
