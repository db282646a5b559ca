"""Running jobs in local processes.

They are not multiprocessing's, which would run the user's script again, could not take what a
notebook has defined, and on Windows could not be asked to stop.
"""

import contextlib
import os
import pickle
import queue
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterable, Sequence
from typing import Any

import cloudpickle

from . import signals
from .errors import InputError, UsersCodeError, users_traceback, whole_number
from .stand_ins import stand_ins, standing_in

MAX_WORKERS = 256
SECONDS_TO_STOP = 3.5
SLOT = "LINGERSTONE_SLOT"  # in a worker's environment: its number on its machine
OnProgress = Callable[[float], None]  # takes the share of the work that is done
# Yields a job's index, with its result or the exception that ended it.
Outcomes = Generator[tuple[int, Any], None, None]


def why_failed(error: BaseException) -> str:
    return str(error) if isinstance(error, InputError) else repr(error)


def pack(function: Callable[..., Any], *arguments: Any) -> bytes:
    """A job: `function(*arguments, on_progress=...)`, under the stand-ins now in force."""
    try:
        return cloudpickle.dumps((dict(stand_ins()), function, arguments))
    except (TypeError, AttributeError, pickle.PicklingError) as error:
        raise InputError(f"an agent cannot be sent to a worker process: {error}") from None


def run_packed(job: bytes, on_progress: OnProgress) -> Any:
    things, function, arguments = pickle.loads(job)
    with standing_in(things):
        return function(*arguments, on_progress=on_progress)


class Worker:
    """A process that runs one job at a time, and stops when its input closes or its parent dies."""

    def __init__(self, slot: int) -> None:
        path = os.pathsep.join(entry or os.getcwd() for entry in sys.path)
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"PYTHONPATH": path, "OMP_NUM_THREADS": "1", SLOT: str(slot)},
            start_new_session=True,  # the parent decides what Ctrl-C does
        )

    def run(self, job: bytes, on_progress: OnProgress) -> Any:
        """The job's result, or the exception that ended it."""
        try:
            pickle.dump(job, self._process.stdin)
            self._process.stdin.flush()
            while isinstance(message := pickle.load(self._process.stdout), float):
                on_progress(message)
            return message[0]
        except (OSError, ValueError, EOFError, pickle.UnpicklingError):
            status = self._process.wait()
            hint = "; was it out of memory?" if status == -9 else ""
            return InputError(f"its worker process ended with status {status}{hint}")

    def ask_to_stop(self) -> None:
        with contextlib.suppress(OSError):
            self._process.stdin.close()

    def wait_until(self, deadline: float) -> None:
        try:
            self._process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


def stop_workers(workers: Iterable[Worker]) -> None:
    workers, deadline = list(workers), time.monotonic() + SECONDS_TO_STOP
    for worker in workers:
        worker.ask_to_stop()
    for worker in workers:
        worker.wait_until(deadline)


def run_locally(jobs: Sequence[bytes], workers: int | None, on_progress: OnProgress) -> Outcomes:
    """A process that dies takes only its own job with it."""
    size = whole_number("workers", cores() if workers is None else workers, 1, MAX_WORKERS)
    waiting, shares = list(enumerate(jobs)), [0.0] * len(jobs)
    free, started = list(range(size)), dict[int, Worker]()
    finished: queue.SimpleQueue[tuple[int, int, Any]] = queue.SimpleQueue()

    def attend(slot: int, index: int, job: bytes) -> None:
        outcome = started[slot].run(job, lambda share: shares.__setitem__(index, share))
        finished.put((slot, index, outcome))

    try:
        while waiting or len(free) < size:
            while waiting and free:
                slot = free.pop(0)
                started[slot] = started.get(slot) or Worker(slot)
                threading.Thread(target=attend, args=(slot, *waiting.pop(0)), daemon=True).start()
            on_progress(sum(shares) / len(jobs))
            try:
                slot, index, outcome = finished.get(timeout=0.2)
            except queue.Empty:
                continue
            if isinstance(outcome, BaseException):
                stop_workers([started.pop(slot)])
            shares[index] = 1
            free.append(slot)
            yield index, outcome
    finally:
        stop_workers(started.values())


def cores() -> int:
    usable = os.sched_getaffinity(0) if hasattr(os, "sched_getaffinity") else ()
    return min(len(usable) or os.cpu_count() or 1, MAX_WORKERS)


def serve() -> None:
    """A worker's whole life. Its standard streams are the pipes, so the user's code gets others."""
    orders, answers = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    jobs: queue.SimpleQueue[bytes] = queue.SimpleQueue()
    told_at = 0.0

    def listen() -> None:
        with contextlib.suppress(EOFError, pickle.UnpicklingError):
            while True:
                jobs.put(pickle.load(orders))
        jobs.put(b"")
        signals.send_to_main_thread(signal.SIGTERM)  # a run saves its checkpoint on this
        time.sleep(SECONDS_TO_STOP)
        os._exit(1)

    def send(message: Any) -> None:
        with contextlib.suppress(OSError):
            answers.write(cloudpickle.dumps(message))
            answers.flush()

    def on_progress(share: float) -> None:
        nonlocal told_at
        if time.monotonic() - told_at > 0.5:
            told_at = time.monotonic()
            send(float(share))

    with contextlib.suppress(signals.Stopped), signals.stoppable():
        threading.Thread(target=listen, daemon=True).start()
        while job := jobs.get():
            send([_outcome_of(job, on_progress)])
    sys.stdout.flush()
    os._exit(0)


def _outcome_of(job: bytes, on_progress: OnProgress) -> Any:
    try:
        return run_packed(job, on_progress)
    except Exception as error:
        failure = UsersCodeError(why_failed(error))  # the error itself might not unpickle
        vars(failure)["users_traceback"] = users_traceback(error)
        return failure
