"""Draw a circuit as text or on Matplotlib axes. Neither needs an SDK."""

from __future__ import annotations

from itertools import count
from typing import TYPE_CHECKING

from qknn_core.circuit.circuit import Circuit
from qknn_core.circuit.layout import CONTROL, SWAP, TARGET, Symbol, columns, folds, qubit_names
from qknn_core.errors import InputError

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MOST_PICTURED_LINES = 400

_INK = "#22303c"
_FILLS = {"fixed": "#eef1f4", "data": "#cfe3f7", "noise": "#fbdcc8", "measure": "#ffffff", "block": "#dcefdc"}
# A picture's unit is the distance between two qubits.
_INCHES, _LETTER, _PADDING = 0.42, 0.18, 0.35


def draw_text(circuit: Circuit, width: int = 100) -> str:
    """The circuit in lines of about `width` characters. `x3` is column 3 of the table, `M` a measurement."""
    placed = columns(circuit)
    cells = [_text_column(column, circuit.n_qubits) for column in placed]
    labels = qubit_names(circuit)
    margin = max(map(len, labels)) + 2
    names = [("" if line % 2 else f"{labels[line // 2]}: ").rjust(margin) for line in range(len(cells[0]))]
    return "\n\n".join(
        "\n".join(
            (name + "".join(cells[column][line] for column in fold)).rstrip()
            for line, name in enumerate(names)
        )
        for fold in folds([len(cell[0]) for cell in cells], width - margin)
    )


def _text_column(symbols: list[Symbol], n_qubits: int) -> list[str]:
    lines = [""] * (2 * n_qubits - 1)
    for symbol in symbols:
        for line in range(2 * symbol.span[0], 2 * symbol.span[-1] + 1):
            lines[line] = "│" if line % 2 else symbol.marks.get(line // 2, "┼")
    width = max(map(len, lines)) + 2
    return [mark.center(width, " " if line % 2 else "─") for line, mark in enumerate(lines)]


def draw_figure(circuit: Circuit, ax: Axes | None = None, width: float = 14) -> Figure:
    """Draw on `ax`, or on a new figure at most `width` inches wide. Data gates are blue, noise orange."""
    from matplotlib.figure import Figure

    placed, labels = columns(circuit), qubit_names(circuit)
    left = max(1.2, 0.5 + _LETTER * max(map(len, labels)))
    widths = [max(_box_width(mark) for s in column for mark in s.marks.values()) + 0.25 for column in placed]
    runs, pitch = folds(widths, width / _INCHES - left), circuit.n_qubits + 0.8
    if len(runs) * circuit.n_qubits > MOST_PICTURED_LINES:
        raise InputError(
            f"A picture holds at most {MOST_PICTURED_LINES} qubit lines, and this circuit needs "
            f"{len(runs) * circuit.n_qubits:,}. Use fewer features, or draw it as text."
        )
    right, bottom = max(sum(widths[c] for c in run) for run in runs) + 0.2, len(runs) * pitch - 1.2
    if ax is None:
        ax = Figure(((right + left) * _INCHES, (bottom + 0.6) * _INCHES)).add_axes((0, 0, 1, 1))
    ax.set(xlim=(-left, right), ylim=(bottom, -0.6), aspect="equal")
    ax.set_axis_off()
    figure = ax.get_figure(root=True)
    assert figure is not None
    ax.apply_aspect()
    points = ax.bbox.width / figure.dpi * 72 / (right + left)  # in one unit, so that letters fit their boxes

    for fold, run in enumerate(runs):
        top, x = fold * pitch, 0.0
        for qubit, label in enumerate(labels):
            ax.text(-0.3, top + qubit, label, ha="right", va="center", size=0.3 * points, color=_INK)
        wires = [top + qubit for qubit in range(circuit.n_qubits)]
        ax.hlines(wires, -0.15, sum(widths[c] for c in run), color=_INK, linewidth=0.025 * points, zorder=1)
        for column in run:
            for symbol in placed[column]:
                _draw_symbol(ax, symbol, x + widths[column] / 2, top, points)
            x += widths[column]
    return figure


def _box_width(mark: str) -> float:
    return max(0.62, _LETTER * len(mark) + _PADDING) if mark not in (CONTROL, TARGET, SWAP) else 0.45


def _draw_symbol(ax: Axes, symbol: Symbol, x: float, top: float, points: float) -> None:
    from matplotlib.patches import Rectangle

    line = 0.03 * points
    if len(symbol.marks) > 1:
        ax.plot([x, x], [top + symbol.span[0], top + symbol.span[-1]], color=_INK, linewidth=line, zorder=2)
    markers = {
        CONTROL: [("o", 0.2, _INK)],
        TARGET: [("o", 0.42, "white"), ("+", 0.42, _INK)],
        SWAP: [("x", 0.28, _INK)],
    }
    for qubit, mark in symbol.marks.items():
        y, width = top + qubit, _box_width(mark)
        for marker, size, fill in markers.get(mark, ()):
            ax.plot(x, y, marker=marker, ms=size * points, mfc=fill, mec=_INK, mew=line, zorder=3)
        # A block has one tall box for each run of neighbouring qubits.
        joined = symbol.marks if symbol.kind == "block" else {}
        if mark not in markers and joined.get(qubit - 1) != mark:
            below = next(gap for gap in count() if joined.get(qubit + gap + 1) != mark)
            box = (x - width / 2, y - 0.31), width, 0.62 + below
            ax.add_patch(Rectangle(*box, fc=_FILLS[symbol.kind], ec=_INK, lw=line, zorder=3))
            y += below / 2
            font = {"size": 0.29 * points, "family": "monospace", "color": _INK}
            ax.text(x, y, mark, font, ha="center", va="center_baseline", parse_math=False, zorder=4)
