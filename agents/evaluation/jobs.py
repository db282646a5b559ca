"""Measurements shared out over processes or a cluster."""

import contextlib
import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from lingerstone.agents.specs import Spec, files_to_carry
from lingerstone.helpers.cluster import run_on_cluster
from lingerstone.helpers.errors import InputError, users_traceback
from lingerstone.helpers.workers import OnProgress, run_locally, why_failed

Jobs = Mapping[Any, tuple[str, bytes]]  # each is a title and what `pack` made
RunJobs = Callable[[Jobs], dict[Any, Any]]


def run_all(
    jobs: Jobs,
    agents: Iterable[Spec],
    workers: int | None,
    scheduler: str | None,
    on_progress: OnProgress,
) -> dict[Any, Any]:
    """The first to fail stops them all."""
    keys, packed = list(jobs), [job for _, job in jobs.values()]
    if scheduler:
        texts = [os.fspath(one) for one in agents if isinstance(one, str | os.PathLike)]
        outcomes = run_on_cluster(packed, scheduler, files_to_carry(texts), on_progress)
    else:
        outcomes = run_locally(packed, workers, on_progress)
    done = dict.fromkeys(keys)
    with contextlib.closing(outcomes):
        for index, outcome in outcomes:
            if isinstance(outcome, BaseException):
                failure = InputError(f"{jobs[keys[index]][0]}: {why_failed(outcome)}")
                vars(failure).update(users_traceback=users_traceback(outcome))
                raise failure
            done[keys[index]] = outcome
    return done
