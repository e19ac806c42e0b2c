"""Random circuits of nested blocks."""

import numpy as np

from qknn_core.circuit import GATES, Block, BlockCircuit, Slot, gate, inverse

_CLASSICAL = ["x", "y", "s", "swap", "p", "rzz"]


def random_blocks(seed):
    """Blocks superpose qubits 0 to 2 alone. Qubits 3 to 6 control them, and are split outside them."""
    rng, vector, bits = np.random.default_rng(seed), [0, 1, 2], [3, 4, 5, 6]

    def some(count, names, targets, controls):
        steps = []
        for name in rng.choice(names, count):
            own = rng.choice(targets, GATES[name].n_qubits, replace=False)
            angle = (
                [rng.normal(), Slot(int(rng.integers(2)))][rng.integers(2)] if GATES[name].rotation else None
            )
            others = rng.permutation(np.setdiff1d(controls, own))[: rng.integers(4)]
            steps.append(gate(str(name), *own, angle=angle, controls=others.tolist()))
        return steps

    def turns():
        return some(4, list(GATES), vector, vector + bits)

    steps = [gate("h", qubit) for qubit in bits[:3]]
    for _ in range(2):
        moves = some(3, _CLASSICAL, bits, bits)
        restoring = Block("R", [*moves, Block("T", turns()), *inverse(moves), gate("t", 3), gate("h", 0)], 9)
        moving = Block("M", [*turns(), *some(2, _CLASSICAL, bits, bits)], int(rng.integers(1, 4)))
        steps += [Block("N", [restoring, *some(3, list(GATES), bits, bits), moving], 2), *turns()]
    return BlockCircuit(7, steps, rng.permutation(7)[:5].tolist())
