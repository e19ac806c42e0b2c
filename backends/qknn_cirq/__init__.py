"""qknn on Cirq, which is imported on first use."""

from qknn_cirq.backend import CirqBackend
from qknn_cirq.encoder import CirqEncoder
from qknn_cirq.translation import to_cirq
from qknn_core.interfaces import Backend
from qknn_core.registry import hookimpl

__all__ = ["CirqBackend", "CirqEncoder", "to_cirq"]


@hookimpl
def qknn_backends() -> list[type[Backend]]:
    return [CirqBackend]
