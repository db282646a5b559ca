"""Options and output that several commands share."""

import contextlib
import json
import sys
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import click
from rich.console import Console

from lingerstone.agents.opponents import specs_in
from lingerstone.agents.spec_text import split_specs
from lingerstone.agents.specs import Spec, make_bot
from lingerstone.envs.games.rules import GAMES, Rules, before_new_preset, make_rules
from lingerstone.evaluation.duplicate import MAX_DEALS_PLAYED
from lingerstone.evaluation.results.reading import results_from
from lingerstone.helpers.errors import InputError, whole_number
from lingerstone.helpers.seeds import MAX_SEED
from lingerstone.helpers.validation import read_number
from lingerstone.helpers.workers import MAX_WORKERS
from lingerstone.helpers.yaml_files import parse_assignments
from lingerstone.reporting.export import check_target
from lingerstone.reporting.grids import UNFOLDED_WIDTH, print_grids
from lingerstone.reporting.progress import tell

from .checks import SAVE_TARGETS

PATH = click.Path(path_type=Path)
REAL_STDOUT = "stdout"  # its key in click's `context.meta`, while --json diverts `sys.stdout`


def number_option(name: str, low: int, high: int, default: int | None, help: str) -> Any:
    """Make an option for a whole number, which may be typed as `1e6`."""

    def read(_context: Any, _parameter: Any, text: str | None) -> int | None:
        return None if text is None else whole_number(name, read_number(text), low, high)

    return click.option(name, type=str, metavar="N", default=default, callback=read, help=help)


def _reserve_stdout(context: click.Context, _parameter: Any, as_json: bool) -> bool:
    """Send all that is printed to stderr, so that a user's agent cannot print into the JSON."""
    if as_json:
        context.meta[REAL_STDOUT] = sys.stdout
        context.with_resource(contextlib.redirect_stdout(sys.stderr))
    return as_json


def agents_option(name: str, default: Sequence[str], help: str) -> Any:
    """Make an option for several agents, which may be repeated or list them with commas."""

    def read(_context: Any, _parameter: Any, texts: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(spec for text in texts for spec in split_specs(text))

    return click.option(
        name, multiple=True, default=default, callback=read, metavar="AGENT", help=help
    )


def together(*options: Any) -> Callable[[Any], Any]:
    """Make one decorator of several options, which the help lists in this order."""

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
    """Keep the files for `show` to write. A file that is named twice is written once."""
    targets = {check_target(path).resolve(): path for path in paths}
    context.meta[SAVE_TARGETS] = list(targets.values())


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
assume_option = click.option(
    "--assume-unchanged",
    is_flag=True,
    help="Take your word that your code is the same, where it cannot answer alike twice.",
)
worker_options = together(
    assume_option,
    number_option(
        "--workers",
        1,
        MAX_WORKERS,
        None,
        "Processes; by default one a core. With 1, no other is started.",
    ),
    click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster instead."),
)


def table_rules(
    game: str | None,
    settings: Sequence[str],
    specs: Sequence[Spec],
    not_inherited: Collection[str] = (),
) -> Rules:
    """Return the rules for `--game` and `--set`.

    Without a game, `--set` changes the rules of the first trained agent among `specs`. Of
    those rules, the options in `not_inherited` go back to their defaults first.
    """
    changes = parse_assignments([setting.removeprefix("rules.") for setting in settings])
    if game is not None:
        return make_rules(game, changes)
    for spec in specs_in(specs):
        home_rules = make_bot(spec).home_rules
        if home_rules is not None:
            return _changed(home_rules, changes, not_inherited)
    raise InputError(f"say which game with --game: {' or '.join(GAMES)}")


def _changed(rules: Rules, changes: dict[str, Any], dropped: Collection[str]) -> Rules:
    options = {name: value for name, value in rules.options.items() if name not in dropped}
    if not rules.is_match:
        options.pop("deals", None)  # or else a match to a new target would end after one deal
    if "preset" in changes:
        options = before_new_preset(rules.game, options)
    return make_rules(rules.game, options | changes)


def show(stored: Mapping[str, Any], as_json: bool) -> None:
    """Print results, given as they stand in JSON, and write the files that `--save` asked for."""
    asked = click.get_current_context().meta
    results = results_from(stored)
    if as_json:
        click.echo(json.dumps(stored, indent=2), asked[REAL_STDOUT])
    else:
        console = Console(highlight=False)
        if not console.is_terminal:
            console.width = UNFOLDED_WIDTH  # a file has no edge to fold at
        print_grids(results.grids(), console)
    for target in asked[SAVE_TARGETS]:
        for path in results.save(target):
            tell(f"Wrote {path}")
