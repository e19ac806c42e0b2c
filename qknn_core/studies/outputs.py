"""Find out that an output cannot be written before the work is done. Nothing is created."""

import os
import tempfile
from pathlib import Path

from qknn_core.errors import InputError


def check_outputs(*files: Path) -> None:
    """Refuse files that could not be written, even once their missing folders are made."""
    for file in files:
        if file.is_dir():
            raise InputError(f"Cannot write {file}: it is a folder. Move it, or choose another output.")
        if not file.exists() or file.is_file():  # a pipe or a device is written in place
            check_folder(Path(os.path.realpath(file)).parent if file.is_symlink() else file.parent)


def check_folder(folder: Path) -> None:
    """Refuse a folder in which no file can be made, or which cannot be made itself."""
    nearest = next(place for place in (folder, *folder.parents) if place.exists() or place.is_symlink())
    try:
        # Permissions alone do not tell: root passes them, and may still meet a read-only file system.
        tempfile.NamedTemporaryFile(dir=nearest).close()
    except OSError as error:
        raise InputError(f"Cannot write in {folder} ({error.strerror}). Choose another output.") from error


def figures_folder(report: Path) -> Path:
    """Where a report's figures go."""
    return report.with_name(f"{report.stem}-figures")


def check_report(report: Path) -> None:
    """Refuse a path at which a report or its figures could not be written."""
    if report.suffix.lower() not in (".html", ".htm"):  # or a table could be overwritten
        raise InputError(f"A report needs a file name that ends in .html, got {str(report)!r}.")
    check_outputs(report)
    check_folder(figures_folder(report))


def check_study_folder(folder: Path) -> None:
    """Refuse a folder in which a study's cells and tables could not be written."""
    tables = (f"{name}.csv" for name in ("summary", "references", "splits", "confusion"))
    check_outputs(*(folder / name for name in ("results.json", "tables.tex", "tables.md", *tables)))
    check_folder(folder / "cells")
