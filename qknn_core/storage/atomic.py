"""Write a file whole or not at all."""

from __future__ import annotations

import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from qknn_core.errors import InputError

StrPath = str | os.PathLike[str]


def check_writable(path: StrPath, keeping: Iterable[StrPath] = ()) -> None:
    """Refuse, before any work is done, a place that cannot be written or is one of the files in `keeping`."""
    given = Path(path).expanduser()
    folder, inputs = given.resolve().parent, [Path(kept).expanduser() for kept in keeping]
    if given.is_dir():
        raise InputError(f"Cannot write {path}: it is a folder. Give a file's name.")
    if given.is_file() and any(kept.exists() and given.samefile(kept) for kept in inputs):
        raise InputError(f"Cannot write {path}: it is also an input, and would be lost. Choose another name.")
    if not _is_stream(given) and not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise InputError(f"Cannot write {path}: its folder is missing or read-only. Choose another.")


def _is_stream(path: Path) -> bool:
    """A pipe or a device, which is written to and must not be replaced."""
    return path.exists() and not path.is_file()


@contextmanager
def replacing(path: StrPath) -> Iterator[Path]:
    """A temporary path that becomes `path` if the block succeeds. Otherwise an older file stays as it was."""
    check_writable(path)
    if _is_stream(given := Path(path).expanduser()):
        yield given
        return
    final = given.resolve()
    temporary = final.with_name(f".{uuid.uuid4().hex[:12]}{final.suffix}")
    temporary.touch(exist_ok=False)
    try:
        if final.exists():
            shutil.copymode(final, temporary)
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(final)
    finally:
        temporary.unlink(missing_ok=True)
