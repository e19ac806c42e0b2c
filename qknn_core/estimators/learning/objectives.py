"""What training minimises. Each loss adds up over rows, and comes with its exact derivatives."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from qknn_core.circuit.arrays import Array, Floats, Indices

# Added to the chance of a row's own class, so that a mislabelled row cannot bend the metric.
_DOUBT = 0.05
# Added to the unexplained share of a target's variance, for targets that neighbours predict exactly.
_LEAST_ERROR = 1e-3
_VOTE_DECAY, _KERNEL_DECAY, _MEAN_DECAY, _POWER_DECAY = 1.0, 8.0, 5.0, 2.0


class Targets(NamedTuple):
    """Numbered classes or standardised quantities, in shape (rows, outputs)."""

    values: Array
    continuous: bool

    @classmethod
    def of(cls, y: Array) -> Targets:
        """Numbers with fractions, or with many values, are quantities. Anything else names classes."""
        columns = y.reshape(len(y), -1)
        if y.dtype.kind in "iuf" and ((y % 1).any() or len(np.unique(y)) > max(20, len(y) ** 0.5)):
            return cls.of_quantities(columns.astype(float))
        return cls.of_classes(np.column_stack([np.unique(c, return_inverse=True)[1] for c in columns.T]))

    @classmethod
    def of_classes(cls, numbers: Indices) -> Targets:
        return cls(numbers.reshape(len(numbers), -1), False)

    @classmethod
    def of_quantities(cls, y: Floats) -> Targets:
        columns = y.reshape(len(y), -1)
        columns = columns / np.abs(columns).max(axis=0).clip(1e-300)
        return cls((columns - columns.mean(axis=0)) / columns.std(axis=0).clip(1e-12), True)


def vote_loss(logits: Floats, targets: Targets, rows: Indices, voters: Indices) -> tuple[float, Floats]:
    """How badly each of `rows` is predicted by its `voters`, whose weights are the exponentials of `logits`.

    For classes it is -log of the right class's share, and for quantities a Gaussian's -log likelihood.
    """
    shares = np.exp(logits - logits.max(axis=1, keepdims=True))
    shares /= shares.sum(axis=1, keepdims=True)
    loss, slopes = 0.0, np.zeros_like(shares)
    for column in targets.values.T:
        own, votes = column[rows], column[voters]
        if not targets.continuous:
            votes = votes == own[:, None]
        outcomes = (shares * votes).sum(axis=1)
        if targets.continuous:
            error = np.mean((outcomes - own) ** 2) + _LEAST_ERROR
            loss, pulls = loss + len(rows) / 2 * np.log(error), (outcomes - own) / error
        else:
            loss, pulls = loss - np.log(outcomes + _DOUBT).sum(), -1 / (outcomes + _DOUBT)
        slopes += (votes - outcomes[:, None]) * pulls[:, None]
    return float(loss), slopes * shares


def alignment_loss(kernel: Floats, targets: Targets, rows: Indices) -> tuple[float, Floats]:
    """Minus the centred alignment of the kernel with the targets (Cortes et al. 2012), for each row."""
    values = targets.values[rows]
    ideal = values @ values.T if targets.continuous else (values[:, None] == values).mean(axis=2)
    ideal, centred = _centred(ideal), _centred(kernel)
    ideal /= np.linalg.norm(ideal) + 1e-12
    length = np.linalg.norm(centred) + 1e-12
    alignment = np.vdot(centred, ideal) / length
    return -len(rows) * float(alignment), len(rows) / length * (alignment / length * centred - ideal)


def decay(stretches: Floats, sharpening: float | None) -> tuple[float, Floats, float]:
    """The penalty on the logs of the stretches and of a vote's sharpening, and its gradient for each.

    It holds the stretches near their mean, and the vote as sharp as it began. A kernel has no sharpening.
    """
    mean, weight = stretches.mean(), _KERNEL_DECAY if sharpening is None else _VOTE_DECAY
    spread, sharpness = stretches - mean, 0 if sharpening is None else sharpening + 2 * mean
    penalty = weight * spread @ spread + _MEAN_DECAY * mean**2 + _POWER_DECAY * sharpness**2
    on_mean = 2 * _MEAN_DECAY * mean + 4 * _POWER_DECAY * sharpness
    return float(penalty), 2 * weight * spread + on_mean / len(spread), 2 * _POWER_DECAY * sharpness


def _centred(matrix: Floats) -> Floats:
    centred: Floats = matrix - matrix.mean(axis=0)
    centred -= centred.mean(axis=1, keepdims=True)
    return centred
