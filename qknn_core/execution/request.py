"""What passes and routes exchange."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from qknn_core.circuit import Circuit
from qknn_core.circuit.arrays import Floats, slices
from qknn_core.numerics.outcomes import Observable, Outcomes

_VALUES_PER_BATCH = 2**23


class Queries(NamedTuple):
    """`total` queries with `rows_each` consecutive rows, of which a table holds those from `first_row` on."""

    total: int
    rows_each: int
    first_row: int = 0


class Signal(NamedTuple):
    """The `share` of the ideal that a chip's errors leave, and the fewest shots that are then of use."""

    share: float
    shots_needed: int
    too_weak: bool
    """Whether the model has fewer shots than that, and the user does not insist."""


@dataclass(frozen=True, eq=False)
class Request:
    """Run a template on each row of a table. Without `observables`, the outcomes themselves are wanted."""

    circuit: Circuit
    table: Floats
    shots: int | None
    observables: Sequence[Observable] = ()
    mitigate: bool = False
    queries: Queries | None = None
    known_as: Circuit | None = None
    """The circuit that names its jobs in the journal, if that is not its own."""
    signal: Signal | None = None


Result = Callable[[slice], Outcomes]
"""The outcomes of some of a request's rows. They are read a batch at a time, which bounds memory."""

Expansion = tuple[list[Request], Callable[[Sequence[Result]], Result]]
"""The requests that stand for one, and the function that combines their results into its result."""

Pass = Callable[[Request], Expansion]


def postprocessed(request: Request, process: Callable[[Outcomes], Outcomes] = lambda same: same) -> Expansion:
    """The expansion into a single request, whose outcomes go through `process`."""
    return [request], lambda results: lambda rows: process(results[0](rows))


def expand(request: Request, passes: Sequence[Pass]) -> Expansion:
    """Apply each pass in turn to everything that the one before it gave."""
    if not passes:
        return postprocessed(request)
    requests, combine = passes[0](request)
    expansions = [expand(each, passes[1:]) for each in requests]

    def combine_all(results: Sequence[Result]) -> Result:
        remaining = iter(results)
        return combine([inner(list(islice(remaining, len(own)))) for own, inner in expansions])

    return [piece for own, _ in expansions for piece in own], combine_all


@dataclass(frozen=True)
class Workload:
    """A request, and the pieces that the passes made of it. A route returns a result for each piece."""

    request: Request
    pieces: list[Request]

    @property
    def batches(self) -> list[slice]:
        """The request's rows, in runs whose outcomes fit in memory together."""
        request, n_rows = self.request, len(self.request.table)
        if self.pieces[0].shots is not None:
            bits = sum(len(piece.table) * len(piece.circuit.measured) for piece in self.pieces) // n_rows
            per_row = (request.shots or 1) * max(4, bits // 4)
        else:
            held = self.pieces if request.observables else [request]
            per_row = sum(2 ** len(piece.circuit.measured) for piece in held)
        return slices(n_rows, _VALUES_PER_BATCH // per_row)
