"""The `evaluate`, `tournament`, `suite` and `verify` commands."""

import contextlib
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

import click

from lingerstone import _measuring
from lingerstone.agents.opponents import Opponents
from lingerstone.agents.scripted.policies import BASELINES
from lingerstone.envs.players.asking import ILLEGAL_CHOICES
from lingerstone.envs.records.files import record_writer
from lingerstone.evaluation.duplicate import MAX_DEALS_PLAYED
from lingerstone.evaluation.measure import seat_agents
from lingerstone.evaluation.methods import methods_from
from lingerstone.evaluation.protocol_2 import SERIES_OPTIONS
from lingerstone.evaluation.results.comparison import ComparisonResults
from lingerstone.evaluation.results.evaluation import BY_DEAL_CHART, EvaluationResults
from lingerstone.evaluation.results.stored import StoredResults
from lingerstone.evaluation.suite import PROTOCOLS
from lingerstone.helpers.errors import InputError, printable
from lingerstone.helpers.seeds import MAX_SEED
from lingerstone.helpers.threads import MAX_THREADS
from lingerstone.reporting.progress import progress_meter, tell

from .checks import check_second_plots
from .options import (
    PATH,
    agents_option,
    measuring_options,
    number_option,
    output_options,
    show,
    table_options,
    table_rules,
    worker_options,
)

illegal_option = click.option(
    "--illegal",
    type=click.Choice(ILLEGAL_CHOICES, case_sensitive=False),
    default="raise",
    help="What an illegal answer from a measured agent does.",
)


@click.command()
@click.argument("agent")
@agents_option(
    "--against",
    BASELINES,
    "An opponent, or a table such as basic+counter+random; repeatable.",
)
@click.option("--compare", "other", metavar="AGENT", help="A second agent, to play the same deals.")
@click.option("--record", type=PATH, metavar="FILE", help="Write every game to this new file.")
@click.option("--pool", is_flag=True, help="Draw one of the --against tables for each deal.")
@click.option("--no-duplicate", is_flag=True, help="Play each deal once, not from every seat.")
@click.option("--forget", is_flag=True, help="AGENT's memory and history restart at every deal.")
@illegal_option
@number_option("--threads", 1, MAX_THREADS, 1, "For compiled agents and search.")
@measuring_options
def evaluate(
    agent: str,
    against: tuple[str, ...],
    other: str | None,
    record: Path | None,
    pool: bool,
    no_duplicate: bool,
    forget: bool,
    illegal: str,
    threads: int,
    game: str | None,
    settings: tuple[str, ...],
    deals: int,
    seed: int,
    as_json: bool,
) -> None:
    """Measure AGENT against tables of opponents.

    An agent is random, greedy, basic, counter, search, ismcts, adaptive, lookahead, scout,
    pretrained, generalist, watcher, population, strangers, a style such as ducker, a run folder,
    an agent file, or package.module:name.
    Arguments follow a colon, as in search:samples=400.
    """
    rules = table_rules(game, settings, [agent, other or agent, *against])
    tables: Sequence[Opponents] = [Counter(against)] if pool else against
    if rules.is_match:
        check_second_plots(BY_DEAL_CHART)
    for table in tables:
        seat_agents(agent, table, rules, seed)  # refuse a bad table before the first one plays
    if other and record:
        raise InputError("--record takes one agent's games; run it without --compare")

    common: dict[str, Any] = {
        "game": rules.game,
        "rules": rules.options,
        "deals": deals,
        "seed": seed,
        "duplicate": not no_duplicate,
        "forget": forget,
        "illegal": illegal,
        "threads": threads,
    }
    recording = record_writer(record) if record else contextlib.nullcontext()
    results = []
    comparisons = []
    with progress_meter("Playing") as meter, recording as write_record:
        for number, table in enumerate(tables):
            arguments = common.copy()
            arguments.update(against=table, on_progress=meter.part(number, len(tables)))
            if other:
                comparisons.append(_measuring.compare(agent, other, **arguments))
            else:
                results.append(_measuring.evaluate(agent, on_record=write_record, **arguments))

    found: StoredResults
    if other:
        found = ComparisonResults(rules=rules, seed=seed, comparisons=tuple(comparisons))
    else:
        found = EvaluationResults(rules=rules, seed=seed, results=tuple(results))
    show(found.to_dict(), as_json)
    if record and not no_duplicate:
        tell(
            f"{record} has each deal {rules.players} times against each opponent, once from every "
            "seat, and alike players repeat the same game. `collect` plays distinct deals."
        )


@click.command()
@click.argument("agents", nargs=-1, required=True)
@click.option(
    "--out", type=PATH, metavar="DIR", help="A new folder for the results; by default under runs/."
)
@measuring_options
@worker_options
def tournament(
    agents: tuple[str, ...],
    out: Path | None,
    game: str | None,
    settings: tuple[str, ...],
    deals: int,
    seed: int,
    as_json: bool,
    workers: int | None,
    scheduler: str | None,
    assume_unchanged: bool,
) -> None:
    """Play each of AGENTS against a table of each other, and rate them."""
    rules = table_rules(game, settings, agents)
    run = _measuring.tournament(
        agents,
        rules.game,
        deals,
        seed,
        out=out,
        workers=workers,
        scheduler=scheduler,
        assume_unchanged=assume_unchanged,
        rules=rules.options,
    )
    show(run.results, as_json)
    _tell_where(run.folder, "heat_map.png", "a heat map")


@click.command()
@click.argument("agents", nargs=-1, required=True)
@number_option(
    "--protocol", 1, len(PROTOCOLS), 1, "1: single deals. 2: series of eight, against strangers."
)
@click.option(
    "--compare",
    "others",
    multiple=True,
    metavar="AGENT",
    help="An agent or a sweep to play the same deals; repeat it for several runs.",
)
@agents_option("--opponents", (), "Your own test split, in place of the protocol's; repeatable.")
@click.option(
    "--out",
    type=PATH,
    metavar="DIR",
    help="A new folder for the results, or a stopped suite's; by default under runs/.",
)
@table_options
@number_option(
    "--deals", 2, MAX_DEALS_PLAYED, None, "Deals or series for each style, if not the protocol's."
)
@number_option("--seed", 0, MAX_SEED, 0, "Chooses the deals. The protocol's is 0.")
@illegal_option
@output_options
@worker_options
def suite(
    agents: tuple[str, ...],
    protocol: int,
    others: tuple[str, ...],
    opponents: tuple[str, ...],
    out: Path | None,
    game: str | None,
    settings: tuple[str, ...],
    deals: int | None,
    seed: int,
    illegal: Literal["raise", "forfeit", "random"],
    as_json: bool,
    workers: int | None,
    scheduler: str | None,
    assume_unchanged: bool,
) -> None:
    """Run the benchmark: an agent against styles of play that it has not met.

    Several AGENTS are taken as runs of one method with different seeds, and get figures over
    seeds. So does the folder of a sweep, which has a method for each point of its grid.
    """
    methods = [*methods_from(agents), *(methods_from(others) if others else [])]
    runs = [run for method in methods for run in method.runs]
    set_by_protocol = SERIES_OPTIONS if PROTOCOLS[protocol].in_series else ()
    rules = table_rules(game, settings, runs, not_inherited=set_by_protocol)
    run = _measuring.suite(
        agents,
        rules.game,
        protocol=protocol,
        compare=others or None,
        opponents=opponents or None,
        out=out,
        deals=deals,
        seed=seed,
        illegal=illegal,
        workers=workers,
        scheduler=scheduler,
        assume_unchanged=assume_unchanged,
        rules=rules.options,
    )
    show(run.results, as_json)
    _tell_where(run.folder, "suite.png", "a plot")


@click.command()
@click.argument("folder", type=PATH)
@output_options
def verify(folder: Path, as_json: bool) -> None:
    """Replay the cards in a suite's FOLDER, and check every figure. No code of its author's is run.

    The status is 0 only if it verifies. Otherwise the error names what is changed or missing.
    """
    run = _measuring.verify(folder)
    show(run.results, as_json)
    kind = "standard" if run["standard"] else "NOT standard"
    for line in (
        f"Verified: the cards in {folder} give these results, which are {kind}.",
        f"Lingerstone {run['versions'].get('lingerstone')} kept them. "
        f"Their digest is {run['cards_sha256']}.",
        "Taken on trust: who played, its training, its time a move, and whether it forgot.",
        "In the folder's notes and LaTeX, the figures are checked, and the wording is not.",
        "The seed is public, so nothing can show that an agent did not look at hidden cards.",
    ):
        click.echo(printable(line))


def _tell_where(folder: Path, plot: str, what: str) -> None:
    if (folder / plot).exists():
        tell(f"The results and {what} are in {folder}")
    else:
        tell(f"The results are in {folder}. Install matplotlib to get {what} too.")
