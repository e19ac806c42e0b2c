import numpy as np
import pytest

from qknn_core.errors import InputError
from qknn_core.studies.spec.splits import Protocol


def sample(seed):
    rng = np.random.default_rng(seed)
    groups = rng.integers(rng.integers(30, 200), size=rng.integers(100, 300))
    return rng.integers(4, size=groups.max() + 1)[groups], groups


@pytest.mark.parametrize("seed", range(10))
def test_folds_test_every_row_once_and_never_part_a_group(seed):
    classes, groups = sample(seed)
    splits = list(Protocol(folds=4).splits(classes, groups, seed))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(len(groups)))
    for train, test in splits:
        assert len(train) + len(test) == len(groups)
        assert not set(groups[train]) & set(groups[test])


def test_each_class_is_spread_evenly_however_small():
    classes = np.repeat([0, 1, 2, 3], [101, 47, 3, 1])
    counts = [np.bincount(classes[t], minlength=4) for _, t in Protocol().splits(classes, np.arange(152), 0)]
    assert np.ptp(counts, axis=0).max() == 1
    assert np.ptp(np.sum(counts, axis=1)) == 1


def test_held_out_shares_are_stratified_and_give_every_row_the_same_chance():
    classes, repeats = np.repeat([0, 1, 2], [212, 356, 1]), 2000
    held = np.zeros(569)
    for _, test in Protocol(test_size=0.2, repeats=repeats).splits(classes, np.arange(569), 0):
        assert len(test) == 114
        assert np.count_nonzero(classes[test] == 0) in (42, 43)
        held[test] += 1
    assert np.abs(held / repeats - 0.2).max() < 5 * np.sqrt(0.2 * 0.8 / repeats)


def test_the_seed_fixes_the_splits_and_repeats_differ():
    def tested(seed):
        return [tuple(test) for _, test in Protocol(2, 2).splits(*sample(0), seed)]

    assert tested(1) == tested(1) != tested(2)
    assert len(set(tested(1))) == 4


def test_too_few_different_rows_are_refused():
    with pytest.raises(InputError, match="needs 5 different rows, got 3"):
        Protocol().check(np.array([0, 1, 2] * 10))
