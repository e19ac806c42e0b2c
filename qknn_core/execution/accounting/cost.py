"""The three units that work is paid in, and how amounts of them are written."""

from __future__ import annotations

import re
from dataclasses import dataclass
from numbers import Integral
from typing import Literal

from qknn_core.errors import InputError
from qknn_core.interfaces import Tariff
from qknn_core.messages import counted

Unit = Literal["shots", "seconds", "dollars"]
UNITS: tuple[Unit, ...] = ("shots", "seconds", "dollars")

_NUMBER = r"((?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?|\.\d+)"
_SPELLINGS: dict[str, tuple[Unit, int]] = {
    rf"\$ *{_NUMBER}": ("dollars", 1),
    rf"{_NUMBER} *(?:usd|dollars?)": ("dollars", 1),
    rf"{_NUMBER} *(?:s|secs?|seconds?)": ("seconds", 1),
    rf"{_NUMBER} *(?:mins?|minutes?)": ("seconds", 60),
    rf"{_NUMBER} *(?:h|hours?)": ("seconds", 3600),
}


@dataclass(frozen=True)
class Cost:
    """Shots and jobs, with their device time and price where those are known."""

    shots: int
    jobs: int
    seconds: float | None
    dollars: float | None

    @classmethod
    def of(cls, tariff: Tariff | None, shots: int, jobs: int, seconds: float | None = None) -> Cost:
        """The cost of so many shots in so many jobs. `seconds` takes the place of the tariff's estimate."""
        if tariff and seconds is None:
            seconds = tariff.seconds(shots, jobs)
        return cls(shots, jobs, seconds, tariff.dollars(shots, jobs, seconds) if tariff else None)

    @property
    def unit(self) -> Unit:
        """The known unit that is nearest to the bill."""
        return next(unit for unit in reversed(UNITS) if getattr(self, unit) is not None)

    def amount(self, unit: Unit) -> float:
        """The cost in one unit. Work without a time or a price, such as a simulator's, counts as none."""
        return getattr(self, unit) or 0

    def written(self, units: tuple[Unit, ...] = UNITS) -> str:
        """Such as "900 shots, 2.2 s, $3.58"."""
        return ", ".join(written(self.amount(u), u) for u in units if getattr(self, u) is not None)


def written(amount: float, unit: Unit) -> str:
    """Such as "900 shots", "2.2 s" or "$3.58"."""
    if unit == "shots":
        return counted(int(amount), "shot")
    return f"{amount:,.1f} s" if unit == "seconds" else f"${amount:,.{4 if 0 < amount < 0.1 else 2}f}"


def read_limit(given: object, name: str, least: int = 1) -> tuple[float, Unit]:
    """The amount and unit of a limit as a user gives it. A number of shots must be `least` or more."""
    if isinstance(given, Integral) and not isinstance(given, bool) and int(given) >= least:
        return int(given), "shots"
    for pattern, (unit, scale) in _SPELLINGS.items() if isinstance(given, str) else ():
        if match := re.fullmatch(pattern, str(given).strip().lower()):
            return scale * float(match[1].replace(",", "")), unit
    raise InputError(
        f"{name} must be a {'positive ' if least else ''}whole number of shots, device time such as '90s' or "
        f"'10min', or a price such as '$50' (in a shell, keep the single quotes), got {given!r}."
    )
