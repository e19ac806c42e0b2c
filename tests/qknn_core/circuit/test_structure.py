import numpy as np
import pytest

from qknn_core.circuit import Channel, Circuit, Slot, gate, independent_parts
from qknn_core.circuit.structure import swap_test_by_group, without_fixed_tail
from qknn_core.execution import Executor, RunConfig
from qknn_native import NativeBackend
from support.matrices import kraus_of, probabilities, random_circuit, unitary


def test_parts_keep_their_qubits_columns_and_bits():
    circuit = Circuit(5, [gate("ry", 3, angle=Slot(2)), gate("cx", 3, 0), gate("h", 4)], measured=[3, 1, 0])
    found = [(part.qubits, part.columns, part.positions) for part in independent_parts(circuit)]
    assert found == [((0, 3), (2,), (0, 2)), ((1,), (), (1,))]
    assert [part.qubits for part in independent_parts(circuit, 3)] == [(0, 1, 3)]


@pytest.mark.parametrize("seed", range(12))
def test_running_in_parts_gives_the_whole_distribution(seed):
    rng = np.random.default_rng(seed)
    operations = random_circuit(rng, 6, 9, noisy=seed % 2).operations
    circuit, table = Circuit(6, operations, rng.permutation(6)[:4].tolist()), rng.normal(size=(2, 3))
    expected = [probabilities(circuit, row) for row in table]
    np.testing.assert_allclose(
        Executor(RunConfig(NativeBackend())).run(circuit, table, None), expected, atol=1e-12
    )


@pytest.mark.parametrize("seed", range(8))
def test_the_fixed_tail_does_not_change_overlaps(seed):
    rng = np.random.default_rng(seed)
    circuit, rows = (
        Circuit(3, [*random_circuit(rng, 3, 20).operations, gate("cx", 0, 2)]),
        rng.normal(size=(2, 3)),
    )
    head = without_fixed_tail(circuit)
    overlaps = [np.vdot(*(unitary(c, row)[:, 0] for row in rows)) for c in (circuit, head)]
    assert len(head.operations) < len(circuit.operations)
    assert overlaps[0] == pytest.approx(overlaps[1], abs=1e-12)


def test_gates_before_a_channel_are_no_tail():
    circuit = Circuit(1, [gate("h", 0), Channel.from_kraus("flip", kraus_of("bit_flip", 0.2))])
    assert without_fixed_tail(circuit) == circuit


def swap_test(extra=()):
    turns = [gate("ry", qubit, angle=Slot(qubit - 1)) for qubit in range(1, 5)]
    return Circuit(
        5, [*turns, gate("h", 0), gate("cswap", 0, 1, 3), *extra, gate("cswap", 0, 2, 4), gate("h", 0)], [0]
    )


def test_parity_of_one_ancilla_per_group_is_the_swap_test():
    row = [0.3, 1.1, 2.0, -0.4]
    by_group = probabilities(swap_test_by_group(swap_test()), row)
    assert by_group[0] + by_group[3] == pytest.approx(probabilities(swap_test(), row)[0], abs=1e-12)


def test_a_swap_test_with_a_noisy_ancilla_is_not_split():
    assert swap_test_by_group(swap_test([Channel.from_kraus("flip", kraus_of("bit_flip", 0.2))])) is None
