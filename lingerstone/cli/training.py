"""The `train`, `exploit` and `sweep` commands. They load torch only once their input has passed."""

import contextlib
import shlex
import sys
from collections.abc import Iterator
from pathlib import Path

import click

from lingerstone.agents.reporting import grids
from lingerstone.agents.specs import make_agents
from lingerstone.agents.training.config import load_config
from lingerstone.helpers.errors import InputError, require_extra, whole_number
from lingerstone.helpers.seeds import MAX_SEED
from lingerstone.helpers.validation import read_number
from lingerstone.helpers.yaml_files import parse_assignments

from .options import (
    PATH,
    json_option,
    measuring_options,
    number_option,
    show,
    table_rules,
    tell,
    worker_options,
)

config_help = "A YAML file, or a shipped config such as linger4.yaml."
set_option = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    help="Override a setting, such as rules.players=5.",
)
out_option = click.option(
    "--out", type=PATH, metavar="DIR", help="The run folder; by default a new one under runs/."
)


def _require_training() -> None:
    require_extra(
        "train",
        "training",
        "torch",
        "sb3_contrib",
        "tensorboard",
        "safetensors",
        "matplotlib",
        "filelock",
    )


@contextlib.contextmanager
def _resumable(how: str) -> Iterator[None]:
    from lingerstone.agents.training.run import Stopped

    try:
        yield
    except Stopped as stop:
        folder = shlex.quote(str(stop.folder))
        tell(f"Stopped and saved. Continue with {how} {folder}")
        sys.exit(128 + stop.signal_number)


@click.command()
@click.option("--config", "name", metavar="FILE", help=config_help)
@out_option
@set_option
@click.option("--resume", type=PATH, metavar="DIR", help="Continue the run in this folder.")
@click.option("--dry-run", is_flag=True, help="Print the resolved config and stop.")
@json_option
def train(
    name: str | None,
    out: Path | None,
    settings: tuple[str, ...],
    resume: Path | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Train an agent, then measure it against the baselines."""
    if resume and (name or out or settings):
        raise InputError(
            "--resume continues a run as it was set up; leave out --config, --out and --set"
        )
    if resume and not (resume / "config.yaml").is_file():
        raise InputError(f"{resume} is not a run folder: it has no config.yaml")
    source = resume / "config.yaml" if resume else name
    if not source:
        raise InputError("give --config, such as --config linger4.yaml, or --resume DIR")
    config = load_config(source, parse_assignments(settings))
    if dry_run:
        make_agents([*config.opponents, *config.evaluation.against])  # refuses an unknown one
        click.echo(config.to_yaml(), nl=False)
        return
    _require_training()
    from lingerstone.agents.training import run, run_folder

    run.check_runnable(config)
    folder = resume or run_folder.create_run(out, config, Path(source).stem)
    finished = run_folder.is_finished(folder)
    tell(
        "This run has finished."
        if finished
        else f"Training on {config.resolved_rules}, in {folder}"
    )
    with _resumable("lingerstone train --resume"):
        show(run.train(folder), as_json, grids.result_grids)
    tell(f"The agent, results.json and report.html are in {folder}")


@click.command()
@click.argument("agent")
@number_option("--steps", 1, 10**12, 4_000_000, "Decisions to train the response on.")
@out_option
@measuring_options
def exploit(
    agent: str,
    steps: int,
    out: Path | None,
    game: str | None,
    settings: tuple[str, ...],
    deals: int,
    seed: int,
    as_json: bool,
) -> None:
    """Train a best response to a table of AGENT: a lower bound on its exploitability."""
    rules = table_rules(game, settings, [agent])
    _require_training()
    from lingerstone.agents.training.exploit import exploit

    with _resumable("the same command and --out"):
        found, folder = exploit(agent, rules, steps, deals, seed, out)
    show(found, as_json, grids.exploit_grids)
    tell(f"The response and its results are in {folder}")


@click.command()
@click.option("--config", "name", metavar="FILE", required=True, help=config_help)
@click.option(
    "--seeds",
    default="3",
    metavar="N|A,B",
    help="How many seeds, from the config's own up; or a list.",
)
@click.option(
    "--grid", multiple=True, metavar="KEY=A,B", help="Values to try for a setting; repeatable."
)
@set_option
@click.option(
    "--out", type=PATH, metavar="DIR", help="The sweep's folder; by default sweeps/<config>."
)
@worker_options
@json_option
def sweep(
    name: str,
    seeds: str,
    grid: tuple[str, ...],
    settings: tuple[str, ...],
    out: Path | None,
    workers: int | None,
    scheduler: str | None,
    as_json: bool,
) -> None:
    """Train a config over seeds and a grid of settings. Run it again to finish what is left."""
    fixed = parse_assignments(settings)
    values = parse_assignments(
        [f"{entry.replace('=', '=[', 1)}]" if "=" in entry else entry for entry in grid]
    )
    first_seed = load_config(
        name, fixed | {key: tried[0] for key, tried in values.items() if tried}
    ).seed
    _require_training()
    from lingerstone.agents.training.sweep import MAX_RUNS, plan_sweep, run_sweep

    if "," in seeds:
        chosen = [
            whole_number("a seed", read_number(seed), 0, MAX_SEED)
            for seed in seeds.split(",")
            if seed
        ]
    else:
        chosen = [
            first_seed + n for n in range(whole_number("--seeds", read_number(seeds), 1, MAX_RUNS))
        ]
    folder = out or Path("sweeps", Path(name).stem)
    summary = run_sweep(plan_sweep(name, fixed, values, chosen), folder, workers, scheduler, tell)
    show(summary, as_json, grids.sweep_grids)
    tell(f"The runs, sweep.json and sweep.png are in {folder}")
    if summary["failed"]:
        sys.exit(1)
