"""Our own splitter: labelled centres that move, multiply and merge under a model of label noise.

The moves are those of soft learning vector quantisation, in batches. Rows are compared with centres only
through `nearest`, and only differences of distances are used, so any distance and any noise floor will do.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import bdtrc

from qknn_core.circuit.arrays import Array, Floats, Indices
from qknn_core.interfaces.splitter import Calls, Nearest, Partition, SplitBound, Splitter, class_counts
from qknn_core.numerics.ranking import Neighbors
from qknn_splitters.groups import EVERY_ROW, ceil_sqrt, means, sums

_RIVALS = 4  # the nearest centres that share a row
_SOFTNESS = 0.2  # of the typical gap between a row's first and last rival
_DAMPING = 0.5
_SIGNIFICANCE = 0.02
_FLIP_RATES = (0.005, 0.4)
_NOISY = 0.1  # below this flip rate a centre is cheaper, as there is less noise for it to fit
_RARE = 0.5  # of the mean size of a class; the rows of a smaller one weigh more
_TRIALS = 16  # rows tried as the centre of a class that wins no ball
_ROWS_PER_BALL = 32  # enough to place a centre; further rows only join the finished balls


@dataclass
class AdaptiveSplitter(Splitter):
    """Refine centres for `rounds` rounds, without chasing mislabelled rows.

    The data decides how many balls there are, up to `balls`: by default a tenth of the rows or 4 sqrt(N),
    whichever is less. Every class keeps a ball.
    """

    name = "adaptive"
    soft = True
    balls: int | None = None
    rounds: int = 20

    def validate(self) -> None:
        self.require(self.balls is None or self.balls >= 1, "balls", "at least 1, or none")
        self.require(self.rounds >= 1, "rounds", "at least 1")

    def split(self, X: Floats, y: Indices, nearest: Nearest, rng: np.random.Generator) -> Partition:
        n_classes = int(y.max()) + 1
        if n_classes == 1:
            return Partition(X.mean(axis=0, keepdims=True), np.zeros_like(y))
        most = self._most_balls(len(X), n_classes)
        sample = EVERY_ROW if len(X) <= _ROWS_PER_BALL * most else _by_class(y, _ROWS_PER_BALL * most, rng)
        rows, classes = X[sample], y[sample]
        low, high = rows.min(axis=0), rows.max(axis=0)
        seeds = _by_class(classes, max(n_classes, min(most, 2 * ceil_sqrt(len(X)))), rng)
        centers, labels = rows[seeds], classes[seeds]
        best, fewest = centers, len(rows)

        for step in range(self.rounds):
            found = nearest(sample, centers, min(_RIVALS, len(centers)))
            fit = _Fit(rows, classes, labels, found)
            outvoted = len(rows) - fit.counts.max(axis=1).sum()
            if outvoted < fewest:
                best, fewest = centers, outvoted
            pace = 1 - 0.8 * step / self.rounds
            moves = pace * fit.corrections(centers) if step else fit.gathering(centers)
            centers = (centers + moves).clip(low, high)
            # The last quarter of the rounds lets the remaining centres settle.
            if 0 < step < 0.75 * self.rounds:
                kept = fit.worth_keeping()
                grows = step % 3 == 0 and step < 0.5 * self.rounds
                added, added_labels = fit.missing((most - kept.sum()) * grows)
                centers, labels = np.vstack([centers[kept], added]), np.append(labels[kept], added_labels)
        # Where near features do not make near states, as with Hamming distance, moving centres can do harm.
        if outvoted > fewest + 3 * np.sqrt(outvoted):
            centers = best
        return _with_every_class(centers, X, y, sample, most, nearest, rng)

    def bound(self, n_rows: int, n_classes: int) -> SplitBound:
        most = self._most_balls(n_rows, n_classes)
        refining = Calls(min(n_rows, _ROWS_PER_BALL * most), most, min(_RIVALS, most), self.rounds)
        trials = min(most, max(_TRIALS, n_classes))
        trying = Calls(refining.rows, trials, min(trials, _TRIALS))
        return SplitBound([refining, trying, Calls(n_rows, most, times=2)], most, points=True)

    def _most_balls(self, n_rows: int, n_classes: int) -> int:
        usual = max(10, min(n_rows // 10, 4 * ceil_sqrt(n_rows)))
        return max(n_classes, min(n_rows, self.balls or usual))


def _with_every_class(
    centers: Floats,
    X: Floats,
    y: Indices,
    sample: Indices | slice,
    most: int,
    nearest: Nearest,
    rng: np.random.Generator,
) -> Partition:
    """The balls of `centers`. A class that wins none gets a centre on the row that corrects most mistakes."""
    found = nearest(EVERY_ROW, centers, 1)
    counts = class_counts(found.indices[:, 0], y, len(centers), int(y.max()) + 1)
    occupied, winners = np.flatnonzero(counts.any(axis=1)), counts.argmax(axis=1)
    losers = np.setdiff1d(np.arange(counts.shape[1]), winners[occupied])
    if not len(losers):
        return Partition(centers, found.indices[:, 0])

    trials = np.flatnonzero(np.isin(y, losers))
    trials = trials[_by_class(y[trials], min(most, max(_TRIALS, len(losers))), rng)]
    offers = nearest(sample, X[trials], min(len(trials), _TRIALS))
    taken, truth = offers.distances < found.distances[sample], y[sample, None]
    gains = (y[trials[offers.indices]] == truth).astype(int) - (winners[found.indices[sample]] == truth)
    totals = np.bincount(offers.indices[taken], gains[taken], len(trials))
    added = [trials[np.where(y[trials] == loser, totals, -np.inf).argmax()] for loser in losers]

    # Where room is short the smallest balls go, but never a class's largest.
    by_size = occupied[np.argsort(-counts[occupied].max(axis=1), kind="stable")]
    largest = by_size[np.unique(winners[by_size], return_index=True)[1]]
    kept = np.append(largest, by_size[np.isin(by_size, largest, invert=True)])[: most - len(added)]
    centers = np.vstack([centers[np.sort(kept)], X[added]])
    return Partition(centers, nearest(EVERY_ROW, centers, 1).indices[:, 0])


def _by_class(y: Indices, count: int, rng: np.random.Generator) -> Indices:
    """`count` random rows: one of each class, and the rest in proportion to the classes' sizes."""
    order, sizes = rng.permutation(len(y)), np.bincount(y)
    order = order[np.argsort(y[order], kind="stable")]
    places = np.arange(len(y)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    return np.sort(order[np.argsort(places / sizes[y[order]], kind="stable")[:count]])


class _Fit:
    """How well labelled centres explain the rows' classes.

    A row picks one of its rivals, the nearer the likelier, and takes its label unless that gets flipped.
    """

    def __init__(self, X: Floats, y: Indices, labels: Indices, found: Neighbors) -> None:
        self.X, self.y, self.labels, self.rivals = X, y, labels, found.indices
        self.n_classes = int(y.max()) + 1
        self.counts = class_counts(self.rivals[:, 0], y, len(labels), self.n_classes)
        # Unweighted, a rare class passes for flipped labels, and its centres are pushed out of the data.
        self.class_weights = np.sqrt(_RARE * len(y) / self.n_classes / np.bincount(y)).clip(1)

        gaps = found.distances - found.distances[:, :1]
        scale = max(_SOFTNESS * np.median(gaps[:, -1]), 1e-12 * gaps.max(), 1e-300)
        self.picks = _shares(np.exp(-(gaps / scale).clip(max=20)))
        offered = labels[self.rivals]
        self.agrees = offered == y[:, None]

        # Far from any boundary, a row that disagrees with its centre can only be mislabelled.
        sureness = (self.picks * (offered == offered[:, :1])).sum(axis=1).round(9)
        self.flip_rate = np.clip(1 - self.agrees[sureness >= np.median(sureness), 0].mean(), *_FLIP_RATES)
        self.flip_chance = self.flip_rate / (self.n_classes - 1)
        self.joint = self.picks * np.where(self.agrees, 1 - self.flip_rate, self.flip_chance)
        self.credit = _shares(self.joint)

    def gathering(self, centers: Floats) -> Floats:
        """The move of each centre to the mean of the rows that it explains."""
        return self._moves(centers, self.credit * self.agrees, 1e-12)

    def corrections(self, centers: Floats) -> Floats:
        """The move of each centre towards the rows that it should win, and away from those it should lose.

        A row among centres of another label is explained as a flip by all alike, and so moves none.
        """
        inertia = _DAMPING * (self._per_center(self.credit) + 1)
        return self._moves(centers, (self.credit - self.picks) * self.class_weights[self.y, None], inertia)

    def worth_keeping(self) -> Array:
        """The centres that win their ball's vote and explain more than their coordinates cost."""
        votes = self.counts * self.class_weights
        own = votes[np.arange(len(self.labels)), self.labels]
        explained = self.joint.sum(axis=1, keepdims=True)
        gains = np.log(explained * (1 - self.picks) / (explained - self.joint))
        worth = self._per_center(self.class_weights[self.y, None] * gains)
        # Two centres may each make the other needless, so only the lesser of neighbours goes in one round.
        rank = np.argsort(np.argsort(worth.round(6), kind="stable"))
        first, second = self.rivals[:, 0], self.rivals[:, 1]
        kept: Array = worth > min(self.X.shape[1] / 4, 8) * min(1, self.flip_rate / _NOISY)
        kept[first[rank[first] > rank[second]]] = True
        kept &= own >= votes.max(axis=1).clip(1)
        for label in np.setdiff1d(self.labels, self.labels[kept]):
            kept[np.where(self.labels == label, own, -1).argmax()] = True
        return kept

    def missing(self, room: int) -> tuple[Floats, Indices]:
        """New centres with their labels, where a ball holds more of another class than flips explain."""
        balls, labels = np.nonzero(self.counts)
        chances = bdtrc(self.counts[balls, labels] - 1, self.counts.sum(axis=1)[balls], self.flip_chance)
        chances[labels == self.labels[balls]] = 1
        chosen = np.argsort(chances, kind="stable")[: min(room, np.sum(chances < _SIGNIFICANCE))]
        groups = np.full(self.counts.shape, len(chosen))
        groups[balls[chosen], labels[chosen]] = np.arange(len(chosen))
        return means(self.X, groups[self.rivals[:, 0], self.y], len(chosen) + 1)[:-1], labels[chosen]

    def _moves(self, centers: Floats, pulls: Floats, inertia: Floats | float) -> Floats:
        totals = sum(
            sums(self.X, rival, len(centers), pull)
            for rival, pull in zip(self.rivals.T, pulls.T, strict=True)
        )
        steps = totals - self._per_center(pulls)[:, None] * centers
        moves: Floats = steps / (self._per_center(np.abs(pulls)) + inertia)[:, None]
        return moves

    def _per_center(self, values: Floats) -> Floats:
        return np.bincount(self.rivals.ravel(), values.ravel(), len(self.labels)).astype(float)


def _shares(weights: Floats) -> Floats:
    shares: Floats = weights / weights.sum(axis=1, keepdims=True)
    return shares
