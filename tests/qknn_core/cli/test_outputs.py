"""Outputs are checked before the work, and users' text cannot act on the terminal."""

import errno
import logging
import sys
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


def test_control_characters_never_reach_a_terminal(monkeypatch, capsys):
    code = "\x1b[2J\x07\x9b"
    table, model = f"t{code}.csv", f"m{code}.qknn"
    rows = "".join(f"{n / 7},{n % 3 or ''},{'xy'[n % 2]}{code}\n" for n in range(20))
    Path(table).write_text(f"a{code},b{code},kind{code}\n{rows}", encoding="utf-8")
    Path("s.toml").write_text(
        'datasets = ["iris", {path = "\\u001b", optional = true}]\nfigures = "noise"\n'
        'grid = {label = "\\u001b", neighbors = [3, 500]}'
    )
    monkeypatch.setattr(logging.root, "handlers", [])
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("QKNN_HOME", code)
    for status, *command in [
        (0, "run", table, "--target", "last"),
        (0, "fit", table, "--target", "last", "-o", model),
        (0, "predict", model, table),
        (0, "predict", model, table, "-o", f"p{code}.csv"),
        (1, "study", "s.toml", "-j", "1", "-o", f"o{code}"),
        (0, "circuit", "-o", f"c{code}.txt"),
        (0, "jobs"),
        (2, "run", f"absent{code}"),
        (2, "run", "iris", f"--{code}"),
    ]:
        assert main(command) == status
        shown = "".join(capsys.readouterr())
        assert "\\x1b" in shown and shown.replace("\n", "").isprintable(), command
    assert code in Path(f"p{code}.csv").read_text(encoding="utf-8")
