"""A circuit of blocks is the circuit of its gates written out."""

import pickle

import pytest

from qknn_core.circuit import Block, BlockCircuit, Circuit, Slot, decompose, gate, inverse, resources
from qknn_core.errors import InputError, TooWideError
from support.blocks import random_blocks

PAIR = [gate("ry", 0, angle=Slot(2)), gate("cx", 0, 1)]


def test_operations_are_the_gates_in_order():
    circuit = BlockCircuit(2, [gate("h", 1), Block("B", [Block("A", PAIR, 2), gate("s", 0)], 3)])
    assert circuit.operations == (gate("h", 1), *[*PAIR, *PAIR, gate("s", 0)] * 3)
    assert circuit.columns == (2,) and circuit.whole.length == 16
    assert list(circuit.whole.inverse().unrolled()) == inverse(circuit.gates)
    assert pickle.loads(pickle.dumps(circuit)).operations == circuit.operations
    assert type(decompose(circuit, {"ry", "rz", "cx"})) is Circuit


@pytest.mark.parametrize("seed", range(10))
def test_sizes_equal_those_of_the_written_out_circuit(seed):
    circuit = random_blocks(seed)
    flat = Circuit(circuit.n_qubits, circuit.operations)
    assert (circuit.depth, resources(circuit)) == (flat.depth, resources(flat))


def test_a_long_circuit_is_hashed_and_sized_but_never_written_out():
    circuit = BlockCircuit(2, [Block("A", PAIR, 10**12)])
    assert {circuit: 1}[BlockCircuit(2, circuit.steps)] and "2,000,000,000,000" in repr(circuit)
    assert (circuit.depth, resources(circuit).two_qubit_gates) == (2 * 10**12, 10**12)
    with pytest.raises(TooWideError, match="Written out"):
        decompose(circuit, {"ry", "rz", "cx"})


def test_blocks_are_checked_like_gates():
    with pytest.raises(InputError, match="qubits 0 to 0"):
        BlockCircuit(1, [Block("A", PAIR)])
    with pytest.raises(InputError, match="times=0"):
        Block("A", PAIR, 0)
