"""Noisy chains: their states against density matrices, and their shots against exact distributions."""

import numpy as np
import pytest
from scipy.stats import chi2

from qknn_core import QKNNClassifier, QuantumKernel, load_dataset, track
from qknn_core.circuit import Channel, Circuit, Slot, gate
from qknn_core.errors import InputError, TooWideError
from qknn_core.interfaces import outcome_probabilities
from qknn_core.numerics.states import BlockStates, reduced_density
from qknn_core.studies.circuits import build_circuit
from qknn_native import density, noisy_chain, plain, sequential
from qknn_native.folding import folded

DAMPED = ["amplitude_damping:p=0.2", "depolarizing:p=0.1"]
CANCER = load_dataset("breast_cancer")


def table_for(circuit, rows):
    """Any angles: as frozen errors they entangle a code's spare qubits, which Pauli errors would not."""
    return np.random.default_rng(0).normal(size=(rows, circuit.n_columns))


@pytest.mark.parametrize(
    ("encoder", "features", "noise", "code"),
    [
        ("ising_xy", 10, "depolarizing:p=0.1", None),
        ("ising_xy:coupling=data", 7, DAMPED, None),
        ("zz:entanglement=linear,reps=3", 6, "bit_flip:p=0.3", None),
        ("iqp:entanglement=linear", 2, ["amplitude_damping:p=0.3", "bit_flip:p=0.2,frozen=true"], None),
        ("ising_xy", 3, DAMPED, "repetition"),
        ("ising_xy", 4, "depolarizing:p=0.3,frozen=true", "repetition:basis=phase"),
        ("ising_xy", 3, "depolarizing:p=0.3,frozen=true,placement=gate", "repetition"),
    ],
)
def test_operators_equal_density_matrices(encoder, features, noise, code):
    circuit = build_circuit(encoder, features, noise=noise, code=code)
    table = table_for(circuit, 2)
    ours = noisy_chain.NoisyChainStates.prepared(noisy_chain.layout(folded(circuit)), table)
    dense = BlockStates(
        [reduced_density(plain.simulate(circuit, table), circuit.measured)], [circuit.measured]
    )
    np.testing.assert_allclose(ours.overlaps(ours), dense.overlaps(dense), rtol=1e-10, atol=1e-14)
    np.testing.assert_allclose(ours.purities(), dense.purities(), rtol=1e-10)
    np.testing.assert_allclose(ours.bloch_vectors(), dense.bloch_vectors(), atol=1e-12)
    np.testing.assert_allclose(ours.neighbor_correlations(), dense.neighbor_correlations(), atol=1e-12)


def test_noise_between_entangling_gates_is_no_such_layout():
    assert noisy_chain.layout(build_circuit("ising_xy", 4, noise="bit_flip:p=0.1,placement=gate")) is None


@pytest.mark.parametrize("distance", ["swap_test:purity_correction=true", "inversion", "bell_test", "bloch"])
@pytest.mark.parametrize(
    ("features", "options"),
    [(7, {"noise": DAMPED}), (3, {"noise": "depolarizing:p=0.3,frozen=true", "code": "repetition"})],
)
def test_every_distance_equals_the_reference(distance, features, options):
    X = np.random.default_rng(0).random((5, features))
    found = [
        QKNNClassifier(3, encoder="ising_xy", distance=distance, backend=backend, random_state=0, **options)
        .fit(X[:3], [0, 1, 0])
        .kneighbors(X[3:])
        for backend in ("native", "native:reference=true")
    ]
    np.testing.assert_allclose(found[0].distances, found[1].distances, atol=1e-10)


def test_a_wide_chain_with_idle_links_matches_the_closed_form_where_overlaps_underflow():
    n, p = 1500, 0.3
    turns = [gate("ry", q, angle=Slot(q)) for q in range(n)]
    links = [gate("rzz", q, q + 1, angle=Slot(q, 0)) for q in range(n - 1)]
    noise = build_circuit("angle", 1, noise=f"depolarizing:p={p}").operations[-1]
    circuit = Circuit(n, [*turns, *links, *(noise.moved([q]) for q in range(n))])
    table = 3 * table_for(circuit, 2)
    states = noisy_chain.NoisyChainStates.prepared(noisy_chain.layout(circuit), table)
    expected = -np.log((1 + (1 - 4 * p / 3) ** 2 * np.cos(table[0] - table[1])) / 2).sum()
    assert np.exp(-expected) == 0
    assert states.faint_separations(states)[0, 1] == pytest.approx(expected, rel=1e-10)


def test_a_code_on_30_features_acts_as_its_logical_error():
    p, X = 0.1, CANCER.X[:6]
    with track() as usage:
        coded = QuantumKernel("ising_xy", noise=f"bit_flip:p={p}", code="repetition").fit(X).transform(X)
    bare = QuantumKernel("ising_xy", noise=f"bit_flip:p={3 * p**2 - 2 * p**3}").fit(X).transform(X)
    np.testing.assert_allclose(coded, bare, rtol=1e-10)
    assert usage.methods == {noisy_chain.NoisyChainStates.method}


@pytest.mark.parametrize("code", ["repetition:n=5", "shor"])
def test_a_code_on_30_features_undoes_rare_frozen_errors(code):
    X, options = CANCER.X[:4], {"noise": "bit_flip:p=0.01,frozen=true", "random_state": 0}
    clean, coded, bare = (
        QuantumKernel("ising_xy", **each).fit(X).transform(X)
        for each in ({}, options | {"code": code}, options)
    )
    np.testing.assert_allclose(coded, clean, atol=1e-10)
    assert abs(bare - clean).max() > 0.1


@pytest.mark.parametrize(
    ("distance", "features", "noise", "code"),
    [
        ("bloch", 6, None, None),
        ("bloch", 5, DAMPED, None),
        ("bloch", 4, "depolarizing:p=0.3,frozen=true", "repetition"),
        ("bloch", 4, "depolarizing:p=0.05,placement=gate", None),
        ("bell_test", 4, None, None),
        ("bell_test", 3, DAMPED, None),
        ("swap_test", 3, "amplitude_damping:p=0.03,placement=gate", None),
    ],
)
def test_shots_follow_the_joint_distribution(distance, features, noise, code):
    circuit = build_circuit("ising_xy", features, distance=distance, noise=noise, code=code)
    table, shots = table_for(circuit, 2), 1000 if distance == "swap_test" else 20_000
    bits = sequential.sample(circuit, table, shots, np.random.default_rng(0))
    exact = outcome_probabilities(plain.simulate(circuit, table), circuit.measured)
    for row, chances in zip(bits, exact, strict=True):
        counts = np.bincount(row @ 2 ** np.arange(row.shape[1])[::-1], minlength=len(chances))
        common = shots * chances > 5
        observed, expected = (np.append(v[common], v[~common].sum()) for v in (counts, shots * chances))
        assert ((observed - expected) ** 2 / expected.clip(1)).sum() < chi2.isf(1e-5, common.sum())


def test_shots_keep_correlations_along_100_qubits():
    flip = Channel.from_kraus("flip", [np.sqrt(0.8) * np.eye(2), np.sqrt(0.2) * np.eye(2)[::-1]], 99)
    cat = Circuit(100, [gate("h", 0), *(gate("cx", q, q + 1) for q in range(99)), flip])
    bits = sequential.sample(cat, np.empty((1, 0)), 4000, np.random.default_rng(0))[0]
    assert (bits[:, :99] == bits[:, :1]).all()
    np.testing.assert_allclose([bits[:, 0].mean(), (bits[:, 0] ^ bits[:, 99]).mean()], [0.5, 0.2], atol=0.032)


@pytest.mark.parametrize("distance", ["bloch", "bell_test"])
@pytest.mark.parametrize(
    "options",
    [{}, {"noise": "depolarizing:p=0.1"}, {"noise": "bit_flip:p=0.2,frozen=true", "code": "repetition"}],
)
def test_shots_on_30_features_approach_the_exact_distances(distance, options):
    X, shots = CANCER.X[[0, 20, 40]], 1000

    def distances(shots):
        model = QKNNClassifier(
            2, encoder="ising_xy:span=pi", distance=distance, search="exhaustive", **options
        )
        return model.set_params(shots=shots, random_state=0).fit(X[:2], [0, 1]).kneighbors(X[2:]).distances

    with track() as usage:
        sampled = distances(shots)
    assert sequential.METHOD in usage.methods
    np.testing.assert_allclose(sampled, distances(None), atol=4 * np.sqrt(2 * 30 / shots))


def test_a_swap_test_with_noisy_gates_is_worked_through_from_one_end():
    narrow, wide = (
        build_circuit("ising_xy", n, distance="swap_test", noise="depolarizing:p=0.02,placement=gate")
        for n in (4, 30)
    )
    assert density.schedule(wide).peak == 14
    table = table_for(narrow, 1)
    expected = reduced_density(plain.simulate(narrow, table), narrow.measured)
    np.testing.assert_allclose(density.simulate(narrow, table), expected, atol=1e-12)


def test_hours_of_noisy_overlaps_are_refused_at_once():
    X = np.random.default_rng(0).random((300, 30))
    model = QKNNClassifier(encoder="zz:entanglement=linear,reps=3", noise="bit_flip:p=0.1").fit(
        X, [0, 1] * 150
    )
    with pytest.raises(InputError, match="would take about"):
        model.predict(X.repeat(50, axis=0))


@pytest.mark.parametrize("noise", ["readout:p=0.1", "readout:p=0.1+bit_flip:p=0.1"])
def test_readout_error_on_a_wide_chain_asks_for_shots(noise):
    model = QKNNClassifier(1, encoder="ising_xy", distance="bloch", noise=noise)
    with pytest.raises(TooWideError, match="needs shots"):
        model.fit(CANCER.X[:2], [0, 1])
    assert (
        model.set_params(shots=200, random_state=0).fit(CANCER.X[:2], [0, 1]).score(CANCER.X[:2], [0, 1]) == 1
    )
