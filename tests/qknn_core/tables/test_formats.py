"""The formats of the field: LIBSVM, ARFF, KEEL, MATLAB and NumPy."""

import gzip
import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xlwt
from scipy import sparse
from scipy.io import savemat
from sklearn.datasets import dump_svmlight_file

from qknn_core import load, read_table
from qknn_core.cli import main
from qknn_core.cli.predictions import expected_by
from qknn_core.errors import InputError
from qknn_core.storage import read_model
from qknn_core.tables import TableOptions, delimited
from qknn_core.tables.new_rows import NewRows

RNG = np.random.default_rng(0)
Y = np.arange(30) % 3 + 1
X = (RNG.normal(Y[:, None], 0.8, (30, 4)) * (RNG.random((30, 4)) < 0.8)).round(2)
FRAME = pd.DataFrame(X, columns=list("abcd")).assign(kind=Y)
WORDS = np.array(["", "oak", "red elm", "ash"])[Y]
ROWS = FRAME.to_csv(header=False, index=False, lineterminator="\n")
ARFF = "@relation t\n" + "".join(f"@attribute {name} real\n" for name in "abcd")
ARFF += "@attribute kind {1,2,3}\n@data\n" + ROWS
KEEL = ARFF.replace(" real", " real[-5.0, 9.0]").replace("kind {", "kind{").replace(",", ", ")
KEEL = KEEL.replace("@data", "@inputs a, b, c, d\n@outputs kind\n@data")


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(name, text):
    Path(name).write_bytes(text.encode() if isinstance(text, str) else text)
    return name


def libsvm(features=X, zero_based=False):
    file = io.BytesIO()
    dump_svmlight_file(features, Y, file, zero_based=zero_based)
    return file.getvalue().decode()


def xls(name):
    book = xlwt.Workbook()
    sheet = book.add_sheet("t")
    for row, cells in enumerate([list(FRAME), *FRAME.to_numpy().tolist()]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(name)


WRITERS = {
    "t.csv": lambda name: FRAME.to_csv(name, index=False),
    "t.data": lambda name: written(name, ROWS.replace(",", " ")),
    "t.parquet": FRAME.to_parquet,
    "t.xlsx": lambda name: FRAME.to_excel(name, index=False),
    "t.ods": lambda name: FRAME.to_excel(name, index=False),
    "t.xls": xls,
    "t.arff": lambda name: written(name, ARFF),
    "t.dat": lambda name: written(name, KEEL),
    "t": lambda name: written(name, libsvm()),
    "from_0.svm.gz": lambda name: written(name, gzip.compress(libsvm(zero_based=True).encode())),
    "t.mat": lambda name: savemat(name, {"fea": sparse.csc_array(X), "gnd": Y}, do_compression=True),
    "label_first.mat": lambda name: savemat(name, {"fourclass": np.c_[Y, X]}),
    "t.npy": lambda name: np.save(name, np.c_[X, Y]),
    "t.npz": lambda name: np.savez(name, X, Y),
}


def predictions(capsys, *arguments):
    capsys.readouterr()
    assert main(["predict", "model.qknn", *arguments]) == 0
    return pd.read_csv(io.StringIO(capsys.readouterr().out))


def fit(*arguments):
    assert main(["fit", *arguments, "-o", "model.qknn"]) == 0


def assert_is_the_table(table, y=Y):
    np.testing.assert_array_equal(table.X, X)
    assert table.y.tolist() == y.tolist()


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_predictions(capsys, name):
    WRITERS["t.csv"]("clean.csv")
    WRITERS[name](name)
    assert_is_the_table(read_table(name))
    fit("clean.csv")
    expected = predictions(capsys, "clean.csv")
    assert expected["prediction"].tolist() == load("model.qknn").predict(FRAME.iloc[:, :4]).tolist()
    if name != "label_first.mat":  # without names, a file must be laid out as in training
        pd.testing.assert_frame_equal(predictions(capsys, name), expected)
    fit(name)
    pd.testing.assert_frame_equal(predictions(capsys, name), expected)
    FRAME[["kind", *"abcd"]].rename(columns={"kind": "class"}).to_csv("named.csv", index=False)
    pd.testing.assert_frame_equal(predictions(capsys, "named.csv"), expected)


@pytest.mark.parametrize("name", ["t", "t.dat", "t.mat"])
def test_run_scores_as_on_csv(capsys, name):
    def scores(file):
        WRITERS[file](file)
        assert main(["run", file, "--folds", "3"]) == 0
        return [line for line in capsys.readouterr().out.splitlines() if "0." in line][:2]

    assert scores(name) == scores("t.csv") != []


@pytest.mark.parametrize(
    "text",
    [
        "# made by hand\n\n" + libsvm().replace("\n", " # a row\r\n"),
        libsvm().replace(" ", "\t"),
        "".join(f"+{line[0]} qid:1{line[1:]} \n" for line in libsvm().splitlines()),
    ],
    ids=["comments", "tabs", "queries"],
)
def test_libsvm_as_people_write_it(monkeypatch, text):
    monkeypatch.setattr(delimited, "_CHUNK", 200)
    assert_is_the_table(read_table(written("t.txt", text)))


def test_libsvm_features_are_never_ids_and_a_row_may_be_empty():
    table = read_table(written("t", "1\n" * 40 + "".join(f"{n % 2} 1:{n}\n" for n in range(1, 300))))
    assert table.X[:, 0].tolist() == [0] * 40 + list(range(1, 300))


@pytest.mark.parametrize("training", ["t", "t --drop 2", "t.csv", "t.mat"])
def test_a_libsvm_file_may_end_at_a_lower_index(capsys, training):
    WRITERS[training.split()[0]](training.split()[0])
    fit(*training.split())
    model = load("model.qknn")
    rows = np.delete(X * [1, 1, 0, 0], [1] if "drop" in training else [], axis=1)
    expected = model.predict_proba(pd.DataFrame(rows, columns=model.feature_names_in_))
    np.testing.assert_allclose(predictions(capsys, written("new", libsvm(X[:, :2]))).iloc[:, 2:], expected)


def test_libsvm_indices_keep_their_meaning(capsys):
    fit(written("t", libsvm(zero_based=True)))
    found = predictions(capsys, written("new", "2:1.5\n1:3 3:2 7:1\n"))
    expected = predictions(capsys, written("new.csv", "0,0,1.5,0\n0,3,0,2\n"))
    pd.testing.assert_frame_equal(found, expected)


ARFF_FORMS = {
    "ranges": ARFF.replace(" real", " REAL [-5, 9]"),
    "comments": "% é\n" + ARFF.replace("\n", " % it's, so\n"),
    "spaces": ARFF.replace(ROWS, ROWS.replace(",", "  ")),
    "tabs": ARFF.replace(" ", "\t").replace(ROWS, ROWS.replace(",", "\t")),
    "spare commas": ARFF.replace(ROWS, ROWS.replace("\n", ",\n")),
    "quotes": ARFF.replace(" a ", " 'a % b' ").replace(",1\n", ",'1'\n").replace(",2\n", ', "2"\n'),
    "values over lines": ARFF.replace("{1,", "{ 1,\n  "),
    "no relation": "\ufeff" + ARFF.split("\n", 1)[1].replace("\n", "\r\n"),
    "sparse": ARFF.replace(ROWS, "")
    + "".join(
        "{" + ", ".join(f"{n} {v:g}" for n, v in enumerate(row) if v != (n == 4)) + "}\n"
        for row in FRAME.to_numpy()
    ),
    "keel": KEEL,
    "keel in the singular": KEEL.replace("puts", "put").replace("@output kind", "@output Kind"),
}


@pytest.mark.parametrize("form", ARFF_FORMS)
def test_arff_as_people_write_it(monkeypatch, form):
    monkeypatch.setattr(delimited, "_CHUNK", 200)
    assert_is_the_table(read_table(written("t.txt", ARFF_FORMS[form])))


def test_a_header_is_believed():
    head = "@attribute class {bat, bAt, NA}\n@attribute size integer [1, 9]\n@attribute age real\n"
    rows = "@data\n" + "bat, 1, <null>\nbat, 2, 3\nbAt, 1, 4\nNA, 2, 5\n" * 3
    table = read_table(written("t.dat", head + rows))
    assert table.y.tolist() == ["bat", "bat", "bAt", "NA"] * 3
    assert np.isnan(table.X[0, 1])
    table = read_table(written("t.dat", head + "@inputs age\n@outputs size\n" + rows))
    assert (table.feature_names, table.target, table.continuous) == (["age"], "size", True)
    assert read_table("t.dat", task="classification").y.tolist() == [1, 2] * 6
    assert read_table("t.dat", "class").feature_names == ["age"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (ARFF + "1,2,3", "Line 38 .* has 3 cells"),
        (ARFF + "1,2,3,4,5", "Line 38 has '5' for 'kind'"),
        (ARFF + "1,2,x,4,1", "'c' holds numbers, but line 38 has 'x'"),
        (ARFF + "{9 1}", "Line 38 needs indices below 5"),
        (ARFF.replace("a real", "a relational"), "needs a type"),
        (KEEL.replace("@outputs kind", "@outputs sort"), "'sort' matches nothing"),
        (libsvm() + "1 2:x", "LIBSVM"),
        (libsvm().replace("\n2 ", "\n2,3 "), "one number as each row's label"),
        ("1 1:1 2000000000:1\n", "limit is 25,000"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_a_fault_is_named(text, message):
    with pytest.raises(InputError, match=message):
        read_table(written("t.txt", text))


MATLAB_FORMS = {
    "X and Y": {"X": X, "Y": Y[:, None].astype(np.uint8)},
    "unusual names": {"wine": X, "cultivar": Y, "note": "from the cellar", "n": 30},
    "transposed": {"X": X.T, "y": Y},
    "one-hot": {"X": X, "Y": np.eye(3)[Y - 1]},
    "one-hot and transposed": {"irisInputs": X.T, "irisTargets": 2 * np.eye(3)[Y - 1].T - 1},
    "sparse labels": {"X": X, "Y": sparse.csc_array(Y[:, None])},
    "struct": {"set": {"data": X, "labels": Y}},
    "images": {"X": X.reshape(30, 2, 2).transpose(1, 2, 0), "y": Y},
    "one matrix and names": {"data": np.c_[X, Y], "names": np.array(list("abcde"), dtype=object)},
    "other matrices": {"fea": X, "gnd": Y, "W": np.eye(30), "order": np.arange(30)},
}


@pytest.mark.parametrize("form", MATLAB_FORMS)
def test_matlab_as_people_save_it(form):
    savemat("t.mat", MATLAB_FORMS[form])
    assert_is_the_table(read_table("t.mat"))


@pytest.mark.parametrize("labels", [WORDS, WORDS.astype(object)], ids=["characters", "cells"])
def test_matlab_labels_may_be_text(labels):
    savemat("t.mat", {"meas": X, "species": labels})
    assert_is_the_table(read_table("t.mat"), WORDS)


def test_ambiguous_variables_are_listed_and_chosen(capsys):
    np.savez("t.npz", X_train=X, y_train=Y, X_test=X[:7], y_test=Y[:7])
    with pytest.raises(InputError, match=r"'X_train' \(30 x 4\), 'y_train' \(30\).*--features.*--target"):
        read_table("t.npz")
    assert_is_the_table(read_table("t.npz", "y_train"))
    fit("t.npz", "--features", "X_train")
    assert predictions(capsys, "t.npz", "--features", "X_test").shape == (7, 5)


@pytest.mark.parametrize("rows", [X[:7], X[:7].T, X[0], X[:1]], ids=["rows", "columns", "vector", "one row"])
def test_new_rows_need_no_labels(capsys, rows):
    WRITERS["t.npz"]("t.npz")
    fit("t.npz")
    np.save("new.npy", rows)
    assert predictions(capsys, "new.npy").equals(predictions(capsys, "t.npz")[: rows.size // 4])


def test_complex_states_lose_nothing():
    states = X + 1j * RNG.normal(size=X.shape)
    states[1] = states[0].conj()
    np.savez("t.npz", states=states, phase=Y)
    np.save("t.npy", np.c_[states, Y])
    savemat("t.mat", {"X": states, "y": Y})
    WRITERS["t.csv"]("t.csv")
    fit("t.csv")
    for name in ("t.npz", "t.npy", "t.mat"):
        table = read_table(name)
        np.testing.assert_array_equal(table.X, states)
        assert (table.y.tolist(), table.needs_encoding, len(set(table.groups))) == (Y.tolist(), False, 30)
        ((_, rows),) = NewRows(Path(name), TableOptions(), expected_by(read_model("model.qknn")), ())
        np.testing.assert_array_equal(rows, states)
    assert main(["fit", "t.npz", "-o", "other.qknn"]) == main(["predict", "model.qknn", "t.npz"]) == 2


class Trap:
    def __reduce__(self):
        return Path("unpickled").touch, ()


def test_nothing_is_unpickled():
    np.savez("t.npz", X=X, y=np.array([Trap()] * 30))
    np.save("t.npy", np.array([Trap()] * 30))
    for name in ("t.npz", "t.npy"):
        with pytest.raises(InputError, match="pickled objects"):
            read_table(name)
    assert not Path("unpickled").exists()


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"X": X, "y": Y[:-1]}, r"'y' \(29\).*--target"),
        ({"X": X, "Y": np.ones((30, 3))}, "not one-hot"),
        ({"X": np.array([X, X[:, :2], None], dtype=object)[:2], "Y": Y}, "nested cells"),
        ({"k": 3}, "no array"),
    ],
)
def test_variables_that_make_no_table(variables, message):
    savemat("t.mat", variables)
    with pytest.raises(InputError, match=message):
        read_table("t.mat")


def test_matlab_7_3_is_refused_with_the_remedy():
    with pytest.raises(InputError, match="-v7'"):
        read_table(written("t.mat", b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM" + bytes(400)))


def test_messages_spell_out_terminal_codes():
    savemat("t.mat", {"a\x1b[2J": X, "b\x9b": X})
    pd.DataFrame({"a": [{"\x1b": 1}] * 30, "class": Y}).to_parquet("t.parquet")
    for name in ("t.mat", "t.parquet", written("t.arff", ARFF + "1,2,3,4,\x1b[2J")):
        with pytest.raises(InputError) as refusal:
            read_table(name)
        assert str(refusal.value).isprintable()


def test_a_numeric_class_is_fitted_as_a_quantity(capsys):
    fit(written("t.arff", ARFF.replace("kind {1,2,3}", "class numeric")), "--json")
    assert json.loads(capsys.readouterr().out)["classes"] is None
