"""Fixtures that put a stand-in for a cloud service behind a backend's name."""

import multiprocessing
import os
from functools import partial
from typing import Any, NamedTuple

import pytest

from qknn_core.execution.remote import jobs
from support.cloud import Ledger, client

_PRELOADED = ["qiskit_ibm_runtime", "qiskit_aer", "braket.aws", "qknn_core.estimators.neighbors"]


class Cloud(NamedTuple):
    backend: str
    ledger: Ledger
    prepare: Any = dict

    def start(self, **behaviour):
        """Run `client` in a process of its own."""
        process = processes().Process(
            target=client, args=(dict(os.environ), self.prepare, self.backend), kwargs=behaviour
        )
        process.start()
        return process


def processes():
    """Forked from a server that has imported the SDKs, so that each starts at once."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(_PRELOADED)
    return context


@pytest.fixture
def ledger(tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "RETRY_SECONDS", (0, 0, 0))
    monkeypatch.setattr(jobs, "POLL_SECONDS", (0.01, 0.01))
    return Ledger(tmp_path / "service")


@pytest.fixture
def ibm_cloud(ledger, monkeypatch):
    pytest.importorskip("qiskit_ibm_runtime")
    from support.ibm_service import ibm, log_in

    log_in(ledger.folder, monkeypatch.setattr)
    yield Cloud("ibm:device=ibm_east,circuits_per_job=5", ledger, partial(log_in, ledger.folder))
    ibm._connect.cache_clear()


@pytest.fixture
def braket_cloud(ledger, monkeypatch):
    pytest.importorskip("braket")
    from qknn_braket import aws
    from support.braket_service import SETS, serving

    with serving(ledger) as environment:
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        yield Cloud(f"braket_aws:device={SETS},circuits_per_job=5", ledger)
    aws._connect.cache_clear()
