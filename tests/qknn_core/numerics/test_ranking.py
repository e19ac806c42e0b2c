import tracemalloc

import numpy as np
import pytest

from qknn_core.interfaces import select_nearest
from qknn_core.numerics.ranking import tie_limit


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


@pytest.mark.parametrize("seed", range(12))
def test_runs_of_nearly_equal_distances_tie_with_their_least(seed):
    rng = np.random.default_rng(seed)
    k, width = rng.choice([1, 4, 20]), rng.choice([20, 300, 9000])
    distances = 1 + rng.integers(rng.choice([1, 8, 200]), size=(12, width)) * 5e-12
    names = rng.permuted(np.tile(np.arange(width), (12, 1)), axis=1)
    for row, name, found in zip(distances, names, select_nearest(distances, k, names).indices, strict=True):
        expected, left = [], np.ones(width, dtype=bool)
        while len(expected) < k:
            tied = left & (row <= tie_limit(row[left].min()))
            expected += sorted(name[tied])
            left &= ~tied
        assert found.tolist() == expected[:k]


def test_a_mass_tie_takes_less_memory_than_its_distances():
    distances = np.ones((100, 20_000))
    tracemalloc.start()
    found = select_nearest(distances, 3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (found.indices == [0, 1, 2]).all() and peak < distances.nbytes / 2
