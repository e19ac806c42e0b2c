# ruff: noqa: F401, F811
import json
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from qknn_core import QKNNClassifier
from qknn_core.circuit import Circuit, Slot, gate
from qknn_core.errors import BackendError
from qknn_core.execution.remote.journal import journal_path
from support.cloud import DISTANCES, QUERIES, all_distances, certain_model
from support.devices import rows
from support.services import ibm_cloud, ledger

pytest.importorskip("qiskit_ibm_runtime")
from qiskit_aer import AerSimulator

from qknn_qiskit import IBMBackend, ibm
from support.ibm_service import program_of

TANGLE = Circuit(
    3,
    [
        *(gate("ry", qubit, angle=Slot(qubit)) for qubit in range(3)),
        *(
            gate("rzz", 0, 2, angle=Slot(1, -3)),
            gate("cswap", 1, 0, 2),
            gate("rzz", 0, 1, angle=2.5),
            gate("h", 0),
        ),
    ],
    [2, 0],
)
ANGLES = np.array([[0.4, 2.0, -1.1], [2.8, 0.9, 0.3]])


def distribution(bits):
    return np.array([np.bincount(2 * row[:, 0] + row[:, 1], minlength=4) for row in bits]) / bits.shape[1]


def recalibrate(cloud, readout):
    cloud.ledger.hold("readout", json.dumps(readout))
    ibm._connect.cache_clear()


def qubits_read(job):
    circuit = program_of(job).items[0].circuit
    return [circuit.find_bit(step.qubits[0]).index for step in circuit.data if step.name == "measure"]


@pytest.mark.parametrize("device", ["fake_manila", "fake_burlington", "fake_cairo", "fake_fractional"])
def test_a_rehearsal_agrees_with_aers_model_of_the_device(device):
    backend, shots = IBMBackend(device, twirling=True), 40_000  # Aer's readout is even, as twirling makes it
    ours = backend.run(TANGLE, ANGLES, shots, np.random.default_rng(0))
    program, aer = backend._compiled(TANGLE), AerSimulator.from_backend(backend._device, seed_simulator=1)
    assert "rzz" not in program.circuit.count_ops()
    for found, values in zip(distribution(ours), program.values(ANGLES), strict=True):
        theirs = aer.run(program.circuit.assign_parameters(values), shots=shots).result().get_counts()
        # Aer spends part of each gate's error on relaxation.
        assert_allclose(found, [theirs[key] / shots for key in ("00", "10", "01", "11")], atol=0.025)


def test_pieces_too_wide_for_a_rehearsal_go_to_runtimes_simulator(monkeypatch):
    backend, rng = (
        IBMBackend("fake_manila", twirling=True, dynamical_decoupling=True),
        np.random.default_rng(0),
    )
    ours = backend.run(TANGLE, ANGLES, 4040, rng)
    monkeypatch.setattr(ibm, "WIDEST_PIECE", 2)
    theirs = backend.run(TANGLE, ANGLES, 4040, rng)
    assert_allclose(distribution(ours), distribution(theirs), atol=0.05)


@pytest.mark.parametrize("copies", ["auto", 1])
def test_wine_keeps_off_the_flagged_couplers_of_a_large_chip(dataset, copies):
    wine, backend = dataset("wine"), IBMBackend("fake_fez", copies=copies)
    flagged = {pair for pair, entry in backend._device.target["cz"].items() if entry.error == 1}
    sent, run = [], backend.run
    backend.run = lambda circuit, *rest: sent.append(backend.compiled(circuit)) or run(circuit, *rest)
    model = QKNNClassifier(3, backend=backend, shots=256, search="exhaustive", random_state=0)
    assert model.fit(wine.X[::6], wine.y[::6]).score(wine.X[1::12], wine.y[1::12]) >= 0.8
    used = {tuple(each.find_bit(q).index for q in step.qubits) for each in sent for step in each.data}
    assert flagged and not flagged & used
    assert sum(len(qubits) == 1 for qubits in used) >= (39 if copies == 1 else 90)


def test_a_fake_plans_what_the_real_device_does(ibm_cloud):
    (X, y), fields = rows(12, 3), ("circuits", "shots", "jobs", "qubits", "seconds", "dollars", "signal")
    plans = [
        QKNNClassifier(backend=f"ibm:device={name}", shots=100).fit(X, y).plan(X)
        for name in ("fake_manila", "ibm_east")
    ]
    assert [getattr(plans[0], field) for field in fields] == [getattr(plans[1], field) for field in fields]


def tiled_model(backend, distance="bloch:mitigate=true"):
    return QKNNClassifier(1, distance=distance, backend=backend, shots=100, budget=10**6, random_state=0)


@pytest.mark.parametrize("options", ["", ",copies=1"])
@pytest.mark.parametrize("stuck", [0, 1, 2])
def test_a_resumed_run_keeps_its_qubits_though_others_are_better_now(ibm_cloud, options, stuck):
    backend, (X, y) = ibm_cloud.backend + options + ",timeout=0", rows(8, 1)
    planned = tiled_model(backend).plan_fit(X, y)
    ibm_cloud.ledger.set_state(stuck, "queued")
    with pytest.raises(BackendError, match="timeout"):
        tiled_model(backend).fit(X, y)
    ibm_cloud.ledger.set_state(stuck, "done")
    first = qubits_read(ibm_cloud.ledger.job(0))
    recalibrate(ibm_cloud, {first[0]: 0.3, 2: 0.001})
    tiled_model(backend).fit(X, y)
    assert [sorted(qubits_read(job)) for job in ibm_cloud.ledger.jobs] == [sorted(first)] * planned.jobs
    tiled_model(backend).set_params(random_state=1).fit(X, y)
    assert first[0] not in qubits_read(ibm_cloud.ledger.jobs[-1])


def test_a_resumed_run_sends_nothing_to_a_qubit_that_has_broken_but_replays_what_it_has(ibm_cloud):
    X, y = rows(8, 1)
    tiled_model(ibm_cloud.backend, "bloch").fit(X[:4], y[:4])
    ibm_cloud.ledger.set_state(len(ibm_cloud.ledger.jobs), "failed")
    with pytest.raises(BackendError, match="fridge"):
        tiled_model(ibm_cloud.backend, "bloch").fit(X, y)
    before = len(ibm_cloud.ledger.jobs)
    recalibrate(ibm_cloud, {4: 1})
    tiled_model(ibm_cloud.backend, "bloch").fit(X[:4], y[:4])
    with pytest.raises(BackendError, match=r"now reported broken \(4\)"):
        tiled_model(ibm_cloud.backend, "bloch").fit(X, y)
    assert len(ibm_cloud.ledger.jobs) == before


def test_one_copy_has_the_journal_keys_of_release_0_1(ibm_cloud):
    X, y = rows(6, 2)
    model = QKNNClassifier(1, encoder="phase:span=pi", scaler=None, search="exhaustive", random_state=0)
    model.set_params(backend="ibm:device=ibm_east,copies=1", shots=50, budget=10**5).fit(X, y).predict(X[:2])
    model.set_params(distance="bloch").fit(X, y)
    with closing(sqlite3.connect(journal_path())) as journal:
        assert sorted(key[:8] for (key,) in journal.execute("SELECT batch FROM jobs")) == [
            "1259a573",
            "649cb70b",
        ]


def test_twirled_shots_are_billed_as_planned_and_kept_apart_in_the_journal(ibm_cloud):
    options = ",twirling=true,dynamical_decoupling=true,optimization_level=1,timeout=0"
    certain_model("ibm:device=ibm_east", random_state=0, shots=104).predict(QUERIES)
    model = certain_model("ibm:device=ibm_east" + options, random_state=0, shots=100)
    plan = model.plan(QUERIES)
    ibm_cloud.ledger.set_state(1, "queued")
    with pytest.raises(BackendError, match="timeout"):
        model.predict(QUERIES)
    program = program_of(ibm_cloud.ledger.job(1))
    assert plan.shots == program.shots * np.prod(program.items[0].shape) == 12 * 104
    assert program.items[0].shape[0] >= 8 and "delay" in program.items[0].circuit.count_ops()


def test_each_round_is_one_batch_that_is_then_closed(ibm_cloud):
    model = certain_model(ibm_cloud.backend + ",batch=true")
    assert_array_equal(all_distances(model), DISTANCES)
    assert [job["batch"] for job in ibm_cloud.ledger.jobs] == ["batch1"] * 3
    assert ibm_cloud.ledger.holds("batches") == "()"
