"""A PennyLane function or template as an encoder, for any backend."""

from __future__ import annotations

import inspect
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from traceback import walk_tb
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from qknn_core.circuit import Gate, controlled, inverse
from qknn_core.circuit.foreign_gates import from_matrix, named, phase
from qknn_core.circuit.formulas import Formula, Value
from qknn_core.circuit.imported import Draft, FeatureMap
from qknn_core.errors import InputError
from qknn_core.interfaces import import_extra
from qknn_core.interfaces.imported import ImportedEncoder, starting_values
from qknn_core.interfaces.plugin import is_sdk_object

_NAMES = {
    name: name.lower() for name in ("RX", "RY", "RZ", "S", "T", "SX", "SWAP", "ISWAP", "ECR", "PhaseShift")
} | {"PauliX": "x", "PauliY": "y", "PauliZ": "z", "Hadamard": "h"}
_NAMES |= {"IsingXX": "rxx", "IsingYY": "ryy", "IsingZZ": "rzz", "IsingXY": "xy"}
_WITHOUT_EFFECT = ("Identity", "Barrier", "Snapshot", "WireCut")
_BUILT_IN = {
    **dict.fromkeys(("AmplitudeEmbedding", "StatePrep", "MottonenStatePreparation"), "amplitude"),
    **dict.fromkeys(("BasisEmbedding", "BasisState"), "basis:bits=1"),
}


@dataclass
class PennyLaneEncoder(ImportedEncoder):
    """A function, QNode or template that takes a row, and then any weights. It is called once, on symbols.

    `weights` holds their starting values, in any shape. An argument `wires` gets one wire for each feature.
    """

    name = "pennylane_circuit"
    feature_map: Any
    weights: ArrayLike | None = None

    def validate(self) -> None:
        self.require(callable(self.feature_map), "feature_map", "a PennyLane function, QNode or template")

    def fixed_features(self) -> None:
        return None

    def lower(self, n_features: int | None) -> FeatureMap:
        if n_features is None:
            raise InputError("A PennyLane function has no circuit until a model is fitted with it.")
        draft, shape = Draft(), (0,) if self.weights is None else np.shape(self.weights)
        features = [f"x[{place}]" for place in range(n_features)]
        weights = [f"weights[{place}]" for place in range(int(np.prod(shape)))]
        x, trained = (np.array([*map(draft.tape.parameter, each)], object) for each in (features, weights))
        arguments = [x] if self.weights is None else [x, trained.reshape(shape)[()]]
        try:
            _trace(
                self.feature_map.func if _is_qnode(self.feature_map) else self.feature_map, arguments, draft
            )
        except Exception as error:
            _refuse_built_in(error)
            if isinstance(error, InputError):
                raise
            raise InputError(
                f"Calling the PennyLane function on a row of {n_features} symbols failed with "
                f"{type(error).__name__}: {error}. It must apply gates to a row x, or to x and weights in "
                "PennyLaneEncoder(function, weights). A function that makes a Qiskit circuit goes in "
                "QiskitEncoder(function)."
            ) from error
        initial = starting_values(0 if self.weights is None else self.weights, len(weights))
        return draft.finished(features, weights, initial)


def is_quantum_function(given: Any) -> bool:
    """Whether `given` can be one of PennyLane's. A function from Qiskit's library cannot."""
    given = given.func if isinstance(given, partial) else given
    if isinstance(given, type):
        return any(base.__module__.startswith("pennylane.") for base in given.__mro__)
    own = inspect.isfunction(given) or inspect.ismethod(given)
    return _is_qnode(given) or (own and not str(given.__module__).startswith("qiskit"))


def _is_qnode(given: object) -> bool:
    return is_sdk_object(given, "pennylane", "QNode")


def _trace(function: Any, arguments: list[Any], draft: Draft) -> None:
    qml = import_extra("pennylane", "pennylane")
    # PennyLane's maths looks for a library that knows each type.
    import_extra("autoray", "pennylane").register_backend(Formula, "numpy")
    wires = inspect.signature(function).parameters.get("wires")
    unset = wires is not None and (wires.default is wires.empty or wires.default is None)
    tape = qml.tape.make_qscript(function)(
        *arguments, **({"wires": range(len(arguments[0]))} if unset else {})
    )
    if not tape.operations:
        raise TypeError("it applied no gate")
    labels = sorted(tape.wires) if all(isinstance(w, int | np.integer) for w in tape.wires) else tape.wires
    places = {label: place for place, label in enumerate(labels)}
    with qml.QueuingManager.stop_recording():
        for operation in tape.operations:
            draft.add(_gates(operation, places))


def _refuse_built_in(error: Exception) -> None:
    """Name qknn's own encoder if the error arose in a template that needs a row's values."""
    for frame, _ in walk_tb(error.__traceback__):
        if (name := type(frame.f_locals.get("self")).__name__) in _BUILT_IN:
            raise InputError(f"{name} cannot work on symbols. Use encoder={_BUILT_IN[name]!r}.") from error


def _gates(operation: Any, places: dict[Any, int]) -> Iterator[Gate]:
    qml, name = import_extra("pennylane", "pennylane"), operation.name
    qubits = [places[wire] for wire in operation.wires]
    if name in _WITHOUT_EFFECT:
        return
    if name in _NAMES:
        yield from named(_NAMES[name], [_value(each) for each in operation.parameters], qubits)
    elif name == "GlobalPhase":
        yield phase(-_value(operation.parameters[0]))
    elif isinstance(operation, qml.ops.Controlled):
        controls = [places[wire] for wire in operation.control_wires]
        yield from controlled(_gates(operation.base, places), controls, operation.control_values)
    elif isinstance(operation, qml.ops.Adjoint):
        yield from inverse(_gates(operation.base, places))
    elif operation.has_decomposition:
        for part in operation.decomposition():
            yield from _gates(part, places)
    elif operation.has_matrix:
        yield from from_matrix(operation.matrix(), qubits)
    else:
        raise InputError(
            f"An encoder is made of gates, and the PennyLane function applies {name}. "
            "Remove it. Noise goes in the model's noise=..."
        )


def _value(parameter: Any) -> Value:
    value: Value = np.asarray(parameter).item()
    return value
