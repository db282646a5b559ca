"""The `evaluate` and `tournament` commands."""

import contextlib
from pathlib import Path

import click

from lingerstone import _experiments
from lingerstone.agents.evaluation.results import (
    document,
    measure,
    measure_pair,
    seat_agents,
)
from lingerstone.agents.reporting.progress import progress_meter, tell
from lingerstone.agents.scripted.policies import SCRIPTED
from lingerstone.envs.records.files import record_writer
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.threads import MAX_THREADS

from .options import (
    PATH,
    agents_option,
    measuring_options,
    number_option,
    show,
    table_rules,
    worker_options,
)


@click.command()
@click.argument("agent")
@agents_option(
    "--against",
    tuple(SCRIPTED),
    "An opponent, or a table such as basic+counter+random; repeatable.",
)
@click.option("--compare", "other", metavar="AGENT", help="A second agent, to play the same deals.")
@click.option("--record", type=PATH, metavar="FILE", help="Write every game to this new file.")
@number_option("--threads", 1, MAX_THREADS, 1, "For compiled agents and search.")
@measuring_options
def evaluate(
    agent: str,
    against: tuple[str, ...],
    other: str | None,
    record: Path | None,
    threads: int,
    game: str | None,
    settings: tuple[str, ...],
    deals: int,
    seed: int,
    as_json: bool,
) -> None:
    """Measure AGENT against tables of opponents.

    An agent is random, greedy, basic, counter, search, ismcts, pretrained, a run folder, an agent
    file, or package.module:name. Arguments follow a colon, as in search:samples=400.
    """
    rules = table_rules(game, settings, [agent, other or agent, *against])
    for opponent in against:
        seat_agents(agent, opponent, rules, seed)
    if other and record:
        raise InputError("--record takes one agent's games; run it without --compare")
    with progress_meter("Playing") as meter:
        parts = [(table, meter.part(number, len(against))) for number, table in enumerate(against)]
        if other:
            pairs = [
                measure_pair(agent, other, table, rules, deals, seed, threads, part).to_dict()
                for table, part in parts
            ]
            found = document("comparison", rules, seed, comparisons=pairs)
        else:
            with record_writer(record) if record else contextlib.nullcontext() as write:
                how = "evaluation", write, threads
                results = [
                    measure(agent, one, rules, deals, seed, *how, part) for one, part in parts
                ]
            found = document("evaluation", rules, seed, results=[r.to_dict() for r, _ in results])
    show(found, as_json)
    if record:
        tell(
            f"{record} has each deal {rules.players} times against each opponent, once from every "
            "seat, and alike players repeat the same game. To split the games, split them by deck."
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
) -> None:
    """Play each of AGENTS against a table of each other, and rate them."""
    rules = table_rules(game, settings, agents)
    where = {"out": out, "workers": workers, "scheduler": scheduler, "rules": rules.options}
    run = _experiments.tournament(agents, rules.game, deals, seed, **where)  # type: ignore[arg-type]
    show(run.results, as_json)
    if (run.folder / "heat_map.png").exists():
        tell(f"The results and a heat map are in {run.folder}")
    else:
        tell(f"The results are in {run.folder}. Install matplotlib to get a heat map too.")
