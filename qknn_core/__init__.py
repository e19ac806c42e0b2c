"""Quantum nearest-neighbour learning. Each public name is imported on first use, to keep start-up short."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from qknn_core.estimators.granular import GranularBalls as GranularBalls
    from qknn_core.estimators.granular import QGBkNNClassifier as QGBkNNClassifier
    from qknn_core.estimators.graphs import QuantumNeighbors as QuantumNeighbors
    from qknn_core.estimators.index import NeighborIndex as NeighborIndex
    from qknn_core.estimators.kernel import QuantumKernel as QuantumKernel
    from qknn_core.estimators.neighbors import QKNNClassifier as QKNNClassifier
    from qknn_core.estimators.neighbors import QKNNRegressor as QKNNRegressor
    from qknn_core.estimators.projected import ProjectedFeatures as ProjectedFeatures
    from qknn_core.estimators.qnn import QNNClassifier as QNNClassifier
    from qknn_core.estimators.selection import ChiSquareSelector as ChiSquareSelector
    from qknn_core.estimators.svm import QSVC as QSVC
    from qknn_core.execution import plan_of as plan_of
    from qknn_core.execution import shot_cap as shot_cap
    from qknn_core.execution import track as track
    from qknn_core.execution.cluster import cluster as cluster
    from qknn_core.registry import hookimpl as hookimpl
    from qknn_core.registry.circuits import CircuitEncoder as CircuitEncoder
    from qknn_core.registry.circuits import QasmEncoder as QasmEncoder
    from qknn_core.storage import load as load
    from qknn_core.storage import save as save
    from qknn_core.studies.datasets import load_dataset as load_dataset
    from qknn_core.studies.diagnosis.diagnosing import diagnose as diagnose
    from qknn_core.studies.results import load_results as load_results
    from qknn_core.studies.run.running import run_study as run_study
    from qknn_core.tables import read_table as read_table

_HOMES = {
    "ChiSquareSelector": "estimators.selection",
    "CircuitEncoder": "registry.circuits",
    "QasmEncoder": "registry.circuits",
    "GranularBalls": "estimators.granular",
    "NeighborIndex": "estimators.index",
    "ProjectedFeatures": "estimators.projected",
    "QGBkNNClassifier": "estimators.granular",
    "QKNNClassifier": "estimators.neighbors",
    "QKNNRegressor": "estimators.neighbors",
    "QNNClassifier": "estimators.qnn",
    "QSVC": "estimators.svm",
    "QuantumKernel": "estimators.kernel",
    "QuantumNeighbors": "estimators.graphs",
    "plan_of": "execution",
    "shot_cap": "execution",
    "run_study": "studies.run.running",
    "load_results": "studies.results",
    "cluster": "execution.cluster",
    "diagnose": "studies.diagnosis.diagnosing",
    "hookimpl": "registry",
    "load": "storage",
    "load_dataset": "studies.datasets",
    "read_table": "tables",
    "save": "storage",
    "track": "execution",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
