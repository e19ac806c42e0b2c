"""A diagnosis as tables and sentences."""

from __future__ import annotations

from math import sqrt

from qknn_core.execution.accounting.cost import written
from qknn_core.messages import counted, printable_lines
from qknn_core.progress import duration
from qknn_core.studies.diagnosis.findings import Findings
from qknn_core.studies.diagnosis.kernels import Setting
from qknn_core.studies.report.text import Grid

_SMALL_DIFFERENCE = 2


def as_plain_text(found: Findings) -> str:
    """What `qknn diagnose` prints."""
    blocks = [
        printable_lines([heading(found), *found.notes]),
        str(kernels_table(found)),
        geometry(found),
        str(settings_table(found, found.by_qubits)) if len(found.by_qubits) > 1 else "",
        str(settings_table(found, found.by_span)) if found.by_span else "",
        printable_lines([ranking_task(found), *str(ways_table(found)).split("\n"), *found.ranking.basis]),
        printable_lines(summary(found)),
    ]
    return "\n\n".join(filter(None, blocks))


def heading(found: Findings) -> str:
    sampled = f"{found.sampled_rows:,} of " if found.sampled_rows < found.rows else ""
    return (
        f"{found.data}: {sampled}{counted(found.rows, 'row')}, {counted(found.features, 'feature')}, "
        f"{found.encoder} on {counted(found.setting.qubits, 'qubit')}"
    )


def kernels_table(found: Findings) -> Grid:
    return Grid.of(
        [
            {
                "Kernel": f"{kind} ({facts.name})",
                f"Held-out {found.score_name}": f"{facts.score:.3f}",
                "Alignment": f"{facts.alignment:.3f}",
                "By chance": f"{facts.alignment_by_chance:.3f}",
                "Complexity": f"{facts.complexity:,.0f}",
                "Unfitted": f"{facts.unfitted:.0%}",
                "Dimension": str(facts.dimension),
            }
            for kind, facts in (("quantum", found.quantum), ("classical", found.classical))
        ]
    )


def geometry(found: Findings) -> str:
    return (
        f"Geometric difference: {found.geometric_difference:.2f} from the closest classical kernel "
        f"({found.closest_classical}), out of about {sqrt(found.sampled_rows):.0f}."
    )


def settings_table(found: Findings, settings: list[Setting]) -> Grid:
    rows = [
        {
            "Qubits": str(setting.qubits),
            "Scaler": setting.scaler or "none",
            "Span": "" if setting.span is None else f"{setting.span:.3g}",
            "Mean fidelity": f"{setting.mean:.3g}",
            "Variance": f"{setting.variance:.1e}",
            f"Held-out {found.score_name}": f"{setting.score:.3f}",
            "Note": ", ".join(
                note
                for note, holds in (
                    ("as given", setting == found.setting),
                    ("concentrated", setting.concentrated),
                )
                if holds
            ),
        }
        for setting in settings
    ]
    return Grid.of(rows, names=0)


def ranking_task(found: Findings) -> str:
    ranking = found.ranking
    span = "" if ranking.span is None else f", at span {ranking.span:.3g}"
    return f"To find {_goal(found)}{span}:"


def ways_table(found: Findings) -> Grid:
    rows = [
        {
            "Distance": way.distance,
            "Search": way.search,
            "Shots a pair": f"{way.shots:,}" if way.shots else "out of reach",
            "In all": f"{way.total_shots:,}" if way.total_shots else "too wide" if way.shots else "",
            "Qubits": str(way.qubits or ""),
            "Two-qubit gates": "" if way.two_qubit_gates is None else f"{way.two_qubit_gates:,}",
            "Signal": "" if way.signal is None else f"{way.signal:.2g}",
            "Device time": "" if way.seconds is None else duration(way.seconds),
            "Price": "" if way.dollars is None else written(way.dollars, "dollars"),
        }
        for way in found.ranking.ways
    ]
    return Grid.of(rows, names=2)


def summary(found: Findings) -> list[str]:
    """Whether this encoding can help here, what to change, and what it would cost."""
    return [_whether(found), _change(found), _cost(found)]


def _whether(found: Findings) -> str:
    scores = (
        f"the quantum kernel's held-out {found.score_name} is {found.quantum.score:.3f}, against "
        f"{found.classical.score:.3f} for the best classical kernel tried"
    )
    match found.verdict:
        case "promising":
            cheap = "at this size" if found.entangled else "at any size, since nothing is entangled"
            return (
                f"This encoding may help here: {scores}, a lead beyond chance, though a classical computer "
                f"can simulate it {cheap}."
            )
        case "concentrated":
            return (
                f"This encoding is concentrated, and unlikely to help here: fidelities average "
                f"{found.setting.mean:.3g} with a deviation of {sqrt(found.setting.variance):.1g}, "
                f"and {scores}."
            )
        case "no_signal":
            return f"No kernel clearly beats a guess here, which scores {found.guess:z.3f}: {scores}."
        case "worse":
            return f"This encoding does not help here: {scores}, a loss beyond chance."
    alike = ", and the two kinds are so alike that other labels would leave little room for one"
    small = found.geometric_difference < _SMALL_DIFFERENCE
    return f"This encoding shows no clear gain here: {scores}{alike if small else ''}."


def _change(found: Findings) -> str:
    if better := found.better_setting:
        span = f"span={better.span:.3g}"
        change = (
            span if better.scaler == found.setting.scaler else f"scaler {better.scaler or 'none'} and {span}"
        )
        spread = "spreads the fidelities out and " if found.concentrated and not better.concentrated else ""
        return f"Try {change}, which {spread}scored {better.score:.3f} on these rows, and diagnose again."
    if found.concentrated:
        return "Use fewer features, or an encoder whose span is fitted to the data, and diagnose again."
    if found.verdict == "promising":
        return "Keep these settings, and confirm the lead against other classical models with qknn run."
    if found.verdict == "no_signal":
        return "Check the target, and look for better features, more rows or an encoder that suits the data."
    tried = "No other span did clearly better, so use" if found.by_span else "Use"
    return f"{tried} a classical model, or an encoder that is built around a structure in the data."


def _cost(found: Findings) -> str:
    ranking = found.ranking
    way, start = ranking.ways[0], f"With the encoder as given, finding {_goal(found)}"
    if way.total_shots is None or way.shots is None:
        if any(way.shots for way in ranking.ways):
            return f"{start} needs more qubits than the backend has."
        return f"{start} is out of reach with any number of shots that qknn allows."
    noise = "before any noise" if way.signal is None else f"whose errors leave {way.signal:.2g} of the signal"
    amounts = [counted(way.total_shots, "shot")]
    amounts += [] if way.seconds is None else [duration(way.seconds)]
    amounts += [] if way.dollars is None else [written(way.dollars, "dollars")]
    return (
        f"{start} takes about {counted(way.shots, 'shot')} a pair ({way.distance}, {way.search}): "
        f"{', '.join(amounts)} on {', '.join(ranking.devices) or 'a typical device'}, {noise}."
    )


def _goal(found: Findings) -> str:
    ranking = found.ranking
    sampled = " sampled rows" if ranking.queries + ranking.references < found.rows else ""
    return (
        f"{100 * ranking.recall:g}% of the {counted(ranking.neighbors, 'nearest neighbour')} of "
        f"{counted(ranking.queries, 'new row')} among {ranking.references:,}{sampled}"
    )
