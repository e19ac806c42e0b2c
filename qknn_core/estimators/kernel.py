"""The fidelity matrix as a scikit-learn transformer."""

from __future__ import annotations

from functools import partial
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike
from sklearn.base import ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import validate_data

from qknn_core.circuit.arrays import Floats, Indices
from qknn_core.errors import InputError
from qknn_core.estimators.base import NoiseArgument, check_choice, planned
from qknn_core.estimators.comparing import ComparingEstimator
from qknn_core.execution.planning import REHEARSAL
from qknn_core.execution.seeds import RandomState
from qknn_core.interfaces import Backend, Code, Distance, Encoder, Pairs, Rows

MAX_MATRIX_ENTRIES = 10**9


class QuantumKernel(ClassNamePrefixFeaturesOutMixin, TransformerMixin, ComparingEstimator):  # type: ignore[misc]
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
        check_choice("repair", self.repair, "clip", None)
        scaled = self._begin_fit(validate_data(self, X, dtype=np.float64, order="C"))
        self.rows_ = self._encode(self._lab("fit", scaled), scaled)
        return self

    @planned
    def transform(self, X: ArrayLike) -> Floats:
        """The fidelities, shape (len(X), training rows)."""
        scaled = self._queries(X)
        self._check_size(len(scaled))
        return self._matrix(scaled)

    @planned
    def fit_transform(self, X: ArrayLike, y: object = None) -> Floats:
        """The symmetric training matrix. With shots, a pair is measured once, not once in each order."""
        n_rows = len(self.fit(X).rows_)
        self._check_size(n_rows)
        # Comparing each row with itself and the next n / 2, cyclically, reaches every pair.
        following = sliding_window_view(np.arange(n_rows + n_rows // 2) % n_rows, n_rows // 2 + 1)
        matrix = self._matrix(self.rows_, None if self.shots is None else following)
        if REHEARSAL.get():
            return np.broadcast_to(0.0, (n_rows, n_rows))
        if self.shots is not None:
            own, measured, matrix = np.arange(n_rows)[:, None], matrix, np.empty((n_rows, n_rows))
            matrix[own, following] = matrix[following, own] = measured
        if self.shots is not None or self.noise_.models:
            matrix = (matrix + matrix.T) / 2
        return _nearest_semidefinite(matrix) if self.repair else matrix

    @property
    def _n_features_out(self) -> int:
        return len(self.rows_)

    def _matrix(self, queries: Floats | Rows, candidates: Indices | None = None) -> Floats:
        cuts = self._compare(
            "transform", queries, self.rows_, partial(_fidelities, self.distance_), candidates
        )
        if REHEARSAL.get():
            return np.broadcast_to(0.0, (len(queries), len(self.rows_)))
        blocks = [block for cut in cuts for block in cut]
        return blocks[0] if len(blocks) == 1 else np.vstack(blocks)

    def _check_size(self, n_rows: int) -> None:
        if n_rows * len(self.rows_) > MAX_MATRIX_ENTRIES:
            raise InputError(
                f"A {n_rows:,} x {len(self.rows_):,} matrix is past the limit of {MAX_MATRIX_ENTRIES:,} "
                "pairs. Transform fewer rows at a time, or use QKNNClassifier, which never holds the matrix."
            )


def _fidelities(distance: Distance, pairs: Pairs) -> list[Floats]:
    return [distance.fidelities(block) for block in pairs.blocks()]


def _nearest_semidefinite(matrix: Floats) -> Floats:
    values, vectors = np.linalg.eigh(matrix)
    roots = vectors * np.sqrt(values.clip(0))
    repaired: Floats = roots @ roots.T
    return repaired
