"""The worker processes that measure a study's cells, and then save its figures."""

import os
import threading
import time

from joblib import Parallel

from qknn_core.loading import load_without_collecting


def workers(n_jobs: int | None) -> Parallel:
    """They give each result as it ends, and stay warm for the next call with as many jobs."""
    return Parallel(
        n_jobs, return_as="generator_unordered", batch_size=1, initializer=_start, initargs=(os.getpid(),)
    )


def _start(parent: int) -> None:
    """End this worker when the study's process is gone. A killed process cannot stop its workers itself."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    load_without_collecting("qknn_core.estimators.neighbors")
