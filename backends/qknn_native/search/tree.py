"""A k-d tree whose leaves are laid out for vector instructions."""

from __future__ import annotations

from typing import Any, NamedTuple

import numba
import numpy as np

from qknn_core.circuit.arrays import Array
from qknn_native.search.compiling import compiled, inlined
from qknn_native.search.simd import LANES

_SAMPLE = 32


class Tree(NamedTuple):
    """The nodes in breadth-first order, and the references of the leaves in tiles of LANES."""

    children: Array  # each node's left child, with the right one after it; 0 for a leaf
    axes: Array
    cuts: Array
    lows: Array  # each node's bounding box
    highs: Array
    spans: Array  # each leaf's first tile and the one past its last
    tiles: Array  # (tiles, dimensions + 1, LANES): offsets from the leaf's middle, then their squared length
    rows: Array  # the reference in each lane, or -1 for padding
    lowest: Array  # the lowest index of any reference under each node
    shared_columns: Array  # the column of angles that split each node's parent
    shared_angles: Array  # the angle that all of a node's references have there, or NaN if they differ
    depth: int


@numba.njit(_nrt=False, forceinline=True)  # type: ignore[untyped-decorator]
def middle_of(tree: Tree, node: int, axis: int) -> Any:
    """The centre of a node's box along one axis."""
    return (tree.lows[node, axis] + tree.highs[node, axis]) * np.float32(0.5)


@compiled
def build(points: Array, angles: Array, per_qubit: int, leaf_size: int) -> Tree:
    """Split the points until no leaf holds more than `leaf_size`."""
    n, dimensions = points.shape
    most = 32 * n // leaf_size + 2  # no child holds less than a sixteenth of its parent
    children, axes, depths = np.zeros(most, np.intp), np.zeros(most, np.intp), np.zeros(most, np.intp)
    cuts, spans = np.zeros(most, np.float32), np.zeros((most, 2), np.intp)
    columns, shared = np.zeros(most, np.intp), np.full(most, np.nan)
    order, spare = np.arange(n), np.empty(n, np.intp)
    spans[0, 1], count, node, n_tiles, depth = n, 1, 0, 0, 0
    while node < count:
        start, stop = spans[node, 0], spans[node, 1]
        if columns[node] < angles.shape[1]:
            shared[node] = _shared_angle(angles, columns[node], order[start:stop])
        if stop - start > leaf_size:
            axes[node], cuts[node], middle = _split(points, order, spare, start, stop)
            children[node], depth = count, depths[node] + 1
            spans[count, 0], spans[count, 1] = start, middle
            spans[count + 1, 0], spans[count + 1, 1] = middle, stop
            depths[count] = depths[count + 1] = depth
            columns[count] = columns[count + 1] = axes[node] // per_qubit
            count += 2
        else:
            n_tiles += (stop - start + LANES - 1) // LANES
        node += 1

    lows, highs = np.empty((count, dimensions), np.float32), np.empty((count, dimensions), np.float32)
    tiles, rows = np.empty((n_tiles, dimensions + 1, LANES), np.float32), np.empty(n_tiles * LANES, np.intp)
    tree = Tree(
        children,
        axes,
        cuts,
        lows,
        highs,
        spans,
        tiles,
        rows,
        np.full(count, n, np.intp),
        columns,
        shared,
        depth,
    )
    _fill(tree, points, order)
    return tree


@inlined
def _shared_angle(angles: Array, column: int, rows: Array) -> Any:
    for row in rows:
        if angles[row, column] != angles[rows[0], column]:
            return np.nan
    return angles[rows[0], column]


@inlined
def _split(points: Array, order: Array, spare: Array, start: int, stop: int) -> tuple[int, float, int]:
    """Partition `order[start:stop]` at the mean of the axis that varies most in a sample."""
    size, axis, cut, widest = stop - start, 0, 0.0, -1.0
    for candidate in range(points.shape[1]):
        total, squares = 0.0, 0.0
        for draw in range(_SAMPLE):
            value = np.float64(points[order[start + draw * size // _SAMPLE], candidate])
            total += value
            squares += value * value
        variance = squares - total * total / _SAMPLE
        if variance > widest:
            axis, cut, widest = candidate, total / _SAMPLE, variance
    middle, above, threshold = start, 0, np.float32(cut)
    for place in range(start, stop):
        row = order[middle] = spare[above] = order[place]
        below = int(points[row, axis] < threshold)
        middle, above = middle + below, above + 1 - below
    for place in range(above):
        order[middle + place] = spare[place]
    # Any division is correct, since boxes are measured afterwards; this one bounds the depth.
    return axis, cut, min(max(middle, start + size // 16 + 1), stop - size // 16 - 1)


@inlined
def _fill(tree: Tree, points: Array, order: Array) -> None:
    """Copy each leaf's points into tiles, and measure the boxes from the leaves up."""
    lows, highs, tile, dimensions = tree.lows, tree.highs, 0, points.shape[1]
    for node in range(len(lows) - 1, -1, -1):
        left = tree.children[node]
        if left:
            tree.lowest[node] = min(tree.lowest[left], tree.lowest[left + 1])
            for axis in range(dimensions):
                lows[node, axis] = min(lows[left, axis], lows[left + 1, axis])
                highs[node, axis] = max(highs[left, axis], highs[left + 1, axis])
            continue
        start, stop = tree.spans[node, 0], tree.spans[node, 1]
        tree.spans[node, 0] = tile
        for axis in range(dimensions):
            lows[node, axis] = highs[node, axis] = points[order[start], axis]
        for place in range(start, stop):
            tree.lowest[node] = min(tree.lowest[node], order[place])
            for axis in range(dimensions):
                value = points[order[place], axis]
                lows[node, axis] = min(lows[node, axis], value)
                highs[node, axis] = max(highs[node, axis], value)
        for first in range(start, stop, LANES):
            for lane in range(LANES):
                row, length = order[min(first + lane, stop - 1)], np.float32(0)
                tree.rows[tile * LANES + lane] = row if first + lane < stop else -1
                for axis in range(dimensions):
                    offset = tree.tiles[tile, axis, lane] = points[row, axis] - middle_of(tree, node, axis)
                    length += offset * offset
                tree.tiles[tile, dimensions, lane] = length
            tile += 1
        tree.spans[node, 1] = tile


@compiled
def sort_by_leaf(tree: Tree, points: Array) -> tuple[Array, Array]:
    """An order of the queries that keeps neighbours together, and the leaf that each falls in."""
    n_nodes = len(tree.lows)
    homes, order = np.zeros(len(points), np.intp), np.zeros(len(points), np.intp)
    counts, starts = np.zeros(n_nodes, np.intp), np.zeros(n_nodes, np.intp)
    for row in range(len(points)):
        node = 0
        while tree.children[node]:
            node = tree.children[node] + np.intp(points[row, tree.axes[node]] >= tree.cuts[node])
            counts[node] += 1
        homes[row] = node
    for node in range(n_nodes):
        left = tree.children[node]
        if left:
            starts[left], starts[left + 1] = starts[node], starts[node] + counts[left]
    for row in range(len(points)):
        order[starts[homes[row]]] = row
        starts[homes[row]] += 1
    return order, homes
