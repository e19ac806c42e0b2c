"""The data sets that go by name."""

from __future__ import annotations

import os
from dataclasses import asdict
from pathlib import Path

import numpy as np

from qknn_core.circuit.arrays import Array
from qknn_core.errors import InputError
from qknn_core.messages import suggestion
from qknn_core.studies.quantum_data import GENERATORS
from qknn_core.tables import Table, TableOptions, read_table
from qknn_core.tables.names import fold, locate_all

DATASETS = ("iris", "breast_cancer", "wine", "banknote", "digits", *GENERATORS)

_BANKNOTE_FILE = "data_banknote_authentication.txt"
_BANKNOTE_FEATURES = ["variance", "skewness", "curtosis", "entropy"]
_BANKNOTE_OPENML_ID = 1462


def load_dataset(name: str) -> Table:
    """A table (`iris`, `breast_cancer`, `wine`, `banknote`, `digits`), or data from a quantum model.

    The latter come from fixed seeds: `ad_hoc`, `cosets`, and the states `ising_phases` and `entanglement`.
    Banknote is read from the folder named by `QKNN_DATA` if it is there, else fetched from OpenML and cached.
    """
    if name not in DATASETS:
        raise InputError(f"Unknown data set {name!r}. Choose from {', '.join(DATASETS)}, or use read_table.")
    if name in GENERATORS:
        return GENERATORS[name]()
    if name == "banknote":
        return Table(*_banknote(), list(_BANKNOTE_FEATURES), name)
    from sklearn import datasets

    bundled = getattr(datasets, f"load_{name}")()
    return Table(bundled.data, bundled.target, [str(feature) for feature in bundled.feature_names], name)


def open_table(data: str | os.PathLike[str], options: TableOptions | None = None) -> Table:
    """The file at this path, or else the data set of this name."""
    options, path = options or TableOptions(), Path(data).expanduser()
    name = next((name for name in DATASETS if fold(name) == fold(str(data))), None)
    if name is not None and not path.is_file():
        return _narrowed(load_dataset(name), options)
    if not path.exists():
        close = suggestion(data, DATASETS)
        raise InputError(f"{data} is neither a file nor a data set ({', '.join(DATASETS)}).{close}")
    return read_table(path, **asdict(options))


def _narrowed(table: Table, options: TableOptions) -> Table:
    """A named data set with the chosen features."""
    own_target = fold(str(options.target)) == table.target
    plain = asdict(TableOptions(drop=options.drop, features=options.features))
    for option, value in asdict(options).items():
        if value != plain[option] and not (option == "target" and own_target):
            raise InputError(
                f"--{option.replace('_', '-')} applies to files, and {table.name} is a built-in data set. "
                "It takes only --features and --drop."
            )
    names = table.feature_names
    dropped = locate_all(options.drop, names, "--drop")
    kept = [
        p for p in locate_all(options.features, names, "--features") or range(len(names)) if p not in dropped
    ]
    if not kept:
        raise InputError(f"--drop leaves no feature of {table.name}.")
    if kept == list(range(len(names))):
        return table
    return Table(table.X[:, kept], table.y, [names[place] for place in kept], table.name)


def _banknote() -> tuple[Array, Array]:
    folder = os.environ.get("QKNN_DATA")
    if folder and (path := Path(folder).expanduser() / _BANKNOTE_FILE).is_file():
        table = read_table(path, "last")
        return table.X, table.y
    from sklearn.datasets import fetch_openml

    try:
        X, y = fetch_openml(data_id=_BANKNOTE_OPENML_ID, as_frame=False, return_X_y=True, n_retries=1)
    except (OSError, ValueError) as error:
        raise InputError(
            f"The banknote data is not in QKNN_DATA ({folder or 'unset'}), and OpenML could not supply it "
            f"({error}). Download {_BANKNOTE_FILE} from https://doi.org/10.24432/C55P57 and set QKNN_DATA to "
            "its folder."
        ) from error
    # OpenML numbers the two classes 1 and 2.
    return X, np.unique(y, return_inverse=True)[1]
