"""LIBSVM and SVMlight text: a label, then `index:value` for each cell that is not 0."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from qknn_core.circuit.arrays import slices
from qknn_core.tables.limits import BLOCK_CELLS, check_size
from qknn_core.tables.source import Block, Source, parsing

# Lists of labels and words count too, so that such a file is refused and not read as text.
_ROW = re.compile(r"(([-+.\deE]+|[\d,]+|[^\W\d][\w-]*)\s+)?(qid:\d+\s+)?\d+:[-+.\w]+(\s+\d+:|\s*$)")


def is_libsvm(head: str) -> bool:
    """Whether most lines hold `index:value` pairs. A label alone, for a row of zeros, shows nothing."""
    lines = [line[:200].partition("#")[0].strip() for line in head.split("\n", 200)[:200]]
    telling = [line for line in lines if line.strip("+-.0123456789")]
    return 2 * sum(bool(_ROW.match(line)) for line in telling) > len(telling)


def read_libsvm(chunks: Callable[[], Iterator[str]], wanted: Sequence[str]) -> Source:
    """Columns are named for their index. Any that a model wants and the file never mentions hold 0."""
    from sklearn.datasets import load_svmlight_file

    def parts() -> Iterator[Any]:
        for text in chunks():
            labelled = re.sub(r"(?m)^(?=[ \t]*\d+:)", "nan ", text)
            with parsing("LIBSVM with one number as each row's label"):
                yield load_svmlight_file(io.BytesIO(labelled.encode()), zero_based=True)

    def blocks(done: int = 0) -> Iterator[Block]:
        for X, y in kept or parts():
            X.resize(len(y), end)
            for cut in slices(len(y), BLOCK_CELLS // end):
                columns = [*X[cut, first:].toarray(order="F").T, y[cut]]
                yield Block(list(map(pa.array, columns)), done + 1 + np.arange(len(y))[cut])
            done += len(y)

    known = [int(name[6:]) for name in wanted if re.fullmatch(r"index_\d{1,5}", name)]
    kept, first, end = [], min([1, *known]), max([1, *known]) + 1
    for X, y in parts():
        first, end = int(X.indices.min(initial=first)), max(end, X.shape[1])
        kept += [] if wanted else [(X, y)]
        check_size(sum(len(labels) for _, labels in kept), end - first + 1)
    end = max(end, first + len(wanted))
    names = [f"index_{index}" for index in range(first, end)]
    notes = [f"Read as LIBSVM: {names[0]} to {names[-1]}, with 0 for absent cells."]
    return Source([*names, "label"], blocks(), bool(known), notes, features=names, target="label")
