"""`qknn fit`."""

import logging
from json import dumps
from pathlib import Path
from typing import Annotated, Any

import numpy as np
import pandas as pd
from cyclopts import Parameter
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from qknn_core.cli.model_options import DEFAULT_MODEL, ModelOptions
from qknn_core.cli.predictions import description
from qknn_core.cli.spending import NO_LIMIT, Spending
from qknn_core.cli.table_options import TableFlags
from qknn_core.estimators.preprocessing import with_encoding
from qknn_core.execution import track
from qknn_core.messages import counted, printable, quoted
from qknn_core.storage import save
from qknn_core.storage.atomic import check_writable
from qknn_core.studies.datasets import open_table
from qknn_core.studies.outputs import check_outputs
from qknn_core.studies.spec.preparation import takes_states


def fit(
    data: str,
    /,
    *,
    output: Annotated[Path, Parameter(alias="-o")],
    table: TableFlags | None = None,
    model: ModelOptions = DEFAULT_MODEL,
    spending: Spending = NO_LIMIT,
    json: Annotated[bool, Parameter(negative="")] = False,
) -> None:
    """Train on every row of a table, and store the whole pipeline for `qknn predict`.

    Parameters
    ----------
    data
        A file (CSV or similar text, Parquet, Excel, ARFF, KEEL, LIBSVM, MATLAB or NumPy), or iris,
        breast_cancer, wine, banknote, digits, ad_hoc, cosets, ising_phases or entanglement.
    output
        The model file to write, such as model.qknn.
    json
        Print one JSON document.
    """
    check_writable(output, keeping=[data])
    check_outputs(output.expanduser())
    source = open_table(data, table)
    for note in source.notes:
        logging.getLogger("qknn").info("%s", note)
    pipeline = model.build(source)
    if takes_states(model.given()):
        pipeline = Pipeline([("model", pipeline)])
    elif not source.needs_encoding:
        pipeline = with_encoding(pipeline)  # later rows may have gaps even where these have none
    rows = pd.DataFrame(source.X, columns=source.feature_names, copy=False)
    with track() as usage:
        fitted = spending.run(
            lambda: clone(pipeline).fit(rows, source.y), backends=[pipeline[-1].backend], json=json
        )
    if fitted is None:
        return
    save(fitted, output, table=description(source))

    classes = None if source.continuous else np.unique(source.y).tolist()
    summary: dict[str, Any] = {
        "output": str(output),
        "model": model.model,
        "rows": len(rows),
        "features": source.feature_names,
        "target": source.target,
        "classes": classes,
        "circuits": usage.circuits,
        "shots": usage.shots,
        "device_seconds": usage.seconds,
        "dollars": usage.dollars,
        "notes": source.notes,
    }
    kind = "a quantity" if classes is None else counted(len(classes), "class")
    print(
        dumps(summary, indent=2)
        if json
        else f"Saved {printable(str(output))}: {type(fitted[-1]).__name__} on {counted(len(rows), 'row')} "
        f"and {counted(rows.shape[1], 'feature')}, predicting {quoted(source.target)} ({kind})."
    )
