"""The public functions that play and measure agents. The command line is a shell over these."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from ._experiments import Location, Run, optional_path, rules_from
from .agents.datasets.collect import collect_games
from .agents.evaluation.jobs import RunJobs, run_all
from .agents.evaluation.results import Comparison, Result, measure, measure_pair
from .agents.evaluation.suite import check_suite, run_suite
from .agents.opponents import Table
from .agents.reporting.export import fill_folder
from .agents.reporting.progress import progress_meter
from .agents.specs import Spec
from .agents.training.from_python import as_settings
from .envs.games.rules import OptionsBesideDeals
from .helpers import files, signals
from .helpers.errors import (
    flag,
)
from .helpers.seeds import checked_seed
from .helpers.stand_ins import standing_in


def evaluate(
    agent: Spec,
    game: str,
    against: Table = "basic",
    deals: int = 5000,
    seed: int = 0,
    *,
    rules: Mapping[str, Any] | None = None,
    threads: int = 1,
    **options: Unpack[OptionsBesideDeals],
) -> Result:
    """Play an agent against a table of opponents, on each deal from every seat.

    Args:
        agent: A spec, as for `make_agent`, or an object with `act` or `act_batch`.
        game: `linger_longer` or `rolling_stone`.
        against: One agent for all the other seats; or one for each, going left, as a list or as
            `"basic+counter+random"`.
        deals: How many to play, from 2 to 10,000,000.
        seed: Chooses the deals.
        rules: Rule options as a dict, which is how to give the rule `deals`.
        threads: For compiled agents and search. Results do not depend on it.
        **options: Rule options, such as `players=5`.
    """
    return measure(agent, against, rules_from(game, rules, options), deals, seed, threads=threads)


def compare(
    first: Spec,
    second: Spec,
    game: str,
    against: Table = "basic",
    deals: int = 5000,
    seed: int = 0,
    *,
    rules: Mapping[str, Any] | None = None,
    threads: int = 1,
    **options: Unpack[OptionsBesideDeals],
) -> Comparison:
    """Evaluate two agents on the same deals, with an interval on the difference.

    The other arguments are as for `evaluate`.
    """
    return measure_pair(
        first, second, against, rules_from(game, rules, options), deals, seed, threads
    )


def tournament(
    agents: Sequence[Spec] | Mapping[str, Spec],
    game: str,
    deals: int = 5000,
    seed: int = 0,
    *,
    out: Location | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
    rules: Mapping[str, Any] | None = None,
    **options: Unpack[OptionsBesideDeals],
) -> Run:
    """Play each agent against a table of each, itself included, and rate them.

    Args:
        agents: 2 to 32 specs or objects; or a dict of them, to choose their names.
        game: `linger_longer` or `rolling_stone`.
        deals: For each pairing. They all play the same ones.
        seed: Chooses the deals.
        out: A new folder for the results and a heat map; by default one under `runs/`.
        workers: Local processes; by default one a core. Objects are copied to them.
        scheduler: The address of a Dask cluster to use instead.
        quiet: Show no progress.
        rules: Rule options as a dict, which is how to give the rule `deals`.
        **options: Rule options, such as `players=5`.
    """
    from .agents.evaluation.tournament import check_entrants, run_tournament  # SciPy loads slowly

    resolved, seed = rules_from(game, rules, options), checked_seed(seed)
    entrants = check_entrants(agents, resolved, deals, seed)
    play = partial(run_tournament, entrants, resolved, int(deals), seed)
    where = out, workers, scheduler, quiet
    return _share_out("tournament", "heat_map.png", play, [*entrants.values()], *where)


def suite(
    agent: Spec,
    game: str,
    *,
    out: Location | None = None,
    deals: int | None = None,
    seed: int = 0,
    workers: int | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
    rules: Mapping[str, Any] | None = None,
    **options: Unpack[OptionsBesideDeals],
) -> Run:
    """The benchmark: play an agent against styles that it has not met, by a fixed protocol.

    Other deals, seeds or rules than the protocol's are marked as such. Any `players` is standard.

    Args:
        agent: A spec or an object. An object is copied to the workers.
        game: `linger_longer` or `rolling_stone`.
        out: A new folder for the results and a plot; by default one under `runs/`.
        deals: At each test style's table; by default the protocol's.
        seed: Chooses the deals.
        workers: Local processes; by default one a core.
        scheduler: The address of a Dask cluster to use instead.
        quiet: Show no progress.
        rules: Rule options as a dict, which is how to give the rule `deals`.
        **options: Rule options, such as `players=5`.

    Returns:
        The results. `run["win_rate"]` has the `mean`, `low` and `high` of the test split.
    """
    resolved, seed = rules_from(game, rules, options), checked_seed(seed)
    play = partial(run_suite, agent, resolved, check_suite(agent, resolved, deals), seed)
    return _share_out("suite", "suite.png", play, [agent], out, workers, scheduler, quiet)


def _share_out(
    kind: str,
    plot: str,
    play: Callable[[RunJobs], dict[str, Any]],
    agents: Sequence[Spec],
    out: Location | None,
    workers: int | None,
    scheduler: str | None,
    quiet: bool,
) -> Run:
    """Run the jobs of `play` on processes or a cluster, and leave its results in a new folder."""
    things: dict[str, Any] = {}
    as_settings([spec for spec in agents if isinstance(spec, str)], things)
    folder = files.empty_folder(optional_path(out), kind)
    with signals.stoppable(), standing_in(things), progress_meter("Playing", quiet) as meter:
        results = play(lambda jobs: run_all(jobs, agents, workers, scheduler, meter))
    fill_folder(results, folder, plot)
    return Run(folder, results)


def collect(
    agent: Spec,
    game: str,
    episodes: int,
    out: Location,
    against: Table | None = None,
    seed: int = 0,
    *,
    scores: bool = False,
    threads: int = 1,
    quiet: bool = False,
    rules: Mapping[str, Any] | None = None,
    **options: Unpack[OptionsBesideDeals],
) -> Path:
    """Play distinct deals and write them to a file, for `read_arrays` or `read_records`.

    Args:
        agent: A spec or an object. In episode `i` it has seat `i % players`.
        game: `linger_longer` or `rolling_stone`.
        episodes: How many, up to 10,000,000.
        out: A new file: `.jsonl` for records, or `.parquet` for arrays.
        against: As for `evaluate`; by default the agent has every seat.
        seed: Chooses the deals, which are never those of training or evaluation.
        scores: In Parquet, add the agent's `scores` for the plays of its own seat.
        threads: For compiled agents and search. The file does not depend on it.
        quiet: Show no progress.
        rules: Rule options as a dict, which is how to give the rule `deals`.
        **options: Rule options, such as `players=5`.
    """
    table, path = agent if against is None else against, files.checked_path(out)
    games = rules_from(game, rules, options), episodes, checked_seed(seed)
    with progress_meter("Playing", quiet) as meter:
        collect_games(agent, table, *games, path, flag("scores", scores), threads, meter)
    return path
