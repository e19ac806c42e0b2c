# ruff: noqa: F401, F811
import signal

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from qknn_core import QKNNClassifier, QuantumKernel, track
from qknn_core.chips import placed
from qknn_core.circuit import Circuit, Slot, gate
from qknn_core.errors import BackendError, InputError
from qknn_core.interfaces import Placed
from qknn_native import NativeBackend
from support.chips import line_capabilities
from support.cloud import DISTANCES, QUERIES, all_distances, certain_model
from support.devices import counts, rows
from support.services import braket_cloud, ledger

pytest.importorskip("braket")
from braket.devices import LocalSimulator

from qknn_braket import BraketAwsBackend
from support.braket_service import CHIP, TIMED, runs_of

NATIVE = [("prx", "cz"), ("rx", "rz", "cz"), ("gpi2", "zz")]
TANGLE = Circuit(
    4,
    [
        *(gate("ry", qubit, angle=Slot(qubit)) for qubit in range(3)),
        *(gate("cswap", 1, 0, 2), gate("rz", 0, angle=Slot(2)), gate("cx", 0, 1), gate("rx", 0, angle=0.7)),
    ],
    [2, 0, 3],
)
ANGLES = np.array([[0.4, 2.0, -1.1], [np.pi, 0.0, np.pi / 2]])


def from_file(folder, native=NATIVE[0], encoding="utf-8"):
    (path := folder / "line.json").write_text(line_capabilities(native), encoding)
    return BraketAwsBackend(str(path))


@pytest.mark.parametrize("native", NATIVE)
def test_verbatim_circuits_are_right_and_are_rehearsed_as_the_emulator_runs_them(tmp_path, native):
    backend, rng, shots = from_file(tmp_path, native), np.random.default_rng(0), 100_000
    circuit = placed(backend.chip, TANGLE)
    program, inputs = backend._compiled(circuit)
    ours = backend.run(circuit, ANGLES, shots, rng) @ [4, 2, 1]
    for row, exact in enumerate(NativeBackend().run(TANGLE, ANGLES, None, rng)):
        bound = program.make_bound_circuit(
            {s.name: column[row] for s, column in inputs.columns(ANGLES).items()}
        )
        gates = type(program)([step for step in bound.instructions if hasattr(step.operator, "to_matrix")])
        state = np.abs(gates.to_unitary()[:, 0].reshape((2,) * 4)) ** 2
        axes = [sorted(gates.qubits).index(qubit) for qubit in circuit.measured]
        assert_allclose(np.einsum(state, range(4), axes).ravel(), exact, atol=1e-8)
    # Braket's sampler takes no seed, and its emulator puts an error on RZ too.
    theirs = backend._device.emulator.run(bound, shots=2000).result().measurements @ [4, 2, 1]
    found, expected = (np.bincount(each, minlength=8) / len(each) for each in (ours[-1], theirs))
    assert_allclose(found, expected, atol=0.07)


def test_the_emulator_refuses_uncoupled_qubits(tmp_path):
    with pytest.raises(BackendError, match="emulator"):
        from_file(tmp_path).run(
            Placed(4, [gate("cz", 1, 3)], [1]), np.zeros((1, 0)), 10, np.random.default_rng()
        )


def test_a_file_plans_for_nothing_what_the_device_then_bills(tmp_path, braket_cloud):
    X, shots = rows(3, 2)[0], 1000
    fake, real = (
        QuantumKernel(distance="swap_test:mitigate=true", backend=backend, shots=shots, budget="$90").fit(X)
        for backend in (from_file(tmp_path, encoding="utf-16"), f"braket_aws:device={CHIP}")
    )
    plan, exact = fake.plan(X[:2] / 2), QuantumKernel(fake.encoder_).fit(X).transform(X[:2] / 2)
    assert not plan.billable
    with track() as usage:
        assert_allclose(real.transform(X[:2] / 2), exact, atol=6 / np.sqrt(shots))
    tasks = braket_cloud.ledger.jobs
    billed = (sum(len(runs_of(task)) for task in tasks), sum(task["shots"] for task in tasks), len(tasks))
    assert counts(plan) == counts(usage) == billed
    assert plan.dollars == pytest.approx(0.3 * billed[2] + 0.001 * billed[1]) == usage.dollars
    sources = [runs_of(task)[0][0] for task in tasks]
    assert all("verbatim" in s and "$5, $6" not in s and "$6, $5" not in s for s in sources)


@pytest.mark.parametrize("point", ["before a submission", "before its id is recorded", "while polling"])
def test_a_killed_tiled_run_loses_nothing_and_pays_for_nothing_twice(braket_cloud, point):
    cloud = braket_cloud._replace(backend=f"braket_aws:device={CHIP},circuits_per_job=3")
    plan = certain_model(cloud.backend).plan(QUERIES)
    assert plan.shots < 100 * DISTANCES.size and plan.jobs > 2
    (process := cloud.start(killed=point)).join(120)
    assert process.exitcode == -signal.SIGKILL
    assert_array_equal(all_distances(certain_model(cloud.backend)), DISTANCES)
    tasks = cloud.ledger.jobs
    assert (len(tasks), sum(task["shots"] for task in tasks)) == (plan.jobs, plan.shots)


def test_a_simulator_that_wants_every_qubit_measured_runs_the_swap_test(braket_cloud):
    X, shots = np.array([[0.1], [0.8]]), 2000
    kernel = QuantumKernel("phase:span=pi", backend=f"braket_aws:device={TIMED}", shots=shots, budget=10**5)
    found = kernel.set_params(scaler=None).fit(X).transform([[0.2]])
    assert_allclose(found, np.cos(np.pi * (X.T - 0.2) / 2) ** 2, atol=6 / np.sqrt(shots))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "Cannot read"),
        ("", "does not hold"),
        ("[1]", "does not hold"),
        ("{}", "does not hold"),
        (0, "no errors"),
    ],
)
def test_a_file_that_will_not_do_is_named(tmp_path, content, message):
    if content is not None:
        (tmp_path / "chip.json").write_text(LocalSimulator().properties.json() if content == 0 else content)
    with pytest.raises(InputError, match=message):
        QKNNClassifier(1, backend=f"braket_aws:device={tmp_path}/chip.json", shots=10).fit(*rows(4))


@pytest.mark.parametrize("name", ["rigetti", "iqm_garnet", "ionq_forte_enterprise"])
def test_iris_on_the_snapshot_of_a_real_device(data_file, dataset, name):
    backend, iris = (
        BraketAwsBackend(data_file(f"../devices/{name}_device_capabilities.json")),
        dataset("iris"),
    )
    model = QKNNClassifier(distance="bloch", backend=backend, shots=100, random_state=0)
    assert model.fit(iris.X[::2], iris.y[::2]).score(iris.X[1::2], iris.y[1::2]) >= 0.88
