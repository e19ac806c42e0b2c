"""Expectations and gradients of a circuit whose last columns are weights that all rows share."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from qknn_core.circuit import Circuit
from qknn_core.circuit.arrays import Floats, slices
from qknn_core.execution.executor import Executor
from qknn_core.interfaces import Differentiator, Observable, outcome_bits
from qknn_core.interfaces.gradients import LossSlopes
from qknn_core.numerics.outcomes import values_of

_ANGLES_PER_TABLE = 2**23


def expectations(
    lab: Executor, circuit: Circuit, observables: Sequence[Observable], table: Floats, weights: Floats
) -> Floats:
    """Every observable for each row under each set of `weights`; shape (rows, sets, observables)."""
    batches = []
    for rows in slices(len(table), _ANGLES_PER_TABLE // (len(weights) * circuit.n_columns)):
        angles = np.hstack(
            [table[rows].repeat(len(weights), axis=0), np.tile(weights, (len(table[rows]), 1))]
        )
        batches.append(lab.expect(circuit, angles, observables, lab.shots))
    return np.vstack(batches).reshape(len(table), len(weights), -1)


def differentiate(
    lab: Executor,
    circuit: Circuit,
    observables: Sequence[Observable],
    table: Floats,
    weights: Floats,
    slopes: LossSlopes,
) -> tuple[Floats, Floats]:
    """The expectations, and the gradient of the loss with these `slopes`: adjoint, or by parameter shift."""
    if isinstance(lab.backend, Differentiator) and lab.shots is None and not lab.config.noise.models:
        outcomes = outcome_bits(np.arange(2 ** len(circuit.measured)), len(circuit.measured))
        values = np.column_stack([values_of(observable, outcomes) for observable in observables])
        if found := lab.backend.adjoint(circuit, table, weights, values, slopes):
            lab.record("adjoint gradients of simulated states", circuits=len(table), jobs=1)
            return found
    shifts = np.pi / 2 * np.eye(len(weights))
    shifted = np.vstack([weights, weights + shifts, weights - shifts])
    measured = expectations(lab, circuit, observables, table, shifted)
    ahead, behind = np.split(measured[:, 1:], 2, axis=1)
    outputs = measured[:, 0]
    return outputs, np.einsum("rwo,ro->w", ahead - behind, slopes(slice(None), outputs)) / 2
