"""One template over a table, cut into jobs; and what the journal holds of them."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from qknn_core.circuit import Circuit
from qknn_core.circuit.arrays import Array, Bits, Floats, Indices, slices
from qknn_core.execution.accounting.cost import Cost
from qknn_core.execution.accounting.usage import Usage
from qknn_core.execution.remote.journal import Entry, Journal
from qknn_core.execution.request import Result
from qknn_core.interfaces import JobFailedError, Tariff
from qknn_core.numerics.outcomes import Shots


@dataclass(frozen=True, eq=False)
class Batch:
    """Cut into jobs of `per_job` rows. `key` names it in the journal."""

    circuit: Circuit
    table: Floats
    shots: int
    per_job: int
    tariff: Tariff | None
    min_shots: int
    key: str = ""

    @property
    def cuts(self) -> list[slice]:
        """The rows of each job."""
        return slices(len(self.table), self.per_job)

    def usage(self, rows: int) -> Usage:
        """What so many of its rows cost."""
        return Usage(rows, **vars(Cost.of(self.tariff, rows * self.shots, -(-rows // self.per_job))))

    def packed(self, bits: Array, rows: int, source: str) -> Bits:
        """Eight shots to a byte, once it is certain that these bits answer this many rows."""
        if bits.shape != (expected := (rows, self.shots, len(self.circuit.measured))):
            raise JobFailedError(
                f"{source} returned (circuits, shots, bits) of {bits.shape}, not {expected}."
            )
        return np.packbits(bits.astype(np.uint8, copy=False), axis=1)

    def result(self, packed: Bits) -> Result:
        """The result that the packed bits of every row stand for."""
        return lambda rows: Shots(np.unpackbits(packed[rows], 1, self.shots))

    def jobs(self, journal: Journal) -> Iterator[Job]:
        """Its jobs, and those that make up for shots which the finished ones lack."""
        for job in self._own_jobs(journal):
            yield job
            for _, rest in job.remainders():
                yield from rest.jobs(journal)

    def stored(self, journal: Journal) -> Bits | None:
        """The packed bits of every row, or None while any are missing."""
        found = []
        for job in self._own_jobs(journal):
            if (packed := job.stored(journal)) is None:
                return None
            found.append(packed)
        return np.concatenate(found)

    def _own_jobs(self, journal: Journal) -> Iterator[Job]:
        paid = journal.paid_for(self.key, len(self.circuit.measured))
        return (Job(self, place, self.table[cut], paid.get(place)) for place, cut in enumerate(self.cuts))


@dataclass(frozen=True, eq=False)
class Job:
    """Some rows of a batch. `entry` is None until they are paid for."""

    batch: Batch
    place: int
    table: Floats
    entry: Entry | None

    @property
    def usage(self) -> Usage:
        """Its estimated cost."""
        return self.batch.usage(len(self.table))

    def remainders(self) -> Iterator[tuple[Indices, Batch]]:
        """The rows that came back short, with a batch for the shots that they lack."""
        if self.entry is None or not self.entry.missing:
            return
        batch, missing = self.batch, np.array(self.entry.missing)
        # Apart, so that one failed circuit does not set the shots for those that lost only a few.
        for kind, rows in {"most": 2 * missing > batch.shots, "few": 2 * missing <= batch.shots}.items():
            if len(short := np.flatnonzero(rows & (missing > 0))):
                shots, key = max(batch.min_shots, int(missing[short].max())), f"{self.entry.token} {kind}"
                yield short, replace(batch, table=self.table[short], shots=shots, key=key)

    def stored(self, journal: Journal) -> Bits | None:
        """Its packed bits, or None while any are missing."""
        if self.entry is None or self.entry.state != "done":
            return None
        shots, shape = self.batch.shots, (len(self.table), -1, len(self.batch.circuit.measured))
        packed = np.frombuffer(journal.result(self.entry.token), np.uint8).reshape(shape)
        for rows, rest in self.remainders():
            if (more := rest.stored(journal)) is None:
                return None
            bits = np.unpackbits(packed, 1, shots)
            for row, extra in zip(rows, np.unpackbits(more, 1), strict=True):
                bits[row, -self.entry.missing[row] :] = extra[: self.entry.missing[row]]
            packed = np.packbits(bits, axis=1)
        return packed
