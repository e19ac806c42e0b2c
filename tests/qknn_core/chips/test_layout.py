from itertools import pairwise

import numpy as np
import pytest
from numpy.testing import assert_allclose

from qknn_core.chips import Layout, lay_out, placed
from qknn_core.circuit import Circuit, Slot, gate
from qknn_core.errors import TooWideError
from qknn_native import NativeBackend
from support.chips import grid

SWAP_TEST = Circuit(
    3,
    [*(gate("ry", q, angle=Slot(q - 1)) for q in (1, 2)), gate("h", 0), gate("cswap", 0, 1, 2), gate("h", 0)],
    [0],
)


def random_circuit(rng, n_qubits=5):
    sizes = {
        "h": 1,
        "t": 1,
        "ry": 1,
        "rz": 1,
        "cx": 2,
        "cz": 2,
        "swap": 2,
        "rzz": 2,
        "cry": 2,
        "ccx": 3,
        "cswap": 3,
    }
    gates = [gate("ry", qubit, angle=rng.random()) for qubit in range(n_qubits)]
    for label in rng.choice(list(sizes), 14).tolist():
        angle = Slot(int(rng.integers(3)), rng.normal()) if "r" in label else None
        gates.append(gate(label, *rng.permutation(n_qubits)[: sizes[label]].tolist(), angle=angle))
    return Circuit(n_qubits, gates, rng.permutation(n_qubits)[:3].tolist())


@pytest.mark.parametrize("seed", range(12))
def test_a_placed_circuit_keeps_its_distribution_and_to_working_couplers(seed):
    rng = np.random.default_rng(seed)
    chip = grid(2, 4, coupler=lambda pair: 1 if pair in ((1, 2), (0, 4)) else rng.random() / 50)
    circuit, table = random_circuit(rng), rng.normal(size=(3, 3))
    on_chip = placed(chip, circuit)
    assert all(step.qubits in chip.couplers for step in on_chip.gates if len(step.qubits) > 1)
    assert (1, 2) not in chip.couplers
    ours, theirs = (NativeBackend().run(each, table, None, rng) for each in (on_chip, circuit))
    assert_allclose(ours, theirs, atol=1e-10)


def test_places_share_no_qubit_and_leave_out_broken_and_poor_ones():
    chip = grid(4, 6, readout=lambda q: {3: (1, 1), 8: (0.3, 0.3)}.get(q, (0.01, 0.02)))
    places = lay_out(chip, Circuit(1, [gate("h", 0)])).places
    assert sorted(qubit for (qubit,) in places) == [q for q in range(24) if q not in (3, 8)]
    triples = lay_out(chip, SWAP_TEST).places
    assert len({qubit for place in triples for qubit in place} - {3}) == 3 * len(triples) >= 18


def test_the_swap_test_takes_eight_gates_on_a_line():
    assert sum(len(step.qubits) == 2 for step in placed(grid(1, 4), SWAP_TEST).gates) == 8


@pytest.mark.parametrize("spacing", [1, 2])
def test_spacing_leaves_idle_qubits_between_copies(spacing):
    places = sorted(map(sorted, lay_out(grid(1, 20), SWAP_TEST, spacing).places))
    assert len(places) >= 3
    assert all(b[0] - a[-1] > spacing for a, b in pairwise(places))


def test_a_circuit_wider_than_the_working_part_is_refused():
    with pytest.raises(TooWideError, match=r"needs 3 connected qubits.*at most 2"):
        lay_out(grid(1, 4, coupler=lambda pair: pair == (1, 2)), SWAP_TEST)


def test_a_layout_comes_back_from_its_text():
    layout = lay_out(grid(3, 4), random_circuit(np.random.default_rng(0)))
    assert Layout.from_json(layout.to_json()) == layout
