"""One config over seeds and a grid of settings."""

import contextlib
import hashlib
import itertools
import json
import math
import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from lingerstone.agents.evaluation.intervals import estimate_mean
from lingerstone.agents.evaluation.results import VERSION, read_document, versions, write_document
from lingerstone.agents.reporting.plots import sweep_plot
from lingerstone.agents.specs import agent_files
from lingerstone.helpers import files
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.workers import Outcomes, run_locally, run_on_cluster, why_failed

from .config import Config, load_config
from .run import check_runnable, train
from .run_folder import (
    CHECKPOINT,
    CONFIG,
    LOCK,
    RESULTS,
    config_of,
    create_run,
    is_finished,
    locked,
)

SUMMARY, PLOT = "sweep.json", "sweep.png"
MAX_RUNS = 1000


class Planned(NamedTuple):
    label: str
    settings: dict[str, Any]
    config: Config
    name: str


def plan_sweep(
    config: str, fixed: Mapping[str, Any], grid: Mapping[str, Sequence[Any]], seeds: Sequence[int]
) -> list[Planned]:
    """Every run's config, checked, before any run starts."""
    total = len(seeds) * math.prod(map(len, grid.values()))
    if not 1 <= total <= MAX_RUNS:
        raise InputError(f"a sweep takes 1 to {MAX_RUNS:,} runs, not {total:,}")
    if clash := sorted(set(grid) & {"seed", *fixed}):
        raise InputError(f"{clash[0]} cannot be in the grid: --set or --seeds gives it")
    plan = []
    for values in itertools.product(*grid.values()):
        settings = dict(zip(grid, values, strict=True))
        label = ", ".join(f"{key}={_as_typed(value)}" for key, value in settings.items()) or "base"
        slug = re.sub(r"[^\w.=,-]", "_", label.replace(", ", ","))
        if slug != label.replace(", ", ",") or len(slug) > 100:
            slug = f"{slug[:100]}-{hashlib.sha256(label.encode()).hexdigest()[:8]}"
        for seed in seeds:
            run = load_config(config, {**fixed, **settings, "seed": seed})
            plan.append(Planned(label, settings, run, f"{slug},seed={seed}"))
        check_runnable(plan[-1].config)
    if len({json.dumps(run.config.to_dict()) for run in plan}) < len(plan):
        raise InputError("a seed or a grid value is repeated")
    return plan


def _as_typed(value: Any) -> str:
    return f"[{','.join(map(str, value))}]" if isinstance(value, list) else str(value)


def run_sweep(
    plan: Sequence[Planned],
    folder: Path,
    workers: int | None = None,
    scheduler: str | None = None,
    tell: Callable[[str], None] = lambda _: None,
) -> dict[str, Any]:
    if not (folder / SUMMARY).exists():
        write_document(files.empty_folder(folder, "") / SUMMARY, _summary([], folder, {}))
    with locked(folder):
        earlier = {path.parent.name for path in folder.glob(f"*/{CONFIG}")}
        if left_out := sorted(earlier - {run.name for run in plan}):
            raise InputError(
                f"{folder} holds another sweep, with the run {left_out[0]}; choose another --out"
            )
        for run in plan:
            if (folder / run.name / CONFIG).exists() and config_of(folder / run.name) != run.config:
                raise InputError(
                    f"{folder / run.name} holds a run with other settings; choose another --out"
                )
        for run in plan:
            if not (folder / run.name / CONFIG).exists():
                create_run(folder / run.name, run.config, "")
        todo = [run for run in plan if not is_finished(folder / run.name)]
        tell(f"{len(todo)} of {len(plan)} runs to do")
        failed = {}
        with contextlib.closing(_train_all(todo, folder, workers, scheduler)) as outcomes:
            for index, outcome in outcomes:
                name = todo[index].name
                if isinstance(outcome, BaseException):
                    failed[name] = why_failed(outcome)
                tell(f"{name}: {'failed' if name in failed else 'finished'}")
        summary = _summary(
            [run for run in plan if run.name not in failed], folder, dict(sorted(failed.items()))
        )
        write_document(folder / SUMMARY, summary)
        if summary["points"]:
            files.replace(folder / PLOT, sweep_plot(summary))
    return summary


def _train_all(
    runs: Sequence[Planned], folder: Path, workers: int | None, scheduler: str | None
) -> Outcomes:
    folders = [folder / run.name for run in runs]
    if not scheduler or not runs:
        yield from run_locally(train, [(one, True) for one in folders], workers)
        return
    specs = {
        spec for run in runs for spec in (*run.config.opponents, *run.config.evaluation.against)
    }
    jobs = [
        ({n: (one / n).read_bytes() for n in (CONFIG, CHECKPOINT) if (one / n).exists()},)
        for one in folders
    ]
    for index, outcome in run_on_cluster(_train_elsewhere, jobs, scheduler, agent_files(specs)):
        if isinstance(outcome, dict):
            for name in sorted(outcome, key=lambda name: name == RESULTS):  # last: it marks the end
                files.replace(folders[index] / Path(name).name, outcome[name])
        yield index, outcome


def _train_elsewhere(contents: dict[str, bytes]) -> dict[str, bytes]:
    """A run folder's files in, and the finished folder's files out."""
    with tempfile.TemporaryDirectory() as scratch:
        for name, content in contents.items():
            Path(scratch, name).write_bytes(content)
        train(Path(scratch), quiet=True)
        return {
            path.name: path.read_bytes() for path in Path(scratch).iterdir() if path.name != LOCK
        }


def _summary(finished: Sequence[Planned], folder: Path, failed: dict[str, str]) -> dict[str, Any]:
    points = []
    for label, group in itertools.groupby(finished, key=lambda run: run.label):
        runs = list(group)
        by_opponent = list(
            zip(
                *(read_document(folder / run.name / RESULTS)["results"] for run in runs),
                strict=True,
            )
        )
        points.append(
            {
                "label": label,
                "settings": runs[0].settings,
                "config": runs[0].config.to_dict(),
                "seeds": [run.config.seed for run in runs],
                "win_rates": {seeds[0]["against"]: _across_seeds(seeds) for seeds in by_opponent},
                "at_limit": {
                    seeds[0]["against"]: float(np.mean([r["at_limit"] for r in seeds]))
                    for seeds in by_opponent
                },
            }
        )
    return {
        "version": VERSION,
        "kind": "sweep",
        "points": points,
        "failed": failed,
        "versions": versions(),
    }


def _across_seeds(results: Sequence[dict[str, Any]]) -> dict[str, Any]:
    rates = [result["win_rate"]["mean"] for result in results]
    if len(rates) == 1:
        return {"mean": rates[0], "low": None, "high": None, "by_seed": rates}
    mean, low, high = estimate_mean(np.array(rates))
    return {"mean": mean, "low": max(low, 0.0), "high": min(high, 1.0), "by_seed": rates}
