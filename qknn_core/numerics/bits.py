"""Shots as arrays of bits, the form that `Backend.run` returns."""

from __future__ import annotations

import numpy as np

from qknn_core.circuit.arrays import Array, Bits, Floats


def sample_bits(probabilities: Floats, shots: int, rng: np.random.Generator) -> Bits:
    """Draw shots from each row's distribution, in the form that `Backend.run` returns."""
    rows, n_outcomes = probabilities.shape
    counts = rng.multinomial(shots, probabilities / probabilities.sum(axis=1, keepdims=True))
    outcomes = np.repeat(np.tile(np.arange(n_outcomes), rows), counts.ravel()).reshape(rows, shots)
    return outcome_bits(rng.permuted(outcomes, axis=1, out=outcomes), n_outcomes.bit_length() - 1)


def outcome_bits(outcomes: Array, n_bits: int) -> Bits:
    """Spell integer outcomes as bits along a new last axis, leftmost bit first."""
    bits = np.empty((*outcomes.shape, n_bits), dtype=np.uint8)
    for place in range(n_bits):
        bits[..., place] = outcomes >> (n_bits - 1 - place) & 1
    return bits
