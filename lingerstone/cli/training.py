"""The `train`, `exploit` and `sweep` commands. They load torch only once their input has passed."""

import contextlib
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

import lingerstone
from lingerstone._training import resolve_config
from lingerstone.agents.spec_text import rejoin_settings
from lingerstone.helpers.files import shell_word
from lingerstone.helpers.signals import Stopped
from lingerstone.helpers.validation import read_number
from lingerstone.helpers.yaml_files import parse_assignments, parse_yaml
from lingerstone.reporting.progress import tell
from lingerstone.training.config import check_agents
from lingerstone.training.config_checks import warn_of_ignored_settings
from lingerstone.training.settings import MAX_STEPS

from .options import (
    PATH,
    REAL_STDOUT,
    assume_option,
    measuring_options,
    number_option,
    output_options,
    show,
    table_rules,
    worker_options,
)

CONFIG_HELP = "A YAML file, or a shipped config such as linger4.yaml."
OUT = click.Path()  # it stays text, in which ./strangers differs from strangers
set_option = click.option(
    "--set",
    "settings",
    multiple=True,
    metavar="KEY=VALUE",
    help="Override a setting, such as rules.players=5.",
)
out_option = click.option(
    "--out", type=OUT, metavar="DIR", help="The run folder; by default a new one under runs/."
)


@contextlib.contextmanager
def _resumable(command: str) -> Iterator[None]:
    """If a signal stops the run, say how to continue it: by `command`, followed by its folder."""
    try:
        yield
    except Stopped as stop:
        if stop.folder:
            tell(f"Stopped and saved. Continue with {command} {shell_word(stop.folder)}")
        sys.exit(128 + stop.signal_number)


@click.command()
@click.option("--config", "config", metavar="FILE", help=CONFIG_HELP)
@out_option
@assume_option
@set_option
@click.option(
    "--resume",
    type=PATH,
    metavar="DIR",
    help="Continue the run in this folder. Add --set steps=TOTAL to change its length.",
)
@click.option("--dry-run", is_flag=True, help="Print the resolved config and stop.")
@output_options
def train(
    config: str | None,
    out: str | None,
    assume_unchanged: bool,
    settings: tuple[str, ...],
    resume: Path | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Train an agent, then measure it against the baselines."""
    changes = parse_assignments(settings)
    if dry_run:
        resolved = resolve_config(config, out, changes, resume)
        check_agents(resolved)
        warn_of_ignored_settings([resolved])
        if as_json:
            stdout = click.get_current_context().meta[REAL_STDOUT]
            click.echo(json.dumps(resolved.to_dict(), indent=2), stdout)
        else:
            click.echo(resolved.to_yaml(), nl=False)
        return
    with _resumable("lingerstone train --resume"):
        run = lingerstone.train(
            config, out, changes, resume=resume, assume_unchanged=assume_unchanged
        )
    if run is not None:  # under torchrun, only the first process has results
        show(run.results, as_json)
        tell(f"The agent, results.json and report.html are in {run.folder}")


@click.command()
@click.argument("agent")
@click.option(
    "--method",
    default="both",
    metavar="rollout|ppo|both",
    help="Play each card out with AGENT in every seat; or train a response; or try both.",
)
@number_option(
    "--steps", 1, MAX_STEPS, 4_000_000, "Decisions to train on. Playouts ask for 6 times as many."
)
@out_option
@assume_option
@measuring_options
def exploit(
    agent: str,
    method: Any,
    steps: int,
    out: str | None,
    assume_unchanged: bool,
    game: str | None,
    settings: tuple[str, ...],
    deals: int,
    seed: int,
    as_json: bool,
) -> None:
    """Look for a best response to a table of AGENT: a lower bound on its exploitability."""
    rules = table_rules(game, settings, [agent])
    with _resumable("the same command and --out"):
        run = lingerstone.exploit(
            agent,
            rules.game,
            steps,
            deals,
            seed,
            method=method,
            out=out,
            rules=rules.options,
            assume_unchanged=assume_unchanged,
        )
    show(run.results, as_json)
    tell(f"The results are in {run.folder}")


@click.command()
@click.option("--config", "config", metavar="FILE", required=True, help=CONFIG_HELP)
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
    "--out", type=OUT, metavar="DIR", help="The sweep's folder; by default sweeps/<config>."
)
@worker_options
@output_options
def sweep(
    config: str,
    seeds: str,
    grid: tuple[str, ...],
    settings: tuple[str, ...],
    out: str | None,
    assume_unchanged: bool,
    workers: int | None,
    scheduler: str | None,
    as_json: bool,
) -> None:
    """Train a config over seeds and a grid of settings. Run it again to finish what is left."""
    run = lingerstone.sweep(
        config,
        out,
        parse_assignments(settings),
        seeds=_read_seeds(seeds),
        grid=_read_grid(grid),
        workers=workers,
        scheduler=scheduler,
        assume_unchanged=assume_unchanged,
    )
    show(run.results, as_json)
    tell(f"The runs, and their tables and plots, are in {run.folder}")
    if run["failed"]:
        sys.exit(1)


def _read_seeds(text: str) -> Any:
    """`3` is a number of seeds. `3,7` lists two, and `3,` lists one."""
    if "," not in text:
        return read_number(text)
    return [read_number(seed) for seed in parse_yaml(f"[{text}]")]


def _read_grid(entries: tuple[str, ...]) -> dict[str, list[Any]]:
    """Entries such as `ppo.clip=0.1,0.2`, whose values are read as a YAML list."""
    assignments = []
    for entry in entries:
        key, equals, values = entry.partition("=")
        assignments.append(f"{key}=[{values}]" if equals else entry)
    grid = parse_assignments(assignments)
    for key, tried in grid.items():
        if all(isinstance(value, str) for value in tried):
            grid[key] = rejoin_settings(tried)  # the comma in `search:a=1,b=2` parts no values
    return grid
