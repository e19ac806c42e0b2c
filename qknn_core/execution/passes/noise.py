"""Simulated noise that belongs to a whole test, as opposed to a prepared state."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from qknn_core.execution.noise import Noise
from qknn_core.execution.request import Expansion, Request, postprocessed


def add_gate_noise(noise: Noise, request: Request) -> Expansion:
    """Put the channels that follow every gate into the circuit."""
    return postprocessed(replace(request, circuit=noise.after_gates(request.circuit)))


def add_readout_error(noise: Noise, rng: Callable[[], np.random.Generator], request: Request) -> Expansion:
    """Misread the measured bits. This is done here for every backend, since the SDKs disagree on it."""
    if (confusion := noise.confusion) is None:
        return postprocessed(request)
    return postprocessed(request, lambda outcomes: outcomes.misread(confusion, rng()))
