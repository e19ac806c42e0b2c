"""The first paper taken to the letter, where we depart from it, so that the difference can be measured."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from qknn_core.circuit import Circuit, Slot, controlled, gate, inverse
from qknn_core.estimators.network import Network
from qknn_core.execution import Executor, Noise, RunConfig
from qknn_core.interfaces import Backend, Code, Encoder, NoiseModel
from qknn_core.registry import resolve, resolve_all


@dataclass
class PrintedSyndromeTable(Code):
    """The 3-qubit code with Table 4's corrections, its qubits numbered as its stabilisers number them."""

    def encoding(self) -> Circuit:
        return Circuit(3, [gate("cx", 0, 1), gate("cx", 1, 2)])

    def recovery(self) -> Circuit:
        # Decoding leaves the syndrome on the last two qubits. The table flips qubit 1 on S1 = +1, S2 = -1.
        return Circuit(3, [*inverse(self.encoding().gates), *controlled([gate("x", 0)], [1, 2], [0, 1])])


def logical_error(noise: str, code: str | Code | None) -> float:
    """The chance that a qubit leaves the noise and the code with any error, found from half a Bell pair."""
    entangle = [gate("h", 0), gate("cx", 0, 1)]
    channel = Noise(resolve_all(NoiseModel, noise), None if code is None else resolve(Code, code))
    sent = channel.prepare(Circuit(2, entangle, [0])).circuit
    circuit = Circuit(sent.n_qubits, [*sent.operations, *inverse(entangle)], [0, 1])
    return float(1 - _lab().run(circuit, np.zeros((1, 0)), None)[0, 0])


def syndrome_chances(noise: str) -> dict[str, float]:
    """How often one qubit's 3-qubit code shows each syndrome of Table 4, read from the code's own circuit."""
    channel = Noise(resolve_all(NoiseModel, noise), resolve(Code, "repetition"))
    sent = channel.prepare(Circuit(1, [gate("h", 0)])).circuit
    chances = _lab().run(Circuit(sent.n_qubits, sent.operations, [1, 2]), np.zeros((1, 0)), None)[0]
    return dict(zip(("+1, +1", "+1, -1", "-1, +1", "-1, -1"), chances.tolist(), strict=True))


def output_ranges(qubits: int = 4, layers: int = 3, trials: int = 200) -> tuple[float, float]:
    """How far random weights move any output on one row: with Equation 14's layers, and with ours."""
    rng = np.random.default_rng(0)
    ours = Network(qubits, qubits, layers, False, qubits, Noise())
    printed = [gate("ry", qubit, angle=Slot(qubit, np.pi)) for qubit in range(qubits)]
    for layer in range(1, layers + 1):
        printed += [gate("rz", qubit, angle=Slot(layer * qubits + qubit)) for qubit in range(qubits)]
        printed += [gate("cx", *pair) for pair in pairwise(range(qubits))]
    weights = rng.uniform(0, 2 * np.pi, (trials, 3 * layers * qubits))
    table = np.hstack([np.tile(rng.random(qubits), (trials, 1)), weights])
    before, after = (
        float(np.ptp(_lab().expect(circuit, table, ours.observables, None), axis=0).max())
        for circuit in (Circuit(qubits, printed), ours.circuit)
    )
    return before, after


def with_drawn_errors(p: float, seed: int, qubits: int = 4) -> Circuit:
    """Figure 5: the paper's encoding, then X, Y or Z on each qubit with probability p / 3 each."""
    encoding = resolve(Encoder, "ising_xy:span=2pi").circuit(qubits)
    errors = np.random.default_rng(seed).choice(list("ixyz"), qubits, p=[1 - p, p / 3, p / 3, p / 3])
    drawn = (gate(str(error), qubit) for qubit, error in enumerate(errors) if error != "i")
    return Circuit(qubits, [*encoding.operations, *drawn])


def _lab() -> Executor:
    return Executor(RunConfig(resolve(Backend, "native")))
