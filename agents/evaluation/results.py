"""Evaluating one agent, and comparing two."""

import contextlib
import functools
import json
import platform
from collections.abc import Callable
from dataclasses import dataclass, fields
from importlib import metadata
from os import PathLike
from pathlib import Path
from typing import Any

from lingerstone._version import __version__
from lingerstone.agents.identity import has_met
from lingerstone.agents.opponents import Table, make_table
from lingerstone.agents.reporting.export import save
from lingerstone.agents.reporting.grids import share
from lingerstone.agents.specs import Spec, make_agent
from lingerstone.envs.batched.outcomes import Outcomes
from lingerstone.envs.core.agents import AnyAgent, check_fit, name_of, table_name
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.records.record import Record
from lingerstone.helpers import files
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.seeds import checked_seed, derive_seed
from lingerstone.helpers.validation import require_version
from lingerstone.helpers.workers import OnProgress

from .duplicate import play_duplicate
from .intervals import Estimate, estimate_mean, estimate_share, too_few

VERSION = 1


class _Played:
    """What a result was made from. It is in slots, so that `asdict` and `vars` stay plain JSON."""

    __slots__ = ("outcomes", "rules", "seed")
    outcomes: Outcomes
    rules: Rules
    seed: int

    def __setstate__(self, state: Any) -> None:
        for part in state if isinstance(state, tuple) else [state]:
            for name, value in part.items():
                object.__setattr__(self, name, value)


@dataclass(frozen=True)
class Result(_Played):
    """One agent against one table. In a match, a deal here is a whole match.

    Attributes:
        agent: Its name.
        against: The opponent's name, or the table's, as in `basic+counter+random`.
        deals: How many were played, each from every seat.
        par: One over the number of players.
        win_rate: A win shared by `k` counts `1/k`, and a truncated deal is nobody's win.
        payoff: The mean total under the table's scoring.
        wins_by_seat: The win rate from each seat.
        at_limit: The share of deals stopped at the play limit.
        trained_against: Whether the agent trained against any of these opponents.
        notes: Cautions, such as rules that differ from a trained agent's own, or too few deals.
        outcomes: Every game, as arrays of `[deal, seat]`.
        rules: The table's rules.
        seed: That chose the deals.
    """

    agent: str
    against: str
    deals: int
    par: float
    win_rate: Estimate
    payoff: Estimate
    wins_by_seat: tuple[Estimate, ...]
    at_limit: float
    trained_against: bool
    notes: tuple[str, ...]

    def __str__(self) -> str:
        rate = share(self.win_rate._asdict())
        return (
            f"{self.agent} against {self.against}: wins {rate}, par {self.par:.1%}, "
            f"{self.deals:,} deals, {self.at_limit:.1%} at the play limit"
        ) + "".join(f"; {note}" for note in self.notes)

    def to_dict(self, by_deal: bool = False) -> dict[str, Any]:
        """As it stands in JSON results; `by_deal` adds the agent's share of each deal's wins."""
        wins = (
            {"wins_by_deal": self.outcomes.wins.mean(axis=1).round(6).tolist()} if by_deal else {}
        )
        return _plain(self) | wins

    def save(self, path: str | PathLike[str]) -> None:
        """Write a new `.csv`, `.tex` or `.json` file, or a plot as `.svg`, `.pdf` or `.png`."""
        save(document("evaluation", self.rules, self.seed, results=[self.to_dict()]), path)


@dataclass(frozen=True)
class Comparison:
    """Two agents on the same deals.

    Attributes:
        first: The first agent's result.
        second: The second's.
        win_rate_difference: The first's less the second's.
        payoff_difference: Likewise.
        notes: A caution, if there were too few deals for these intervals.
    """

    first: Result
    second: Result
    win_rate_difference: Estimate
    payoff_difference: Estimate
    notes: tuple[str, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        """As it stands in JSON results."""
        return _plain(self)

    def save(self, path: str | PathLike[str]) -> None:
        """As `Result.save`."""
        table = self.first.rules, self.first.seed
        save(document("comparison", *table, comparisons=[self.to_dict()]), path)


def _plain(value: Any) -> Any:
    if isinstance(value, Result | Comparison):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Estimate):
        return value._asdict()
    return [_plain(item) for item in value] if isinstance(value, tuple) else value


def seat_agents(agent: Spec, against: Table, rules: Rules, seed: int) -> list[AnyAgent]:
    """The agent and then the others going left, made afresh and checked against the rules."""
    lineup = [make_agent(agent, derive_seed(seed, "agent"))]
    lineup += make_table(against, rules.players, derive_seed(seed, "against"))
    for one in lineup:
        check_fit(one, rules)
    return lineup


def measure(
    agent: Spec,
    against: Table,
    rules: Rules,
    deals: int,
    seed: int,
    purpose: str = "evaluation",
    on_record: Callable[[Record], object] | None = None,
    threads: int = 1,
    on_progress: OnProgress = lambda _: None,
) -> Result:
    seed = checked_seed(seed)
    player, *others = lineup = seat_agents(agent, against, rules, seed)
    found = play_duplicate(lineup, rules, deals, seed, purpose, on_record, threads, on_progress)
    payoffs = found.payoffs.mean(axis=1)
    notes = [note for one in lineup for note in check_fit(one, rules)] + too_few(payoffs)
    result = Result(
        agent=name_of(player),
        against=table_name(others),
        deals=len(found.wins),
        par=1 / rules.players,
        win_rate=estimate_share(found.wins.mean(axis=1)),
        payoff=estimate_mean(payoffs),
        wins_by_seat=tuple(map(estimate_share, found.wins.T)),
        at_limit=float(found.deals_at_limit.sum() / found.deals_played.sum()),
        trained_against=any(has_met(player, other, rules) for other in others),
        notes=tuple(dict.fromkeys(notes)),
    )
    result.__setstate__({"outcomes": found, "rules": rules, "seed": seed})
    return result


def measure_pair(
    first: Spec,
    second: Spec,
    against: Table,
    rules: Rules,
    deals: int,
    seed: int,
    threads: int = 1,
    on_progress: OnProgress = lambda _: None,
) -> Comparison:
    seed = checked_seed(seed)
    seat_agents(second, against, rules, seed)  # refuse a bad spec before the long part

    def half(agent: Spec, done: int) -> Result:
        show = lambda share: on_progress((done + share) / 2)  # noqa: E731
        return measure(agent, against, rules, deals, seed, threads=threads, on_progress=show)

    result_a, result_b = half(first, 0), half(second, 1)
    a, b = result_a.outcomes, result_b.outcomes
    wins, payoffs = (a.wins - b.wins).mean(axis=1), (a.payoffs - b.payoffs).mean(axis=1)
    notes = tuple(too_few(wins) or too_few(payoffs))
    return Comparison(result_a, result_b, estimate_mean(wins), estimate_mean(payoffs), notes)


def document(kind: str, rules: Rules, seed: int, **content: Any) -> dict[str, Any]:
    """The frame of every JSON result: enough to run it again."""
    setting = {"game": rules.game, "rules": rules.options, "seed": seed}
    return {"version": VERSION, "kind": kind, **setting, **content, "versions": dict(versions())}


def read_document(path: Path) -> dict[str, Any]:
    try:
        stored = json.loads(path.read_bytes())
        require_version(stored, VERSION, "results file")
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    return stored


def write_document(path: Path, content: dict[str, Any]) -> None:
    files.replace(path, json.dumps(content, indent=2) + "\n")


@functools.cache
def versions() -> dict[str, str]:
    found = {"lingerstone": __version__, "python": platform.python_version()}
    for name in ("numpy", "numba", "torch", "stable-baselines3", "sb3-contrib"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found
