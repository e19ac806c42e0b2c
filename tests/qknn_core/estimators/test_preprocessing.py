import numpy as np
import pandas as pd
import pytest
from scipy.sparse import coo_matrix, csr_array
from sklearn.compose import make_column_transformer
from sklearn.model_selection import StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder
from sklearn.utils.estimator_checks import parametrize_with_checks

from qknn_core import ChiSquareSelector, QKNNClassifier, QuantumKernel, load_dataset, read_table
from qknn_core.errors import InputError
from qknn_core.estimators.preprocessing import MAX_CATEGORIES, TableEncoder, with_encoding


@parametrize_with_checks([TableEncoder()])
def test_scikit_learn_contract(estimator, check):
    check(estimator)


def test_everything_is_learnt_from_the_training_rows():
    train = pd.DataFrame(
        {"size": [0, 1, 10, None], "sex": ["f", "m", "m", None], "site": [*"aabc"], "gap": np.nan}
    )
    encoder = TableEncoder().fit(train)
    later = pd.DataFrame({"size": [None, 99], "sex": [None, "x"], "site": [None, "z"], "gap": 5.0})
    assert encoder.get_feature_names_out().tolist() == ["size", "sex=f", "site=a", "site=b", "site=c", "gap"]
    np.testing.assert_allclose(encoder.transform(later), [[0.1, 0, 0.5, 0, 0, 0], [1, 1 / 3, 0, 0, 0, 0]])


@pytest.mark.parametrize("values", [["a", "b"], ["a", "b", "c"]])
def test_a_differing_category_keeps_a_quarter_of_an_unscaled_fidelity(values):
    fidelities = with_encoding(QuantumKernel(scaler=None)).fit_transform(pd.DataFrame({"kind": values}))
    np.testing.assert_allclose(fidelities, np.where(np.eye(len(values)), 1, 1 / 4))


def test_text_gives_the_model_of_its_plain_indicators():
    text = pd.DataFrame(np.random.default_rng(0).choice([*"abc"], size=(50, 12)))
    np.testing.assert_allclose(
        with_encoding(QuantumKernel()).fit_transform(text),
        QuantumKernel().fit_transform(pd.get_dummies(text).to_numpy(dtype=float)),
    )


@pytest.mark.parametrize(
    "form", [lambda t: t, lambda t: t.tz_localize("UTC"), lambda t: t.date, lambda t: t.to_period("D")]
)
def test_dates_are_left_out(form):
    frame = pd.DataFrame({"a": [0, 1, 4], "when": form(pd.date_range("2020", periods=3)), "b": [4, 1, 0]})
    frame.loc[1, "when"] = None
    encoder = TableEncoder().fit(frame)
    assert encoder.get_feature_names_out().tolist() == ["a", "b"]
    assert encoder.transform(frame).tolist() == [[0, 1], [0.25, 0.25], [1, 0]]
    with pytest.raises(InputError, match="Every column holds dates"):
        TableEncoder().fit(frame[["when"]])


def test_plain_numbers_give_the_plain_model():
    wine = load_dataset("wine")
    plain, wrapped = (
        m.fit(wine.X[::2], wine.y[::2]) for m in (QKNNClassifier(), with_encoding(QKNNClassifier()))
    )
    np.testing.assert_array_equal(plain.predict_proba(wine.X), wrapped.predict_proba(wine.X))


def test_one_bit_still_tells_categories_apart():
    model = with_encoding(QKNNClassifier(1, encoder="basis:bits=1", distance="hamming"))
    assert model.fit([["a"], ["b"], ["c"]], [0, 1, 2]).predict([["c"], ["b"]]).tolist() == [2, 1]


@pytest.mark.parametrize("shots", [None, 1024])
@pytest.mark.parametrize("levels", [[3, 4, 5, 2, 6], [150, 40, 4], [4] * 12])
def test_text_columns_cost_no_accuracy_beside_one_hot_knn(levels, shots):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(600, 3)), columns=[*"abc"])
    score = X @ [1, -1, 0.5]
    for n, count in enumerate(levels):
        chances = 1 / np.arange(1, count + 1)
        codes = rng.choice(count, len(X), p=chances / chances.sum())
        score, X[f"text{n}"] = score + rng.normal(size=count)[codes], [f"v{code}" for code in codes]
    y = score > score.median()
    one_hot = make_column_transformer(
        (MinMaxScaler(), [*"abc"]), remainder=OneHotEncoder(handle_unknown="ignore")
    )
    classical = cross_val_score(make_pipeline(one_hot, KNeighborsClassifier()), X, y).mean()
    quantum = cross_val_score(with_encoding(QKNNClassifier(shots=shots, random_state=0)), X, y).mean()
    assert quantum > classical - 2 * np.sqrt(0.25 / len(X))


def test_penguins(data_file):
    table = read_table(data_file("penguins.csv"), "species")
    folds = StratifiedKFold(shuffle=True, random_state=0)
    assert cross_val_score(with_encoding(QKNNClassifier()), table.X, table.y, cv=folds).mean() > 0.97


def test_rare_values_take_no_column():
    encoder = TableEncoder().fit([[f"v{n}"] for n in [*range(300), 299]])
    assert encoder.transform([["v299"]]).tolist() == [[0.5] + [0] * (MAX_CATEGORIES - 1)]


def test_text_where_numbers_were_is_refused():
    with pytest.raises(InputError, match="now holds text"):
        TableEncoder().fit([[1.0], [2.0]]).transform([["two"]])


@pytest.mark.parametrize("sparse", [csr_array, coo_matrix])
def test_sparse_rows_give_what_dense_ones_do(sparse):
    rng = np.random.default_rng(0)
    X, y = rng.random((40, 6)) * (rng.random((40, 6)) < 0.4), rng.integers(2, size=40)
    selecting = make_pipeline(ChiSquareSelector(3), QKNNClassifier())
    for model in (selecting, with_encoding(selecting)):
        expected = model.fit(X, y).predict_proba(X)
        np.testing.assert_array_equal(model.fit(sparse(X), y).predict_proba(sparse(X)), expected)


@pytest.mark.parametrize(
    "rows",
    [
        [[1j, 2.0], [1, 3.0]],
        np.array([[1j, 2.0], [1, 3.0]]),
        pd.DataFrame([[1j, 2.0], [1, 3.0]]),
        pd.DataFrame([[np.complex64(1j), 2.0], [None, 3.0]], dtype=object),
    ],
)
def test_imaginary_parts_are_never_dropped(rows):
    for use in (TableEncoder().fit, TableEncoder().fit(np.eye(2)).transform):
        with pytest.raises(ValueError, match=r"(?i)complex"):
            use(rows)
