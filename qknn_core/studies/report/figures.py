"""The charts of a report. Call them inside `style()`, which also keeps dollar signs in labels as text."""

from __future__ import annotations

import textwrap
from contextlib import AbstractContextManager
from itertools import cycle
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import get_font_names
from matplotlib.lines import Line2D

from qknn_core.messages import printable
from qknn_core.studies.report.text import channel_of, is_quantum, name_of, score_of
from qknn_core.studies.spec.metrics import METRICS
from qknn_core.studies.spec.study import Record

# Okabe and Ito's colours, which readers with any common colour blindness can tell apart.
COLORS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#6A3D9A", "#8C510A")
GREY, _INK = "#7A8491", "#1C2430"
_MARKERS = "osD^vP<X>"
# Matplotlib's own font has no Chinese, Japanese or Korean. These are the usual ones on each system.
_FALLBACK_FONTS = {
    "Noto Sans CJK JP",
    "Arial Unicode MS",
    "Hiragino Sans",
    "Microsoft YaHei",
    "Malgun Gothic",
}
_MOST_COUNTS_WRITTEN = 12
_MOST_CLASS_NAMES = 40


def style() -> AbstractContextManager[None]:
    settings: Any = {
        "text.parse_math": False,
        "text.usetex": False,
        "font.family": ["DejaVu Sans", *sorted(_FALLBACK_FONTS.intersection(get_font_names()))],
        "font.size": 10,
        "axes.titlesize": 10.5,
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.edgecolor": GREY,
        "axes.axisbelow": True,
        "grid.color": "#E4E8ED",
        "legend.frameon": False,
        "legend.fontsize": 9,
        "pdf.fonttype": 42,
        "savefig.dpi": 160,
    }
    return rc_context(settings)


def _wrapped(text: str, width: int) -> str:
    return textwrap.fill(printable(text), width, max_lines=3, placeholder="…")


def _figure(width: float, height: float) -> Figure:
    return Figure(figsize=(width, height), layout="constrained")


def _published_marker(label: str) -> Line2D:
    return Line2D([], [], color=_INK, marker="*", markersize=10, linestyle="", label=label)


def _ends(arm: Record) -> list[float]:
    """The interval of an arm's score, which a single split may lack."""
    ends: list[float] = arm["intervals"][score_of(arm)] or [arm[score_of(arm)]] * 2
    return ends


def scores(dataset: str, arms: list[Record], published: list[Record]) -> Figure:
    """Each arm's mean and interval, over its single splits."""
    figure = _figure(5.4, 1.15 + 0.42 * len(arms))
    ax, score = figure.subplots(), score_of(arms[0])
    for row, arm in enumerate(arms):
        color = COLORS[0] if is_quantum(arm) else GREY
        singles = np.unique([split[score] for split in arm["splits"] if split[score] is not None])
        ax.plot(singles, np.full(len(singles), row), "|", color=color, alpha=0.35, markersize=9)
        ax.plot(_ends(arm), [row, row], color=color, linewidth=2.2)
        ax.plot(arm[score], row, "o", color=color, markersize=7, markeredgecolor="white")
        for entry in published:
            if (entry["label"], entry["noise_level"]) == (arm["label"], arm["noise_level"]):
                ax.plot(entry["value"], row, "*", color=_INK, markersize=10)
    ax.set_yticks(range(len(arms)), [_wrapped(name_of(arm), 30) for arm in arms], fontsize=9)
    ax.set(ylim=(len(arms) - 0.5, -0.5), xlabel=METRICS[score], title=_wrapped(dataset, 36))
    ax.locator_params(axis="x", nbins=5)
    ax.tick_params(axis="y", length=0)
    ax.grid(axis="x")
    if published:
        figure.legend(handles=[_published_marker("Published")], loc="outside upper left")
    return figure


def noise_curves(
    dataset: str, arms: list[Record], baselines: list[Record], published: list[Record]
) -> Figure:
    """The score against noise level with 95% bands, a panel for each channel."""
    channels = list(dict.fromkeys(map(channel_of, arms)))
    labels = list(dict.fromkeys(arm["label"] for arm in arms))
    columns, rows = min(3, len(channels)), -(-len(channels) // 3)
    figure = _figure(4.8 + 2.6 * columns, 0.6 + 3.6 * rows + 0.1 * len(labels))
    panels = figure.subplots(rows, columns, sharey=True, squeeze=False).ravel()
    legend: dict[str, Any] = {}
    for ax, channel in zip(panels, channels, strict=False):
        for place, label in enumerate(labels):
            if curve := [arm for arm in arms if (arm["label"], channel_of(arm)) == (label, channel)]:
                legend[label] = _curve(ax, curve, place, "noise_level")
        for arm, dashes in zip(baselines, cycle((":", "-.", "--"))):
            legend[arm["label"]] = ax.axhline(arm[score_of(arm)], color=GREY, linestyle=dashes, linewidth=1.3)
        drawn = {arm["label"] for arm in arms if channel_of(arm) == channel}
        for entry in (e for e in published if e["label"] in drawn and e["noise_level"] is not None):
            ax.plot(entry["noise_level"], entry["value"], "*", color=_INK, markersize=11, zorder=5)
            legend["Published"] = _published_marker("Published")
        ax.set(xlabel="Noise probability p", title=_wrapped(f"{dataset}, {channel}", 100 // columns))
        ax.grid()
    for ax in panels[len(channels) :]:
        ax.remove()
    panels[0].set_ylabel(METRICS[score_of(arms[0])])
    names = [_wrapped(name, 36) for name in legend]
    figure.legend(list(legend.values()), names, loc="outside lower center", ncols=2 + columns)
    return figure


def learning_curves(dataset: str, arms: list[Record]) -> Figure:
    """The score against the number of training rows, with 95% bands."""
    names = [name_of(arm | {"train_size": None}) for arm in arms]
    curves = {name: [arm for arm, own in zip(arms, names, strict=True) if own == name] for name in names}
    figure = _figure(7.4, 4.2 + 0.1 * len(curves))
    ax = figure.subplots()
    lines = [_curve(ax, curve, place, "train_size") for place, curve in enumerate(curves.values())]
    sizes = sorted({arm["train_size"] for arm in arms})
    ax.set(
        xscale="log", xlabel="Training rows", ylabel=METRICS[score_of(arms[0])], title=_wrapped(dataset, 70)
    )
    ax.set_xticks(sizes, [f"{size:,}" for size in sizes])
    ax.minorticks_off()
    ax.grid()
    figure.legend(lines, [_wrapped(name, 40) for name in curves], loc="outside lower center", ncols=2)
    return figure


def predictions(dataset: str, arm: Record, target: str, limits: tuple[float, float]) -> Figure:
    """Predicted against true values, above the errors."""
    true, predicted = np.transpose(arm["predictions"])
    figure = _figure(3.5, 4.8)
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(5, 2))
    look: Any = {"s": 9, "alpha": 0.55, "linewidths": 0, "color": COLORS[0] if is_quantum(arm) else GREY}
    top.plot(limits, limits, color=_INK, linewidth=0.8)
    top.scatter(true, predicted, **look)
    top.set(ylabel="Predicted", title=_wrapped(f"{name_of(arm)} on {dataset}", 32))
    bottom.axhline(0, color=_INK, linewidth=0.8)
    bottom.scatter(true, predicted - true, **look)
    bottom.set(xlabel=_wrapped(f"True {target}", 36), ylabel="Error")
    return figure


def _curve(ax: Axes, arms: list[Record], place: int, along: str) -> Line2D:
    """Earlier curves lie on top, and every other one is dashed, so that equal curves both show."""
    color, marker = COLORS[place % len(COLORS)], _MARKERS[place % len(_MARKERS)]
    look: Any = {"linestyle": (0, (4, 2)) if place % 2 else "-", "zorder": 3 + 1 / (1 + place)}
    points = sorted((arm[along], arm[score_of(arm)], *_ends(arm)) for arm in arms)
    levels, means, lows, highs = zip(*points, strict=True)
    ax.fill_between(levels, lows, highs, color=color, alpha=0.12, linewidth=0)
    return ax.plot(levels, means, color=color, marker=marker, markersize=4.5, linewidth=1.8, **look)[0]


def confusion(dataset: str, arm: Record, classes: list[str]) -> Figure:
    """Counts over all splits, shaded by their share of the true class."""
    counts = np.array(arm["confusion"])
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    side = min(9, 3.3 + 0.25 * max(0, len(classes) - 3))
    figure = _figure(side + 0.2, side)
    ax = figure.subplots()
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1.15)
    if len(classes) <= _MOST_COUNTS_WRITTEN:
        for (true, predicted), count in np.ndenumerate(counts):
            color = "white" if shares[true, predicted] > 0.6 else _INK
            label = ax.text(predicted, true, f"{count:,}", ha="center", va="center", color=color, fontsize=9)
            label.set_in_layout(False)  # it lies inside the axes, and measuring each is slow
    if len(classes) <= _MOST_CLASS_NAMES:
        names = [_wrapped(name, 18) for name in classes]
        crowded = len(names) * max(map(len, names)) > 27
        slant: Any = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
        ax.set_xticks(range(len(names)), names, fontsize=9, **slant)
        ax.set_yticks(range(len(names)), names, fontsize=9)
    ax.set(xlabel="Predicted", ylabel="True", title=_wrapped(f"{name_of(arm)} on {dataset}", 32))
    ax.tick_params(length=0)
    ax.spines[:].set_visible(False)
    return figure


def roc(dataset: str, arms: list[Record], rates: list[float]) -> Figure:
    figure = _figure(5.4, 3.9)
    ax = figure.subplots()
    ax.plot([0, 1], [0, 1], color="#D0D5DC", linewidth=1)
    lines = []
    dashes = cycle(("--", ":", "-."))
    for arm, own in zip(arms, cycle(COLORS)):
        color, line = (own, "-") if is_quantum(arm) else (GREY, next(dashes))
        lines += ax.plot([0, *rates], [0, *arm["roc"]], color=color, linestyle=line, linewidth=1.6)
    names = [f"{_wrapped(name_of(arm), 40)}, AUC {arm['auc']:.3f}" for arm in arms]
    ax.legend(lines, names, loc="lower right", frameon=True, edgecolor="white", framealpha=0.9)
    ax.set(xlabel="False positive rate", ylabel="True positive rate", title=_wrapped(dataset, 50))
    ax.grid()
    return figure
