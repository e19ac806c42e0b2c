import numpy as np
import pytest
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from qknn_core import QSVC, QuantumKernel, plan_of, track
from qknn_core.estimators import kernel
from qknn_core.estimators.resolution import ResolutionWarning
from qknn_core.numerics.pairings import cyclic_pairs, each_pair_once
from support.devices import QueuedDevice, rows, toy

(X, Y), (QUERIES, _) = rows(12, 2), rows(5, 2, seed=1)


@pytest.mark.parametrize("n_rows", [1, 2, 3, 4, 25, 26])
def test_each_pair_is_listed_once(n_rows):
    pairing = each_pair_once(n_rows)
    met = np.zeros((n_rows, n_rows))
    np.add.at(met, (pairing.queries[:, None], np.asarray(pairing)), 1)
    np.testing.assert_array_equal(met + met.T, 1 + np.eye(n_rows))


@pytest.mark.parametrize("distance", ["swap_test", "inversion", "bell_test"])
def test_plan_fit_is_what_a_pipelines_fit_measures(distance):
    model = make_pipeline(QuantumKernel(distance=distance, shots=10), SVC(kernel="precomputed"))
    with track() as usage:
        model.fit(X, Y)
    assert model[0].plan_fit(X).shots == plan_of(lambda: model.fit(X, Y)).shots == usage.shots == 10 * 78
    assert QuantumKernel(distance=distance, shots=10).fit(X).plan(QUERIES).circuits == 5 * 12


def test_a_journalled_whole_cycle_of_pairs_is_reused(monkeypatch):
    model = QuantumKernel(backend=toy(QueuedDevice), shots=20, random_state=0)
    assert model.plan_fit(X).circuits == 2 * 78
    with monkeypatch.context() as patch, track() as before:
        patch.setattr(kernel, "each_pair_once", cyclic_pairs)
        paid_for = model.fit_transform(X)
    with track() as after:
        np.testing.assert_array_equal(model.fit_transform(X), paid_for)
    assert (before.circuits, after.circuits) == (2 * 84, 0)


@pytest.mark.parametrize("settings", [{}, {"shots": 2000}])
def test_depolarizing_mitigation_is_pennylanes_split_channel(settings):
    kernels = pytest.importorskip("pennylane.kernels")
    options = {"encoder": "zz", "noise": "amplitude_damping:p=0.2", "random_state": 0, **settings}
    measured = QuantumKernel(**options).fit_transform(X)
    np.testing.assert_allclose(
        QuantumKernel(mitigation="depolarizing", **options).fit_transform(X),
        kernels.mitigate_depolarizing_noise(measured, 2, "split_channel"),
        atol=1e-12,
    )


@pytest.mark.parametrize("distance", ["swap_test", "inversion", "bell_test", "bloch"])
@pytest.mark.parametrize("fit", ["fit", "fit_transform"])
def test_on_one_qubit_mitigation_undoes_depolarizing_for_queries(distance, fit):
    model = QuantumKernel(distance=distance, noise="depolarizing:p=0.3", mitigation="depolarizing")
    getattr(model, fit)(X[:, :1])
    ideal = QuantumKernel().fit(X[:, :1]).transform(QUERIES[:, :1])
    np.testing.assert_allclose(model.transform(QUERIES[:, :1]), ideal, atol=1e-10)


def test_mitigation_costs_one_pair_for_each_query():
    model = QSVC(shots=1000, mitigation="depolarizing", random_state=0).fit(X, Y)
    with track() as usage:
        model.predict(QUERIES)
    assert usage.circuits == model.plan(QUERIES).circuits == 5 * (len(model.support_) + 1)


def test_a_matrix_of_pure_noise_is_kept_finite_with_a_warning():
    model = QuantumKernel(noise="depolarizing:p=0.75", shots=400, mitigation="depolarizing", random_state=0)
    with pytest.warns(ResolutionWarning, match="no measurable signal"):
        assert np.isfinite(model.fit_transform(X)).all()
