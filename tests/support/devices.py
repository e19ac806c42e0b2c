"""Small devices for tests, which keep every job that they are sent."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from qknn_core.interfaces import Backend, DeviceLimits, JobQueue, JobStatus
from qknn_core.interfaces.device import ShortResult
from qknn_native import NativeBackend


@dataclass(eq=False)
class ToyDevice(Backend):
    name = "toy"
    spec: Any = field(default_factory=lambda: DeviceLimits("toy", 5, billable=False))
    sent: list = field(default_factory=list)
    prices: Any = None

    def tariff(self, circuit):
        return self.prices

    @property
    def limits(self):
        return self.spec

    @property
    def billed(self):
        """Circuits, shots and jobs."""
        return sum(len(t) for _, t, _ in self.sent), sum(len(t) * n for _, t, n in self.sent), len(self.sent)

    def run(self, circuit, table, shots, rng):
        assert circuit.n_qubits <= self.spec.qubits and not circuit.noisy
        assert 1 <= len(table) <= self.spec.circuits_per_job
        assert self.spec.min_shots <= shots <= self.spec.max_shots
        assert len(table) * shots <= self.spec.shots_per_job
        self.sent.append((circuit, table, shots))
        return NativeBackend().run(circuit, table, shots, rng)


@dataclass(eq=False)
class QueuedDevice(ToyDevice):
    """Like hardware, it takes no seed: each job has shots of its own."""

    journal: bool = True
    results: dict = field(default_factory=dict)
    interrupt_at: int | None = None
    lost_shots: dict | None = None  # by circuit, in the next result

    @property
    def queue(self):
        return _Queue("toy", self.journal, 60, self)


@dataclass
class _Queue(JobQueue):
    device: QueuedDevice

    def submit(self, circuit, table, shots, token):
        self.device.results[token] = self.device.run(
            circuit, table, shots, np.random.default_rng(len(self.device.sent))
        )
        return token

    def find(self, token, since):
        return token if token in self.device.results else None

    def status(self, job_id):
        if list(self.device.results).index(job_id) == self.device.interrupt_at:
            self.device.interrupt_at = None
            raise KeyboardInterrupt
        return JobStatus("done")

    def fetch(self, job_id, circuit, shots):
        bits, lost = self.device.results[job_id], self.device.lost_shots
        self.device.lost_shots = None
        if lost is None:
            return bits
        return ShortResult(
            [row[lost.get(place, 0) :] for place, row in enumerate(bits)], "a cable came loose"
        )

    def cancel(self, job_id):
        raise AssertionError("its jobs are done at once")


def toy(kind=ToyDevice, prices=None, **limits):
    device = kind(prices=prices)
    device.spec = replace(device.spec, **limits)
    return device


def counts(spent):
    return spent.circuits, spent.shots, spent.jobs


def rows(count, features=2, seed=0):
    """Rows in [0, 1], and two classes."""
    X = np.random.default_rng(seed).random((count, features))
    return X, (X[:, 0] > np.median(X[:, 0])).astype(int)
