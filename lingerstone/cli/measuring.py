"""The `evaluate` and `tournament` commands."""

import contextlib
import importlib.util
from pathlib import Path

import click
from rich.console import Console
from rich.progress import Progress

from lingerstone.agents.evaluation.results import (
    document,
    measure,
    measure_pair,
    seat_agents,
    write_document,
)
from lingerstone.agents.reporting import grids
from lingerstone.agents.scripted.policies import SCRIPTED
from lingerstone.envs.records.files import record_writer
from lingerstone.helpers import files
from lingerstone.helpers.errors import InputError

from .options import PATH, agents_option, measuring_options, show, table_rules, tell, worker_options


@click.command()
@click.argument("agent")
@agents_option("--against", tuple(SCRIPTED), "An opponent; repeatable.")
@click.option("--compare", "other", metavar="AGENT", help="A second agent, to play the same deals.")
@click.option("--record", type=PATH, metavar="FILE", help="Write every game to this new file.")
@measuring_options
def evaluate(
    agent: str,
    against: tuple[str, ...],
    other: str | None,
    record: Path | None,
    game: str | None,
    settings: tuple[str, ...],
    deals: int,
    seed: int,
    as_json: bool,
) -> None:
    """Measure AGENT against tables of opponents.

    An agent is random, greedy, basic, counter, search, ismcts, pretrained, a run folder, an agent
    file, or package.module:name.
    """
    rules = table_rules(game, settings, [agent, other or agent, *against])
    for opponent in against:
        seat_agents(agent, opponent, rules, seed)
    if other and record:
        raise InputError("--record takes one agent's games; run it without --compare")
    if other:
        pairs = [
            measure_pair(agent, other, opponent, rules, deals, seed).to_dict()
            for opponent in against
        ]
        show(
            document("comparison", rules, seed, comparisons=pairs),
            as_json,
            grids.comparison_grids,
        )
        return
    with record_writer(record) if record else contextlib.nullcontext() as write:
        results = [
            measure(agent, one, rules, deals, seed, on_record=write)[0].to_dict() for one in against
        ]
    show(document("evaluation", rules, seed, results=results), as_json, grids.result_grids)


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
) -> None:
    """Play each of AGENTS against a table of each other, and rate them."""
    from lingerstone.agents.evaluation.tournament import (
        check_entrants,
        run_tournament,
    )  # scipy.stats is slow to load

    rules = table_rules(game, settings, agents)
    names = check_entrants(agents, rules, deals, seed)
    folder, console = files.empty_folder(out, "tournament"), Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task("Playing", total=len(agents) ** 2)
        results = run_tournament(
            agents, names, rules, deals, seed, workers, scheduler, lambda: bar.advance(task)
        )
    write_document(folder / "tournament.json", results)
    show(results, as_json, grids.tournament_grids)
    if importlib.util.find_spec("matplotlib"):
        from lingerstone.agents.reporting.plots import heat_map

        files.replace(folder / "heat_map.png", heat_map(results))
        tell(f"The results and a heat map are in {folder}")
    else:
        tell(f"The results are in {folder}. Install matplotlib to get a heat map too.")
