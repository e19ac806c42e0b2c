"""The `qknn` command. Each subcommand is a module, imported only when it is asked for."""

from __future__ import annotations

import logging
import os
import sys
import warnings
from collections.abc import Sequence
from functools import cache
from importlib.metadata import version

from cyclopts import App, CycloptsError

from qknn_core.cli.terminal import EscapingFormatter, escaped
from qknn_core.errors import BackendError, QknnError
from qknn_core.loading import load_without_collecting

COMMANDS = {
    "run": "Cross-validate a model beside classical k-NN.",
    "diagnose": "Say whether an encoding can help on a table, and at what cost.",
    "fit": "Train on a table and store the model.",
    "predict": "Label new rows with a stored model.",
    "study": "Run a grid of experiments from a TOML file.",
    "reproduce": "Measure the papers' tables and figures.",
    "plugins": "List the installed plugins and their options.",
    "check": "Check that the installed backends agree.",
    "circuit": "Draw a circuit, or export it as OpenQASM 3.",
    "jobs": "List and cancel remote jobs.",
}


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status: 2 for a user's mistake, 1 for a failure."""
    app = App(
        name="qknn",
        help="Quantum nearest-neighbour learning.",
        version=lambda: version("qknn"),
        result_action="return_value",
    )
    for order, (name, summary) in enumerate(COMMANDS.items()):
        app.command(f"{__name__}.{name}:{name}", name=name, help=summary, sort_key=order)
    notes = logging.StreamHandler()
    notes.setFormatter(EscapingFormatter())
    logging.basicConfig(handlers=[notes])
    logging.captureWarnings(True)
    logging.getLogger("qknn").setLevel(logging.INFO)
    say_once = cache(logging.getLogger("qknn").warning)
    warnings.showwarning = lambda message, *_, **__: say_once(str(message))
    try:
        if arguments is None and sys.argv[1:] and sys.argv[1] in COMMANDS:
            load_without_collecting(f"{__name__}.{sys.argv[1]}")
        return int(app(arguments, exit_on_error=False, print_error=False) or 0)
    except BrokenPipeError:  # the reader, such as `head`, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except MemoryError:
        print("qknn: Out of memory. Use fewer rows or qubits, or a machine with more.", file=sys.stderr)
        return 1
    except (QknnError, CycloptsError, OSError) as error:
        print(f"qknn: {escaped(error)}", file=sys.stderr)
        return 1 if isinstance(error, BackendError) else 2
    except KeyboardInterrupt:
        return 130
