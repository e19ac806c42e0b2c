"""`qknn run`: a study of one model on one data set."""

from __future__ import annotations

import logging
from json import dumps
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from qknn_core.cli.model_options import DEFAULT_MODEL, ModelOptions
from qknn_core.cli.spending import NO_LIMIT, Spending
from qknn_core.cli.table_options import TableFlags
from qknn_core.errors import InputError, TooWideError
from qknn_core.messages import counted
from qknn_core.studies.datasets import open_table
from qknn_core.studies.outputs import check_report
from qknn_core.studies.report.text import as_plain_text
from qknn_core.studies.run.running import Run
from qknn_core.studies.spec.models import build_model, selection
from qknn_core.studies.spec.splits import Protocol
from qknn_core.studies.spec.study import Arm, Data, Study, label_for, with_baselines

_log = logging.getLogger("qknn")


def run(
    data: str,
    /,
    *,
    folds: int = 5,
    repeats: int = 1,
    report: Path | None = None,
    json: Annotated[bool, Parameter(negative=())] = False,
    model: ModelOptions = DEFAULT_MODEL,
    table: TableFlags | None = None,
    spending: Spending = NO_LIMIT,
) -> None:
    """Cross-validate a model beside classical k-NN, on the same folds and preprocessing.

    Parameters
    ----------
    data
        A file (CSV or similar text, Parquet, Excel, ARFF, KEEL, LIBSVM, MATLAB or NumPy), or iris,
        breast_cancer, wine, banknote, digits, ad_hoc, cosets, ising_phases or entanglement.
    folds
        The folds of the cross-validation.
    repeats
        How often to repeat it on fresh folds, which narrows the intervals.
    report
        Write an HTML report to this file, and its figures to a folder beside it.
    json
        Print one JSON document.
    """
    options, protocol = model.given(), Protocol(folds, repeats)
    build_model(model.model, options)
    if report:
        if report.suffix.lower() not in (".html", ".htm"):  # or a table could be overwritten
            raise InputError(f"--report needs a file name that ends in .html, got {str(report)!r}.")
        check_report(report)
    rows = open_table(data, table)
    named = {rows.name: Data.of(rows)}
    arms = with_baselines([Arm(rows.name, model.model, options, label_for(model.model, options))], named)
    if (select := selection(model.model, arms[0].options)) != "all":
        which = (
            "the significant features"
            if select == "significant"
            else f"at most {counted(int(select), 'feature')}"
        )
        _log.info("Both models keep %s, chosen by chi-square inside each training fold.", which)
    study = Study(f"{arms[0].label} on {rows.name}", named, arms, protocol, (model.seed,))
    cells = Run(study)
    try:
        results = spending.run(
            cells.finish_or_raise, rehearse=cells.rehearse, backends=study.backends, json=json
        )
    except TooWideError as error:
        raise InputError(f"{error} Here, --select N keeps the best N features.") from error
    if results is None:
        return
    facts = results.document["datasets"][rows.name]
    print(dumps(facts | results.document) if json else as_plain_text(results.document), flush=True)
    if report:
        results.report(report)
        _log.info("Wrote %s", report)
