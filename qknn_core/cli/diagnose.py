"""`qknn diagnose`: what an encoding can do on a table, before anything is paid for."""

from __future__ import annotations

import logging
from json import dumps
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from qknn_core.cli.table_options import TableFlags
from qknn_core.studies.datasets import open_table
from qknn_core.studies.diagnosis import diagnosing
from qknn_core.studies.outputs import check_report


def diagnose(
    data: str,
    /,
    *,
    encoder: str = "phase",
    scaler: Literal["minmax", "none"] = "minmax",
    select: int | None = None,
    neighbors: Annotated[int, Parameter(alias="-k")] = 5,
    recall: float = 0.9,
    backend: str | None = None,
    rows: int | None = None,
    seed: int = 0,
    report: Path | None = None,
    json: Annotated[bool, Parameter(negative=())] = False,
    table: TableFlags | None = None,
) -> None:
    """Say whether an encoding can help on a table, what to change, and what it would cost. No shot is spent.

    Parameters
    ----------
    data
        A file or a data set, as for qknn run.
    encoder
        How a row becomes a state: a name, a name with options such as zz:span=0.5, or an OpenQASM 3 file.
    scaler
        Scale each feature to [0, 1], or use the rows as they are.
    select
        Keep this many of the best features by chi-square.
    neighbors
        How many neighbours the shots must rank.
    recall
        The share of the true nearest neighbours that the shots must find.
    backend
        A device whose plan gives the time and price. Nothing runs on it.
    rows
        How many rows the kernels are compared on (400, or fewer if states are large).
    seed
        Fixes which rows are sampled.
    report
        Write an HTML report to this file, and its figures to a folder beside it.
    json
        Print one JSON document.
    """
    if report:
        check_report(report)
    found = diagnosing.diagnose(
        open_table(data, table),
        encoder=encoder,
        scaler=None if scaler == "none" else scaler,
        select=select,
        n_neighbors=neighbors,
        recall=recall,
        backend=backend,
        rows=rows,
        random_state=seed,
    )
    print(dumps(found.document) if json else found, flush=True)
    if report:
        found.report(report)
        logging.getLogger("qknn").info("Wrote %s", report)
