import re
from pathlib import Path

import pytest

PROGRAM = """
from qknn_core import ChiSquareSelector, QKNNClassifier, QKNNRegressor, QuantumKernel
from qknn_core.interfaces import Backend

def use(backend: Backend) -> None:
    backend.is_billable, backend.get_params(), QKNNClassifier().n_features_in_, QKNNRegressor().score
    backend.draws_shotz
    QKNNClassifier().n_neighbours
    QKNNRegressor().scor
    QuantumKernel().fit_transfrom
    ChiSquareSelector().get_suport
"""


def test_mypy_catches_a_misspelt_attribute_on_a_plugin_or_estimator(monkeypatch, tmp_path):
    # From the project's root, mypy reads its settings and the cache of the last check.
    monkeypatch.chdir(Path(__file__).parents[1])
    (program := tmp_path / "misspelt.py").write_text(PROGRAM)
    report, _, _ = pytest.importorskip("mypy.api").run([str(program)])
    missing = re.findall(r'misspelt.py.* has no attribute "(\w+)"', report)
    assert missing == ["draws_shotz", "n_neighbours", "scor", "fit_transfrom", "get_suport"], report
