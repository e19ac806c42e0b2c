import numpy as np
import pytest
from matplotlib.image import imread
from qiskit import qasm3
from qiskit.quantum_info import Statevector

from qknn_core import QuantumKernel
from qknn_core.cli import main


@pytest.mark.parametrize(
    ("distance", "fidelity"), [("swap_test", lambda p: 2 * p - 1), ("inversion", lambda p: p)]
)
def test_an_exported_test_measures_the_fidelity_in_qiskit(capsys, distance, fidelity):
    assert (
        main(f"circuit --encoder zz --distance {distance} --row 0.1,0.4 --row -0.2,0.3 --qasm".split()) == 0
    )
    loaded = qasm3.loads(capsys.readouterr().out)
    measured = [loaded.find_bit(step.qubits[0]).index for step in loaded.data if step.name == "measure"]
    zeros = Statevector(loaded.remove_final_measurements(inplace=False)).probabilities(measured)[0]
    expected = QuantumKernel("zz", scaler=None).fit([[-0.2, 0.3]]).transform([[0.1, 0.4]])
    assert fidelity(zeros) == pytest.approx(expected[0, 0], abs=1e-12)


def test_the_name_of_the_output_picks_its_format(tmp_path):
    for name in ("a.PNG", "a.svg", "a.qasm", "a.txt"):
        assert main(["circuit", "--code", "repetition", "--features", "1", "-o", str(tmp_path / name)]) == 0
    assert np.ptp(imread(tmp_path / "a.PNG")[..., :3]) > 0.5
    assert "<svg" in (tmp_path / "a.svg").read_text()
    assert qasm3.loads((tmp_path / "a.qasm").read_text()).num_qubits == 3
    assert "RZ(π·x0)" in (tmp_path / "a.txt").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--features 0", "features must be"),
        ("--features 100000000", "features must be"),
        ("--row 0.1,x", "finite numbers"),
        ("--row 0.1,nan", "finite numbers"),
        ("--row 0.1 --features 2", "one row of 2"),
        ("--row 0.1 --distance swap_test", "two rows"),
        ("--row 0.1 --row 0.2 --distance bloch", "each row alone"),
        ("--row 0.1 --noise bit_flip:p=0.1,frozen=true", "Frozen errors"),
        ("--distance hamming", "reads bits"),
        ("--noise bit_flip:p=0.1 --qasm", "cannot hold noise"),
        ("-o a.docx", "must end in"),
        ("--qasm -o a.png", "must end in .qasm"),
        ("--features 500 -o a.png", "draw it as text"),
    ],
)
def test_mistakes_get_one_message(capsys, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    assert main(["circuit", *arguments.split()]) == 2
    assert message in capsys.readouterr().err
    assert not list(tmp_path.glob("a.*"))


SEARCH = "circuit --search quantum_minimum:precision=2 --encoder angle:bits=1 --features 1"


@pytest.mark.parametrize(
    ("stage", "mark"),
    [
        ("rows", "RY(π·x0)"),
        ("centers", "RY(π·x2)"),
        ("preparation", "V"),
        ("fidelity", "H"),
        ("test", "U"),
        ("rotation", "W†"),
        ("reading", "G^2"),
        ("search", "QADC†"),
    ],
)
def test_each_stage_of_a_search_is_drawn_and_exported(capsys, stage, mark):
    assert main(f"{SEARCH} --stage {stage}".split()) == 0
    drawing = capsys.readouterr().out
    assert f"─{mark}─" in drawing
    assert main(f"{SEARCH} --stage {stage} --qasm".split()) == 0
    assert f"qubit[{drawing.split(chr(10) * 2)[0].count(': ')}] q;" in capsys.readouterr().out


def test_an_exported_stage_compares_every_pair_in_qiskit(capsys, tmp_path):
    assert main(f"{SEARCH} --stage test --qasm".split()) == 0
    loaded = qasm3.loads(capsys.readouterr().out).assign_parameters([0, 1, 1, 1])
    measured = [loaded.find_bit(step.qubits[0]).index for step in loaded.data if step.name == "measure"]
    chances = Statevector(loaded.remove_final_measurements(inplace=False)).probabilities(measured[::-1])
    np.testing.assert_allclose(8 * chances.reshape(2, 2, 2)[..., 0] - 1, [[0.5, 0.5], [1, 1]], atol=1e-12)
    assert main([*SEARCH.split(), "-o", str(tmp_path / "a.svg")]) == 0
    assert "QADC" in (tmp_path / "a.svg").read_text()


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("circuit --stage rows", "Add --search"),
        ("circuit --search exhaustive", "no circuits of its own"),
        ("circuit --search quantum_minimum", "angle:bits=2"),
        ("circuit --search quantum_minimum --encoder angle", "angle:bits=2"),
        (f"{SEARCH} --stage nine", "rows, centers"),
        (f"{SEARCH} --row 0.1", "Leave out"),
        (f"{SEARCH} --references 1", "2 or more"),
        (f"{SEARCH} --queries 0", "queries must be"),
        (f"{SEARCH} --references 100000000", "too large"),
        (
            "circuit --search quantum_minimum:precision=10 --encoder angle:bits=8 --references 16 --qasm",
            "Written out",
        ),
    ],
)
def test_mistakes_with_a_search_get_one_message(capsys, command, message):
    assert main(command.split()) == 2
    assert message in capsys.readouterr().err
