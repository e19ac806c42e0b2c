"""PennyLane's states as rows of data. What `qml.state()` returns is a plain vector already."""

from typing import Any

from qknn_core.circuit.arrays import Array
from qknn_core.interfaces.plugin import is_sdk_object


def vector_of(state: Any) -> Array | None:
    """From `StatePrep` or `BasisState`, with the wires in sorted order."""
    if not is_sdk_object(state, "pennylane.operation", "StatePrepBase"):
        return None
    vector: Array = state.state_vector(wire_order=sorted(state.wires)).ravel()
    return vector
