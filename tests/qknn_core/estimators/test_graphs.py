import numpy as np
import pytest
from sklearn.cluster import DBSCAN, SpectralClustering
from sklearn.datasets import make_moons
from sklearn.manifold import Isomap
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsTransformer, LocalOutlierFactor, NearestNeighbors
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks

from qknn_core import QKNNClassifier, QuantumKernel, QuantumNeighbors, track
from qknn_core.errors import InputError

RNG = np.random.default_rng(0)
TRAIN, QUERIES = RNG.random((40, 3)), RNG.random((9, 3))
MOONS, SIDES = make_moons(200, noise=0.04, random_state=0)
ENCODING = {"encoder": "zz:span=0.4", "scaler": None}
SAMPLED = {"shots": 4000, "random_state": 0}
# Mitigation is what makes estimates negative.
SETTINGS = [{}, SAMPLED, {"distance": "swap_test:mitigate=true", "noise": "readout:p=0.002", **SAMPLED}]


@parametrize_with_checks([QuantumNeighbors(), QuantumNeighbors(radius=0.5, mode="connectivity")])
def test_scikit_learn_checks(estimator, check):
    check(estimator)


def trace_distances(queries):
    fidelities = QuantumKernel(**ENCODING).fit(TRAIN).transform(queries)
    return np.sqrt((1 - fidelities).round(13))


def assert_same_graph(ours, theirs):
    np.testing.assert_array_equal(ours.indptr, theirs.indptr)
    np.testing.assert_array_equal(ours.indices, theirs.indices)
    np.testing.assert_allclose(ours.data, theirs.data, atol=1e-9)


@pytest.mark.parametrize("mode", ["distance", "connectivity"])
def test_graphs_are_scikit_learns_on_trace_distances(mode):
    ours, among, across = QuantumNeighbors(4, mode=mode, **ENCODING), *map(trace_distances, (TRAIN, QUERIES))
    theirs = KNeighborsTransformer(n_neighbors=4, mode=mode, metric="precomputed")
    assert_same_graph(ours.fit_transform(TRAIN), theirs.fit_transform(among))
    assert_same_graph(ours.transform(QUERIES), theirs.transform(across))
    assert_same_graph(ours.kneighbors_graph(mode=mode), theirs.kneighbors_graph(mode=mode))


@pytest.mark.parametrize("queries", [None, QUERIES])
def test_radius_neighbors_are_scikit_learns(queries):
    theirs = NearestNeighbors(metric="precomputed").fit(trace_distances(TRAIN))
    given = None if queries is None else trace_distances(queries)
    expected = theirs.radius_neighbors(given, 0.6, sort_results=True)
    found = QuantumNeighbors(**ENCODING).fit(TRAIN).radius_neighbors(queries, 0.6)
    assert 0 < sum(map(len, expected[1])) < len(expected[1]) * 20
    for ours, wanted in zip(found, expected, strict=True):
        assert list(map(len, ours)) == list(map(len, wanted))
        np.testing.assert_allclose(np.concatenate(ours), np.concatenate(wanted), atol=1e-9)


@pytest.mark.parametrize("distance", ["swap_test", "inversion", "bell_test", "bloch"])
def test_distances_obey_the_triangle_inequality(distance):
    lengths = QuantumNeighbors(radius=np.inf, encoder="zz", distance=distance).fit_transform(TRAIN).toarray()
    assert (lengths[:, None] <= lengths[:, :, None] + lengths + 1e-9).all()


@pytest.mark.parametrize("n_rows", [1, 2, 39, 40])
def test_a_sampled_radius_graph_is_symmetric_and_measures_each_pair_once(n_rows):
    model = QuantumNeighbors(radius=np.inf, shots=50, random_state=0)
    with track() as usage:
        graph = model.fit_transform(TRAIN[:n_rows])
    assert graph.nnz == n_rows**2 and (graph != graph.T).nnz == 0 and not graph.diagonal().any()
    assert usage.circuits == model.plan_fit(TRAIN[:n_rows]).circuits == n_rows * (n_rows + 1) // 2


@pytest.mark.filterwarnings("ignore:Graph is not fully connected")
@pytest.mark.parametrize("settings", SETTINGS)
def test_clustering_finds_two_moons(settings):
    dense = make_pipeline(QuantumNeighbors(radius=0.14, **settings), DBSCAN(0.14, metric="precomputed"))
    spectral = make_pipeline(
        QuantumNeighbors(20, **settings),
        SpectralClustering(2, affinity="precomputed_nearest_neighbors", n_neighbors=16, random_state=0),
    )
    assert adjusted_rand_score(SIDES, dense.fit_predict(MOONS)) == 1
    assert adjusted_rand_score(SIDES, spectral.fit_predict(MOONS)) > 0.9


@pytest.mark.parametrize("settings", SETTINGS)
def test_the_outlier_has_the_greatest_factor_even_among_rows_that_shots_cannot_part(settings):
    rows = np.vstack([MOONS, MOONS[:1] + 1e-3 * np.random.default_rng(0).normal(size=(3, 2)), [[2, 1.2]]])
    factors = LocalOutlierFactor(10, metric="precomputed")
    make_pipeline(QuantumNeighbors(10, **settings), factors).fit(rows)
    assert factors.negative_outlier_factor_.argmin() == len(rows) - 1


@pytest.mark.parametrize("settings", SETTINGS)
def test_isomap_unrolls_an_arc_in_proportion_to_its_length(settings):
    along = np.sort(np.random.default_rng(0).random(120)) ** 2 * 1.5 * np.pi
    arc = np.column_stack([np.cos(along), np.sin(along)])
    isomap = Isomap(n_neighbors=12, n_components=1, metric="precomputed")
    line = make_pipeline(QuantumNeighbors(12, **settings), isomap).fit_transform(arc)[:, 0]
    assert abs(np.corrcoef(line, along)[0, 1]) > 0.998


def test_a_classifiers_graph_has_no_negative_distance():
    model = QKNNClassifier(**SETTINGS[2] | {"noise": "readout:p=0.1"}).fit(MOONS, SIDES)
    distances, graph = model.kneighbors(MOONS)[0], model.kneighbors_graph(MOONS, mode="distance")
    assert distances.min() < 0
    np.testing.assert_array_equal(graph.data, distances.clip(0).ravel())


@pytest.mark.parametrize("radius", [None, -1, np.nan, "far"])
def test_a_radius_must_be_a_length(radius):
    with pytest.raises(InputError, match="radius must be"):
        QuantumNeighbors().fit(TRAIN).radius_neighbors(QUERIES, radius)
