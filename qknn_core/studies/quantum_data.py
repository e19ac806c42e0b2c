"""Data sets that are generated from quantum models. docs/encoders.md describes each."""

from __future__ import annotations

from functools import reduce
from math import pi

import numpy as np
from scipy.linalg import hadamard

from qknn_core.circuit import PAULIS
from qknn_core.circuit.arrays import Array, Complexes, squared_modulus
from qknn_core.numerics.bits import outcome_bits
from qknn_core.tables import Table

COSET_EDGES = ((0, 2), (3, 4), (2, 5), (1, 4), (2, 3), (4, 6))
"""The graph of `cosets`, as in IBM's experiment on seven qubits."""

_AD_HOC_GAP = 0.3
_COSET_NOISE = 0.1
_SPINS = 6


def ad_hoc() -> Table:
    """Havlíček et al. 2019: the sign of a random observable in the state of `zz` with span 1."""
    rng = _generator()
    rotation = _random_unitaries(rng, 1, 4)[0]
    X = rng.uniform(0, 2 * pi, (2000, 2))
    spins = 1 - 2.0 * outcome_bits(np.arange(4), 2)
    parity = spins.prod(axis=1)
    phases = np.exp(-1j * (X @ spins.T + np.outer((pi - X).prod(axis=1), parity)))
    states = phases * (phases @ hadamard(4)) / 4
    expectations = squared_modulus(states @ rotation.T) @ parity
    sides = [np.flatnonzero(sign * expectations > _AD_HOC_GAP)[:100] for sign in (-1, 1)]
    kept = np.sort(np.concatenate(sides))
    return _table("ad_hoc", X[kept], (expectations[kept] > 0).astype(int))


def cosets() -> Table:
    """Glick et al. 2021: each class is a coset of a graph state's stabiliser, as two angles a qubit."""
    rng, n_qubits = _generator(), 1 + max(map(max, COSET_EDGES))
    adjacency = np.zeros((n_qubits, n_qubits), dtype=int)
    adjacency[tuple(np.transpose(COSET_EDGES))] = 1
    y = np.arange(200) % 2
    a, b = rng.uniform(-pi / 4, pi / 4, (2, 2, n_qubits))[:, y]
    flips = rng.randint(2, size=a.shape)
    parities = flips @ (adjacency + adjacency.T) % 2
    X = np.dstack([a - flips * pi / 2, (-1) ** flips * b - parities * pi / 2]).reshape(len(y), -1)
    return _table("cosets", X + rng.normal(0, _COSET_NOISE, X.shape), y)


def ising_phases() -> Table:
    """Ground states of -sum(Z Z) - h sum(X) on an open chain, on either side of h = 1."""
    ordered = np.arange(200) % 2 == 0
    fields = _generator().uniform(0.2, 1, len(ordered)) + 0.8 * ~ordered
    bonds = sum(_on_chain("zz", site) for site in range(_SPINS - 1))
    flips = sum(_on_chain("x", site) for site in range(_SPINS))
    _, vectors = np.linalg.eigh(-bonds - np.multiply.outer(fields, flips))
    # The ground state's amplitudes share one sign, which the eigensolver chooses freely.
    states = np.abs(vectors[:, :, 0]).astype(complex)
    return _table("ising_phases", states, np.where(ordered, "ferromagnet", "paramagnet"))


def entanglement() -> Table:
    """Basheer et al. 2020: |00> or a Bell state, with a random unitary on each of the two qubits."""
    rng, entangled = _generator(), np.arange(1000) % 2 == 1
    left, right = (_random_unitaries(rng, len(entangled), 2) for _ in range(2))
    schmidt = np.where(entangled[:, None], np.sqrt([0.5, 0.5]), [1, 0])
    states = np.einsum("rak,rk,rbk->rab", left, schmidt, right).reshape(-1, 4)
    return _table("entanglement", states, np.where(entangled, "entangled", "separable"))


def _generator() -> np.random.RandomState:
    # Unlike a Generator's, these streams stay the same in every release of NumPy.
    return np.random.RandomState(0)


def _random_unitaries(rng: np.random.RandomState, count: int, size: int) -> Complexes:
    from scipy.stats import unitary_group

    return np.reshape(unitary_group.rvs(size, count, rng), (count, size, size))


def _on_chain(paulis: str, site: int) -> Array:
    word = ("i" * site + paulis).ljust(_SPINS, "i")
    return reduce(np.kron, (PAULIS[letter].real for letter in word))


def _table(name: str, X: Array, y: Array) -> Table:
    stem = "amplitude" if np.iscomplexobj(X) else "x"
    return Table(X, y, [f"{stem}_{place}" for place in range(X.shape[1])], name)


GENERATORS = {make.__name__: make for make in (ad_hoc, cosets, ising_phases, entanglement)}
