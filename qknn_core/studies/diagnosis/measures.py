"""What a Gram matrix says about learning, after Huang et al. 2021 (arXiv:2011.01938)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigvalsh

from qknn_core.circuit.arrays import Floats

RIDGE = 1e-3


@dataclass(frozen=True)
class Gram:
    """A kernel matrix whose trace is its number of rows, with its eigenvalues in ascending order."""

    matrix: Floats
    values: Floats
    vectors: Floats

    @classmethod
    def of(cls, matrix: Floats) -> Gram:
        matrix = matrix / matrix.diagonal().mean()
        values, vectors = np.linalg.eigh(matrix)
        return cls(matrix, values.clip(0), vectors)


def alignment(kernel: Gram, targets: Floats) -> tuple[float, float]:
    """The centred alignment with centred targets, and its mean over all shuffles of them."""
    centred = kernel.matrix - kernel.matrix.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    norms = max(float(np.linalg.norm(centred)), 1e-12) * np.linalg.norm(targets.T @ targets)
    shuffled = np.trace(centred) * np.square(targets).sum() / (len(targets) - 1)
    return float(np.vdot(targets, centred @ targets) / norms), float(shuffled / norms)


def complexity(kernel: Gram, targets: Floats, ridge: float = RIDGE) -> tuple[float, float]:
    """s = y' A K A y with A = (K + ridge)^-1, and the share of the targets that is left unfitted."""
    weights = np.square(kernel.vectors.T @ targets).sum(axis=1) / (kernel.values + ridge) ** 2
    return float(weights @ kernel.values), float(ridge**2 * weights.sum() / np.square(targets).sum())


def geometric_difference(classical: Gram, quantum: Gram, ridge: float = RIDGE) -> tuple[float, float]:
    """g, and the classical model's greatest misfit of a function of unit norm under the quantum kernel.

    A classical kernel that fits nothing has a small g too, so g counts only where that misfit is small.
    """
    turned = classical.vectors.T @ quantum.matrix @ classical.vectors
    inverse = 1 / (classical.values + ridge)

    def norm(factors: Floats) -> float:
        largest = eigvalsh(turned * np.outer(factors, factors), subset_by_index=[len(turned) - 1] * 2)
        return float(np.sqrt(max(largest[0], 0)))

    return norm(np.sqrt(classical.values) * inverse), norm(ridge * inverse)


def dimension(kernel: Gram) -> int:
    """How many of the largest eigenvalues hold 95% of the trace."""
    return int(np.searchsorted(np.cumsum(kernel.values[::-1]), 0.95 * kernel.values.sum())) + 1
