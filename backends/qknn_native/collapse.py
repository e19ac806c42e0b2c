"""The compiled inner loop of `sequential`: one measurement of each shot's state."""

from __future__ import annotations

import numpy as np

from qknn_core.circuit.arrays import Complexes, Floats, Indices
from qknn_native.search.compiling import compiled, inlined

# The branches' chances add up to 1 only within rounding, and a draw must not pass them all.
_SURELY_REACHED = 1 - 1e-9


@inlined
def _apply(matrix: Floats, for_real: Floats, for_imaginary: Floats, result: Floats) -> float:
    """A complex matrix times a vector, as real dot products, which vectorise. Gives the squared length."""
    squared_length = 0.0
    for row in range(len(matrix)):
        real = imaginary = 0.0
        for column in range(len(for_real)):
            real += matrix[row, column] * for_real[column]
            imaginary += matrix[row, column] * for_imaginary[column]
        result[2 * row], result[2 * row + 1] = real, imaginary
        squared_length += real * real + imaginary * imaginary
    return squared_length


@compiled
def collapse(
    operators: Complexes, patterns: Indices, draws: Floats, states: Complexes
) -> tuple[Complexes, Indices]:
    """Each shot's next state and its branch, which `draws` from 0 to 1 choose by the Born rule."""
    rows, shots, size = states.shape
    results = np.empty((rows, shots, operators.shape[3]), dtype=np.complex128)
    branches = np.zeros((rows, shots), dtype=np.intp)
    matrices, parts = operators.view(np.float64), results.view(np.float64)
    for_real, for_imaginary = np.empty(2 * size), np.empty(2 * size)
    for row in range(rows):
        for shot in range(shots):
            for place in range(size):
                amplitude = states[row, shot, place]
                for_real[2 * place], for_real[2 * place + 1] = amplitude.real, -amplitude.imag
                for_imaginary[2 * place], for_imaginary[2 * place + 1] = amplitude.imag, amplitude.real
            left, result = draws[row, shot] * _SURELY_REACHED, parts[row, shot]
            for branch in range(operators.shape[2]):
                chance = _apply(matrices[row, patterns[row, shot], branch], for_real, for_imaginary, result)
                left -= chance
                if left < 0:
                    branches[row, shot] = branch
                    result *= chance**-0.5
                    break
    return results, branches
