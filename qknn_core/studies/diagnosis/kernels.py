"""The quantum kernel beside classical ones, and beside itself on fewer qubits and at other spans."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from sklearn.base import clone
from sklearn.metrics.pairwise import euclidean_distances

from qknn_core.circuit.arrays import Array, Floats, Indices
from qknn_core.errors import InputError
from qknn_core.estimators.kernel import QuantumKernel
from qknn_core.estimators.scaling import FeatureRange
from qknn_core.studies.diagnosis.measures import Gram, alignment, complexity, dimension
from qknn_core.studies.diagnosis.scoring import Scorer
from qknn_core.studies.spec.densities import DensityFeatures

# Each is the exponent of a Gaussian kernel at the median pair of rows.
_BANDWIDTHS = 2.0 ** np.array([-5, -3, -2, -1, 0, 1, 2, 3, 4, 5, 6, 8])
_SPAN_FACTORS = (1 / 16, 1 / 4, 1 / 2, 2, 4)
_WIDTHS = 6
# A test needs 2,500 shots to bring its noise down to this.
CONCENTRATED = 0.02


@dataclass(frozen=True)
class KernelFacts:
    """One kernel against the labels. `spectrum` is each eigenvalue's share of the trace, largest first."""

    name: str
    score: float
    alignment: float
    alignment_by_chance: float
    complexity: float
    unfitted: float
    dimension: int
    spectrum: list[float]

    @classmethod
    def of(cls, name: str, kernel: Gram, credits: Floats, targets: Floats) -> KernelFacts:
        spectrum = (kernel.values[::-1] / len(targets)).tolist()
        measures = (*alignment(kernel, targets), *complexity(kernel, targets))
        return cls(name, float(credits.mean()), *measures, dimension(kernel), spectrum)


@dataclass(frozen=True)
class Setting:
    """The mean and variance of the fidelities between different rows, under one setting of the encoder."""

    qubits: int
    span: float | None
    scaler: str | None
    mean: float
    variance: float
    score: float

    @property
    def concentrated(self) -> bool:
        """Whether all pairs have nearly the same fidelity."""
        return self.variance < CONCENTRATED**2


@dataclass(frozen=True)
class Trial:
    """A fitted quantum kernel, and how it did."""

    model: QuantumKernel
    gram: Gram
    credits: Floats
    setting: Setting

    @classmethod
    def of(cls, model: QuantumKernel, X: Array, scorer: Scorer) -> Trial:
        gram = Gram.of(model.fit_transform(X))
        credits, fidelities = scorer.credits(gram), _between(gram.matrix, scorer.groups)
        setting = Setting(
            model.index_.rows.encoding.n_qubits,
            getattr(model.encoder_, "span_", None),
            None if model.range_ is None else model.scaler,
            float(fidelities.mean()),
            float(fidelities.var()),
            float(credits.mean()),
        )
        # A clone holds none of the simulated states.
        return cls(clone(model), gram, credits, setting)


def classical_kernels(X: Array, groups: Indices, states: bool) -> Iterator[tuple[str, Gram]]:
    """A linear kernel and Gaussian ones, on features scaled to [0, 1] or on states' density matrices."""
    points = DensityFeatures().fit_transform(X) if states else FeatureRange.of(X).scale(X)
    yield "linear", Gram.of(points @ points.T + (0 if states else 1))
    squares = euclidean_distances(points, squared=True)
    median = max(float(np.median(_between(squares, groups))), 1e-6)
    for gamma in _BANDWIDTHS / median:
        yield f"RBF, gamma {gamma:.3g}", Gram.of(np.exp(-gamma * squares))


def on_fewer_qubits(given: Trial, X: Array, scorer: Scorer) -> list[Setting]:
    """The same encoder on the first few features, and last on all of them."""
    settings = {}
    for width in np.unique(np.geomspace(1, X.shape[1], _WIDTHS).round().astype(int))[:-1]:
        with suppress(InputError):  # the encoder may need more features, or a row may have no amplitude left
            setting = Trial.of(clone(given.model), X[:, :width], scorer).setting
            settings[setting.qubits] = setting
    return list((settings | {given.setting.qubits: given.setting}).values())


def at_other_spans(given: Trial, X: Array, scorer: Scorer) -> list[Trial]:
    """Multiples of the span, and the encoder's own choice with each scaler."""
    span, scaler = given.setting.span, given.setting.scaler
    if span is None or "encoder__span" not in given.model.get_params():
        return []
    choices: list[tuple[float | str, str | None]] = [(span * factor, scaler) for factor in _SPAN_FACTORS]
    trials = {}
    for other_span, other_scaler in [*choices, ("auto", "minmax"), ("auto", None)]:
        with suppress(InputError):  # unscaled rows may overflow, and a plugin may have no "auto"
            model = clone(given.model).set_params(encoder__span=other_span, scaler=other_scaler)
            trial = Trial.of(model, X, scorer)
            trials[trial.setting.span, other_scaler] = trial
    return [trial for key, trial in trials.items() if key != (span, scaler)]


def _between(matrix: Floats, groups: Indices) -> Floats:
    return matrix[groups[:, None] < groups]
