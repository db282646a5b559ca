"""The `collect` command."""

from pathlib import Path

import click

from lingerstone import _measuring
from lingerstone.agents.datasets.collect import RECORD_ENDINGS
from lingerstone.agents.datasets.minari_export import export_minari, place_for
from lingerstone.agents.evaluation.duplicate import MAX_DEALS_PLAYED
from lingerstone.agents.reporting.progress import tell
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.seeds import MAX_SEED
from lingerstone.helpers.threads import MAX_THREADS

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
    threads: int,
) -> None:
    """Write a data set of AGENT's games. It moves one seat to the left in each."""
    rules = table_rules(game, settings, [agent, against or agent])
    if minari is not None:
        place_for(minari)
        if out.suffix.lower() not in RECORD_ENDINGS:
            raise InputError("--minari is made from records, so give --out a .jsonl file")
    _measuring.collect(
        agent, rules.game, episodes, out, against, seed,
        scores=scores, threads=threads, rules=rules.options,
    )  # fmt: skip
    tell(f"Wrote {episodes:,} episode{'s' * (episodes != 1)} to {out}")
    if minari is not None:
        export_minari(out, minari, opponents=against or agent)
        tell(f"Stored them in Minari as {minari}")
