"""Simulated states, from which all N x M overlaps follow without running N x M circuits."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property
from typing import Self

import numpy as np

from qknn_core.circuit import PAULIS
from qknn_core.circuit.arrays import Array, Complexes, Floats, Indices, slices, squared_modulus
from qknn_core.errors import InputError
from qknn_core.numerics.ranking import Neighbors, contenders, kth_bound, nearest_among, stack

ROUNDING_FLOOR = 1e-24
"""A squared amplitude below this is rounding error, and counts as zero."""

_OVERLAP_FLOOR = 1e-14
_PAIRS_PER_BLOCK = 2**18
_NEAR = 1e-4
_FAINT = 1e-280
_MARGIN = 1e-8
_SHORT_STATE = 64
_PACKED_STATE = 16


class States(ABC):
    """The prepared states of some rows, in whatever form the simulator found cheapest.

    Rows are ranked by their *separation*, -log(overlap). Unlike 1 - overlap, it keeps its digits both for
    near-duplicates and for wide encodings, whose overlaps can all lie below 1e-16.
    """

    method = "overlaps of simulated states"

    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def __getitem__(self, rows: slice | Indices) -> Self: ...

    @abstractmethod
    def overlaps(self, others: Self) -> Floats:
        """Tr(rho sigma) for every pair, shape (len(self), len(others)); the fidelity for pure states."""

    @abstractmethod
    def bloch_vectors(self) -> Floats:
        """Each qubit's <X>, <Y> and <Z>, shape (rows, qubits, 3)."""

    def purities(self) -> Floats:
        return np.ones(len(self))

    def state_vectors(self) -> Complexes:
        """The amplitudes of pure states whose qubits all interact, up to a global phase."""
        raise InputError(f"These states are held as {type(self).__name__}, which has no state vectors.")

    def close_separations(self, others: Self, rows: Indices, other_rows: Indices) -> Floats | None:
        """Separations of listed pairs, accurate where the overlap rounds to 1; None if none are better."""
        return None

    def faint_separations(self, others: Self) -> Floats:
        """Separations of every pair, right even where the overlap of a wide encoding underflows to 0."""
        return negative_log(self.overlaps(others))

    def nearest(self, references: Self, k: int, threads: int = 1) -> Neighbors:
        """Each row's k references of least separation, with those separations."""
        blocks = slices(len(self), max(128, _PAIRS_PER_BLOCK // len(references)))
        return stack([self[block]._nearest(references, k) for block in blocks])

    def _nearest(self, references: Self, k: int) -> Neighbors:
        negated = self.overlaps(references)
        np.negative(negated, out=negated)
        bounds = kth_bound(negated, k)
        # The margin lets through whatever could tie with the k-th, or beat it once refined.
        if bounds.max() < -_FAINT:
            rows, indices = contenders(negated, bounds * (1 - _MARGIN))
            separations = -np.log(-negated[rows, indices])
        else:
            every = self.faint_separations(references)
            rows, indices = contenders(every, kth_bound(every, k) * (1 + _MARGIN) + _MARGIN)
            separations = every[rows, indices]
        if (near := separations < _NEAR).any():
            close, floor = self.close_separations(references, rows[near], indices[near]), ROUNDING_FLOOR
            if close is None:
                close, floor = separations[near], _OVERLAP_FLOOR
            separations[near] = np.where(close > floor, close, 0)
        return nearest_among(rows, indices, separations, k)


class BlockStates(States):
    """Product of independent blocks, each state vectors (rows, 2^n) or density matrices (rows, 2^n, 2^n).

    `qubits[b]` lists the data qubits of block b, leftmost bit first.
    """

    def __init__(self, blocks: Sequence[Complexes], qubits: Sequence[tuple[int, ...]]) -> None:
        self.blocks, self.qubits = blocks, qubits

    def __len__(self) -> int:
        return len(self.blocks[0])

    def __getitem__(self, rows: slice | Indices) -> Self:
        return type(self)([block[rows] for block in self.blocks], self.qubits)

    def overlaps(self, others: Self) -> Floats:
        factors = (_block_overlaps(a, b) for a, b in zip(self._packed, others._packed, strict=True))
        product = next(factors)
        for factor in factors:
            product *= factor
        return product

    def faint_separations(self, others: Self) -> Floats:
        separations = np.zeros((len(self), len(others)))
        for a, b in zip(self._packed, others._packed, strict=True):
            separations += negative_log(_block_overlaps(a, b))
        return separations

    @cached_property
    def _packed(self) -> list[Array]:
        """Small pure blocks multiplied out, so that matrix products do more of the work."""
        packed = [self.blocks[0]]
        for block in self.blocks[1:]:
            if block.ndim == packed[-1].ndim == 2 and block.shape[1] * packed[-1].shape[1] <= _PACKED_STATE:
                packed[-1] = (packed[-1].T[:, None] * block.T).reshape(-1, len(block)).T
            else:
                packed.append(block)
        return packed

    def purities(self) -> Floats:
        purities = np.ones(len(self))
        for block in self.blocks:
            if block.ndim == 3:
                purities *= squared_modulus(block).sum(axis=(1, 2))
        return purities

    def state_vectors(self) -> Complexes:
        return (
            self.blocks[0] if len(self.blocks) == 1 and self.blocks[0].ndim == 2 else super().state_vectors()
        )

    def bloch_vectors(self) -> Floats:
        return self._bloch_vectors

    @cached_property
    def _bloch_vectors(self) -> Floats:
        vectors = np.empty((len(self), sum(map(len, self.qubits)), 3))
        for block, qubits in zip(self.blocks, self.qubits, strict=True):
            for place, qubit in enumerate(qubits):
                vectors[:, qubit] = bloch_of(reduced_density(block, [place]))
        return vectors

    def close_separations(self, others: Self, rows: Indices, other_rows: Indices) -> Floats | None:
        if any(block.ndim == 3 for block in self.blocks):
            return None
        separations = np.zeros(len(rows))
        for left, right in zip(self.blocks, others.blocks, strict=True):
            for chunk in slices(len(rows), 2**18 // left.shape[1]):
                a, b = left[rows[chunk]], right[other_rows[chunk]]
                # What is left of a once b is projected out has squared length 1 - fidelity.
                loss = squared_modulus(a - np.vecdot(b, a)[:, None] * b).sum(axis=1)
                separations[chunk] -= np.log1p(-loss)
        return separations


def negative_log(overlaps: Floats) -> Floats:
    with np.errstate(divide="ignore"):
        return -np.log(overlaps)


def _block_overlaps(left: Array, right: Array) -> Floats:
    if left.ndim == 3:
        overlaps, floor = _as_reals(left) @ _as_reals(right).T, _OVERLAP_FLOOR
    elif left.shape[1] > _SHORT_STATE:
        overlaps, floor = squared_modulus(left.conj() @ right.T), ROUNDING_FLOOR
    else:
        overlaps, floor = _short_fidelities(left, right), ROUNDING_FLOOR
    if overlaps.min() < floor:
        overlaps[overlaps < floor] = 0
    return overlaps


def _short_fidelities(left: Array, right: Array) -> Floats:
    """Short states cost little to multiply, so their products are finished while still in cache."""
    parts = left[:, None]
    if np.iscomplexobj(left):
        # As real vectors, the dot product of a and b is Re <a|b>, and that of i a and b is Im <a|b>.
        parts, right = np.stack([_as_reals(left), _as_reals(1j * left)], axis=1), _as_reals(right)
    step = min(len(left), max(2**15 // len(right), right.shape[1]))
    fidelities, buffer = np.empty((len(left), len(right))), np.empty((step, parts.shape[1], len(right)))
    for rows in slices(len(left), step):
        products = buffer[: rows.stop - rows.start]
        np.matmul(parts[rows].reshape(-1, right.shape[1]), right.T, out=products.reshape(-1, len(right)))
        np.einsum("lpr,lpr->lr", products, products, out=fidelities[rows])
    return fidelities


def _as_reals(states: Complexes) -> Floats:
    return np.ascontiguousarray(states).reshape(len(states), -1).view(np.float64)


def bloch_of(densities: Complexes) -> Floats:
    """The Bloch vectors of one-qubit density matrices."""
    vectors: Floats = np.einsum("rij,pji->rp", densities, np.array([PAULIS[axis] for axis in "xyz"])).real
    return vectors


def lead_with(states: Array, qubits: Sequence[int]) -> Array:
    """Split every axis but the first in two: the listed qubits, in order, then all the others."""
    n_qubits, sides = states.shape[1].bit_length() - 1, states.ndim - 1
    order = [*qubits, *(qubit for qubit in range(n_qubits) if qubit not in qubits)]
    axes = [0, *(1 + side * n_qubits + qubit for side in range(sides) for qubit in order)]
    tensor = states.reshape(len(states), *(2,) * (sides * n_qubits)).transpose(axes)
    return tensor.reshape(len(states), *(2 ** len(qubits), 2 ** (n_qubits - len(qubits))) * sides)


def reduced_density(states: Complexes, qubits: Sequence[int]) -> Complexes:
    """The density matrices of `qubits` alone, from state vectors or density matrices."""
    split = lead_with(states, qubits)
    reduced: Complexes = np.einsum("rikjk->rij", split) if states.ndim == 3 else split @ split.conj().mT
    return reduced


def outcome_probabilities(states: Complexes, measured: Sequence[int]) -> Floats:
    """The distribution of the `measured` qubits, from state vectors or density matrices."""
    weights = np.einsum("rii->ri", states).real.clip(0) if states.ndim == 3 else squared_modulus(states)
    probabilities: Floats = lead_with(weights, measured).sum(axis=2)
    return probabilities
