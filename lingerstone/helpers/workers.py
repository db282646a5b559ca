"""Starting and stopping worker processes on this machine, and sharing jobs out among them.

This is the parent's side. `worker_main.py` is the program that each worker runs, and describes
what passes between the two.

We do not use `multiprocessing`. Its workers would run the user's script again, could not receive
what a notebook has defined, and on Windows could not be asked to stop.
"""

import collections
import concurrent.futures
import contextlib
import functools
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from typing import Any

from . import worker_main
from .compiling import explain_pause
from .errors import JobError
from .jobs import FinishedJob, FinishedJobs, Job, JobProgress
from .progress import OnProgress, ignore_progress
from .worker_main import SECONDS_TO_STOP, Message

MAX_WORKERS = 256
SECONDS_BETWEEN_UPDATES = 0.2  # of the progress that is shown

# The environment variable that holds a worker's slot: its number among the workers on its
# machine, from 0. Training chooses a GPU by it.
SLOT = "LINGERSTONE_SLOT"

_KILLED = -9  # the status after SIGKILL, which is what Linux sends when memory runs out


def cores() -> int:
    """How many cores this process may use. Under Slurm that can be fewer than the machine has."""
    if hasattr(os, "sched_getaffinity"):
        return min(len(os.sched_getaffinity(0)), MAX_WORKERS)
    return min(os.cpu_count() or 1, MAX_WORKERS)


class Worker:
    """A process that runs one job at a time. End it with `stop_workers`.

    It also ends by itself if its parent dies.
    """

    def __init__(self, slot: int) -> None:
        environment = os.environ | {
            # It imports from wherever we do. An empty entry stands for the current folder.
            "PYTHONPATH": os.pathsep.join(entry or os.getcwd() for entry in sys.path),
            "PYTHONUNBUFFERED": "1",  # it ends abruptly, which would drop what it had printed
            "OMP_NUM_THREADS": "1",
            SLOT: str(slot),
        }
        self._process: Any = subprocess.Popen(
            [sys.executable, "-P", "-c", f"from {worker_main.__name__} import main; main()"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            **_out_of_reach_of_ctrl_c(),
        )

    def submit(self, pickled_job: bytes, on_progress: OnProgress = ignore_progress) -> Future:
        """Start a job, and return at once. Submit no other until this one has finished.

        `on_progress` is called on another thread. If the job fails or the process dies, the
        future's exception is a `JobError`.
        """
        future: Future = Future()

        def wait_for_result() -> None:
            try:
                future.set_result(self._run(pickled_job, on_progress))
            except Exception as error:
                future.set_exception(JobError.of(error))

        threading.Thread(target=wait_for_result, daemon=True).start()
        return future

    def _run(self, pickled_job: bytes, on_progress: OnProgress) -> Any:
        """Send the job, and pass its progress on until it ends."""
        try:
            pickle.dump(pickled_job, self._process.stdin)
            self._process.stdin.flush()
            while True:
                kind, content = pickle.load(self._process.stdout)
                if kind is Message.PROGRESS:
                    on_progress(content)
                elif kind is Message.COMPILING:
                    explain_pause(content)
                else:
                    break
        except (OSError, ValueError, EOFError, pickle.UnpicklingError):  # a pipe has closed
            status = self._process.wait()
            hint = "; was it out of memory?" if status == _KILLED else ""
            raise JobError(f"its worker process ended with status {status}{hint}") from None
        if kind is Message.FAILURE:
            raise content
        return pickle.loads(content)

    def ask_to_stop(self) -> None:
        with contextlib.suppress(OSError):
            self._process.stdin.close()

    def wait_or_kill(self, deadline: float) -> None:
        """Wait for the process to end, and kill it once `time.monotonic()` reaches `deadline`."""
        try:
            self._process.wait(max(0, deadline - time.monotonic()))
        except subprocess.TimeoutExpired:
            self._process.kill()
            self._process.wait()


def _out_of_reach_of_ctrl_c() -> dict[str, Any]:
    """Options for `Popen` by which only the parent hears Ctrl-C, and decides what it does."""
    if sys.platform == "win32":
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
    return {"start_new_session": True}


def stop_workers(workers: Iterable[Worker]) -> None:
    """Give the workers `SECONDS_TO_STOP` to save their work and end, then kill any that is left."""
    workers = list(workers)
    deadline = time.monotonic() + SECONDS_TO_STOP
    for worker in workers:
        worker.ask_to_stop()
    for worker in workers:
        worker.wait_or_kill(deadline)


def run_on_workers(jobs: Sequence[Job], progress: JobProgress, count: int) -> FinishedJobs:
    """The back end for `count` local processes. One that dies takes only its own job with it."""
    waiting = collections.deque(enumerate(jobs))
    free_slots = collections.deque(range(count))
    workers: dict[int, Worker] = {}  # by slot, each started when it is first needed
    running: dict[Future, tuple[int, int]] = {}  # the job's index, and its worker's slot
    try:
        while waiting or running:
            while waiting and free_slots:
                index, job = waiting.popleft()
                pickled_job = job.pickled()
                slot = free_slots.popleft()
                if slot not in workers:
                    workers[slot] = Worker(slot)
                on_progress = functools.partial(progress.record, index)
                running[workers[slot].submit(pickled_job, on_progress)] = index, slot

            progress.show()
            done, _ = concurrent.futures.wait(
                running, SECONDS_BETWEEN_UPDATES, concurrent.futures.FIRST_COMPLETED
            )
            for future in done:
                index, slot = running.pop(future)
                free_slots.append(slot)
                try:
                    finished = FinishedJob(index, future.result())
                except JobError as error:
                    stop_workers([workers.pop(slot)])  # the failure may have left it unfit for use
                    finished = FinishedJob(index, error=error)
                yield finished
    finally:
        stop_workers(workers.values())
