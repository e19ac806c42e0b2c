"""Tiling, mitigation and the signal, on a made-up chip."""

from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

from qknn_core import QKNNClassifier, QNNClassifier, QuantumKernel, track
from qknn_core.errors import InputError
from qknn_core.interfaces import distance as distances
from support.chips import ToyChip, grid
from support.devices import counts, rows

(X, Y), (QUERIES, _) = rows(7, 3), rows(5, 3, seed=1)
PHASE, ZZ = "phase:span=2", "zz:span=1"
COMPARISONS = [
    (PHASE, "swap_test"),
    (PHASE, "inversion"),
    (PHASE, "inversion:tolerance=1"),
    (PHASE, "bell_test"),
    (PHASE, "bloch"),
    (ZZ, "inversion"),
    ("basis:bits=1", "hamming"),
    ("amplitude", "polar"),
]


def uneven(qubit):
    return 0.1 + 0.01 * (qubit % 5), 0.2 - 0.02 * (qubit % 4)


def all_distances(encoder, distance, **settings):
    model = QKNNClassifier(
        7, encoder=encoder, distance=distance, search="exhaustive", scaler=None, **settings
    )
    found, indices = model.set_params(random_state=0).fit(X, Y).kneighbors(QUERIES)
    return np.take_along_axis(found, np.argsort(indices, axis=1), 1)


@pytest.mark.parametrize("copies", ["auto", 1])
@pytest.mark.parametrize(("encoder", "distance"), COMPARISONS)
def test_every_distance_is_right_on_uneven_readout_once_mitigated(encoder, distance, copies):
    shots, mitigated = 16_000, f"{distance}{',' if ':' in distance else ':'}mitigate=true"
    backend = ToyChip(errors=grid(4, 5, uneven), copies=copies)
    exact, limit = all_distances(encoder, distance), 8 / np.sqrt(shots)
    assert_allclose(all_distances(encoder, mitigated, backend=backend, shots=shots), exact, atol=limit)
    assert np.abs(all_distances(encoder, distance, backend=backend, shots=shots) - exact).max() > limit


@pytest.mark.parametrize("n_queries", [1, 5, 23])
def test_no_place_favours_one_candidate_of_a_query(n_queries, monkeypatch):
    monkeypatch.setattr(distances, "_ANGLES_PER_TABLE", 50)  # so tables begin in the middle of a query
    shots, backend = 20_000, ToyChip(errors=grid(2, 5, lambda qubit: (0.1 + qubit / 50,) * 2))
    kernel = QuantumKernel(distance="inversion", backend=backend, shots=shots, scaler=None, random_state=0)
    fidelities = kernel.fit(np.zeros((9, 1))).transform(np.zeros((n_queries, 1)))
    assert np.ptp(fidelities, axis=1).max() < 6 * 0.45 / np.sqrt(shots)
    assert len({qubit for circuit, _, _ in backend.sent for qubit in circuit.measured}) >= 8


def test_a_row_measured_alone_shares_its_shots_among_places():
    shots, backend = 40_000, ToyChip(errors=grid(2, 5, lambda qubit: (0.1 + qubit / 50,) * 2))
    model = QKNNClassifier(1, distance="bloch", backend=backend, shots=shots, scaler=None, random_state=0)
    readings = model.fit(np.zeros((8, 1)), [0, 1] * 4).index_.rows.readings
    assert np.ptp(readings, axis=0).max() < 6 / np.sqrt(shots)


@pytest.mark.parametrize(("copies", "circuits"), [("auto", 12), (2, 30), (1, 60)])
def test_copies_divide_the_cost_and_the_plan_is_what_is_sent(copies, circuits):
    backend, (train, y) = ToyChip(errors=grid(3, 5), copies=copies), rows(20, 3)
    model = QKNNClassifier(distance="bloch", backend=backend, shots=50)
    plan = model.plan_fit(train, y)
    with track() as usage:
        model.fit(train, y)
    ((_, table, shots),) = backend.sent
    assert (
        counts(plan) == counts(usage) == (len(table), len(table) * shots, 1) == (circuits, 50 * circuits, 1)
    )


def test_one_copy_of_a_row_that_needs_broken_qubits_is_run_in_pieces():
    backend = ToyChip(errors=grid(1, 3, lambda qubit: (qubit == 1,) * 2), copies=1)
    found = all_distances(PHASE, "inversion", backend=backend, shots=4000)
    assert_allclose(found, all_distances(PHASE, "inversion"), atol=3 / np.sqrt(4000))


@pytest.mark.parametrize("backend", ["native", ToyChip(errors=grid(2, 3, uneven))])
def test_the_network_can_be_mitigated(backend):
    trained = QNNClassifier(1, scale=2, max_iter=5, random_state=0).fit(X, Y)
    exact, noise = trained.predict_proba(QUERIES), "readout:p=0.1" if backend == "native" else None
    model = QNNClassifier(1, scale=2, max_iter=1, backend=backend, noise=noise, shots=500, mitigate=True).fit(
        X, Y
    )
    vars(model).update(
        {name: getattr(trained, name) for name in ("weights_", "readout_", "intercept_")}, seed_=0
    )
    errors = [
        np.abs(model.set_params(shots=100_000, mitigate=mitigate).predict_proba(QUERIES) - exact).max()
        for mitigate in (True, False)
    ]
    assert errors[0] < errors[1] / 3


@pytest.mark.parametrize(
    ("shots", "noise"), [(None, None), (None, "readout:p=0.1"), (40_000, "readout:p=0.1")]
)
def test_tolerance_counts_the_outcomes_with_few_ones(shots, noise):
    stays = np.cos(2 * (QUERIES[:, None] - X) / 2) ** 2
    few = [bits for bits in product((0, 1), repeat=3) if sum(bits) <= 1]
    expected = sum(np.prod(np.where(bits, 1 - stays, stays), axis=2) for bits in few)
    found = all_distances(PHASE, f"inversion:tolerance=1,mitigate={bool(noise)}", shots=shots, noise=noise)
    assert_allclose(1 - found, expected, atol=4 / np.sqrt(shots) if shots else 1e-10)


@pytest.mark.parametrize("tolerance", [-1, 3])
def test_a_tolerance_that_counts_nothing_or_everything_is_refused(tolerance):
    with pytest.raises(InputError, match="tolerance"):
        all_distances(PHASE, f"inversion:tolerance={tolerance}")


def noisy_model(**options):
    backend = ToyChip(errors=grid(4, 6, lambda _: (0.02, 0.02), lambda _: 0.04), billable=True, **options)
    return QKNNClassifier(backend=backend, shots=64, budget=10**6).fit(*rows(12, 6)), rows(3, 6)[0]


def test_the_plan_shows_the_signal_and_noise_is_not_paid_for():
    model, queries = noisy_model()
    plan = model.plan(queries)
    assert plan.signal == pytest.approx((0.96**8 * 0.98) ** 6)
    assert "Expected signal: 0.12" in str(plan)
    with pytest.raises(InputError, match=rf"distance 'inversion'.*shots={plan.shots_needed} or more.*insist"):
        model.predict(queries)
    assert not model.backend.sent
    model.set_params(shots=plan.shots_needed).predict(queries)
    assert model.backend.sent


def test_a_user_may_insist():
    model, queries = noisy_model(insist=True)
    assert len(model.predict(queries)) == 3
