import os

import numpy as np
import pytest
from joblib import parallel_config
from numpy.testing import assert_allclose

from qknn_core import QKNNClassifier, QuantumKernel, track
from qknn_core.errors import BudgetError
from qknn_native import NativeBackend
from support.devices import counts, rows

REFERENCE = "native:reference=true"


class Signing(NativeBackend):
    def method(self, circuit, shots):
        return f"process {os.getpid()}"


def answered(model, train, queries):
    X, y = rows(train)
    queries = rows(queries, seed=1)[0]
    plan = model.fit(X, y).plan(queries)
    with track() as usage:
        result = model.transform(queries) if isinstance(model, QuantumKernel) else model.kneighbors(queries)
    assert counts(plan) == counts(usage)
    return result, usage


@pytest.mark.parametrize("workers", ["threading", "loky"])
@pytest.mark.parametrize(
    ("model", "train", "queries"),
    [
        (QKNNClassifier(shots=16), 1000, 300),
        (QKNNClassifier(shots=16, backend=REFERENCE, noise="bit_flip:p=0.1,frozen=true"), 100, 25),
        (QKNNClassifier(shots=16, backend=REFERENCE, distance="bloch"), 20, 300),
        (QKNNClassifier(backend=REFERENCE, noise="bit_flip:p=0.3,frozen=true"), 20, 300),
        (QKNNClassifier(encoder="zz"), 50, 31),
        (QuantumKernel(shots=16, backend=REFERENCE), 100, 25),
    ],
)
def test_workers_change_neither_results_nor_what_is_spent(model, train, queries, workers):
    serial, alone = answered(model.set_params(random_state=0, n_jobs=1), train, queries)
    with parallel_config(backend=workers):
        spread, together = answered(model.set_params(n_jobs=2), train, queries)
    # An exact matrix product may round its last digit differently for another number of rows.
    assert_allclose(spread, serial, rtol=0, atol=0 if model.shots else 1e-14)
    assert counts(together)[:2] == counts(alone)[:2]


def test_the_work_really_leaves_this_process_and_is_charged_here():
    model = QKNNClassifier(shots=16, search="exhaustive", backend=Signing(reference=True), n_jobs=2)
    _, usage = answered(model.set_params(budget=100 * 25 * 16), 100, 25)
    assert usage.methods and f"process {os.getpid()}" not in usage.methods
    with pytest.raises(BudgetError, match="40,000 are spent"):
        model.predict([[0, 0]])


def test_tasks_with_equal_rows_draw_their_own_shots():
    kernel = QuantumKernel(shots=1000, backend=REFERENCE, random_state=0).fit(rows(1024)[0])
    first, second = kernel.transform(np.full((2, 2), 0.5))
    assert np.mean(first == second) < 0.5
