"""Any input is read, or refused with one printable message, in little time and memory."""

import io
import time
import tracemalloc

import numpy as np
import pytest
from scipy.io import savemat

from qknn_core import read_table
from qknn_core.errors import InputError

NUMBERS = np.random.default_rng(0).random((12, 2)).round(2)
LABELS = np.arange(12) % 2
ROWS = "".join(f"{a},{b},'{'pq'[label]}'\n" for (a, b), label in zip(NUMBERS, LABELS, strict=True))
HEAD = "@relation t % note\n@attribute a real [0, 1]\n@attribute 'b c' integer\n@attribute k {p, 'q'}\n"
PIECES = [*",;|\t \n\r\"'\\%{}[]:@#?.-0e\0é", "\x1b[2J", "\x9b", "@data\n", "@attribute ", "9" * 30, "inf"]


def saved(save, **options):
    file = io.BytesIO()
    save(file, **options)
    return file.getvalue()


SEEDS = {
    "t.csv": ("Title\na,b,class\n" + ROWS).encode(),
    "t.txt": ROWS.replace(",", "\t").encode(),
    "t.arff": (HEAD + "@data\n{0 1, 2 q}\n" + ROWS).encode(),
    "t.dat": (HEAD + "@inputs a, 'b c'\n@outputs k\n@data\n" + ROWS.replace(",", " ")).encode(),
    "t.libsvm": "".join(f"{n % 2} 1:{a} 3:{b}\n" for n, (a, b) in enumerate(NUMBERS)).encode(),
    "t.mat": saved(savemat, mdict={"X": NUMBERS, "y": LABELS}, do_compression=True),
    "plain.mat": saved(savemat, mdict={"X": NUMBERS, "y": LABELS}),
    "t.npy": saved(np.save, arr=np.c_[NUMBERS, LABELS]),
    "t.npz": saved(np.savez_compressed, X=NUMBERS, y=LABELS),
}


def is_read(path, content):
    path.write_bytes(content)
    started = time.process_time()
    try:
        said, read = read_table(path).notes, True
    except InputError as error:
        said, read = [str(error)], False
    assert all(line.isprintable() and len(line) < 2000 for line in said), content[:1000]
    assert time.process_time() - started < 5, content[:1000]
    return read


@pytest.mark.parametrize("name", SEEDS)
def test_mutated_files(tmp_path, name):
    rng, outcomes = np.random.default_rng(1), []
    assert is_read(tmp_path / name, SEEDS[name])
    tracemalloc.start()
    try:
        for _ in range(40):
            content = SEEDS[name]
            for start in rng.integers(len(content), size=rng.integers(1, 4)):
                junk = "".join(PIECES[n] for n in rng.integers(len(PIECES), size=rng.integers(3))).encode()
                content = content[:start] + junk + content[start + rng.choice([0, len(junk), 9]) :]
            outcomes.append(is_read(tmp_path / name, content))
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()
    assert not all(outcomes)


def test_an_unknown_type_never_reaches_scipy(tmp_path):
    doubles = b"\x09\0\0\0\xc0"
    assert not is_read(tmp_path / "t.mat", SEEDS["plain.mat"].replace(doubles, b"\x63" + doubles[1:]))


@pytest.mark.parametrize("piece", ["'", " ", ",'", "\\'", "1.", "{", "1:", " '"])
@pytest.mark.parametrize("start", ["", "a,class\n1,", "@attribute ", HEAD + "@data\n'", "1 1:1\n1 "], ids=len)
def test_long_runs_take_no_quadratic_time(tmp_path, start, piece):
    is_read(tmp_path / "t.txt", (start + piece * 60_000 + "x\n").encode())
