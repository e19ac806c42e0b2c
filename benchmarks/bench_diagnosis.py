"""Whether a diagnosis is right: its shots beside those of sampled runs, and verdicts on shuffled labels."""

from __future__ import annotations

from collections import Counter

import numpy as np
from sklearn.model_selection import KFold

from qknn_core import QuantumNeighbors, diagnose, load_dataset

CASES = (("iris", "phase"), ("wine", "phase"), ("breast_cancer", "phase"), ("iris", "zz"))
SHUFFLED = (("iris", "zz", "minmax"), ("ad_hoc", "zz", None))
SHUFFLES = 100


def shots_needed(X: np.ndarray, recall: float, **settings: str) -> int:
    """The first of 4, 5, 6, 8 and so on at which sampled runs reach the recall, over five folds."""
    model = QuantumNeighbors(5, random_state=0, **settings)
    folds = []
    for train, test in KFold(5, shuffle=True, random_state=1).split(X):
        fitted = QuantumNeighbors(**model.get_params(deep=False)).fit(X[train])
        folds.append((fitted, X[test], fitted.kneighbors(X[test]).indices))

    def found(shots: int) -> float:
        hits = [
            fitted.set_params(shots=shots).kneighbors(queries).indices[:, :, None] == truth[:, None]
            for fitted, queries, truth in folds
        ]
        return float(np.concatenate(hits).any(axis=2).mean())

    steps = (round(2 ** (step / 3)) for step in range(6, 90))
    return next(shots for shots in steps if found(shots) >= recall)


def main(cases: tuple[tuple[str, str], ...] = CASES, shuffles: int = SHUFFLES) -> None:
    print("\n### Shots a pair for 90% of five neighbours\n")
    print("| Data | Encoder | Test and search | Diagnosed | Needed | Within 3x |\n|---|---|---|---|---|---|")
    for name, encoder in cases:
        table = load_dataset(name)
        ranking = diagnose(table, encoder=encoder).ranking
        for way in ranking.ways:
            needed = shots_needed(
                table.X, ranking.recall, encoder=encoder, distance=way.distance, search=way.search
            )
            verdict = "met" if way.shots and 1 / 3 <= way.shots / needed <= 3 else "MISSED"
            print(
                f"| {name} | {encoder} | {way.distance}, {way.search} | {way.shots} | {needed} | {verdict} |"
            )
    print(f"\n### Verdicts on {shuffles} shuffles of the labels\n")
    for name, encoder, scaler in SHUFFLED:
        table = load_dataset(name)
        labels = (np.random.default_rng(seed).permutation(table.y) for seed in range(shuffles))
        verdicts = Counter(diagnose(table.X, y, encoder=encoder, scaler=scaler).verdict for y in labels)
        print(f"- {name}: {dict(verdicts)}", flush=True)


if __name__ == "__main__":
    main()
