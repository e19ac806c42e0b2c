"""Walk the tree with a block of queries, and keep each one's nearest references."""

from __future__ import annotations

from math import factorial
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from qknn_core.circuit.arrays import Array
from qknn_core.numerics.ranking import tie_limit
from qknn_core.numerics.states import ROUNDING_FLOOR
from qknn_native.search.compiling import compiled, inlined
from qknn_native.search.simd import LANES, QUERIES, scan_circles, scan_distances, scan_spheres
from qknn_native.search.tree import Tree, middle_of

_BLOCK = 256  # queries that walk the tree together, so that a leaf is fetched once for all of them
_FEW_ANGLES = 8  # up to here, neighbours are so close that the first bound is tight
_ONE_QUERY = 2**LANES - 1
# Highest power first.
_LOG_SERIES = tuple(np.float32(coefficient) for coefficient in (17 / 1260, 2 / 45, 1 / 6, 1))
_SINE_SERIES = tuple((-1) ** n / factorial(2 * n + 1) for n in reversed(range(10)))


_tie_limit = inlined(tie_limit)


class _Block(NamedTuple):
    """The state of the queries that are being searched together."""

    rows: Array
    best: Array  # each query's k least separations so far, ascending
    reach: Array  # the squared coordinate distance beyond which nothing can enter `best`
    rounding: Array  # how far single precision may have moved a point near each query
    tile_queries: Array
    tile_lengths: Array  # each query's squared distance from the middle of the leaf
    tile_limits: Array
    tile_values: Array


@compiled
def search(tree: Tree, references: Any, queries: Any, homes: Array, order: Array, found: Array) -> None:
    """Fill the rows of `found` that `order` lists."""
    points, k = queries.coordinates, found.shape[1]
    block = _Block(
        np.zeros(_BLOCK, np.intp),
        np.empty((_BLOCK, k), np.float64),
        np.empty(_BLOCK, np.float32),
        np.empty(_BLOCK, np.float32),
        np.zeros((QUERIES, points.shape[1]), np.float32),
        np.empty(QUERIES, np.float32),
        np.empty(QUERIES, np.float32),
        np.empty(QUERIES * LANES, np.float32),
    )
    # Row t of `active` lists the queries that may still gain from the node being visited at depth t - 1.
    active, counts = np.zeros((tree.depth + 2, _BLOCK), np.intp), np.zeros(tree.depth + 2, np.intp)
    stack = np.zeros((tree.depth + 2, 2), np.intp)

    for start in range(0, len(order), _BLOCK):
        size = counts[0] = min(_BLOCK, len(order) - start)
        for query in range(size):
            row = block.rows[query] = order[start + query]
            active[0, query], block.reach[query] = query, np.inf
            block.rounding[query] = 1e-6 * np.sqrt(_squared_length(points, row)) + 1e-18
            for place in range(k):
                block.best[query, place], found[row, place] = np.inf, len(references.coordinates)

        first = 0  # each query starts in its own leaf, which gives it a short reach at once
        for query in range(1, size + 1):
            if query == size or homes[block.rows[query]] != homes[block.rows[first]]:
                _scan_leaf(
                    tree, homes[block.rows[first]], references, queries, block, active[0, first:query], found
                )
                first = query

        stack[0, 0], stack[0, 1], height = 0, 0, 1
        while height:
            height -= 1
            node, depth, kept, lean = stack[height, 0], stack[height, 1], 0, 0
            for place in range(counts[depth]):
                query = active[depth + 1, kept] = active[depth, place]
                row = block.rows[query]
                near = int((_box_gap(tree, node, points, row) <= block.reach[query]) & (homes[row] != node))
                kept += near
                lean += near * int(points[row, tree.axes[node]] >= tree.cuts[node])
            counts[depth + 1] = kept
            left = tree.children[node]
            if kept and left:
                nearer = np.intp(2 * lean > kept)
                stack[height, 0], stack[height + 1, 0] = left + 1 - nearer, left + nearer
                stack[height, 1] = stack[height + 1, 1] = depth + 1
                height += 2
            elif kept:
                _scan_leaf(tree, node, references, queries, block, active[depth + 1, :kept], found)


@inlined
def _box_gap(tree: Tree, node: int, points: Array, row: int) -> Any:
    total = np.float32(0)
    for axis in range(points.shape[1]):
        value = points[row, axis]
        gap = value - min(max(value, tree.lows[node, axis]), tree.highs[node, axis])
        total += gap * gap
    return total


@inlined
def _squared_length(points: Array, row: int) -> float:
    total = 0.0
    for axis in range(points.shape[1]):
        total += np.float64(points[row, axis]) ** 2
    return total


@numba.njit(error_model="numpy", _nrt=False)  # type: ignore[untyped-decorator]
def _scan_leaf(
    tree: Tree, leaf: int, references: Any, queries: Any, block: _Block, members: Array, found: Array
) -> None:
    points, limits, values = block.tile_queries, block.tile_limits, block.tile_values
    straight = queries.per_qubit == 1 and queries.angles.shape[1] > _FEW_ANGLES
    factor = np.float32(-2 if queries.per_qubit == 1 else 1)
    for first in range(0, len(members), QUERIES):
        for slot in range(QUERIES):
            limits[slot] = -np.inf
            if first + slot < len(members):
                query, length = members[first + slot], np.float32(0)
                for axis in range(points.shape[1]):
                    offset = queries.coordinates[block.rows[query], axis] - middle_of(tree, leaf, axis)
                    points[slot, axis] = factor * offset
                    length += offset * offset
                block.tile_lengths[slot] = length
                limits[slot] = _limit(queries, block.reach[query], length)
        for tile in range(tree.spans[leaf, 0], tree.spans[leaf, 1]):
            if queries.per_qubit == 1:
                mask = scan_distances(tree.tiles, tile, points, limits, values)
            elif queries.per_qubit == 2:
                mask = scan_circles(tree.tiles, tile, points, limits, values)
            else:
                mask = scan_spheres(tree.tiles, tile, points, limits, values)
            while mask:
                # Nearest first: the reach then shrinks before the others cost an exact comparison.
                slot = trailing_zeros(mask) // LANES
                bit = _least(values, mask & (_ONE_QUERY << slot * LANES))
                mask ^= 1 << bit
                reference = tree.rows[tile * LANES + bit % LANES]
                if values[bit] > limits[slot]:
                    mask &= ~(_ONE_QUERY << slot * LANES)
                    continue
                query = members[first + slot]
                row, reach = block.rows[query], block.reach[query]
                if reference >= 0 and not (
                    straight and _series_bound(queries, row, references, reference) > reach
                ):
                    _offer(references, reference, queries, block, query, found)
                    limits[slot] = _limit(queries, block.reach[query], block.tile_lengths[slot])


@inlined
def _limit(queries: Any, reach: Any, length: Any) -> float:
    """The largest value of the scan that a reference within `reach` can have."""
    if queries.per_qubit > 1:
        # Single precision cannot hold a smaller fidelity, so past that everything is let through.
        return float(-np.exp(-reach)) if reach < 80 else np.inf
    # |p - q|^2 = |p|^2 - 2 p.q + |q|^2 loses digits in proportion to (|p| + |q|)^2, and |p| <= |q| + |p - q|.
    return float(reach - length + 1.3e-7 * (queries.coordinates.shape[1] + 8) * (8 * length + 2 * reach))


@inlined
def _series_bound(a: Any, row: int, b: Any, other: int) -> Any:
    """Four terms of -log cos^2, all positive, for each half angle: a closer bound than the first alone."""
    total = np.float32(0)
    for axis in range(a.coordinates.shape[1]):
        gap = a.coordinates[row, axis] - b.coordinates[other, axis]
        square, series = gap * gap, np.float32(0)
        for coefficient in _LOG_SERIES:
            series = (series + coefficient) * square
        total += series
    return total


@inlined
def _least(values: Array, mask: int) -> int:
    """The set bit of `mask` with the least value."""
    least: int = trailing_zeros(mask)
    while mask:
        bit = trailing_zeros(mask)
        least = bit if values[bit] < values[least] else least
        mask &= mask - 1
    return least


@inlined
def _offer(references: Any, reference: int, queries: Any, block: _Block, query: int, found: Array) -> None:
    """Enter one reference in a query's list if it belongs there, and shorten the query's reach."""
    row, best, last = block.rows[query], block.best, found.shape[1] - 1
    separation = _separation(queries, row, references, reference)
    place, tied_up_to = last + 1, _tie_limit(separation)
    while place and (
        best[query, place - 1] > tied_up_to
        or (found[row, place - 1] > reference and separation <= _tie_limit(best[query, place - 1]))
    ):
        place -= 1
        if place < last:
            best[query, place + 1], found[row, place + 1] = best[query, place], found[row, place]
    if place <= last:
        best[query, place], found[row, place] = separation, reference
        slack = 1 + 2e-6 + 2e-7 * queries.coordinates.shape[1]
        block.reach[query] = (np.sqrt(best[query, last]) * slack + block.rounding[query]) ** 2


@inlined
def _sine(angle: float) -> float:
    """Where the series is good to the last digit, it is several times quicker than the library."""
    if abs(angle) > 1.4:
        return float(np.sin(angle))
    series, square = 0.0, angle * angle
    for coefficient in _SINE_SERIES:
        series = series * square + coefficient
    return series * angle


@inlined
def _separation(a: Any, row: int, b: Any, other: int) -> float:
    """-log(fidelity), from the smaller of the fidelity and its complement, which has all its digits."""
    fidelity, loss, total = 1.0, 0.0, 0.0
    n_angles = a.angles.shape[1]
    for qubit in range(n_angles + a.vectors.shape[1]):
        if qubit < n_angles:
            half = (a.angles[row, qubit] - b.angles[other, qubit]) / 2
            lost = _sine(half) ** 2
            kept = 1 - lost if lost < 0.99 else np.cos(half) ** 2
        else:
            lost = kept = 0.0
            for axis in range(3):
                mine = a.vectors[row, qubit - n_angles, axis]
                theirs = b.vectors[other, qubit - n_angles, axis]
                lost, kept = lost + (mine - theirs) ** 2 / 4, kept + (mine + theirs) ** 2 / 4
        if kept < ROUNDING_FLOOR:
            return np.inf
        fidelity, loss = fidelity * kept, loss + fidelity * lost
        if fidelity < 1e-250:
            fidelity, total = 1.0, total - np.log(fidelity)
    total -= np.log1p(-loss) if loss < 0.5 else np.log(fidelity)
    for axis in range(a.plain.shape[1]):
        total += (a.plain[row, axis] - b.plain[other, axis]) ** 2
    return total if total > ROUNDING_FLOOR else 0.0
