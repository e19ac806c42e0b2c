import tracemalloc
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pytest
from scipy import sparse
from scipy.io import savemat

from qknn_core import read_table
from qknn_core.errors import InputError
from qknn_core.tables import arrays, delimited, limits


def assert_refused_in_little_memory(path, message, most=100e6):
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=message):
            read_table(path, "last")
        assert tracemalloc.get_traced_memory()[1] < most
    finally:
        tracemalloc.stop()


def test_too_many_rows_are_refused_before_parsing(tmp_path, monkeypatch):
    monkeypatch.delattr(delimited, "_regular")
    (tmp_path / "long.csv").write_text("1,a\n" * (limits.MAX_ROWS + 2000))
    assert_refused_in_little_memory(tmp_path / "long.csv", "more than 10,000,000 rows")


def test_too_many_columns(tmp_path):
    (tmp_path / "wide.csv").write_text(("1," * limits.MAX_COLUMNS + "a\n") * 3)
    assert_refused_in_little_memory(tmp_path / "wide.csv", "25,001 columns")


def test_a_line_without_end(tmp_path):
    (tmp_path / "line.csv").write_text("1," * 2**22)
    assert_refused_in_little_memory(tmp_path / "line.csv", "line is longer")


def test_a_stray_cell_in_the_far_corner_of_a_sheet(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    book.save(tmp_path / "vast.xlsx")
    assert_refused_in_little_memory(tmp_path / "vast.xlsx", "cells in a sheet")


@pytest.mark.parametrize("write", ["to_csv", "to_parquet"])
def test_the_limit_on_cells_is_exact(tmp_path, monkeypatch, write):
    monkeypatch.setattr(limits, "MAX_CELLS", 100)
    frame, path = pd.DataFrame({"x": np.arange(51) / 7, "class": 1}), tmp_path / f"t.{write[3:]}"
    getattr(frame[:50], write)(path, index=False)
    assert len(read_table(path).y) == 50
    getattr(frame, write)(path, index=False)
    assert_refused_in_little_memory(path, "more than 50 rows")


def test_too_many_classes(tmp_path):
    (tmp_path / "t.csv").write_text("x,who\n" + "".join(f"0.5,person{n}\n" for n in range(1001)))
    assert_refused_in_little_memory(tmp_path / "t.csv", "1,000 classes")


@pytest.mark.parametrize("name", ["t.mat", "t.npz"])
def test_a_small_file_that_unpacks_too_far(tmp_path, monkeypatch, name):
    monkeypatch.setattr(arrays, "check_unpacked", partial(limits.check_unpacked, limit=2**20))
    zeros = np.zeros((2000, 1000))
    if name == "t.mat":
        savemat(tmp_path / name, {"inside": {"X": zeros}}, do_compression=True)
    else:
        np.savez_compressed(tmp_path / name, X=zeros)
    assert_refused_in_little_memory(tmp_path / name, "bytes unpacked", most=zeros.nbytes)


def test_a_shape_past_the_limits_is_refused_unread(tmp_path):
    with (tmp_path / "t.npy").open("wb") as file:
        np.lib.format.write_array_header_1_0(
            file, {"descr": "<f8", "fortran_order": False, "shape": (10**9, 9)}
        )
    assert_refused_in_little_memory(tmp_path / "t.npy", "more than 10,000,000 rows")
    savemat(tmp_path / "t.mat", {"fea": sparse.csc_array((10**6, 10**4))})
    assert_refused_in_little_memory(tmp_path / "t.mat", "100,000,000 cells")
    (tmp_path / "t.libsvm").write_text("1 20000:1\n" * 6000)
    assert_refused_in_little_memory(tmp_path / "t.libsvm", "100,000,000 cells")
