"""The public functions that play and measure agents. The command line is a shell over these."""

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Unpack

from ._experiments import Location, Run, optional_path, rules_from
from .agents.opponents import Opponents, Table
from .agents.specs import Spec
from .datasets.collect import collect_games
from .envs.games.rules import OptionsBesideDeals
from .envs.objects import Record
from .evaluation.duplicate import Conditions, checked_deals
from .evaluation.measure import measure, measure_pair
from .evaluation.methods import Entrants, methods_from
from .evaluation.results.comparison import Comparison
from .evaluation.results.evaluation import Result
from .evaluation.suite import make_protocol, run_suite
from .evaluation.verifying import verify_folder
from .helpers import files, signals
from .helpers.errors import InputError, brief, flag
from .helpers.progress import OnProgress, ignore_progress
from .helpers.runners import Runner
from .helpers.seeds import checked_seed
from .reporting.progress import progress_meter


def evaluate(
    agent: Spec,
    game: str,
    against: Opponents = "basic",
    deals: int = 5000,
    seed: int = 0,
    *,
    duplicate: bool = True,
    forget: bool = False,
    illegal: Literal["raise", "forfeit", "random"] = "raise",
    rules: Mapping[str, Any] | None = None,
    threads: int = 1,
    on_progress: OnProgress | None = None,
    on_record: Callable[[Record], object] | None = None,
    **options: Unpack[OptionsBesideDeals],
) -> Result:
    """Play an agent against a table of opponents, by default on each deal from every seat.

    Args:
        agent: A spec, as for `make_agent`, or an object with `act` or `act_batch`.
        game: `linger_longer` or `rolling_stone`.
        against: One agent for all the other seats; or one for each, going left, as a list or as
            `"basic+counter+random"`. Or a pool, from which each deal draws one such table: a dict
            of weights, or a list that cannot be read as one table.
        deals: How many to play, from 2 to 10,000,000.
        seed: Chooses the deals.
        duplicate: Play each deal from every seat. If false, each is played once, and the agent
            moves one seat to the left for the next.
        forget: Start the agent's memory and its history afresh at every deal of a match.
        illegal: What the agent's illegal answer does: raise an `AgentError`, forfeit the episode,
            or get a random legal card played in its place. The result says how often it applied.
        rules: Rule options as a dict, which is how to give the rule `deals`.
        threads: For compiled agents and search. Results do not depend on it.
        on_progress: Called now and then with the share of the games that is done, from 0 to 1.
        on_record: Called with the `Record` of every game, in order.
        **options: Rule options, such as `players=5`.
    """
    _require_functions(on_progress=on_progress, on_record=on_record)
    return measure(
        agent,
        against,
        rules_from(game, rules, options),
        deals,
        seed,
        conditions=Conditions.checked(duplicate, forget, illegal),
        threads=threads,
        on_progress=on_progress or ignore_progress,
        on_record=on_record,
    )


def compare(
    first: Spec,
    second: Spec,
    game: str,
    against: Opponents = "basic",
    deals: int = 5000,
    seed: int = 0,
    *,
    duplicate: bool = True,
    forget: bool = False,
    illegal: Literal["raise", "forfeit", "random"] = "raise",
    rules: Mapping[str, Any] | None = None,
    threads: int = 1,
    on_progress: OnProgress | None = None,
    **options: Unpack[OptionsBesideDeals],
) -> Comparison:
    """Evaluate two agents on the same deals, with an interval on the difference.

    The other arguments are as for `evaluate`.
    """
    _require_functions(on_progress=on_progress)
    return measure_pair(
        first,
        second,
        against,
        rules_from(game, rules, options),
        deals,
        seed,
        conditions=Conditions.checked(duplicate, forget, illegal),
        threads=threads,
        on_progress=on_progress or ignore_progress,
    )


def _require_functions(**callbacks: object) -> None:
    for name, callback in callbacks.items():
        if callback is not None and not callable(callback):
            raise InputError(f"{name} must be a function, not {brief(callback)}")


def tournament(
    agents: Sequence[Spec] | Mapping[str, Spec],
    game: str,
    deals: int = 5000,
    seed: int = 0,
    *,
    out: Location | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    assume_unchanged: bool = False,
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
        workers: How many tables are played at once; by default one a core. Agents are copied to
            other processes, unless this is 1. Then they play in yours, where you can debug them.
        scheduler: The address of a Dask cluster to use instead.
        assume_unchanged: Take your word that your agents are the same on every worker, and as
            they were for any work that is kept. It is for those that cannot answer alike twice.
        quiet: Show no progress.
        rules: Rule options as a dict, which is how to give the rule `deals`.
        **options: Rule options, such as `players=5`.
    """
    from .evaluation.tournament import check_entrants, run_tournament  # SciPy loads slowly

    resolved = rules_from(game, rules, options)
    seed = checked_seed(seed)
    deals = checked_deals(deals)
    entrants = check_entrants(agents, resolved, seed)
    runner = Runner(workers, scheduler, assume_unchanged)
    with signals.stoppable(), _results_folder(out, "tournament") as (folder, unfinished):
        with progress_meter("Playing", quiet) as meter:
            results = run_tournament(entrants, resolved, deals, seed, runner, meter)
        results.fill_folder(unfinished)
    return Run(folder, results.to_dict())


def suite(
    agent: Entrants,
    game: str,
    *,
    protocol: int = 1,
    compare: Entrants | None = None,
    opponents: Opponents | None = None,
    out: Location | None = None,
    deals: int | None = None,
    seed: int = 0,
    illegal: Literal["raise", "forfeit", "random"] = "raise",
    workers: int | None = None,
    scheduler: str | None = None,
    assume_unchanged: bool = False,
    quiet: bool = False,
    rules: Mapping[str, Any] | None = None,
    **options: Unpack[OptionsBesideDeals],
) -> Run:
    """The benchmark: play an agent against styles that it has not met, by a fixed protocol.

    The results are marked as not standard if the deals, the seed, the rules or the opponents are
    not the protocol's. Either protocol allows any number of `players`.

    Args:
        agent: A spec or an object. For figures over seeds, a sweep or a list of runs; or a dict
            of those, to give several methods their names.
        game: `linger_longer` or `rolling_stone`.
        protocol: 1 plays single deals against 16 named styles. 2 plays series of eight deals, each
            against newly generated strangers.
        compare: Anything that `agent` may be, to play the same deals and be compared with it.
        opponents: Your own test split: one agent, a list of agents or tables, or under protocol 2
            a dict of weights. Under protocol 1 each entry gets a table, as a test style does. Under
            protocol 2 each of the score's series draws from the entries. At a mixed table, each
            seat draws an entry, and takes the agent that the entry has at its place.
        out: A new folder for the results and a plot; by default one under `runs/`. Given the
            folder of the same suite that was stopped, it goes on from there.
        deals: The deals, or under protocol 2 the series, at each named test style's table. The
            other tables keep in proportion. By default it is the protocol's number.
        seed: Chooses the deals.
        illegal: As for `evaluate`. Under protocol 2, a forfeit loses the rest of the series.
        workers: As for `tournament`.
        scheduler: The address of a Dask cluster to use instead.
        assume_unchanged: Take your word that your agents are the same on every worker, and as
            they were for any work that is kept. It is for those that cannot answer alike twice.
        quiet: Show no progress.
        rules: Rule options as a dict, which is how to give the rule `deals`.
        **options: Rule options, such as `players=5`.

    Returns:
        The results. `run["win_rate"]` has the `mean`, `low` and `high` of the score.
    """
    resolved = rules_from(game, rules, options)
    chosen = make_protocol(protocol, resolved, deals, checked_seed(seed), opponents, illegal)
    measured = methods_from(agent)
    compared = [] if compare is None else methods_from(compare)
    runner = Runner(workers, scheduler, assume_unchanged)
    with signals.stoppable():
        folder, results = run_suite(chosen, measured, compared, runner, optional_path(out), quiet)
    return Run(folder, results.to_dict())


def verify(folder: Location, *, quiet: bool = False) -> Run:
    """Deal a suite's games again, replay its agent's cards, and work out every figure afresh.

    It needs none of the agent's code, and runs none. It proves that those cards win what the folder
    says against the protocol's rivals. It cannot prove who chose them, or how: the seed is public,
    so an agent might have looked at the hidden cards. The agent's name, its training and its time a
    move are taken on trust. In the folder's notes and LaTeX, only the figures are checked.

    Args:
        folder: One that `suite` filled. Nothing outside it is read, and nothing is written.
        quiet: Show no progress.

    Returns:
        The results, as they were worked out afresh.

    Raises:
        InputError: A card or a figure has been changed, or a part is missing. Or the folder is
            unverifiable, since it has no cards or its opponents are not built in.
    """
    path = files.checked_path(folder)
    with progress_meter("Replaying", quiet) as meter:
        return Run(path, verify_folder(path, meter).to_dict())


@contextlib.contextmanager
def _results_folder(out: Location | None, kind: str) -> Iterator[tuple[Path, Path]]:
    """Yield where the results will be, and the hidden folder that becomes that at the end.

    A bad `out` is refused on entry. Without `out`, the next free name under `runs/` is claimed.
    """
    folder = files.empty_folder(None, kind) if out is None else files.checked_path(out)
    try:
        with files.create_folder(folder) as unfinished:
            yield folder, unfinished
    except BaseException:
        if out is None:
            with contextlib.suppress(OSError):
                folder.rmdir()  # give the name back
        raise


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
    path = files.checked_path(out)
    with progress_meter("Playing", quiet) as meter:
        collect_games(
            agent,
            agent if against is None else against,
            rules_from(game, rules, options),
            episodes,
            checked_seed(seed),
            path,
            flag("scores", scores),
            threads,
            meter,
        )
    return path
