# ruff: noqa: F401, F811
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.model_selection import train_test_split

from qknn_core import QKNNClassifier, QuantumKernel, track
from qknn_core.circuit import Circuit, Slot, gate
from qknn_core.errors import InputError
from qknn_core.interfaces import Backend
from qknn_core.registry import resolve
from support.cloud import DISTANCES, QUERIES, all_distances, certain_model
from support.services import ibm_cloud, ledger

pytest.importorskip("qiskit_ibm_runtime")
from qiskit_ibm_runtime.fake_provider import FakeManilaV2

from qknn_qiskit import ibm
from support.ibm_service import Service, program_of

MANILA = "ibm:device=fake_manila"


@pytest.mark.parametrize("distance", ["swap_test", "bloch"])
def test_iris_on_a_fake_device_with_its_noise(dataset, distance):
    iris = dataset("iris")
    train, test, y, truth = train_test_split(iris.X, iris.y, test_size=0.2, stratify=iris.y, random_state=0)
    model = QKNNClassifier(distance=distance, search="exhaustive", backend=MANILA, shots=256, random_state=0)
    model.fit(train, y)
    plan = model.plan(test)
    with track() as usage:
        assert model.score(test, truth) >= 0.9
    assert (plan.circuits, plan.shots, plan.jobs) == (usage.circuits, usage.shots, usage.jobs)
    assert plan.qubits <= 5 and not plan.billable
    assert usage.methods == {"circuits run on fake_manila"}


def test_a_fake_device_is_noisy_seeded_and_gives_equal_rows_their_own_shots():
    backend, circuit = (
        resolve(Backend, FakeManilaV2()),
        Circuit(2, [gate("x", 0), gate("ry", 1, angle=Slot(0))]),
    )
    bits, again = (
        backend.run(circuit, np.full((2, 1), np.pi / 2), 5000, np.random.default_rng(0)) for _ in "ab"
    )
    assert_array_equal(bits, again)
    assert 0.9 < bits[..., 0].mean() < 0.995
    first, second = bits[..., 1] - bits[..., 1].mean()
    assert np.abs(np.correlate(first, second, "full")).max() < 6 * 0.25 * np.sqrt(5000)


def test_a_circuit_whose_angles_compile_away_still_answers_every_row():
    circuit = Circuit(1, [gate("x", 0), gate("rz", 0, angle=Slot(0))])
    backend = resolve(Backend, MANILA)
    bits = backend.run(circuit, np.ones((3, 1)), 50, np.random.default_rng(0))
    assert bits.shape == (3, 50, 1) and bits.mean() > 0.8


def test_calibration_reads_the_qubits_that_the_test_is_read_on(ibm_cloud):
    certain_model(ibm_cloud.backend).set_params(distance="hamming:mitigate=true").fit(
        np.eye(4)[:, :2], [0, 0, 1, 1]
    ).predict(QUERIES)

    def read(job):
        circuit = program_of(job).items[0].circuit
        steps = [step for step in circuit.data if step.name == "measure"]
        return {circuit.find_bit(s.clbits[0]).index: circuit.find_bit(s.qubits[0]).index for s in steps}

    reads = [read(job) for job in ibm_cloud.ledger.jobs]
    assert len(reads) == 4 + 3
    assert all(qubits == reads[0] for qubits in reads)


def test_mitigation_removes_a_fake_devices_readout_error():
    rows, shots = np.zeros((1, 4)), 20_000
    plain, mitigated = (
        QuantumKernel(distance=name, backend=MANILA, shots=shots, random_state=0).fit(rows).transform(rows)
        for name in ("inversion", "inversion:mitigate=true")
    )
    assert plain < 0.97
    assert_allclose(mitigated, 1, atol=0.01)


def test_jobs_are_tagged_and_a_template_is_compiled_once(ibm_cloud):
    before = ibm.compile_placed.cache_info().misses
    device = Service(ibm_cloud.ledger).backend("ibm_west")
    model = certain_model(ibm.IBMBackend(device, circuits_per_job=7))
    assert_array_equal(all_distances(model), DISTANCES)
    assert ibm.compile_placed.cache_info().misses == before + 1
    jobs = ibm_cloud.ledger.jobs
    assert [len(program_of(job).items[0].circuit_arguments) for job in jobs] == [7, 5]
    assert {job["tags"][0] for job in jobs} == {"qknn"}
    assert len({job["tags"][1] for job in jobs}) == 2


def test_a_rerun_stays_on_the_device_that_was_least_busy(ibm_cloud):
    (ibm_cloud.ledger.folder / "quietest").write_text("ibm_west")
    certain_model("ibm", random_state=0).predict(QUERIES)
    (ibm_cloud.ledger.folder / "quietest").write_text("ibm_east")
    ibm._connect.cache_clear()
    certain_model("ibm", random_state=0).predict(QUERIES)
    assert [job["backend"] for job in ibm_cloud.ledger.jobs] == ["ibm_west"]


@pytest.mark.parametrize(
    ("backend", "message"),
    [
        ("ibm:device=fake_manilla", "fake_manila"),
        ("ibm:device=ibm_north", "ibm_east"),
        ("ibm:device=3", "name"),
    ],
)
def test_an_unknown_device_is_met_with_the_known_ones(ibm_cloud, backend, message):
    with pytest.raises(InputError, match=message):
        certain_model(backend)
