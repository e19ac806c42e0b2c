"""Exact fit and predict with the default encoder, beside classical nearest-neighbour libraries."""

from functools import partial

import faiss
import numpy as np
from sklearn.neighbors import KNeighborsClassifier

from harness import peak_megabytes, row, section, synthetic, timed
from qknn_core import QKNNClassifier


def fit_predict(model, train, labels, queries):
    return model.fit(train, labels).predict(queries)


def faiss_flat(train, labels, queries):
    index = faiss.IndexFlatL2(train.shape[1])
    index.add(train.astype(np.float32))
    votes = labels[index.search(queries.astype(np.float32), 5)[1]]
    return np.stack([(votes == label).sum(axis=1) for label in range(3)]).argmax(axis=0)


def compare(n_train, n_queries, features, shape, targets=(None, None)):
    X, y = synthetic(n_train + n_queries, features, shape=shape)
    data = X[:n_train], y[:n_train], X[n_train:]
    work = f"{n_train:,} x {n_queries:,}, {features} features, {shape}"
    ours, _ = timed(partial(fit_predict, QKNNClassifier(), *data))
    row(
        work,
        ours,
        "scikit-learn",
        timed(partial(fit_predict, KNeighborsClassifier(n_jobs=-1), *data))[0],
        targets[0],
    )
    if targets[1]:
        row(work, ours, "FAISS flat", timed(partial(faiss_flat, *data))[0], targets[1])


def compare_ties(n_train, n_queries, columns):
    X = np.random.default_rng(0).integers(2, size=(n_train + n_queries, columns)).astype(float)
    data = X[:n_train], np.arange(n_train) % 3, X[n_train:]
    ours, theirs = (
        timed(partial(fit_predict, model, *data))[0]
        for model in (QKNNClassifier(), KNeighborsClassifier(n_jobs=-1))
    )
    row(f"{n_train:,} x {n_queries:,}, {columns} binary features", ours, "scikit-learn", theirs, 1)


def peak_with_ties(module, model):
    return peak_megabytes(
        f"import numpy as np; from {module} import {model}\n"
        "X = np.random.default_rng(0).integers(2, size=(1_000_000, 2)).astype(float)\n"
        f"{model}().fit(X, np.arange(len(X)) % 3).predict(X[:120])"
    )


def main():
    section("Exact fit + predict, `phase`")
    for features in (4, 8, 30):
        compare(100_000, 10_000, features, "uniform", (2, 1))
    for case in [
        (100_000, 10_000, 12, "skewed"),
        (100_000, 10_000, 30, "clustered"),
        (20_000, 2_000, 100, "uniform"),
    ]:
        compare(*case, (2, 1))
    compare(1_000, 250, 8, "clustered", (2, None))
    compare(1_000_000, 100_000, 4, "uniform", (2, None))
    for case in [(1_000_000, 120, 2), (200_000, 20_000, 2), (50_000, 5_000, 30)]:
        compare_ties(*case)
    print(
        "\nPeak memory of the whole process, 1,000,000 x 120, 2 binary features: "
        f"{peak_with_ties('qknn_core', 'QKNNClassifier'):.0f} MB, and "
        f"{peak_with_ties('sklearn.neighbors', 'KNeighborsClassifier'):.0f} MB for scikit-learn"
    )
    for n_train, features in [(100_000, 30), (1_000_000, 8)]:
        peak = peak_megabytes(
            "from harness import synthetic; from qknn_core import QKNNClassifier\n"
            f"X, y = synthetic({n_train * 11 // 10}, {features})\n"
            f"QKNNClassifier().fit(X[:{n_train}], y[:{n_train}]).predict(X[{n_train}:])"
        )
        print(f"\nPeak memory of the whole process, {n_train:,} rows of {features} features: {peak:.0f} MB")


if __name__ == "__main__":
    main()
