"""Pure product states, whose fidelity is a product over qubits."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Self

import numpy as np

from qknn_core.circuit import Circuit, Part, independent_parts
from qknn_core.circuit.arrays import Array, Floats, Indices, slices
from qknn_core.circuit.operations import slot_of
from qknn_core.interfaces import Neighbors, States
from qknn_core.numerics.states import ROUNDING_FLOOR, BlockStates, separations_of, unentangled_correlations
from qknn_native import fusion, plain
from qknn_native.startup import repays_compiled_search
from qknn_native.threads import in_threads

if TYPE_CHECKING:
    from qknn_native.search import Index, Points

# Up to this angle, -log cos^2(angle / 2) is at least the first terms of its series, from angle^2 / 4 on.
_WIDEST_ARC = 3.2
# The difference of two larger angles would lose digits that the tie rule needs.
_LARGEST_ANGLE = 64


@dataclass(frozen=True)
class Layout:
    """A qubit that one slot turns along a great circle is just its angle; any other is a Bloch vector."""

    parts: tuple[Part, ...]
    columns: list[int]
    scales: Floats
    others: list[Part]


@lru_cache(maxsize=128)
def layout(circuit: Circuit) -> Layout | None:
    """None unless the circuit prepares pure product states."""
    parts = independent_parts(circuit)
    if circuit.noisy or any(len(part.qubits) > 1 for part in parts):
        return None
    scales = [_great_circle_scale(part.circuit) for part in parts]
    circles = [(part.columns[0], scale) for part, scale in zip(parts, scales, strict=True) if scale]
    others = [part for part, scale in zip(parts, scales, strict=True) if not scale]
    return Layout(parts, [column for column, _ in circles], np.array([scale for _, scale in circles]), others)


@lru_cache(maxsize=128)
def _great_circle_scale(qubit: Circuit) -> float | None:
    turns = [(step, slot) for step, slot in enumerate(map(slot_of, qubit.gates)) if slot]
    if len(turns) != 1:
        return None
    step, slot = turns[0]
    (state,) = plain.simulate(Circuit(1, qubit.gates[:step]), np.empty((1, 0)))
    _, projectors = qubit.gates[step].kind.spectrum
    return slot.scale if abs(state.conj() @ projectors[0] @ state - 0.5) < 1e-15 else None


class ProductStates(States):
    """Pure product states, held as their table of angles."""

    refines_faint = True

    def __init__(self, shape: Layout, table: Floats) -> None:
        self.layout, self.table = shape, table
        in_order = shape.columns == list(range(table.shape[1]))
        self.angles = (table if in_order else np.ascontiguousarray(table[:, shape.columns])) * shape.scales
        if (
            max(map(abs, self._extremes)) > _LARGEST_ANGLE
            and (large := abs(self.angles) > _LARGEST_ANGLE).any()
        ):
            self.angles[large] = np.arctan2(np.sin(self.angles[large]), np.cos(self.angles[large]))
            del self._extremes
        self._indexes: dict[bool, Index] = {}

    def __len__(self) -> int:
        return len(self.table)

    def __getitem__(self, rows: slice | Indices) -> Self:
        return type(self)(self.layout, self.table[rows])

    def arrays(self) -> Sequence[Array]:
        return [self.table]

    def overlaps(self, others: Self) -> Floats:
        return self._blocks.overlaps(others._blocks)

    def faint_separations(self, others: Self) -> Floats:
        return self._blocks.faint_separations(others._blocks)

    def bloch_vectors(self) -> Floats:
        return self._all_vectors

    def neighbor_correlations(self) -> Floats:
        return unentangled_correlations(self._all_vectors)

    def close_separations(self, others: Self, rows: Indices, other_rows: Indices) -> Floats:
        separations = np.empty(len(rows))
        for chunk in slices(len(rows), 2**15 // len(self.layout.parts)):
            a, b = rows[chunk], other_rows[chunk]
            halves = (self.angles.take(a, axis=0) - others.angles.take(b, axis=0)) / 2
            losses = np.sin(halves) ** 2
            with np.errstate(divide="ignore"):
                terms = -np.log1p(-losses)
            if (far := losses > 0.99).any():
                terms[far] = separations_of(np.cos(halves[far]) ** 2, losses[far])
            separations[chunk] = np.einsum("rq->r", terms)
            if self.layout.others:
                sums, gaps = self.vectors[a] + others.vectors[b], self.vectors[a] - others.vectors[b]
                terms = separations_of(np.vecdot(sums, sums) / 4, np.vecdot(gaps, gaps) / 4)
                separations[chunk] += terms.sum(axis=1)
        return separations

    def search(self, references: Self, k: int, threads: int) -> Neighbors:
        if repays_compiled_search(len(self), len(references), len(self.layout.parts), k):
            indices = self._compiled_nearest(references, k, threads)
        else:
            indices = super().search(references, k, threads).indices
        # One formula gives the distances on both routes, so that the route cannot be seen in them.
        rows, separations = np.arange(len(self)).repeat(k), np.empty(indices.size)

        def measure(pairs: slice) -> None:
            separations[pairs] = self.close_separations(references, rows[pairs], indices.ravel()[pairs])

        in_threads(measure, len(rows), 2**16 // len(self.layout.parts), threads)
        separations[separations <= ROUNDING_FLOOR] = 0
        return Neighbors(np.maximum.accumulate(separations.reshape(-1, k), axis=1), indices)

    @cached_property
    def vectors(self) -> Floats:
        """The Bloch vectors of the qubits that are not angles."""
        return (
            self._simulated(self.layout.others).bloch_vectors()
            if self.layout.others
            else np.empty((len(self), 0, 3))
        )

    @cached_property
    def _all_vectors(self) -> Floats:
        return self._simulated(list(self.layout.parts)).bloch_vectors()

    @cached_property
    def _extremes(self) -> tuple[float, float]:
        return (self.angles.min(), self.angles.max()) if self.angles.size else (0, 0)

    @cached_property
    def _blocks(self) -> BlockStates:
        """States with the same overlaps, in which each great circle is turned into the real plane."""
        halves = self.angles.T / 2
        circles = np.stack([np.cos(halves), np.sin(halves)], axis=1).mT
        blocks: list[Array] = [*circles, *self._simulated(self.layout.others).blocks]
        return BlockStates(blocks, [(qubit,) for qubit in range(len(blocks))])

    def _simulated(self, parts: list[Part]) -> BlockStates:
        blocks = [fusion.simulate(part.circuit, self.table[:, part.columns]) for part in parts]
        return BlockStates(blocks, [(qubit,) for qubit in range(len(parts))])

    def _compiled_nearest(self, references: Self, k: int, threads: int) -> Indices:
        from qknn_native.search import sweep

        extremes = (*self._extremes, *references._extremes)
        low, high = min(extremes), max(extremes)
        straight = not self.layout.others and high - low <= _WIDEST_ARC
        if k > 1 or not straight or not sweep.suits(len(self), *references.angles.shape):
            return self._walk(references, straight, k, threads)
        indices = sweep.nearest(self.angles, references.angles, (low + high) / 2, threads)[:, None]
        if len(undecided := np.flatnonzero(indices == sweep.UNDECIDED)):
            indices[undecided] = self[undecided]._walk(references, straight, 1, threads)
        return indices

    def _walk(self, references: Self, straight: bool, k: int, threads: int) -> Indices:
        if straight not in references._indexes:
            references._indexes[straight] = references._index(straight)
        return references._indexes[straight].nearest(self._points(straight), k, threads)

    def _points(self, straight: bool) -> Points:
        from qknn_native.search import Points

        return Points.of_qubits(self.angles, self.vectors, straight)

    def _index(self, straight: bool) -> Index:
        from qknn_native.search import Index

        return Index(self._points(straight))
