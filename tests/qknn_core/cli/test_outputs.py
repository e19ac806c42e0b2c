"""Outputs are checked before the work, and users' text cannot act on the terminal."""

import errno
from pathlib import Path

import pytest

from qknn_core import track
from qknn_core.cli import main


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("s.toml").write_text('datasets = "iris"\nfigures = "noise"')


def refused_before_any_circuit(command, capsys):
    with track() as usage:
        assert main(command.split()) == 2
    assert usage.circuits == 0
    assert "Cannot write" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("command", "obstacle"),
    [
        ("run iris --report out/deep/r.html", "out"),
        ("run iris --report r.html", "r-figures"),
        ("run iris --report r.html", "r.html/file"),
        ("study s.toml -j 1 -o out", "out/report.html/file"),
        ("study s.toml -j 1 -o out", "out/summary.csv/file"),
        ("study s.toml -j 1 -o out", "out/cells"),
        ("reproduce -j 1 -o out", "out/report-figures"),
        ("reproduce -j 1 -o out", "out/minimum"),
        ("circuit -o out/c.png", "out"),
    ],
)
def test_something_in_an_output_s_way_is_found_first(command, obstacle, capsys):
    Path(obstacle).parent.mkdir(parents=True, exist_ok=True)
    Path(obstacle).touch()
    refused_before_any_circuit(command, capsys)


@pytest.mark.parametrize(
    "command",
    [
        "run iris --report r.html",
        "study s.toml -j 1",
        "reproduce -j 1",
        "fit iris -o m",
        "predict m t -o p.csv",
    ],
)
def test_a_read_only_file_system_is_found_first(command, monkeypatch, capsys):
    def read_only(**_):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr("tempfile.NamedTemporaryFile", read_only)
    refused_before_any_circuit(command, capsys)
