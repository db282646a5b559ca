"""How finished episodes came out."""

from typing import NamedTuple

import numpy as np

from lingerstone.envs.engine.state import MAX_PLAYERS, POINT

from .arena import Arena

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
        return cls(*(np.zeros(size, kind) for kind in ("f8", "f8", "?", "i2", "i2")))


def outcomes_of(arena: Arena, rows: np.ndarray, seats: np.ndarray) -> Outcomes:
    """Of the last episode that each of these rows finished."""
    finals = arena.finals
    winners = finals["winners"][rows]
    return Outcomes(
        (winners >> seats & 1) * _SHARES[winners],
        finals["totals"][rows, seats] / POINT,
        winners != 0,
        finals["deal"][rows] + 1,
        finals["deals_at_limit"][rows],
    )


def count_deals(arena: Arena, rows: np.ndarray) -> tuple[int, int]:
    """In those same episodes: how many deals there were, and how many stopped at the limit."""
    deals, at_limit = (
        sum(arena.finals[field][rows].tolist()) for field in ("deal", "deals_at_limit")
    )
    return deals + len(rows), at_limit
