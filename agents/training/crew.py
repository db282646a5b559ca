"""Running one learner on several processes: our own local ones, or those that `torchrun` starts.

The first leads. It alone has the run's folder, and it sends the others the config, the
checkpoint, and an order before each thing that they do together.
"""

import contextlib
import os
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch.distributed

from lingerstone.agents.neural.files import AgentFile
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.workers import SLOT, OnProgress, Worker, pack, stop_workers

from .config import Config, make_config
from .learners.learner import Learner
from .learners.selfplay import SelfPlayLearner
from .learners.team import TIMEOUT, Arrays, Team, WorkerLostError
from .torch_settings import torch_settings

WAIT, ITERATE, SAVE, STOP = range(4)
SECONDS_BETWEEN_WAITS = 1


def make_learner(
    config: Config, team: Team | None = None, init: AgentFile | None = None
) -> Learner:
    if config.algorithm == "selfplay":
        return SelfPlayLearner(config, team or Team(), init)
    from .learners.maskable_ppo import MaskablePpoLearner  # importing SB3 takes seconds

    return MaskablePpoLearner(config, team or Team(), init)


class Crew:
    """The leader's handle on all the workers' learners."""

    def __init__(self, team: Team, config: Config, init: AgentFile | None, saved: Arrays) -> None:
        self._team, self._ordered_at = team, time.monotonic()
        team.send([config.to_dict(), bool(init)], init.weights if init else saved)
        self.learner = _ready_learner(config, team, init, saved)

    def iterate(self, iteration: int) -> dict[str, float]:
        self._order(ITERATE, iteration)
        return self.learner.iterate(iteration)

    def save(self) -> dict[str, np.ndarray]:
        self._order(SAVE)
        return self.learner.save()

    def keep_waiting(self) -> None:
        """While the leader is busy alone, so that the others do not take it for lost."""
        if time.monotonic() - self._ordered_at > SECONDS_BETWEEN_WAITS:
            self._order(WAIT)

    def dismiss(self) -> None:
        self._order(STOP)

    def _order(self, order: int, iteration: int = 0) -> None:
        _, _, signalled = self._team.total(order, iteration, 0)
        self._ordered_at = time.monotonic()
        if signalled and order != STOP:
            signal.raise_signal(signal.SIGTERM)  # another worker's, but the leader does the saving


def _ready_learner(config: Config, team: Team, init: AgentFile | None, saved: Arrays) -> Learner:
    learner = make_learner(config, team, init)
    if saved:
        learner.restore(saved)
    return learner


def follow(team: Team) -> None:
    """The life of every worker but the first."""
    heard: list[int] = []
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, _: heard.append(number))
    (settings, has_init), arrays = team.send(None, {})
    if settings is None:
        return
    config = make_config(settings, resolved=True)
    init = AgentFile(config.resolved_rules, arrays, 0, config.network.users) if has_init else None
    with torch_settings(config.threads):
        learner = _ready_learner(config, team, init, {} if has_init else arrays)
        while True:
            signalled, heard[:] = len(heard), []
            order, iteration, _ = team.total(0, 0, signalled)
            if order == STOP:
                return
            if order == ITERATE:
                learner.iterate(int(iteration))
            elif order == SAVE:
                learner.save()


def send_launched_workers_home() -> None:
    """When there is nothing left to train."""
    if launched_workers()[1] > 1:
        join_launched_team().send([None, False], {})


def launched_workers() -> tuple[int, int]:
    """This process's rank and how many there are, if `torchrun` started it."""
    if "TORCHELASTIC_RUN_ID" not in os.environ or SLOT in os.environ:
        return 0, 1
    return int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])


def join_launched_team() -> Team:
    store, rank, size = next(torch.distributed.rendezvous("env://", timeout=TIMEOUT))
    attempt = os.environ.get("TORCHELASTIC_RESTART_COUNT", "0")
    return _join(torch.distributed.PrefixStore(f"lingerstone/{attempt}", store), rank, size, False)


@contextlib.contextmanager
def _starting_polite_threads() -> Iterator[None]:
    """Threads started within this wait for a core instead of taking one.

    When every core is busy, that cuts an exchange through gloo's from 2 ms to 0.5.
    """
    with contextlib.ExitStack() as undo:
        with contextlib.suppress(AttributeError, OSError):  # only Linux has it
            if os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
                undo.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
        yield


@_starting_polite_threads()
def _join(store: Any, rank: int, size: int, on_loopback: bool) -> Team:
    """A group of our own, so that the caller's default one is left alone."""
    gloo: Any = torch.distributed.ProcessGroupGloo
    try:
        if not on_loopback:
            return Team(gloo(store, rank, size, TIMEOUT))
        options = gloo._Options()  # noqa: SLF001
        for name, value in ("_devices", [gloo.create_device("127.0.0.1")]), ("_timeout", TIMEOUT):
            setattr(options, name, value)
        return Team(gloo(store, rank, size, options))
    except RuntimeError as error:
        raise WorkerLostError(f"the workers could not connect: {error}") from None


@contextlib.contextmanager
def team_for(config: Config) -> Iterator[Team]:
    """The leader's side."""
    if config.workers == 1:
        yield Team()
    elif launched_workers()[1] > 1:
        yield join_launched_team()
    else:
        with (
            tempfile.TemporaryDirectory() as folder,
            _local_team(Path(folder), config.workers) as team,
        ):
            yield team


@contextlib.contextmanager
def _local_team(folder: Path, size: int) -> Iterator[Team]:
    """They meet through a file, since a TCP store would listen on every interface."""
    first_slot, workers, outcomes = int(os.environ.get(SLOT, 0)) * size, [], list[Any]()

    def attend(worker: Worker, job: bytes) -> None:
        outcomes.append(worker.run(job, lambda _: None))

    try:
        for rank in range(1, size):
            job = pack(_follow_locally, folder, rank, size)
            workers.append(Worker(first_slot + rank))
            threading.Thread(target=attend, args=[workers[-1], job], daemon=True).start()
        while len(list(folder.glob("ready-*"))) < size - 1:
            if outcomes:
                raise WorkerLostError("a worker could not start")
            time.sleep(0.05)
        yield _join(torch.distributed.FileStore(str(folder / "store"), size), 0, size, True)
    except WorkerLostError as error:
        time.sleep(0.2)  # for its last words
        for outcome in outcomes:
            if isinstance(outcome, InputError):
                lost = WorkerLostError(f"{error}: {outcome}")
                vars(lost).update(vars(outcome))
                raise lost from None
        raise
    finally:
        stop_workers(workers)


def _follow_locally(folder: Path, rank: int, size: int, on_progress: OnProgress) -> None:
    (folder / f"ready-{rank}").touch()
    follow(_join(torch.distributed.FileStore(str(folder / "store"), size), rank, size, True))
