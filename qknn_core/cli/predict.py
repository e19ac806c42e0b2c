"""`qknn predict`."""

import logging
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from io import TextIOWrapper
from json import dumps
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from qknn_core.cli.predictions import Written, expected_by, write_predictions
from qknn_core.cli.spending import NO_LIMIT, Spending
from qknn_core.cli.table_options import FileFlags
from qknn_core.cli.terminal import EscapingWriter
from qknn_core.errors import InputError
from qknn_core.estimators.base import QuantumEstimator
from qknn_core.execution import track
from qknn_core.messages import counted, printable
from qknn_core.storage import parts_of, read_model, replacing
from qknn_core.storage.atomic import check_writable
from qknn_core.studies.outputs import check_outputs
from qknn_core.tables.new_rows import NewRows


def predict(
    model: Path,
    data: Path,
    /,
    *,
    output: Annotated[Path | None, Parameter(alias="-o")] = None,
    backend: str | None = None,
    shots: int | None = None,
    features: Annotated[Sequence[str], Parameter(negative=(), show_default=False)] = (),
    file: FileFlags | None = None,
    spending: Spending = NO_LIMIT,
    json: Annotated[bool, Parameter(negative="")] = False,
) -> None:
    """Label the rows of a table, in their order, with their ids and each class's probability.

    Parameters
    ----------
    model
        A file from `qknn fit` or `save`.
    data
        The rows to label, in any format that `qknn fit` takes. Columns are matched by name if they have
        names, and else by position.
    output
        The CSV file to write. Without it, the rows go to standard output.
    backend
        Where circuits run, in place of the backend that the model was fitted on.
    shots
        Shots per circuit, in place of the model's own.
    features
        The columns to use, in the model's order, if their names differ from the model's. In a MATLAB or
        NumPy file, the variable that holds the rows.
    json
        Print a summary as one JSON document. Needs --output.
    """
    if output is not None:
        check_writable(output, keeping=[model, data])
        check_outputs(output.expanduser())
        if output.suffix.lower() in (".xlsx", ".xls", ".ods", ".parquet", ".arff", ".json", ".tsv", ".gz"):
            raise InputError(f"Predictions are written as CSV, so name the output {output.stem}.csv.")
    elif json and not spending.dry_run:
        raise InputError("--json prints a summary, so the predictions need a file. Add --output FILE.csv.")
    stored, file = read_model(model, backend), file or FileFlags()
    quantum = [step for step in parts_of(stored.model) if isinstance(step, QuantumEstimator)]
    for step in quantum if shots is not None else ():
        step.set_params(shots=shots)
    file = replace(file, missing=file.missing or (stored.table or {}).get("missing", ()))
    new_rows = partial(NewRows, data.expanduser(), file, expected_by(stored), features)
    rows = new_rows()

    def work() -> Written:
        if output is None:
            if isinstance(sys.stdout, TextIOWrapper):  # a pipe on Windows could not take every label
                sys.stdout.reconfigure(encoding="utf-8")
            # A file or a pipe gets the labels exactly.
            stream = EscapingWriter(sys.stdout) if sys.stdout.isatty() else sys.stdout
            return write_predictions(stored.model, rows, stream)
        with replacing(output) as temporary, temporary.open("w", encoding="utf-8", newline="") as opened:
            return write_predictions(stored.model, rows, opened)

    with track() as usage:
        written = spending.run(
            work,
            rehearse=lambda: write_predictions(stored.model, new_rows(), None),
            backends=[step.backend for step in quantum],
            json=json,
        )
    if written is None:
        return
    for note in rows.notes:
        logging.getLogger("qknn").info("%s", note)
    if json:
        spent = {"circuits": usage.circuits, "shots": usage.shots, "methods": sorted(usage.methods)}
        spent |= {"device_seconds": usage.seconds, "dollars": usage.dollars}
        print(dumps({"output": str(output), **vars(written), **spent, "notes": rows.notes}, indent=2))
    elif output is not None:
        print(f"Wrote {counted(written.rows, 'prediction')} to {printable(str(output))}.")
