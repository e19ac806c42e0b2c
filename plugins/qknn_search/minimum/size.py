"""The size of a search, added up from its stages: a large memory or cosine has too many gates to build."""

from __future__ import annotations

from collections.abc import Iterable
from functools import lru_cache

import numpy as np

from qknn_core.circuit import Block, BlockCircuit, Gate, Resources, gate, inverse, resources
from qknn_core.circuit.arrays import Array
from qknn_search.minimum import stages
from qknn_search.minimum.round import Round


@lru_cache(maxsize=64)
def search_size(layout: Round, iterations: int) -> Resources:
    """`resources(layout.search(iterations))`, with a depth that ignores how stages overlap at their ends."""

    def measured(steps: Iterable[Gate | Block]) -> Array:
        size = resources(BlockCircuit(layout.n_qubits, steps, [0]))
        return _size(size.depth, size.two_qubit_gates)

    def flip(n_controls: int) -> Array:
        controls = [*layout.center_address, *layout.phase][:n_controls]
        return measured([gate("x", layout.work[0], controls=controls)])

    precision, m, test = len(layout.phase), len(layout.center_address), [layout.swap_test]
    loads = _loading(layout, len(layout.row_address)) + _loading(layout, m)
    # Between its reads of the memory, a chain of G holds S and U Z U† in turn.
    reflection = stages.zero_reflection([*layout.angles, layout.ancilla], layout.phase[:1])
    turn: stages.Steps = [*test, gate("cz", layout.phase[0], layout.ancilla), *inverse(test)]
    rotation = 2 * loads + measured(reflection) + measured(turn)
    estimation = (
        loads + measured([*test, *stages.inverse_fourier(layout.phase)]) + (2**precision - 1) * rotation
    )

    terms = stages.cosine_terms(precision).ravel()
    by_controls = np.bincount(np.bitwise_count(np.arange(len(terms))), np.bitwise_count(terms))
    cosine = sum(int(count) * flip(n_controls) for n_controls, count in enumerate(by_controls))
    padding = (2**m - layout.centers) * flip(m)
    iteration = 2 * (estimation + cosine + padding) + measured([layout.comparator, layout.reflection])
    return Resources(layout.n_qubits, *(estimation + iterations * iteration))


def _loading(layout: Round, m: int) -> Array:
    """The size of `stages.loading` for m address bits. A CRY has 2 two-qubit gates, and a CSWAP 8."""
    cells, h, features = 2**m, layout.bits, len(layout.row_angles)
    if not m:
        return _size(4 * h + 5 * features - 4, 2 * h * features)
    if layout.qram == "serial":
        routing = _size(4 * cells + 26 * m, 16 * (cells - 1))
        feature = _size(8 * cells + 7 * h - 4, 4 * cells * h + 2 * h)
    else:
        routing = _size(sum(max(27, 4 * level + 16) for level in range(m)), 20 * (cells - 1) - 4 * m)
        feature = _size(2 * m + 7 * h + 4, 6 * cells * h)
    size: Array = routing + features * feature
    return size


def _size(depth: int, two_qubit_gates: int) -> Array:
    # Python's integers, since the counts can pass 2^63.
    return np.array([depth, two_qubit_gates], dtype=object)
