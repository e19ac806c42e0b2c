"""`learn=True` on tables, beside scikit-learn's k-NN and NCA, by 5-fold cross-validation.

Every model gets the same arrays: text as one-hot columns, gaps as medians, and at most 2,000 random rows.
Tables are read from the folder that QKNN_DATA names. Times are those of all five fits.
"""

from __future__ import annotations

import sys
import warnings

import numpy as np
from sklearn.model_selection import StratifiedKFold, cross_validate
from sklearn.neighbors import KNeighborsClassifier, NeighborhoodComponentsAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from bench_defaults import DATA, FILES, numeric
from harness import row, section
from qknn_core import QKNNClassifier, read_table

TABLES = FILES | {
    "red wine": ("winequality-red.csv", "quality"),
    "breast cancer": ("data.csv", "diagnosis"),
    "breast cytology": ("breast-cancer-wisconsin.data", "column_11"),
    "iris": ("Iris.csv", "Species"),
    "penguins": ("penguins.csv", "species"),
    "magic": ("magic04.data", "column_11"),
    "glass": ("glass.arff", "Type"),
    "fourclass": ("fourclass.csv", "column_1"),
}
SEED = int(sys.argv[1]) if len(sys.argv) > 1 else 0  # of the folds
SCALERS = {"min-max": MinMaxScaler(), "standard": StandardScaler()}
NCA = NeighborhoodComponentsAnalysis(random_state=0)
MODELS = {
    **{f"5-NN, {name}": make_pipeline(scaler, KNeighborsClassifier()) for name, scaler in SCALERS.items()},
    **{
        f"NCA, {name}": make_pipeline(scaler, NCA, KNeighborsClassifier()) for name, scaler in SCALERS.items()
    },
    "qknn, not learned": QKNNClassifier(15, weights="fidelity"),
    "qknn, learned": QKNNClassifier(15, weights="fidelity", learn=True),
}


def main() -> None:
    warnings.filterwarnings("ignore", "The least populated class")
    print(f"\n### Learned metrics\n\n| Table | {' | '.join(MODELS)} |\n|{'---|' * (len(MODELS) + 1)}")
    folds, scores, seconds = StratifiedKFold(shuffle=True, random_state=SEED), [], {}
    for name, (file, target) in TABLES.items():
        if not (DATA / file).is_file():
            continue
        table = read_table(DATA / file, target)
        kept = np.random.default_rng(0).permutation(len(table.y))[:2000]
        X, y = numeric(table)[kept], table.y[kept]
        runs = {label: cross_validate(model, X, y, cv=folds) for label, model in MODELS.items()}
        scores.append([run["test_score"].mean() for run in runs.values()])
        times = {label: run["fit_time"].sum() for label, run in runs.items()}
        seconds[name] = times["qknn, learned"], min(times[f"NCA, {scaler}"] for scaler in SCALERS)
        print(f"| {name} | {' | '.join(f'{score:.3f}' for score in scores[-1])} |", flush=True)
    if not scores:
        print(f"No tables in {DATA}; set QKNN_DATA.")
        return
    means = np.mean(scores, axis=0)
    lead = 100 * (means[-1] - means[:4].max())
    print(f"| mean | {' | '.join(f'{mean:.4f}' for mean in means)} |")
    print(f"\n{lead:.1f} points above the best peer; 1.5 {'met' if lead >= 1.5 else 'MISSED'}.")
    section("Fitting a learned metric")
    for name, (ours, theirs) in (seconds | {"all tables": np.sum(list(seconds.values()), axis=0)}).items():
        row(name, ours, "NCA, with its quicker scaler", theirs, 2)


if __name__ == "__main__":
    main()
