"""How the workers of a run find each other, and form a group.

They meet through a *store*, which is `torch.distributed`'s word for a table of keys that all of
them can read and write. Workers that we start share a file. Those that `torchrun` starts share its
TCP store.
"""

import contextlib
import functools
import os
import time
import uuid
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import torch.distributed

from lingerstone.helpers.workers import SLOT

from .learners.group import TIMEOUT, WorkerGroup, WorkerLostError

SECONDS_BETWEEN_LOOKS = 0.02


def is_launched() -> bool:
    """Whether `torchrun` started this process. Our own workers only inherit its variables."""
    return "TORCHELASTIC_RUN_ID" in os.environ and SLOT not in os.environ


def launched_rank() -> int:
    """This process's rank under `torchrun`, or else 0."""
    return int(os.environ["RANK"]) if is_launched() else 0


def launched_world_size() -> int:
    """How many processes `torchrun` has started, or else 1."""
    return int(os.environ["WORLD_SIZE"]) if is_launched() else 1


def join_launched_group() -> WorkerGroup:
    """Form a new group with the other processes that `torchrun` has started."""
    with _connecting():
        store = meet(_launchers_store(), launched_rank(), launched_world_size())
        return _connect(store, launched_rank(), launched_world_size(), on_loopback=False)


def join_local_group(
    path: Path, rank: int, world_size: int, while_waiting: Callable[[], None] = lambda: None
) -> WorkerGroup:
    """Form a group on this machine, through the file at `path`.

    A TCP store would listen on every interface. Rank 0 calls `while_waiting` until all have come.
    """
    with _connecting():
        file_store = torch.distributed.FileStore(str(path), world_size)
        store = meet(file_store, rank, world_size, while_waiting)
        return _connect(store, rank, world_size, on_loopback=True)


@functools.cache
def _launchers_store() -> Any:
    """It is kept for later runs, since rank 0 may be its server."""
    store, _rank, _world_size = next(torch.distributed.rendezvous("env://", timeout=TIMEOUT))
    return torch.distributed.PrefixStore("lingerstone", store)


def meet(
    store: Any, rank: int, world_size: int, while_waiting: Callable[[], None] = lambda: None
) -> Any:
    """Wait for all the workers, and return a part of the store that nobody has used before.

    A launcher's store still holds the keys of earlier runs in the same script, and of attempts
    before a restart, which each node counts for itself. So the workers rely on no count, and agree
    on a random name for their meeting:

    1. Each of the others writes a random ticket at `ticket/RANK`, over any old one.
    2. Rank 0 answers every ticket that it sees, with the meeting's name at `answer/TICKET`.
    3. Each reads the answer to its own ticket, and writes `NAME/arrived/RANK`.
    """
    if rank == 0:
        name = _host_meeting(store, world_size, while_waiting)
    else:
        name = _attend_meeting(store, rank)
    return torch.distributed.PrefixStore(name, store)


def _host_meeting(store: Any, world_size: int, while_waiting: Callable[[], None]) -> str:
    name = uuid.uuid4().hex
    deadline = time.monotonic() + TIMEOUT.total_seconds()
    answered = set()
    absent = list(range(1, world_size))
    while absent:
        while_waiting()
        if time.monotonic() > deadline:
            raise WorkerLostError(f"the worker of rank {absent[0]} never came")
        for rank in absent:
            if store.check([f"ticket/{rank}"]):
                ticket = store.get(f"ticket/{rank}").decode()
                if ticket not in answered:
                    store.set(f"answer/{ticket}", name)
                    answered.add(ticket)
        time.sleep(SECONDS_BETWEEN_LOOKS)
        absent = [rank for rank in absent if not store.check([f"{name}/arrived/{rank}"])]
    return name


def _attend_meeting(store: Any, rank: int) -> str:
    """There is no deadline, as rank 0 may still be evaluating an earlier run.

    If rank 0 fails, whatever started this worker ends it.
    """
    ticket = uuid.uuid4().hex
    store.set(f"ticket/{rank}", ticket)
    while not store.check([f"answer/{ticket}"]):
        time.sleep(SECONDS_BETWEEN_LOOKS)
    name = store.get(f"answer/{ticket}").decode()
    store.set(f"{name}/arrived/{rank}", "")
    return name


def _connect(store: Any, rank: int, world_size: int, on_loopback: bool) -> WorkerGroup:
    """Make a process group of our own, so that the caller's default one is left alone."""
    gloo: Any = torch.distributed.ProcessGroupGloo
    with _starting_batch_threads():
        if not on_loopback:  # gloo then goes by GLOO_SOCKET_IFNAME, or else by the host's name
            return WorkerGroup(gloo(store, rank, world_size, TIMEOUT))
        options = gloo._Options()  # noqa: SLF001
        options._devices = [gloo.create_device("127.0.0.1")]  # noqa: SLF001
        options._timeout = TIMEOUT  # noqa: SLF001
        return WorkerGroup(gloo(store, rank, world_size, options))


@contextlib.contextmanager
def _connecting() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise WorkerLostError(f"the workers could not connect: {error}") from None


@contextlib.contextmanager
def _starting_batch_threads() -> Iterator[None]:
    """Threads that start within this wait for a core when they wake, instead of taking one.

    When every core is busy, that cuts an exchange through gloo's threads from 2 ms to 0.5 ms.
    """
    with contextlib.ExitStack() as undo:
        with contextlib.suppress(AttributeError, OSError):  # only Linux has this policy
            if os.sched_getscheduler(0) == os.SCHED_OTHER:
                os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
                undo.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
        yield
