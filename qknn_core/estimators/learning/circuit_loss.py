"""The loss of a few rows through the encoder's own circuit, whatever that is."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from qknn_core.circuit import Circuit
from qknn_core.circuit.arrays import Floats, Indices
from qknn_core.estimators.index import angles_of
from qknn_core.estimators.learning.objectives import Targets, alignment_loss, decay, vote_loss
from qknn_core.execution import Executor
from qknn_core.execution.gradients import differentiate_fidelities
from qknn_core.interfaces import Encoder

_STEP = 1e-5


@dataclass
class CircuitLoss:
    """Its parameters are the logs of the features' stretches, the weights, and a log factor on `power`.

    `X` holds the rows at their first scales. Without a `power` the loss is a kernel's, and not a vote's.
    """

    lab: Executor
    encoder: Encoder
    circuit: Circuit
    X: Floats
    targets: Targets
    power: float | None

    def __call__(self, parameters: Floats, rows: Indices, emphasis: float = 1.0) -> tuple[float, Floats]:
        """The loss of `rows` among themselves, times `emphasis`, with the penalty; and the gradient."""
        X, n_features = self.X[rows], self.X.shape[1]
        table, gradient = self.table(parameters, X), np.zeros(len(parameters))
        fidelities, pull_back = differentiate_fidelities(self.lab, self.circuit, table)
        if self.power is None:
            loss, slopes = alignment_loss(fidelities, self.targets, rows)
        else:
            loss, slopes, gradient[-1] = self._vote(fidelities, rows, self.power * np.exp(parameters[-1]))
        gradient[:-1] = self._through_angles(parameters, X, table, pull_back(slopes))
        penalty, on_stretches, on_power = decay(parameters[:n_features], self.power and parameters[-1])
        gradient *= emphasis
        gradient[:n_features] += on_stretches
        gradient[-1] += on_power
        return emphasis * loss + penalty, gradient

    def table(self, parameters: Floats, X: Floats) -> Floats:
        """The angles of `X` under these parameters, whose weights the encoder keeps."""
        if len(weights := parameters[X.shape[1] : -1]):
            self.encoder.weights_ = weights.copy()
        return angles_of(self.encoder, self.circuit, X * np.exp(parameters[: X.shape[1]]))

    def _vote(self, fidelities: Floats, rows: Indices, power: float) -> tuple[float, Floats, float]:
        others = ~np.eye(len(rows), dtype=bool)
        voters = np.broadcast_to(rows, others.shape)[others].reshape(len(rows), -1)
        floor = 1 / self.lab.shots if self.lab.shots else 1e-100
        lifted = fidelities[others].reshape(voters.shape).clip(0) + floor
        logits = power * np.log(lifted)
        loss, by_logit = vote_loss(logits, self.targets, rows, voters)
        slopes = np.zeros(others.shape)
        slopes[others] = (power * by_logit / lifted).ravel()
        return loss, slopes, float(np.vdot(by_logit, logits))

    def _through_angles(self, parameters: Floats, X: Floats, table: Floats, slopes: Floats) -> Floats:
        """The chain rule through `Encoder.angles`, which is classical, by differences of second order."""
        if len(parameters) == X.shape[1] + 1 and self.encoder.angles(X) is X:
            return np.pad((slopes * table).sum(axis=0), (0, X.shape[1] - table.shape[1]))
        gradient = np.empty(len(parameters) - 1)
        for place in range(len(gradient)):
            # Steps go down only, since a scale above 1 may leave the range that the encoder takes.
            step = _STEP * (np.arange(len(parameters)) == place)
            near, far = (table - self.table(parameters - count * step, X) for count in (1, 2))
            gradient[place] = np.vdot(slopes, 4 * near - far) / (2 * _STEP)
        return gradient
