"""A self-contained HTML page of sections, with every figure also saved as PNG and PDF."""

from __future__ import annotations

import base64
import re
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import chain, count
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined
from joblib import delayed
from matplotlib.figure import Figure

from qknn_core.storage import replacing
from qknn_core.studies.outputs import figures_folder
from qknn_core.studies.report.figures import style
from qknn_core.studies.report.text import Grid
from qknn_core.studies.workers import workers

_WIDE_INCHES = 8
_MOST_OPEN_ROWS = 24


@dataclass
class Section:
    """A heading and its blocks, in the order they were added. A block with nothing to show is left out.

    `name` starts the names of its figures' files.
    """

    title: str
    name: str = ""
    blocks: list[dict[str, Any]] = field(default_factory=list)

    def heading(self, text: str) -> None:
        """Add a subheading."""
        self.blocks.append({"kind": "heading", "text": text})

    def text(self, *paragraphs: str, tone: str = "plain") -> None:
        """`tone` is "plain", "verdict", "warning" or "small"."""
        if any(paragraphs):
            self.blocks.append({"kind": "text", "paragraphs": paragraphs, "tone": tone})

    def table(self, caption: str, grid: Grid, folded: bool = False) -> None:
        """Add a table, which starts closed if it is `folded` or long."""
        if grid.rows:
            folded = folded or len(grid.rows) > _MOST_OPEN_ROWS
            self.blocks.append({"kind": "table", "caption": caption, "grid": grid, "folded": folded})

    def figures(self, caption: str, figures: dict[str, Figure]) -> None:
        """Figures by the names of their files."""
        if figures:
            self.blocks.append({"kind": "figures", "caption": caption, "figures": figures})


def write_page(path: Path, title: str, sections: list[Section], n_jobs: int | None = None) -> None:
    """Write the page, and its figures to a folder beside it."""
    folder = figures_folder(path)
    files: dict[Figure, Path] = {}
    for section in sections:
        for name, figure in chain.from_iterable(block.get("figures", {}).items() for block in section.blocks):
            base = re.sub(r"[^a-z0-9]+", "-", f"{section.name} {name}".lower())[:100].strip("-")
            names = (folder / stem for stem in chain([base], (f"{base}-{n}" for n in count(2))))
            files[figure] = next(free for free in names if free not in files.values())
    # Left open, joblib could take a cluster's workers, which would save the files on their own machines.
    list(workers(n_jobs or 1)(delayed(_save)(figure, file.absolute()) for figure, file in files.items()))

    def embed(figure: Figure) -> dict[str, Any]:
        return {
            "data": base64.b64encode(files[figure].with_suffix(".png").read_bytes()).decode(),
            "width": round(100 * figure.get_figwidth()),
            "wide": figure.get_figwidth() > _WIDE_INCHES,
        }

    path.parent.mkdir(parents=True, exist_ok=True)
    templates = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    template = templates.from_string(Path(__file__).with_name("page.html").read_text(encoding="utf-8"))
    page = template.render(
        title=title, sections=sections, embed=embed, version=version("qknn"), folder=folder.name
    )
    with replacing(path) as temporary:
        temporary.write_text(page, encoding="utf-8")


def _save(figure: Figure, file: Path) -> None:
    file.parent.mkdir(parents=True, exist_ok=True)
    with style():
        figure.savefig(file.with_suffix(".png"))
        figure.set_layout_engine("none")  # the layout is the slow part, and is done
        figure.savefig(file.with_suffix(".pdf"))
