# scikit-learn ships no types, and mypy lets a subclass of an untyped class have any attribute.
# These stubs cover only the classes that qknn subclasses. Every other name stays untyped.
from typing import Any

def __getattr__(name: str) -> Any: ...
