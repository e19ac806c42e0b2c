import base64
import os
import re
import shutil
import subprocess
from html.parser import HTMLParser

import numpy as np
import pytest

from qknn_core import run_study
from qknn_core.studies.report.text import as_plain_text

MARKUP, MATHS = "<script>document.title='ran'</script>", r"$\nosuch{x$"


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    file, rows = tmp_path_factory.mktemp("data") / "t.csv", np.random.default_rng(0).random((40, 2))
    lines = (f"{a},{b},{MARKUP if a > 0.5 else MATHS}\n" for a, b in rows)
    file.write_text(f"{MATHS},<b>bold</b>,<i>kind</i>\n" + "".join(lines))
    label = f'{MATHS}"><script>\x1b[2J'
    return run_study(
        {
            "title": MARKUP,
            "datasets": {"path": str(file), "target": "last", "name": f"../{MATHS}"},
            "folds": 2,
            "grid": [
                {"model": "qgbknn", "label": label, "noise": "bit_flip", "noise_level": [0, 0.2]},
                {"neighbors": 99},
            ],
        }
    )


@pytest.fixture(scope="module")
def report(results, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    results.report(path)
    return path


def test_the_page_holds_its_figures_and_loads_nothing(report):
    page = Page(report.read_text())
    sources = [
        attributes[name] for _, attributes in page.tags for name in ("src", "href") if name in attributes
    ]
    embedded = {base64.b64decode(source.removeprefix("data:image/png;base64,")) for source in sources}
    pictures = list(report.with_name("report-figures").glob("*.png"))
    assert embedded == {picture.read_bytes() for picture in pictures}
    assert all(picture.with_suffix(".pdf").read_bytes().startswith(b"%PDF") for picture in pictures)
    for kind in ("accuracy", "noise", "roc", "confusion", "balls", "circuit"):
        assert any(kind in picture.name for picture in pictures)


def test_the_page_gives_a_verdict_and_the_failures(report):
    text = Page(report.read_text()).text
    assert re.search(r"classical k-NN: (inconclusive|the difference is \w+ chance).*95% interval", text)
    assert "Failed: QKNN (k=99)" in text


def test_users_text_stays_text(results, report):
    page = Page(report.read_text())
    assert not {"script", "b", "i"} & {tag for tag, _ in page.tags}
    assert MARKUP in page.text and "<i>kind</i>" in page.text
    assert "\x1b" not in as_plain_text(results.document)
    assert {path.name for path in report.parent.iterdir()} == {"report.html", "report-figures"}


def test_a_browser_keeps_every_table_and_figure(report, tmp_path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    quiet = "--disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-sync"
    flags = ["--headless", *quiet.split(), "--disable-component-update", f"--user-data-dir={tmp_path}"]
    flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
    shown = subprocess.run(
        [browser, *flags, "--dump-dom", report.as_uri()],
        capture_output=True,
        text=True,
        timeout=120,
        check=True,
    ).stdout
    assert "<title>&lt;script&gt;" in shown
    assert [tag for tag, _ in Page(shown).tags] == [tag for tag, _ in Page(report.read_text()).tags]
