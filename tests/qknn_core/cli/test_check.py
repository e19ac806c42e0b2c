import json

import pytest

from qknn_core import hookimpl
from qknn_core.cli import main
from qknn_core.errors import InputError
from qknn_core.interfaces import Distance, Encoder
from qknn_core.interfaces.device import DeviceLimits
from qknn_core.registry import registered, registry
from qknn_core.testing import consistency
from qknn_core.testing.consistency import check_backends
from support.broken_backends import DropsNoise, ReversedBits, Sound, WrongSign


def providing(*backends):
    return registered(type("Hooks", (), {"qknn_backends": staticmethod(hookimpl(lambda: backends))}))


def test_every_installed_simulator_agrees(capsys):
    assert main(["check", "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert report["agree"]
    assert sorted(report["backends"]) == ["braket", "cirq", "native", "pennylane", "qiskit"]
    assert set(report["skipped"]) == {"ibm", "braket_aws"}
    names = [comparison["name"] for comparison in report["comparisons"]]
    assert {"gates", "bit order", "idle qubits", "noise readout", "code shor"} <= set(names)
    pairs = [name.split(" + ") for name in names if " + " in name]
    assert {encoder for encoder, _ in pairs} == set(registry().names(Encoder))
    assert {distance for _, distance in pairs} == set(registry().names(Distance))
    assert all(len(comparison["deviations"]) == 5 for comparison in report["comparisons"])


def test_wrong_backends_are_caught_where_they_are_wrong(capsys):
    with providing(ReversedBits, WrongSign, DropsNoise):
        assert main(["check", "--backend", "reversed_bits", "wrong_sign", "--backend", "drops_noise"]) == 1
    output = capsys.readouterr().out
    failing = {line.split("  ")[0]: line.count("FAIL") for line in output.splitlines()}
    assert failing["bit order"] == 1 and failing["phase + swap_test"] == 0
    for problem in (
        "reversed_bits, bit order",
        "wrong_sign, gates",
        "drops_noise, noise bit_flip",
        "drops_noise, code shor",
    ):
        assert f"{problem}: off by" in output


def test_a_crash_is_a_failure_and_refusing_noise_is_not():
    class Crashes(Sound):
        def changed(self, circuit):
            raise KeyError("cswap")

    class RefusesNoise(Sound):
        def changed(self, circuit):
            if circuit.noisy:
                raise InputError("No noise here.")
            return circuit

    result = check_backends([Crashes(), RefusesNoise()])
    assert "sound #1, gates: KeyError: 'cswap'" in result.problems
    assert not any(problem.startswith("sound #2") for problem in result.problems)
    assert any(comparison.refusals == {"sound #2": "No noise here."} for comparison in result.comparisons)


def test_devices_are_never_run(capsys, monkeypatch):
    class Paid(Sound):
        name = "paid"
        limits = DeviceLimits("paid", qubits=5)

        def run(self, *arguments):
            pytest.fail("a device was run")

    class Remote(Paid):
        name, remote = "far", True

        def validate(self):
            pytest.fail("a remote backend was set up")

    monkeypatch.setattr(consistency, "is_installed", lambda plugin: plugin is Paid or plugin.name == "native")
    with providing(Paid, Remote):
        for name in ("paid", "far"):
            assert main(["check", "--backend", name]) == 2
            assert "never run a device" in capsys.readouterr().err
        result = check_backends()
    assert result.backends == ["native"]
    assert {"paid", "far", "qiskit"} <= set(result.skipped)
