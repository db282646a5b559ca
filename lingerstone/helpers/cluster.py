"""Running jobs on a Dask cluster that shares no disk with us."""

import concurrent.futures
import tempfile
import time
import uuid
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .errors import InputError, require_extra
from .stand_ins import standing_in
from .workers import OnProgress, Outcomes, Worker, pack, run_packed, stop_workers

# By the text that names it: a file's bytes, or a folder's files.
Carried = Mapping[str, bytes | Mapping[str, bytes]]
_idle: list[Worker] = []  # in a Dask worker, kept for its next job


def run_on_cluster(
    jobs: Sequence[bytes], scheduler: str, carried: Carried, on_progress: OnProgress
) -> Outcomes:
    """Dask reruns a lost worker's jobs. Leaving, in whatever way, stops those that are running."""
    require_extra("cluster", "--scheduler", "distributed")
    import distributed

    try:
        client = distributed.Client(scheduler, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach a Dask scheduler at {scheduler}: {error}") from None
    topic, shares = f"lingerstone-{uuid.uuid4()}", [0.0] * len(jobs)
    with client:
        client.subscribe_topic(topic, lambda event: shares.__setitem__(*event[1]))
        waiting = {
            index: client.submit(_attend, pack(_unload, carried, job), topic, index, pure=False)
            for index, job in enumerate(jobs)
        }
        while waiting:
            time.sleep(0.1)
            for index in [index for index, future in waiting.items() if future.done()]:
                try:
                    outcome = waiting.pop(index).result()
                except (Exception, concurrent.futures.CancelledError) as error:
                    outcome = error
                shares[index] = 1
                yield index, outcome
            on_progress(sum(shares) / len(jobs))


def _attend(job: bytes, topic: str, index: int) -> Any:
    """In a Dask worker. The job runs in a process of ours, since a thread cannot be stopped."""
    import distributed

    dask = distributed.get_worker()
    task = dask.state.tasks[dask.get_current_task()]
    try:
        worker = _idle.pop()
    except IndexError:
        worker = Worker(_slot_of(dask))
    with concurrent.futures.ThreadPoolExecutor(1) as thread:
        running = thread.submit(worker.run, job, lambda done: dask.log_event(topic, (index, done)))
        while not concurrent.futures.wait([running], 0.2).done:
            if task.state == "cancelled" or dask.status.name in ("closing", "closed"):
                stop_workers([worker])
    if isinstance(running.result(), BaseException):
        stop_workers([worker])
    else:
        _idle.append(worker)
    return running.result()


def _slot_of(dask: Any) -> int:
    """Its place among the Dask workers on its machine."""
    import distributed

    every = distributed.get_client().nthreads()
    host = dask.address.rpartition(":")[0]
    return sum(other < dask.address for other in every if other.rpartition(":")[0] == host)


def _unload(carried: Carried, job: bytes, on_progress: OnProgress) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        paths = {name: Path(folder, str(number)) for number, name in enumerate(carried)}
        for name, content in carried.items():
            if isinstance(content, bytes):
                paths[name].write_bytes(content)
                continue
            paths[name].mkdir()
            for file, octets in content.items():
                (paths[name] / file).write_bytes(octets)
        with standing_in(paths):
            return run_packed(job, on_progress)
