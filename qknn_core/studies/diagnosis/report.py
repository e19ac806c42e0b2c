"""A diagnosis as an HTML page with figures."""

from __future__ import annotations

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, NullLocator

from qknn_core.studies.diagnosis import wording
from qknn_core.studies.diagnosis.findings import Findings
from qknn_core.studies.diagnosis.kernels import CONCENTRATED, Setting
from qknn_core.studies.report.figures import COLORS, GREY, style
from qknn_core.studies.report.page import Section, write_page

_BLUE, _ORANGE = COLORS[:2]
_SMALLEST_DRAWN = 1e-10


def write_report(found: Findings, path: Path) -> None:
    with style():
        top = Section("")
        top.text(*wording.summary(found), tone="verdict")
        top.text(f"{wording.heading(found)}.", *found.notes, tone="small")
        sections = [top, _kernels(found), _concentration(found), _shots(found)]
        write_page(path, f"Diagnosis of {found.encoder} on {found.data}", sections)


def _kernels(found: Findings) -> Section:
    section = Section("Against the labels")
    section.table("The quantum kernel and the best classical one", wording.kernels_table(found))
    section.text(wording.geometry(found))
    section.text(
        "The score is that of kernel ridge regression or of a vote of neighbours, whichever is higher, with "
        "each row and its copies left out in turn. "
        "Alignment is 1 for a kernel that mirrors the labels; shuffled labels give the figure beside it. "
        "Complexity is the squared norm of a model that fits the labels, but for the share left unfitted. "
        "Memorising them takes about the number of rows, and far less means that the kernel suits them. "
        "Dimension counts the eigenvalues that hold 95% of the trace. A geometric difference near 1 leaves "
        "no room for a gain on any labels; a large one only allows it.",
        tone="small",
    )
    figure, ax = _axes("Spectrum", "Rank of the eigenvalue", "Share of the trace")
    for facts, color, dashes in ((found.quantum, _BLUE, "-"), (found.classical, GREY, "--")):
        shares = [share for share in facts.spectrum if share > _SMALLEST_DRAWN]
        ax.loglog(range(1, len(shares) + 1), shares, dashes, marker=".", color=color, label=facts.name)
    ax.set_xlim(0.8, 1.2 * found.sampled_rows)
    _label_plainly(ax.xaxis, ax.yaxis)
    figure.legend(loc="outside lower center", ncols=2)
    section.figures(
        "A flat spectrum belongs to a kernel that only memorises rows, and one large eigenvalue alone to a "
        "kernel that finds all rows alike.",
        {"spectrum": figure},
    )
    return section


def _concentration(found: Findings) -> Section:
    section, figures = Section("Concentration"), {}
    if len(found.by_qubits) > 1:
        figures["variance by qubits"] = _variances(found, found.by_qubits, "qubits")
    if spans := [setting for setting in found.by_span if setting.scaler == found.setting.scaler]:
        figures["variance by span"] = _variances(found, spans, "span")
    section.figures("Below the dotted line, all pairs of rows have nearly the same fidelity.", figures)
    section.table("On the first few features, and on all", wording.settings_table(found, found.by_qubits))
    section.table("At other spans", wording.settings_table(found, found.by_span))
    return section


def _variances(found: Findings, settings: list[Setting], against: str) -> Figure:
    figure, ax = _axes(f"Concentration against {against}", against.capitalize(), "Variance of fidelities")
    places = [getattr(setting, against) for setting in settings]
    variances = np.clip([setting.variance for setting in settings], _SMALLEST_DRAWN, None)
    given = settings.index(found.setting)
    ax.loglog(places, variances, "o-", color=_BLUE)
    ax.plot(places[given], variances[given], "o", color=_ORANGE, markersize=10, label="As given")
    ax.axhline(CONCENTRATED**2, color=GREY, linestyle=":")
    _label_plainly(ax.xaxis, ax.yaxis)
    gap = (places[-1] / places[0]) ** 0.1
    apart = [a for a, b in zip(places, [*places[1:], np.inf], strict=True) if b > gap * a]
    ax.set_xticks(apart, [f"{place:.2g}" if place < 10 else f"{place:,.0f}" for place in apart])
    figure.legend(loc="outside lower center")
    return figure


def _shots(found: Findings) -> Section:
    section = Section("Shots")
    section.table(wording.ranking_task(found), wording.ways_table(found))
    section.text(*found.ranking.basis, tone="small")
    figure, ax = _axes("Neighbours found", "Shots a pair", "Recall")
    for way in sorted(found.ranking.ways, key=lambda way: (way.distance, way.search)):
        color, look = (
            _BLUE if way.distance == "inversion" else _ORANGE,
            "o-" if way.search == "racing" else "s--",
        )
        ax.semilogx(
            *np.transpose(way.curve), look, color=color, markersize=4, label=f"{way.distance}, {way.search}"
        )
    ax.axhline(found.ranking.recall, color=GREY, linestyle=":")
    ax.set_ylim(-0.02, 1.02)
    _label_plainly(ax.xaxis)
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    figure.legend(loc="outside lower center", ncols=2)
    section.figures(
        "The share of the exact nearest neighbours that each search finds on an ideal device.",
        {"recall": figure},
    )
    return section


def _label_plainly(*axes: Axis) -> None:
    """Matplotlib labels a logarithmic axis in mathematical notation, which the style turns off."""
    for axis in axes:
        axis.set_major_formatter("{x:g}")
        axis.set_minor_locator(NullLocator())


def _axes(title: str, x: str, y: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(5.4, 3.7), layout="constrained")
    ax = figure.subplots()
    ax.set(title=title, xlabel=x, ylabel=y)
    ax.grid()
    return figure, ax
