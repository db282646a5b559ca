"""The `collect` command."""

from pathlib import Path

import click

import lingerstone
from lingerstone.datasets.collect import RECORD_SUFFIXES, confirm_collected
from lingerstone.datasets.minari_export import check_export
from lingerstone.evaluation.duplicate import MAX_DEALS_PLAYED
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.seeds import MAX_SEED
from lingerstone.helpers.threads import MAX_THREADS
from lingerstone.reporting.progress import progress_meter, tell

from .options import PATH, number_option, table_options, table_rules


@click.command()
@click.argument("agent")
@click.option(
    "--out", type=PATH, metavar="FILE", required=True, help="A new .jsonl or .parquet file."
)
@click.option(
    "--against",
    metavar="AGENT",
    help="For the other seats, or a table such as basic+counter+random; by default AGENT too.",
)
@table_options
@number_option("--episodes", 1, MAX_DEALS_PLAYED, 10_000, "Each has a deal of its own.")
@number_option("--seed", 0, MAX_SEED, 0, "Chooses the deals.")
@click.option("--scores", is_flag=True, help="In Parquet, AGENT's score for each of its cards.")
@click.option(
    "--minari", metavar="ID", help="Also store AGENT's episodes in Minari, under this id."
)
@click.option(
    "--flat", is_flag=True, help="In Minari, make each observation one vector of float32."
)
@number_option("--threads", 1, MAX_THREADS, 1, "For compiled agents and search.")
def collect(
    agent: str,
    out: Path,
    against: str | None,
    game: str | None,
    settings: tuple[str, ...],
    episodes: int,
    seed: int,
    scores: bool,
    minari: str | None,
    flat: bool,
    threads: int,
) -> None:
    """Write a data set of AGENT's games. It moves one seat to the left in each."""
    against = agent if against is None else against
    rules = table_rules(game, settings, [agent, against])
    if minari is not None:
        if scores or out.suffix.lower() not in RECORD_SUFFIXES:
            raise InputError(
                "--minari is made from records, so give --out a .jsonl file, and no --scores"
            )
        check_export(minari, rules, against)
    elif flat:
        raise InputError("--flat needs --minari")

    if minari is not None and out.exists():
        # This same command may have been stopped after the records, and before Minari.
        with progress_meter("Comparing") as meter:
            confirm_collected(agent, against, rules, episodes, seed, out, threads, meter)
        tell(f"{out} has these games already")
    else:
        lingerstone.collect(
            agent,
            rules.game,
            episodes,
            out,
            against,
            seed,
            scores=scores,
            threads=threads,
            rules=rules.options,
        )
        noun = "episode" if episodes == 1 else "episodes"
        tell(f"Wrote {episodes:,} {noun} to {out}")

    if minari is not None:
        lingerstone.export_minari(out, minari, opponents=against, flat=flat)
        tell(f"Stored them in Minari as {minari}")
