"""The stages of the paper's circuit, as gates on given registers. A register's first qubit is highest."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from math import pi

import numpy as np

from qknn_core.circuit import Block, Gate, Slot, controlled, gate, inverse
from qknn_core.circuit.arrays import Indices
from qknn_core.interfaces import outcome_bits

Register = Sequence[int]
Steps = list[Gate | Block]


def hadamards(register: Register) -> list[Gate]:
    return [gate("h", qubit) for qubit in register]


def routing(address: Register, route: Register) -> list[Gate]:
    """The QRAM's routing tree: address a sets route qubit a alone. One cell needs no route."""
    gates = [gate("x", qubit) for qubit in route[:1]]
    for level, control in enumerate(reversed(address)):
        gates += [gate("cswap", control, route[cell], route[cell + 2**level]) for cell in range(2**level)]
    return gates


def readout(route: Register, bus: Register, columns: Indices) -> list[Gate]:
    """Copy the routed cell onto an empty bus. Bit b of cell a is the table's column `columns[a, b]`."""
    return [
        gate("ry", line, angle=Slot(int(column), pi), controls=route[cell : cell + 1])
        for cell, word in enumerate(columns)
        for line, column in zip(bus, word, strict=True)
    ]


def copies(source: int, spares: Register) -> list[Gate]:
    """Copy a bit onto empty qubits, doubling the copies in each layer."""
    holders = [source, *spares]
    return [gate("cx", holders[i - (1 << i.bit_length() - 1)], holders[i]) for i in range(1, len(holders))]


def fanout_routing(address: Register, route: Register, spares: Register) -> list[Gate]:
    """`routing` in depth log² of the cells: each swap of a level has its own copy of the address bit."""
    gates = [gate("x", qubit) for qubit in route[:1]]
    for level, bit in enumerate(reversed(address)):
        controls = [bit, *spares[: 2**level - 1]]
        spread = copies(bit, controls[1:])
        swaps = [gate("cswap", c, route[cell], route[cell + 2**level]) for cell, c in enumerate(controls)]
        gates += [*spread, *swaps, *inverse(spread)]
    return gates


def fanout_readout(route: Register, words: Register, columns: Indices) -> list[Gate]:
    """`readout` in depth log of the cells: each writes its own word, and parities gather in the first."""
    bits = columns.shape[1]
    gates = []
    for cell in range(len(columns)):
        gates += readout(route[cell : cell + 1], words[cell * bits :][:bits], columns[cell : cell + 1])
    for line in range(bits):
        tree = copies(words[line], words[line + bits :: bits])
        gates += [gate("cx", *step.targets, *step.controls) for step in reversed(tree)]
    return gates


def bus_to_angle(bus: Register, target: int) -> list[Gate]:
    """RY(pi v / 2^h), for the h-bit integer v on the bus."""
    return [gate("cry", line, target, angle=pi / 2 ** (place + 1)) for place, line in enumerate(bus)]


def loading(
    address: Register, route: Register, words: Register, angles: Register, columns: Indices
) -> list[Gate]:
    """Turn each angle qubit by one feature of the addressed row; `columns` is (cells, features, bits).

    `words` is the bus, followed in a fan-out QRAM by a word for each further cell. Undoing the route after
    one feature and redoing it for the next cancel, so it is built once.
    """
    bus, fans_out = words[: columns.shape[2]], len(words) > columns.shape[2]
    tree = fanout_routing(address, route, words) if fans_out else routing(address, route)
    gates = list(tree)
    for feature, target in enumerate(angles):
        read = (fanout_readout if fans_out else readout)(route, words, columns[:, feature])
        gates += [*read, *bus_to_angle(bus, target), *inverse(read)]
    return [*gates, *inverse(tree)]


def swap_test(ancilla: int, left: Register, right: Register) -> list[Gate]:
    swaps = [gate("cswap", ancilla, a, b) for a, b in zip(left, right, strict=True)]
    return [gate("h", ancilla), *swaps, gate("h", ancilla)]


def zero_reflection(register: Register, controls: Register = ()) -> list[Gate]:
    """Flip the sign of the all-zero state."""
    frame = [*(gate("x", qubit) for qubit in register), gate("h", register[-1])]
    return [*frame, gate("x", register[-1], controls=(*controls, *register[:-1])), *inverse(frame)]


def rotation(test: Steps, angles: Register, ancilla: int, controls: Register = ()) -> Steps:
    """G = A S A^-1 Z, where A is `test`. A and its inverse cancel when S is off, so they need no control."""
    reflection = Block("S", zero_reflection([*angles, ancilla], controls))
    return [gate("z", ancilla, controls=controls), *inverse(test), reflection, *test]


def phase_estimation(phase: Register, test: Steps, angles: Register, ancilla: int) -> Steps:
    """Estimate the phase of `rotation`. It is theta or 1 - theta."""
    powers = [Block("G", rotation(test, angles, ancilla, [c]), 2**place) for place, c in enumerate(phase)]
    return [*hadamards(phase), *powers, Block("QFT†", inverse_fourier(phase))]


def inverse_fourier(phase: Register) -> list[Gate]:
    """With the lowest power of G on the first qubit, it needs no swaps."""
    gates = []
    for place in reversed(range(len(phase))):
        lower = enumerate(phase[place + 1 :], start=1)
        gates += [gate("cp", qubit, phase[place], angle=-pi / 2**gap) for gap, qubit in lower]
        gates.append(gate("h", phase[place]))
    return gates


@cache
def cosine_levels(precision: int) -> Indices:
    """|cos(pi y / 2^t)| for each t-bit phase y, in t - 1 bits, which tell apart all phases in range."""
    scale = 2 ** (precision - 1)
    cosines = np.abs(np.cos(np.pi * np.arange(2**precision) / 2**precision))
    levels: Indices = np.rint(cosines * scale).astype(np.intp).clip(max=scale - 1)
    return levels


def cosine_terms(precision: int) -> Indices:
    """For each set of phase bits, the bits of the level that their product flips; shape (2,) * precision."""
    terms = cosine_levels(precision).reshape((2,) * precision)
    for axis in range(precision):
        terms = np.bitwise_xor.accumulate(terms, axis=axis)
    return terms


def cosine(phase: Register, value: Register) -> list[Gate]:
    """|y>|0> to |y>||cos(pi y / 2^t)|>, with each output bit as an exclusive-or of products of input bits.

    This form needs no work qubits, and far fewer gates than the phase estimation before it.
    """
    return [
        gate("x", value[place], controls=[qubit for qubit, used in zip(phase, term, strict=True) if used])
        for *term, place in np.argwhere(outcome_bits(cosine_terms(len(phase)), len(value)))
    ]


def padding_flag(address: Register, flag: int, count: int) -> list[Gate]:
    """Set `flag` where the address is `count` or more."""
    padding = outcome_bits(np.arange(count, 2 ** len(address)), len(address)).tolist()
    return [step for bits in padding for step in controlled([gate("x", flag)], address, bits)]


def comparator(key: Register, first_column: int) -> list[Gate]:
    """Flip the sign where `key` is below the threshold, whose bits are the table's from `first_column` on.

    A key is below when the first bit that differs is 1 in the threshold. The threshold is classical, so it
    takes no qubits.
    """
    bits = [Slot(first_column + place, pi) for place in range(len(key))]
    differences = [gate("ry", qubit, angle=bit) for qubit, bit in zip(key, bits, strict=True)]
    scan = []
    for place, (qubit, bit) in enumerate(zip(key, bits, strict=True)):
        scan += [gate("p", qubit, angle=bit, controls=key[:place]), gate("x", qubit)]
    return [*differences, *scan, *(gate("x", qubit) for qubit in key), *inverse(differences)]
