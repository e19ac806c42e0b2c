"""A real Ray cluster, started only inside a network namespace that has nothing but loopback."""

import json
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import pytest

from qknn_core import load_results, run_study

SESSION = Path(__file__).parents[2] / "support" / "ray_session.py"
STUDY = """
datasets = "wine"
seeds = [0, 1, 2]
repeats = 4
figures = "noise"
grid = { distance = "bell_test", shots = [16, 64], search = "exhaustive" }
"""


@pytest.fixture(scope="module")
def session(tmp_path_factory):
    if not find_spec("ray"):
        pytest.skip("Ray is not installed")
    isolated = ["unshare", "--net"] + ["--map-root-user"] * (hasattr(os, "geteuid") and os.geteuid() != 0)
    if not shutil.which("unshare") or subprocess.run([*isolated, "true"], check=False).returncode:
        pytest.skip("network namespaces are unavailable, and Ray is never started outside one")
    folder = tmp_path_factory.mktemp("ray")
    (folder / "study.toml").write_text(STUDY)
    command = [*isolated, sys.executable, "-P", SESSION]
    with subprocess.Popen(command, cwd=folder, start_new_session=True) as process:
        try:
            assert process.wait(timeout=300) == 0
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
    return folder, json.loads((folder / "seen.json").read_text())


# One test, so that a suite run in parallel starts one cluster.
def test_cells_and_queries_on_ray_equal_serial_ones_and_survive_a_killed_worker(session):
    folder, seen = session
    spread, serial = load_results(folder / "study-results"), run_study(folder / "study.toml")
    assert seen["killed_a_busy_worker"] and seen["status"] == 0 and not spread.failures
    assert spread.splits().drop(columns="seconds").equals(serial.splits().drop(columns="seconds"))

    for shots in ("None", "32"):
        assert seen["queries"][shots] == {"same_neighbors": True, "same_shots": True, "ran_on_ray": True}
    assert "No Ray cluster answers" in seen["refusal"]
    assert seen["error"] == "ZeroDivisionError"
