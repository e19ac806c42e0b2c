"""A fault in Numba's disk cache costs a compilation, and never a result."""

import numba
import pytest
from numba.core import caching

from qknn_native.search.compiling import compiled


def double(x):
    return 2 * x


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    assert compiled(double)(1) == 2
    return tmp_path


def refuse(*_):
    raise PermissionError("read-only file system")


@pytest.mark.parametrize("writable", [True, False])
@pytest.mark.parametrize(("pattern", "length"), [("*.nbi", 0), ("*.nbi", 40), ("*.nbc", 100)])
def test_a_truncated_cache_is_passed_over_and_repaired(cache, monkeypatch, pattern, length, writable):
    (file,) = cache.rglob(pattern)
    file.write_bytes(file.read_bytes()[:length])
    if not writable:
        monkeypatch.setattr(caching.IndexDataCacheFile, "_open_for_write", refuse)
    assert compiled(double)(2) == 4
    again = compiled(double)
    assert again(3) == 6 and bool(again.stats.cache_hits) == writable


def test_no_folder_need_be_writable(monkeypatch):
    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    assert compiled(double)(2) == 4
