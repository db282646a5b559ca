"""A job is a piece of work that can run in this process or in another. `runners.py` runs them."""

import pickle
import uuid
from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import cloudpickle

from .errors import InputError, JobError
from .probes import SAY_SO, Answers, Probe, alike, how_it_differs
from .progress import OnProgress

Value = TypeVar("Value")
_CANNOT_PICKLE = (TypeError, AttributeError, ValueError, RuntimeError, pickle.PicklingError)


@dataclass(frozen=True)
class Job(Generic[Value]):
    """The call `function(*arguments, on_progress=...)`, with a title for error messages.

    Only the function and its arguments reach another process, so they must hold all that the job
    needs. On a cluster it cannot read our files.

    A pickle names a user's modules, and does not hold them. So a job has `probes` of that code,
    by which `guarded` tells whether another process has the same.
    """

    title: str
    function: Callable[..., Value]
    arguments: tuple[Any, ...] = ()
    probes: tuple[Probe, ...] = ()

    def run(self, on_progress: OnProgress) -> Value:
        return self.function(*self.arguments, on_progress=on_progress)

    def guarded(self, shares_disk: bool) -> "Job[Value]":
        """The same job, which another process will run only if it answers the probes as we do."""
        ours = [probe.answers for probe in self.probes]
        return Job(self.title, _run_if_alike, (self, ours, shares_disk))

    def pickled(self) -> bytes:
        """The job as it is sent to another process. cloudpickle takes a notebook's classes too."""
        try:
            return cloudpickle.dumps(self)
        except _CANNOT_PICKLE as error:
            raise InputError(
                f"an agent cannot be sent to a worker process: {error}. With one worker and no "
                "scheduler, nothing is sent"
            ) from None


def can_be_sent(jobs: Sequence[Job]) -> bool:
    try:
        cloudpickle.dumps([job.arguments for job in jobs])
    except _CANNOT_PICKLE:
        return False
    return True


_passed: set[uuid.UUID] = set()  # in a worker, the tokens of the probes that it has answered


def _run_if_alike(
    job: Job[Value], expected: Sequence[Answers], shares_disk: bool, on_progress: OnProgress
) -> Value:
    for probe, theirs in zip(job.probes, expected, strict=True):
        if probe.token in _passed:
            continue
        ours = probe.ask()
        # What never answers alike twice cannot be compared, but here it comes from the same files.
        if alike(theirs, ours) or (shares_disk and not alike(ours, probe.ask())):
            _passed.add(probe.token)
            continue
        where, advice = "on the cluster", "Send it your modules with Dask's Client.upload_file"
        if shares_disk:
            where = "in a worker process"
            advice = "A worker imports your modules afresh, so reload them here, or use workers=1"
        raise InputError(
            f"{where}, {probe.what} {how_it_differs(theirs, ours, 'as it does here')}. {advice}. "
            f"If you know that it is the same there, {SAY_SO}"
        )
    return job.run(on_progress)


@dataclass(frozen=True)
class FinishedJob:
    """How the job at `index` in a list ended: with `error` if that is set, or else `result`."""

    index: int
    result: Any = None
    error: JobError | None = None


# What a back end returns: each job as it finishes. Closing the generator stops the other jobs.
FinishedJobs = Generator[FinishedJob, None, None]


class JobProgress:
    """How far each job in a list has come. Any thread may record it, and the caller's shows it."""

    def __init__(self, count: int, on_progress: OnProgress) -> None:
        self._shares = [0.0] * count
        self._on_progress = on_progress

    def record(self, index: int, share: float) -> None:
        # A report can arrive after the job's result, and must not take its share back.
        self._shares[index] = max(self._shares[index], share)

    def show(self) -> None:
        """Tell the caller what share of all the work is done, counting the jobs as equal."""
        self._on_progress(sum(self._shares) / len(self._shares))
