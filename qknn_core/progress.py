"""Progress as plain lines, which read the same in a terminal and in a log."""

from __future__ import annotations

import logging
import time

_QUIET_SECONDS = 5.0


class Progress:
    """Says how far the work is, at most once every few seconds, so quick work stays silent."""

    _last_spoken = 0.0

    def __init__(self, what: str, total: int) -> None:
        self._what, self._total, self._done, self._start = what, total, 0, time.monotonic()

    def advance(self) -> None:
        self._done += 1
        now = time.monotonic()
        if now - max(self._start, Progress._last_spoken) >= _QUIET_SECONDS and self._done < self._total:
            Progress._last_spoken = now
            logging.getLogger("qknn").info(
                "%d of %d %s done in %.0f s", self._done, self._total, self._what, now - self._start
            )
