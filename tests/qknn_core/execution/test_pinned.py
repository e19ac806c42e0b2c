"""Seeded outputs, costs and journal keys, which users rely on from one release to the next.

A changed key makes users pay again for stored results. `python THIS_FILE` prints the values of today's code.
"""

import json
import os
import sqlite3
import tempfile
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from qknn_core import QGBkNNClassifier, QKNNClassifier, QNNClassifier, QuantumKernel, track
from support.devices import QueuedDevice, counts, rows, toy

(X, Y), (QUERIES, _) = rows(13, 3), rows(4, 3, seed=1)
PHASE, ZZ = "phase:span=pi", "zz:span=1"
COMPARISONS = [
    (PHASE, "swap_test"),
    (ZZ, "swap_test:purity_correction=true"),
    (PHASE, "inversion"),
    (PHASE, "bell_test"),
    (ZZ, "bell_test"),
    (PHASE, "bloch"),
    (ZZ, "bloch"),
    ("basis:bits=1", "hamming"),
    ("amplitude", "euclidean"),
    ("amplitude", "polar"),
]
SETTINGS = {
    "exact": {},
    "shots": {"shots": 50},
    "channel": {"shots": 50, "noise": "amplitude_damping:p=0.2"},
    "frozen": {"shots": 50, "noise": "depolarizing:p=0.2,frozen=true"},
    "readout": {"shots": 50, "noise": "readout:p=0.05,p1=0.1"},
    "reference": {"shots": 50, "backend": "native:reference=true", "noise": "readout:p=0.05"},
    "queue": {"shots": 50, "backend": "queue"},
}
CASES = {
    f"{encoder} {distance} {name}": (QKNNClassifier, {"encoder": encoder, "distance": distance, **settings})
    for encoder, distance in COMPARISONS
    for name, settings in SETTINGS.items()
}
for name in ("exact", "shots", "queue"):
    CASES |= {
        f"kernel {name}": (QuantumKernel, {"encoder": PHASE, **SETTINGS[name]}),
        f"balls {name}": (QGBkNNClassifier, {"splitter": "iterative", "encoder": PHASE, **SETTINGS[name]}),
    }
CASES |= {
    f"mitigated {distance}": (
        QKNNClassifier,
        {"encoder": PHASE, "distance": f"{distance}:mitigate=true", **SETTINGS["readout"]},
    )
    for distance in ("swap_test", "bloch")
}
CASES["gate noise"] = (QKNNClassifier, {"encoder": PHASE, "noise": "bit_flip:p=0.01,placement=gate"})
CASES["minimum"] = (QKNNClassifier, {"encoder": PHASE, "search": "quantum_minimum", "shots": 9})
CASES["network queue"] = (
    QNNClassifier,
    {"n_layers": 1, "n_qubits": 3, "max_iter": 2, "batch_size": 2, **SETTINGS["queue"]},
)


def observed(name):
    kind, settings = CASES[name]
    if settings.get("backend") == "queue":
        settings = settings | {"backend": toy(QueuedDevice, qubits=7, max_shots=40, circuits_per_job=60)}
    model = kind(scaler=None, random_state=0, **settings)
    with track() as usage:
        if kind is QuantumKernel:
            values = np.vstack([model.fit_transform(X), model.transform(QUERIES)])
        elif kind is QKNNClassifier:
            values = np.hstack(model.fit(X, Y).kneighbors(QUERIES))
        else:
            model.fit(X, Y)
            values = (
                model.loss_history_[:1] if kind is QNNClassifier else np.append(model.labels_, model.centers_)
            )
    keys, journal = [], Path(os.environ["QKNN_HOME"], "jobs.sqlite")
    if journal.exists():
        with closing(sqlite3.connect(journal)) as database:
            keys = sorted({key[:8] for (key,) in database.execute("SELECT batch FROM jobs")})
    checksum = values.ravel() @ np.random.default_rng(0).random(values.size)
    return {"checksum": round(checksum, 9), "spent": list(counts(usage)), "keys": " ".join(keys)}


@pytest.mark.parametrize("name", CASES)
def test_outputs_costs_and_journal_keys_are_those_of_release_0_1(name):
    pinned = json.loads(Path(__file__).with_name("pinned.json").read_text())[name]
    assert observed(name) == pinned | {"checksum": pytest.approx(pinned["checksum"], abs=1e-7)}


if __name__ == "__main__":
    lines = []
    for case in CASES:
        with tempfile.TemporaryDirectory() as os.environ["QKNN_HOME"]:
            lines.append(f"{json.dumps(case)}: {json.dumps(observed(case))}")
    print("{\n" + ",\n".join(lines) + "\n}")
