"""A Cirq circuit with symbols as an encoder, for any backend."""

from __future__ import annotations

import cmath
from collections.abc import Iterator
from dataclasses import dataclass
from math import pi
from typing import Any

from qknn_core.circuit import Gate, controlled, gate, inverse
from qknn_core.circuit.foreign_gates import from_matrix, phase, turn
from qknn_core.circuit.formulas import Formula, Value
from qknn_core.circuit.imported import Draft
from qknn_core.errors import InputError
from qknn_core.interfaces import import_extra
from qknn_core.interfaces.imported import NamedParameterEncoder
from qknn_core.interfaces.plugin import is_sdk_object
from qknn_core.messages import quoted

# Each family at exponent 1, and the rotation that its other powers are made of.
_POWERS = {
    "XPowGate": ("x", "rx"),
    "YPowGate": ("y", "ry"),
    "ZPowGate": ("z", "rz"),
    "HPowGate": ("h", "rx"),
    "CXPowGate": ("cx", "rx"),
    "CZPowGate": ("cz", "p"),
    "CCXPowGate": ("ccx", "rx"),
    "CCZPowGate": ("ccz", "p"),
    "SwapPowGate": ("swap", "rx"),
    "XXPowGate": (None, "rxx"),
    "YYPowGate": (None, "ryy"),
    "ZZPowGate": (None, "rzz"),
    "ISwapPowGate": (None, "xy"),
}


@dataclass
class CirqEncoder(NamedParameterEncoder):
    """A `cirq.Circuit` whose SymPy symbols, apart from `weights`, take the features. Qubits are sorted."""

    name = "cirq_circuit"
    feature_map: Any

    def validate(self) -> None:
        fits = is_sdk_object(self.feature_map, "cirq", "AbstractCircuit")
        self.require(fits, "feature_map", "a cirq.Circuit")

    def read(self, n_features: int | None) -> Draft:
        cirq, draft = import_extra("cirq", "cirq"), Draft()
        qubits = sorted(self.feature_map.all_qubits())
        if any(qubit.dimension != 2 for qubit in qubits):
            raise InputError("An encoder acts on qubits, and the Cirq circuit has qudits.")
        places = {qubit: place for place, qubit in enumerate(qubits)}
        for operation in self.feature_map.all_operations():
            if isinstance(operation.gate, cirq.MeasurementGate):
                draft.measure(places[qubit] for qubit in operation.qubits)
            else:
                draft.add(_gates(operation, places, draft, exact_phase=False))
        return draft


def _gates(operation: Any, places: dict[Any, int], draft: Draft, exact_phase: bool) -> Iterator[Gate]:
    """Cirq's decompositions of fixed gates may lose a global phase, which matters under a control."""
    cirq, operation = import_extra("cirq", "cirq"), operation.untagged
    kind, qubits = operation.gate, [places[qubit] for qubit in operation.qubits]
    family = next((name for name in _POWERS if isinstance(kind, getattr(cirq, name))), None)
    if isinstance(kind, cirq.IdentityGate | cirq.WaitGate):
        return
    if family:
        exponent = draft.tape.from_sympy(kind.exponent)
        yield from _power(family, exponent, qubits)
        if exact_phase:
            yield phase(pi * kind.global_shift * exponent)
    elif isinstance(kind, cirq.ControlledGate):
        count = kind.num_controls()
        inner = list(_gates(kind.sub_gate.on(*operation.qubits[count:]), places, draft, exact_phase=True))
        for values in kind.control_values.expand():
            yield from controlled(inner, qubits[:count], values)
    elif cirq.has_unitary(operation) and (exact_phase or len(qubits) < 2 or _parts(operation) is None):
        if qubits:
            yield from from_matrix(cirq.unitary(operation), qubits)
        else:
            yield phase(cmath.phase(cirq.unitary(operation).item()))
    elif not cirq.control_keys(operation) and (parts := _parts(operation)) is not None:
        for part in parts:
            yield from _gates(part, places, draft, exact_phase)
    else:
        raise InputError(
            f"An encoder is made of gates, and the Cirq circuit holds {quoted(operation)}. "
            "Remove it, or write it in rotations. Noise goes in the model's noise=..."
        )


def _parts(operation: Any) -> list[Any] | None:
    parts: list[Any] | None = import_extra("cirq", "cirq").decompose_once(operation, None)
    return parts


def _power(family: str, exponent: Value, qubits: list[int]) -> list[Gate]:
    whole, rotation = _POWERS[family]
    if whole and not isinstance(exponent, Formula) and exponent % 2 == 1:
        return [gate(whole, *qubits)]
    angle = pi * exponent
    if family == "ISwapPowGate":
        return [turn(rotation, angle / -2, *qubits)]
    frame = []
    if family == "HPowGate":
        frame = [turn("ry", pi / 4, *qubits)]
    elif family == "SwapPowGate":
        frame = [gate("cx", *qubits[::-1])]
    n_controls = len(qubits) - 1 if whole else 0
    core = [turn(rotation, angle, *qubits[n_controls:]), *([] if rotation == "p" else [phase(angle / 2)])]
    return [*frame, *controlled(core, qubits[:n_controls]), *inverse(frame)]
