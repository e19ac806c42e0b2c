"""Encoders turn rows of features into quantum states."""

from __future__ import annotations

from abc import abstractmethod
from typing import ClassVar, NamedTuple

import numpy as np

from qknn_core.circuit import Circuit
from qknn_core.circuit.arrays import Floats
from qknn_core.interfaces.plugin import Plugin


class Comparison(NamedTuple):
    """How the rows that an encoder is fitted on will be compared."""

    n_neighbors: int | None
    """How many neighbours will be ranked, or None for a kernel, which uses every pair."""
    scaled: bool
    """Whether the rows were scaled to [0, 1]. If not, the user wants them used as given."""
    whole_state: bool = True
    """Whether whole states are overlapped. If not, distances add up over qubits and cannot vanish."""


class Encoder(Plugin):
    """One circuit template for all rows, and a table with each row's angles."""

    kind = "encoder"
    stores: ClassVar[str] = "angles"
    """Where the features are kept: "angles", "amplitudes", "bits" or "states". See `Distance.reads`."""
    takes_states: ClassVar[bool] = False
    """Whether rows are state vectors. They then arrive as complex numbers, and are never scaled."""
    weights_: Floats
    """The trained weights. `learn=True` sets them, on the model's own copy of the encoder."""

    @abstractmethod
    def circuit(self, n_features: int) -> Circuit:
        """The gates that prepare one row. `Slot(c)` reads column c of `angles`."""

    def angles(self, X: Floats) -> Floats:
        """The table for the scaled rows `X`, one row for each. By default, the features themselves."""
        return X

    def fixed_features(self) -> int | None:
        """How many features it takes, or None if it adapts to the data."""
        return None

    def initial_weights(self, n_features: int) -> Floats:
        """Declare the weights that `learn=True` trains, as a vector of their starting values.

        `angles` reads them through `current_weights`, and may put any smooth function of them and the row
        in its table. `circuit` must not depend on them.
        """
        return np.empty(0)

    def current_weights(self, n_features: int) -> Floats:
        """The trained weights, or the initial ones if there has been no training."""
        return np.asarray(
            self.weights_ if "weights_" in vars(self) else self.initial_weights(n_features), float
        )

    def fit(self, X: Floats, comparison: Comparison) -> None:
        """Learn from the training rows, as numbers or arrays named with a final `_`. Models fit a copy.

        `circuit` and `angles` must work without it too, for drawings and checks.
        """

    def widen(self, comparison: Comparison) -> float:
        """Before `learn=True` trains, widen the fitted angles as far as is safe, and return the factor.

        Scales never pass 1, so they start at one over this factor, which is their room to grow.
        """
        return 1.0

    def margin(self, comparison: Comparison) -> float:
        """How far below 0 and above 1 a later row may reach after scaling. It is asked after `fit`."""
        return 0.0

    def rotations(self, X: Floats) -> Floats | None:
        """Each row's angles, such that fidelity is about the product of cos^2(difference / 2), if known.

        With them and a `remedy`, a model can warn of settings under which no neighbour stands out.
        """
        return None

    def remedy(self, comparison: Comparison) -> str | None:
        """What a user should change if no neighbour stands out, or None if `fit` has seen to that."""
        return None
