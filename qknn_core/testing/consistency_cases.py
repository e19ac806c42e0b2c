"""What every backend is asked to compute, so that the answers can be compared."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from qknn_core.circuit import GATES, Channel, Circuit, Gate, Operation, Slot, gate
from qknn_core.circuit.arrays import Floats
from qknn_core.errors import InputError, PluginError
from qknn_core.estimators.index import check_comparable
from qknn_core.estimators.neighbors import QKNNClassifier
from qknn_core.estimators.resolution import without_resolution_warnings
from qknn_core.execution import Executor, Noise, RunConfig
from qknn_core.interfaces import Backend, Code, Distance, Encoder, NoiseModel, Plugin, StateSimulator
from qknn_core.numerics.states import reduced_density
from qknn_core.registry import options_of, registry, resolve
from qknn_core.studies.circuits import build_circuit

EXACT = 1e-9

Measure = Callable[[Backend], Floats]


@dataclass(frozen=True)
class Case:
    """Numbers that a backend must get within `limit` of the reference's, or of `expected` where given."""

    name: str
    measures: Sequence[Measure]
    expected: Sequence[Measure] | None = None
    limit: float = EXACT
    noisy: bool = False  # a backend may refuse noise, but not get it wrong


def cases(skipped: dict[str, str]) -> Iterator[Case]:
    """Every case. Plugins that cannot be made without options are noted in `skipped`."""
    rng = np.random.default_rng(0)
    yield Case("gates", _exact([_probed(step) for step in _every_gate()]))
    yield Case("random circuits", _exact([random_circuit(rng, width, 30) for width in (2, 3, 4, 5, 5)]))
    flip = [gate("x", 0), gate("ry", 1, angle=np.pi / 3)]
    ordered = [Circuit(3, flip), Circuit(3, flip, (2, 0, 1)), Circuit(3, flip, (1, 0))]
    yield _known(
        "bit order",
        ordered,
        [{0b100: 0.75, 0b110: 0.25}, {0b010: 0.75, 0b011: 0.25}, {0b01: 0.75, 0b11: 0.25}],
    )
    idle = [Circuit(2), Circuit(4, [gate("x", 2)]), Circuit(4, [gate("x", 1)], (3, 1))]
    yield _known("idle qubits", idle, [{0: 1}, {0b0010: 1}, {0b01: 1}])
    yield _sampled("shots", [*ordered, *idle, random_circuit(rng, 3, 20)])
    coin = Circuit(1, [gate("ry", 0, angle=np.pi / 2), gate("ry", 0, angle=Slot(0))])
    yield _sampled("many shots", [coin], 50_000)

    noisy = []
    for name in registry().names(NoiseModel):
        if models := list(variants(NoiseModel, name, skipped, (0, 0.3, 0.9, 1))):
            circuits = [_probed(*(c.moved([q]) for c in m.channels() for q in (0, 1))) for m in models]
            noisy += circuits[-3:]
            distances = [partial(_distances, 2, noise=model) for model in models]
            yield Case(f"noise {name}", [*_exact(circuits), *distances], noisy=True)
    yield _sampled("noise, with shots", noisy)
    yield Case("noise on an idle qubit", _exact([Circuit(1, _Damping().channels())]), noisy=True)
    yield Case("noise after every gate", [partial(_distances, 1, noise=_Damping("gate"))], noisy=True)
    for name in registry().names(Code):
        for code in variants(Code, name, skipped):
            yield Case(f"code {name}", [partial(protected_outcomes, code)], noisy=True)
    yield from _comparisons(skipped)


def variants(kind: Any, name: str, skipped: dict[str, str], chances: Sequence[float] = ()) -> Iterator[Any]:
    """The plugin with its default options, or with each of `chances` if it takes a probability `p`."""
    try:
        plugin: Any = registry().find(kind, name)
        takes_chance = chances and "p" in options_of(plugin)
        texts = [f"{name}:p={chance}" for chance in chances] if takes_chance else [name]
        plugins: list[Plugin] = [resolve(kind, text) for text in texts]
    except PluginError as error:
        skipped[f"{kind.kind} {name}"] = str(error)
    else:
        yield from plugins


def random_circuit(rng: np.random.Generator, n_qubits: int, length: int) -> Circuit:
    """Gates of every kind, with up to three controls, on a table of three columns."""
    steps = _tilts(n_qubits)
    for name in rng.choice(list(GATES), length).tolist():
        qubits, size = rng.permutation(n_qubits), GATES[name].n_qubits
        angle = Slot(int(rng.integers(3)), rng.normal()) if rng.random() < 0.6 else rng.normal()
        controls = qubits[size : size + rng.choice([0, 0, 0, 1, 1, 2, 3])]
        steps.append(
            gate(name, *qubits[:size], angle=angle if GATES[name].rotation else None, controls=controls)
        )
    return Circuit(n_qubits, steps, rng.permutation(n_qubits)[: rng.integers(2, n_qubits + 1)].tolist())


def protected_outcomes(code: Code, backend: Backend) -> Floats:
    """One qubit's outcomes after noise inside a code, run as a model would run it."""
    protected = Noise([_Damping()], code).prepare(Circuit(1, _tilts(1))).circuit
    turned = Circuit(protected.n_qubits, [*protected.operations, gate("ry", 0, angle=0.8)], [0])
    return Executor(RunConfig(backend)).run(turned, np.empty((1, 0)), None).ravel()


@dataclass
class _Damping(NoiseModel):
    """Decay towards |+i>: complex, not unital, and no SDK has a name for it."""

    placement: str = "encoding"

    def channels(self) -> list[Channel]:
        turn = GATES["rx"].matrix(-np.pi / 2)
        kraus = np.sqrt(np.array([[[1, 0], [0, 0.8]], [[0, 0.2], [0, 0]]]))
        return [Channel.from_kraus("damping", turn @ kraus @ turn.conj().T)]


def _comparisons(skipped: dict[str, str]) -> Iterator[Case]:
    encoders, distances = (
        [plugin for name in registry().names(kind) for plugin in variants(kind, name, skipped)]
        for kind in (Encoder, Distance)
    )
    for encoder in encoders:
        for distance in distances:
            try:
                check_comparable(encoder, distance)
            except InputError:
                continue
            yield Case(f"{encoder.name} + {distance.name}", [partial(_comparison, encoder, distance)])


def _comparison(encoder: Encoder, distance: Distance, backend: Backend) -> Floats:
    """The distances as a model gets them, which may be from states, and the test circuit itself."""
    features = 3 if encoder.circuit(3).n_qubits <= 3 else 2
    test = build_circuit(encoder, features, distance=distance)
    distances = _distances(features, backend, encoder=encoder, distance=distance)
    return np.concatenate([distances, _probabilities(test, backend)])


@without_resolution_warnings()
def _distances(features: int, backend: Backend, **options: Any) -> Floats:
    X = np.random.default_rng(features).random((5, features))
    model = QKNNClassifier(3, search="exhaustive", backend=backend, scaler=None, random_state=0, **options)
    distances, indices = model.fit(X[:3], [0, 1, 0]).kneighbors(X[3:])
    return np.take_along_axis(distances, indices.argsort(axis=1), 1).ravel()


def _every_gate() -> Iterator[Gate]:
    for name, kind in GATES.items():
        for n_controls in range(4):
            qubits = range(kind.n_qubits + n_controls)[::-1]
            angle = Slot(0, 0.7) if kind.rotation else None
            yield gate(name, *qubits[: kind.n_qubits], angle=angle, controls=qubits[kind.n_qubits :])


def _tilts(n_qubits: int) -> list[Operation]:
    return [gate(axis, q, angle=1 + q / 3) for q in range(n_qubits) for axis in ("ry", "rz")]


def _probed(*steps: Operation) -> Circuit:
    """The steps between fixed turns, so that a wrong phase shows in the probabilities."""
    width = 1 + max((qubit for step in steps for qubit in step.qubits), default=0)
    return Circuit(width, [*_tilts(width), *steps, *(gate("ry", q, angle=0.8) for q in range(width))])


def _table(circuit: Circuit) -> Floats:
    return np.random.default_rng(1).uniform(-3, 3, (2, circuit.n_columns))


def _probabilities(circuit: Circuit, backend: Backend) -> Floats:
    result = np.asarray(backend.run(circuit, _table(circuit), None, np.random.default_rng(0)))
    _require_shape(backend, result, (2, 2 ** len(circuit.measured)))
    return result.ravel()


def _frequencies(circuit: Circuit, shots: int, backend: Backend) -> Floats:
    n_bits = len(circuit.measured)
    bits = np.asarray(backend.run(circuit, _table(circuit), shots, np.random.default_rng(0)))
    _require_shape(backend, bits, (2, shots, n_bits))
    outcomes = bits @ 2 ** np.arange(n_bits)[::-1]
    return np.concatenate([np.bincount(row, minlength=2**n_bits) / shots for row in outcomes])


def _require_shape(backend: Backend, result: Floats, shape: tuple[int, ...]) -> None:
    if result.shape != shape:
        raise PluginError(f"{type(backend).__name__}.run returned shape {result.shape}, not {shape}.")


def _densities(circuit: Circuit, backend: Backend) -> Floats:
    """Density matrices, which have no global phase to differ in. Empty if the backend has no states."""
    if not isinstance(backend, StateSimulator):
        return np.empty(0)
    states = backend.simulate(circuit, _table(circuit))
    return reduced_density(states, range(circuit.n_qubits)).astype(complex).ravel().view(float)


def _exact(circuits: Sequence[Circuit]) -> list[Measure]:
    return [partial(measure, circuit) for circuit in circuits for measure in (_probabilities, _densities)]


def _known(name: str, circuits: Sequence[Circuit], outcomes: Sequence[dict[int, float]]) -> Case:
    """A case whose probabilities are written out, so that it tests the reference too."""

    def written(circuit: Circuit, chances: dict[int, float], _: Backend) -> Floats:
        return np.tile([chances.get(outcome, 0.0) for outcome in range(2 ** len(circuit.measured))], 2)

    expected = [
        measure
        for circuit, chances in zip(circuits, outcomes, strict=True)
        for measure in (partial(written, circuit, chances), partial(_densities, circuit))
    ]
    return Case(name, _exact(circuits), expected)


def _stabilized(measure: Measure, shots: int, backend: Backend) -> Floats:
    """Anscombe's transform, after which rare and common outcomes have the same standard error."""
    return np.arcsin(np.sqrt((measure(backend) * shots + 3 / 8) / (shots + 3 / 4)))


def _sampled(name: str, circuits: Sequence[Circuit], shots: int = 10_000) -> Case:
    """A case whose frequencies must lie within five standard errors of the exact probabilities."""
    observed = [partial(_stabilized, partial(_frequencies, circuit, shots), shots) for circuit in circuits]
    exact = [partial(_stabilized, partial(_probabilities, circuit), shots) for circuit in circuits]
    return Case(name, observed, exact, 5 * 0.5 / shots**0.5, any(circuit.noisy for circuit in circuits))
