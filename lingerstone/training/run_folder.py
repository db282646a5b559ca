"""A run's folder: making it, saving and loading its checkpoint, and changing the run's length.

Every file is written whole or not at all, in an order that leaves the folder usable whenever the
process is killed. `config.yaml` comes first and makes the folder a run. `results.json` comes last
and marks it as finished.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from lingerstone.agents.neural.files import AGENT_FILE, CONFIG_FILE
from lingerstone.evaluation.results.stored import as_json, from_json
from lingerstone.evaluation.results.training import CurvePoint, TrainingResults
from lingerstone.helpers import files
from lingerstone.helpers.errors import InputError, printable
from lingerstone.helpers.locks import locked
from lingerstone.helpers.tensor_files import read_tensors, write_tensors

from .config import Config, load_config, make_config
from .objects import Objects

CONFIG = CONFIG_FILE
CHECKPOINT = "checkpoint.safetensors"
PROBES = "probes.json"  # what the user's code answered when the run began
RESULTS = "results.json"
REPORT = "report.html"
SNAPSHOTS = "snapshots"  # a folder of agents, one for each validation
EARLIER = "earlier"  # a folder of what a finished run had before it was made longer

CHECKPOINT_VERSION = 3
MAX_CHECKPOINT_BYTES = 8 * 2**30
BEST_PREFIX = "best/"  # of the arrays in a checkpoint that are the weights kept so far
SOURCE_PREFIX = "# Made from "  # of the first line of config.yaml
MAY_CHANGE_ON_RESUMING = ("steps", "device", "threads", "precision", "compile")


@dataclass
class Progress:
    """All that a run has to remember besides its learner. The checkpoint stores it by these names.

    Attributes:
        iteration: How many iterations are done.
        decisions: How many decisions the learner has learned from.
        seconds: The time spent on training and validation.
        curve: A point of the learning curves for each validation so far.
        trained_against: The names of the opponents that the agent has met.
        met: Their identities, by which they are known under any name.
        best_score: The validation score of the weights that are kept so far.
        best_steps: The step at which they were taken.
        best_weights: Those weights, as an agent file has them.
    """

    iteration: int = 0
    decisions: int = 0
    seconds: float = 0.0
    curve: list[CurvePoint] = field(default_factory=list)
    trained_against: list[str] = field(default_factory=list)
    met: list[str] = field(default_factory=list)
    best_score: float = -1.0
    best_steps: int = 0
    best_weights: dict[str, np.ndarray] = field(default_factory=dict)


def create_run(folder: Path | None, config: Config, name: str, source: str = "") -> Path:
    """Write the config into a new or empty folder, and return the folder.

    By default that is the first free `runs/<name>-<number>`. `source` is the config file that the
    user named, which the report mentions.
    """
    if folder is not None and is_run(folder):
        raise InputError(
            f"{folder} holds a run already; continue it with --resume, or choose another folder"
        )
    folder = files.empty_folder(folder, name)
    with files.create(folder / CONFIG) as file:  # of two runs that race for it, only one succeeds
        file.write(_config_text(config, source).encode())
    return folder


def is_run(folder: Path) -> bool:
    return (folder / CONFIG).is_file()


def has_checkpoint(folder: Path) -> bool:
    return (folder / CHECKPOINT).exists()


def is_finished(folder: Path) -> bool:
    return (folder / RESULTS).exists() and (folder / AGENT_FILE).exists()


def _config_text(config: Config, source: str) -> str:
    comment = f"{SOURCE_PREFIX}{printable(source)}\n" if source else ""
    return comment + config.to_yaml()


def source_of(folder: Path) -> str:
    """The config that the run was made from, if the comment at the top of its own still says."""
    text = (folder / CONFIG).read_text(encoding="utf-8-sig")
    first_line = text.partition("\n")[0].strip()
    return first_line.removeprefix(SOURCE_PREFIX) if first_line.startswith(SOURCE_PREFIX) else ""


def config_of(
    folder: Path, changes: Mapping[str, Any] | None = None, objects: Objects | None = None
) -> Config:
    """The run's config, with any changes that are asked for on resuming. Nothing is written."""
    if not is_run(folder):
        raise InputError(f"{folder} is not a run folder: it has no {CONFIG}")
    stored = load_config(folder / CONFIG, resolved=True, objects=objects)
    if not changes:
        return stored
    changed = load_config(folder / CONFIG, changes, resolved=True, objects=objects)
    _require_same_run(changed, stored, "--resume continues a run as it was set up")
    if changed.iterations < stored.iterations:
        _require_total_of_at_least(_steps_done(folder, stored), changed)
    return changed


def change_config(folder: Path, config: Config) -> None:
    """Store a config that `config_of` has changed."""
    with locked(folder):
        if config != config_of(folder):
            _require_checkpoint_if_finished(folder)
            files.replace(folder / CONFIG, _config_text(config, source_of(folder)))


def _steps_done(folder: Path, config: Config) -> int:
    if is_finished(folder):
        return TrainingResults.read(folder / RESULTS).training.steps
    if not has_checkpoint(folder):
        return 0
    _, about = _read_checkpoint(folder)
    return about["progress"]["iteration"] * config.steps_per_iteration


def has_steps_left(folder: Path, config: Config) -> bool:
    """Whether the run is unfinished, or has been given more steps since it finished."""
    return not is_finished(folder) or config.steps > _steps_done(folder, config)


def _require_total_of_at_least(steps_done: int, config: Config) -> None:
    if config.iterations * config.steps_per_iteration < steps_done:
        raise InputError(
            f"steps is the run's total, and cannot fall below {steps_done:,}, which are done"
        )


def _require_same_run(config: Config, original: Config, problem: str) -> None:
    differing = _differing_keys(original.to_dict(), config.to_dict())
    changed = [key for key in differing if key not in MAY_CHANGE_ON_RESUMING]
    if changed:
        raise InputError(
            f"{problem} ({', '.join(changed)}); only {', '.join(MAY_CHANGE_ON_RESUMING)} may change"
        )


def _differing_keys(before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    """Each in full, such as `ppo.learning_rate`."""
    keys = []
    for key in before | after:
        old, new = before.get(key, ...), after.get(key, ...)  # None may be a value
        if isinstance(old, dict) and isinstance(new, dict):
            keys += [f"{key}.{inner}" for inner in _differing_keys(old, new)]
        elif old != new:
            keys.append(key)
    return keys


def _require_unedited(folder: Path, config: Config, original: Config) -> None:
    _require_same_run(config, original, f"{folder / CONFIG} has been edited since the checkpoint")


def _require_checkpoint_if_finished(folder: Path) -> None:
    if is_finished(folder) and not has_checkpoint(folder):
        raise InputError(f"{folder} has no {CHECKPOINT} to go on from; start a new run with init")


def reopen_if_extended(folder: Path, config: Config) -> None:
    """Make a finished run unfinished again, if its config asks for more steps than it has done.

    Its agent, results and report are first copied to `earlier/<steps>`. Hold the folder's lock.
    """
    if not is_finished(folder):
        return
    results = TrainingResults.read(folder / RESULTS)
    original = make_config(results.config, resolved=True)
    steps_done = results.training.steps
    _require_unedited(folder, config, original)
    _require_total_of_at_least(steps_done, config)
    if config.iterations == original.iterations:
        return

    _require_checkpoint_if_finished(folder)
    load_checkpoint(folder, config)  # it must be sound before anything is removed
    archive = folder / EARLIER / str(steps_done)
    files.replace(archive / CONFIG, original.to_yaml())
    for name in (AGENT_FILE, REPORT, RESULTS):
        if (folder / name).exists():
            files.replace(archive / name, (folder / name).read_bytes())
    (folder / RESULTS).unlink()
    (folder / REPORT).unlink(missing_ok=True)


def remove_half_written_files(folder: Path) -> None:
    """Remove what a kill left of the run's own files as they were written. Hold the lock."""
    patterns = [f".{name}.*" for name in (CONFIG, PROBES, CHECKPOINT, AGENT_FILE, REPORT, RESULTS)]
    for pattern in (*patterns, f"{SNAPSHOTS}/.*", f"{EARLIER}/*/.*"):
        for path in filter(files.is_partial, folder.glob(pattern)):
            path.unlink(missing_ok=True)


def save_checkpoint(
    folder: Path, config: Config, learner_arrays: Mapping[str, np.ndarray], progress: Progress
) -> None:
    facts = dict(vars(progress))
    best_weights = facts.pop("best_weights")
    arrays = dict(learner_arrays)
    arrays |= {BEST_PREFIX + name: array for name, array in best_weights.items()}
    if sum(array.nbytes for array in arrays.values()) > MAX_CHECKPOINT_BYTES - 2**24:  # its header
        raise InputError(
            f"the checkpoint would be over the limit of {MAX_CHECKPOINT_BYTES >> 30} GiB, and "
            "could not be resumed; lower ppo.games, or the size of the network's inputs or memory"
        )
    about = {"version": CHECKPOINT_VERSION, "config": config.to_dict(), "progress": as_json(facts)}
    write_tensors(folder / CHECKPOINT, "checkpoint", arrays, about)


def load_checkpoint(folder: Path, config: Config) -> tuple[Progress, dict[str, np.ndarray]]:
    """The run's progress and its learner's arrays. A run that has not begun has no arrays."""
    if not has_checkpoint(folder):
        return Progress(), {}
    arrays, about = _read_checkpoint(folder)
    _require_unedited(folder, config, make_config(about["config"], resolved=True))
    curve = from_json(list[CurvePoint], about["progress"].pop("curve"))
    progress = Progress(**about["progress"], curve=curve)
    _require_total_of_at_least(progress.iteration * config.steps_per_iteration, config)

    learner_arrays = {}
    for name, array in arrays.items():
        if name.startswith(BEST_PREFIX):
            progress.best_weights[name.removeprefix(BEST_PREFIX)] = array
        else:
            learner_arrays[name] = array
    return progress, learner_arrays


def _read_checkpoint(folder: Path) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    return read_tensors(folder / CHECKPOINT, "checkpoint", CHECKPOINT_VERSION, MAX_CHECKPOINT_BYTES)
