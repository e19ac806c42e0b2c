"""qknn on Amazon Braket, which is imported on first use."""

from qknn_braket.aws import BraketAwsBackend
from qknn_braket.backend import BraketBackend
from qknn_braket.encoder import BraketEncoder
from qknn_braket.translation import to_braket
from qknn_core.interfaces import Backend
from qknn_core.registry import hookimpl

__all__ = ["BraketAwsBackend", "BraketBackend", "BraketEncoder", "to_braket"]


@hookimpl
def qknn_backends() -> list[type[Backend]]:
    return [BraketBackend, BraketAwsBackend]
