"""Run a study's cells, side by side and resumably."""

from __future__ import annotations

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from joblib import delayed, effective_n_jobs
from joblib.externals.loky.process_executor import TerminatedWorkerError

from qknn_core.errors import BudgetError, InputError, QknnError
from qknn_core.execution import shot_cap
from qknn_core.execution.accounting.cost import read_limit
from qknn_core.interfaces import Backend
from qknn_core.messages import counted
from qknn_core.progress import Progress
from qknn_core.registry import resolve
from qknn_core.studies.outputs import check_study_folder
from qknn_core.studies.results import FORMAT, Results, read_json, write_json
from qknn_core.studies.run.aggregation import collect, versions
from qknn_core.studies.run.cells import Cell
from qknn_core.studies.spec.identity import shown_options
from qknn_core.studies.spec.study import Record, Study
from qknn_core.studies.workers import workers

_log = logging.getLogger("qknn")


def run_study(
    study: str | Path | Mapping[str, Any],
    output: str | Path | None = None,
    *,
    n_jobs: int | None = None,
    budget: int | str | None = None,
) -> Results:
    """Run a study, given as a TOML file, the name of a bundled one, or a dictionary with the same keys.

    A dictionary may also hold arrays, DataFrames, tables, plugin instances and scikit-learn estimators.

    Parameters
    ----------
    output : path or None
        A folder for the tables. Each cell is stored there as it ends, so a stopped study resumes.
    n_jobs : int or None
        How many cells run at once, as in joblib; on Ray inside `with cluster(address):`.
    budget : int, str or None
        The most for the whole study: shots, "10min" or "$50". Its cells then run one at a time.

    Examples
    --------
    >>> results = run_study({"datasets": ["iris"], "grid": {"encoder": ["phase", "zz"]}})
    >>> results.summary()["label"].tolist()
    ['QKNN (phase)', 'QKNN (zz)', 'Classical k-NN']
    """
    from qknn_core.studies.spec.files import read_study

    if budget is not None:
        read_limit(budget, "budget")
    run = Run(read_study(study), None if output is None else Path(output))
    with shot_cap(budget) if budget else nullcontext():
        return run.finish(1 if budget else n_jobs)


class Run:
    """A study's cells: those that `folder` already holds, and those still pending."""

    def __init__(self, study: Study, folder: Path | None = None) -> None:
        self.study, self.folder = study, folder
        arms = (*study.arms, *study.references)
        cells = (Cell(arm, study.data[arm.dataset], study.protocol, s) for arm in arms for s in study.seeds)
        self._cells = {cell.key: cell for cell in cells}
        stored = {key: self._path(key) for key in self._cells if folder}
        self._records = {key: read_json(path, "splits") for key, path in stored.items() if path.is_file()}
        if self._records:
            _log.info(
                "Reusing %d of %s from %s.", len(self._records), counted(len(self._cells), "cell"), folder
            )
        for name in study.data:
            for note in study.notes(name):
                _log.info("%s%s", f"{name}: " if len(study.data) > 1 else "", note)

    @property
    def pending(self) -> list[Cell]:
        return [cell for key, cell in self._cells.items() if key not in self._records]

    def rehearse(self) -> None:
        """Make the calls of the pending cells that spend, for a plan."""
        for cell in self.pending:
            cell.rehearse()

    def finish(self, n_jobs: int | None = None) -> Results:
        """Measure the pending cells. One that fails is reported, and tried again by the next run."""
        if n_jobs is not None and (type(n_jobs) is not int or n_jobs == 0):
            raise InputError(f"The number of jobs must be positive, or -1 for every core, got {n_jobs!r}.")
        if n_jobs not in (None, 1) and any(resolve(Backend, b).is_billable for b in self.study.backends):
            _log.info(
                "A device is billable, so cells run one at a time in this process, which keeps the budget."
            )
            n_jobs = 1
        if self.folder:
            check_study_folder(self.folder)
            (self.folder / "cells").mkdir(parents=True, exist_ok=True)
        progress = Progress("cells", len(self.pending))
        for key, record in _attempts(self.pending, n_jobs):
            self._records[key] = record
            if "error" in record:
                arm, seed = self._cells[key].arm, self._cells[key].seed
                _log.warning("Failed: %s on %s, seed %d. %s", arm.label, arm.dataset, seed, record["error"])
            elif self.folder:
                write_json(self._path(key), record)
            progress.advance()
        results = self._results()
        if self.folder:
            results.save(self.folder)
        return results

    def finish_or_raise(self) -> Results:
        """Measure the pending cells here and now, letting the first error through."""
        for cell in self.pending:
            self._records[cell.key] = _measured(cell)
        return self._results()

    def _path(self, key: str) -> Path:
        return Path(self.folder or "", "cells", f"{key}.json")

    def _results(self) -> Results:
        finished, failures = defaultdict(list), []
        for key, cell in self._cells.items():
            if "error" in (record := self._records[key]):
                naming = {name: getattr(cell.arm, name) for name in ("dataset", "label", "noise_level")}
                naming |= {"options": shown_options(cell.arm.options), "train_size": cell.arm.train_size}
                failures.append(naming | {"seed": cell.seed} | record)
            else:
                finished[cell.arm.id].append(record)
        return collect(self.study, finished, failures)


def _measured(cell: Cell) -> Record:
    return {"format": FORMAT, "versions": versions(cell.arm)} | cell.measure()


def _attempt(cell: Cell) -> tuple[str, Record]:
    try:
        return cell.key, _measured(cell)
    except BudgetError:
        raise
    except Exception as error:  # whatever one cell does, the others go on
        return cell.key, {"error": str(error) if isinstance(error, QknnError) else repr(error)}


def _attempts(cells: list[Cell], n_jobs: int | None) -> Iterator[tuple[str, Record]]:
    """Each cell's record as it ends. When a worker dies, the cells that were under way run again singly."""
    waiting, to_isolate = {cell.key: cell for cell in cells}, 0
    while waiting:
        batch = list(waiting.values())[: 1 if to_isolate else None]
        try:
            for key, record in workers(n_jobs)(delayed(_attempt)(cell) for cell in batch):
                del waiting[key]
                yield key, record
        except TerminatedWorkerError:
            if not to_isolate:
                _log.warning("A worker died. The cells that were under way run again.")
                to_isolate = effective_n_jobs(n_jobs)
                continue
            del waiting[batch[0].key]
            yield batch[0].key, {"error": "The worker that ran it died, perhaps for lack of memory."}
        to_isolate = max(0, to_isolate - 1)
