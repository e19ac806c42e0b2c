"""Accuracy with default settings beside scikit-learn on min-max scaled rows, by 5-fold cross-validation.

Text columns are given to every model as plain one-hot arrays. Tables are read from the folder that QKNN_DATA
names, and skipped where absent.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer, load_digits, load_iris
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

from qknn_core import QKNNClassifier, QuantumKernel, read_table
from qknn_core.tables import Table

DATA = Path(os.environ.get("QKNN_DATA") or Path(__file__).parents[2] / "shared" / "data")
FILES = {
    "sonar": ("sonar.csv", "column_61"),
    "ionosphere": ("ionosphere.csv", "column_35"),
    "german": ("german.csv", "column_21"),
    "oil-spill": ("oil-spill.csv", "column_50"),
    "vote": ("vote.arff", "Class"),
    "soybean": ("soybean.arff", "class"),
    "banknote": ("data_banknote_authentication.txt", "column_5"),
}
BUNDLED = {"digits": load_digits, "breast cancer": load_breast_cancer, "iris": load_iris}
MODELS = {
    "5-NN": make_pipeline(MinMaxScaler(), KNeighborsClassifier()),
    "qknn, exact": QKNNClassifier(),
    "qknn, 1,024 shots": QKNNClassifier(shots=1024, random_state=0),
    "RBF SVC": make_pipeline(MinMaxScaler(), SVC()),
    "`QuantumKernel` + SVC": make_pipeline(QuantumKernel(), SVC(kernel="precomputed")),
}


def numeric(table: Table) -> np.ndarray:
    columns = pd.get_dummies(pd.DataFrame(table.X)).astype(float)
    return columns.fillna(columns.median()).to_numpy()


def tables() -> Iterator[tuple[str, np.ndarray, np.ndarray]]:
    for name, (file, target) in FILES.items():
        if (DATA / file).is_file():
            table = read_table(DATA / file, target)
            yield name, numeric(table), table.y
    for name, load in BUNDLED.items():
        yield name, *load(return_X_y=True)


def main() -> None:
    print(f"\n### Accuracy with defaults\n\n| Table | {' | '.join(MODELS)} |\n|{'---|' * (len(MODELS) + 1)}")
    folds, scores = StratifiedKFold(shuffle=True, random_state=0), []
    for name, X, y in tables():
        scores.append([cross_val_score(model, X, y, cv=folds).mean() for model in MODELS.values()])
        print(f"| {name} | {' | '.join(f'{score:.3f}' for score in scores[-1])} |", flush=True)
    print(f"| mean | {' | '.join(f'{score:.4f}' for score in np.mean(scores, axis=0))} |")


if __name__ == "__main__":
    main()
