"""A Braket circuit with free parameters as an encoder, for any backend."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from qknn_core.circuit import Gate, controlled
from qknn_core.circuit.foreign_gates import from_matrix, named, phase, power
from qknn_core.circuit.imported import Draft
from qknn_core.interfaces.imported import NamedParameterEncoder
from qknn_core.interfaces.plugin import is_sdk_object

_WITHOUT_EFFECT = ("StartVerbatimBox", "EndVerbatimBox", "Barrier")


@dataclass
class BraketEncoder(NamedParameterEncoder):
    """A Braket `Circuit` whose free parameters, apart from `weights`, take the features."""

    name = "braket_circuit"
    feature_map: Any

    def validate(self) -> None:
        fits = is_sdk_object(self.feature_map, "braket.circuits", "Circuit")
        self.require(fits, "feature_map", "a Braket Circuit")

    def read(self, n_features: int | None) -> Draft:
        draft = Draft()
        for step in self.feature_map.instructions:
            qubits, controls = ([int(qubit) for qubit in group] for group in (step.target, step.control))
            if step.operator.name == "Measure":
                draft.measure(qubits)
            elif step.operator.name not in _WITHOUT_EFFECT:
                gates = power(_gates(step.operator, qubits, draft), step.power)
                draft.add(controlled(gates, controls, step.control_state.as_tuple))
        return draft


def _gates(operator: Any, qubits: list[int], draft: Draft) -> list[Gate]:
    if operator.name == "Unitary":
        return from_matrix(operator.to_matrix(), qubits)
    values = getattr(operator, "parameters", ())
    angles = [draft.tape.from_sympy(getattr(value, "expression", value)) for value in values]
    return [phase(*angles)] if operator.name == "GPhase" else named(operator.name, angles, qubits)
