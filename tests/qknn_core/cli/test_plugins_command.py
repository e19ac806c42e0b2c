import json
import subprocess
import sys

from qknn_core.cli import main
from qknn_core.registry import registry
from qknn_qiskit import QiskitBackend


def test_the_listing_shows_options_as_they_are_typed(capsys):
    assert main(["plugins"]) == 0
    output = capsys.readouterr().out
    assert "reps=2, entanglement=full|linear|circular, span=auto" in output
    assert "p=(required)" in output and "theta=pi/4" in output


def test_json_holds_every_kind(capsys):
    assert main(["plugins", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert set(report["plugins"]) == {"backend", "encoder", "distance", "search", "splitter", "noise", "code"}
    repetition = next(code for code in report["plugins"]["code"] if code["name"] == "repetition")
    assert repetition["options"]["basis"] == {
        "required": False,
        "default": "bit",
        "choices": ["bit", "phase"],
    }
    assert report["failures"] == {}


def test_missing_sdks_and_failed_plugins_are_shown(capsys, monkeypatch):
    monkeypatch.setattr(QiskitBackend, "modules", ("an_sdk_that_is_absent",))
    monkeypatch.setitem(registry().failures, "qknn_broken", "ImportError: no luck")
    assert main(["plugins", "backend"]) == 0
    output = capsys.readouterr().out
    assert output.count("is not installed") == 1 and "[qiskit]'" in output
    assert "qknn_broken failed to load: ImportError: no luck" in output
    assert "amplitude" not in output


def test_an_unknown_kind_lists_the_kinds(capsys):
    assert main(["plugins", "encoderz"]) == 2
    assert "backend, encoder" in capsys.readouterr().err


def test_listing_and_drawing_import_no_sdk():
    script = (
        "import sys; from qknn_core.cli import main;"
        "assert main(['plugins']) == main(['circuit']) == main(['circuit', '--qasm']) == 0;"
        "sys.exit({'qiskit', 'qiskit_aer', 'cirq', 'braket', 'pennylane'} & set(sys.modules) or 0)"
    )
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
