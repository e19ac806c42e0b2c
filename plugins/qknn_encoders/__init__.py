"""The built-in encoders."""

from qknn_core.interfaces import Encoder
from qknn_core.registry import hookimpl
from qknn_encoders.cosets import CosetsEncoder
from qknn_encoders.entangling import IQPEncoder, IsingXYEncoder, ZZEncoder
from qknn_encoders.registers import AmplitudeEncoder, BasisEncoder, StateEncoder
from qknn_encoders.rotations import AngleEncoder, PhaseEncoder

__all__ = [
    "AmplitudeEncoder",
    "AngleEncoder",
    "BasisEncoder",
    "CosetsEncoder",
    "IQPEncoder",
    "IsingXYEncoder",
    "PhaseEncoder",
    "StateEncoder",
    "ZZEncoder",
]


@hookimpl
def qknn_encoders() -> list[type[Encoder]]:
    return [
        PhaseEncoder,
        IsingXYEncoder,
        AngleEncoder,
        AmplitudeEncoder,
        BasisEncoder,
        ZZEncoder,
        IQPEncoder,
        CosetsEncoder,
        StateEncoder,
    ]
