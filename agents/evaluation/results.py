"""Evaluating one agent, and comparing two."""

import contextlib
import json
import os
import platform
from collections.abc import Callable
from dataclasses import dataclass, fields
from importlib import metadata
from pathlib import Path
from typing import Any

from lingerstone._version import __version__
from lingerstone.agents.reporting.grids import share
from lingerstone.agents.specs import Spec, make_agent
from lingerstone.envs.batched.outcomes import Outcomes
from lingerstone.envs.core.agents import Agent, check_fit, name_of
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.records.record import Record
from lingerstone.helpers import files
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.seeds import checked_seed, derive_seed
from lingerstone.helpers.validation import require_version

from .duplicate import play_duplicate
from .intervals import Estimate, estimate_mean, estimate_share

VERSION = 1


@dataclass(frozen=True)
class Result:
    """One agent against a table of one opponent. In a match, a deal here is a whole match."""

    agent: str
    against: str
    deals: int
    par: float
    win_rate: Estimate
    payoff: Estimate
    wins_by_seat: tuple[Estimate, ...]
    at_limit: float  # the share of deals stopped at the play limit
    trained_against: bool
    notes: tuple[str, ...]

    def __str__(self) -> str:
        rate = share(self.win_rate._asdict())
        return (
            f"{self.agent} against {self.against}: wins {rate}, par {self.par:.1%}, "
            f"{self.deals:,} deals, {self.at_limit:.1%} at the play limit"
        ) + "".join(f"; {note}" for note in self.notes)

    def to_dict(self) -> dict[str, Any]:
        return _plain(self)


@dataclass(frozen=True)
class Comparison:
    """Two agents on the same deals. The differences are the first's figure less the second's."""

    first: Result
    second: Result
    win_rate_difference: Estimate
    payoff_difference: Estimate

    def to_dict(self) -> dict[str, Any]:
        return _plain(self)


def _plain(value: Any) -> Any:
    if isinstance(value, Result | Comparison):
        return {field.name: _plain(getattr(value, field.name)) for field in fields(value)}
    if isinstance(value, Estimate):
        return value._asdict()
    return [_plain(item) for item in value] if isinstance(value, tuple) else value


def seat_agents(agent: Spec, against: Spec, rules: Rules, seed: int) -> tuple[Agent, Agent]:
    """Both sides, made afresh and checked against the table."""
    sides = (
        make_agent(agent, derive_seed(seed, "agent")),
        make_agent(against, derive_seed(seed, "against")),
    )
    for side in sides:
        check_fit(side, rules)
    return sides


def measure(
    agent: Spec,
    against: Spec,
    rules: Rules,
    deals: int,
    seed: int,
    purpose: str = "evaluation",
    on_record: Callable[[Record], object] | None = None,
) -> tuple[Result, Outcomes]:
    seed = checked_seed(seed)
    player, opponent = seat_agents(agent, against, rules, seed)
    scores = play_duplicate(
        [player, *[opponent] * (rules.players - 1)], rules, deals, seed, purpose, on_record
    )
    trained = player.at_table(rules.game, rules.players) if hasattr(player, "at_table") else player
    met = {os.path.normpath(name) for name in getattr(trained, "trained_against", ())}
    result = Result(
        agent=name_of(player),
        against=name_of(opponent),
        deals=len(scores.wins),
        par=1 / rules.players,
        win_rate=estimate_share(scores.wins.mean(axis=1)),
        payoff=estimate_mean(scores.payoffs.mean(axis=1)),
        wins_by_seat=tuple(map(estimate_share, scores.wins.T)),
        at_limit=float(scores.deals_at_limit.sum() / scores.deals_played.sum()),
        trained_against=os.path.normpath(name_of(opponent)) in met,
        notes=tuple(dict.fromkeys(check_fit(player, rules) + check_fit(opponent, rules))),
    )
    return result, scores


def measure_pair(
    first: Spec, second: Spec, against: Spec, rules: Rules, deals: int, seed: int
) -> Comparison:
    seed = checked_seed(seed)
    seat_agents(second, against, rules, seed)  # refuse a bad spec before the long part
    (result_a, a), (result_b, b) = (
        measure(one, against, rules, deals, seed) for one in (first, second)
    )
    wins, payoffs = (a.wins - b.wins).mean(axis=1), (a.payoffs - b.payoffs).mean(axis=1)
    return Comparison(result_a, result_b, estimate_mean(wins), estimate_mean(payoffs))


def document(kind: str, rules: Rules, seed: int, **content: Any) -> dict[str, Any]:
    """The frame of every JSON result: enough to run it again."""
    setting = {"game": rules.game, "rules": rules.options, "seed": seed}
    return {"version": VERSION, "kind": kind, **setting, **content, "versions": versions()}


def read_document(path: Path) -> dict[str, Any]:
    try:
        stored = json.loads(path.read_bytes())
        require_version(stored, VERSION, "results file")
    except (OSError, ValueError, RecursionError) as error:
        raise InputError(f"cannot read {path}: {error}") from None
    return stored


def write_document(path: Path, content: dict[str, Any]) -> None:
    files.replace(path, json.dumps(content, indent=2) + "\n")


def versions() -> dict[str, str]:
    found = {"lingerstone": __version__, "python": platform.python_version()}
    for name in ("numpy", "numba", "torch", "stable-baselines3", "sb3-contrib"):
        with contextlib.suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found
