"""Conformance of noise models and codes."""

from __future__ import annotations

import numpy as np

from qknn_core.circuit import Channel, Circuit, Slot, gate
from qknn_core.estimators.kernel import QuantumKernel
from qknn_core.interfaces import Backend, Code, NoiseModel
from qknn_core.registry import resolve
from qknn_core.testing.consistency import REFERENCE
from qknn_core.testing.consistency_cases import protected_outcomes
from qknn_core.testing.rules import checked, clusters, require, require_close


def check_noise(noise: str | NoiseModel) -> None:
    """Its channels keep the trace, its confusion matrix is one, and a model runs under it."""
    plugin = checked(NoiseModel, noise)
    require(plugin, plugin.placement in ("encoding", "gate"), "have placement 'encoding' or 'gate'")
    channels, confusion = plugin.channels(), plugin.confusion()
    require(plugin, channels or confusion is not None, "have a channel or a confusion matrix")
    require(
        plugin, all(isinstance(c, Channel) and c.qubit == 0 for c in channels), "give Channels on qubit 0"
    )
    require(plugin, channels == plugin.channels(), "give the same channels on every call")
    for channel in channels:
        total = (channel.kraus.conj().mT @ channel.kraus).sum(axis=0)
        require_close(plugin, total, np.eye(2), "give channels that keep the trace")
    if confusion is not None:
        rule = "give a 2 x 2 confusion matrix whose rows are probabilities that sum to 1"
        require(plugin, np.shape(confusion) == (2, 2) and np.min(confusion) >= 0, rule)
        require_close(plugin, np.sum(confusion, axis=1), np.ones(2), rule)
    X, _ = clusters(4, 2)
    fast, plain = (
        QuantumKernel(noise=plugin, backend=backend, random_state=0).fit(X).transform(X)
        for backend in ("native", REFERENCE)
    )
    require_close(plugin, fast, plain, "give the same overlaps with and without the fast paths")


def check_code(code: str | Code) -> None:
    """Recovery undoes encoding, and the native backend's logical channel equals the real circuits."""
    plugin = checked(Code, code)
    encoding, recovery = plugin.encoding(), plugin.recovery()
    for circuit in (encoding, recovery):
        require(plugin, not circuit.noisy and not circuit.columns, "use gates alone, with constant angles")
    require(plugin, recovery.n_qubits >= encoding.n_qubits, "recover on at least the qubits that it encodes")

    prepare = Circuit(1, [gate("ry", 0, angle=Slot(0)), gate("rz", 0, angle=Slot(1))])
    steps = (step for part in (prepare, encoding, recovery, prepare.inverse()) for step in part.operations)
    rng, reference = np.random.default_rng(0), resolve(Backend, REFERENCE)
    returned = reference.run(Circuit(recovery.n_qubits, steps, [0]), rng.uniform(-3, 3, (4, 2)), None, rng)
    require_close(plugin, returned[:, 0], np.ones(4), "return the state to qubit 0 when no error occurs")
    if recovery.n_qubits <= 10:  # beyond that, the reference's density matrix takes minutes
        fast, plain = (
            protected_outcomes(plugin, backend) for backend in (resolve(Backend, "native"), reference)
        )
        require_close(plugin, fast, plain, "give the same outcomes with and without the fast paths")
