"""One circuit for each query, which holds every training row in superposition."""

from qknn_search.superposed.search import SuperposedSearch

__all__ = ["SuperposedSearch"]
