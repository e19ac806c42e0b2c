"""Votes among near rows, for which -log F is a weighted sum of the squared differences of angles."""

from __future__ import annotations

import numpy as np

from qknn_core.circuit import Circuit
from qknn_core.circuit.arrays import Floats, Indices, slices
from qknn_core.circuit.operations import slot_of
from qknn_core.estimators.learning.objectives import Targets, decay, vote_loss

_VOTERS = 64
_MOST_ROWS, _FEWEST_ROWS, _PROBES = 2048, 128, 256
_MOST_REFERENCES = 2**14
_MOST_GAPS = 2**24
_PAIRS_PER_BLOCK = 2**20
# At the first power, a row's nearest voter outweighs its average one by e to this.
_CONTRAST = 3.0


class SmallAngleVote:
    """The leave-one-out loss of a sample of rows, each voted on by the rows that are nearest at the start.

    `points` are placed so that their squared distances are -log F. The parameters are the log of a stretch
    for each column and then that of a factor on `power`. An evaluation is two matrix-vector products.
    """

    def __init__(self, points: Floats, targets: Targets) -> None:
        n_rows = np.clip(_MOST_GAPS // (_VOTERS * points.shape[1]), _FEWEST_ROWS, _MOST_ROWS)
        self.targets, (self.rows, self.voters, self.gaps) = targets, _neighborhoods(points, int(n_rows))
        self.power = _first_power(self.gaps)

    def __call__(self, parameters: Floats) -> tuple[float, Floats]:
        stretches, sharpening = parameters[:-1], parameters[-1]
        factors = self.power * np.exp(2 * stretches + sharpening)
        gaps = self.gaps.reshape(-1, len(factors))
        logits = (gaps @ -factors.astype(gaps.dtype)).reshape(self.voters.shape)
        loss, slopes = vote_loss(logits, self.targets, self.rows, self.voters)
        gradient = slopes.ravel() @ gaps * -factors
        penalty, on_stretches, on_power = decay(stretches, sharpening)
        return loss + penalty, np.append(2 * gradient + on_stretches, gradient.sum() + on_power)

    def growth(self, stretches: Floats) -> float:
        """How much farther these stretches put a row's voters, on average."""
        gaps = self.gaps.reshape(-1, len(stretches))
        sums = np.ones(len(gaps), gaps.dtype) @ gaps + 1e-30
        return float(np.sqrt(sums @ np.exp(2 * stretches) / sums.sum()))


def voting_power(circuit: Circuit, table: Floats) -> float:
    """A power of the fidelity that suits how far apart these rows' angles lie. Nothing is simulated."""
    if len(table) < 2:
        return 1.0
    curvatures = np.zeros(circuit.n_columns)
    for slot in filter(None, map(slot_of, circuit.gates)):
        curvatures[slot.column] += slot.scale**2 / 4
    points = table[:, : len(curvatures)] * np.sqrt(curvatures)
    # Angles overstate the distances of entangled states, and a root of the fidelity would blur the vote.
    return max(1.0, _first_power(_neighborhoods(points, _PROBES)[2]))


def sample(n_rows: int, most: int) -> Indices:
    """All rows, or the same random few on every call."""
    return np.arange(n_rows) if n_rows <= most else np.random.default_rng(0).permutation(n_rows)[:most]


def _neighborhoods(points: Floats, most_rows: int) -> tuple[Indices, Indices, Floats]:
    """Some rows, the nearest others of each, and the squared differences of those pairs in every column."""
    pool = sample(len(points), _MOST_REFERENCES)
    chosen, k = sample(len(pool), most_rows), min(_VOTERS, len(pool) - 1)
    pooled = points[pool]
    centred = (pooled - pooled.mean(axis=0)).astype(np.float32)
    halved_norms = np.einsum("rc,rc->r", centred, centred) / 2
    nearest = np.empty((len(chosen), k), dtype=np.intp)
    for block in slices(len(chosen), _PAIRS_PER_BLOCK // len(pool)):
        ranks = halved_norms - centred[chosen[block]] @ centred.T
        ranks[np.arange(len(ranks)), chosen[block]] = np.inf
        nearest[block] = np.argpartition(ranks, k - 1, axis=1)[:, :k]
    gaps = centred.take(nearest, axis=0)
    gaps -= centred[chosen, None]
    return pool[chosen], pool[nearest], np.square(gaps, out=gaps)


def _first_power(gaps: Floats) -> float:
    separations = gaps @ np.ones(gaps.shape[2], gaps.dtype)
    spread = float(separations.mean() - separations.min(axis=1).mean())
    return _CONTRAST / spread if spread > 1e-12 else 1.0
