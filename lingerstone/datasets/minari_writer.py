"""Writing a Minari data set so that it appears whole, or not at all.

Minari writes in place, and its HDF5 library crashes the process after a write has failed. So the
data set is built in a hidden folder, and a worker process does the writing to HDF5.

Minari is an extra, so it is imported only inside the functions that need it.
"""

import contextlib
import itertools
import os
import queue
import re
import sys
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from pathlib import Path
from typing import Any

import gymnasium

from lingerstone.helpers import files
from lingerstone.helpers.errors import InputError, JobError, brief, require_extra
from lingerstone.helpers.jobs import Job
from lingerstone.helpers.progress import OnProgress
from lingerstone.helpers.workers import Worker, stop_workers

EPISODES_AT_ONCE = 500
_DATASET_ID = re.compile(r"([\w-]{2,255}/)*[\w-]{1,240}-v\d{1,9}")  # each part names a folder


def free_folder_for(dataset_id: object) -> Path:
    """The folder that Minari gives this id. It is refused if it is taken, or cannot be made."""
    require_extra("data", "Minari", "minari", "h5py")
    from minari.storage import get_dataset_path

    if not (isinstance(dataset_id, str) and _DATASET_ID.fullmatch(dataset_id)):
        raise InputError(f"a Minari id looks like cards/search-v0, not {brief(dataset_id)}")
    try:
        folder = get_dataset_path(dataset_id).absolute()
    except OSError as error:
        reason = files.why_not_written(error)
        raise InputError(f"cannot make Minari's folder {error.filename}: {reason}") from None
    if os.path.lexists(folder):
        raise InputError(f"Minari has a data set {dataset_id} already; choose another id")
    nearest = next(parent for parent in folder.parents if os.path.lexists(parent))
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"cannot make {folder}, since {nearest} is not a writable folder")
    return folder


class DatasetWriter:
    """Fills the hidden folder of a data set. Get one from `dataset_writer`."""

    def __init__(self, storage: Any, worker: Worker) -> None:
        self._storage = storage
        self._worker = worker

    def add_episodes(self, episodes: Iterable[Any]) -> int:
        """Store `minari.EpisodeBuffer`s, and return how many the data set then has."""
        remaining = iter(episodes)
        writing: Future | None = None
        while True:
            batch = list(itertools.islice(remaining, EPISODES_AT_ONCE))  # while the worker writes
            if writing is not None:
                _wait_for(writing)
            if not batch:
                return self._storage.total_episodes
            job = Job("Minari", _write_episodes, (self._storage.data_path, batch))
            writing = self._worker.submit(job.pickled())

    def describe(self, agent_name: str, env: gymnasium.Env) -> None:
        """Say whose episodes they are, and what `recover_environment()` is to make."""
        assert env.spec is not None
        self._storage.update_metadata(
            {"algorithm_name": agent_name, "env_spec": env.spec.to_json()}
        )


@contextlib.contextmanager
def dataset_writer(dataset_id: str, env: gymnasium.Env) -> Iterator[DatasetWriter]:
    """Write a new data set with the spaces of `env`. Minari sees it only when the block ends."""
    folder = free_folder_for(dataset_id)
    import minari
    from minari.dataset.minari_storage import MinariStorage

    with files.create_folder(folder) as hidden:
        storage = MinariStorage.new(hidden / "data", env.observation_space, env.action_space)
        storage.update_metadata({"dataset_id": dataset_id, "minari_version": minari.__version__})
        worker = Worker(slot=0)
        try:
            yield DatasetWriter(storage, worker)
        finally:
            stop_workers([worker])
        _mark_namespaces(folder.parents[: dataset_id.count("/")])


def _mark_namespaces(folders: Iterable[Path]) -> None:
    """Do what Minari's `create_namespace` does, which a kill can leave with an empty file."""
    from minari.namespace import NAMESPACE_METADATA_FILENAME

    for folder in folders:
        if not (folder / NAMESPACE_METADATA_FILENAME).exists():
            files.replace(folder / NAMESPACE_METADATA_FILENAME, "{}")


def _wait_for(writing: Future) -> None:
    """A failure becomes an OSError, which `create_folder` reports under the data set's name."""
    try:
        failure = writing.result()
    except JobError as error:
        failure = OSError(str(error))
    if failure is not None:
        raise failure


def _write_episodes(data_folder: Path, episodes: list[Any], on_progress: OnProgress) -> Any:
    """The worker's job: add episodes to a data set. Returns the OSError that stopped it, if any.

    h5py meets most failed writes in a destructor. It reports them only to Python's two hooks, goes
    on, and later crashes. So it runs on a thread of its own, which the first report halts for good.
    """
    from minari.dataset.minari_storage import MinariStorage

    outcome: queue.SimpleQueue[OSError | None] = queue.SimpleQueue()

    def halt(error: BaseException | None) -> None:
        outcome.put(_as_os_error(error))
        threading.Event().wait()

    def write() -> None:
        try:
            MinariStorage.read(data_folder).update_episodes(episodes)
        except Exception as error:
            halt(error)
        outcome.put(None)

    sys.excepthook = lambda _kind, error, _traceback: halt(error)
    sys.unraisablehook = lambda report: halt(report.exc_value)
    threading.Thread(target=write, daemon=True).start()
    return outcome.get()


def _as_os_error(error: BaseException | None) -> OSError:
    """HDF5 buries the system's error number in a long message."""
    found = re.search(r"errno (?:= )?(\d+)", str(error), re.IGNORECASE)
    if found is None:
        return OSError(repr(error))
    return OSError(int(found[1]), os.strerror(int(found[1])))
