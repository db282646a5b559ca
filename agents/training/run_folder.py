"""A run's folder: claiming it, and its checkpoint."""

import contextlib
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from lingerstone.agents.specs import AGENT_FILE
from lingerstone.helpers import files
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.tensor_files import read_tensors, write_tensors

from .config import Config, load_config, make_config
from .learners.learner import Learner, part_of

CONFIG, CHECKPOINT, RESULTS, REPORT = (
    "config.yaml",
    "checkpoint.safetensors",
    "results.json",
    "report.html",
)
LOCK = ".lock"
CHECKPOINT_VERSION = 2
MAX_CHECKPOINT_BYTES = 8 * 2**30


@dataclass
class Progress:
    """All that a run has to remember besides its learner."""

    iteration: int = 0
    decisions: int = 0
    seconds: float = 0.0
    curve: list[dict[str, Any]] = field(default_factory=list)
    best_score: float = -1.0
    best_steps: int = 0
    best_weights: dict[str, np.ndarray] = field(default_factory=dict)


def create_run(folder: Path | None, config: Config, name: str) -> Path:
    """Write the config into an empty folder; by default the first free `runs/<name>-<number>`."""
    if folder and (folder / CONFIG).exists():
        raise InputError(
            f"{folder} holds a run already; continue it with --resume, or choose another folder"
        )
    folder = files.empty_folder(folder, name)
    with files.create(folder / CONFIG) as file:  # exclusive, so only one of two racing runs gets it
        file.write(config.to_yaml().encode())
    return folder


def config_of(folder: Path) -> Config:
    if not (folder / CONFIG).is_file():
        raise InputError(f"{folder} is not a run folder: it has no {CONFIG}")
    return load_config(folder / CONFIG)


@contextlib.contextmanager
def locked(folder: Path) -> Iterator[None]:
    """The system drops this lock when a process dies, so a killed run leaves none behind."""
    try:
        lock = filelock.FileLock(folder / LOCK).acquire(blocking=False)
    except filelock.Timeout:
        raise InputError(f"{folder} is in use by another process") from None
    with lock:
        yield


def save_checkpoint(folder: Path, learner: Learner, progress: Progress) -> None:
    facts = asdict(progress)
    arrays = learner.save() | {
        f"best/{name}": array for name, array in facts.pop("best_weights").items()
    }
    about = {"version": CHECKPOINT_VERSION, "config": learner.config.to_dict(), "progress": facts}
    write_tensors(folder / CHECKPOINT, "checkpoint", arrays, about)


def require_unedited(folder: Path, config: Config, stored: dict[str, Any]) -> None:
    now, then = config.to_dict(), make_config(stored).to_dict()
    if changed := [
        key for key in now if now[key] != then[key] and key not in ("device", "threads")
    ]:
        raise InputError(
            f"{folder / CONFIG} has been edited since the checkpoint ({', '.join(changed)}); "
            "only device and threads may change"
        )


def is_finished(folder: Path) -> bool:
    return (folder / RESULTS).exists() and (folder / AGENT_FILE).exists()


def load_checkpoint(folder: Path, learner: Learner) -> Progress:
    if not (folder / CHECKPOINT).exists():
        return Progress()
    arrays, about = read_tensors(
        folder / CHECKPOINT, "checkpoint", CHECKPOINT_VERSION, MAX_CHECKPOINT_BYTES
    )
    require_unedited(folder, learner.config, about["config"])
    learner.restore(arrays)
    return Progress(**about["progress"], best_weights=part_of(arrays, "best"))
