"""Circuits on a chip: routed along its couplers, laid on its best places, and rehearsed with its errors."""

from qknn_core.chips.layout import Layout, lay_out, placed
from qknn_core.chips.rehearsal import WIDEST_PIECE, NativeGate, rehearse

__all__ = ["WIDEST_PIECE", "Layout", "NativeGate", "lay_out", "placed", "rehearse"]
