"""Each stage of the granular-ball circuit, alone, against its equation."""

from functools import reduce
from itertools import product

import numpy as np
import pytest

from qknn_core.circuit import BlockCircuit, Circuit, resources
from qknn_core.interfaces import outcome_bits, outcome_probabilities
from qknn_native import plain
from qknn_search.minimum import Round, stages
from qknn_search.minimum.round import padded
from qknn_search.minimum.size import search_size
from support.minimum import fidelity, phase_distribution

ROWS = np.array([[0, 1], [3, 2], [1, 3]])
CENTERS = np.array([[0, 0], [3, 3]])


def state(n_qubits, gates, table=((),)):
    return plain.simulate(BlockCircuit(n_qubits, gates), np.array(table, dtype=float))[0]


def basis(value, width):
    return np.eye(2**width)[value]


def turned(values, bits=2):
    halves = np.pi * np.asarray(values) / 2**bits / 2
    return reduce(np.kron, np.column_stack([np.cos(halves), np.sin(halves)]))


def superposition(terms):
    total = sum(reduce(np.kron, term) for term in terms)
    return total / np.linalg.norm(total)


def test_padding_repeats_the_last_cell():
    assert padded(np.arange(5)[None]).tolist() == [[0, 1, 2, 3, 4, 4, 4, 4]]
    assert padded(np.arange(4)[None]).tolist() == [[0, 1, 2, 3]]


def test_routing_sets_the_addressed_qubit_alone():
    gates = [*stages.hadamards(range(3)), *stages.routing(range(3), range(3, 11))]
    expected = superposition((basis(a, 3), basis(1 << 7 - a, 8)) for a in range(8))
    np.testing.assert_allclose(state(11, gates), expected, atol=1e-12)


def test_qram_puts_each_addressed_word_on_the_bus():
    words, address, route, bus = np.array([5, 0, 7, 2]), range(2), range(2, 6), range(6, 9)
    read = stages.readout(route, bus, np.arange(12).reshape(4, 3))
    gates = [*stages.hadamards(address), *stages.routing(address, route), *read]
    expected = superposition((basis(a, 2), basis(8 >> a, 4), basis(word, 3)) for a, word in enumerate(words))
    np.testing.assert_allclose(state(9, gates, [outcome_bits(words, 3).ravel()]), expected, atol=1e-12)


def test_the_bus_turns_a_qubit_by_pi_v_over_2_to_the_h():
    gates = [*stages.hadamards(range(3)), *stages.bus_to_angle(range(3), 3)]
    expected = superposition((basis(v, 3), turned([v], 3)) for v in range(8))
    np.testing.assert_allclose(state(4, gates), expected, atol=1e-12)


def test_loading_leaves_angles_and_clears_route_and_bus():
    cells = padded(ROWS[None])[0]
    load = stages.loading(range(2), range(4, 8), range(8, 10), range(2, 4), np.arange(16).reshape(4, 2, 2))
    found = state(10, [*stages.hadamards(range(2)), *load], [outcome_bits(cells, 2).ravel()])
    expected = superposition((basis(a, 2), turned(cell), basis(0, 6)) for a, cell in enumerate(cells))
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_the_swap_test_covers_all_pairs_in_superposition():
    layout = Round(3, 2, 2, 2, 2)
    gates = [*stages.hadamards([*layout.row_address, *layout.center_address]), *layout.test]
    found = state(layout.n_qubits, gates, layout.table(ROWS[None], CENTERS[None]))
    terms = []
    for (i, row), (j, center) in product(enumerate(padded(ROWS[None])[0]), enumerate(CENTERS)):
        kept, swapped = np.kron(turned(row), turned(center)), np.kron(turned(center), turned(row))
        rest = basis(0, len(layout.phase) + len(layout.work))
        terms += [(basis(i, 2), basis(j, 1), kept + (-1) ** b * swapped, basis(b, 1), rest) for b in (0, 1)]
    np.testing.assert_allclose(found, superposition(terms), atol=1e-12)


def test_the_reflection_flips_zero_alone_and_only_under_its_control():
    gates = [*stages.hadamards(range(4)), *stages.zero_reflection([1, 2, 3], [0])]
    np.testing.assert_allclose(4 * state(4, gates), 1 - 2 * basis(8, 4), atol=1e-12)


@pytest.mark.parametrize("precision", [2, 4])
def test_phase_estimation_gives_theta_and_its_mirror(precision):
    layout, row = Round(1, 2, 2, 2, precision), np.array([3, 3])
    final = state(layout.n_qubits, layout.estimation, layout.table(row[None, None], CENTERS[None]))[None]
    found = outcome_probabilities(final, [*layout.center_address, *layout.phase]).reshape(2, -1)
    expected = [phase_distribution(fidelity(row, center, 2), precision) / 2 for center in CENTERS]
    np.testing.assert_allclose(found, expected, atol=1e-12)
    assert outcome_probabilities(final, layout.work)[0, 0] == pytest.approx(1)


@pytest.mark.parametrize("precision", [2, 3, 6])
def test_the_cosine_is_right_for_every_phase(precision):
    phase, value, scale = range(precision), range(precision, 2 * precision - 1), 2 ** (precision - 1)
    found = state(2 * precision - 1, [*stages.hadamards(phase), *stages.cosine(phase, value)])
    levels = [min(round(abs(np.cos(np.pi * y / 2**precision)) * scale), scale - 1) for y in range(2 * scale)]
    expected = superposition((basis(y, precision), basis(v, precision - 1)) for y, v in enumerate(levels))
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_the_cosine_keeps_apart_all_phases_that_a_fidelity_can_have():
    assert (np.diff(stages.cosine_levels(12)[2**10 : 2**11 + 1]) < 0).all()


def test_the_comparator_flips_exactly_the_keys_below_the_threshold():
    circuit = Circuit(4, [*stages.hadamards(range(4)), *stages.comparator(range(4), 0)])
    found = 4 * plain.simulate(circuit, outcome_bits(np.arange(16), 4).astype(float))
    np.testing.assert_allclose(found, np.where(np.arange(16) < np.arange(16)[:, None], -1, 1), atol=1e-12)


def test_the_oracle_marks_lower_levels_then_lower_addresses_but_no_padding():
    layout = Round(1, 3, 1, 1, 3)
    table = layout.table(np.zeros((1, 1, 1), int), np.zeros((1, 3, 1), int), level=2, address=1)
    start = stages.hadamards([*layout.center_address, *layout.phase])
    found = state(layout.n_qubits, [*start, *layout.oracle], table).reshape(4, 8, 8, -1)[:, 0, :, 0]
    levels = stages.cosine_levels(3)
    marked = [[address < 3 and (level, address) < (2, 1) for level in levels] for address in range(4)]
    np.testing.assert_allclose(found * np.sqrt(32), np.where(marked, -1, 1), atol=1e-12)


def test_a_search_returns_its_work_qubits_to_zero():
    layout = Round(1, 3, 1, 2, 2)
    table = layout.table(np.array([[[1]]]), np.array([[[0], [3], [2]]]), level=1)
    final = plain.simulate(layout.search(1), table)
    assert outcome_probabilities(final, layout.work)[0, 0] == pytest.approx(1)


def test_the_fanout_qram_loads_the_same_state_and_clears_its_words():
    cells = padded(ROWS[None])[0]
    load = stages.loading(range(2), range(4, 8), range(8, 16), range(2, 4), np.arange(16).reshape(4, 2, 2))
    found = state(16, [*stages.hadamards(range(2)), *load], [outcome_bits(cells, 2).ravel()])
    expected = superposition((basis(a, 2), turned(cell), np.eye(1, 2**12)[0]) for a, cell in enumerate(cells))
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_fanout_depth_grows_no_faster_than_log_squared_and_serial_depth_as_the_cells():
    def depths(qram):
        layouts = (Round(1, cells, 1, 2, 2, qram) for cells in (16, 256))
        return [resources(BlockCircuit(each.n_qubits, each.loads)).depth for each in layouts]

    (small, large), (serial_small, serial_large) = depths("fanout"), depths("serial")
    assert large / small < (8 / 4) ** 2 and serial_large / serial_small > 10


@pytest.mark.parametrize("qram", ["serial", "fanout"])
@pytest.mark.parametrize("shape", [(1, 3, 2, 2, 3), (4, 5, 2, 2, 4), (1, 13, 4, 6, 5), (1, 100, 1, 3, 2)])
def test_the_size_added_up_from_stages_is_that_of_the_built_circuit(shape, qram):
    layout = Round(*shape, qram)
    added, built = search_size(layout, 2), resources(layout.search(2))
    assert (added.qubits, added.two_qubit_gates) == (built.qubits, built.two_qubit_gates)
    assert built.depth <= added.depth <= 1.35 * built.depth
