"""`qknn reproduce`: the papers' tables and figures."""

from __future__ import annotations

import logging
from json import dumps
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from qknn_core.studies.outputs import check_report
from qknn_core.studies.papers.reproduction import Reproduction


def reproduce(
    *,
    output: Annotated[Path, Parameter(alias="-o")] = Path("reproduction"),
    jobs: Annotated[int, Parameter(alias="-j")] = -1,
    json: Annotated[bool, Parameter(negative=())] = False,
) -> int:
    """Measure the papers' tables and figures, and show them beside the published ones.

    Parameters
    ----------
    output
        The folder for results, figures and the report. Finished cells in it are reused.
    jobs
        How many cells run at once; -1 is one for each core.
    json
        Print one JSON document.
    """
    check_report(output / "report.html")
    measured, log = Reproduction.measure(output, jobs), logging.getLogger("qknn")
    print(dumps(measured.document) if json else measured, flush=True)
    log.info("Drawing the report.")
    measured.report(output / "report.html", jobs)
    log.info("Wrote %s", output / "report.html")
    return int(any(results.failures for results in measured.studies.values()))
