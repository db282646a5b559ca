"""Training one config over several seeds and a grid of settings.

`plan_sweep` lists and checks the runs. `run_sweep` gives each a folder, trains those that are
not finished as jobs, and sums up their results.
"""

import hashlib
import itertools
import json
import math
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from lingerstone.agents.neural.files import SWEEP_FILE
from lingerstone.evaluation.across_seeds import sweep_point
from lingerstone.evaluation.results.sweep import SweepResults
from lingerstone.evaluation.results.training import TrainingResults
from lingerstone.helpers import files
from lingerstone.helpers.errors import InputError, JobError
from lingerstone.helpers.jobs import Job
from lingerstone.helpers.locks import locked
from lingerstone.helpers.probes import SAY_SO, alike
from lingerstone.helpers.progress import OnProgress
from lingerstone.helpers.runners import Runner

from .config import Config, load_config, self_contained
from .objects import Objects, keywords_of, without_number
from .probing import Probes, has_begun, keep_answers, kept_answers, probes_of, require_same_code
from .run import check_runnable, train
from .run_folder import CHECKPOINT, CONFIG, RESULTS, SNAPSHOTS, config_of, create_run, is_finished

MAX_RUNS = 1000
MAX_LABEL_IN_NAME = 100  # characters of a grid point's label in its runs' folder names

# The files of a run's folder, by their paths within it.
RunFiles = dict[str, bytes]


class Planned(NamedTuple):
    """One run of a sweep."""

    label: str  # of its point in the grid, such as "ppo.entropy=0.1, rules.players=3"
    settings: dict[str, Any]  # the grid's values at that point
    config: Config  # with all the agents and code that it names, ready to be sent to a worker
    name: str  # of its folder
    probes: Probes  # of what the config only names, which all the runs at its point share


def named_as_before(given: Objects, folder: Path) -> Objects:
    """Those of these objects that a sweep's folder has runs for, under the names that they had.

    Objects of one name are numbered in the order in which they are given, and that may have
    changed. So each name goes to an object that answers as that name's did.
    """
    things = given.things()
    as_they_are = {name: name for name in things}
    found: dict[str, str] = {}  # the name that each has now, by the name that it had
    for run in _runs_in(folder):
        kept = kept_answers(run) or {}
        if any(name.startswith("<") and name not in things for name in kept):
            continue  # it belongs to another sweep, and will be refused
        for old, answers in kept.items():
            namesakes = [name for name in things if without_number(name) == without_number(old)]
            if old in found or len(namesakes) < 2:
                continue
            for name in sorted(namesakes, key=lambda name: name != old):
                config = config_of(run, objects=given.renamed(as_they_are | found | {old: name}))
                probe = probes_of(config, with_init=False)[old]
                if name not in found.values() and alike(answers, probe.answers):
                    found[old] = name
                    break
    return given.renamed(found)


def _runs_in(folder: Path) -> list[Path]:
    return sorted(path.parent for path in folder.glob(f"*/{CONFIG}"))


def plan_sweep(
    source: Any,
    fixed: Mapping[str, Any],
    grid: Mapping[str, Sequence[Any]],
    seeds: Sequence[int],
    objects: Objects | None = None,
) -> list[Planned]:
    """List a run for each seed at each point of the grid, and refuse any that could not be trained.

    Args:
        source: The config, as `load_config` takes it.
        fixed: Settings for every run.
        grid: The values to try for each of some other settings.
        seeds: One for each run at a point.
        objects: What the names in these settings stand for, where they came from Python.
    """
    total = len(seeds) * math.prod(len(values) for values in grid.values())
    if not 1 <= total <= MAX_RUNS:
        raise InputError(f"a sweep takes 1 to {MAX_RUNS:,} runs, not {total:,}")
    for key in grid:
        if key == "seed" or key in fixed:
            raise InputError(f"{key} cannot be in the grid: --set or --seeds gives it")

    plan = []
    for values in itertools.product(*grid.values()):
        settings = dict(zip(grid, values, strict=True))
        label = _label_of(settings)
        configs = [
            load_config(source, {**fixed, **settings, "seed": seed}, objects=objects)
            for seed in seeds
        ]
        # They differ only in their seeds, so one check and one reading of their files will do.
        check_runnable(configs[0])
        first = self_contained(configs[0])
        probes = probes_of(first)
        for config in configs:
            name = _folder_name(label, config.seed)
            whole = config.with_objects(first.objects)
            plan.append(Planned(_explained(label, first), settings, whole, name, probes))

    distinct_configs = {json.dumps(run.config.to_dict()) for run in plan}
    if len(distinct_configs) < len(plan):
        raise InputError("a seed or a grid value is repeated")
    return plan


def _label_of(settings: Mapping[str, Any]) -> str:
    if not settings:
        return "base"
    return ", ".join(f"{key}={_as_typed(value)}" for key, value in settings.items())


def _explained(label: str, config: Config) -> str:
    """`loss=<aux-2>` says little, so that of a `partial` becomes `loss=<aux-2>(weight=10)`."""
    keywords = config.loss_code and keywords_of(config.loss_code.thing)
    if not keywords:
        return label
    return label.replace(f"loss={config.loss}", f"loss={config.loss}({keywords})")


def _as_typed(value: Any) -> str:
    """A setting's value much as it is typed on the command line, with no spaces or quotes."""
    if isinstance(value, dict):
        pairs = ",".join(f"{key}:{_as_typed(item)}" for key, item in value.items())
        return "{" + pairs + "}"
    if isinstance(value, list):
        return "[" + ",".join(str(item) for item in value) + "]"
    return str(value)


def _folder_name(label: str, seed: int) -> str:
    """A name that every file system takes. Where it loses part of the label, it gains a hash."""
    compact = label.replace(", ", ",")
    name = re.sub(r"[^\w.=,-]", "_", compact)[:MAX_LABEL_IN_NAME]
    if name != compact:
        name += "-" + hashlib.sha256(label.encode()).hexdigest()[:8]
    return f"{name},seed={seed}"


def run_sweep(
    plan: Sequence[Planned],
    folder: Path,
    runner: Runner,
    *,
    tell: Callable[[str], None],
    on_progress: OnProgress,
    source: str = "",
) -> SweepResults:
    """Train the runs that are not finished yet, and write the sweep's tables and plots.

    Args:
        plan: From `plan_sweep`.
        folder: New, empty, or that of an earlier sweep whose runs are all in the plan.
        runner: Where to train.
        tell: Shows the user a line of text.
        on_progress: Told what share of the training is done.
        source: The name of the config's file, which each run notes in its own config.
    """
    if not (folder / SWEEP_FILE).exists():
        files.empty_folder(folder, "sweep")
        SweepResults(points=(), failed={}).write(folder / SWEEP_FILE)  # it marks a sweep's folder
    with locked(folder):
        _require_same_sweep(plan, folder)
        if not runner.assume_unchanged:
            _require_same_code(plan, folder)
        for run in plan:
            if not (folder / run.name / CONFIG).exists():
                create_run(folder / run.name, run.config, "", source)
            keep_answers(folder / run.name, run.config, run.probes)
        unfinished = [run for run in plan if not is_finished(folder / run.name)]
        tell(f"{len(unfinished)} of {len(plan)} runs to do")
        failed = _train_all(unfinished, folder, runner, tell, on_progress)
        summary = _sum_up(plan, folder, failed)
        summary.fill_folder(folder)
    return summary


def _require_same_sweep(plan: Sequence[Planned], folder: Path) -> None:
    """Refuse a folder that has a run which the plan lacks, or would train with other settings."""
    planned = {run.name: run.config for run in plan}
    earlier = [run.name for run in _runs_in(folder)]
    for name in earlier:
        if name not in planned:
            raise InputError(
                f"{folder} holds another sweep, with the run {name}; choose another --out"
            )
    for name in earlier:
        if config_of(folder / name) != planned[name]:
            raise InputError(
                f"{folder / name} holds a run with other settings; choose another --out"
            )


def _require_same_code(plan: Sequence[Planned], folder: Path) -> None:
    has_namesakes = any(re.search(r"-\d+>", run.label) for run in plan)
    for run in plan:
        run_folder = folder / run.name
        if has_namesakes and has_begun(run_folder) and kept_answers(run_folder) is None:
            raise InputError(
                f"{run_folder} is from an earlier release, which knew the objects of a grid only "
                f"by their order. If they are the same, with any new ones last, {SAY_SO}"
            )
        require_same_code(run_folder, run.config, run.probes)


def _train_all(
    runs: Sequence[Planned],
    folder: Path,
    runner: Runner,
    tell: Callable[[str], None],
    on_progress: OnProgress,
) -> dict[str, str]:
    """Train each run as a job. Returns why each one that failed did so, by its name."""
    failed = {}

    def on_result(name: str, run_files: RunFiles | None) -> None:
        if run_files is not None:
            _store(run_files, folder / name)
        tell(f"{name}: finished")

    def on_failure(name: str, error: JobError) -> None:
        failed[name] = str(error)
        for line in error.users_traceback.splitlines():
            tell(line)
        tell(f"{name}: failed")

    jobs = {run.name: _job_for(run, folder / run.name, runner) for run in runs}
    runner.map(jobs, on_progress, on_result=on_result, on_failure=on_failure)
    return failed


def _job_for(run: Planned, run_folder: Path, runner: Runner) -> Job[RunFiles | None]:
    probes = tuple(run.probes.values())
    if runner.shares_our_disk:
        return Job(run.name, _train_in_place, (run.config, run_folder), probes)
    needed = [run_folder / CONFIG, run_folder / CHECKPOINT]
    run_files = {path.name: path.read_bytes() for path in needed if path.exists()}
    return Job(run.name, _train_a_copy, (run.config, run.name, run_files), probes)


def _train_in_place(config: Config, run_folder: Path, on_progress: OnProgress) -> None:
    train(run_folder, quiet=True, on_progress=on_progress, config=config)


def _train_a_copy(
    config: Config, name: str, run_files: RunFiles, on_progress: OnProgress
) -> RunFiles:
    """On a cluster: train in a temporary folder with these files, and return all that it has."""
    with tempfile.TemporaryDirectory() as parent:
        run_folder = Path(parent, name)  # the report takes its title from the name
        _store(run_files, run_folder)
        _train_in_place(config, run_folder, on_progress)
        return {
            path.relative_to(run_folder).as_posix(): path.read_bytes()
            for path in run_folder.rglob("*")
            if path.is_file() and not path.name.startswith(".")
        }


def _store(run_files: RunFiles, run_folder: Path) -> None:
    """Write the files into a run's folder. The results go last, since they mark it as finished."""
    for name in sorted(run_files, key=lambda name: name == RESULTS):
        # The names come from another machine, so they may choose no folder but the snapshots'.
        is_snapshot = name.startswith(f"{SNAPSHOTS}/")
        parent = run_folder / SNAPSHOTS if is_snapshot else run_folder
        files.replace(parent / Path(name).name, run_files[name])


def _sum_up(plan: Sequence[Planned], folder: Path, failed: Mapping[str, str]) -> SweepResults:
    """The results at each point of the grid, across those of its runs that did not fail."""
    finished = [run for run in plan if run.name not in failed]
    points = []
    for label, group in itertools.groupby(finished, key=lambda run: run.label):
        runs = list(group)
        results = [TrainingResults.read(folder / run.name / RESULTS) for run in runs]
        points.append(sweep_point(label, runs[0].settings, results))
    return SweepResults(points=tuple(points), failed=dict(sorted(failed.items())))
