"""Qiskit's states as rows of data."""

from typing import Any

from qknn_core.circuit.arrays import Array
from qknn_core.errors import InputError
from qknn_core.interfaces import import_extra
from qknn_core.interfaces.plugin import is_sdk_object


def vector_of(state: Any) -> Array | None:
    """From a `Statevector`, a pure `DensityMatrix` or a circuit. Qiskit's qubit 0 is its rightmost bit."""
    if is_sdk_object(state, "qiskit.quantum_info", "DensityMatrix"):
        if abs(state.purity() - 1) > 1e-8:
            raise InputError(
                f"Only pure states can be encoded, and one has purity {state.purity().real:.3f}."
            )
        state = state.to_statevector()
    elif is_sdk_object(state, "qiskit", "QuantumCircuit"):
        statevector = import_extra("qiskit.quantum_info", "qiskit").Statevector
        state = statevector(state.remove_final_measurements(inplace=False))
    return state.reverse_qargs().data if is_sdk_object(state, "qiskit.quantum_info", "Statevector") else None
