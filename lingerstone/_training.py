"""The public functions that train agents. The command line is a shell over these."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Unpack

from ._experiments import Location, Run, optional_path, rules_from
from .agents.names import refuse_as_out
from .agents.specs import Spec
from .envs.games.rules import OptionsBesideDeals
from .evaluation.duplicate import checked_deals
from .helpers import signals
from .helpers.errors import (
    InputError,
    brief,
    checked_dict,
    flag,
    one_of,
    require_extra,
    whole_number,
)
from .helpers.runners import Runner
from .helpers.seeds import MAX_SEED, checked_seed, is_list
from .reporting.progress import progress_meter, tell
from .training import run_folder
from .training.config import Config, load_config
from .training.config_checks import warn_of_ignored_settings
from .training.exploit import METHODS, Attack, find_best_response
from .training.objects import Objects
from .training.settings import MAX_STEPS

ConfigSource = Location | Mapping[str, Any]


def train(
    config: ConfigSource | None = None,
    out: Location | None = None,
    settings: Mapping[str, Any] | None = None,
    *,
    resume: Location | None = None,
    callback: Callable[[dict[str, float], int], object] | None = None,
    quiet: bool = False,
    assume_unchanged: bool = False,
) -> Run | None:
    """Train an agent, then measure it against the baselines.

    Args:
        config: A YAML file, a shipped config such as `linger4.yaml`, or a dict of settings.
        out: The run folder, new or empty; by default one under `runs/`.
        settings: Overrides, such as `{"rules.players": 5}`. Here, and in a dict config, an
            opponent may be an object, `network.class` the class itself, and `loss` the function.
        resume: A run folder to continue, in place of `config` and `out`. `settings` may then
            change `device`, `threads`, `precision` or `compile`, or `steps` to any total not below
            the steps done.
        callback: Called as `callback(figures, steps)` with all that goes to TensorBoard. Both
            `wandb.log` and `mlflow.log_metrics` can be given as they are.
        quiet: Show no progress.
        assume_unchanged: Take your word that your code is the same as it was, where it cannot
            answer alike twice. Otherwise what the folder holds is used only if it does.

    Returns:
        The run. Under `torchrun`, every process but the first returns `None`.
    """
    objects = Objects()
    source = objects.name_all_in(config)
    changes = objects.name_all_in(checked_dict("settings", settings))
    assume_unchanged = flag("assume_unchanged", assume_unchanged)
    if callback is not None and not callable(callback):
        raise InputError(f"callback must be a function, not {brief(callback)}")
    if _work_if_launched_as_follower(objects):
        return None

    folder = optional_path(resume)
    resolved = resolve_config(source, out, changes, folder, objects)
    require_training()
    from .training import probing, run  # only now, since torch takes seconds to load

    if folder is None:
        run.check_runnable(resolved)
        warn_of_ignored_settings([resolved])
        folder = run_folder.create_run(
            optional_path(out), resolved, _short_name(source), _file_name(source)
        )
    else:
        run.check_runnable(resolved, fresh=not run_folder.has_checkpoint(folder))
    probes = probing.probes_of(resolved, with_init=not probing.has_begun(folder))
    with progress_meter("Trying your code out", quiet):
        if not assume_unchanged:
            probing.require_same_code(folder, resolved, probes)
        if resume is not None:
            run_folder.change_config(folder, resolved)
        probing.keep_answers(folder, resolved, probes)

    if run_folder.has_steps_left(folder, resolved):
        tell(f"Training on {resolved.resolved_rules}, in {folder}", quiet)
    else:
        tell("This run has finished.", quiet)
    for_workers = () if assume_unchanged else tuple(probes.values())
    results = run.train(folder, resolved, quiet, callback, probes=for_workers)
    return Run(folder, results.to_dict())


def resolve_config(
    source: Any,
    out: Location | None,
    changes: Mapping[str, Any],
    resume: Path | None,
    objects: Objects | None = None,
) -> Config:
    """The config that `train` would run with these arguments. Nothing is written."""
    if resume is not None:
        if source is not None or out is not None:
            raise InputError(
                "--resume continues a run as it was set up; leave out --config and --out"
            )
        return run_folder.config_of(resume, changes, objects)
    refuse_as_out(out)
    if not source:
        raise InputError("give --config, such as --config linger4.yaml, or --resume DIR")
    return load_config(source, changes, objects=objects)


def _work_if_launched_as_follower(objects: Objects) -> bool:
    """Under `torchrun`, every process but the first takes its orders here until the run ends.

    Returns whether this process was one of those.
    """
    if "TORCHELASTIC_RUN_ID" not in os.environ:
        return False
    require_training()
    from .training.distributed import follow_rank_zero
    from .training.rendezvous import join_launched_group, launched_rank

    if launched_rank() == 0:
        return False
    follow_rank_zero(join_launched_group(), objects)
    return True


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
    assume_unchanged: bool = False,
    rules: Mapping[str, Any] | None = None,
    **options: Unpack[OptionsBesideDeals],
) -> Run:
    """Look for a best response to a table of an agent: a lower bound on its exploitability.

    Args:
        agent: A spec or an object.
        game: `linger_longer` or `rolling_stone`.
        steps: Decisions to train a response on. Playouts ask the agent for 6 times as many.
        deals: To measure the responses on. Playouts take as many of them as they can afford.
        seed: Fixes the training and the deals.
        method: `ppo` trains a response, from the agent's weights if it is a network with no
            memory. `rollout` plays each card out with the agent in every seat. `both` chooses the
            one whose interval has the higher lower end, and measures it again on fresh deals.
        out: The run folder; by default one under `runs/`. Give it again to resume training.
        quiet: Show no progress.
        assume_unchanged: Take your word that your code is the same as it was, where it cannot
            answer alike twice. Otherwise what the folder holds is used only if it does.
        rules: Rule options as a dict, which is how to give the rule `deals`.
        **options: Rule options, such as `players=5`.
    """
    objects = Objects()
    names = objects.name_all_in(agent if is_list(agent) else [agent])
    if not all(isinstance(name, str) for name in names):
        raise InputError(f"{brief(agent)} is not an agent")
    attack = Attack(
        target="+".join(names),
        objects=objects,
        rules=rules_from(game, rules, options),
        method=one_of("method", method, METHODS),
        steps=whole_number("steps", steps, 1, MAX_STEPS),
        deals=checked_deals(deals),
        seed=checked_seed(seed),
        quiet=quiet,
        assume_unchanged=flag("assume_unchanged", assume_unchanged),
    )
    refuse_as_out(out)
    if attack.method != "rollout":
        require_training()
    findings, folder = find_best_response(attack, optional_path(out))
    return Run(folder, findings.to_dict())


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
    assume_unchanged: bool = False,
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
        assume_unchanged: Take your word that your code is the same as it was, where it cannot
            answer alike twice. Otherwise what the folder holds is used only if it does.

    Returns:
        The sweep. Runs that failed are in its `results["failed"]`.
    """
    objects = Objects()
    given = (config, checked_dict("settings", settings), checked_dict("grid", grid))
    source, fixed, varied = map(objects.name_all_in, given)
    if not all(is_list(values) for values in varied.values()):
        raise InputError(f"the grid needs a list of values for each setting, not {brief(grid)}")
    first_values = {key: values[0] for key, values in varied.items() if values}
    first_config = load_config(source, fixed | first_values, objects=objects)
    require_training()
    from .training.sweep import MAX_RUNS, named_as_before, plan_sweep, run_sweep

    if not is_list(seeds):
        count = whole_number("seeds", seeds, 1, MAX_RUNS)
        seeds = range(first_config.seed, first_config.seed + count)
    elif "seed" in fixed:
        warnings.warn("the setting seed has no effect, since the seeds are listed", stacklevel=2)
    checked_seeds = [whole_number("a seed", seed, 0, MAX_SEED) for seed in seeds]
    refuse_as_out(out)
    folder = optional_path(out) or Path("sweeps", _short_name(source))
    with signals.stoppable(), progress_meter("Training", quiet) as meter:
        objects = named_as_before(objects, folder)
        source, fixed, varied = map(objects.name_all_in, given)
        plan = plan_sweep(source, fixed, varied, checked_seeds, objects)
        warn_of_ignored_settings(planned.config for planned in plan)
        results = run_sweep(
            plan,
            folder,
            Runner(workers, scheduler, assume_unchanged),
            tell=lambda line: tell(line, quiet),
            on_progress=meter,
            source=_file_name(source),
        )
    return Run(folder, results.to_dict())


def require_training() -> None:
    require_extra("train", "training", "torch", "sb3_contrib", "tensorboard", "matplotlib")


def _file_name(source: Any) -> str:
    """The config as the user named it. A dict has no name."""
    return source if isinstance(source, str) else ""


def _short_name(source: Any) -> str:
    """What a folder that is made for this config is called."""
    return Path(source).stem if isinstance(source, str) else "run"
