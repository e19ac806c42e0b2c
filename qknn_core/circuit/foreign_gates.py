"""The gates of OpenQASM and the SDKs in those of the gate table, phase included, so that controls hold."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from math import isfinite, pi

import numpy as np
from scipy.linalg import cossin, schur

from qknn_core.circuit.arrays import Array
from qknn_core.circuit.formulas import Formula, Value
from qknn_core.circuit.gates import GATES
from qknn_core.circuit.operations import Angle, Gate, Slot, controlled, gate, inverse
from qknn_core.errors import InputError
from qknn_core.messages import counted, quoted

PHASE = "phase"
"""The name of a step that turns the global phase. It becomes a gate only if it gains controls."""
MAX_GATES = 1_000_000
_WIDEST_MATRIX = 4


def turn(label: str, angle: Value, *qubits: int) -> Gate:
    """A rotation of the gate table. Until its circuit is finished, a slot reads a step of the tape."""
    return gate(label, *qubits, angle=_angle(angle))


def phase(angle: Value) -> Gate:
    return Gate(PHASE, (), _angle(angle))


def _angle(value: Value) -> Angle:
    if isinstance(value, Formula):
        return Slot(value.place)
    if not isfinite(value):
        raise InputError(f"An angle must be finite, got {value}.")
    return float(value)


def _u(theta: Value, phi: Value, lam: Value) -> list[Gate]:
    return [turn("p", lam, 0), turn("ry", theta, 0), turn("p", phi, 0)]


def _framed(frame: list[Gate], *core: Gate) -> list[Gate]:
    return [*frame, *core, *inverse(frame)]


def _prx(theta: Value, phi: Value) -> list[Gate]:
    return _framed([turn("rz", -phi, 0)], turn("rx", theta, 0))


# Each takes the gate's angles, and acts on qubits 0 and 1.
_DEFINITIONS: dict[str, Callable[..., list[Gate]]] = {
    "u": _u,
    "u2": lambda phi, lam: _u(pi / 2, phi, lam),
    "cu": lambda theta, phi, lam, gamma: controlled(
        [step.moved([1]) for step in (*_u(theta, phi, lam), phase(gamma))], [0]
    ),
    "id": lambda: [turn("rz", 0, 0)],
    "sx": lambda: [turn("rx", pi / 2, 0), phase(pi / 4)],
    "sxdg": lambda: [turn("rx", -pi / 2, 0), phase(-pi / 4)],
    "prx": _prx,
    "gpi": lambda phi: [*_prx(pi, phi), phase(pi / 2)],
    "gpi2": lambda phi: _prx(pi / 2, phi),
    "ms": lambda first, second, theta: _framed(
        [turn("rz", -first, 0), turn("rz", -second, 1)], turn("rxx", theta, 0, 1)
    ),
    "xy": lambda theta: [turn("xy", theta / -2, 0, 1)],
    "iswap": lambda: [turn("xy", -pi / 2, 0, 1)],
    "pswap": lambda theta: [gate("swap", 0, 1), turn("rzz", theta, 0, 1), phase(theta / 2)],
    "ecr": lambda: [*_framed([gate("h", 1)], turn("rzz", pi / 2, 0, 1)), gate("x", 0)],
    "cphaseshift00": lambda theta: _framed([gate("x", 0), gate("x", 1)], turn("cp", theta, 0, 1)),
    "cphaseshift01": lambda theta: _framed([gate("x", 0)], turn("cp", theta, 0, 1)),
    "cphaseshift10": lambda theta: _framed([gate("x", 1)], turn("cp", theta, 0, 1)),
}
_SYNONYMS = (
    {"i": "id", "not": "x", "si": "sdg", "ti": "tdg", "v": "sx", "vi": "sxdg", "r": "prx", "u3": "u"}
    | {"xx": "rxx", "yy": "ryy", "zz": "rzz"}
    | dict.fromkeys(("u1", "phase", "phaseshift"), "p")
)


def is_named(name: str) -> bool:
    """Whether `named` knows this gate."""
    return _split(name)[1] in _DEFINITIONS.keys() | GATES


def named(name: str, angles: Sequence[Value], qubits: Sequence[int]) -> list[Gate]:
    """A gate of OpenQASM's standard library, Qiskit or Braket. Each leading `c` is a control."""
    if not is_named(name):
        raise InputError(f"An encoder is made of gates, and {quoted(name)} is none that qknn knows.")
    n_controls, base = _split(name)
    definition = _DEFINITIONS.get(base)
    n_angles = len(inspect.signature(definition).parameters) if definition else int(GATES[base].rotation)
    if len(angles) != n_angles:
        raise InputError(f"Gate {quoted(name)} takes {counted(n_angles, 'angle')}, got {len(angles)}.")
    if definition:
        steps = definition(*angles)
    else:
        steps = [gate(base, *range(GATES[base].n_qubits), angle=_angle(angles[0]) if angles else None)]
    width = n_controls + 1 + max(qubit for step in steps for qubit in step.qubits)
    if not len(qubits) == len(set(qubits)) == width:
        raise InputError(f"Gate {quoted(name)} takes {counted(width, 'different qubit')}.")
    placed = (step.moved(qubits[n_controls:]) for step in steps if base != "id")
    return controlled(placed, qubits[:n_controls])


def _split(name: str) -> tuple[int, str]:
    name = name.lower()
    base = name if name in _DEFINITIONS else name.lstrip("c")
    return len(name) - len(base), _SYNONYMS.get(base, base)


def power(gates: list[Gate], exponent: Value) -> list[Gate]:
    """A whole power of any gates, or the principal power of one fixed gate."""
    if not isinstance(exponent, Formula) and float(exponent).is_integer():
        if abs(exponent) * max(1, len(gates)) > MAX_GATES:
            raise InputError(f"A power of {exponent:g} is past the limit of {MAX_GATES:,} gates.")
        return (gates if exponent > 0 else inverse(gates)) * abs(int(exponent))
    fixed = len(gates) == 1 and gates[0].targets and not isinstance(gates[0].angle, Slot)
    if isinstance(exponent, Formula) or not fixed:
        raise InputError("Only a simple, fixed gate can take a fractional power. Scale its angle instead.")
    (step,) = gates
    diagonal, vectors = schur(step.matrix(np.empty((1, 0))), output="complex")
    # Rounding must not carry an eigenvalue of -1 across the branch cut.
    turns = pi - (pi - np.angle(np.diag(diagonal)) + 1e-12) % (2 * pi) + 1e-12
    matrix = vectors * np.exp(1j * exponent * turns) @ vectors.conj().T
    return controlled(from_matrix(matrix, step.targets), step.controls)


def from_matrix(unitary: Array, qubits: Sequence[int]) -> list[Gate]:
    """Gates for a fixed matrix, by cosine-sine decompositions. `qubits[0]` is its leftmost bit."""
    if len(qubits) > _WIDEST_MATRIX:
        raise InputError(f"A matrix may act on at most {_WIDEST_MATRIX} qubits. Decompose it into gates.")
    first, *others = qubits
    half = len(unitary) // 2
    after, angles, before = cossin(np.asarray(unitary, dtype=complex), half, half, separate=True)

    def blocks(pair: Sequence[Array]) -> list[Gate]:
        """The first block where the first qubit is 0, and the second where it is 1."""
        ratio = pair[1] @ pair[0].conj().T
        if not others:
            return [phase(float(np.angle(pair[0].item()))), turn("p", float(np.angle(ratio.item())), first)]
        return [*from_matrix(pair[0], others), *controlled(from_matrix(ratio, others), [first])]

    middle = [
        step
        for values, angle in zip(np.ndindex((2,) * len(others)), angles, strict=True)
        for step in controlled([turn("ry", 2 * angle, first)], others, values)
    ]
    return [*blocks(before), *middle, *blocks(after)]
