"""Score a kernel on held-out rows, by kernel ridge regression and by a vote of neighbours."""

from __future__ import annotations

import numpy as np
from scipy.special import ndtri

from qknn_core.circuit.arrays import Floats
from qknn_core.interfaces import select_nearest
from qknn_core.studies.diagnosis.measures import Gram
from qknn_core.studies.diagnosis.sample import Sample
from qknn_core.studies.run.statistics import ALPHA
from qknn_core.studies.spec.data import UNEVEN

_RIDGES = (10, 1, 0.1, 0.01, 1e-3, 1e-4)
# A smaller gap can come from the steps between the bandwidths and ridges that are tried.
_LEAST_GAIN = 0.02


class Scorer:
    """Gives each row's credit, whose mean is the accuracy, the balanced accuracy or R²."""

    def __init__(self, sample: Sample, n_neighbors: int) -> None:
        self.groups, self.targets = sample.groups, sample.targets
        self._continuous = sample.continuous
        self._n_neighbors = min(n_neighbors, len(sample) - np.bincount(self.groups).max())
        if sample.continuous:
            self.name, self.guess = "R²", self._credit(np.zeros_like(self.targets))
            return
        _, self._classes, counts = np.unique(sample.y, return_inverse=True, return_counts=True)
        self._priors = counts / len(sample)
        self._scale = np.sqrt(1 - self._priors @ self._priors)  # undoes that of the targets
        uneven = counts.max() > UNEVEN * counts.min()
        self.name = "balanced accuracy" if uneven else "accuracy"
        self._weights = counts.mean() / counts if uneven else np.ones(len(counts))
        chance = 1 / len(counts) if uneven else self._priors.max()
        self.guess = chance * self._weights[self._classes]

    def by_ridge(self, kernel: Gram, ridge: float) -> Floats:
        """Each row's prediction by a model that saw neither it nor its copies."""
        shrinkage = kernel.values / (kernel.values + ridge)
        fitted = kernel.vectors @ (shrinkage[:, None] * (kernel.vectors.T @ self.targets))
        leverage = (np.square(kernel.vectors) @ shrinkage)[:, None]
        copies = np.bincount(self.groups)
        sums = np.zeros((len(copies), self.targets.shape[1]))
        np.add.at(sums, self.groups, self.targets)
        predictions: Floats = (fitted - leverage * sums[self.groups]) / (
            1 - leverage * copies[self.groups, None]
        )
        return predictions

    def by_vote(self, kernel: Gram) -> Floats:
        """The mean target of each row's most similar rows, its copies aside."""
        unlikeness = np.where(self.groups[:, None] == self.groups, np.inf, -kernel.matrix)
        return np.asarray(self.targets[select_nearest(unlikeness, self._n_neighbors).indices].mean(axis=1))

    def credits(self, kernel: Gram) -> Floats:
        """The credits of the vote or of the ridge that does best."""
        predictions = [self.by_vote(kernel), *(self.by_ridge(kernel, ridge) for ridge in _RIDGES)]
        return max(map(self._credit, predictions), key=np.mean)

    def beats(self, ours: Floats, theirs: Floats, tries: int = 1) -> bool:
        """Whether the best of so many `tries` leads beyond chance. Copies of a row count as one draw."""
        gaps = ours - theirs
        spread = np.linalg.norm(np.bincount(self.groups, gaps))
        return bool(gaps.mean() > _LEAST_GAIN and gaps.sum() > ndtri(1 - ALPHA / 2 / tries) * spread)

    def _credit(self, predictions: Floats) -> Floats:
        if self._continuous:
            return np.asarray(1 - np.square(predictions - self.targets)[:, 0])
        # Rounding error still carries a trace of the row's own label, which must not break a tie.
        shares = self._scale * predictions + self._priors
        chosen = (shares * self._weights).round(9).argmax(axis=1)
        return np.asarray((chosen == self._classes) * self._weights[self._classes])
