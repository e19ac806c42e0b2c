import json
import subprocess
import sys

import numpy as np
import pytest

from qknn_core import hookimpl, load_dataset, run_study, track
from qknn_core.cli import main
from qknn_core.interfaces import DeviceLimits
from qknn_core.registry import registered
from support.devices import ToyDevice

SAMPLED = ("iris", "--shots", "16", "--search", "exhaustive")


@pytest.fixture
def run(capsys):
    def document(*arguments):
        assert main(["run", *map(str, arguments), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return document


def test_json_holds_the_data_and_the_quantum_model_first(run):
    document = run("iris")
    assert (document["rows"], document["features"]) == (150, load_dataset("iris").feature_names)
    assert (document["target"], len(document["classes"])) == ("class", 3)
    assert [result["model"] for result in document["results"]] == ["qknn", "knn"]
    assert all(result["accuracy"] > 0.93 for result in document["results"])
    assert [result["model"] for result in document["references"]] == ["svm", "majority"]


def test_a_run_is_a_study_of_one_model(run):
    ran = run(*SAMPLED, "-k", 3, "--noise", "bit_flip:p=0.1", "--code", "repetition", "--seed", 7)["results"]
    grid = {
        "shots": 16,
        "search": "exhaustive",
        "neighbors": 3,
        "noise": "bit_flip:p=0.1",
        "code": "repetition",
    }
    studied = run_study({"datasets": "iris", "seeds": 7, "grid": grid}).arms
    assert [arm["confusion"] for arm in ran] == [arm["confusion"] for arm in studied]
    assert ran[1]["options"] == {"neighbors": 3}


def test_text_tells_scores_costs_method_and_verdict(capsys):
    assert main(["run", *SAMPLED]) == 0
    out = capsys.readouterr().out
    for expected in (
        "Classical k-NN",
        "95% interval",
        "Device circuits",
        "Tuned RBF SVM",
        "Majority class",
        "Shots",
        "exact distribution",
        "chance",
    ):
        assert expected in out


def test_granular_balls_report_their_number_and_savings(run):
    result = run("iris", "--model", "qgbknn", "--splitter", "fixed:balls=9", *SAMPLED[1:])["results"][0]
    full = run(*SAMPLED)["results"][0]
    assert 3 <= result["balls"] <= 9
    assert result["circuits_saved"] == full["circuits"] - (result["circuits"] - result["training_circuits"])


def test_the_qnn_and_its_baselines_see_every_feature_unless_asked(run, caplog):
    flags = ("breast_cancer", "--model", "qnn", "--max-iter", 15, "--folds", 2)
    quantum, classical = run(*flags, "--no-references")["results"]
    assert quantum["accuracy"] > 0.8
    assert quantum["options"] == {"max_iter": 15} and classical["options"] == {}
    selected = run(*flags, "--select", 4)
    assert selected["results"][1]["options"] == selected["references"][0]["options"] == {"select": 4}
    assert "inside each training fold" in caplog.text


def test_a_quantity_is_predicted_on_a_test_file(run, tmp_path):
    for name, seed in (("train", 0), ("test", 1)):
        rows = np.random.default_rng(seed).random((60, 2))
        (tmp_path / f"{name}.csv").write_text("a,b,y\n" + "".join(f"{a},{b},{a + b}\n" for a, b in rows))
    document = run(tmp_path / "train.csv", "--test", tmp_path / "test.csv", "--score", "mae", "--target", "y")
    arm = document["results"][0]
    assert (document["fixed_test_rows"], arm["score"], len(arm["splits"])) == (60, "mae", 1)
    assert arm["r2"] > 0.9 and arm["svm_verdict"] == "worse"


@pytest.mark.parametrize("model", ["qknn", "qgbknn"])
def test_a_dry_run_spends_nothing_and_foretells_the_run(run, model):
    with track() as usage:
        plan = run(*SAMPLED, "--model", model, "--dry-run")
    spent = run(*SAMPLED, "--model", model)["results"][0]["shots"]
    assert usage.circuits == 0
    assert plan["shots"] >= spent if plan["upper_bound"] else plan["shots"] == spent


def test_a_billable_device_needs_a_budget_for_all_folds(run, capsys, tmp_path):
    sent = []

    class Paid(ToyDevice):
        name = "paid"

        def __init__(self):
            super().__init__(DeviceLimits("paid", 5), sent)

    class Hooks:
        @hookimpl
        def qknn_backends(self):
            return [Paid]

    flags = ["iris", "--backend", "paid", "--distance", "bloch", "--shots", "8"]
    shots = 5 * 150 * 3 * 8
    with registered(Hooks()):
        assert main(["run", *flags]) == main(["run", *flags, "--budget", str(shots - 1)]) == 2
        assert not sent
        result = run(*flags, "--budget", shots, "--report", tmp_path / "r.html")["results"][0]
    assert result["shots"] == sum(len(table) * n for _, table, n in sent) == shots
    assert "Classical k-NN" in (tmp_path / "r.html").read_text()


def test_a_class_of_one_row_and_duplicates_are_kept_and_mentioned(run, tmp_path, caplog):
    rows = np.random.default_rng(0).random((30, 2)).round(3)
    lines = [f"{a},{b},{'high' if a > 0.5 else 'low'}\n" for a, b in rows]
    (tmp_path / "t.csv").write_text("a,b,kind\n" + "".join(lines + lines[:4]) + "0.5,0.5,alone\n")
    document = run(tmp_path / "t.csv", "--target", "kind")
    assert (document["rows"], document["duplicate_rows"]) == (35, 4)
    assert np.sum(document["results"][0]["confusion"], axis=1)[0] == 1
    assert "'alone' (1 row)" in caplog.text and "one side of every split" in caplog.text


def test_text_and_gaps_go_through_the_folds(run, data_file):
    document = run(data_file("penguins.csv"), "--target", "species")
    assert document["rows"] == 344
    assert all(result["accuracy"] > 0.95 for result in document["results"])


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (
            "--splitter fixed",
            "--splitter does not apply to --model qknn. Leave it out, or use --model qgbknn.",
        ),
        ("--model qnn --encoder zz", "--encoder does not apply to --model qnn"),
        ("--model qgbknn -k 3", "--neighbors does not apply"),
        ("--encoder nope", "Unknown encoder 'nope'"),
        ("--noise bit_flip:p=2", "from 0 to 1"),
        ("--code repetition:n=2", "odd"),
        ("-k 500", "n_neighbors=500"),
        ("--select 0", "select must be"),
        ("--folds 1", "folds: This must be an integer of at least 2"),
        ("--folds 1000", "Use fewer folds"),
        ("--seed -1", "--seed must be"),
        ("--report data.csv", "ends in .html"),
    ],
)
def test_a_mistake_is_one_message(flags, message, capsys):
    assert main(["run", "iris", *flags.split()]) == 2
    out, err = capsys.readouterr()
    assert not out and message in err


def test_a_plain_run_loads_nothing_heavy():
    heavy = ["numba", "matplotlib", "jinja2", "ray", "qiskit", "cirq", "braket", "pennylane"]
    code = f"import sys, qknn_core.cli as c; c.main(['run', 'iris']); print(set({heavy}) & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("set()\n")
