"""Running jobs on a Dask cluster, which need share no disk with us.

Dask runs a task on a thread, and a thread cannot be stopped. So each of our tasks hands its job
to a worker process of our own, and only watches over it. Here "Dask worker" means Dask's process,
and `Worker` ours.
"""

import concurrent.futures
import contextlib
import threading
import time
import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from .errors import InputError, JobError, require_extra
from .jobs import FinishedJob, FinishedJobs, Job, JobProgress
from .workers import SECONDS_BETWEEN_UPDATES, Worker, stop_workers

SECONDS_KEPT_IDLE = 10  # for which a process waits for another job before it frees its memory


def run_on_cluster(jobs: Sequence[Job], progress: JobProgress, scheduler: str) -> FinishedJobs:
    """The back end for a Dask cluster. If a Dask worker is lost, Dask runs its jobs again."""
    pickled_jobs = [job.pickled() for job in jobs]
    call_id = f"lingerstone-{uuid.uuid4()}"  # also the topic under which progress is reported

    def on_event(event: Any) -> None:
        _time, (index, share) = event
        progress.record(index, share)

    with _connect(scheduler) as client:  # closing the client cancels its tasks
        client.subscribe_topic(call_id, on_event)
        running = {
            index: client.submit(_run_task, pickled_job, index, call_id, pure=False)
            for index, pickled_job in enumerate(pickled_jobs)
        }
        while running:
            progress.show()
            time.sleep(SECONDS_BETWEEN_UPDATES)
            done = [index for index, future in running.items() if future.done()]
            for index in done:
                try:
                    finished = running.pop(index).result()
                except (Exception, concurrent.futures.CancelledError) as error:  # Dask's own
                    finished = FinishedJob(index, error=JobError.of(error))
                yield finished


def _connect(scheduler: str) -> Any:
    require_extra("cluster", "--scheduler", "distributed")
    import distributed

    try:
        return distributed.Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None


# All that follows runs on the cluster.


def _run_task(pickled_job: bytes, index: int, call_id: str) -> FinishedJob:
    """Run one job in a process of ours, and stop that process if the task is cancelled."""
    import distributed

    dask_worker = distributed.get_worker()
    task = dask_worker.state.tasks[dask_worker.get_current_task()]

    def report(share: float) -> None:
        dask_worker.log_event(call_id, (index, share))

    pool = _pool_of(dask_worker.address)
    try:
        with pool.lend(call_id, _first_slot(dask_worker.address)) as worker:
            future = worker.submit(pickled_job, report)
            while not concurrent.futures.wait([future], SECONDS_BETWEEN_UPDATES).done:
                if task.state == "cancelled" or dask_worker.status.name in ("closing", "closed"):
                    raise JobError("it was cancelled")
            return FinishedJob(index, future.result())
    except JobError as error:
        return FinishedJob(index, error=error)


def _first_slot(address: str) -> int:
    """The slot of this Dask worker's first thread.

    Slots number the threads of all the Dask workers on one machine, in the order of the workers'
    addresses. Jobs that run at the same time there thus take its GPUs in turn.
    """
    import distributed

    def host_of(address: str) -> str:
        return address.rpartition(":")[0]

    return sum(
        threads
        for other, threads in distributed.get_client().nthreads().items()
        if host_of(other) == host_of(address) and other < address
    )


@dataclass(frozen=True)
class _Idle:
    """A process that waits for another job from the same call of `run_on_cluster`."""

    worker: Worker
    call_id: str


class _Pool:
    """The processes of one Dask worker, one for each of its threads that has a job.

    Starting a process takes seconds, so the jobs of one call share them. A later call never does.
    A process keeps the modules that it has imported, and the user may have changed those since.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._busy: set[int] = set()  # slots
        self._idle: dict[int, _Idle] = {}  # by slot

    @contextlib.contextmanager
    def lend(self, call_id: str, first_slot: int) -> Iterator[Worker]:
        """A process in the lowest free slot. It is stopped if the block raises."""
        with self._lock:
            slot = first_slot
            while slot in self._busy:
                slot += 1
            self._busy.add(slot)
            idle = self._idle.pop(slot, None)
        try:
            if idle and idle.call_id != call_id:
                stop_workers([idle.worker])
                idle = None
            worker = idle.worker if idle else Worker(slot)
            try:
                yield worker
            except BaseException:
                stop_workers([worker])
                raise
            self._keep(slot, _Idle(worker, call_id))
        finally:
            with self._lock:
                self._busy.remove(slot)

    def _keep(self, slot: int, idle: _Idle) -> None:
        with self._lock:
            self._idle[slot] = idle
        timer = threading.Timer(SECONDS_KEPT_IDLE, self._stop_if_still_idle, (slot, idle))
        timer.daemon = True
        timer.start()

    def _stop_if_still_idle(self, slot: int, idle: _Idle) -> None:
        with self._lock:
            if self._idle.get(slot) is not idle:
                return
            del self._idle[slot]
        stop_workers([idle.worker])


_pools: dict[str, _Pool] = {}  # by address, since several Dask workers can share a process


def _pool_of(address: str) -> _Pool:
    return _pools.setdefault(address, _Pool())
