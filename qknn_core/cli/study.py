"""`qknn study`: a grid of experiments from one file."""

from __future__ import annotations

import logging
from contextlib import nullcontext
from json import dumps
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from qknn_core.cli.spending import NO_LIMIT, Spending
from qknn_core.errors import InputError
from qknn_core.execution.cluster import cluster as connect
from qknn_core.studies.outputs import check_report
from qknn_core.studies.report.text import as_plain_text
from qknn_core.studies.run.running import Run
from qknn_core.studies.spec.files import read_study


def study(
    file: str,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    jobs: Annotated[int, Parameter(alias="-j")] = -1,
    cluster: str | None = None,
    json: Annotated[bool, Parameter(negative=())] = False,
    spending: Spending = NO_LIMIT,
) -> int:
    """Run a grid of experiments beside classical baselines. A stopped study resumes where it was.

    Parameters
    ----------
    file
        A TOML file, or a bundled study: advantage, digits, distances, accuracy, corrections, noise, codes,
        balls or minimum.
    output
        The folder for results, tables and the report. Without it, NAME-results.
    jobs
        How many cells run at once; -1 is one for each core. With a budget or a billable device, one.
    cluster
        Run the cells on the Ray cluster at this address.
    json
        Print one JSON document.
    """
    if cluster is not None and spending.budget is not None:
        raise InputError("--budget is kept by one process, and --cluster uses many. Leave one of them out.")
    folder = output or Path(f"{Path(file).stem}-results")
    if not spending.dry_run:
        check_report(folder / "report.html")
    cells = Run(read_study(file), folder)
    with connect(cluster) if cluster is not None and not spending.dry_run else nullcontext():
        results = spending.run(
            lambda: cells.finish(1 if spending.budget else jobs),
            rehearse=cells.rehearse,
            backends=cells.study.backends,
            json=json,
        )
    if results is None:
        return 0
    print(dumps(results.document) if json else as_plain_text(results.document), flush=True)
    results.report(folder / "report.html", None if cluster is not None or spending.budget else jobs)
    logging.getLogger("qknn").info("Wrote %s, with the tables beside it.", folder / "report.html")
    return int(bool(results.failures))
