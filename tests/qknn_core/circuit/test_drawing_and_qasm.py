# ruff: noqa: RUF001
import numpy as np
import pytest
from matplotlib.figure import Figure
from qiskit import qasm3
from qiskit.quantum_info import Statevector

from qknn_core.circuit import Channel, Circuit, Slot, gate
from qknn_core.circuit.binding import bound
from qknn_core.circuit.drawing import draw_figure, draw_text
from qknn_core.circuit.qasm import to_qasm
from qknn_core.interfaces import Backend
from qknn_core.registry import resolve
from qknn_core.studies.circuits import build_circuit
from qknn_core.testing.consistency_cases import random_circuit


def test_text_shows_controls_crossings_slots_and_noise():
    steps = [
        gate("ry", 1, angle=Slot(2, -np.pi / 2)),
        gate("cx", 0, 2),
        gate("cswap", 0, 1, 2),
        Channel.from_kraus("idle", [np.eye(2)], 1),
    ]
    assert draw_text(Circuit(3, steps, [2])).splitlines() == [
        "q0: ──────────────●──●──────────",
        "                  │  │",
        "q1: ─RY(-π/2·x2)──┼──×──idle────",
        "                  │  │",
        "q2: ──────────────⊕──×────────M─",
    ]


def test_long_circuits_fold_and_lose_nothing():
    circuit = build_circuit("zz", 5)
    text = draw_text(circuit, 60)
    assert max(map(len, text.splitlines())) <= 60
    assert text.count("RZZ") == 2 * 20
    figure = draw_figure(circuit, width=8)
    assert figure.get_figwidth() <= 8.1
    assert sum(label.get_text().startswith("RZZ") for label in figure.axes[0].texts) == 2 * 20


def test_a_picture_goes_on_given_axes_and_keeps_names_as_text():
    figure = Figure()
    _, right = figure.subplots(1, 2)
    assert draw_figure(Circuit(1, [Channel.from_kraus(r"$\nosuch$", [np.eye(2)])]), right) is figure
    figure.draw_without_rendering()
    assert r"$\nosuch$" in [label.get_text() for label in right.texts]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # inside Qiskit's importer
@pytest.mark.parametrize("seed", range(4))
def test_qiskit_loads_the_qasm_of_any_circuit(seed):
    circuit, row = Circuit(5, random_circuit(np.random.default_rng(seed), 5, 30).operations), [0.3, -1.2, 2.1]
    expected = resolve(Backend, "native").simulate(circuit, np.array([row]))[0]
    for loaded in (
        qasm3.loads(to_qasm(circuit)).assign_parameters(np.take(row, circuit.columns)),
        qasm3.loads(to_qasm(bound(circuit, row))),
    ):
        state = Statevector(loaded.remove_final_measurements(inplace=False).reverse_bits())
        assert abs(np.vdot(state.data, expected)) == pytest.approx(1, abs=1e-10)


def test_qiskit_sorts_the_inputs_in_the_order_of_the_columns():
    loaded = qasm3.loads(to_qasm(build_circuit("phase:span=1", 12))).assign_parameters(range(12))
    assert [step.params[0] for step in loaded.data if step.name == "rz"] == list(range(12))
