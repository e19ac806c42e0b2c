"""The path that keeps classical bits out of the state vector, against plain simulation."""

import numpy as np
import pytest

from qknn_core.circuit import Block, BlockCircuit, Circuit, Slot, gate
from qknn_core.errors import TooWideError
from qknn_native import NativeBackend, branches
from qknn_search.minimum import Round
from support.blocks import random_blocks


def assert_same_as_plain(circuit, table):
    fast, plain = NativeBackend(), NativeBackend(reference=True)
    assert fast.runs_blocks(circuit) and not plain.runs_blocks(circuit)
    np.testing.assert_allclose(
        *(b.run(circuit, table, None, None) for b in (fast, plain)), rtol=0, atol=1e-11
    )


@pytest.mark.parametrize("seed", range(10))
def test_random_blocks(seed):
    circuit = random_blocks(seed)
    assert set(branches.vector_qubits(circuit)) <= {0, 1, 2}
    assert_same_as_plain(circuit, np.array([[0.3, -1.7], [np.pi, 0]]))


@pytest.mark.parametrize("shape", [(1, 3, 1, 2, 2), (2, 2, 1, 1, 3), (1, 2, 2, 2, 2, "fanout")])
def test_a_search_keeps_only_its_angles_and_ancilla_in_the_vector(shape):
    layout, (rows, centers, features, bits) = Round(*shape), shape[:4]
    words = np.random.default_rng(0).integers(2**bits, size=(1, rows + centers, features))
    assert branches.vector_qubits(layout.search(2)) == (*layout.angles, layout.ancilla)
    assert_same_as_plain(layout.search(2), layout.table(words[:, :rows], words[:, rows:], 1, 1))


def test_a_memory_that_holds_no_bits_is_still_simulated_exactly():
    layout = Round(1, 2, 1, 1, 2)
    assert_same_as_plain(layout.search(1), np.random.default_rng(0).random((1, layout.search(1).n_columns)))


def test_a_million_repeats_on_sixty_qubits_give_the_closed_form():
    copies = [gate("cx", qubit, qubit + 1) for qubit in range(1, 59)]
    turn = Block("T", [*copies, gate("cry", 59, 0, angle=1e-6), *copies[::-1]], 10**6)
    found = NativeBackend().run(BlockCircuit(60, [gate("h", 1), turn], [1, 0]), np.empty((1, 0)), None, None)
    np.testing.assert_allclose(2 * found[0], [1, 0, np.cos(0.5) ** 2, np.sin(0.5) ** 2], atol=1e-9)


def test_circuits_without_the_structure_take_other_paths():
    wide = Block("H", [gate("h", qubit) for qubit in range(40)], 2)
    for circuit in (
        Circuit(1, [gate("h", 0)]),
        BlockCircuit(1, [gate("h", 0)]),
        BlockCircuit(40, [wide], [0]),
    ):
        assert not NativeBackend().runs_blocks(circuit)


def test_angles_that_split_too_many_bits_are_refused(monkeypatch):
    monkeypatch.setattr(branches, "MOST_AMPLITUDES", 2**10)
    turns = [gate("ry", qubit, angle=Slot(0)) for qubit in range(1, 40)]
    circuit = BlockCircuit(40, [Block("H", [gate("h", 0)], 2), *turns], [1])
    np.testing.assert_allclose(NativeBackend().run(circuit, np.array([[np.pi]]), None, None), [[0, 1]])
    with pytest.raises(TooWideError, match="1,024 amplitudes"):
        NativeBackend().run(circuit, np.array([[1.0]]), None, None)
