"""The granular-ball circuit: its sizes, the emulated search beside them, and iris classified as gates.

`bench_minimum.py gates 3` runs the last part alone, on 3 of the 30 test rows.
"""

from __future__ import annotations

import sys
import time
from math import log2

import numpy as np
from sklearn.model_selection import train_test_split

from qknn_core import QGBkNNClassifier, QKNNClassifier, load_dataset, track
from qknn_core.circuit import resources
from qknn_search.minimum import Round

FEATURES, BITS, PRECISION = 2, 2, 3
ENCODER = "angle:bits=6"


def heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n" + "|---" * len(columns) + "|")


def depths() -> None:
    title = f"One Grover iteration: {FEATURES} features of {BITS} bits, precision {PRECISION}"
    heading(title, "N", "M", "log²(MN)", "Serial", "Fan-out")
    for rows, centers in [(1, 2), (1, 8), (1, 32), (16, 4), (64, 8), (256, 16), (1024, 32)]:
        layouts = (Round(rows, centers, FEATURES, BITS, PRECISION, qram) for qram in ("serial", "fanout"))
        sizes = (resources(layout.search(1)) for layout in layouts)
        cells = " | ".join(f"{s.qubits:,} / {s.depth:,} / {s.two_qubit_gates:,}" for s in sizes)
        print(f"| {rows:,} | {centers} | {log2(rows * centers) ** 2:.0f} | {cells} |", flush=True)


def emulated(queries: int = 200) -> None:
    columns = (
        "M",
        "Precision",
        "True nearest found",
        "Oracle calls",
        "Runs",
        "Qubits",
        "Depth",
        "Two-qubit gates",
    )
    heading(f"Emulated search, per row: {queries} random rows of 4 features, {ENCODER}", *columns)
    for centers, precision in [(16, 4), (16, 8), *((m, 12) for m in (16, 64, 256, 1024, 4096)), (4096, 16)]:
        X, rows = np.split(np.random.default_rng(0).random((centers + queries, 4)), [centers])
        model = QKNNClassifier(1, encoder=ENCODER, random_state=0).fit(X, np.zeros(centers))
        every = model.kneighbors(rows, centers)
        model.set_params(search=f"quantum_minimum:precision={precision}")
        with track() as usage:
            found = model.kneighbors(rows).indices
        # Rounding to 6 bits makes ties, and any of the tied centres is a true nearest.
        share = np.mean(every.distances[every.indices == found] - every.distances[:, 0] < 1e-12)
        # Each query's own state was simulated too, which is no run of the search.
        spent = f"{usage.oracle_calls / queries:,.0f} | {usage.circuits / queries - 1:.0f}"
        plan = model.plan(rows[:1])
        size = f"{plan.qubits:,} | {plan.depth:.2g} | {plan.two_qubit_gates:.2g}"
        print(f"| {centers:,} | {precision} | {share:.3f} | {spent} | {size} |", flush=True)


def gates(queries: int = 30) -> None:
    """The balls are fitted exactly. Every test row is then classified by the gates alone."""
    iris = load_dataset("iris")
    train, test, labels, truth = train_test_split(
        iris.X, iris.y, test_size=0.2, stratify=iris.y, random_state=0
    )
    test, truth = test[:queries], truth[:queries]
    columns = "Splitter", "Centres", "Search", "Accuracy", "True nearest found", "Oracle calls", "Seconds"
    heading(f"Iris, {len(test)} test rows: {ENCODER}, precision 8; calls and seconds per row", *columns)
    for splitter in ("fixed:balls=13", "adaptive"):
        model = QGBkNNClassifier(splitter, encoder=ENCODER, random_state=0).fit(train, labels)
        nearest = model.apply(test)
        for mode in ("exact", "emulate", "circuit"):
            model.set_params(
                search="exhaustive" if mode == "exact" else f"quantum_minimum:mode={mode},precision=8"
            )
            start = time.perf_counter()
            with track() as usage:
                found = model.apply(test)
            spent = f"{usage.oracle_calls / len(test):.0f} | {(time.perf_counter() - start) / len(test):.2g}"
            shares = f"{np.mean(model.ball_labels_[found] == truth):.3f} | {np.mean(found == nearest):.3f}"
            print(f"| `{splitter}` | {len(model.centers_)} | {mode} | {shares} | {spent} |", flush=True)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (depths, emulated, gates)}
    for name in sys.argv[1:2] or parts:
        parts[name](*map(int, sys.argv[2:]))
