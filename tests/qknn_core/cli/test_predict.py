"""`qknn fit`, then `qknn predict`."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from qknn_core import QKNNClassifier, load, read_table, save
from qknn_core.cli import main
from qknn_core.tables import delimited

RNG = np.random.default_rng(0)
TRAIN = pd.DataFrame(
    {
        "Id": [f"{n:03}" for n in RNG.permutation(60)],
        "Leaf size": (np.arange(60) % 3 + RNG.normal(0, 0.4, 60)).round(3),
        "height": RNG.normal(20, 5, 60).round(2),
        "soil": RNG.choice(["clay", "sand", "3"], 60),
        "class": ["oak", "=1+1", "<b>elm"] * 20,
    }
)
FEATURES = ["Leaf size", "height", "soil"]


@pytest.fixture(autouse=True)
def fitted(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    TRAIN.to_csv("train.csv", index=False)
    assert main(["fit", "train.csv", "-o", "model.qknn"]) == 0
    capsys.readouterr()


@pytest.fixture
def predict(capsys):
    def run(frame, *flags, **saving):
        frame.to_csv("new.csv", index=False, **saving)
        capsys.readouterr()
        assert main(["predict", "model.qknn", "new.csv", *flags]) == 0
        return pd.read_csv(io.StringIO(capsys.readouterr().out), dtype={"Id": str})

    return run


def test_ids_labels_and_probabilities_in_order(predict):
    found, model = predict(TRAIN), load("model.qknn")
    assert list(found) == ["Id", "prediction", "probability_<b>elm", "probability_=1+1", "probability_oak"]
    assert found["Id"].tolist() == TRAIN["Id"].tolist()
    assert found["prediction"].tolist() == [p.replace("=", "'=") for p in model.predict(TRAIN[FEATURES])]
    np.testing.assert_allclose(found.iloc[:, 2:], model.predict_proba(TRAIN[FEATURES]))


def test_columns_are_matched_by_name(predict):
    shuffled = (
        TRAIN.iloc[:, ::-1].drop(columns="class").rename(columns={"Leaf size": "LEAF_SIZE"}).assign(new=1.5)
    )
    pd.testing.assert_frame_equal(predict(shuffled, sep=";", decimal=","), predict(TRAIN))


@pytest.mark.parametrize("columns", [list(TRAIN), list(TRAIN)[:-1], FEATURES])
def test_a_file_without_names_is_matched_by_position(predict, columns):
    assert (
        predict(TRAIN[columns], header=False)["prediction"].tolist() == predict(TRAIN)["prediction"].tolist()
    )


def test_names_that_are_numbers_are_not_a_row(predict):
    spectra = TRAIN[["Leaf size", "height", "class"]].set_axis(["400", "402.5", "class"], axis=1)
    spectra.to_csv("train.csv", index=False)
    assert main(["fit", "train.csv", "-o", "model.qknn"]) == 0
    assert predict(spectra[["402.5", "400"]]).equals(predict(spectra))


def test_other_names_need_features(predict, capsys):
    renamed = TRAIN.rename(columns={"height": "tall"})
    assert predict(renamed, "--features", "2,tall,soil").equals(predict(TRAIN))
    renamed.to_csv("new.csv", index=False)
    assert main(["predict", "model.qknn", "new.csv"]) == 2
    assert "The model needs 'height'" in capsys.readouterr().err


def test_blocks_and_single_rows_give_the_same_answers(predict, monkeypatch):
    whole = predict(TRAIN)
    for row in TRAIN.drop_duplicates("soil").index:
        assert predict(TRAIN.loc[[row]]).iloc[0].tolist() == whole.loc[row].tolist()
    monkeypatch.setattr(delimited, "_CHUNK", 200)
    assert predict(TRAIN).equals(whole)
    assert predict(TRAIN[FEATURES])["row"].tolist() == list(range(1, 61))


def test_gaps_and_new_values_lose_no_row(predict, caplog):
    new = TRAIN[:4].assign(
        height=[None, 1, 2, 3], soil=["peat", "CLAY", None, "3.0"], Id=["=A1", "2", "3", "4"]
    )
    new.loc[4, "Id"] = "5"
    assert predict(new)["Id"].tolist() == ["'=A1", "2", "3", "4", "5"]
    assert "'height' (2)" in caplog.text
    assert "no column for: 'peat'." in caplog.text


def test_a_mark_for_missing_cells_is_remembered(predict):
    assert main(["fit", "train.csv", "-o", "model.qknn", "--missing", "-999"]) == 0
    assert predict(TRAIN.assign(height=-999)).equals(predict(TRAIN.assign(height=np.nan)))


def test_another_backend_predicts_the_same(predict):
    pytest.importorskip("cirq")
    assert predict(TRAIN[:5], "--backend", "cirq").equals(predict(TRAIN[:5]))


def test_a_model_saved_from_python(predict, capsys):
    table = read_table("train.csv", drop="soil")
    model = QKNNClassifier().fit(table.X, np.arange(60) % 3)
    save(model, "model.qknn")
    assert predict(TRAIN.drop(columns="soil"))["prediction"].tolist() == model.predict(table.X).tolist()
    TRAIN.drop(columns="soil").assign(height=[None, *TRAIN["height"][1:]]).to_csv("new.csv", index=False)
    assert main(["predict", "model.qknn", "new.csv"]) == 2
    assert "Line 2 has no value for 'height'" in capsys.readouterr().err


def test_a_quantity_is_predicted_as_one(predict, capsys):
    assert main(["fit", "train.csv", "-o", "model.qknn", "--target", "height", "-k", "1", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["classes"] is None
    np.testing.assert_allclose(predict(TRAIN)["prediction"], TRAIN["height"])


@pytest.mark.parametrize("flags", ["--model qgbknn", "--model qnn", "--select 2"])
def test_other_models(predict, flags):
    assert main(["fit", "train.csv", "-o", "model.qknn", *flags.split()]) == 0
    assert np.allclose(predict(TRAIN).iloc[:, 2:].sum(axis=1), 1)


def test_each_pair_is_paid_for_once_and_as_planned(capsys):
    command = ["predict", "model.qknn", "train.csv", "-o", "out.csv", "--shots", "10", "--json"]
    assert main([*command, "--dry-run"]) == 0
    planned = json.loads(capsys.readouterr().out)["shots"]
    assert main([*command, "--budget", "100"]) == 2
    assert not Path("out.csv").exists()
    assert main([*command, "--budget", "36000"]) == 0
    summary = json.loads(capsys.readouterr().out)
    assert summary["rows"] == sum(summary["labels"].values()) == 60
    assert 0 < summary["shots"] <= planned <= 60 * 60 * 10


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fit train.csv -o train.csv", "also an input"),
        ("fit train.csv -o nowhere/model.qknn", "folder is missing"),
        ("fit train.csv -o model.qknn --target nothing", "matches nothing"),
        ("predict model.qknn train.csv -o train.csv", "also an input"),
        ("predict model.qknn train.csv -o model.qknn", "also an input"),
        ("predict model.qknn train.csv -o out.xlsx", "written as CSV"),
        ("predict train.csv model.qknn", "not a qknn model file"),
        ("predict model.qknn absent.csv", "no such file"),
        ("predict model.qknn train.csv --backend nothing", "Unknown backend"),
        ("predict model.qknn late-fault.csv -o out.csv", "line 62 has 'tall'"),
    ],
)
def test_a_mistake_is_one_message_and_loses_nothing(tmp_path, capsys, monkeypatch, command, message):
    monkeypatch.setattr(delimited, "_CHUNK", 500)
    Path("late-fault.csv").write_text(Path("train.csv").read_text() + "1,1,tall,clay,oak\n")
    Path("out.csv").write_text("earlier results")
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    assert main(command.split()) == 2
    assert message in capsys.readouterr().err
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before
