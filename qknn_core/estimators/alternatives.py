"""Other ways to make a prediction, for a plan to name the cheaper ones."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from math import ceil, sqrt

from qknn_core.circuit.arrays import Floats
from qknn_core.estimators.index import NeighborIndex
from qknn_core.execution import RunConfig
from qknn_core.execution.accounting.budget import Alternatives
from qknn_core.execution.accounting.plan import current_account
from qknn_core.interfaces import Distance, Search
from qknn_core.registry import registry, resolve

BALLS = "granular balls (splitter 'fixed'), once fitted"


def offer_alternatives(
    config: RunConfig, index: NeighborIndex, search: Search, queries: Floats, k: int
) -> None:
    """Let a plan compare this search with each other distance, its fit included, and with sqrt(N) centres."""

    def nearest(among: NeighborIndex, count: int, how: Search = search) -> None:
        among.nearest(replace(config, account=current_account()), how, queries, count)

    def with_distance(name: str) -> None:
        distance, training = resolve(Distance, name), index.rows.features
        other = NeighborIndex(index.encoder, distance, queries.shape[1], index.noise)
        distance.fit(training)
        nearest(other.fit(replace(config, account=current_account()), training), k)

    def alternatives() -> Alternatives:
        centers = index.among(index.rows[: ceil(sqrt(len(index)))])
        others = {f"distance {name!r}": partial(with_distance, name) for name in registry().names(Distance)}
        if config.backend.limits and search.name == "racing":  # it may not repay its jobs' fees
            others["search 'exhaustive'"] = partial(nearest, index, k, resolve(Search, "exhaustive"))
        return {BALLS: partial(nearest, centers, 1), **others}

    if config.shots:
        config.account.compare(partial(nearest, index, k), alternatives)
