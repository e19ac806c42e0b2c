"""Send circuits to a backend: split into independent parts, batched, checked and counted."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property

import numpy as np

from qknn_core.circuit import Circuit, Part, Slot, gate, independent_parts
from qknn_core.circuit.arrays import Array, Bits, Floats, slices
from qknn_core.circuit.structure import swap_test_by_group
from qknn_core.errors import PluginError
from qknn_core.execution.budget import Account
from qknn_core.execution.noise import Noise
from qknn_core.execution.planning import Rehearsal
from qknn_core.execution.usage import Usage
from qknn_core.interfaces import Backend, Observable
from qknn_core.numerics import outcomes
from qknn_core.numerics.outcomes import Factor

DRAWN = "draws from the exact distribution"

_VALUES_PER_BATCH = 2**23
_CALIBRATION_REPEATS = 8
_SAMPLED_WHOLE = 9


class Runner:
    """The half of `Lab` that runs circuits. With a `Rehearsal` for its account, it only counts them."""

    def __init__(
        self,
        backend: Backend,
        noise: Noise | None = None,
        shots: int | None = None,
        make_rng: Callable[[], np.random.Generator] = np.random.default_rng,
        account: Account | None = None,
    ) -> None:
        self.backend, self.noise, self.shots = backend, noise or Noise(), shots
        self._make_rng = make_rng
        self.account = account or Account()
        self.rehearsal = account if isinstance(account, Rehearsal) else None
        self._calibrations: dict[Circuit, Floats] = {}

    @property
    def dry(self) -> bool:
        return self.rehearsal is not None

    def at_most(self, times: int) -> AbstractContextManager[None]:
        if self.rehearsal is None:
            return nullcontext()
        self.rehearsal.upper_bound = True
        return self.rehearsal.repeated(times)

    @cached_property
    def rng(self) -> np.random.Generator:
        return self._make_rng()

    @property
    def noisy(self) -> bool:
        return bool(self.noise.models or self.noise.code)

    @property
    def confusion(self) -> Floats | None:
        return self.noise.confusion

    def record(
        self, method: str, *, circuits: int = 0, shots: int = 0, oracle_calls: int = 0, jobs: int = 0
    ) -> None:
        self.account.spend(Usage(circuits, shots, jobs, oracle_calls, {method}))

    def run(self, circuit: Circuit, table: Floats, shots: int | None) -> Array:
        n_bits = len(circuit.measured)
        if shots is not None:
            if (sampled := self._sample(circuit, table, shots)) is None:
                return np.broadcast_to(np.uint8(0), (len(table), shots, n_bits))
            return np.concatenate(list(sampled))
        batches = slices(len(table), _VALUES_PER_BATCH >> n_bits)
        self._charge(circuit, batches, None, exact=True)
        if self.dry:
            return np.broadcast_to(0.5**n_bits, (len(table), 2**n_bits))
        return np.concatenate([outcomes.joint(self._factors(circuit, table[batch])) for batch in batches])

    def expect(
        self, circuit: Circuit, table: Floats, observables: Sequence[Observable], shots: int | None
    ) -> Floats:
        one_event = len(observables) == 1 and outcomes.is_event(observables[0])
        if shots is not None and not (
            self.backend.draws_shots and (one_event or _local(circuit, observables))
        ):
            if (sampled := self._sample(circuit, table, shots)) is None:
                return np.zeros((len(table), len(observables)))
            return np.vstack(
                [np.column_stack([outcomes.sample_mean(o, b) for o in observables]) for b in sampled]
            )

        batches, estimates = self._batches(circuit, table, None), []
        self._charge(circuit, batches, shots, exact=True)
        if self.dry:
            return np.zeros((len(table), len(observables)))
        for batch in batches:
            factors = self._factors(circuit, table[batch])
            if shots is not None and not one_event:
                factors = [Factor(bits, self._frequencies(chances, shots)) for bits, chances in factors]
            means = np.column_stack([outcomes.expectation(factors, o) for o in observables])
            estimates.append(self._binomial(means, shots) if shots is not None and one_event else means)
        return np.vstack(estimates)

    def draw(self, probabilities: Floats, shots: int | None, circuits: int | None = None) -> Floats:
        if shots is None:
            return probabilities
        circuits = probabilities.size if circuits is None else circuits
        self.record(DRAWN, circuits=circuits, shots=circuits * shots, jobs=1)
        return probabilities if self.dry else self._binomial(probabilities, shots)

    def prepare(self, encoding: Circuit, table: Floats) -> tuple[Circuit, Floats]:
        preparation = self.noise.prepare(encoding)
        return preparation.circuit, preparation.table(table, self.rng)

    def calibration(self, circuit: Circuit) -> Floats:
        if circuit not in self._calibrations:
            self._calibrations[circuit] = self._calibrate(circuit)
        return self._calibrations[circuit]

    def parts(self, circuit: Circuit, shots: int | None) -> tuple[Part, ...]:
        """The circuits that the backend is given for `circuit`.

        A swap test too wide to be cheap gets an ancilla for each group. The parts then measure more bits
        than `circuit`, and their parity is its outcome.
        """
        circuit = self.noise.after_gates(circuit)
        # Every part is sampled on its own, which costs more than simulating a few more qubits.
        sampled = shots is not None and not circuit.noisy
        if circuit.n_qubits > max(self.backend.pack_qubits(circuit), _SAMPLED_WHOLE * sampled):
            circuit = swap_test_by_group(circuit) or circuit
        return self.backend.parts(circuit, shots)

    def _calibrate(self, circuit: Circuit) -> Floats:
        flips = [gate("rx", qubit, angle=Slot(0)) for qubit in circuit.measured]
        return self._confusions(Circuit(circuit.n_qubits, flips, circuit.measured))

    def _confusions(self, flips: Circuit) -> Floats:
        """Each measured bit's confusion matrix, from a circuit that turns all of them by its one angle."""
        repeats, n_bits = 1 if self.shots is None else _CALIBRATION_REPEATS, len(flips.measured)
        table = np.tile([[0], [np.pi]], (repeats, 1))
        ones = self.expect(flips, table, [{(bit,): (0, 1)} for bit in range(n_bits)], self.shots)
        if self.dry and not ones.any():
            return np.tile(np.eye(2), (n_bits, 1, 1))
        reads_one = ones.reshape(repeats, 2, -1).mean(axis=0).T
        return np.stack([1 - reads_one, reads_one], axis=2)

    def _batches(self, circuit: Circuit, table: Floats, shots: int | None) -> list[slice]:
        widths = [len(part.positions) for part in self.parts(circuit, shots)]
        per_row = sum(2**width for width in widths) if shots is None else shots * max(4, sum(widths) // 4)
        return slices(len(table), _VALUES_PER_BATCH // per_row)

    def _charge(self, circuit: Circuit, batches: Sequence[slice], shots: int | None, exact: bool) -> None:
        """Pay for all the batches before any is run. If `exact`, the backend gives distributions."""
        parts, sizes = self.parts(circuit, None if exact else shots), [b.stop - b.start for b in batches]
        jobs = len(parts) * len(batches)
        if exact:
            steps = [self.backend.rows_per_batch(part.circuit) for part in parts]
            jobs = sum(-(-size // step) for size in sizes for step in steps)
        methods = {self.backend.method(part.circuit, shots) for part in parts}
        self.account.spend(Usage(sum(sizes), sum(sizes) * (shots or 0), jobs, methods=methods))
        if self.rehearsal:
            self.rehearsal.saw(self.backend, circuit)

    def _factors(self, circuit: Circuit, table: Floats) -> list[Factor]:
        parts = self.parts(circuit, None)
        factors = [Factor(part.positions, self._distributions(part, table)) for part in parts]
        if sum(len(part.positions) for part in parts) > len(circuit.measured):
            factors = [outcomes.parity(factors)]
        if self.confusion is not None:
            factors = [
                Factor(bits, outcomes.on_each_bit(p, [self.confusion] * len(bits))) for bits, p in factors
            ]
        return factors

    def _distributions(self, part: Part, table: Floats) -> Floats:
        batches = slices(len(table), self.backend.rows_per_batch(part.circuit))
        return np.concatenate([self._call(part.circuit, table[b, part.columns], None) for b in batches])

    def _sample(self, circuit: Circuit, table: Floats, shots: int) -> Iterator[Bits] | None:
        """The bits of every shot, a batch of rows at a time; None in a dry lab."""
        parts, batches = self.parts(circuit, shots), self._batches(circuit, table, shots)
        self._charge(circuit, batches, shots, exact=False)
        if self.dry:
            return None
        return (
            self._joined(circuit, parts, [self._call(p.circuit, table[b, p.columns], shots) for p in parts])
            for b in batches
        )

    def _joined(self, circuit: Circuit, parts: Sequence[Part], measured: Sequence[Bits]) -> Bits:
        bits = np.empty((*measured[0].shape[:2], sum(len(part.positions) for part in parts)), dtype=np.uint8)
        for part, own in zip(parts, measured, strict=True):
            bits[:, :, part.positions] = own
        if bits.shape[2] > len(circuit.measured):
            bits = np.bitwise_xor.reduce(bits, axis=2, keepdims=True)
        return bits if self.confusion is None else outcomes.misread(bits, self.confusion, self.rng)

    def _call(self, circuit: Circuit, table: Floats, shots: int | None) -> Array:
        result = np.asarray(self.backend.run(circuit, table, shots, self.rng))
        n_bits = len(circuit.measured)
        expected = (len(table), 2**n_bits) if shots is None else (len(table), shots, n_bits)
        if result.shape != expected:
            raise PluginError(
                f"{type(self.backend).__name__}.run returned shape {result.shape}, not {expected}."
            )
        return result

    # Rounding keeps a seed's draws the same when two simulation paths differ in the last digit.
    def _binomial(self, probabilities: Floats, shots: int) -> Floats:
        return self.rng.binomial(shots, probabilities.round(13).clip(0, 1)) / shots

    def _frequencies(self, distributions: Floats, shots: int) -> Floats:
        chances = distributions.round(13).clip(0)
        frequencies: Floats = (
            self.rng.multinomial(shots, chances / chances.sum(axis=1, keepdims=True)) / shots
        )
        return frequencies


def _local(circuit: Circuit, observables: Sequence[Observable]) -> bool:
    """Whether each observable reads one independent part alone, so that counts serve in place of bits."""
    part_of = {bit: part.qubits[0] for part in independent_parts(circuit) for bit in part.positions}
    return all(len({part_of[bit] for key in observable for bit in key}) == 1 for observable in observables)
