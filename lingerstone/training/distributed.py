"""Running one learner on several processes: our own local ones, or those that `torchrun` starts.

Rank 0 alone has the run's folder. It broadcasts the config and the starting weights, and then a
command before each thing that the workers do together. Every other rank runs `follow_rank_zero`.
"""

import concurrent.futures
import contextlib
import enum
import os
import signal
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from lingerstone.agents.neural.files import AgentFile
from lingerstone.helpers.jobs import Job
from lingerstone.helpers.probes import Probe
from lingerstone.helpers.progress import OnProgress
from lingerstone.helpers.signals import stop_signals
from lingerstone.helpers.workers import SLOT, Worker, stop_workers

from .config import Config, make_config
from .learners.group import Arrays, WorkerGroup, WorkerLostError
from .learners.learner import Learner, Metrics, make_learner
from .objects import Objects
from .rendezvous import join_launched_group, join_local_group, launched_world_size
from .torch_settings import explaining_memory, torch_settings

SECONDS_BETWEEN_WAITS = 1
SECONDS_FOR_LAST_WORDS = 2  # for a local worker that has failed to say why


class Command(enum.IntEnum):
    """What rank 0 tells the others to do next."""

    WAIT = 0
    ITERATE = 1
    SAVE = 2
    STOP = 3


class _Turn(NamedTuple):
    """What all the workers know after `_exchange`."""

    command: Command
    iteration: int
    signalled: bool


def _exchange(
    group: WorkerGroup, command: Command = Command.WAIT, iteration: int = 0, signalled: bool = False
) -> _Turn:
    """Rank 0 gives a command, and each of the others says whether it has been signalled to stop.

    One all-reduce does both, because each worker leaves at 0 what is not its own to give.
    """
    command_sum, iteration_sum, signals = group.all_reduce_sum(command, iteration, signalled)
    return _Turn(Command(int(command_sum)), int(iteration_sum), signalled=signals > 0)


class DistributedLearner:
    """Rank 0's learner, whose calls every other worker's learner makes too.

    It starts from the checkpoint's arrays `saved`, or if there are none from `init`, or else anew.
    """

    def __init__(
        self, group: WorkerGroup, config: Config, init: AgentFile | None, saved: Arrays
    ) -> None:
        self._group = group
        self._commanded_at = time.monotonic()
        group.broadcast_json({"config": config.to_dict(), "has_init": init is not None})
        group.broadcast_arrays(init.weights if init else {})
        group.broadcast_arrays(saved)
        self.learner = _start_learner(config, group, init, saved)

    def iterate(self, iteration: int) -> Metrics:
        self._command(Command.ITERATE, iteration)
        return self.learner.iterate(iteration)

    def save(self) -> dict[str, np.ndarray]:
        self._command(Command.SAVE)
        return self.learner.save()

    def keep_waiting(self) -> None:
        """Call this often while rank 0 works alone, so that the others do not take it for lost."""
        if time.monotonic() - self._commanded_at > SECONDS_BETWEEN_WAITS:
            self._command(Command.WAIT)

    def dismiss(self) -> None:
        """Let the other workers go."""
        self._command(Command.STOP)

    def _command(self, command: Command, iteration: int = 0) -> None:
        turn = _exchange(self._group, command, iteration)
        self._commanded_at = time.monotonic()
        if turn.signalled and command != Command.STOP:
            signal.raise_signal(signal.SIGTERM)  # it was another worker's, but only we can save


def follow_rank_zero(group: WorkerGroup, objects: Objects | None = None) -> None:
    """Do as rank 0 commands, until it dismisses this worker.

    Rank 0 sends only the config's settings. `objects` has what the names in them stand for.
    """
    with _noting_signals() as signalled:
        start = group.broadcast_json()
        if start is None:
            return
        config = make_config(start["config"], resolved=True, objects=objects)
        init_weights = group.broadcast_arrays({})
        saved = group.broadcast_arrays({})
        init = None
        if start["has_init"]:
            rules = config.resolved_rules
            init = AgentFile(rules, init_weights, temperature=0, network=config.network.users)

        with torch_settings(config.threads), explaining_memory():
            _obey(_start_learner(config, group, init, saved), signalled)


def _obey(learner: Learner, signalled: threading.Event) -> None:
    while True:
        was_signalled = signalled.is_set()
        if was_signalled:
            signalled.clear()
        turn = _exchange(learner.group, signalled=was_signalled)
        if turn.command == Command.ITERATE:
            learner.iterate(turn.iteration)
        elif turn.command == Command.SAVE:
            learner.save()
        elif turn.command == Command.STOP:
            return


@contextlib.contextmanager
def _noting_signals() -> Iterator[threading.Event]:
    """Within this, a signal to stop only sets an event, so that rank 0 can stop all in step."""
    signalled = threading.Event()
    with contextlib.ExitStack() as undo:
        for number in stop_signals():
            before = signal.signal(number, lambda _number, _frame: signalled.set())
            undo.callback(signal.signal, number, before or signal.SIG_DFL)
        yield signalled


def _start_learner(
    config: Config, group: WorkerGroup, init: AgentFile | None, saved: Arrays
) -> Learner:
    learner = make_learner(config, group, init)
    if saved:
        learner.restore(saved)
    return learner


def dismiss_launched_workers() -> None:
    """Tell the other processes under `torchrun`, if any, that there is nothing to train."""
    if launched_world_size() > 1:
        join_launched_group().broadcast_json(None)


@contextlib.contextmanager
def start_workers(config: Config, probes: tuple[Probe, ...] = ()) -> Iterator[WorkerGroup]:
    """Rank 0's end of the run's group. It starts the other workers, unless `torchrun` has."""
    if config.workers == 1:
        yield WorkerGroup()
    elif launched_world_size() > 1:
        yield join_launched_group()
    else:
        with (
            tempfile.TemporaryDirectory() as folder,
            _local_workers(config, Path(folder, "store"), probes) as group,
        ):
            yield group


@contextlib.contextmanager
def _local_workers(
    config: Config, store_path: Path, probes: tuple[Probe, ...]
) -> Iterator[WorkerGroup]:
    world_size = config.workers
    # In a sweep this process has a slot itself, and each run's workers get slots of their own.
    first_slot = int(os.environ.get(SLOT, 0)) * world_size
    workers = []
    futures: list[concurrent.futures.Future] = []

    def require_all_running() -> None:
        if any(future.done() for future in futures):
            raise WorkerLostError("a worker could not start")

    try:
        for rank in range(1, world_size):
            arguments = (store_path, rank, world_size, config.objects)
            job = Job(f"rank {rank}", _follow_locally, arguments, probes)
            pickled_job = job.guarded(shares_disk=True).pickled()
            worker = Worker(first_slot + rank)
            workers.append(worker)
            futures.append(worker.submit(pickled_job))
        yield join_local_group(store_path, 0, world_size, while_waiting=require_all_running)
    except WorkerLostError as error:
        ended, _ = concurrent.futures.wait(
            futures, SECONDS_FOR_LAST_WORDS, concurrent.futures.FIRST_EXCEPTION
        )
        for future in ended:
            failure = future.exception()
            if failure:
                raise WorkerLostError(f"{error}: {failure}") from failure
        raise
    finally:
        stop_workers(workers)


def _follow_locally(
    store_path: Path, rank: int, world_size: int, objects: Objects, on_progress: OnProgress
) -> None:
    follow_rank_zero(join_local_group(store_path, rank, world_size), objects)
