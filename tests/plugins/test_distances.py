import numpy as np
import pytest
from scipy.spatial.distance import cdist

from qknn_core import QKNNClassifier, QuantumKernel, track
from qknn_core.errors import InputError
from qknn_core.interfaces import Backend, Encoder
from qknn_core.registry import resolve
from qknn_native import NativeBackend
from support.matrices import X as PAULI_X
from support.matrices import Y, Z, density_matrix, embedded, kraus_of, through

TRAIN, QUERIES = np.random.default_rng(0).random((2, 6, 3))
QUERIES = QUERIES[:3]
PAIRINGS = [
    *(
        (encoder, distance)
        for encoder in ("phase", "zz")
        for distance in ("swap_test", "swap_test:purity_correction=true", "inversion", "bell_test", "bloch")
    ),
    *(("amplitude", distance) for distance in ("euclidean", "mahalanobis", "polar")),
    ("basis:bits=1", "hamming"),
]


class CircuitsOnly(Backend):
    """Has no capability, so every test circuit is simulated gate by gate."""

    def run(self, circuit, table, shots, rng):
        return NativeBackend(reference=True).run(circuit, table, shots, rng)

    def pack_qubits(self, circuit):
        return 7


def matrix(encoder, distance, train=TRAIN, queries=QUERIES, **options):
    model = QKNNClassifier(
        len(train), encoder=encoder, distance=distance, search="exhaustive", scaler=None, **options
    )
    distances, indices = model.fit(train, np.arange(len(train)) % 2).kneighbors(queries)
    return np.take_along_axis(distances, np.argsort(indices, axis=1), 1)


def states(encoder, rows, kraus=None):
    plugin = resolve(Encoder, encoder)
    found = [density_matrix(plugin.circuit(3), row) for row in plugin.angles(rows)]
    for qubit in range(3 if kraus else 0):
        found = [through(rho, kraus, qubit) for rho in found]
    return np.array(found)


def traces(left, right):
    return np.einsum("aij,bji->ab", left, right).real


@pytest.mark.parametrize("encoder", ["phase", "zz", "ising_xy"])
@pytest.mark.parametrize(
    "channel", ["bit_flip", "phase_flip", "bit_phase_flip", "depolarizing", "amplitude_damping"]
)
@pytest.mark.parametrize("p", [0, 0.2, 1])
def test_noisy_distances_equal_directly_computed_density_matrices(encoder, channel, p):
    a, b = (states(encoder, rows, kraus_of(channel, p)) for rows in (QUERIES, TRAIN))
    paulis = np.array([embedded(pauli, [qubit], 3) for qubit in range(3) for pauli in (PAULI_X, Y, Z)])
    between_vectors = cdist(traces(a, paulis), traces(b, paulis))
    expected = {
        "swap_test": 1 - traces(a, b),
        "swap_test:purity_correction=true": (abs(a[:, None] - b) ** 2).sum(axis=(2, 3)) / 2,
        "inversion": 1 - traces(a, states(encoder, TRAIN)),
        "bell_test": between_vectors**2 / 4,
        "bloch": between_vectors,
    }
    for distance, values in expected.items():
        np.testing.assert_allclose(
            matrix(encoder, distance, noise=f"{channel}:p={p}"), values, atol=1e-10, err_msg=distance
        )


@pytest.mark.parametrize("backend", ["native", CircuitsOnly()])
def test_rival_distances_equal_their_classical_formulas(backend):
    train, queries = np.random.default_rng(1).normal(size=(2, 9, 5))
    angles = np.arccos(1 - cdist(queries, train, "cosine"))
    norms = abs(np.linalg.norm(queries, axis=1)[:, None] - np.linalg.norm(train, axis=1))
    for distance, expected in {
        "euclidean": cdist(queries, train),
        "mahalanobis": cdist(queries, train, "mahalanobis", VI=np.linalg.inv(np.cov(train.T))),
        "polar:weight=0.3": 0.3 * angles + 0.7 * norms,
    }.items():
        np.testing.assert_allclose(
            matrix("amplitude", distance, train, queries, backend=backend), expected, atol=1e-10
        )
    differing = np.bitwise_count(np.rint(7 * QUERIES).astype(int)[:, None] ^ np.rint(7 * TRAIN).astype(int))
    np.testing.assert_allclose(
        matrix("basis:bits=3", "hamming", backend=backend), differing.sum(axis=2), atol=1e-10
    )


def test_mahalanobis_ignores_constant_and_repeated_columns():
    train, queries = (
        np.column_stack([rows, 2 * rows[:, 0], np.full(len(rows), 0.1)]) for rows in (TRAIN, QUERIES)
    )
    np.testing.assert_allclose(
        matrix("amplitude", "mahalanobis", train, queries), matrix("amplitude", "mahalanobis"), atol=1e-9
    )


@pytest.mark.parametrize(("encoder", "distance"), PAIRINGS)
@pytest.mark.parametrize(
    "noise",
    [
        None,
        "amplitude_damping:p=0.2+readout:p=0.05,p1=0.1",
        "depolarizing:p=0.03,placement=gate",
        "depolarizing:p=0.4,frozen=true",
    ],
)
def test_shortcuts_equal_the_real_circuits(encoder, distance, noise):
    options = {"train": TRAIN[:4], "queries": QUERIES[:1], "noise": noise, "random_state": 0}
    expected = matrix(encoder, distance, backend=CircuitsOnly(), **options)
    np.testing.assert_allclose(matrix(encoder, distance, **options), expected, atol=1e-10)


@pytest.mark.parametrize(("encoder", "distance"), PAIRINGS)
def test_drawn_shots_have_the_mean_and_spread_of_real_ones(encoder, distance):
    repeats, options = 400, {"train": TRAIN[:4], "shots": 200}
    if distance in ("bloch", "bell_test", "swap_test:purity_correction=true"):
        options["train"] = TRAIN[:1].repeat(4, axis=0)
    drawn, real = (
        np.vstack(
            [
                matrix(
                    encoder,
                    distance,
                    queries=QUERIES[:1].repeat(repeats // 20, axis=0),
                    backend=backend,
                    random_state=seed,
                    **options,
                )
                for seed in range(20)
            ]
        )
        for backend in ("native", CircuitsOnly())
    )
    # A training row's own readings are drawn only once for each of the 20 fits.
    assert np.all(
        abs(drawn.mean(axis=0) - real.mean(axis=0)) <= 4 * real.std(axis=0) * np.sqrt(2 / 20) + 1e-12
    )
    assert drawn.std(axis=0).mean() == pytest.approx(real.std(axis=0).mean(), rel=0.2, abs=1e-12)


@pytest.mark.parametrize(("encoder", "distance"), PAIRINGS)
def test_mitigation_undoes_readout_error(encoder, distance):
    noise, clean = "readout:p=0.04,p1=0.15", matrix(encoder, distance)
    mitigated = distance + ("," if ":" in distance else ":") + "mitigate=true"
    assert abs(matrix(encoder, distance, noise=noise) - clean).max() > 0.01
    np.testing.assert_allclose(matrix(encoder, mitigated, noise=noise), clean, atol=1e-9)


def test_mitigation_works_from_sampled_calibration():
    shots = 100_000
    found = matrix("phase", "swap_test:mitigate=true", noise="readout:p=0.1", shots=shots, random_state=0)
    np.testing.assert_allclose(found, matrix("phase", "swap_test"), atol=5 / 0.8 / np.sqrt(shots))


def test_readout_without_information_cannot_be_mitigated():
    with pytest.raises(InputError, match="cannot be mitigated"):
        matrix("phase", "swap_test:mitigate=true", noise="readout:p=0.5")


@pytest.mark.parametrize("backend", ["native", CircuitsOnly()])
@pytest.mark.parametrize(
    ("distance", "at_fit", "per_call"),
    [("swap_test", 0, 18), ("inversion", 0, 18), ("bell_test", 6, 21), ("bloch", 18, 9)],
)
def test_training_rows_are_measured_once(backend, distance, at_fit, per_call):
    model = QKNNClassifier(distance=distance, search="exhaustive", backend=backend, shots=10)
    with track() as usage:
        model.fit(TRAIN, [0, 1] * 3)
        assert usage.circuits == at_fit
        model.predict(QUERIES)
        model.predict(QUERIES)
    assert (usage.circuits, usage.shots) == (at_fit + 2 * per_call, 10 * (at_fit + 2 * per_call))


@pytest.mark.parametrize("backend", ["native", CircuitsOnly()])
@pytest.mark.parametrize(
    ("encoder", "distance"),
    [("zz", "swap_test"), ("zz", "inversion"), ("zz", "bell_test"), ("phase", "bloch")],
)
def test_every_overlap_test_gives_the_same_kernel(backend, encoder, distance):
    found = (
        QuantumKernel(encoder, distance=distance, backend=backend, scaler=None).fit(TRAIN).transform(QUERIES)
    )
    np.testing.assert_allclose(found, traces(states(encoder, QUERIES), states(encoder, TRAIN)), atol=1e-10)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (QKNNClassifier(distance="euclidean"), "'euclidean' reads amplitudes.*encoder amplitude.*swap_test"),
        (QKNNClassifier(encoder="amplitude", distance="hamming"), "encoder basis.*euclidean"),
        (QuantumKernel("amplitude", distance="polar"), "does not estimate fidelities"),
    ],
)
def test_plugins_that_do_not_fit_are_refused(model, message):
    with pytest.raises(InputError, match=message):
        getattr(model, "fit_transform", model.fit)(TRAIN, [0, 1] * 3)


def test_a_hadamard_tests_plan_includes_its_code():
    model = QKNNClassifier(encoder="amplitude", distance="euclidean", code="repetition")
    assert model.fit(TRAIN, [0, 1] * 3).plan(QUERIES).qubits == 3 * (2 + 1)


def test_rows_can_be_picked_by_index_after_a_noisy_hadamard_test():
    model = QKNNClassifier(encoder="amplitude", distance="euclidean", noise="phase_flip:p=0.1", scaler=None)
    model.fit(TRAIN, [0, 1] * 3).predict(QUERIES)
    np.testing.assert_array_equal(model.index_.rows[np.array([5, 3])].table, model.index_.rows.table[[5, 3]])
