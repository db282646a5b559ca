"""The program that a worker process runs. `workers.py` is its parent's side.

The parent writes pickled jobs to the worker's standard input, one at a time. For each, the worker
writes `(Message, content)` pairs to its standard output: any number that report progress, and
then a result or a failure. The worker stops when its input closes, which is both how the parent
asks it to and what happens if the parent dies.
"""

import contextlib
import enum
import functools
import os
import pickle
import queue
import signal
import threading
import time
from typing import Any, BinaryIO

import cloudpickle

from . import compiling, signals
from .errors import JobError

SECONDS_TO_STOP = 3.5  # for a job to save its work, once its worker has been asked to stop
SECONDS_BETWEEN_REPORTS = 0.5


class Message(enum.Enum):
    """The kinds of message that a worker sends, with the content of each."""

    PROGRESS = enum.auto()  # the share of the job that is done
    COMPILING = enum.auto()  # the text that tells the user so
    RESULT = enum.auto()  # what the job returned, pickled
    FAILURE = enum.auto()  # a `JobError`


class _Parent:
    """The worker's two pipes to its parent.

    They start as its standard input and output. Those are then pointed elsewhere, so that a
    user's `input` reads nothing and a user's `print` goes to standard error.
    """

    def __init__(self) -> None:
        stdin, stdout, stderr = 0, 1, 2
        self.input: BinaryIO = os.fdopen(os.dup(stdin), "rb")
        self._output = os.fdopen(os.dup(stdout), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), stdin)
        os.dup2(stderr, stdout)
        self._reported_at = 0.0

    def send(self, kind: Message, content: Any) -> None:
        with contextlib.suppress(OSError):  # the parent has died, and `_read_jobs` will see that
            self._output.write(pickle.dumps((kind, content)))
            self._output.flush()

    def report_progress(self, share: float) -> None:
        if time.monotonic() - self._reported_at > SECONDS_BETWEEN_REPORTS:
            self._reported_at = time.monotonic()
            self.send(Message.PROGRESS, float(share))


def main() -> None:
    """Run jobs until the input closes, and then end the process."""
    parent = _Parent()
    compiling.say = functools.partial(parent.send, Message.COMPILING)
    jobs: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
    with contextlib.suppress(signals.Stopped), signals.stoppable():
        threading.Thread(target=_read_jobs, args=(parent, jobs), daemon=True).start()
        for pickled_job in iter(jobs.get, None):
            _run(pickled_job, parent)
    os._exit(0)  # without waiting for any thread that the user's code has left running


def _read_jobs(parent: _Parent, jobs: queue.SimpleQueue[bytes | None]) -> None:
    """Queue the jobs for the main thread. When the input closes, stop that thread."""
    with contextlib.suppress(EOFError, pickle.UnpicklingError):
        while True:
            jobs.put(pickle.load(parent.input))
    jobs.put(None)
    signals.send_to_main_thread(signal.SIGTERM)  # training saves its checkpoint on this signal
    time.sleep(SECONDS_TO_STOP)
    os._exit(1)


def _run(pickled_job: bytes, parent: _Parent) -> None:
    """Run one job, and tell the parent how it ended."""
    try:
        job = pickle.loads(pickled_job)
        result = job.run(parent.report_progress)
        parent.send(Message.RESULT, cloudpickle.dumps(result))
    except Exception as error:
        parent.send(Message.FAILURE, JobError.of(error))
