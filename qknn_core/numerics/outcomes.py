"""Arithmetic on measurement outcomes: readout error, parity and observables."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, cast

import numpy as np
from numpy.typing import ArrayLike

from qknn_core.circuit.arrays import Array, Floats
from qknn_core.errors import InputError
from qknn_core.numerics.bits import outcome_bits

Observable = Mapping[tuple[int, ...], ArrayLike]
"""A product of functions of the measured bits.

A key lists positions in `Circuit.measured`, and its value is that factor for each of their outcomes:
`{(0,): (1, -1)}` is Z on the first bit. The bits of one factor must be joined by gates.
"""

_WIDEST_DISTRIBUTION = 26


class Tolerant(dict[tuple[int, ...], ArrayLike]):
    """An observable whose factors are events, and which is 1 where at most `misses` of them fail."""

    def __init__(self, events: Observable, misses: int) -> None:
        super().__init__(events)
        self.misses = misses


class Factor(NamedTuple):
    """The distribution of some measured bits that are independent of the rest."""

    positions: tuple[int, ...]
    probabilities: Floats


class Outcomes(ABC):
    """What was measured of some rows."""

    @abstractmethod
    def means(self, observables: Sequence[Observable]) -> Floats:
        """Each observable's mean for each row, shape (rows, observables)."""

    def raw(self) -> Array:
        """Probabilities or bits, as `Backend.run` returns them."""
        raise NotImplementedError(f"{type(self).__name__} holds means alone.")

    def misread(self, confusion: Floats, rng: np.random.Generator) -> Outcomes:
        """These outcomes after readout error on every bit."""
        raise NotImplementedError(f"{type(self).__name__} holds means alone.")


@dataclass
class Distributions(Outcomes):
    """Exact outcomes, as a product of independent factors."""

    factors: list[Factor]

    def means(self, observables: Sequence[Observable]) -> Floats:
        return np.column_stack([_expectation(self.factors, observable) for observable in observables])

    def raw(self) -> Floats:
        return _joint(self.factors)

    def misread(self, confusion: Floats, rng: np.random.Generator) -> Distributions:
        return Distributions([Factor(b, on_each_bit(p, [confusion] * len(b))) for b, p in self.factors])


@dataclass
class Shots(Outcomes):
    """Sampled outcomes, shape (rows, shots, bits).

    Once readout error is undone the bits are floats, each with the true bit as its mean.
    """

    bits: Array

    def means(self, observables: Sequence[Observable]) -> Floats:
        return np.column_stack([_sample_mean(observable, self.bits) for observable in observables])

    def raw(self) -> Array:
        return self.bits

    def misread(self, confusion: Floats, rng: np.random.Generator) -> Shots:
        chances = np.where(self.bits, confusion[1, 0], confusion[0, 1])
        return Shots(self.bits ^ (rng.random(self.bits.shape, dtype=np.float32) < chances))


def side_by_side(parts: Sequence[tuple[tuple[int, ...], Outcomes]], n_bits: int) -> Outcomes:
    """Join independent parts, each with its bits' positions. More than `n_bits` stand for their parity."""
    width = sum(len(positions) for positions, _ in parts)
    if isinstance(first := parts[0][1], Shots):
        bits = np.empty((*first.bits.shape[:2], width), dtype=first.bits.dtype)
        for positions, part in parts:
            bits[:, :, positions] = part.raw()
        return Shots(_exclusive_or(bits) if width > n_bits else bits)
    factors = [
        Factor(tuple(positions[bit] for bit in own), probabilities)
        for positions, part in parts
        for own, probabilities in cast(Distributions, part).factors
    ]
    return Distributions([_parity(factors)] if width > n_bits else factors)


def on_each_bit(values: Array, matrices: Sequence[Array]) -> Floats:
    """Multiply a distribution, or a function of outcomes, by one 2 x 2 matrix for each bit."""
    tensor = values.reshape(-1, *(2,) * len(matrices))
    for matrix in matrices:
        tensor = np.tensordot(tensor, matrix, (1, 0))
    return tensor.reshape(values.shape)


def _exclusive_or(bits: Array) -> Array:
    if bits.dtype.kind == "f":
        return np.asarray((1 - np.prod(1 - 2 * bits, axis=2, keepdims=True)) / 2)
    return np.asarray(np.bitwise_xor.reduce(bits, axis=2, keepdims=True))


def _parity(factors: Sequence[Factor]) -> Factor:
    """The distribution of the exclusive-or of all bits."""
    mean = _expectation(factors, {(bit,): (1, -1) for factor in factors for bit in factor.positions})
    return Factor((0,), np.column_stack([1 + mean, 1 - mean]).clip(0) / 2)


def _joint(factors: Sequence[Factor]) -> Floats:
    """The distribution of all bits together."""
    positions = [bit for factor in factors for bit in factor.positions]
    if len(positions) > _WIDEST_DISTRIBUTION:
        raise InputError(
            f"The exact distribution of {len(positions)} bits is too large; at most {_WIDEST_DISTRIBUTION} "
            "fit. Measure fewer qubits, or use shots."
        )
    product = factors[0].probabilities
    for factor in factors[1:]:
        product = (product[:, :, None] * factor.probabilities[:, None, :]).reshape(len(product), -1)
    tensor = product.reshape(len(product), *(2,) * len(positions))
    return tensor.transpose(0, *(1 + np.argsort(positions))).reshape(product.shape)


def _involved(factors: Sequence[Factor], observable: Observable) -> list[Factor]:
    bits = {bit for key in observable for bit in key}
    return [factor for factor in factors if not bits.isdisjoint(factor.positions)]


def _expectation(factors: Sequence[Factor], observable: Observable) -> Floats:
    # The chance of each number of misses. Without tolerance there is one entry, which is the mean.
    misses = observable.misses if isinstance(observable, Tolerant) else 0
    total = _no_misses(misses, (len(factors[0].probabilities),))
    for positions, probabilities in _involved(factors, observable):
        place = {bit: index for index, bit in enumerate(positions)}
        local = {tuple(place[bit] for bit in key): f for key, f in observable.items() if key[0] in place}
        outcomes = outcome_bits(np.arange(2 ** len(place)), len(place))
        own = np.array([probabilities @ values for values in _by_misses(local, outcomes, misses)])
        total = np.array([(total[: n + 1] * own[n::-1]).sum(axis=0) for n in range(misses + 1)])
    mean: Floats = total.sum(axis=0)
    return mean


def values_of(observable: Observable, bits: Array) -> Floats:
    """The observable's value on each outcome, whose bits lie along the last axis."""
    misses = observable.misses if isinstance(observable, Tolerant) else 0
    values: Floats = _by_misses(observable, bits, misses).sum(axis=0)
    return values


def _no_misses(misses: int, shape: tuple[int, ...]) -> Floats:
    chances = np.zeros((misses + 1, *shape))
    chances[0] = 1
    return chances


def _by_misses(observable: Observable, bits: Array, misses: int) -> Floats:
    """The product of the factors, and then, for up to so many `misses`, whether exactly that many fail."""
    values = _no_misses(misses, bits.shape[:-1])
    for key, function in observable.items():
        factor = _factor(np.reshape(function, (2,) * len(key)), [bits[..., bit] for bit in key])
        missed = values[:-1] * (1 - factor) if misses else 0
        values *= factor
        values[1:] += missed
    return values


def _factor(table: Array, bits: Sequence[Array]) -> Array:
    """A function of some bits. It is linear in each, which carries it over to corrected bits."""
    if not bits or bits[0].dtype.kind != "f":
        return np.asarray(table[tuple(bits)])
    return np.asarray((1 - bits[0]) * _factor(table[0], bits[1:]) + bits[0] * _factor(table[1], bits[1:]))


def _sample_mean(observable: Observable, bits: Array) -> Floats:
    """The observable's mean over the shots of each row."""
    (key, function), *others = observable.items()
    if others or len(key) > 1 or bits.dtype.kind == "f" or isinstance(observable, Tolerant):
        means: Floats = values_of(observable, bits).mean(axis=1)
    else:
        at_zero, at_one = np.ravel(function)
        means = at_zero + (at_one - at_zero) * (
            bits[:, :, key[0]].sum(axis=1, dtype=np.uint32) / bits.shape[1]
        )
    return means


def is_event(observables: Sequence[Observable]) -> bool:
    """Whether there is one observable, only ever 0 or 1, so that its mean fixes its distribution."""
    first, *others = observables
    return not others and all(set(np.ravel(function).tolist()) <= {0, 1} for function in first.values())
