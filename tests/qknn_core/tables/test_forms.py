"""One small table, saved in the ways that people save it. Each must read as the clean one does."""

import gzip
import re

import numpy as np
import pandas as pd
import pytest

from qknn_core import read_table
from qknn_core.errors import InputError
from qknn_core.tables import delimited

RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "length": RNG.normal(5, 2, 30).round(2),
        "slope": RNG.normal(0, 1, 30).round(4),
        "mass": RNG.integers(900, 4000, 30),
        "kind": ["oak", "elm", "ash"] * 10,
    }
)
CLEAN = FRAME.to_csv(index=False, lineterminator="\n")
HEADER, BODY = CLEAN.split("\n", 1)
ROWS = BODY.splitlines(keepends=True)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
QUOTED = re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN)

FORMS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "aligned with spaces": FRAME.to_string(index=False),
    "a doubled tab": CLEAN.replace(",", "\t").replace("\telm", "\t\telm", 1),
    "runs of tabs": CLEAN.replace(",", "\t").replace("\telm", "\t\telm").replace("\tash", "\t\t\tash"),
    "spaces and then a tab": re.sub(",(?=[a-z]+$)", "\t", CLEAN, flags=re.M).replace(",", "   "),
    "single quotes": QUOTED.replace('"', "'"),
    "single quotes and spaces": QUOTED.replace('"', "'").replace(",", ", "),
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": QUOTED.replace(".", ","),
    "thousands points": re.sub(r";(\d)(\d{3});(?=[a-z])", r";\1.\2;", EUROPEAN),
    "thousands commas": re.sub(r",(\d)(\d{3}),(?=[a-z])", r',"\1,\2",', CLEAN),
    "thousands spaces": re.sub(r";(\d)(\d{3});(?=[a-z])", ";\\1\u202f\\2;", EUROPEAN),
    "currency": re.sub(r",(\d+),(?=[a-z])", r",$\1,", CLEAN),
    "typographic minus": CLEAN.replace("-", "\u2212"),
    "negatives in brackets": re.sub(r"-([\d.]+)", r"(\1)", CLEAN),
    "trailing minus": re.sub(r"-([\d.]+)", r"\1-", CLEAN),
    "full-width digits": CLEAN.replace("1", "\uff11"),
    "byte-order mark": "\ufeff" + QUOTED,
    "windows line ends": CLEAN.replace("\n", "\r\n"),
    "old mac line ends": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN.rstrip(),
    "blank lines": "\n" + CLEAN.replace("\n", "\n\n"),
    "rows of separators": "".join(
        [HEADER, "\n", *ROWS[:5], ",,,\n", *ROWS[5:20], '"","","",""\n', *ROWS[20:]]
    ),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": f"{HEADER},\n{BODY}",
    "trailing separator in the rows": HEADER + "\n" + BODY.replace("\n", ",\n"),
    "trailing separator in some rows": CLEAN.replace("oak\n", "oak,\n"),
    "leading empty column": "," + CLEAN.rstrip().replace("\n", "\n,"),
    "stray spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "quotes": QUOTED,
    "spaces around quotes": QUOTED.replace(",", " , "),
    "title": "Trees of the north wood\n" + CLEAN,
    "title with commas": "Trees, shrubs, 2024\n\n" + CLEAN,
    "padded title and details": "Trees,,,\nRows:,30,,\nExported by,Ann,,\n,,,\n" + CLEAN,
    "group names": "size,size,size,name\n" + CLEAN,
    "units": f"{HEADER}\ncm,,g,\n{BODY}",
    "footer": CLEAN + "\nMeasured by Ann, Bo and Cy\n",
    "padded footer": CLEAN + "Source: our survey,,,\n",
    "total": CLEAN + "Total,1.5,70000,\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "comments": "".join(["# trees\n# ", HEADER, "\n", *ROWS[:9], "# second day\n", *ROWS[9:]]),
    "joined files": "".join([HEADER, "\n", *ROWS[:9], HEADER, "\n", *ROWS[9:]]),
    "excel's separator line": "sep=;\n" + EUROPEAN,
    "pandas index": FRAME.to_csv(),
    "r row names": FRAME.to_csv(index_label=False),
    "a respelt label": CLEAN.replace("oak", "Oak.", 1),
}


def read(tmp_path, text, name="trees.csv", **options):
    (tmp_path / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return read_table(tmp_path / name, **options)


def assert_is_the_table(table, named=True):
    np.testing.assert_array_equal(table.X, FRAME.iloc[:, :3].to_numpy(float))
    assert table.y.tolist() == FRAME["kind"].tolist()
    if named:
        assert (table.feature_names, table.target) == (["length", "slope", "mass"], "kind")


@pytest.mark.parametrize("form", FORMS)
def test_a_form_reads_as_the_clean_file(tmp_path, form):
    assert_is_the_table(read(tmp_path, FORMS[form]))


@pytest.mark.parametrize("form", FORMS)
def test_a_form_reads_the_same_across_blocks(tmp_path, monkeypatch, form):
    monkeypatch.setattr(delimited, "_CHUNK", 300)
    assert_is_the_table(read(tmp_path, FORMS[form]))


@pytest.mark.parametrize("above", ["", "Trees\n", "# trees, 2024\n", "Trees,,,\n,,,\n"])
def test_without_a_header_the_first_row_is_data(tmp_path, above):
    assert_is_the_table(read(tmp_path, above + BODY), named=False)


@pytest.mark.parametrize("header", ["0,1,2,3", "0,1,2,kind", "400,402.5,405,label"])
def test_a_header_of_numbers_is_not_data(tmp_path, header):
    assert_is_the_table(read(tmp_path, f"{header}\n{BODY}"), named=False)


@pytest.mark.parametrize("header", ["size,colour,eats\n", ""])
def test_a_table_of_text_alone(tmp_path, header):
    table = read(tmp_path, header + "big,red,yes\nsmall,blue,no\nsmall,red,no\n" * 4, target="last")
    assert table.X.shape == (12, 2)


def test_an_empty_cell_between_tabs_is_missing(tmp_path):
    text = "a b\tc\tclass\n1.5\t\tred oak\n2.5\t\t3.5\telm\n" + "4.5\t5.5\telm\n" * 4
    np.testing.assert_array_equal(read(tmp_path, text).X[:2], [[1.5, np.nan], [2.5, 3.5]])


def test_single_quotes_hold_a_delimiter_and_apostrophes_stay(tmp_path):
    table = read(tmp_path, CLEAN.replace("oak", "'oak, red'").replace("elm", "o'elm 'n' co"))
    assert table.y[:2].tolist() == ["oak, red", "o'elm 'n' co"]


def test_skipped_lines_are_noted(tmp_path):
    notes = " ".join(read(tmp_path, "My trees\n" + CLEAN + "\nThe end\n").notes)
    assert "Skipped 2 lines" in notes
    assert "line 1: 'My trees'" in notes
    assert "line 34: 'The end'" in notes


def test_a_quoted_cell_may_span_lines_and_blocks(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_CHUNK", 200)
    table = read(tmp_path, CLEAN.replace("oak", '"oak,\n""old"""'))
    assert table.y.tolist() == ['oak,\n"old"', "elm", "ash"] * 10


@pytest.mark.parametrize(
    ("text", "message", "options"),
    [
        (CLEAN.encode("utf-16"), "--encoding", {"encoding": "utf-16"}),
        (CLEAN.encode("utf-16-le"), "--encoding", {"encoding": "utf-16-le"}),
        (("Bäume\n" + CLEAN).encode("cp1252"), "--encoding", {"encoding": "cp1252"}),
        ("400,405,410,variety\n" + BODY, "--header or --no-header", {"header": True}),
        ("Trees, shrubs\n" + BODY, "--skip-rows 1", {"skip_rows": 1}),
        (CLEAN.replace(",", ":"), "--delimiter", {"delimiter": ":"}),
        (EUROPEAN.replace(";", " "), "--delimiter", {"delimiter": "whitespace"}),
    ],
    ids=lambda value: value if isinstance(value, str) and value.startswith("--") else "",
)
def test_a_message_names_the_flag_that_settles_it(tmp_path, text, message, options):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, target="last")
    assert_is_the_table(read(tmp_path, text, **options), named=False)


@pytest.mark.parametrize(("cell", "delimiter"), [("1.250", ";"), ("1,250", ";"), ("1,250", "\t")])
def test_a_mark_that_could_group_thousands_is_not_guessed(tmp_path, cell, delimiter):
    text = f"mass;kind\n{cell};a\n980;b\n970;a\n960;b\n".replace(";", delimiter)
    with pytest.raises(InputError, match="--decimal"):
        read(tmp_path, text, target="kind")
    assert {read(tmp_path, text, target="kind", decimal=mark).X[0, 0] for mark in ".,"} == {1.25, 1250}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "empty"),
        (HEADER, "no rows"),
        (CLEAN + "5.1,0.2", "Line 32 .* has 2 cells"),
        (CLEAN.replace(ROWS[4], "1.5,2.5,oak\n"), "Line 6 .* has 3 cells"),
        (CLEAN.replace(ROWS[4], "1.5,2.5,3,4,oak\n"), "Line 6 .* has 5 cells"),
        (CLEAN.replace(ROWS[4], "1.5;2.5;3;oak\n"), "Line 6 .* has 1 cell"),
        (CLEAN.replace("elm", '"elm', 2), "Line 3 has a quote"),
        (CLEAN.replace(ROWS[4], "1.5,2.5x,3,oak\n"), "'slope' holds numbers, but line 6 has '2.5x'"),
        (CLEAN.replace(ROWS[4], "1.5,inf,3,oak\n"), "line 6 has 'inf'"),
        (re.sub(r",(\d+),(?=[a-z])", r",\1 g,", CLEAN), "'mass' holds numbers, but line 2"),
        (CLEAN.replace(".", ","), "4 column names, but the rows have 6 cells"),
    ],
    ids=lambda value: "" if "\n" in value else value,
)
def test_a_broken_file_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, text, target="kind")


def test_gzip_and_parquet(tmp_path):
    assert_is_the_table(read(tmp_path, gzip.compress(CLEAN.encode()), "trees.csv.gz"))
    FRAME.astype({"kind": "category"}).set_axis(RNG.permutation(30)).to_parquet(tmp_path / "trees.PARQUET")
    assert_is_the_table(read_table(tmp_path / "trees.PARQUET"))


def test_a_workbook_with_a_title_and_other_sheets(tmp_path):
    def write(*sheets):
        with pd.ExcelWriter(tmp_path / "trees.xlsx") as book:
            pd.DataFrame({"About": ["our trees"]}).to_excel(book, sheet_name="Read me", index=False)
            for sheet in sheets:
                FRAME.to_excel(book, sheet_name=sheet, index=False, startrow=3, startcol=1)
                book.sheets[sheet]["B2"] = "Trees"
        return tmp_path / "trees.xlsx"

    assert_is_the_table(read_table(write("North")))
    with pytest.raises(InputError, match=r"'North', 'South'.*--sheet"):
        read_table(write("North", "South"))
    assert_is_the_table(read_table(tmp_path / "trees.xlsx", sheet="south"))


ARFF = """% trees
@RELATION trees
@attribute 'leaf length' real
@attribute rings\tinteger
@attribute soil {1,2}
@attribute seen date "yyyy-MM-dd"
@attribute class {'rot eiche', älm, unseen}
@data
1.5,2.5,1,2024-01-02,'rot eiche'
?,3,2,2024-01-03,älm
{0 4.5, 2 2, 3 2024-01-04, 4 älm}
"""


def test_arff_keeps_what_it_declares(tmp_path):
    table = read(tmp_path, ARFF, "trees.arff")
    assert table.feature_names == ["leaf length", "rings", "soil"]
    np.testing.assert_array_equal(table.X.iloc[:, :2], [[1.5, 2.5], [np.nan, 3], [4.5, 0]])
    assert table.X["soil"].tolist() == ["1", "2", "2"]
    assert table.y.tolist() == ["rot eiche", "älm", "älm"]


@pytest.mark.parametrize("name", ["trees.csv", "trees.csv.gz", "trees.arff", "trees.xlsx", "trees.parquet"])
def test_damage_gives_a_table_or_a_message(tmp_path, name):
    path, rng = tmp_path / name, np.random.default_rng(1)
    writers = {
        ".xlsx": FRAME.to_excel,
        ".parquet": FRAME.to_parquet,
        ".arff": lambda p: p.write_text(ARFF, "utf-8"),
    }
    writers.get(path.suffix, FRAME.to_csv)(path)
    whole, refused = path.read_bytes(), 0
    for _ in range(60):
        start = int(rng.integers(len(whole)))
        junk = bytes(rng.choice(list(b',;"\n\t 0.a-%{}'), rng.integers(4)).tolist())
        try:
            read(tmp_path, whole[:start] + junk + whole[start + rng.choice([0, 1, 9, len(whole)]) :], name)
        except InputError as error:
            refused += name in str(error)
    assert refused > 10


def test_a_long_file_keeps_every_row_and_its_line_numbers(tmp_path):
    text = HEADER + "\n" + BODY * 400
    np.testing.assert_array_equal(
        read(tmp_path, text + "\nThe end\n", target="kind").X, np.tile(FRAME.iloc[:, :3], (400, 1))
    )
    with pytest.raises(InputError, match="line 12,002 has 'long'"):
        read(tmp_path, text + "long,1,1,oak\n\n", target="kind")
