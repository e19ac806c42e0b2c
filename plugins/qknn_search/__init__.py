"""The built-in searches."""

from qknn_core.interfaces import Search
from qknn_core.registry import hookimpl
from qknn_search.auto import AutoSearch
from qknn_search.exhaustive import ExhaustiveSearch
from qknn_search.minimum import QuantumMinimum
from qknn_search.racing import RacingSearch
from qknn_search.superposed import SuperposedSearch

__all__ = ["AutoSearch", "ExhaustiveSearch", "QuantumMinimum", "RacingSearch", "SuperposedSearch"]


@hookimpl
def qknn_searches() -> list[type[Search]]:
    return [AutoSearch, ExhaustiveSearch, RacingSearch, SuperposedSearch, QuantumMinimum]
