"""A run's folder: making it, its checkpoint, and making the run longer."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from lingerstone.agents.evaluation.results import read_document
from lingerstone.agents.neural.files import AGENT_FILE, CONFIG_FILE
from lingerstone.helpers import files
from lingerstone.helpers.errors import InputError, printable
from lingerstone.helpers.locks import locked
from lingerstone.helpers.tensor_files import read_tensors, write_tensors

from .config import Config, load_config, make_config

CONFIG, CHECKPOINT = CONFIG_FILE, "checkpoint.safetensors"
RESULTS, REPORT, SNAPSHOTS, EARLIER = "results.json", "report.html", "snapshots", "earlier"
CHECKPOINT_VERSION = 2
MAX_CHECKPOINT_BYTES = 8 * 2**30
SOURCE = "# Made from "
MAY_CHANGE = ("steps", "device", "threads")


@dataclass
class Progress:
    """All that a run has to remember besides its learner."""

    iteration: int = 0
    decisions: int = 0
    seconds: float = 0.0
    curve: list[dict[str, Any]] = field(default_factory=list)
    trained_against: list[str] = field(default_factory=list)
    met: list[str] = field(default_factory=list)
    best_score: float = -1.0
    best_steps: int = 0
    best_weights: dict[str, np.ndarray] = field(default_factory=dict)


def create_run(folder: Path | None, config: Config, name: str, source: str = "") -> Path:
    """Write the config into an empty folder; by default the first free `runs/<name>-<number>`."""
    if folder and (folder / CONFIG).exists():
        raise InputError(
            f"{folder} holds a run already; continue it with --resume, or choose another folder"
        )
    folder = files.empty_folder(folder, name)
    with files.create(folder / CONFIG) as file:  # exclusive, so only one of two racing runs gets it
        file.write(_text(config, source).encode())
    return folder


def _text(config: Config, source: str) -> str:
    return f"{SOURCE}{printable(source)}\n" * bool(source) + config.to_yaml()


def source_of(folder: Path) -> str:
    """The config that the run was made from, if a comment at the top of its own still says."""
    first = (folder / CONFIG).read_bytes().decode(errors="replace").partition("\n")[0].strip()
    return first.removeprefix(SOURCE) if first.startswith(SOURCE) else ""


def config_of(folder: Path, changes: Mapping[str, Any] | None = None) -> Config:
    if not (folder / CONFIG).is_file():
        raise InputError(f"{folder} is not a run folder: it has no {CONFIG}")
    config = load_config(folder / CONFIG, resolved=True)
    if changes:
        changed = load_config(folder / CONFIG, changes, resolved=True)
        _require_same_run(changed, config, "--resume continues a run as it was set up")
        return changed
    return config


def change_config(folder: Path, config: Config) -> None:
    """To one from `config_of`."""
    with locked(folder):
        if config != config_of(folder):
            _require_a_checkpoint(folder)
            files.replace(folder / CONFIG, _text(config, source_of(folder)))


def _require_same_run(config: Config, before: Config, problem: str) -> None:
    now, then = config.to_dict(), before.to_dict()
    if changed := [key for key in now if now[key] != then[key] and key not in MAY_CHANGE]:
        raise InputError(
            f"{problem} ({', '.join(changed)}); only steps, device and threads may change"
        )
    if config.iterations < before.iterations:
        raise InputError(f"steps is the run's total, and cannot fall below {before.steps:,}")


def _require_unedited(folder: Path, config: Config, stored: dict[str, Any]) -> Config:
    before = make_config(stored, resolved=True)
    _require_same_run(config, before, f"{folder / CONFIG} has been edited since the checkpoint")
    return before


def _require_a_checkpoint(folder: Path) -> None:
    if is_finished(folder) and not (folder / CHECKPOINT).exists():
        raise InputError(f"{folder} has no {CHECKPOINT} to go on from; start a new run with init")


def is_finished(folder: Path) -> bool:
    return (folder / RESULTS).exists() and (folder / AGENT_FILE).exists()


def reopen_if_extended(folder: Path, config: Config) -> None:
    """A finished run that has been given more steps keeps what it had, in `earlier/<steps>`."""
    if not is_finished(folder):
        return
    results = read_document(folder / RESULTS)
    before = _require_unedited(folder, config, results["config"])
    if config.iterations > before.iterations:
        _require_a_checkpoint(folder)
        load_checkpoint(folder, config)  # it must be sound before anything is moved
        kept = folder / EARLIER / str(results["training"]["steps"])
        files.replace(kept / CONFIG, before.to_yaml())
        for name in (AGENT_FILE, REPORT, RESULTS):
            if (folder / name).exists():
                files.replace(kept / name, (folder / name).read_bytes())
        for name in (RESULTS, REPORT):
            (folder / name).unlink(missing_ok=True)


def save_checkpoint(
    folder: Path, config: Config, arrays: dict[str, np.ndarray], progress: Progress
) -> None:
    facts = dict(vars(progress))
    best = {f"best/{name}": array for name, array in facts.pop("best_weights").items()}
    about = {"version": CHECKPOINT_VERSION, "config": config.to_dict(), "progress": facts}
    write_tensors(folder / CHECKPOINT, "checkpoint", arrays | best, about)


def load_checkpoint(folder: Path, config: Config) -> tuple[Progress, dict[str, np.ndarray]]:
    """With the learner's arrays, of which a new run has none."""
    if not (folder / CHECKPOINT).exists():
        return Progress(), {}
    arrays, about = read_tensors(
        folder / CHECKPOINT, "checkpoint", CHECKPOINT_VERSION, MAX_CHECKPOINT_BYTES
    )
    _require_unedited(folder, config, about["config"])
    best = [name for name in arrays if name.startswith("best/")]
    weights = {name.removeprefix("best/"): arrays.pop(name) for name in best}
    return Progress(**about["progress"], best_weights=weights), arrays
