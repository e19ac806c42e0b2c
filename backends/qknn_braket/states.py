"""Braket's states as rows of data."""

from typing import Any

from qknn_core.circuit.arrays import Array
from qknn_core.errors import InputError
from qknn_core.interfaces.plugin import is_sdk_object


def vector_of(state: Any) -> Array | None:
    """From the result of a circuit that ends in `state_vector()`."""
    if not is_sdk_object(state, "braket.tasks", "GateModelQuantumTaskResult"):
        return None
    vectors: list[Array] = [each.value for each in state.result_types if each.type.type == "statevector"]
    if not vectors:
        raise InputError("A Braket result holds no state. End its circuit in state_vector(), with shots=0.")
    return vectors[0]
