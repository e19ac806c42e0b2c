"""A parameterised Qiskit circuit as an encoder, for any backend."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from qknn_core.circuit.foreign_gates import is_named, named
from qknn_core.circuit.formulas import Value
from qknn_core.circuit.imported import Draft
from qknn_core.errors import InputError
from qknn_core.interfaces import import_extra
from qknn_core.interfaces.imported import NamedParameterEncoder
from qknn_core.interfaces.plugin import is_sdk_object

USE_AMPLITUDE = (
    "Use encoder='amplitude', which puts a row in the amplitudes too, or 'state' for complex rows."
)

_WITHOUT_EFFECT = ("barrier", "delay", "global_phase")


@dataclass
class QiskitEncoder(NamedParameterEncoder):
    """A `QuantumCircuit`, or a function such as `zz_feature_map` that makes one from the number of features.

    Feature i is `feature_map.parameters[i]`, once `weights` are set aside, unless `features` lists them.
    """

    name = "qiskit_circuit"
    feature_map: Any

    def __post_init__(self) -> None:
        self.validate()

    def validate(self) -> None:
        circuit = import_extra("qiskit", "qiskit").QuantumCircuit
        self.require(
            isinstance(self.feature_map, circuit) or callable(self.feature_map),
            "feature_map",
            "a QuantumCircuit, or a function from the number of features to one",
        )

    def fixed_features(self) -> int | None:
        return None if callable(self.feature_map) else super().fixed_features()

    def read(self, n_features: int | None) -> Draft:
        source = self.feature_map
        if callable(source) and n_features is not None:
            source = source(n_features)
        if not is_sdk_object(source, "qiskit", "QuantumCircuit"):
            raise InputError(f"QiskitEncoder needs a QuantumCircuit here, got a {type(source).__name__}.")
        # A transpiled circuit knows where on the device each of its own qubits ends up.
        order = source.layout.final_index_layout() if source.layout else ()
        draft = Draft(parameters=[parameter.name for parameter in source.parameters], order=order)

        @cache
        def angle(value: Any) -> Value:
            return draft.tape.from_sympy(value.sympify() if getattr(value, "parameters", None) else value)

        _add(source, range(source.num_qubits), draft, angle)
        return draft


def _add(circuit: Any, wires: Sequence[int], draft: Draft, angle: Callable[[Any], Value]) -> None:
    for step in circuit.data:
        name, qubits = step.name, [wires[circuit.find_bit(qubit).index] for qubit in step.qubits]
        if name in _WITHOUT_EFFECT:
            continue
        if name == "measure":
            draft.measure(qubits)
        elif step.is_standard_gate() and is_named(name):
            draft.add(named(name, [angle(value) for value in step.params], qubits))
        elif name == "ParameterizedInitialize":
            raise InputError(f"raw_feature_vector has other gates for each row. {USE_AMPLITUDE}")
        elif (definition := getattr(step.operation, "definition", None)) is not None:
            _add(definition, qubits, draft, angle)
        else:
            raise InputError(
                f"An encoder is made of gates, and the Qiskit circuit holds {name!r}. "
                "Remove it, or transpile the circuit to standard gates first."
            )
