from urllib.error import URLError

import numpy as np
import pytest
import sklearn.datasets

from qknn_core import load_dataset
from qknn_core.errors import InputError
from qknn_core.studies.datasets import open_table
from qknn_core.tables import TableOptions


@pytest.mark.parametrize(
    ("name", "shape", "sizes"),
    [
        ("iris", (150, 4), [50, 50, 50]),
        ("wine", (178, 13), [59, 71, 48]),
        ("breast_cancer", (569, 30), [212, 357]),
        ("banknote", (1372, 4), [762, 610]),
    ],
)
def test_named_data_sets(dataset, name, shape, sizes):
    table = dataset(name)
    assert (table.X.shape, len(table.feature_names), np.bincount(table.y).tolist()) == (
        shape,
        shape[1],
        sizes,
    )
    assert not table.needs_encoding


def test_banknote_from_openml_numbers_its_classes_from_zero(monkeypatch):
    monkeypatch.delenv("QKNN_DATA")
    monkeypatch.setattr(sklearn.datasets, "fetch_openml", lambda **_: (np.eye(4), np.array([*"1221"])))
    assert load_dataset("banknote").y.tolist() == [0, 1, 1, 0]


def test_banknote_offline_says_where_to_get_it(monkeypatch):
    def offline(**_):
        raise URLError("no route")

    monkeypatch.delenv("QKNN_DATA")
    monkeypatch.setattr(sklearn.datasets, "fetch_openml", offline)
    with pytest.raises(InputError, match="set QKNN_DATA"):
        load_dataset("banknote")


def test_a_name_or_a_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert open_table("Breast-Cancer").name == "breast_cancer"
    (tmp_path / "wine").write_text("x,class\n0.5,a\n1.5,b\n")
    assert open_table("wine").X.tolist() == [[0.5], [1.5]]
    with pytest.raises(InputError, match="Did you mean 'iris'"):
        open_table("irs")
    with pytest.raises(InputError, match="Choose from iris"):
        load_dataset("irs")


def test_a_named_data_set_takes_features_and_ignores_no_flag():
    table = open_table("iris", TableOptions(features=["4,3,1"], drop=["1"]))
    np.testing.assert_array_equal(table.X, load_dataset("iris").X[:, [3, 2]])
    assert table.feature_names == ["petal width (cm)", "petal length (cm)"]
    with pytest.raises(InputError, match="--target applies to files"):
        open_table("iris", TableOptions(target="1"))
