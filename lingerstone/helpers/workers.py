"""Running independent jobs in local processes, or on a Dask cluster that shares no disk."""

import contextlib
import multiprocessing
import os
import signal
import sys
import tempfile
import threading
from collections.abc import Callable, Generator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ProcessPoolExecutor, wait
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from .errors import InputError, require_extra, whole_number

MAX_WORKERS = 256
CARRIED_FILES: ContextVar[dict[str, Path]] = ContextVar("files that came with a cluster job")
# Yields a job's index, with its result or the exception that ended it.
Outcomes = Generator[tuple[int, Any], None, None]
_ONE_JOB_A_PROCESS = threading.Lock()  # torch's seed and thread count belong to the whole process


def why_failed(error: BaseException) -> str:
    return str(error) if isinstance(error, InputError) else repr(error)


def run_locally(
    function: Callable[..., Any], jobs: Sequence[tuple[Any, ...]], workers: int | None
) -> Outcomes:
    """A pool of one for each worker, so that a process that dies takes only its own job with it."""
    workers = whole_number("workers", _cores() if workers is None else workers, 1, MAX_WORKERS)
    queue = list(enumerate(jobs))
    idle: list[_Worker] = []
    running: dict[Future[Any], tuple[int, _Worker]] = {}
    try:
        while queue or running:
            while queue and len(running) < workers:
                (index, job), worker = queue.pop(0), idle.pop() if idle else _Worker()
                running[worker.submit(function, *job)] = index, worker
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                index, worker = running.pop(future)
                if future.exception():
                    worker.shutdown()
                else:
                    idle.append(worker)
                yield index, future.exception() or future.result()
    finally:
        busy = [worker for _, worker in running.values()]
        for worker in busy:
            worker.interrupt()
        for worker in idle + busy:
            worker.shutdown()


class _Worker(ProcessPoolExecutor):
    def __init__(self) -> None:
        super().__init__(1, multiprocessing.get_context("spawn"), _prepare_worker)

    def interrupt(self) -> None:
        for process in (self._processes or {}).values():
            process.terminate()  # a run saves its checkpoint on this


def _prepare_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent decides what Ctrl-C does
    sys.stdout = sys.stderr  # the parent's may be carrying JSON
    os.environ["OMP_NUM_THREADS"] = "1"
    threading.Thread(target=_stop_with_parent, daemon=True).start()


def _stop_with_parent() -> None:
    """An orphan would train on, holding its run folder's lock against the next sweep."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _cores() -> int:
    cores = (
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    )
    return min(cores, MAX_WORKERS)


def run_on_cluster(
    function: Callable[..., Any],
    jobs: Sequence[tuple[Any, ...]],
    scheduler: str,
    files: Mapping[str, Path],
) -> Outcomes:
    """`files` travel with the jobs, as CARRIED_FILES. Dask reruns a lost worker's jobs."""
    require_extra("cluster", "--scheduler", "distributed")
    import distributed

    carried = {name: path.read_bytes() for name, path in files.items()}
    try:
        client = distributed.Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    with client:
        futures = {
            client.submit(_carry, carried, function, *job, pure=False): i
            for i, job in enumerate(jobs)
        }
        for future in distributed.as_completed(futures, loop=client.loop):
            try:
                outcome = future.result()
            except Exception as error:
                outcome = error
            yield futures[future], outcome


def _carry(carried: dict[str, bytes], function: Callable[..., Any], *job: Any) -> Any:
    with (
        _ONE_JOB_A_PROCESS,
        tempfile.TemporaryDirectory() as folder,
        contextlib.ExitStack() as undo,
    ):
        paths = {spec: Path(folder, str(number)) for number, spec in enumerate(carried)}
        for spec, path in paths.items():
            path.write_bytes(carried[spec])
        undo.callback(CARRIED_FILES.reset, CARRIED_FILES.set(paths))
        return function(*job)
