"""Gradients of expectations and of fidelities: adjoint where the backend can, and else by parameter shift."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from qknn_core.circuit import Circuit, Slot, decompose
from qknn_core.circuit.arrays import Floats, slices
from qknn_core.circuit.decomposition import ELEMENTARY_GATES
from qknn_core.circuit.structure import without_fixed_tail
from qknn_core.execution.executor import Executor
from qknn_core.execution.request import Queries
from qknn_core.interfaces import Differentiator, Distance, Observable, Pairs, Rows, outcome_bits
from qknn_core.interfaces.gradients import LossSlopes, PullBack
from qknn_core.numerics.outcomes import values_of
from qknn_core.registry import resolve

_ANGLES_PER_TABLE = 2**23
_ADJOINT = "adjoint gradients of simulated states"
# The shift rule holds for rotations whose generators have two eigenvalues, which controls would spoil.
_SHIFTABLE = ELEMENTARY_GATES | {"rxx", "ryy", "rzz"}
# It has the fewest qubits and the least shot noise, and is linear in each state, as the shift rule needs.
_FIDELITY_TEST = "inversion"


def differentiator(lab: Executor) -> Differentiator | None:
    """The backend, if it has gradients of its own and the call is exact and noiseless."""
    exact = lab.shots is None and not lab.config.noise.models
    return lab.backend if exact and isinstance(lab.backend, Differentiator) else None


def expectations(
    lab: Executor,
    circuit: Circuit,
    observables: Sequence[Observable],
    table: Floats,
    weights: Floats,
    mitigate: bool,
) -> Floats:
    """Every observable for each row under each set of `weights`; shape (rows, sets, observables)."""
    batches = []
    for rows in slices(len(table), _ANGLES_PER_TABLE // (len(weights) * circuit.n_columns)):
        angles = np.hstack(
            [table[rows].repeat(len(weights), axis=0), np.tile(weights, (len(table[rows]), 1))]
        )
        # A row's shifted weights share their qubits, so that no difference between places enters a gradient.
        queries = Queries(len(table), len(weights), rows.start * len(weights))
        batches.append(lab.expect(circuit, angles, observables, lab.shots, mitigate, queries))
    return np.vstack(batches).reshape(len(table), len(weights), -1)


def differentiate(
    lab: Executor,
    circuit: Circuit,
    observables: Sequence[Observable],
    table: Floats,
    weights: Floats,
    slopes: LossSlopes,
    mitigate: bool,
) -> tuple[Floats, Floats]:
    """The expectations, and the gradient of the loss with these `slopes`: adjoint, or by parameter shift."""
    if backend := differentiator(lab):
        outcomes = outcome_bits(np.arange(2 ** len(circuit.measured)), len(circuit.measured))
        values = np.column_stack([values_of(observable, outcomes) for observable in observables])
        if found := backend.adjoint(circuit, table, weights, values, slopes):
            lab.record(_ADJOINT, circuits=len(table), jobs=1)
            return found
    measured = expectations(lab, circuit, observables, table, weights + _shifts(len(weights)), mitigate)
    outputs, derivatives = _shift_rule(measured)
    return outputs, np.einsum("rwo,ro->w", derivatives, slopes(slice(None), outputs))


def adjoint_rows(lab: Executor, encoding: Circuit) -> int:
    """The most rows that `differentiate_fidelities` should be given, or 0 if it will shift parameters."""
    backend = differentiator(lab)
    return backend.fidelity_capacity(without_fixed_tail(encoding)) if backend else 0


def differentiate_fidelities(lab: Executor, encoding: Circuit, table: Floats) -> tuple[Floats, PullBack]:
    """The fidelity of every pair of rows, and the backward pass from those to the table."""
    if (backend := differentiator(lab)) and adjoint_rows(lab, encoding):
        lab.record(_ADJOINT, circuits=len(table), jobs=1)
        return backend.fidelity_adjoint(without_fixed_tail(encoding), table)
    circuit, slots = _one_column_per_gate(encoding)
    columns, scales = [slot.column for slot in slots], np.array([slot.scale for slot in slots])
    fidelities, derivatives = _shift_rule(_shifted_fidelities(lab, circuit, table[:, columns] * scales))

    def pull_back(slopes: Floats) -> Floats:
        # A fidelity is symmetric, so shifting the first row of each ordered pair serves both.
        by_gate, gradient = np.einsum("igj,ij->gi", derivatives, slopes + slopes.T), np.zeros(table.shape)
        np.add.at(gradient.T, columns, scales[:, None] * by_gate)
        return gradient

    return (fidelities + fidelities.T) / 2 + np.eye(len(table)), pull_back


def _shifts(n_angles: int, which: slice = slice(None)) -> Floats:
    """No shift, then a quarter turn ahead for each angle in turn, then one back; or some of those."""
    places = np.arange(2 * n_angles + 1)[which, None] - 1
    angles = np.arange(n_angles)
    shifts: Floats = np.pi / 2 * (places == angles) - np.pi / 2 * (places == n_angles + angles)
    return shifts


def _shift_rule(measured: Floats) -> tuple[Floats, Floats]:
    """Values and their derivatives, from measurements under the `_shifts` along axis 1."""
    ahead, behind = np.split(measured[:, 1:], 2, axis=1)
    return measured[:, 0], (ahead - behind) / 2


@lru_cache(maxsize=16)
def _one_column_per_gate(encoding: Circuit) -> tuple[Circuit, list[Slot]]:
    """A circuit with the same fidelities in which any gate can be shifted alone, and what each gate read."""
    gates, slots = [], list[Slot]()
    for step in decompose(without_fixed_tail(encoding), _SHIFTABLE).gates:
        if isinstance(step.angle, Slot):
            slots.append(step.angle)
        gates.append(replace(step, angle=Slot(len(slots) - 1)) if isinstance(step.angle, Slot) else step)
    return Circuit(encoding.n_qubits, gates), slots


def _shifted_fidelities(lab: Executor, circuit: Circuit, angles: Floats) -> Floats:
    """Each row under each shift, against each other row; shape (rows, shifts, rows), with 0 for itself."""
    (n_rows, n_angles), noise, test = angles.shape, lab.config.noise, resolve(Distance, _FIDELITY_TEST)
    preparation = noise.prepare(circuit)
    table = preparation.table(angles, lab.rng)
    references = Rows(table, circuit, preparation.circuit, table, None, noise.after_encoding)
    others = np.nonzero(~np.eye(n_rows, dtype=bool))[1].reshape(n_rows, -1)
    measured = np.zeros((n_rows, 2 * n_angles + 1, n_rows))
    for some in slices(measured.shape[1], _ANGLES_PER_TABLE // table.size):
        shifts = np.pad(_shifts(n_angles, some), [(0, 0), (0, table.shape[1] - n_angles)])
        shifted = (table[:, None] + shifts).reshape(-1, table.shape[1])
        queries = replace(references, features=shifted, table=shifted)
        found = test.fidelities(
            Pairs(lab, queries, references, lab.shots, others.repeat(len(shifts), axis=0))
        )
        np.put_along_axis(measured[:, some], others[:, None], found.reshape(n_rows, len(shifts), -1), axis=2)
    return measured
