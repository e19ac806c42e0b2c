"""Each generated data set has the structure that its paper describes."""

from math import pi

import numpy as np
import pytest
from sklearn.model_selection import cross_val_score
from sklearn.neighbors import KNeighborsClassifier

from qknn_core import QKNNClassifier, load_dataset
from qknn_core.circuit import Circuit, Slot, gate
from qknn_core.studies.quantum_data import COSET_EDGES
from qknn_native import NativeBackend

SHAPES = {
    "digits": (1797, 64),
    "ad_hoc": (200, 2),
    "cosets": (200, 14),
    "ising_phases": (200, 64),
    "entanglement": (1000, 4),
}


@pytest.mark.parametrize("name", SHAPES)
def test_a_data_set_is_balanced_and_the_same_every_time(name):
    table = load_dataset(name)
    assert table.X.shape == SHAPES[name]
    assert len(table.feature_names) == table.X.shape[1]
    counts = np.unique(table.y, return_counts=True)[1]
    assert counts.min() > 0.9 * counts.max()
    np.testing.assert_array_equal(table.X, load_dataset(name).X)


def test_ad_hoc_is_planted_for_zz():
    table = load_dataset("ad_hoc")
    planted = cross_val_score(QKNNClassifier(encoder="zz", scaler=None), table.X, table.y).mean()
    assert planted > 0.9 > 0.8 > cross_val_score(KNeighborsClassifier(), table.X, table.y).mean()


@pytest.mark.parametrize(("turn", "least", "most"), [(pi / 2, 1, 1), (0.1, 0, 0.8)])
def test_cosets_separate_only_around_the_graph_state(turn, least, most):
    table = load_dataset("cosets")
    gates = [gate("ry", q, angle=turn) for q in range(7)] + [gate("cz", *edge) for edge in COSET_EDGES]
    for q in range(7):
        gates += [gate("rz", q, angle=Slot(2 * q + 1, -2)), gate("rx", q, angle=Slot(2 * q, -2))]
    states = NativeBackend().simulate(Circuit(7, gates), table.X)
    nearest = np.abs(states[100:].conj() @ states[:100].T).argmax(axis=1)
    assert least <= np.mean(table.y[nearest] == table.y[100:]) <= most


def test_ising_states_are_eigenstates_on_their_side_of_the_transition():
    table = load_dataset("ising_phases")
    index = np.arange(64)
    bonds = 5 - 2.0 * np.bitwise_count((index ^ index >> 1) & 31)
    flipped = sum(table.X[:, index ^ 1 << site] for site in range(6))
    for state, neighbours, label in zip(table.X.real, flipped.real, table.y, strict=True):
        (field, _), residue, *_ = np.linalg.lstsq(np.column_stack([neighbours, state]), -bonds * state)
        assert residue < 1e-15
        assert (field < 1) == (label == "ferromagnet")


def test_concurrence_is_one_or_zero():
    table = load_dataset("entanglement")
    concurrence = 2 * np.abs(np.linalg.det(table.X.reshape(-1, 2, 2)))
    np.testing.assert_allclose(concurrence, table.y == "entangled", atol=1e-12)
    np.testing.assert_allclose(np.linalg.norm(table.X, axis=1), 1)
