import numpy as np
import pytest

from qknn_core.interfaces import select_nearest


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("k", [1, 3, 40])
def test_rounding_error_never_reorders_ties(seed, k):
    rng = np.random.default_rng(seed)
    exact = rng.choice([-0.2, 0.01, 0.3, 0.7, 5, np.inf], size=(6, 40))
    found = select_nearest(exact + rng.normal(scale=1e-15, size=exact.shape), k)
    np.testing.assert_array_equal(found.indices, np.argsort(exact, axis=1, kind="stable")[:, :k])
    np.testing.assert_allclose(found.distances, np.sort(exact, axis=1)[:, :k], atol=1e-14)


def test_tiny_distances_are_still_told_apart():
    assert select_nearest(np.array([[4e-20, 1e-20, 0]]), 3).indices.tolist() == [[2, 1, 0]]


def test_ties_go_to_the_lower_given_index():
    assert select_nearest(np.ones((1, 3)), 2, np.array([[9, 4, 6]])).indices.tolist() == [[4, 6]]
