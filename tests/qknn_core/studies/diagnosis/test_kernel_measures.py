from itertools import permutations

import numpy as np
import pytest
from scipy.linalg import sqrtm
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.neighbors import KNeighborsRegressor
from sklearn.preprocessing import KernelCenterer

from qknn_core import QuantumKernel
from qknn_core.studies.diagnosis.measures import Gram, alignment, complexity, dimension, geometric_difference
from qknn_core.studies.diagnosis.sample import Sample
from qknn_core.studies.diagnosis.scoring import Scorer


def kernels(seed, rows=20):
    X = np.random.default_rng(seed).random((rows, 4))
    return Gram.of(rbf_kernel(X, gamma=2)), Gram.of(QuantumKernel("zz", scaler=None).fit_transform(X))


@pytest.mark.parametrize("seed", range(5))
def test_classical_complexity_is_within_g_squared_of_the_quantum_and_some_labels_reach_that(seed):
    classical, quantum = kernels(seed)
    g, _ = geometric_difference(classical, quantum, ridge=0)

    def ratio(y):
        return complexity(classical, y[:, None], 0)[0] / complexity(quantum, y[:, None], 0)[0]

    assert max(map(ratio, np.random.default_rng(seed).choice([-1.0, 1.0], (50, 20)))) <= g**2
    root = sqrtm(quantum.matrix).real
    hardest = root @ np.linalg.eigh(root @ np.linalg.inv(classical.matrix) @ root)[1][:, -1]
    assert ratio(hardest) == pytest.approx(g**2)


def test_regularised_measures_equal_their_definitions():
    classical, quantum = kernels(0)
    inverse, root = np.linalg.inv(classical.matrix + 0.1 * np.eye(20)), sqrtm(quantum.matrix).real
    middle, y = inverse @ classical.matrix @ inverse, np.resize([1.0, -1.0], 20)
    g, _ = geometric_difference(classical, quantum, 0.1)
    assert g**2 == pytest.approx(np.linalg.norm(root @ middle @ root, 2))
    unfitted = np.mean((y - classical.matrix @ inverse @ y) ** 2)
    assert complexity(classical, y[:, None], 0.1) == pytest.approx((y @ middle @ y, unfitted))


def test_alignment_is_a_cosine_and_chance_is_its_mean_over_shuffles():
    kernel, _ = kernels(0, rows=6)
    y = np.array([1, 1, 1, -1, -1, -1.0])
    centred = KernelCenterer().fit_transform(kernel.matrix)
    found, chance = alignment(kernel, y[:, None])
    assert found == pytest.approx(y @ centred @ y / np.linalg.norm(centred) / 6)
    shuffled = [alignment(kernel, np.array(each)[:, None])[0] for each in set(permutations(y))]
    assert chance == pytest.approx(np.mean(shuffled))


def test_dimension_counts_the_eigenvalues_that_matter():
    assert [dimension(Gram.of(matrix)) for matrix in (np.ones((30, 30)), np.eye(30))] == [1, 29]


def test_held_out_predictions_equal_refits_without_the_row_and_its_copies():
    rng = np.random.default_rng(0)
    X = rng.random((15, 2))[[*range(15), 0, 0, 3]]
    scorer, kernel = Scorer(Sample(X, rng.normal(size=18), True), 1), Gram.of(rbf_kernel(X))
    ridge, vote = scorer.by_ridge(kernel, 0.1), scorer.by_vote(kernel)
    for row, x in enumerate(X):
        others = (x != X).any(axis=1)
        for model, found in ((KernelRidge(0.1, kernel="rbf"), ridge), (KNeighborsRegressor(1), vote)):
            expected = model.fit(X[others], scorer.targets[others]).predict([x])[0]
            if found is ridge or found[row] not in scorer.targets[[0, 3]]:  # copies tie in a vote
                assert found[row] == pytest.approx(expected)
