import csv
import io

import pytest

from qknn_core.spreadsheet import as_text, write_csv


@pytest.mark.parametrize("text", ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "\tx", "\uff1d1"])
def test_a_formula_becomes_text(text):
    assert as_text(text) == "'" + text


@pytest.mark.parametrize("value", ["-1", "+2.5e-3", -1, 0.5, "a=b", "<b>", "", None])
def test_anything_else_stays(value):
    assert as_text(value) == value


def test_a_line_break_cannot_start_a_new_cell():
    file = io.StringIO(newline="")
    write_csv(file, [["a\r=1", "b\n=2", "=3"]])
    file.seek(0)
    assert list(csv.reader(file)) == [["a\n=1", "b\n=2", "'=3"]]
