"""Options and output that several commands share."""

import contextlib
import json
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import click
from rich.console import Console

from lingerstone.agents.evaluation.duplicate import MAX_DEALS_PLAYED
from lingerstone.agents.opponents import specs_in
from lingerstone.agents.reporting.export import check_target, save
from lingerstone.agents.reporting.grids import WIDE, Stored, grids_of, print_grids
from lingerstone.agents.reporting.progress import tell
from lingerstone.agents.specs import make_agent, split_specs
from lingerstone.envs.games.rules import GAMES, Rules, before_new_preset, make_rules
from lingerstone.helpers.errors import InputError, whole_number
from lingerstone.helpers.seeds import MAX_SEED
from lingerstone.helpers.validation import read_number
from lingerstone.helpers.workers import MAX_WORKERS
from lingerstone.helpers.yaml_files import parse_assignments

PATH = click.Path(path_type=Path)


def number_option(name: str, low: int, high: int, default: int | None, help: str) -> Any:
    """An option for a whole number, which may be typed as `1e6`."""

    def read(_context: Any, _parameter: Any, text: str | None) -> int | None:
        return None if text is None else whole_number(name, read_number(text), low, high)

    return click.option(name, type=str, metavar="N", default=default, callback=read, help=help)


def _reserve_stdout(context: click.Context, _parameter: Any, as_json: bool) -> bool:
    """What a user's agent prints must not end up inside the JSON."""
    if as_json:
        context.meta["stdout"] = sys.stdout
        context.with_resource(contextlib.redirect_stdout(sys.stderr))
    return as_json


def agents_option(name: str, default: Sequence[str], help: str) -> Any:
    def read(_context: Any, _parameter: Any, texts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(spec for text in texts for spec in split_specs(text))

    return click.option(
        name, multiple=True, default=default, callback=read, metavar="AGENT", help=help
    )


def together(*options: Any) -> Callable[[Any], Any]:
    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


table_options = together(
    click.option(
        "--game", help=f"{' or '.join(GAMES)}. Without it, a trained agent's own game and rules."
    ),
    click.option(
        "--set", "settings", multiple=True, metavar="RULE=VALUE", help="A rule option; repeatable."
    ),
)


def _check_targets(context: click.Context, _parameter: Any, paths: tuple[Path, ...]) -> None:
    context.meta["save"] = list(dict.fromkeys(map(check_target, paths)))
    for path in paths if context.command.name == "sweep" else ():
        check_target(path.with_stem(f"{path.stem}-curves"))


json_option = click.option(
    "--json",
    "as_json",
    is_flag=True,
    callback=_reserve_stdout,
    help="Print JSON instead of tables.",
)
output_options = together(
    json_option,
    click.option(
        "--save",
        multiple=True,
        type=PATH,
        metavar="FILE",
        expose_value=False,
        callback=_check_targets,
        help="Also write a .csv, .tex or .json file, or a .svg, .pdf or .png plot; repeatable.",
    ),
)
measuring_options = together(
    table_options,
    number_option(
        "--deals", 2, MAX_DEALS_PLAYED, 5000, "Deals, or matches; each is played from every seat."
    ),
    number_option("--seed", 0, MAX_SEED, 0, "Chooses the deals."),
    output_options,
)
worker_options = together(
    number_option("--workers", 1, MAX_WORKERS, None, "Local processes; by default one a core."),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster instead."),
)


def table_rules(game: str | None, settings: Sequence[str], specs: Sequence[str]) -> Rules:
    options = parse_assignments([setting.removeprefix("rules.") for setting in settings])
    if game is not None:
        return make_rules(game, options)
    for spec in specs_in(specs):
        if isinstance(trained_for := getattr(make_agent(spec), "rules", None), Rules):
            own = trained_for.options
            if not trained_for.is_match:
                del own["deals"]  # it would end a match to a new target after one deal
            if "preset" in options:
                own = before_new_preset(trained_for.game, own)
            return make_rules(trained_for.game, own | options)
    raise InputError(f"say which game with --game: {' or '.join(GAMES)}")


def show(document: Stored, as_json: bool) -> None:
    asked = click.get_current_context().meta
    if as_json:
        click.echo(json.dumps(document, indent=2), asked["stdout"])
    else:
        console = Console(highlight=False)
        if not console.is_terminal:
            console.width = WIDE  # a file has no edge to fold at
        print_grids(grids_of(document), console)
    for target in asked["save"]:
        for path in save(document, target):
            tell(f"Wrote {path}")
