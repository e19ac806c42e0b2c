"""The report's tables for a paper, in LaTeX and in Markdown. Users' text stays text in both."""

from __future__ import annotations

import re
from collections.abc import Iterator

from qknn_core.messages import printable
from qknn_core.studies.report import text
from qknn_core.studies.report.text import Grid
from qknn_core.studies.spec.study import Record

_LATEX = str.maketrans(
    {mark: f"\\{mark}" for mark in "{}$&#%_"}
    # These would be read as part of the line break before them, or join the letter before in a ligature.
    | {mark: f"{{{mark}}}" for mark in "[]*`"}
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        '"': r"\texttt{\char34}",
        "²": r"\textsuperscript{2}",
    }
)
# Marks of emphasis, code, links, HTML, tables and formulas, and what makes an address a link.
_MARKDOWN = re.compile(r"[\\`*_\[\]<>|&$~^#!@{}]|:(?=\S)|(?<=www)\.", re.IGNORECASE)


def as_latex(document: Record) -> str:
    """A `table` environment for each table. They need the package booktabs."""
    blocks = [r"% Needs \usepackage{booktabs}."]
    for caption, grid in _tables(document):
        header, *rows = (" & ".join(map(_latex, row)) + r" \\" for row in (grid.header, *grid.rows))
        columns = "".join("l" if place < grid.names else "r" for place in range(len(grid.header)))
        lines = [r"\begin{table}", r"\centering\footnotesize", rf"\caption{{{_latex(caption)}}}"]
        lines += [rf"\begin{{tabular}}{{{columns}}}", r"\toprule", header, r"\midrule", *rows, r"\bottomrule"]
        blocks.append("\n".join([*lines, r"\end{tabular}", r"\end{table}"]))
    return "\n\n".join(blocks) + "\n"


def as_markdown(document: Record) -> str:
    """Pipe tables, as GitHub and Pandoc read them, each under a heading."""
    blocks = []
    for caption, grid in _tables(document):
        header, *rows = ([_markdown(cell) for cell in row] for row in (grid.header, *grid.rows))
        rule = [":--" if place < grid.names else "--:" for place in range(len(header))]
        table = "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))
        blocks += [f"### {_markdown(caption)}", table]
    return "\n\n".join(blocks) + "\n"


def _tables(document: Record) -> Iterator[tuple[str, Grid]]:
    tables = []
    for name, facts in document["datasets"].items():
        if arms := text.arms_on(document, name):
            tables += [
                (
                    f"Scores on {name}, by {text.describe_splits(document, facts)}",
                    text.scores_table(arms, facts),
                ),
                (f"{text.tests_caption(arms)} on {name}", text.tests_table(arms)),
                (f"Cost on {name}, over all splits", text.costs_table(arms)),
            ]
    tables.append(("Published beside measured", text.published_table(document)))
    return ((caption, grid) for caption, grid in tables if grid.rows)


def _latex(cell: str) -> str:
    escaped = re.sub(r"-(?=-)", "-{}", printable(cell).translate(_LATEX))
    return re.sub(r"(?<![^ ])-(?=\d)", "$-$", escaped)


def _markdown(cell: str) -> str:
    return _MARKDOWN.sub(r"\\\g<0>", printable(cell))
