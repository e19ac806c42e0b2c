"""Send joblib's work to a Ray cluster."""

from __future__ import annotations

import logging
import os
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from joblib import ParallelBackendBase, parallel_config
from joblib.externals.loky.process_executor import TerminatedWorkerError

from qknn_core.errors import InputError
from qknn_core.interfaces.plugin import import_extra


@contextmanager
def cluster(address: str) -> Iterator[None]:
    """Inside the block, `n_jobs` spreads a study's cells and a model's queries over a running Ray cluster.

    `address` is the head node's "host:port", or "auto". Every node needs qknn and the same plugins.
    """
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    ray = import_extra("ray", "ray")
    if not address.strip():
        raise InputError("The cluster's address is empty. Give the head node's host:port, or 'auto'.")
    connects = not ray.is_initialized()
    try:
        if connects:
            _knock(address)
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (OSError, ValueError, RuntimeError) as error:
        raise InputError(
            f"No Ray cluster answers at {address!r} ({error}). Start one with `ray start --head`, "
            "and give the address that it prints."
        ) from error
    try:
        with parallel_config(backend=RayTasks()):
            yield
    finally:
        if connects:
            ray.shutdown()


def _knock(address: str) -> None:
    """Ray waits many minutes for an address where nothing listens."""
    place = urlsplit(address if "://" in address else f"//{address}")
    if place.port:
        socket.create_connection((place.hostname, place.port), timeout=10).close()


class RayTasks(ParallelBackendBase):  # type: ignore[misc]
    """Runs each call as a Ray task, which Ray runs again if its worker dies.

    Ray's own joblib backend uses a pool of actors, which loses that work and cannot yield results early.
    """

    supports_retrieve_callback = True

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._running: set[Any] = set()

    def effective_n_jobs(self, n_jobs: int | None) -> int:
        import ray

        if n_jobs is None or n_jobs > 0:
            return n_jobs or 1
        # joblib keeps a single job in this process, so even a cluster of one CPU counts as two.
        return max(2, int(ray.cluster_resources().get("CPU", 0)) + 1 + n_jobs)

    def submit(self, func: Callable[[], Any], callback: Any = None) -> Future[Any]:
        import ray

        task = ray.remote(_call).remote(func)
        self._running.add(task)
        future: Future[Any] = task.future()
        future.add_done_callback(lambda _: self._running.discard(task))
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, out: Future[Any]) -> Any:
        from ray import exceptions

        try:
            return out.result()
        except exceptions.RayTaskError as error:
            raise error.cause from error
        except (
            exceptions.WorkerCrashedError,
            exceptions.OutOfMemoryError,
            exceptions.NodeDiedError,
        ) as error:
            raise TerminatedWorkerError(str(error)) from error

    def abort_everything(self, ensure_ready: bool = True) -> None:
        import ray

        for task in list(self._running):
            ray.cancel(task)


def _call(work: Callable[[], Any]) -> Any:
    return work()
