"""Duplicate play: one agent against a table of another, on each deal from every seat."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from lingerstone.envs.batched.arena import Arena
from lingerstone.envs.core.agents import Agent, BatchAgent
from lingerstone.envs.engine.state import POINT
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.records.record import Record
from lingerstone.helpers.errors import whole_number
from lingerstone.helpers.seeds import derive_seed, seed_range

MAX_DEALS_PLAYED = 10_000_000
DEALS_AT_ONCE, DEALS_AT_ONCE_WITH_HISTORY = 1024, 16


class Scores(NamedTuple):
    """Arrays of [deal, the agent's seat]."""

    wins: np.ndarray  # a win shared by k counts 1/k
    payoffs: np.ndarray
    decided: np.ndarray  # whether anybody won
    deals_played: np.ndarray  # more than 1 in a match
    deals_at_limit: np.ndarray


def checked_deals(deals: object) -> int:
    return whole_number("deals", deals, 2, MAX_DEALS_PLAYED)


def play_duplicate(
    agent: Agent,
    opponent: Agent,
    rules: Rules,
    deals: int,
    seed: int,
    purpose: str = "evaluation",
    on_record: Callable[[Record], object] | None = None,
) -> Scores:
    """Each `purpose` has deals of its own, so no seed makes evaluation meet those of training."""
    players = rules.players
    seeds = seed_range(derive_seed(seed, purpose), checked_deals(deals))
    with_history = on_record or not (
        isinstance(agent, BatchAgent) and isinstance(opponent, BatchAgent)
    )
    at_once = min(len(seeds), DEALS_AT_ONCE_WITH_HISTORY if with_history else DEALS_AT_ONCE)
    arena = Arena(rules, at_once * players, [agent, opponent], keep_history=on_record is not None)
    arena.seats[0] = 1 << arena.rows % players
    arena.seats[1] = (1 << players) - 1 ^ arena.seats[0]
    shares = np.array([1 / max(1, winners.bit_count()) for winners in range(1 << players)])

    parts = []
    for start in range(0, len(seeds), at_once):
        repeated = np.repeat(seeds[start : start + at_once], players)
        rows = arena.rows[: len(repeated)]
        arena.deal(rows, repeated)
        arena.advance(rows)
        states, seats = arena.states[: len(rows)], rows % players
        winners = states["winners"]
        wins, payoffs = (
            (winners >> seats & 1) * shares[winners],
            states["totals"][rows, seats] / POINT,
        )
        parts.append(
            (wins, payoffs, winners != 0, states["deal"] + 1, states["deals_at_limit"].copy())
        )
        if on_record:
            for row in rows.tolist():
                on_record(arena.record(row))
    return Scores(
        *(np.concatenate(column).reshape(-1, players) for column in zip(*parts, strict=True))
    )
