"""A job is a piece of work that can run in this process or in another. `runners.py` runs them."""

import pickle
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import cloudpickle

from .errors import InputError, JobError
from .probes import Probe
from .progress import OnProgress

Value = TypeVar("Value")


@dataclass(frozen=True)
class Job(Generic[Value]):
    """The call `function(*arguments, on_progress=...)`, with a title for error messages.

    Only the function and its arguments reach another process, so they must hold all that the job
    needs. On a cluster it cannot read our files.

    A pickle names a user's modules, and does not hold them. So another process must give the same
    answers as ours to the job's `probes` before it may run the job.
    """

    title: str
    function: Callable[..., Value]
    arguments: tuple[Any, ...] = ()
    probes: tuple[Probe, ...] = ()

    def run(self, on_progress: OnProgress) -> Value:
        return self.function(*self.arguments, on_progress=on_progress)

    def pickled(self) -> bytes:
        """The job as it is sent to another process. cloudpickle takes a notebook's classes too."""
        try:
            return cloudpickle.dumps(self)
        except (TypeError, AttributeError, ValueError, RuntimeError, pickle.PicklingError) as error:
            raise InputError(
                f"an agent cannot be sent to a worker process: {error}. With one worker and no "
                "scheduler, nothing is sent"
            ) from None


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
