"""Circuits of repeated blocks, in which most qubits only ever hold classical bits.

The state is a list of branches. Each has a bit for every such qubit, and a vector over the few other qubits.
The vectors are kept as coordinates in one small orthonormal basis. A repeated block acts as a power of its
matrix on the subspace that it reaches, which is found by applying its gates. Only rounding error is dropped.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from qknn_core.circuit import GATES, Block, BlockCircuit, Circuit, Gate, Slot
from qknn_core.circuit.arrays import Array, Complexes, Floats, Indices, squared_modulus
from qknn_core.errors import TooWideError
from qknn_native import plain

MOST_AMPLITUDES = 2**25

_LARGEST_BASIS = 2**20  # in amplitudes; every block factorises it, so time is the limit
_ROUNDING = 1e-13
_MOST_GROUPS = 512
_MOST_REMEMBERED_BITS = 12


class _Permutation(NamedTuple):
    """A gate that keeps bits classical: what each value of its targets becomes, and any phase it gains."""

    images: list[int]
    phases: Complexes | None


class _Turn(NamedTuple):
    """A gate on the vector, with a matrix for each group of branches."""

    matrices: Complexes
    targets: tuple[int, ...]
    controls: tuple[int, ...]


class _Trace(NamedTuple):
    """What one pass through a block does to each of some patterns of bits."""

    turns: list[_Turn]
    bits: Array
    phases: Complexes


@lru_cache(maxsize=32)
def vector_qubits(circuit: BlockCircuit) -> tuple[int, ...]:
    """The qubits that an innermost repeated block puts in superposition, and all that those act on."""
    vector = {qubit for block in _innermost(circuit.whole) for qubit in _superposed(block)}
    gates = circuit.whole.distinct_gates
    while more := {q for step in gates if not vector.isdisjoint(step.qubits) for q in step.targets} - vector:
        vector |= more
    return tuple(sorted(vector))


@lru_cache(maxsize=32)
def _fits(circuit: BlockCircuit) -> bool:
    vector = vector_qubits(circuit)
    branching = _superposed(circuit.whole).difference(vector)
    # Each pattern of the bits that a block reads may bring a plane of its own into the basis.
    read = max((len(branching.intersection(b.qubits)) for b in _innermost(circuit.whole)), default=0)
    basis, coordinates = (2 << read + len(qubits) for qubits in (vector, branching))
    held = max(coordinates, 1 << len(circuit.measured))
    return bool(vector) and basis <= _LARGEST_BASIS and held <= MOST_AMPLITUDES


def suits(circuit: Circuit) -> bool:
    """Whether the circuit has repeated blocks, and its branches and vectors fit in memory."""
    return isinstance(circuit, BlockCircuit) and _fits(circuit)


def probabilities(circuit: Circuit, table: Floats) -> Floats:
    """The exact distribution of the measured qubits, shape (rows, 2^m)."""
    assert isinstance(circuit, BlockCircuit)
    small = len(circuit.measured) <= _MOST_REMEMBERED_BITS
    distribution = _distribution if small else _distribution.__wrapped__
    return np.array([distribution(circuit, tuple(row)) for row in table.tolist()])


# An adaptive algorithm runs the same circuit and row again and again, for a shot at a time.
@lru_cache(maxsize=1024)
def _distribution(circuit: BlockCircuit, row: tuple[float, ...]) -> Floats:
    return _Run(circuit, row).distribution()


def _innermost(block: Block) -> Iterator[Block]:
    inner = {found for step in block.steps if isinstance(step, Block) for found in _innermost(step)}
    yield from inner or ([block] if block.times > 1 else [])


def _superposed(block: Block) -> set[int]:
    """The targets of fixed gates that split a bit. If a slot's angle splits one too, branches multiply."""
    fixed = (step for step in block.distinct_gates if not isinstance(step.angle, Slot))
    return {q for step in fixed if not _permutation(step.name, step.angle) for q in step.targets}


@lru_cache(maxsize=1024)
def _permutation(name: str, angle: float | None) -> _Permutation | None:
    matrix = GATES[name].matrix(angle)
    values, images = np.nonzero(np.abs(matrix.T) > 1e-15)
    if len(values) > len(matrix):
        return None
    phases = matrix[images, values]
    return _Permutation(images.tolist(), None if np.all(phases == 1) else phases)


class _Run:
    """One row's state. Branch b has the bits `bits[:, b]`, and `phases[b] * coordinates[b] @ basis`."""

    def __init__(self, circuit: BlockCircuit, row: Sequence[float]) -> None:
        self.circuit, self.row = circuit, row
        self.axes = {qubit: axis for axis, qubit in enumerate(vector_qubits(circuit))}
        self.bits: Array = np.zeros((circuit.n_qubits, 1), dtype=bool)
        self.phases: Complexes = np.ones(1, dtype=complex)
        self.coordinates: Complexes = np.ones((1, 1), dtype=complex)
        self.basis: Complexes = np.eye(1, 2 ** len(self.axes), dtype=complex)
        self._traces: dict[tuple[Block, bytes], _Trace | None] = {}

    def distribution(self) -> Floats:
        self._apply_block(self.circuit.whole)
        measured = self.circuit.measured
        outcomes = _integers(self.bits, measured)
        inside = [qubit for qubit in measured if qubit in self.axes]
        tensor = self.basis.reshape(-1, *(2,) * len(self.axes))
        chances = np.zeros(2 ** len(measured))
        for values in np.ndindex((2,) * len(inside)):
            fixed = dict(zip(inside, values, strict=True))
            part = tensor[:, *(fixed.get(qubit, slice(None)) for qubit in self.axes)].reshape(len(tensor), -1)
            weights = squared_modulus(self.coordinates @ _factored(part)[0]).sum(axis=1)
            offset = sum(value << len(measured) - 1 - measured.index(q) for q, value in fixed.items())
            chances += np.bincount(outcomes + offset, weights, len(chances))
        return chances

    def _angle(self, step: Gate) -> float | None:
        return step.angle.scale * self.row[step.angle.column] if isinstance(step.angle, Slot) else step.angle

    def _apply_block(self, block: Block) -> None:
        if self.axes.keys().isdisjoint(block.qubits) or not self._apply_at_once(block):
            for step in block.steps * block.times:
                if isinstance(step, Block):
                    self._apply_block(step)
                elif step.targets[0] in self.axes:
                    self._turn(step)
                elif not self._permute(step, self.bits, self.phases):
                    self._split(step)

    def _apply_at_once(self, block: Block) -> bool:
        """Apply a block that keeps the bits classical, and restores them if it repeats; else return False."""
        if self._trace(block, self.bits[:, :1]) is None:
            return False
        qubits = list(block.qubits)
        examples, groups = _patterns(self.bits[qubits])
        # Each pattern costs a factorisation, which one pass through a block does not always repay.
        if block.times == 1 and len(examples) > _MOST_GROUPS:
            return False
        trace = self._trace(block, self.bits[:, examples])
        assert trace is not None
        if block.times > 1 and not np.array_equal(trace.bits, self.bits[qubits][:, examples]):
            return False
        self._transform(groups, lambda spans: _powers(trace.turns, spans, block.times))
        self.bits[qubits] = trace.bits[:, groups]
        self.phases *= (trace.phases**block.times)[groups]
        return True

    def _trace(self, block: Block, bits: Array) -> _Trace | None:
        """Follow each column of `bits` through one pass. None if a gate would split it."""
        key = block, bits[list(block.qubits)].tobytes()
        if key not in self._traces:
            self._traces[key] = self._follow(block, bits.copy())
        return self._traces[key]

    def _follow(self, block: Block, bits: Array) -> _Trace | None:
        turns, phases = list[_Turn](), np.ones(bits.shape[1], dtype=complex)
        for step in block.steps:
            if isinstance(step, Block):
                if step.times > 1 or (inner := self._trace(step, bits)) is None:
                    return None
                turns += inner.turns
                bits[list(step.qubits)] = inner.bits
                phases *= inner.phases
            elif step.targets[0] in self.axes:
                turn = self._turn_where(step, _controlled(bits, self._bit_controls(step)))
                if turns and turns[-1][1:] == turn[1:]:
                    turn = turn._replace(matrices=turn.matrices @ turns.pop().matrices)
                turns.append(turn)
            elif not self._permute(step, bits, phases):
                return None
        return _Trace(turns, bits[list(block.qubits)], phases)

    def _bit_controls(self, step: Gate) -> list[int]:
        return [qubit for qubit in step.controls if qubit not in self.axes]

    def _turn_where(self, step: Gate, active: Array) -> _Turn:
        matrix = step.kind.matrix(self._angle(step))
        return _Turn(
            np.where(active[:, None, None], matrix, np.eye(len(matrix))),
            tuple(self.axes[qubit] for qubit in step.targets),
            tuple(self.axes[qubit] for qubit in step.controls if qubit in self.axes),
        )

    def _turn(self, step: Gate) -> None:
        if controls := self._bit_controls(step):
            active, groups = np.unique(_controlled(self.bits, controls), return_inverse=True)
            self._transform(groups, lambda spans: _turned([self._turn_where(step, active)], spans))
        else:
            (self.basis,) = _turned([self._turn_where(step, np.ones(1, dtype=bool))], [self.basis])

    def _permute(self, step: Gate, bits: Array, phases: Complexes) -> bool:
        """Apply a gate to classical bits in place, or return False if it would split them."""
        if not (permutation := _permutation(step.name, self._angle(step))):
            return False
        images, gained = permutation
        if images == [0, 1] and gained is None:
            return True
        active = _controlled(bits, step.controls)
        if gained is not None:
            phases[active] *= gained[_integers(bits, step.targets)[active]]
        if images == [1, 0]:
            bits[step.targets[0]] ^= active
        elif len(images) > 2:
            values = np.take(images, _integers(bits, step.targets)[active])
            for place, qubit in enumerate(reversed(step.targets)):
                bits[qubit, active] = values >> place & 1
        return True

    def _split(self, step: Gate) -> None:
        """Apply a gate that mixes the branches which differ only in its targets."""
        matrix, values = step.kind.matrix(self._angle(step)), _integers(self.bits, step.targets)
        self.bits[list(step.targets)] = False
        examples, groups = _patterns(self.bits)
        shape = len(matrix), len(examples), len(self.basis)
        _require_room(shape[0] * shape[1] * max(shape[2], len(self.bits) // 16))
        bits, mixed = self.bits[:, examples], np.zeros(shape, dtype=complex)
        mixed[values, groups] = self.coordinates * self.phases[:, None]
        active = _controlled(bits, step.controls) if step.controls else slice(None)
        mixed[:, active] = np.tensordot(matrix, mixed[:, active], 1)
        parts = mixed.view(float)
        values, groups = np.nonzero(np.einsum("vgk,vgk->vg", parts, parts) > 1e-32)
        self.bits, self.coordinates = bits.take(groups, axis=1), mixed[values, groups]
        self.phases = np.ones(len(groups), dtype=complex)
        for place, qubit in enumerate(reversed(step.targets)):
            self.bits[qubit] = values >> place & 1

    def _transform(self, groups: Indices, act: Callable[[list[Complexes]], list[Complexes]]) -> None:
        """Map the vectors of each group of branches, given `act` on an orthonormal basis of each group's."""
        members = np.split(np.argsort(groups, kind="stable"), np.bincount(groups).cumsum()[:-1])
        factors = [_factored(self.coordinates[own]) for own in members]
        _require_room(sum(len(span) for _, span in factors) * self.basis.shape[1])
        images = act([span @ self.basis for _, span in factors])
        # Weighted by their use, so that directions which hold only rounding error drop out.
        weights = [np.linalg.norm(left, axis=0) for left, _ in factors]
        joint, self.basis = _factored(np.concatenate(weights)[:, None] * np.vstack(images))
        _require_room(len(groups) * len(self.basis))
        self.coordinates = np.empty((len(groups), len(self.basis)), dtype=complex)
        for own, (left, _), weight, part in zip(members, factors, weights, _cut(joint, images), strict=True):
            self.coordinates[own] = left / weight @ part


def _require_room(amplitudes: int) -> None:
    if amplitudes > MOST_AMPLITUDES:
        raise TooWideError(
            f"With these angles, the branches of this circuit need over {MOST_AMPLITUDES:,} amplitudes, "
            "which is the limit of backend 'native'. Use fewer qubits in superposition."
        )


def _controlled(bits: Array, controls: Sequence[int]) -> Array:
    active = np.ones(bits.shape[1], dtype=bool)
    for qubit in controls:
        active &= bits[qubit]
    return active


def _integers(bits: Array, qubits: Sequence[int]) -> Indices:
    numbers: Indices = (1 << np.arange(len(qubits))[::-1]) @ bits[list(qubits)]
    return numbers


def _patterns(bits: Array) -> tuple[Indices, Indices]:
    """One column with each distinct pattern, and each column's place among those."""
    varying = bits[bits.any(axis=1) | (np.arange(len(bits)) == 0)]
    packed = np.ascontiguousarray(np.packbits(varying, axis=0).T)
    _, examples, groups = np.unique(packed.view(f"S{packed.shape[1]}").ravel(), True, True)
    return examples, groups


def _factored(matrix: Complexes) -> tuple[Complexes, Complexes]:
    """`left @ span`, where `span` has as few orthonormal rows as rounding allows."""
    left, weights, span = np.linalg.svd(matrix, full_matrices=False)
    kept = weights > _ROUNDING
    return left[:, kept] * weights[kept], span[kept]


def _cut(rows: Complexes, like: Sequence[Complexes]) -> list[Complexes]:
    return np.split(rows, np.cumsum([len(each) for each in like])[:-1])


def _turned(turns: Sequence[_Turn], spans: Sequence[Complexes]) -> list[Complexes]:
    """Each group's vectors after its gates, all groups in one batch."""
    groups = np.repeat(np.arange(len(spans)), [len(span) for span in spans])
    vectors = np.vstack(spans).T.copy()
    tensor = vectors.reshape(*(2,) * (len(vectors).bit_length() - 1), len(groups))
    for matrices, targets, controls in turns:
        plain.multiply(tensor, matrices[groups], targets, controls)
    return _cut(vectors.T, spans)


def _powers(turns: Sequence[_Turn], spans: list[Complexes], times: int) -> list[Complexes]:
    """The same after `times` passes: widen each span until the gates keep it, then raise their matrix."""
    images = _turned(turns, spans)
    if times == 1:
        return images
    closed = spans
    while any(map(len, fresh := [_outside(*pair) for pair in zip(images, closed, strict=True)])):
        closed = [np.vstack(pair) for pair in zip(closed, fresh, strict=True)]
        _require_room(sum(span.size for span in closed))
        images = [np.vstack(pair) for pair in zip(images, _turned(turns, fresh), strict=True)]
    return [
        np.linalg.matrix_power(image @ span.conj().T, times)[: len(start)] @ span
        for image, span, start in zip(images, closed, spans, strict=True)
    ]


def _outside(vectors: Complexes, span: Complexes) -> Complexes:
    """An orthonormal basis of what `vectors` have outside `span`."""
    # Scaling up a small remainder scales up its error too, which the second round removes.
    for _ in range(2):
        vectors = vectors - vectors @ span.conj().T @ span
        vectors = _factored(vectors)[1] if np.linalg.norm(vectors) > _ROUNDING else vectors[:0]
    return vectors
