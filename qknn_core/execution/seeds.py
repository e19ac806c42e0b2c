"""From `random_state` to random streams."""

from __future__ import annotations

import hashlib
import threading
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import partial
from itertools import count

import numpy as np
from sklearn.utils import check_random_state

from qknn_core.circuit.arrays import Array

RandomState = int | np.random.RandomState | np.random.Generator | None

_LOCK = threading.Lock()
_CLAIMED: set[str] = set()
_CLAIMED_IN_BLOCK: ContextVar[list[str] | None] = ContextVar("claimed_in_block", default=None)
_VIEW: ContextVar[str] = ContextVar("view", default="")


def draw_seed(random_state: RandomState) -> int | None:
    """The integer that a fitted model keeps, or None for fresh randomness on every call."""
    if random_state is None:
        return None
    if isinstance(random_state, np.random.Generator):
        return int(random_state.integers(2**63))
    if isinstance(random_state, int | np.integer) and random_state >= 0:
        return int(random_state)
    return int(check_random_state(random_state).randint(2**63, dtype=np.int64))


def call_stream(
    seed: int | None, purpose: str, rows: Array, place: str | None
) -> tuple[str, Callable[[], np.random.Generator]]:
    """A call's name in the journal, and the function that makes its source of randomness.

    `place` names the journal and the device, and is None where nothing is journalled.
    """
    if place is None:
        return "", partial(_stream, seed, purpose, rows)
    # A rerun must make the same random choices to ask for the same jobs, seeded or not.
    name = _name_call(seed, purpose, rows, place)
    return name, partial(_named_stream, name) if seed is None else partial(_stream, seed, purpose, rows)


def _stream(seed: int | None, purpose: str, rows: Array) -> np.random.Generator:
    """The same call on the same rows repeats its draws; other rows or another purpose get their own."""
    if seed is None:
        return np.random.default_rng()
    return np.random.default_rng(
        [seed, zlib.crc32(purpose.encode()), zlib.crc32(np.ascontiguousarray(rows).data)]
    )


def _name_call(seed: int | None, purpose: str, rows: Array, place: str) -> str:
    """A name for a call to a remote device, the same each time that a program is run.

    Without a seed, each repeat of it in this process at this `place` gets a name, and so samples, of its own.
    """
    numbers = np.ascontiguousarray(rows, dtype="<c16" if np.iscomplexobj(rows) else "<f8")
    call = f"{purpose} {hashlib.sha256(numbers.tobytes()).hexdigest()}"
    if seed is not None:
        return f"{call} seed {seed}"
    place += _VIEW.get()
    with _LOCK:
        repeat = next(n for n in count() if f"{place} {call} {n}" not in _CLAIMED)
        _CLAIMED.add(claim := f"{place} {call} {repeat}")
    if (block := _CLAIMED_IN_BLOCK.get()) is not None:
        block.append(claim)
    return f"{call} repeat {repeat}"


def _named_stream(name: str) -> np.random.Generator:
    return np.random.default_rng(int.from_bytes(hashlib.sha256(name.encode()).digest()))


@contextmanager
def another_view(name: str) -> Iterator[None]:
    """Count the block's repeats apart, so that its nth call shares the jobs of another view's nth."""
    token = _VIEW.set(_VIEW.get() or name)  # one may be written in terms of another
    try:
        yield
    finally:
        _VIEW.reset(token)


@contextmanager
def repeats_claimed(keep: bool = True) -> Iterator[None]:
    """Free the block's names if it fails, so that trying again carries on with the same jobs."""
    outer, claimed = _CLAIMED_IN_BLOCK.get(), list[str]()
    token, kept = _CLAIMED_IN_BLOCK.set(claimed), False
    try:
        yield
        kept = keep
    finally:
        _CLAIMED_IN_BLOCK.reset(token)
        if not kept:
            _CLAIMED.difference_update(claimed)
        elif outer is not None:
            outer += claimed
