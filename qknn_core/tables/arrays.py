"""MATLAB and NumPy files: features and labels in two variables, or in one matrix."""

import io
import math
import re
import struct
import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.lib import format as npy

from qknn_core.circuit.arrays import Array
from qknn_core.errors import InputError
from qknn_core.messages import abridged, quoted
from qknn_core.tables.limits import check_shape, check_size, check_unpacked
from qknn_core.tables.names import column_names
from qknn_core.tables.source import Block, Source, parsing

_FEATURES = re.compile(r"(?i)(.*\.)?(x|data|fea|features?|.*inputs?|instances?|samples|states|meas)")
_LABELS = re.compile(r"(?i)(.*[._]|train|test)?(y|gnd|gt|class|.*(label|target)s?)(_?(train|test|val))?")
_MATRIX, _ZIPPED, _PLAIN = 14, 15, (1, 2, 3, 4, 5, 6, 7, 9, 12, 13, 16, 17, 18)  # type codes in a .mat file


def read_arrays(path: Path, asked: Sequence[str], target: str | None, wanted: Sequence[str]) -> Source:
    """`asked` and `target` may name variables. Rows for a model, which has `wanted`, need no labels."""
    is_matlab = path.suffix.lower() == ".mat"
    with parsing("a MATLAB file" if is_matlab else "a NumPy file"), path.open("rb") as file:
        arrays = {n: a for n, a in (_matlab if is_matlab else _numpy)(file).items() if math.prod(a.shape) > 1}
        name, label = _choose(arrays, asked, target, not wanted and target in (None, *arrays))
        X, labels = _dense(arrays[name]), [_dense(arrays[label]).squeeze()] if label else []
    if labels:
        X = np.moveaxis(X, X.shape.index(max(labels[0].shape)), 0)
    elif wanted and len(X) == len(wanted) and X.size // len(X) not in (len(X), len(X) + 1):
        X = np.atleast_2d(X.T)
    X = X.reshape(len(X), -1)
    check_size(len(X), X.shape[1] + len(labels), np.iscomplexobj(X))
    names = column_names([""] * X.shape[1] + ([label] if label else []))
    columns = [*X.real.T, *(y.real if y.ndim == 1 else _from_one_hot(y) + is_matlab for y in labels)]
    cells = [pa.array(column.astype(str if column.dtype.kind in "SU" else float)) for column in columns]
    notes = [f"Read {quoted(name)} as {len(X):,} rows of column_1 to column_{X.shape[1]}."]
    source = Source(names, iter([Block(cells, np.arange(len(X)) + 1)]), False, notes, variable=name)
    if np.iscomplexobj(X):
        source.declared = {n: {"imaginary": parts} for n, parts in zip(names, X.imag.T, strict=False)}
    if labels:
        source.features, source.target = names[:-1], names[-1]
    return source


def _choose(arrays: dict[str, Any], asked: Sequence[str], target: Any, strict: bool) -> tuple[str, str]:
    """The variables of the features and the labels, if any: those asked for, named as usual, or alone."""
    length = {name: max(array.shape) for name, array in arrays.items()}
    marked = [target] if target in arrays else list(filter(_LABELS.fullmatch, arrays))
    others = [n for n, a in arrays.items() if n not in marked and length.get(target, length[n]) in a.shape]
    vectors = [name for name in others if math.prod(arrays[name].shape) == length[name]]
    features = [name for name in asked if name in arrays] or list(filter(_FEATURES.fullmatch, others))
    if len(features := features or [n for n in others if n not in vectors] or others or [*arrays]) == 1:
        name, shape = features[0], arrays[features[0]].shape
        # Labels that run along the columns must repeat, which names or means of the columns do not.
        likely = [v for v in vectors if length[v] == shape[0] or length[v] > len({*_dense(arrays[v]).flat})]
        labels = [other for other in marked or likely if other != name and length[other] in shape]
        if len(labels) == 1 or not (strict and (labels or {*marked} - {name})):
            return name, labels[0] if len(labels) == 1 else ""
    found = [f"{quoted(name)} ({' x '.join(map(str, array.shape))})" for name, array in arrays.items()]
    raise InputError(
        f"It holds {abridged(found, 40) or 'no array'}. Name the variable of the features with --features, "
        "and one with a label for each row with --target."
    )


def _from_one_hot(y: Array) -> Array:
    ones = (y if len(y) == max(y.shape) else y.T) == 1
    if y.ndim > 2 or not np.isin(y, (-1, 0, 1)).all() or (ones.sum(axis=1) != 1).any():
        raise InputError("Its labels are a matrix that is not one-hot. Save one label for each row.")
    return np.nonzero(ones)[1]


def _dense(array: Any) -> Array:
    check_shape(array.shape)
    if isinstance(array, np.ndarray):
        return array
    array.tocsc().check_format()  # a damaged index would write outside the array
    return np.asarray(array.toarray())


def _numpy(file: IO[bytes]) -> dict[str, Any]:
    if file.read(2) != b"PK":
        return {"array": _npy(file)}
    with zipfile.ZipFile(file) as archive:
        members = archive.infolist()
        check_unpacked(sum(member.file_size for member in members if member.compress_type))
        return {member.filename.removesuffix(".npy"): _npy(archive.open(member)) for member in members}


def _npy(file: IO[bytes]) -> Array:
    file.seek(0)
    major, _ = npy.read_magic(head := io.BytesIO(file.read(2**14)))
    shape, _, dtype = (npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0)(head)
    if dtype.kind not in "biufcSU":
        raise InputError("It holds records or pickled objects. Save them .astype(float) or .astype(str).")
    check_shape(shape)
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def _matlab(file: IO[bytes]) -> dict[str, Any]:
    from scipy.io import matlab
    from scipy.sparse import issparse

    version, _ = matlab.matfile_version(file)
    if version == 2:
        raise InputError("It is in MATLAB's format 7.3. Load it there, and write it with save(name, '-v7').")
    if version == 1:
        _check_elements(file)
    for _, shape, kind in matlab.whosmat(file):
        check_shape(shape if kind != "sparse" else ())
    arrays, others = {}, 0
    pending = [item for item in matlab.loadmat(file, simplify_cells=True).items() if item[0][:2] != "__"]
    for name, value in pending:
        if isinstance(value, dict):
            pending += [(f"{name}.{field}", inner) for field, inner in value.items()]
        elif issparse(value) or (type(value) is np.ndarray and value.dtype.kind in "biufcU"):
            arrays[name] = value
        elif type(value) is np.ndarray and all(map(np.isscalar, value.flat)):  # a cell array
            arrays[name] = value.astype(str)
        else:
            others += not np.isscalar(value)
    if others and len(arrays) < 2:
        raise InputError("It holds a table, categorical or nested cells. Save matrices, or use writetable.")
    return arrays


def _check_elements(file: IO[bytes]) -> None:
    """SciPy unzips whatever it is given, and crashes on an unknown type, so look first, keeping nothing."""
    order, unpacked = "<" if file.read(128).endswith(b"IM") else ">", 0
    while len(tag := file.read(8)) == 8:
        kind, size = struct.unpack(f"{order}II", tag)
        if kind == _ZIPPED:
            unzip, end = zlib.decompressobj(), file.tell() + size
            while piece := file.read(min(4096, end - file.tell())):
                check_unpacked(unpacked := unpacked + len(unzip.decompress(piece)))
        elif kind in _PLAIN:
            file.seek(size + -size % 8, io.SEEK_CUR)
        elif kind != _MATRIX and kind & 0xFFFF not in _PLAIN:  # up to 4 bytes of data fit in the tag itself
            raise ValueError(f"Unknown type {kind}")
