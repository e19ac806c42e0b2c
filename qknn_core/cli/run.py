"""`qknn run`: a study of one model on one data set."""

from __future__ import annotations

import logging
from json import dumps
from pathlib import Path
from typing import Annotated, Literal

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
from qknn_core.studies.spec.data import Data, check_scores
from qknn_core.studies.spec.models import build_model
from qknn_core.studies.spec.sources import open_test
from qknn_core.studies.spec.splits import Protocol
from qknn_core.studies.spec.study import Arm, Study, label_for, with_baselines
from qknn_core.tables import TableOptions

_log = logging.getLogger("qknn")


def run(
    data: str,
    /,
    *,
    folds: int = 5,
    repeats: int = 1,
    test: Path | None = None,
    score: Literal["accuracy", "balanced_accuracy", "precision", "recall", "f1", "auc", "r2", "rmse", "mae"]
    | None = None,
    references: bool = True,
    report: Path | None = None,
    json: Annotated[bool, Parameter(negative=())] = False,
    model: ModelOptions = DEFAULT_MODEL,
    table: TableFlags | None = None,
    spending: Spending = NO_LIMIT,
) -> None:
    """Cross-validate a model beside classical k-NN and a tuned SVM, on the same folds and features.

    Parameters
    ----------
    data
        A file (CSV or similar text, Parquet, Excel, ARFF, KEEL, LIBSVM, MATLAB or NumPy), or iris,
        breast_cancer, wine, banknote, digits, ad_hoc, cosets, ising_phases or entanglement.
    folds
        The folds of the cross-validation.
    repeats
        How often to repeat it on fresh folds, which narrows the intervals.
    test
        A file of fixed test rows, in place of the folds.
    score
        What the verdict goes by: accuracy, or r2 for a quantity, unless this names another.
    references
        Also measure a tuned RBF SVM and the majority class.
    report
        Write an HTML report to this file, and its figures to a folder beside it.
    json
        Print one JSON document.
    """
    options, protocol = model.given(), Protocol(folds, repeats)
    build_model(model.model, options)
    if report:
        check_report(report)
    rows = open_table(data, table)
    held = open_test(test, rows, table or TableOptions(), Path()) if test else None
    scores = [score] if score else []
    named = {rows.name: Data.of(rows, scores, held)}
    check_scores(scores, named.values())
    arms = with_baselines([Arm(rows.name, model.model, options, label_for(model.model, options))])
    if (select := options.get("select", "all")) != "all":
        which = (
            "the significant features"
            if select == "significant"
            else f"at most {counted(int(select), 'feature')}"
        )
        _log.info("The models keep %s, chosen by chi-square inside each training fold.", which)
    study = Study(
        f"{arms[0].label} on {rows.name}", named, arms, protocol, (model.seed,), with_references=references
    )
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
