import re
from html import escape

import pytest
from markdown_it import MarkdownIt
from sklearn.datasets import load_diabetes

from qknn_core import run_study
from qknn_core.studies.report.markup import as_latex, as_markdown

HOSTILE = r"[x](y) *a* _b_ `c` <img src=x> | 5% & $z$ \input{/x} #1 ^^41 ~ a--b &amp;"


@pytest.fixture(scope="module")
def results():
    X, y = load_diabetes(return_X_y=True)
    grid = {"label": HOSTILE, "train_size": [20, 60]}
    return run_study({"datasets": {"X": X, "y": y, "name": HOSTILE + "\n# x"}, "folds": 2, "grid": grid})


def test_markdown_renders_users_text_as_it_was_written(results):
    html = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(as_markdown(results.document))
    assert set(re.findall(r"<(\w+)", html)) == {"h3", "table", "thead", "tbody", "tr", "th", "td"}
    assert f">{escape(HOSTILE)}, 20 rows</td>" in html and html.count("<h3>") == 3
    assert f">{results.arms[0]['r2']:.3f}</td>" in html


def test_latex_holds_no_command_or_column_of_a_user_s(results):
    latex = as_latex(results.document)
    commands = set(re.findall(r"\\([a-z]+)", latex)) - {"usepackage", "begin", "end", "centering", "caption"}
    assert all(name.startswith("text") or name.endswith(("rule", "size")) for name in commands)
    for columns, body in re.findall(r"tabular\}\{(\w+)\}\n(.*?)\\end", latex, re.DOTALL):
        for row in (line for line in body.splitlines() if line.endswith(r"\\")):
            bare = re.sub(r"\\.|\$-\$", "", row)
            assert bare.count("&") == len(columns) - 1 and not set(bare) & set("%$#_^~<>|") and row[0] != "["
    assert latex.count(r"\begin{tabular}") == 3


def test_a_regression_s_report_has_its_own_figures(results, tmp_path):
    results.document["figures"].remove("circuits")
    results.report(tmp_path / "r.html")
    kinds = re.findall(r"r2|learning|predictions|confusion|roc", " ".join(map(str, tmp_path.glob("*/*.png"))))
    assert set(kinds) == {"r2", "learning", "predictions"}
