"""The fidelity matrix as a scikit-learn transformer."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin

from qknn_core.circuit.arrays import Floats, slices
from qknn_core.errors import InputError
from qknn_core.estimators.base import NoiseArgument, planned
from qknn_core.estimators.indexed import IndexedEstimator
from qknn_core.estimators.validation import check_choice, validated
from qknn_core.execution.seeds import RandomState
from qknn_core.interfaces import Backend, Code, Distance, Encoder, Rows

MAX_MATRIX_ENTRIES = 10**9


class QuantumKernel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, IndexedEstimator):
    """The fidelity of each row with each training row, as `SVC(kernel="precomputed")` takes it.

    Sampled entries are unbiased, so a small fidelity can come out negative.

    Parameters
    ----------
    repair : "clip" or None, default=None
        "clip" replaces the training matrix from `fit_transform` with the nearest positive semi-definite
        one, by setting its negative eigenvalues to zero.

    The other parameters are those of `QKNNClassifier`.

    Examples
    --------
    >>> QuantumKernel().fit([[0], [1]]).transform([[0.5]]).round(3).tolist()
    [[0.691, 0.691]]
    """

    def __init__(
        self,
        encoder: str | Encoder = "phase",
        *,
        distance: str | Distance = "swap_test",
        backend: str | Backend = "native",
        shots: int | None = None,
        noise: NoiseArgument = None,
        code: str | Code | None = None,
        scaler: str | None = "minmax",
        repair: str | None = None,
        budget: int | None = None,
        random_state: RandomState = None,
        n_jobs: int | None = None,
    ) -> None:
        self.encoder = encoder
        self.distance = distance
        self.backend = backend
        self.shots = shots
        self.noise = noise
        self.code = code
        self.scaler = scaler
        self.repair = repair
        self.budget = budget
        self.random_state = random_state
        self.n_jobs = n_jobs

    @planned
    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Encode the training rows."""
        check_choice("repair", self.repair, "clip", None)
        index, scaled = self._empty_index(validated(self, X), None)
        self.index_ = index.fit(self.run_config(), scaled)
        return self

    @planned
    def transform(self, X: ArrayLike) -> Floats:
        """The fidelities, shape (len(X), training rows)."""
        return self._matrix(self._queries(X))

    @planned
    def fit_transform(self, X: ArrayLike, y: object = None) -> Floats:
        """The symmetric training matrix. With shots, a pair is measured once, not once in each order."""
        rows = self.fit(X).index_.rows
        matrix = self._matrix(rows) if self.shots is None else self._sampled_gram_matrix(rows)
        if self.shots is None and self.noise_.models:
            _symmetrise(matrix)
        return _nearest_semidefinite(matrix) if self.repair and matrix.any() else matrix

    @property
    def _n_features_out(self) -> int:
        return len(self.index_)

    def _matrix(self, queries: Floats | Rows) -> Floats:
        shape, matrix = self._checked_shape(len(queries)), None
        for cut, block in self.index_.fidelities(self.run_config(), queries):
            if block.shape == shape:
                return block
            if matrix is None:
                matrix = np.zeros(shape)
            matrix[cut] = block
        assert matrix is not None
        return matrix

    def _sampled_gram_matrix(self, rows: Rows) -> Floats:
        n_rows, matrix = len(rows), np.zeros(self._checked_shape(len(rows)))
        # Comparing each row with itself and the next n / 2, cyclically, reaches every pair.
        following = sliding_window_view(np.arange(n_rows + n_rows // 2) % n_rows, n_rows // 2 + 1)
        shares = np.where(2 * following[0] % n_rows, 1, 0.5)  # a half where the entry is reached twice
        for cut, block in self.index_.fidelities(self.run_config(), rows, following):
            own = np.arange(cut.start, cut.stop)[:, None]
            matrix[own, following[cut]] += shares * block
            matrix[following[cut], own] += shares * block
        return matrix

    def _checked_shape(self, n_rows: int) -> tuple[int, int]:
        if n_rows * len(self.index_) > MAX_MATRIX_ENTRIES:
            raise InputError(
                f"A {n_rows:,} x {len(self.index_):,} matrix is past the limit of {MAX_MATRIX_ENTRIES:,} "
                "pairs. Transform fewer rows at a time, or use QKNNClassifier, which never holds the matrix."
            )
        return n_rows, len(self.index_)


def _symmetrise(matrix: Floats) -> None:
    """Average with the transpose, in place and a strip at a time."""
    for rows in slices(len(matrix), 256):
        mean = (matrix[rows, rows.start :] + matrix[rows.start :, rows].T) / 2
        matrix[rows, rows.start :], matrix[rows.start :, rows] = mean, mean.T


def _nearest_semidefinite(matrix: Floats) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    roots = vectors * np.sqrt(values.clip(0))
    repaired: Floats = roots @ roots.T
    return repaired
