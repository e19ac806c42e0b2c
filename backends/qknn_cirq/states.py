"""Cirq's states as rows of data."""

from typing import Any

from qknn_core.circuit.arrays import Array
from qknn_core.errors import InputError
from qknn_core.interfaces.plugin import is_sdk_object


def vector_of(state: Any) -> Array | None:
    """From a simulation's result, a `QuantumState` or a `ProductState`, with the qubits in sorted order."""
    if is_sdk_object(state, "cirq", "StateVectorTrialResult"):
        axes = [axis for _, axis in sorted(state.qubit_map.items())]
        vector = state.final_state_vector.reshape((2,) * len(axes)).transpose(axes).ravel()
    elif is_sdk_object(state, "cirq", "QuantumState", "ProductState"):
        if (vector := state.state_vector()) is None:
            raise InputError("Only state vectors can be encoded, and one QuantumState is a density matrix.")
    else:
        return None
    amplitudes: Array = vector
    return amplitudes
