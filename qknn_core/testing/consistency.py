"""Compare backends with plain gate-by-gate simulation."""

from __future__ import annotations

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from qknn_core.circuit.arrays import Floats
from qknn_core.errors import InputError, MissingDependencyError, PluginError
from qknn_core.interfaces import Backend
from qknn_core.registry import describe, is_installed, registry, resolve
from qknn_core.testing.consistency_cases import Case, cases

REFERENCE = "native:reference=true"


@dataclass
class Comparison:
    """One case on every backend. A backend has a worst deviation, or an error, or refused the noise."""

    name: str
    limit: float
    deviations: dict[str, float] = field(default_factory=dict)
    errors: dict[str, str] = field(default_factory=dict)
    refusals: dict[str, str] = field(default_factory=dict)

    def problems(self) -> dict[str, str]:
        return self.errors | {
            backend: f"off by {deviation:.2g}, where {self.limit:.2g} is allowed"
            for backend, deviation in self.deviations.items()
            if deviation > self.limit
        }


@dataclass
class Consistency:
    backends: list[str]
    comparisons: list[Comparison]
    skipped: dict[str, str]

    @property
    def problems(self) -> list[str]:
        """One line for each disagreement; empty if all agree."""
        return [
            f"{backend}, {c.name}: {what}" for c in self.comparisons for backend, what in c.problems().items()
        ]


def check_backends(backends: Sequence[str | Backend] | None = None) -> Consistency:
    """Run every case on the given simulators, or on all that are installed. Devices are never run."""
    skipped: dict[str, str] = {}
    chosen = _installed(skipped) if not backends else [local_simulator(backend) for backend in backends]
    names = [describe(backend) for backend in chosen]
    names = [f"{name} #{place + 1}" if names.count(name) > 1 else name for place, name in enumerate(names)]
    reference = resolve(Backend, REFERENCE)
    work: list[tuple[Case, list[Floats] | None, Comparison]] = []
    for case in cases(skipped):
        comparison = Comparison(case.name, case.limit)
        try:
            expected = [measure(reference) for measure in case.expected or case.measures]
        except InputError as error:  # such as an encoder that wants another number of features
            skipped[case.name] = str(error)
        except Exception as error:  # a broken plugin must not hide the other results
            comparison.errors["reference"] = f"{type(error).__name__}: {error}"
            work.append((case, None, comparison))
        else:
            work.append((case, expected, comparison))
    for name, backend in zip(names, chosen, strict=True):
        logging.getLogger("qknn").info("Checking %s", name)
        for case, answers, comparison in work:
            if answers is not None:
                _compare(case, answers, backend, name, comparison)
    return Consistency(names, [comparison for *_, comparison in work], skipped)


def local_simulator(given: str | Backend) -> Backend:
    """The backend, unless it drives a device. A remote one is refused before it can connect."""
    plugin = registry().find(Backend, given.partition(":")[0].strip()) if isinstance(given, str) else given
    if getattr(plugin, "remote", False) or (backend := resolve(Backend, given)).limits:
        raise InputError(
            "Checks need a simulator with exact results, and never run a device; got "
            f"{given if isinstance(given, str) else type(given).__name__}."
        )
    return backend


def _installed(skipped: dict[str, str]) -> list[Backend]:
    found = []
    for plugin, _ in registry().entries(Backend):
        if plugin.remote:
            skipped[plugin.name] = "it runs devices"
        elif not is_installed(plugin):
            skipped[plugin.name] = "its SDK is not installed"
        else:
            try:
                found.append(local_simulator(plugin.name))
            except (InputError, MissingDependencyError) as error:
                skipped[plugin.name] = str(error)
    return sorted(found, key=lambda backend: backend.name != "native")


def _compare(case: Case, expected: list[Floats], backend: Backend, name: str, comparison: Comparison) -> None:
    worst = 0.0
    try:
        for measure, answer in zip(case.measures, expected, strict=True):
            if (observed := measure(backend)).size:
                if not np.isfinite(observed).all():
                    raise PluginError("It returned NaN or infinity.")
                worst = max(worst, float(np.abs(observed - answer).max()))
    except Exception as error:  # a broken backend must not hide the others' results
        if (
            case.noisy
            and isinstance(error, InputError)
            and not isinstance(error, PluginError)
            and worst <= case.limit
        ):
            comparison.refusals[name] = str(error)
        else:
            comparison.errors[name] = f"{type(error).__name__}: {error}"
    else:
        comparison.deviations[name] = worst
