"""The superposed search: Zardini, Blanzieri and Pastorello's iris figures, and accuracy against shots."""

import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_val_score

from qknn_core import QKNNClassifier, load_dataset

SEEDS, TOLERANCE = 100, 0.03
EUCLIDEAN = {"encoder": "amplitude", "distance": "euclidean"}
# Reference data, never results: their accuracies at k = 5 and 1,024 shots, with the class that is left out.
PUBLISHED = [
    ("setosa, versicolor", 2, 0.968),
    ("setosa, virginica", 1, 0.988),
    ("versicolor, virginica", 0, 0.690),
]


def accuracies(X, y, seeds, **options):
    """The mean of five folds, for each seed of the folds and the shots."""
    return np.array(
        [
            cross_val_score(
                QKNNClassifier(random_state=seed, **options),
                X,
                y,
                cv=StratifiedKFold(5, shuffle=True, random_state=seed),
            ).mean()
            for seed in range(seeds)
        ]
    )


def main():
    iris = load_dataset("iris")
    classes = np.unique(iris.y)
    print(f"\n### Iris, superposed Euclidean distances, {SEEDS} seeds\n")
    print("| Classes | Published | Measured | Spread of seeds | Exact | Target |\n|---|---|---|---|---|---|")
    for name, left_out, published in PUBLISHED:
        X, y = (values[iris.y != classes[left_out]] for values in (iris.X, iris.y))
        sampled, exact = (
            accuracies(X, y, SEEDS, search="superposed", shots=s, **EUCLIDEAN) for s in (1024, None)
        )
        verdict = "met" if abs(sampled.mean() - published) <= TOLERANCE else "MISSED"
        print(
            f"| {name} | {published:.3f} | {sampled.mean():.3f} | {sampled.std():.3f} | {exact.mean():.3f} | "
            f"within {TOLERANCE} {verdict} |"
        )

    print("\n### Accuracy against the shots for each query, 10 seeds\n")
    print("| Data set | Distance | 1,024 | 8,192 | 65,536 | Exact |\n|---|---|---|---|---|---|")
    for name in ("iris", "breast_cancer"):
        data = load_dataset(name)
        for distance, options in (("swap_test", {}), ("euclidean", EUCLIDEAN)):
            means = (
                accuracies(data.X, data.y, 10, search="superposed", shots=shots, **options).mean()
                for shots in (2**10, 2**13, 2**16, None)
            )
            print(f"| {name} | `{distance}` | {' | '.join(f'{mean:.3f}' for mean in means)} |")


if __name__ == "__main__":
    main()
