"""The neutral circuit: a template whose angles are constants or multiples of a table's columns."""

from qknn_core.circuit.blocks import Block, BlockCircuit
from qknn_core.circuit.circuit import Circuit
from qknn_core.circuit.decomposition import Resources, decompose, resources
from qknn_core.circuit.gates import GATES, PAULIS
from qknn_core.circuit.operations import Angle, Channel, Gate, Operation, Slot, controlled, gate, inverse
from qknn_core.circuit.structure import Part, independent_parts

__all__ = [
    "GATES",
    "PAULIS",
    "Angle",
    "Block",
    "BlockCircuit",
    "Channel",
    "Circuit",
    "Gate",
    "Operation",
    "Part",
    "Resources",
    "Slot",
    "controlled",
    "decompose",
    "gate",
    "independent_parts",
    "inverse",
    "resources",
]
