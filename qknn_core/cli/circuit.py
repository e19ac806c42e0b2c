"""`qknn circuit`"""

from __future__ import annotations

import logging
import shutil
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from qknn_core.circuit.drawing import draw_figure, draw_text
from qknn_core.circuit.qasm import to_qasm
from qknn_core.errors import InputError
from qknn_core.storage.atomic import check_writable
from qknn_core.studies.circuits import build_circuit, build_stage

_PICTURES = (".png", ".svg", ".pdf")


def circuit(
    *,
    encoder: str = "phase",
    features: int | None = None,
    distance: str | None = None,
    noise: str | None = None,
    code: str | None = None,
    row: Annotated[list[str] | None, Parameter(negative=(), allow_leading_hyphen=True)] = None,
    search: str | None = None,
    stage: str | None = None,
    queries: int | None = None,
    references: int | None = None,
    qasm: Annotated[bool, Parameter(negative=())] = False,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
) -> None:
    """Draw an encoder's circuit, or with --distance the test of two rows. x3 is column 3 of the angle table.

    Parameters
    ----------
    encoder
        A name with any options, such as zz:reps=1, or an OpenQASM 3 file.
    features
        The number of features; 2 unless --row says otherwise.
    distance
        Show this distance's test circuit.
    noise
        Show where this noise acts.
    code
        Show this code's encoding and recovery.
    row
        Fill in the angles from scaled features such as 0.1,0.7. Give it twice for a test.
    search
        Show this search's own circuit.
    stage
        Show only this stage of the search.
    queries
        The number of rows that the search's circuit holds as queries; 2 by default.
    references
        The number of rows that it searches among; 2 by default.
    qasm
        Print OpenQASM 3 in place of the drawing.
    output
        Write a picture (.png, .svg, .pdf), OpenQASM 3 (.qasm) or text (.txt).
    """
    suffix = output.suffix.lower() if output else ".qasm" if qasm else ".txt"
    allowed = (".qasm",) if qasm else (*_PICTURES, ".qasm", ".txt")
    if suffix not in allowed:
        raise InputError(f"The output's name must end in {' or '.join(allowed)}, got {output}.")
    if output:
        check_writable(output)
    rows = [text.split(",") for text in row] if row else None
    if search is None:
        if (stage, queries, references) != (None, None, None):
            raise InputError("--stage, --queries and --references describe a search's circuit. Add --search.")
        built = build_circuit(encoder, features, distance=distance, noise=noise, code=code, rows=rows)
    elif distance or noise or code or rows:
        raise InputError(
            "--search shows a noiseless template. Leave out --distance, --noise, --code and --row."
        )
    else:
        sizes = {"features": features, "queries": queries, "references": references}
        built = build_stage(search, stage, encoder, **{name: n for name, n in sizes.items() if n is not None})
    if output and suffix in _PICTURES:
        draw_figure(built).savefig(output, dpi=150)
    else:
        text = (
            to_qasm(built)
            if suffix == ".qasm"
            else draw_text(built, shutil.get_terminal_size((100, 0)).columns) + "\n"
        )
        if not output:
            print(text, end="")
            return
        output.write_text(text, encoding="utf-8")
    logging.getLogger("qknn").info("Wrote %s", output)
