"""Progress as plain lines, which read the same in a terminal and in a log."""

from __future__ import annotations

import logging
import sys
import time

from qknn_core.messages import counted

_QUIET_SECONDS = 5.0
_UNITS = (("day", 86_400), ("hour", 3600), ("minute", 60), ("second", 1))


class Progress:
    """Says how far the work is, ever more rarely as it goes on. Quick work stays silent."""

    _last_spoken = 0.0

    def __init__(self, what: str, total: int) -> None:
        self._what, self._total, self._done, self._start = what, total, 0, time.monotonic()

    def advance(self, count: int = 1) -> None:
        """Note that `count` more are done. The line goes to the log if that is on, or else to a terminal."""
        self._done += count
        now = time.monotonic()
        quiet = max(_QUIET_SECONDS, (now - self._start) / 10)
        if now - max(self._start, Progress._last_spoken) < quiet or self._done >= self._total:
            return
        Progress._last_spoken, log = now, logging.getLogger("qknn")
        line = f"{self._done:,} of {self._total:,} {self._what} done in {duration(now - self._start)}"
        if log.isEnabledFor(logging.INFO):
            log.info("%s", line)
        elif sys.stderr and sys.stderr.isatty():
            print(line, file=sys.stderr)


def duration(seconds: float) -> str:
    """A length of time, in the largest unit that it holds two of."""
    unit, size = next((unit for unit in _UNITS if seconds >= 2 * unit[1]), _UNITS[-1])
    return counted(round(seconds / size), unit)
