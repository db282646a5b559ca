"""The benchmark: one agent against the population's test split, by a fixed protocol."""

import statistics
import time
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lingerstone.agents.identity import has_met, is_on_record
from lingerstone.agents.population.agent import Population, StyleAgent
from lingerstone.agents.population.styles import BY_NAME, names_in
from lingerstone.agents.specs import Spec, make_agent, split_settings
from lingerstone.envs.batched.outcomes import Outcomes
from lingerstone.envs.core.agents import ask, name_of
from lingerstone.envs.core.game import Game
from lingerstone.envs.games.rules import Rules, make_rules
from lingerstone.helpers.errors import whole_number
from lingerstone.helpers.seeds import derive_seed
from lingerstone.helpers.workers import OnProgress, pack

from .duplicate import MAX_DEALS_PLAYED
from .intervals import Estimate, estimate_mean, estimate_share
from .jobs import RunJobs
from .results import Result, document, measure, seat_agents

# Whatever changes a figure takes a new protocol: these, the tables, or the styles in either split.
PROTOCOL, SEED = 1, 0
DEALS = {"linger_longer": 200, "rolling_stone": 100}  # at each style's table
MOVES_TIMED, SECONDS_TIMING, WORST = 400, 5, 3


class Fixture(NamedTuple):
    against: str
    split: str
    size: int  # times the deals at one style's table


# Both splits have four uniform tables for each mixed one.
FIXTURES = (
    Fixture("population:tables=uniform", "training", 4),
    Fixture("population:split=test,tables=mixed", "test", 4),
    *(Fixture(name, "test", 1) for name in names_in("test")),
    Fixture("population:tables=mixed", "training", 1),
)


def check_suite(agent: Spec, rules: Rules, deals: int | None) -> int:
    """Returns the deals for each style."""
    seat_agents(agent, "random", rules, SEED)
    usual = DEALS[rules.game]
    return usual if deals is None else whole_number("deals", deals, 2, MAX_DEALS_PLAYED // 4)


def run_suite(
    agent: Spec, rules: Rules, deals: int, seed: int, run_jobs: RunJobs
) -> dict[str, Any]:
    """Each table is a job with deals of its own, so the workers cannot affect the result."""
    jobs = {
        fixture: (f"against {fixture.against}", pack(_play, agent, fixture, rules, deals, seed))
        for fixture in FIXTURES
    }
    played: dict[Fixture, Result] = run_jobs(jobs)
    test, training = (
        [played[one].outcomes for one in FIXTURES if one.split == split]
        for split in ("test", "training")
    )
    styles = [played[one] for one in FIXTURES if one.against in BY_NAME]
    [mixed] = [played[one] for one in FIXTURES if one.split == "test" and one.size > 1]
    player = make_agent(agent, derive_seed(seed, "agent"))
    met = [name for name in names_in("test") if has_met(player, _rivals(name), rules)]
    usual_rules = rules == make_rules(rules.game, {"players": rules.players})
    return document(
        "suite",
        rules,
        seed,
        protocol=PROTOCOL,
        standard=usual_rules and (deals, seed) == (DEALS[rules.game], SEED),
        agent=name_of(player),
        win_rate=_win_rate(test)._asdict(),
        uniform_win_rate=_win_rate([one.outcomes for one in styles])._asdict(),
        mixed_win_rate=mixed.win_rate._asdict(),
        training_win_rate=_win_rate(training)._asdict(),
        gap=difference(_levelled(training), _levelled(test))._asdict(),
        worst=[one.against for one in sorted(styles, key=lambda one: one.win_rate.mean)[:WORST]],
        at_limit=sum(int(one.deals_at_limit.sum()) for one in test)
        / sum(int(one.deals_played.sum()) for one in test),
        milliseconds_a_move=1000 * seconds_a_move(player, rules, seed),
        trained_on_test_styles=met if met or is_on_record(player, rules) else None,
        results=[
            played[one].to_dict(by_deal=True)
            | {"split": one.split, "family": getattr(BY_NAME.get(one.against), "family", None)}
            for one in sorted(FIXTURES, key=lambda one: (one.against not in BY_NAME, one.split))
        ],
    )


def _rivals(spec: str) -> StyleAgent:
    """Not by `make_agent`, for which a user's run folder of the same name would come first."""
    name, settings = split_settings(spec)
    return StyleAgent(name, 0) if name in BY_NAME else Population(dict(settings), 0)


def _play(
    agent: Spec, fixture: Fixture, rules: Rules, deals: int, seed: int, on_progress: OnProgress
) -> Result:
    against, purpose = _rivals(fixture.against), f"suite {PROTOCOL} {fixture.against}"
    return measure(agent, against, rules, deals * fixture.size, seed, purpose, None, 1, on_progress)


def _levelled(tables: Sequence[Outcomes]) -> np.ndarray:
    """Each deal's wins, less what sets its table apart: the tables are fixed, and not a sample."""
    wins = [one.wins.mean(axis=1) for one in tables]
    spreads = [(one - one.mean()) * (len(one) / (len(one) - 1)) ** 0.5 for one in wins]
    return np.concatenate(spreads) + np.concatenate(wins).mean()


def _win_rate(tables: Sequence[Outcomes]) -> Estimate:
    return estimate_share(_levelled(tables))


def difference(first: np.ndarray, second: np.ndarray) -> Estimate:
    """Between the means of independent samples."""
    a, b = estimate_mean(first), estimate_mean(second)
    gap, margin = a.mean - b.mean, float(np.hypot(a.high - a.mean, b.high - b.mean))
    return Estimate(gap, gap - margin, gap + margin)


def seconds_a_move(agent: Any, rules: Rules, seed: int) -> float:
    """The mean for moves with a choice, asked for one at a time in games against the test split."""
    rivals, times, number = _rivals("population:split=test"), list[float](), 0
    while len(times) <= MOVES_TIMED and sum(times[1:]) < SECONDS_TIMING and number < MOVES_TIMED:
        game, number = Game(rules, derive_seed(seed, "timing", number)), number + 1
        while not game.is_over and sum(times[1:]) < SECONDS_TIMING:
            view, started = game.view(), time.perf_counter()
            mine = view.seat == number % rules.players
            card = ask(agent if mine else rivals, view)
            times += [time.perf_counter() - started] * (mine and len(view.legal) > 1)
            game.play(card)
    return statistics.fmean(times[1:] or [0])  # the first may have compiled something
