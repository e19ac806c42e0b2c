"""Studies against the scikit-learn scripts that they replace, and the rate of false verdicts."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

from harness import QKNN, row, section, timed

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from support.verdicts import CASES, false_verdicts

IMPORTS = """
import numpy as np
from sklearn import datasets
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import MinMaxScaler
from sklearn.svm import SVC

folds = StratifiedKFold(5, shuffle=True, random_state=0)

def svm_grid(rows, widest):  # qknn skips narrower kernels on these rows
    scale = 1 / MinMaxScaler().fit_transform(rows).var(axis=0).sum()
    return {"C": [1, 10, 100], "gamma": [scale * width for width in 4.0 ** np.arange(-2, widest + 1)]}
"""
IRIS = """
X, y = datasets.load_iris(return_X_y=True)
for model in (KNeighborsClassifier(), GridSearchCV(SVC(), svm_grid(X, 3), cv=3), DummyClassifier()):
    print(cross_val_score(Pipeline([("scale", MinMaxScaler()), ("model", model)]), X, y, cv=folds).mean())
"""
# The arms and baselines of digits.toml, on every core. It draws no figure and plans no device's circuits.
DIGITS = """
from sklearn.decomposition import PCA
from sklearn.ensemble import RandomForestClassifier
from qknn_core import QSVC, QKNNClassifier

X, y = datasets.load_digits(return_X_y=True)
pca = [("scale", MinMaxScaler()), ("pca", PCA(8))]

def measure(model, grid=None, size=None, scaled=False):
    steps = [*pca, *([("again", MinMaxScaler())] if scaled else []), ("model", model)]
    grid = {f"model__{name}": values for name, values in (grid or {}).items()}
    whole = GridSearchCV(Pipeline(steps), grid, cv=3) if grid else Pipeline(steps)
    splits = [(np.random.default_rng(0).permutation(train)[:size], test) for train, test in folds.split(X, y)]
    print(cross_val_score(whole, X, y, cv=splits, n_jobs=-1).mean())

votes = {"n_neighbors": [1, 3, 5, 9], "weights": ["uniform", "distance"]}
svm = svm_grid(Pipeline(pca).fit_transform(X), 2)
for encoder in ("phase", "iqp", "zz"):
    measure(QKNNClassifier(encoder=encoder), votes)
    measure(QSVC(encoder), {"C": [1, 10, 100]})
measure(KNeighborsClassifier(), votes, scaled=True)
measure(KNeighborsClassifier(), {"n_neighbors": [3, 5, 7]}, scaled=True)
measure(SVC(), svm, scaled=True)
measure(RandomForestClassifier())
measure(DummyClassifier())
for size in (100, 200, 400):
    measure(QSVC(), {"encoder__span": [np.pi / 4, np.pi / 2, np.pi], "C": [1, 10, 100]}, size)
    measure(KNeighborsClassifier(), {"n_neighbors": [1, 3, 5, 7, 9, 11, 13, 15, 17]}, size, scaled=True)
    measure(SVC(), svm, size, scaled=True)
"""


def run(*command: str) -> None:
    subprocess.run(command, check=True, capture_output=True)


def once(*command: str) -> float:
    start = time.perf_counter()
    run(*command)
    return time.perf_counter() - start


def speed() -> None:
    section("Studies, from the shell")
    ours, _ = timed(lambda: run(QKNN, "run", "iris"), repeats=3)
    theirs, _ = timed(lambda: run(sys.executable, "-c", IMPORTS + IRIS), repeats=3)
    row("qknn run iris", ours, "a script with the classical models", theirs, 1 / 1.5)
    with tempfile.TemporaryDirectory() as folder:
        ours = once(QKNN, "study", "digits", "-o", folder)
    row("qknn study digits", ours, "GridSearchCV", once(sys.executable, "-c", IMPORTS + DIGITS), 2)


def verdicts(seeds: int = 200, with_svm: int = 60) -> None:
    print("\n### False verdicts of `better`\n\n| Case | Studies | False | Target |\n|---|---|---|---|")
    trials = [(case, seeds, False) for case in CASES] + [(CASES[0], with_svm, True)]
    for case, count, references in trials:
        share = false_verdicts(case, count, references=references) / count
        name = f"{case}, against the SVM too" if references else case
        print(f"| {name} | {count} | {share:.1%} | 5% {'met' if share <= 0.05 else 'MISSED'} |", flush=True)


if __name__ == "__main__":
    speed()
    if sys.argv[1:] != ["speed"]:
        verdicts()
