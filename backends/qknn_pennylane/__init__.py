"""qknn on PennyLane, which is imported on first use."""

from qknn_core.interfaces import Backend
from qknn_core.registry import hookimpl
from qknn_pennylane.backend import PennyLaneBackend
from qknn_pennylane.encoder import PennyLaneEncoder
from qknn_pennylane.translation import to_pennylane

__all__ = ["PennyLaneBackend", "PennyLaneEncoder", "to_pennylane"]


@hookimpl
def qknn_backends() -> list[type[Backend]]:
    return [PennyLaneBackend]
