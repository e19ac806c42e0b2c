"""The classes of granular balls, and the chances that the nearest balls give a row."""

from __future__ import annotations

import numpy as np

from qknn_core.circuit.arrays import Floats, Indices
from qknn_core.numerics.ranking import Neighbors

RIVALS = 6
"""The nearest balls that share a query."""

_TAIL = 4  # weights fall as this power of the gap, as an exponential would round far rows to the same chance
_MOST_MADE_UP = 0.8
_SOFTNESSES = np.geomspace(0.3, 30, 11)  # of the mean gap between a row's first and last rival


def label_balls(counts: Indices) -> Indices:
    """Each ball's most frequent class, except that a class left without one takes the ball that costs least.

    It takes only a ball that holds some of its rows, and never another class's last.
    """
    labels: Indices = counts.argmax(axis=1)
    lost = counts.max(axis=1, keepdims=True) - counts
    for missing in np.setdiff1d(np.arange(counts.shape[1]), labels):
        spare = np.flatnonzero((np.bincount(labels)[labels] > 1) & (counts[:, missing] > 0))
        if len(spare):
            labels[spare[np.argmin(lost[spare, missing] / counts[spare, missing])]] = missing
    return labels


def ball_shares(counts: Indices, labels: Indices) -> Floats:
    """Each class's share of each ball. A ball's own class, if outvoted there, is counted as just ahead."""
    votes, outvoted = counts.copy(), np.flatnonzero(counts.argmax(axis=1) != labels)
    votes[outvoted, labels[outvoted]] = counts[outvoted].max(axis=1) + 1
    shares: Floats = votes / votes.sum(axis=1, keepdims=True)
    return shares


def open_shares(counts: Indices, shares: Floats) -> Floats:
    """Shares with one more row in each ball, split like all rows, so that weights count in a pure ball."""
    sizes = counts.sum(axis=1, keepdims=True)
    opened: Floats = (sizes * shares + counts.sum(axis=0) / counts.sum()) / (sizes + 1)
    return opened


def class_chances(found: Neighbors, labels: Indices, shares: Floats, softness: float) -> Floats:
    """Weigh each class by how much farther its nearest ball is than the nearest of all.

    Its `shares` of the balls found make up part of the weight that it lacks, so the class of the nearest
    ball always leads. Only differences of distances count, so any scale and any noise floor will do.
    """
    gaps = np.maximum.accumulate(found.distances - found.distances[:, :1], axis=1) / softness
    gaps += 1e-9 * np.arange(gaps.shape[1])  # of two balls equally far, the one found first wins
    weights = (1 + gaps) ** -_TAIL
    if weights.shape[1] < len(labels):
        # The last ball weighs nothing, so that chances do not jump when another takes its place.
        weights = (weights - weights[:, -1:]) / (1 - weights[:, -1:])
    chances, nearby = np.zeros((2, len(weights), shares.shape[1]))
    for balls, weight in zip(found.indices.T[::-1], weights.T[::-1], strict=True):
        chances[np.arange(len(balls)), labels[balls]] = weight
        nearby += weight[:, None] * shares[balls]
    chances += (1 - chances) * nearby * (_MOST_MADE_UP / nearby.max(axis=1, keepdims=True))
    normalized: Floats = chances / chances.sum(axis=1, keepdims=True)
    return normalized


def fit_softness(found: Neighbors, labels: Indices, shares: Floats, y: Indices) -> float:
    """The softness under which the rows' own classes `y` are likeliest."""
    gap = float(np.ptp(found.distances, axis=1).mean())

    def likelihood(softness: float) -> float:
        chances = class_chances(found, labels, shares, softness)[np.arange(len(y)), y]
        return float(np.log(chances.clip(1e-6)).sum())

    return float(max(gap * _SOFTNESSES, key=likelihood)) if gap > 0 else 0.0
