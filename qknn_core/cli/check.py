"""`qknn check`"""

from __future__ import annotations

import logging
from dataclasses import asdict
from json import dumps
from typing import Annotated

from cyclopts import Parameter

from qknn_core.cli.terminal import escaped
from qknn_core.messages import aligned
from qknn_core.testing.consistency import Comparison, Consistency, check_backends


def check(
    *,
    backend: Annotated[list[str] | None, Parameter(negative=(), consume_multiple=True)] = None,
    json: Annotated[bool, Parameter(negative=())] = False,
) -> int:
    """Compare the installed simulators with plain gate-by-gate simulation. Exits with 1 if any disagrees.

    Parameters
    ----------
    backend
        Check only these, each a name with any options. Devices are never run.
    json
        Print one JSON document.
    """
    result = check_backends(backend)
    for name, reason in result.skipped.items():
        logging.getLogger("qknn").info("Skipped %s: %s", name, reason)
    if json:
        print(dumps({"agree": not result.problems, **asdict(result), "problems": result.problems}, indent=2))
    else:
        problems = escaped("\n".join(result.problems))
        print(_matrix(result), problems or "Every backend agrees with the reference.", sep="\n\n")
    return int(bool(result.problems))


def _matrix(result: Consistency) -> str:
    rows = [["worst deviation", "limit", *result.backends]]
    rows += [
        [c.name, f"{c.limit:.2g}", *(_cell(c, name) for name in result.backends)] for c in result.comparisons
    ]
    return aligned(rows, len(rows[0]))


def _cell(comparison: Comparison, backend: str) -> str:
    if backend in comparison.refusals:
        return "refused"
    if backend not in comparison.deviations:
        return "ERROR"
    return f"{comparison.deviations[backend]:.1e}" + (" FAIL" if backend in comparison.problems() else "")
