import numpy as np
import pytest
from sklearn.preprocessing import MinMaxScaler

from qknn_core.estimators.scaling import FeatureRange

SIZES = [200, 50_000]


def column(n_rows, *values, fill=0.0):
    """`values` scattered among rows that hold `fill`."""
    rows = np.full(n_rows, fill, dtype=float)
    rows[np.random.default_rng(0).choice(n_rows, len(values), replace=False)] = values
    return rows[:, None]


@pytest.mark.parametrize("n_rows", SIZES)
def test_real_values_are_scaled_plainly(n_rows):
    rng = np.random.default_rng(0)
    X = np.hstack(
        [
            rng.normal(size=(n_rows, 5)),
            rng.exponential(size=(n_rows, 5)),
            rng.poisson(0.05, size=(n_rows, 5)),
            rng.random((n_rows, 5)) * (rng.random((n_rows, 5)) < 0.03),
            rng.normal(size=(n_rows, 1)) + 1000 * (rng.random((n_rows, 1)) < 0.3),
            column(n_rows),
            column(n_rows, 1),
            column(n_rows, 1, 1, 25),
            column(n_rows, 1000, 1001, 1002),
            column(n_rows, 0, 0, fill=1e6),
        ]
    )
    np.testing.assert_allclose(FeatureRange.of(X).scale(X), MinMaxScaler().fit_transform(X), atol=1e-12)


@pytest.mark.parametrize("n_rows", SIZES)
@pytest.mark.parametrize("sentinels", [[1e13], [-9999], [9999, 1e13, 1e13], [-9999, 9999, 1e13]])
def test_a_rare_flag_survives_sentinels(n_rows, sentinels):
    zero, one = FeatureRange.of(column(n_rows, 1, 1, *sentinels)).scale(np.array([[0.0], [1]]))[:, 0]
    assert one - zero >= 2 / 3 - 1e-12


@pytest.mark.parametrize("n_rows", SIZES)
@pytest.mark.parametrize("share", [0.005, 0.3])
@pytest.mark.parametrize("levels", [2, 5, 10**6])
def test_sentinels_are_set_just_beyond_the_other_rows(n_rows, share, levels):
    X = np.random.default_rng(0).integers(levels, size=(n_rows, 1)) / (levels - 1)
    X[: int(share * n_rows)] = -9999
    scaled = FeatureRange.of(X).with_margin(1).scale(np.array([[-1e9], [-9999], [0], [1], [1e9]]))
    np.testing.assert_allclose(scaled[:, 0], [0, 0, 0.2, 1, 2], atol=0.02)
