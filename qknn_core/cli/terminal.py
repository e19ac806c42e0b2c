"""Keep control characters in labels, column names and file names from acting on the terminal."""

import io
import logging
from typing import TextIO

from qknn_core.messages import printable


def escaped(text: object) -> str:
    """`text` with every control character but the line break written out."""
    return "\n".join(map(printable, str(text).split("\n")))


class EscapingFormatter(logging.Formatter):
    """Formats notes and warnings."""

    def format(self, record: logging.LogRecord) -> str:
        return escaped(super().format(record).rstrip("\n"))


class EscapingWriter(io.StringIO):
    """Passes text on to a terminal."""

    def __init__(self, terminal: TextIO) -> None:
        self._terminal = terminal

    def write(self, text: str) -> int:
        return self._terminal.write(escaped(text))
