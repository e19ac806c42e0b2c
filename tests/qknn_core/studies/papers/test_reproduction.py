import json
import tomllib
from urllib.error import URLError

import numpy as np
import pytest
from sklearn import datasets

from qknn_core import QKNNClassifier, run_study
from qknn_core.cli import main
from qknn_core.studies.papers import as_printed, reproduction
from qknn_core.studies.report.text import published_table
from qknn_core.studies.spec.farthest import FarthestClassifier
from qknn_core.studies.spec.files import BUNDLED


def test_equation_10_picks_the_rows_of_least_fidelity():
    X = np.random.default_rng(0).random((20, 3))
    farthest, nearest = (
        model.fit(X, np.arange(20) % 2).kneighbors(X)[1]
        for model in (
            FarthestClassifier(3, encoder="phase:span=pi"),
            QKNNClassifier(20, encoder="phase:span=pi"),
        )
    )
    assert (farthest == nearest[:, :-4:-1]).all()


def test_logical_errors_match_closed_forms():
    p = 0.1
    assert as_printed.logical_error("depolarizing:p=0.1", None) == pytest.approx(p)
    assert as_printed.logical_error("bit_flip:p=0.1", "repetition") == pytest.approx(3 * p**2 - 2 * p**3)
    # The printed table fails on the patterns 100, 001, 101 and 111.
    printed = 2 * p * (1 - p) ** 2 + p**2 * (1 - p) + p**3
    assert as_printed.logical_error("bit_flip:p=0.1", as_printed.PrintedSyndromeTable()) == pytest.approx(
        printed
    )


@pytest.mark.parametrize(
    ("noise", "flip"), [("bit_flip:p=0.1", 0.1), ("depolarizing:p=0.3", 0.2), ("phase_flip:p=0.2", 0)]
)
def test_syndromes_match_closed_forms(noise, flip):
    # Each syndrome comes from one pattern of flips, or from its complement.
    expected = [(1 - flip) ** 3 + flip**3, *[flip * (1 - flip)] * 3]
    assert list(as_printed.syndrome_chances(noise).values()) == pytest.approx(expected)


def test_only_our_layers_let_the_weights_matter():
    printed, ours = as_printed.output_ranges()
    assert printed < 1e-12 and ours > 0.5


def test_a_split_reaches_a_published_figure_that_is_its_own_score_rounded():
    published = {"source": "A book", "labels": "QKNN", "values": {"iris": 0.9667}}
    results = run_study({"datasets": "iris", "test_size": 0.2, "repeats": 10, "published": published})
    wrong = [round((1 - split["accuracy"]) * split["test_rows"]) for split in results.arms[0]["splits"]]
    assert 1 in wrong
    assert published_table(results.document).rows[0][-1] == f"{np.mean(np.array(wrong) <= 1):.0%}"


def test_the_command_runs_without_banknote_and_says_so(tmp_path, monkeypatch, capsys):
    def offline(**_):
        raise URLError("offline")

    def shortened(name, *args, **options):
        study = tomllib.loads((BUNDLED / f"{name}.toml").read_text())
        study |= {"seeds": 0, "repeats": 1, "test_size": 0.05, "figures": "noise"}
        return run_study(study, *args, **options)

    monkeypatch.delenv("QKNN_DATA")
    monkeypatch.setattr(datasets, "fetch_openml", offline)
    monkeypatch.setattr(reproduction, "run_study", shortened)
    assert main(["reproduce", "-o", str(tmp_path), "-j", "1", "--json"]) == 0
    studies = json.loads(capsys.readouterr().out)["studies"]
    assert list(studies["accuracy"]["datasets"]) == ["breast_cancer", "iris"]
    page = (tmp_path / "report.html").read_text()
    for expected in (
        "banknote was left out",
        "Table 5",
        "each syndrome",
        "Table 6",
        "Figure 5",
        "0.9825",
        "Granular balls",
    ):
        assert expected in page
