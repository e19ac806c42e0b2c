"""The share of the shots that each outcome takes, for a measurement that has no observables."""

from __future__ import annotations

import numpy as np

from qknn_core.circuit.arrays import Array, Floats
from qknn_core.execution.passes.sampling import drawn_shares
from qknn_core.numerics.outcomes import on_each_bit

EXACT = "the exact distribution"


def shares_of_run(results: Array) -> Floats:
    """From probabilities or bits, as `Backend.run` returns them."""
    if results.ndim == 2:
        return results
    _, shots, n_bits = results.shape
    places = 1 << np.arange(n_bits)[::-1]
    return np.array([np.bincount(bits @ places, minlength=2**n_bits) / shots for bits in results])


def shares_of_chances(
    chances: Floats, confusion: Floats | None, shots: int | None, rng: np.random.Generator
) -> Floats:
    """From the exact distribution, before readout error."""
    if confusion is not None:
        chances = on_each_bit(chances, [confusion] * (chances.shape[1].bit_length() - 1))
    return chances if shots is None else drawn_shares(chances, shots, rng)
