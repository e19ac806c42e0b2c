"""Which column is the target, which are features, and what is said about it."""

import numpy as np
import pandas as pd
import pytest

from qknn_core import QKNNClassifier, read_table
from qknn_core.errors import InputError

RNG = np.random.default_rng(0)
SIZE = RNG.normal(size=40).round(3)
KIND = ["a", "b"] * 20


@pytest.fixture
def read(tmp_path):
    def write_and_read(columns, *arguments, **options):
        pd.DataFrame(columns).to_csv(tmp_path / "t.csv", index=False)
        return read_table(tmp_path / "t.csv", *arguments, **options)

    return write_and_read


@pytest.mark.parametrize(
    ("name", "target", "shape", "classes", "repeats"),
    [
        ("Iris.csv", None, (150, 4), 3, 3),
        ("Iris-with-notes.csv", None, (150, 4), 3, 3),
        ("data.csv", "diagnosis", (569, 30), 2, 0),
        ("winequality-red.csv", "quality", (1599, 11), 6, 240),
        ("penguins.csv", "species", (344, 7), 3, 0),
        ("breast-cancer-wisconsin.data", None, (699, 9), 2, 236),
        ("data_banknote_authentication.txt", None, (1372, 4), 2, 24),
        ("glass.arff", None, (214, 9), 6, 1),
        ("magic04.data", None, (19020, 10), 2, 115),
        ("fourclass.csv", None, (862, 2), 2, 0),
    ],
)
def test_public_tables(data_file, name, target, shape, classes, repeats):
    table = read_table(data_file(name), target)
    assert (table.X.shape, len(table.y), len(set(table.y))) == (shape, shape[0], classes)
    assert shape[0] - len(set(table.groups)) == pd.DataFrame(table.X).duplicated().sum() == repeats
    assert any(f"Duplicates: {repeats} row" in note for note in table.notes) == bool(repeats)


def test_public_tables_hold_what_pandas_reads(data_file):
    plain, noted = (read_table(data_file(name)) for name in ("Iris.csv", "Iris-with-notes.csv"))
    np.testing.assert_array_equal(plain.X, noted.X)
    np.testing.assert_array_equal(plain.X, pd.read_csv(data_file("Iris.csv")).iloc[:, 1:5])
    assert QKNNClassifier().fit(plain.X, plain.y).score(noted.X, noted.y) > 0.9
    path = data_file("breast-cancer-wisconsin.data")
    np.testing.assert_array_equal(
        read_table(path).X, pd.read_csv(path, header=None, na_values="?").iloc[:, 1:10]
    )


@pytest.mark.parametrize("target", ["Leaf Kind", "leaf_kind", "LEAFKIND", 1, "1", -3, "first"])
def test_the_target_by_name_or_position(read, target):
    assert read({"Leaf Kind": KIND, "size": SIZE, "site": KIND[::-1]}, target).target == "Leaf Kind"


@pytest.mark.parametrize("target", ["knid", 0, 3])
def test_an_unknown_target_lists_the_columns(read, target):
    with pytest.raises(InputError, match="position from 1 to 2, or one of 'size', 'kind'"):
        read({"size": SIZE, "kind": KIND}, target)


def test_a_target_is_chosen_only_if_it_is_clear(read):
    assert "Target: 'kind'" in read({"size": SIZE, "kind": KIND, "year": 2024}).notes[0]
    assert read({"site": KIND, "Class": KIND, "size": SIZE}).target == "Class"
    with pytest.raises(InputError, match=r"--target. It could be 'site' \(2 values\), 'kind' \(2 values\)"):
        read({"site": KIND, "size": SIZE, "kind": KIND})
    with pytest.raises(InputError, match="It could be 'sex'"):
        read({"size": SIZE, "sex": KIND, "price": SIZE})
    with pytest.raises(InputError, match="No column looks like class labels"):
        read({"size": SIZE, "price": SIZE})


@pytest.mark.parametrize("values", [SIZE, RNG.integers(1000, 9000, 40), [0.5, 1.5] * 20])
def test_a_continuous_target_is_not_classes(read, values):
    table = read({"size": SIZE, "target": values})
    assert table.continuous
    assert table.y.dtype == float
    with pytest.raises(InputError, match="--task classification"):
        table.require_classes()
    assert not read({"size": SIZE, "target": values}, task="classification").continuous


def test_labels_keep_their_meaning(read):
    assert read({"size": SIZE, "kind": ["1.0", "1", "-1", "-1"] * 10}).y[:3].tolist() == [1, 1, -1]
    assert read({"size": SIZE, "kind": ["007", "8"] * 20}).y[:2].tolist() == ["007", "8"]
    assert read({"size": SIZE, "kind": ["a", "A", "None", "a"] * 10}).y[:3].tolist() == ["a", "A", "None"]
    with pytest.raises(InputError, match=r"both 'no' and 'No'.*--text"):
        read({"size": SIZE, "kind": ["No", "no"] * 20})
    assert set(read({"size": SIZE, "kind": ["No", "no"] * 20}, text="kind").y) == {"No", "no"}


def test_rows_without_a_label_are_left_out_aloud(read):
    columns = {"size": SIZE, "site": KIND, "region": ["NA", *["EU", "AS", "EU"] * 13]}
    table = read(columns, "region", missing=["-999"])
    assert table.X["size"].tolist() == SIZE[1:].tolist()
    assert any("Left out 1 row" in note and "line 2" in note for note in table.notes)
    assert read(columns, "region", text="region").y[0] == "NA"


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("patient_id", [1, 2] * 20),
        ("PassengerId", RNG.integers(10**6, size=40)),
        ("Sample code number", RNG.integers(10**6, size=40)),
        *((name, [1, 2] * 20) for name in ("IDNumber", "id_no", "idnum", "PatientIDNumber", "IdPatient")),
        ("SerialNumber", np.arange(40) * 37 % 101),
        ("n", RNG.permutation(40)),
        ("visit", np.arange(40) ** 2),
        ("who", [f"person {n}" for n in range(40)]),
        ("when", [f"2024-01-{n % 9 + 1:02}" for n in range(40)]),
    ],
)
def test_ids_and_dates_are_not_features_unless_asked_for(read, name, values):
    columns = {name: values, "size": SIZE, "kind": KIND}
    table = read(columns, "kind")
    assert table.feature_names == ["size"]
    assert any(f"'{name}' (--features" in note for note in table.notes)
    assert read(columns, "kind", features=f"size,{name}").feature_names == ["size", name]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("acid", SIZE),
        ("IDH1", SIZE),
        ("Idle", SIZE),
        ("AtomicNumber", [1, 2, 3, 4] * 10),
        ("refractive index", SIZE),
        ("NO", SIZE),
        ("income", RNG.integers(10**6, size=40)),
    ],
)
def test_a_measurement_is_not_an_id(read, name, values):
    assert read({name: values, "size": SIZE, "kind": KIND}, "kind").feature_names == [name, "size"]


def test_drop_and_features(read):
    columns = {"a, b": SIZE, "b": SIZE, "broken": ["oops", *SIZE[1:]], "kind": KIND}
    assert read(columns, drop="B,3").feature_names == ["a, b"]
    assert read(columns, drop=["a, b", "broken"]).feature_names == ["b"]
    with pytest.raises(InputError, match="is the target"):
        read(columns, "kind", features="kind")
    with pytest.raises(InputError, match="No column is left"):
        read(columns, drop="1,2,3")
    with pytest.raises(InputError, match="no option 'drops'"):
        read(columns, drops="b")


def test_missing_cells_and_text_are_left_for_the_folds(read):
    cells = ["?", "NA", "", "n/a", "-", "#DIV/0!", "-999.0", *SIZE[7:]]
    doors = ["2", "4", "5more", "?"] * 10
    table = read(
        {"size": cells, "doors": doors, "zip": [10, 20] * 20, "class": KIND}, missing=-999, text="zip"
    )
    assert table.X["size"].isna().tolist() == [True] * 7 + [False] * 33
    assert list(table.X["doors"].cat.categories) == ["2", "4", "5more"]
    assert table.take(np.array([1, 0]))["zip"].tolist() == ["20", "10"]
    assert table.needs_encoding
    assert "imputed from the training rows: 'size' (7), 'doors' (10)." in " ".join(table.notes)


def test_repeated_names_stay_apart(tmp_path):
    (tmp_path / "t.csv").write_text("x,x,,class\n1.5,2.5,3.5,a\n4.5,5.5,6.5,b\n")
    table = read_table(tmp_path / "t.csv")
    assert dict(zip(table.feature_names, table.X[0], strict=True)) == {"x": 1.5, "x_2": 2.5, "column_3": 3.5}


def test_notes_spell_out_terminal_codes(read):
    assert "\x1b" not in " ".join(read({"size": SIZE, "\x1b[2Jkind": KIND}).notes)
