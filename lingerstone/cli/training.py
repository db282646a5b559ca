"""The `train`, `exploit` and `sweep` commands. They load torch only once their input has passed."""

import contextlib
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from lingerstone import _training
from lingerstone.agents.reporting.progress import tell
from lingerstone.agents.specs import rejoin_settings
from lingerstone.agents.training.config import check_agents
from lingerstone.helpers.files import shell_word
from lingerstone.helpers.signals import Stopped
from lingerstone.helpers.validation import read_number
from lingerstone.helpers.yaml_files import parse_assignments

from .options import (
    PATH,
    measuring_options,
    number_option,
    output_options,
    show,
    table_rules,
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


@contextlib.contextmanager
def _resumable(how: str) -> Iterator[None]:
    try:
        yield
    except Stopped as stop:
        if stop.folder:
            tell(f"Stopped and saved. Continue with {how} {shell_word(stop.folder)}")
        sys.exit(128 + stop.signal_number)


@click.command()
@click.option("--config", "name", metavar="FILE", help=config_help)
@out_option
@set_option
@click.option(
    "--resume",
    type=PATH,
    metavar="DIR",
    help="Continue the run in this folder. Add --set steps=TOTAL to make it longer.",
)
@click.option("--dry-run", is_flag=True, help="Print the resolved config and stop.")
@output_options
def train(
    name: str | None,
    out: Path | None,
    settings: tuple[str, ...],
    resume: Path | None,
    dry_run: bool,
    as_json: bool,
) -> None:
    """Train an agent, then measure it against the baselines."""
    changes = parse_assignments(settings)
    if dry_run:
        config = _training.resolve_config(name, out, changes, resume)
        check_agents(config)
        click.echo(config.to_yaml(), nl=False)
        return
    with _resumable("lingerstone train --resume"):
        run = _training.train(name, out, changes, resume=resume)
    if run:
        show(run.results, as_json)
        tell(f"The agent, results.json and report.html are in {run.folder}")


@click.command()
@click.argument("agent")
@click.option(
    "--method",
    default="both",
    metavar="rollout|ppo|both",
    help="Play each card out with AGENT in every seat; or train a response; or report the better.",
)
@number_option(
    "--steps", 1, 10**12, 4_000_000, "Decisions to train on. Playouts ask for 25 times as many."
)
@out_option
@measuring_options
def exploit(
    agent: str,
    method: Any,
    steps: int,
    out: Path | None,
    game: str | None,
    settings: tuple[str, ...],
    deals: int,
    seed: int,
    as_json: bool,
) -> None:
    """Look for a best response to a table of AGENT: a lower bound on its exploitability."""
    rules = table_rules(game, settings, [agent])
    with _resumable("the same command and --out"):
        run = _training.exploit(
            agent, rules.game, steps, deals, seed, method=method, out=out, rules=rules.options
        )
    show(run.results, as_json)
    tell(f"The results are in {run.folder}")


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
@output_options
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
    values = parse_assignments(
        [f"{entry.replace('=', '=[', 1)}]" if "=" in entry else entry for entry in grid]
    )
    for key, tried in values.items():
        values[key] = rejoin_settings(tried) if all(isinstance(v, str) for v in tried) else tried
    listed = [read_number(seed) for seed in seeds.split(",") if seed]
    run = _training.sweep(
        name,
        out,
        parse_assignments(settings),
        seeds=listed if "," in seeds else read_number(seeds),
        grid=values,
        workers=workers,
        scheduler=scheduler,
    )
    show(run.results, as_json)
    tell(f"The runs, and their tables and plots, are in {run.folder}")
    if run["failed"]:
        sys.exit(1)
