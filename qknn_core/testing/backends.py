"""Conformance of backends."""

from __future__ import annotations

import numpy as np

from qknn_core.circuit import Circuit, Slot, gate
from qknn_core.interfaces import Backend
from qknn_core.testing.consistency import check_backends, local_simulator
from qknn_core.testing.rules import checked, require

_SHOTS = 5000


def check_backend(backend: str | Backend) -> None:
    """All of `qknn check`, and the rules for shots and seeds. A device is refused, never run."""
    plugin = checked(Backend, local_simulator(backend))
    problems = check_backends([plugin]).problems
    require(plugin, not problems, "agree with gate-by-gate simulation:\n" + "\n".join(problems))

    table = np.full((3, 1), np.pi / 2)
    table.flags.writeable = False
    for coin in (gate("ry", 0, angle=Slot(0)), gate("h", 0)):
        circuit, rng = Circuit(1, [coin]), np.random.default_rng(0)
        first, second = (plugin.run(circuit, table, _SHOTS, rng) for _ in range(2))
        require(plugin, first.dtype == np.uint8, f"return shots as uint8, not {first.dtype}")
        repeat = plugin.run(circuit, table, _SHOTS, np.random.default_rng(0))
        require(plugin, np.array_equal(first, repeat), "take all its randomness from `rng`")

        # The correlation of every two runs at every offset, which also finds shots that come sorted.
        spectra = np.fft.rfft(2.0 * np.concatenate([first, second])[..., 0] - 1)
        correlations = np.fft.irfft(spectra[:, None] * spectra.conj(), _SHOTS) / _SHOTS
        np.fill_diagonal(correlations[:, :, 0], 0)
        independent = np.abs(correlations).max() < 8 / _SHOTS**0.5
        require(plugin, independent, "give every row and every call fresh shots, in random order")
