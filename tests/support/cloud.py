"""What the stand-ins for IBM and Braket share: jobs kept in a folder, which outlive a killed client."""

import json
import os
import signal
import uuid
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np

from qknn_core import QKNNClassifier
from qknn_core.execution.remote import jobs
from qknn_core.interfaces import Backend
from qknn_core.registry import resolve


class Ledger:
    """Every job that the service accepted, numbered from 0. Nothing is ever merged or deduplicated."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.folder.mkdir(exist_ok=True)

    def accept(self, job):
        draft = self.folder / f"draft-{uuid.uuid4()}"
        draft.write_text(json.dumps(job))
        numbers = count()
        while True:
            with suppress(FileExistsError):
                os.link(draft, self.folder / f"job-{(number := next(numbers)):05}")
                return number

    @property
    def jobs(self):
        return [json.loads(path.read_text()) for path in sorted(self.folder.glob("job-*"))]

    def job(self, number):
        return json.loads((self.folder / f"job-{number:05}").read_text())

    def set_state(self, number, state):
        """`state` is queued, done, failed, cancelled or gone; a job is done unless told otherwise."""
        (self.folder / f"state-{number}").write_text(state)

    def state(self, number):
        path = self.folder / f"state-{number}"
        return path.read_text() if path.exists() else "done"

    def hold(self, setting, value="yes"):
        """Make something last, such as "offline", until it is set to ""."""
        (self.folder / f"setting-{setting}").write_text(str(value))

    def holds(self, setting):
        path = self.folder / f"setting-{setting}"
        return path.read_text() if path.exists() else ""

    def arm(self, fault, times=1):
        for turn in range(times):
            (self.folder / f"{fault}-{turn}").touch()

    def strikes(self, fault):
        """Whether an armed fault, such as "throttle", happens now."""
        path = next(self.folder.glob(f"{fault}-*"), None)
        return path is not None and path.unlink() is None


# Bits compared bit by bit give one certain answer, so any result in the wrong place shows.
TRAIN = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], dtype=float)
QUERIES = TRAIN[[3, 0, 2]]
DISTANCES = np.abs(QUERIES[:, None] - TRAIN).sum(axis=2)


def certain_model(backend, **settings):
    settings = {"shots": 100, "budget": 10**5, **settings}
    model = QKNNClassifier(4, encoder="basis:bits=1", distance="hamming", backend=backend, **settings)
    return model.fit(TRAIN, [0, 0, 1, 1])


def all_distances(model):
    distances, indices = model.kneighbors(QUERIES)
    return np.take_along_axis(distances, np.argsort(indices, axis=1), 1)


def client(environment, prepare, backend, killed=None, together=None):
    """A user's process. It dies without warning at the point `killed`, on its second job."""
    os.environ.update(environment)
    prepare()
    jobs.POLL_SECONDS = (0.01, 0.01)
    queue, calls = type(resolve(Backend, backend).queue), count()
    name = "status" if killed == "while polling" else "submit"
    request = getattr(queue, name)

    def fatal(*arguments):
        if next(calls) == 1:
            if killed == "before its id is recorded":
                request(*arguments)
            os.kill(os.getpid(), signal.SIGKILL)
        return request(*arguments)

    if killed:
        setattr(queue, name, fatal)
    model = certain_model(backend)
    if together:
        model.plan(QUERIES)
        together.wait(120)
    np.testing.assert_array_equal(all_distances(model), DISTANCES)
