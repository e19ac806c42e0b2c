import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import pytest

from qknn_core.cli import main


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(grid, *flags):
        (tmp_path / "s.toml").write_text(
            f'datasets = "iris"\nreferences = false\nfigures = "noise"\n[grid]\n{grid}'
        )
        return main(["study", "s.toml", "-j", "1", *flags])

    return run


def test_it_writes_tables_and_a_report_and_plans_only_what_is_left(study, tmp_path, capsys):
    grid = 'search = "exhaustive"\nshots = '
    assert study(grid + "8", "--json") == 0
    spent = json.loads(capsys.readouterr().out)["results"][0]["shots"]
    written = {path.name for path in (tmp_path / "s-results").iterdir()}
    tables = {f"{name}.csv" for name in ("summary", "references", "splits", "confusion")}
    assert written == {"cells", "results.json", "tables.tex", "tables.md", "report.html", *tables}
    assert study(grid + "[8, 24]", "--dry-run", "--json") == 0
    assert json.loads(capsys.readouterr().out)["shots"] == 3 * spent


def test_a_failed_cell_gives_status_1_and_the_other_results(study, capsys):
    assert study("neighbors = [3, 500]") == 1
    out = capsys.readouterr().out
    assert "Failed: QKNN (k=500)" in out and "QKNN (k=3) " in out


def test_nothing_runs_before_the_whole_file_is_valid(study, tmp_path, capsys):
    assert study('encoder = ["phase", "zz:rep=2"]') == 2
    assert "s.toml: grid.encoder: Cannot use 'rep=2'" in capsys.readouterr().err
    assert not (tmp_path / "s-results").exists()


def test_an_unknown_name_lists_the_bundled_studies(capsys):
    assert main(["study", "distance"]) == 2
    assert "distances" in capsys.readouterr().err


@pytest.mark.skipif(sys.platform != "linux", reason="relies on POSIX signals")
@pytest.mark.parametrize("ending", ["SIGTERM", "SIGKILL"])
def test_a_killed_study_leaves_no_worker(tmp_path, ending):
    (tmp_path / "s.toml").write_text(f'datasets = "iris"\nseeds = {list(range(2000))}')
    command = [sys.executable, "-m", "qknn_core", "study", "s.toml", "-j", "2"]
    process = subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE, start_new_session=True)
    try:
        while not any(tmp_path.glob("s-results/cells/*.json")):
            assert process.poll() is None
            time.sleep(0.1)
        process.send_signal(getattr(signal, ending))
        process.communicate(timeout=60)  # every worker holds the pipe open until it ends
        assert process.returncode == -getattr(signal, ending)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
