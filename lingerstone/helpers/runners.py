"""The one way to run many jobs: in this process, in local processes, or on a Dask cluster."""

import contextlib
import copy
import dataclasses
import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, TypeVar

from .cluster import run_on_cluster
from .errors import JobError, flag, whole_number
from .jobs import FinishedJob, FinishedJobs, Job, JobProgress, Value, can_be_sent
from .progress import OnProgress, ignore_progress
from .workers import MAX_WORKERS, cores, run_on_workers

Key = TypeVar("Key")
BackEnd = Callable[[Sequence[Job], JobProgress], FinishedJobs]


class Runner:
    """Runs jobs where a user's `workers` and `scheduler` say that they should run.

    Args:
        workers: How many jobs run at once on this machine; by default one for each core. With
            one worker they run in the caller's own process, where a debugger can reach them. So
            they do by default if they hold what cannot be pickled, such as a connection.
        scheduler: The address of a Dask scheduler, to use its cluster instead.
        assume_unchanged: The user's word that the code is the same everywhere, and as it was.

    Attributes:
        assume_unchanged: As given.
        shares_our_disk: Whether its jobs can read and write the caller's files.
    """

    def __init__(
        self,
        workers: int | None = None,
        scheduler: str | None = None,
        assume_unchanged: bool = False,
    ) -> None:
        self.assume_unchanged = flag("assume_unchanged", assume_unchanged)
        self._back_end = _choose_back_end(workers, scheduler)
        self.shares_our_disk = not scheduler
        self._may_choose = workers is None and not scheduler

    def map(
        self,
        jobs: Mapping[Key, Job[Value]],
        on_progress: OnProgress = ignore_progress,
        *,
        on_result: Callable[[Key, Value], None] | None = None,
        on_failure: Callable[[Key, JobError], None] | None = None,
    ) -> dict[Key, Value]:
        """Run the jobs, and return their results under the same keys and in the same order.

        The callbacks are called on the caller's thread. However this ends, no job is left running.

        Args:
            jobs: The jobs, under any keys. They start in this order.
            on_progress: Told what share of all the work is done.
            on_result: Given each result as soon as its job has finished.
            on_failure: Given each failed job's error. The other jobs then go on, and the failed
                one has no result. Without this, the first failure stops them all.

        Raises:
            JobError: A job failed, and there is no `on_failure`.
        """
        if not jobs:
            return {}
        keys = list(jobs)
        to_run = list(jobs.values())
        back_end = self._back_end
        if self._may_choose and not can_be_sent(to_run):
            back_end = _run_in_this_process
        if back_end is not _run_in_this_process and not self.assume_unchanged:
            to_run = [job.guarded(self.shares_our_disk) for job in to_run]
        progress = JobProgress(len(jobs), on_progress)
        results: dict[Key, Value] = {}
        with contextlib.closing(back_end(to_run, progress)) as finished_jobs:
            for finished in finished_jobs:
                key = keys[finished.index]
                if finished.error is None:
                    results[key] = finished.result
                    if on_result:
                        on_result(key, finished.result)
                elif on_failure:
                    on_failure(key, finished.error)
                else:
                    raise finished.error.titled(jobs[key].title)
                progress.record(finished.index, 1.0)
                progress.show()
        return {key: results[key] for key in keys if key in results}


def _choose_back_end(workers: int | None, scheduler: str | None) -> BackEnd:
    if scheduler:
        return functools.partial(run_on_cluster, scheduler=scheduler)
    count = cores() if workers is None else whole_number("workers", workers, 1, MAX_WORKERS)
    if count == 1:
        return _run_in_this_process
    return functools.partial(run_on_workers, count=count)


def _run_in_this_process(jobs: Sequence[Job], progress: JobProgress) -> FinishedJobs:
    """The back end for one worker. Nothing is pickled."""

    def report(index: int, share: float) -> None:
        progress.record(index, share)
        progress.show()

    for index, job in enumerate(jobs):
        fresh = dataclasses.replace(job, arguments=_copies_of(job.arguments))
        try:
            result = fresh.run(functools.partial(report, index))
        except Exception as error:
            failure = JobError.of(error)
            failure.__cause__ = error  # so that a debugger can go back to where it was raised
            yield FinishedJob(index, error=failure)
        else:
            yield FinishedJob(index, result)


def _copies_of(arguments: tuple[Any, ...]) -> tuple[Any, ...]:
    """A deep copy of each argument that can be copied, and the others as they are.

    A job in another process gets copies of its arguments. An agent with a state of its own, such
    as a random generator, therefore starts every job in the same state. Copying here as well
    makes the results the same for any number of workers. An agent that cannot be copied, such as
    one that holds a lock, keeps its state from one job to the next.
    """
    copies = []
    memo: dict[int, Any] = {}  # one for all, so that what the arguments share, their copies share
    for argument in arguments:
        memo_before = dict(memo)
        try:
            copies.append(copy.deepcopy(argument, memo))
        except Exception:
            copies.append(argument)
            # Forget the half-made copies. It must stay the same dict: deepcopy uses its `id`.
            memo.clear()
            memo.update(memo_before)
    return tuple(copies)
