"""Memory and time stay in proportion to the job, or the job is refused."""

import logging
import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse

from qknn_core import QGBkNNClassifier, QKNNClassifier, QuantumKernel, progress, track
from qknn_core.errors import InputError
from support.devices import rows


def peak_bytes(work):
    tracemalloc.start()
    try:
        return work(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_a_vote_among_many_classes_never_holds_every_share():
    X = np.arange(1000.0)[:, None]
    model = QKNNClassifier(1).fit(X.repeat(3, axis=0), np.arange(1000).repeat(3))
    model.predict(np.tile(X, (40, 1)))  # any compiled search is loaded first
    labels, peak = peak_bytes(lambda: model.predict(np.tile(X, (40, 1))))
    assert_array_equal(labels, np.tile(np.arange(1000), 40))
    assert peak < 40_000 * 1000 * 8 / 4


@pytest.mark.parametrize("settings", [{}, {"noise": "depolarizing:p=0.1"}, {"shots": 1}])
def test_a_kernel_takes_little_more_memory_than_its_result(settings):
    matrix, peak = peak_bytes(lambda: QuantumKernel(**settings).fit_transform(rows(4500, 1)[0]))
    assert peak < 1.4 * matrix.nbytes
    assert_allclose(matrix[:, -9:], matrix[-9:].T, rtol=0, atol=1e-14)


def test_weeks_of_simulation_are_refused_with_an_estimate(monkeypatch):
    X, y = rows(1000, 26)
    with track() as usage, pytest.raises(InputError, match=r"about \d+ hours.*fewer features"):
        QKNNClassifier(encoder="zz").fit(X, y)
    monkeypatch.setenv("QKNN_MAX_HOURS", "24")
    with pytest.raises(InputError, match=r"about \d+ days"):
        QKNNClassifier(encoder="zz").fit(X, y).predict(X[:250])
    assert usage.circuits == 0


def test_long_work_shows_its_progress_on_a_terminal_alone(monkeypatch, capsys, caplog):
    caplog.set_level(logging.WARNING, "qknn")
    monkeypatch.setattr(progress, "_QUIET_SECONDS", 0)
    model = QKNNClassifier(shots=2).fit(*rows(2000))
    model.predict(rows(200)[0])
    assert capsys.readouterr().err == ""
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    model.predict(rows(200)[0])
    assert "of 4 blocks of queries done" in capsys.readouterr().err


@pytest.mark.parametrize("model", [QKNNClassifier(), QGBkNNClassifier(random_state=0)])
@pytest.mark.parametrize("form", [sparse.csr_matrix, sparse.coo_array])
def test_sparse_rows_give_the_results_of_dense_ones(model, form):
    X, y = rows(60, 8)
    X[X < 0.6] = 0
    assert_array_equal(model.fit(form(X), y).predict_proba(form(X)), model.fit(X, y).predict_proba(X))


def test_a_sparse_matrix_past_the_limit_is_refused_before_it_is_filled_in():
    with pytest.raises(InputError, match="250,000,000 cells"):
        QKNNClassifier().fit(sparse.csr_array((10**6, 10**4)), np.zeros(10**6))


def test_a_fit_that_fails_leaves_the_earlier_one():
    X, y = rows(20)
    model = QKNNClassifier().fit(X, y)
    expected = model.predict(X)
    with pytest.raises(InputError, match="n_neighbors"):
        model.fit(X[:3, :1], ["a", "b", "c"])
    assert_array_equal(model.predict(X), expected)
