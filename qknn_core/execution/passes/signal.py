"""How much of a measurement survives a chip's errors, and the shots that it then takes to rank neighbours."""

from __future__ import annotations

from collections.abc import Sequence
from math import ceil, log, prod
from statistics import fmean

from scipy.special import pdtr

from qknn_core.chips import Layout
from qknn_core.circuit import Part
from qknn_core.execution.request import Request
from qknn_core.interfaces import Chip
from qknn_core.numerics.outcomes import Tolerant, is_event

# With fewer shots than this, even an ideal device's swap test loses over a fifth of its accuracy on iris.
_LEAST_IDEAL_SHOTS = 8
_FAINTEST = 1e-9


def expected_signal(chip: Chip, request: Request, laid_out: Sequence[tuple[Part, Layout]]) -> float:
    """The chance that no error touches a shot of an observable, as a mean over the request's observables."""
    owners = {bit: (n, own) for n, (part, _) in enumerate(laid_out) for own, bit in enumerate(part.positions)}
    # A parity stands for all the bits that are read, and so do outcomes that are wanted whole.
    whole = len(owners) > len(request.circuit.measured)
    shares = []
    for observable in request.observables or [{}]:
        bits: dict[int, list[int]] = {}
        for bit in owners if whole or not observable else (bit for key in observable for bit in key):
            bits.setdefault(owners[bit][0], []).append(owners[bit][1])
        share = max(_FAINTEST, prod(laid_out[n][1].survival(chip, tuple(own)) for n, own in bits.items()))
        # Errors are rare and independent, so their number follows Poisson's law.
        shares.append(pdtr(observable.misses, -log(share)) if isinstance(observable, Tolerant) else share)
    return fmean(shares)


def shots_needed(request: Request, signal: float) -> int:
    """The fewest shots that are worth paying for. Several observables add up, so their shots do too."""
    # An event's noise shrinks with its chance. That of a mean of +1 and -1 stays, however small the mean.
    counts_events = not request.observables or is_event(request.observables)
    worth = (signal if counts_events else signal**2) * max(1, len(request.observables))
    return ceil(_LEAST_IDEAL_SHOTS / worth)
