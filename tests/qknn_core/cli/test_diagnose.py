import json

from qknn_core import diagnose, load_dataset
from qknn_core.cli import main


def test_the_command_prints_what_python_finds(capsys):
    assert main(["diagnose", "ad_hoc", "--encoder", "zz", "--scaler", "none", "--rows", "60", "--json"]) == 0
    found = diagnose(load_dataset("ad_hoc"), encoder="zz", scaler=None, rows=60)
    assert capsys.readouterr().out == json.dumps(found.document) + "\n"


def test_a_file_gives_closing_sentences_and_a_report_in_which_its_name_stays_text(tmp_path, capsys):
    data, report = tmp_path / "<b>.csv", tmp_path / "out" / "diagnosis.html"
    lines = (f"{'' if n == 3 else n % 7},{'red' if n % 2 else 'blue'},{n * n / 7:.3f}" for n in range(40))
    data.write_text("\n".join(["size,colour,price", *lines]))
    assert main(["diagnose", str(data), "--target", "price", "--report", str(report)]) == 0
    whether, _, cost = capsys.readouterr().out.splitlines()[-3:]
    assert "R²" in whether and "a typical device" in cost
    page = report.read_text("utf-8")
    assert cost in page and "&lt;b&gt;" in page and "<b>" not in page
    assert len(list((report.parent / "diagnosis-figures").glob("*.png"))) == page.count("<img") == 4


def test_a_report_never_overwrites_a_table(tmp_path, capsys):
    (data := tmp_path / "rows.csv").write_text("kept")
    assert main(["diagnose", "iris", "--report", str(data)]) == 2
    assert data.read_text() == "kept" and ".html" in capsys.readouterr().err
