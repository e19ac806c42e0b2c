"""`qknn jobs`."""

from __future__ import annotations

import logging
from datetime import datetime
from json import dumps
from typing import Annotated, Any, Literal

from cyclopts import Parameter

from qknn_core.errors import BackendError, InputError, QknnError
from qknn_core.execution.remote.jobs import cancel
from qknn_core.execution.remote.journal import OPEN_STATES, Entry, Journal, journal_path
from qknn_core.interfaces import Backend
from qknn_core.messages import aligned, counted, printable
from qknn_core.registry import resolve

_LATEST = 20
_log = logging.getLogger("qknn")


def jobs(
    action: Literal["list", "cancel"] = "list",
    /,
    *ids: str,
    every: Annotated[bool, Parameter(name="--all", negative="")] = False,
    json: Annotated[bool, Parameter(negative="")] = False,
) -> None:
    """List the remote jobs in the journal, as last seen, or cancel some.

    Parameters
    ----------
    action
        What to do.
    ids
        The jobs to list or cancel, each by its id or the end of it.
    every
        List every job, not only unfinished and recent ones; or cancel every unfinished job.
    json
        Print one JSON document.
    """
    with Journal.existing() as journal:
        entries = journal.entries()
        chosen = [_named(entries, name) for name in ids]
        if action == "cancel":
            if bool(ids) == every:
                raise InputError("Give either the ids of the jobs to cancel, or --all.")
            chosen = chosen or [entry for entry in entries if entry.state in OPEN_STATES]
            _cancel_each(journal, chosen)
            chosen = [journal.entry(entry.token) for entry in chosen]
        elif not ids:
            first = 0 if every or json else len(entries) - _LATEST
            chosen = [entry for at, entry in enumerate(entries) if at >= first or entry.state in OPEN_STATES]
            if hidden := len(entries) - len(chosen):
                _log.info("Not shown: %s. --all lists every job.", counted(hidden, "older finished job"))
    rows = [_row(entry) for entry in chosen]
    if json:
        print(dumps({"journal": str(journal_path()), "jobs": rows}, indent=2))
    elif rows:
        cells = (
            ["" if value is None else " ".join(str(value).split()) for value in row.values()] for row in rows
        )
        print(aligned([list(rows[0]), *cells], len(rows[0])))
    else:
        print(printable(f"No jobs to {action} in {journal_path()}."))


def _named(entries: list[Entry], name: str) -> Entry:
    found = [entry for entry in entries if name and (entry.job_id or entry.token).endswith(name)]
    if len(found) != 1:
        raise InputError(f"{len(found)} jobs have an id ending in {name!r}. Take one from `qknn jobs --all`.")
    return found[0]


def _cancel_each(journal: Journal, entries: list[Entry]) -> None:
    """One job that cannot be cancelled must not leave the others running."""
    problems = []
    for entry in entries:
        try:
            if entry.state in OPEN_STATES and (queue := resolve(Backend, entry.backend).queue):
                cancel(queue, journal, entry.token)
        except QknnError as error:
            problems.append(error)
    if problems:
        raise BackendError(
            f"{len(problems)} of {counted(len(entries), 'job')} could not be cancelled. {problems[0]}"
        )


def _row(entry: Entry) -> dict[str, Any]:
    return {
        "id": entry.job_id or entry.token,
        "backend": entry.backend,
        "created": datetime.fromtimestamp(entry.created).astimezone().isoformat(timespec="seconds"),
        "circuits": entry.circuits,
        "shots": entry.circuits * entry.shots - sum(entry.missing),
        "seconds": entry.seconds and round(entry.seconds, 3),
        "dollars": entry.dollars and round(entry.dollars, 4),
        "state": entry.state,
        "reason": entry.reason,
    }
