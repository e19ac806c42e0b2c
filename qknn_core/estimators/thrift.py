"""What a prediction would cost with other choices, for a plan to name the cheaper ones."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from math import ceil, sqrt

from qknn_core.circuit.arrays import Floats
from qknn_core.errors import InputError
from qknn_core.estimators.comparing import ComparingEstimator
from qknn_core.estimators.resolution import without_resolution_warnings
from qknn_core.execution.planning import Rehearsal
from qknn_core.interfaces import Distance, Rows
from qknn_core.registry import registry

BALLS = "granular balls (splitter 'fixed'), once fitted"


def note_savings(
    model: ComparingEstimator, scaled: Floats, references: Rows, k: int, rehearsal: Rehearsal
) -> None:
    """Rehearse each distance that reads this encoder, its fit included, and sqrt(N) centres."""

    @without_resolution_warnings()
    def with_distance(name: str) -> None:
        twin = model._twin()
        twin.distance, twin.encoder, twin.scaler = name, model.encoder_, None
        training = twin._begin_fit(references.features)
        twin._neighbors(scaled, twin._encode(twin._lab("fit", training), training), k)

    own = Rehearsal().of(partial(model._neighbors, scaled, references, k))
    centers = references[: ceil(sqrt(len(references)))]
    choices: dict[str, Callable[[], object]] = {BALLS: partial(model._neighbors, scaled, centers, 1)}
    choices |= {f"distance {name!r}": partial(with_distance, name) for name in registry().names(Distance)}
    for choice, work in choices.items():
        with suppress(InputError):  # a distance that does not fit the encoder or the device
            rehearsal.could_save(choice, own.usage.shots - Rehearsal().of(work).usage.shots)
