"""How finished episodes came out."""

from typing import NamedTuple

import numpy as np

from lingerstone.envs.engine.state import MAX_PLAYERS, POINT
from lingerstone.envs.games.rules import Rules

from .arena import Arena

# For each set of winners, the share of the win that each of them gets.
_SHARES = np.array([1 / max(1, winners.bit_count()) for winners in range(1 << MAX_PLAYERS)])


class Outcomes(NamedTuple):
    """An entry for each episode, from the side of one seat.

    Attributes:
        wins: A win shared by `k` counts `1/k`.
        payoffs: Its total.
        decided: Whether anybody won.
        deals_played: More than 1 in a match.
        deals_at_limit: How many of those stopped at the play limit.
    """

    wins: np.ndarray
    payoffs: np.ndarray
    decided: np.ndarray
    deals_played: np.ndarray
    deals_at_limit: np.ndarray

    @classmethod
    def blank(cls, size: int) -> "Outcomes":
        """Zeros, for this many episodes."""
        return cls(
            wins=np.zeros(size),
            payoffs=np.zeros(size),
            decided=np.zeros(size, bool),
            deals_played=np.zeros(size, np.int16),
            deals_at_limit=np.zeros(size, np.int16),
        )


def payoff_bounds(rules: Rules) -> tuple[int, int]:
    """No seat gets less than the first of these for one deal, or more than the second."""
    cards = len(rules.deck)
    return {
        "pot": (-1, rules.players - 1),
        "win": (0, 1),
        "cards": (0, rules.hand_size),
        "penalty": (-cards, 0),
        "pay_per_card": (-cards, cards),
    }[rules.scoring]


def share_of_win(winners: np.ndarray, seats: np.ndarray) -> np.ndarray:
    """Each seat's share of a win, given the set of winners that goes with it."""
    return ((winners >> seats) & 1) * _SHARES[winners]


def outcomes_of(arena: Arena, rows: np.ndarray, seats: np.ndarray) -> Outcomes:
    """How the last finished episode of each of these rows came out for the seat given with it."""
    finals = arena.finals
    winners = finals["winners"][rows]
    return Outcomes(
        wins=share_of_win(winners, seats),
        payoffs=finals["totals"][rows, seats] / POINT,
        decided=winners != 0,
        deals_played=finals["deal"][rows] + 1,
        deals_at_limit=finals["deals_at_limit"][rows],
    )


def count_deals(arena: Arena, rows: np.ndarray) -> tuple[int, int]:
    """In those same episodes: how many deals there were, and how many stopped at the limit."""
    deals = int(arena.finals["deal"][rows].sum()) + len(rows)  # each episode counts from 0
    return deals, int(arena.finals["deals_at_limit"][rows].sum())
