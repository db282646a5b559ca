"""The public functions that train agents. The command line is a shell over these."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Unpack

from ._experiments import Location, Run, optional_path, rules_from
from .agents.reporting.progress import progress_meter, tell
from .agents.specs import Spec
from .agents.training import run_folder
from .agents.training.config import load_config
from .agents.training.exploit import METHODS
from .agents.training.exploit import exploit as find_holes
from .agents.training.from_python import as_settings
from .envs.games.rules import OptionsBesideDeals
from .helpers import signals
from .helpers.errors import (
    InputError,
    brief,
    checked_dict,
    one_of,
    require_extra,
    whole_number,
)
from .helpers.seeds import MAX_SEED, is_list
from .helpers.stand_ins import standing_in

ConfigSource = Location | Mapping[str, Any]


def train(
    config: ConfigSource | None = None,
    out: Location | None = None,
    settings: Mapping[str, Any] | None = None,
    *,
    resume: Location | None = None,
    callback: Callable[[dict[str, float], int], object] | None = None,
    quiet: bool = False,
) -> Run | None:
    """Train an agent, then measure it against the baselines.

    Args:
        config: A YAML file, a shipped config such as `linger4.yaml`, or a dict of settings.
        out: The run folder, new or empty; by default one under `runs/`.
        settings: Overrides, such as `{"rules.players": 5}`. Here, and in a dict config, an
            opponent may be an object, and `network.class` the class itself.
        resume: A run folder to continue, in place of `config` and `out`. `settings` may then
            raise `steps`, or change `device` or `threads`.
        callback: Called as `callback(figures, steps)` with all that goes to TensorBoard, which
            is how `wandb.log` and `mlflow.log_metrics` take them.
        quiet: Show no progress.

    Returns:
        The run. Under `torchrun`, every process but the first returns `None`.
    """
    things: dict[str, Any] = {}
    source = as_settings(config, things)
    changes = as_settings(checked_dict("settings", settings), things)
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function, not {brief(callback)}")
    with standing_in(things):
        if "TORCHELASTIC_RUN_ID" in os.environ and _follows():
            return None
        folder, resolved = optional_path(resume), resolve_config(source, out, changes, resume)
        require_training()
        from .agents.training import run

        finished = folder and run_folder.is_finished(folder)
        finished = finished and resolved == run_folder.config_of(folder)  # type: ignore[arg-type]
        run.check_runnable(
            resolved, fresh=not (folder and (folder / run_folder.CHECKPOINT).exists())
        )
        if folder:
            run_folder.change_config(folder, resolved)
        else:
            folder = run_folder.create_run(
                optional_path(out), resolved, _stem(source), _named(source)
            )
        training = f"Training on {resolved.resolved_rules}, in {folder}"
        tell("This run has finished." if finished else training, quiet)
        return Run(folder, run.train(folder, quiet, callback))


def resolve_config(config: Any, out: Any, changes: Mapping[str, Any], resume: Any) -> Any:
    if resume is not None and (config is not None or out is not None):
        raise InputError("--resume continues a run as it was set up; leave out --config and --out")
    if resume is not None:
        return run_folder.config_of(Path(resume), changes)
    if not config:
        raise InputError("give --config, such as --config linger4.yaml, or --resume DIR")
    return load_config(config, changes)


def _follows() -> bool:
    require_training()
    from .agents.training import crew

    if rank := crew.launched_workers()[0]:
        crew.follow(crew.join_launched_team())
    return rank > 0


def exploit(
    agent: Spec,
    game: str,
    steps: int = 4_000_000,
    deals: int = 5000,
    seed: int = 0,
    *,
    method: Literal["both", "ppo", "rollout"] = "both",
    out: Location | None = None,
    quiet: bool = False,
    rules: Mapping[str, Any] | None = None,
    **options: Unpack[OptionsBesideDeals],
) -> Run:
    """Look for a best response to a table of an agent: a lower bound on its exploitability.

    Args:
        agent: A spec or an object.
        game: `linger_longer` or `rolling_stone`.
        steps: Decisions to train a response on. Playouts ask the agent for 25 times as many.
        deals: To measure the responses on. Playouts take as many of them as they can afford.
        seed: Fixes the training and the deals.
        method: `ppo` trains a response, from the agent's weights if it has any. `rollout` plays
            each card out with the agent in every seat. `both` reports the better.
        out: The run folder; by default one under `runs/`. Give it again to resume training.
        quiet: Show no progress.
        rules: Rule options as a dict, which is how to give the rule `deals`.
        **options: Rule options, such as `players=5`.
    """
    resolved, things = rules_from(game, rules, options), dict[str, Any]()
    specs = as_settings(agent if isinstance(agent, list | tuple) else [agent], things)
    if not all(isinstance(one, str) for one in specs):
        raise InputError(f"{brief(agent)} is not an agent")
    spec = "+".join(specs)
    if (how := one_of("method", method, METHODS)) != "rollout":
        require_training()

    with standing_in(things):
        results, folder = find_holes(
            spec, resolved, steps, deals, seed, optional_path(out), quiet, how
        )
    return Run(folder, results)


def sweep(
    config: ConfigSource,
    out: Location | None = None,
    settings: Mapping[str, Any] | None = None,
    *,
    seeds: int | Sequence[int] = 3,
    grid: Mapping[str, Sequence[Any]] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
) -> Run:
    """Train a config over seeds and a grid of settings. Call it again to finish what is left.

    Args:
        config: As for `train`.
        out: The sweep's folder; by default `sweeps/<config>`.
        settings: Overrides for every run, as for `train`.
        seeds: How many, counting up from the config's own; or a list.
        grid: Values to try for each setting, such as `{"ppo.entropy": [0.01, 0.05]}`.
        workers: Local processes; by default one a core.
        scheduler: The address of a Dask cluster to use instead.
        quiet: Show no progress.

    Returns:
        The sweep. Runs that failed are in its `results["failed"]`.
    """
    things: dict[str, Any] = {}
    given = config, checked_dict("settings", settings), checked_dict("grid", grid)
    source, fixed, values = (as_settings(one, things) for one in given)
    if not all(map(is_list, values.values())):
        raise InputError(f"the grid needs a list of values for each setting, not {brief(grid)}")
    with standing_in(things):
        first = load_config(source, fixed | {key: each[0] for key, each in values.items() if each})
        as_settings(first.to_dict(), things)  # a config file too may name what a notebook defines
    require_training()
    from .agents.training.sweep import MAX_RUNS, plan_sweep, run_sweep

    if not is_list(seeds):
        seeds = range(first.seed, first.seed + whole_number("seeds", seeds, 1, MAX_RUNS))
    chosen = [whole_number("a seed", seed, 0, MAX_SEED) for seed in seeds]
    folder = optional_path(out) or Path("sweeps", _stem(source))
    with signals.stoppable(), standing_in(things), progress_meter("Training", quiet) as meter:
        plan = plan_sweep(source, fixed, values, chosen)
        results = run_sweep(
            plan, folder, workers, scheduler, lambda m: tell(m, quiet), meter, _named(source)
        )
    return Run(folder, results)


def require_training() -> None:
    require_extra("train", "training", "torch", "sb3_contrib", "tensorboard", "matplotlib")


def _named(config: Any) -> str:
    return config if isinstance(config, str) else ""


def _stem(config: Any) -> str:
    return Path(config).stem if isinstance(config, str) else "run"
