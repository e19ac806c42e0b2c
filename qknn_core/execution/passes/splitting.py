"""Split a circuit into the independent parts that a backend runs on their own."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from qknn_core.circuit import Circuit, Part, independent_parts
from qknn_core.circuit.structure import swap_test_by_group
from qknn_core.execution.request import Expansion, Request, Result
from qknn_core.interfaces import Backend
from qknn_core.numerics.outcomes import Outcomes, side_by_side

# Every part is sampled on its own, which costs more than simulating this many qubits together.
_SAMPLED_WHOLE = 9


def split(backend: Backend, request: Request) -> Expansion:
    """A request for each part. On a device, parts with one template share a request, and so share jobs."""
    parts, n_rows = parts_of(backend, request.circuit, request.shots), len(request.table)
    groups = by_template(parts) if backend.limits else [[part] for part in parts]
    pieces = [
        Request(
            group[0].circuit, np.vstack([request.table[:, part.columns] for part in group]), request.shots
        )
        for group in groups
    ]

    def combine(results: Sequence[Result]) -> Result:
        def read(rows: slice) -> Outcomes:
            found = [
                (part.positions, result(slice(place * n_rows + rows.start, place * n_rows + rows.stop)))
                for group, result in zip(groups, results, strict=True)
                for place, part in enumerate(group)
            ]
            return side_by_side(found, len(request.circuit.measured))

        return read

    return pieces, combine


def by_template(parts: Iterable[Part]) -> list[list[Part]]:
    """The parts, in groups that have the same circuit."""
    groups: dict[Circuit, list[Part]] = {}
    for part in parts:
        groups.setdefault(part.circuit, []).append(part)
    return list(groups.values())


def parts_of(backend: Backend, circuit: Circuit, shots: int | None) -> tuple[Part, ...]:
    """The circuits that the backend is given for `circuit`.

    A swap test may get an ancilla for each independent group. The parts then measure more bits than
    `circuit` does, and their parity is its outcome.
    """
    if backend.runs_blocks(circuit):
        every = range(circuit.n_qubits), range(circuit.n_columns), range(len(circuit.measured))
        return (Part(circuit, *map(tuple, every)),)
    room = backend.pack_qubits(circuit)
    if backend.limits is None:
        if circuit.n_qubits > (room if shots is None or circuit.noisy else max(room, _SAMPLED_WHOLE)):
            circuit = swap_test_by_group(circuit) or circuit
        return backend.parts(circuit, shots)
    # On a device the grouped test is shallower, so it is taken unless it costs more circuits.
    grouped = swap_test_by_group(circuit)
    if grouped and (circuit.n_qubits > room or len(independent_parts(grouped, room)) == 1):
        circuit = grouped
    return tuple(map(renumbered, backend.parts(circuit, shots)))


@lru_cache(maxsize=256)
def renumbered(part: Part) -> Part:
    """Number qubits in order of first use, so that parts which differ only in their numbering are equal."""
    circuit = part.circuit
    order = dict.fromkeys(
        [*(qubit for step in circuit.operations for qubit in step.qubits), *circuit.measured]
    )
    new = {old: place for place, old in enumerate(order)}
    ordered = Circuit(len(new), circuit.moved(new), (new[qubit] for qubit in circuit.measured))
    return replace(part, circuit=ordered, qubits=tuple(part.qubits[old] for old in order))
