"""Who may be drawn for which seats when an episode begins.

Whatever deals its games from Python, as measuring and self-play do, calls `draw_tables`. An
environment deals again inside its kernel, so that draws there, from `lineup_rows`.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lingerstone.envs.batched.kernels import CALLER, CERTAIN, LINEUP_COLUMNS
from lingerstone.envs.engine.state import MAX_PLAYERS
from lingerstone.envs.games.rules import Rules
from lingerstone.helpers.errors import InputError

from .bots import Bot


class Lineup(NamedTuple):
    """One choice in a pool.

    Attributes:
        agents: A bot for each of some places. Place 0 is the caller's seat, and 1 is on its left.
        weight: How often it is drawn, in proportion to the other lineups of its pool.
    """

    agents: Mapping[int, Bot]
    weight: float = 1

    @classmethod
    def going_left(cls, bots: Sequence[Bot], weight: float = 1) -> "Lineup":
        """A lineup for every place but the caller's."""
        return cls(dict(enumerate(bots, start=1)), weight)


Pool = Sequence[Lineup]


def bots_in(pool: Pool) -> list[Bot]:
    """Each bot of a pool, once."""
    return list({id(bot): bot for lineup in pool for bot in lineup.agents.values()}.values())


def draw_tables(
    lineups: np.ndarray,
    weights: ArrayLike,
    episodes: int,
    random: np.random.Generator,
    mixed: bool = False,
) -> np.ndarray:
    """`[episodes, places]`: who sits where. More episodes leave the first ones as they were.

    Args:
        lineups: `[lineups, places]`: a number for the agent at each place.
        weights: How often each lineup is drawn, in proportion.
        episodes: How many tables to draw.
        random: Gives one number for each draw.
        mixed: Each place draws a lineup of its own, and takes that one's agent for it.
    """
    places = lineups.shape[1]
    cumulative = np.cumsum(weights)
    points = random.random((episodes, places if mixed else 1)) * cumulative[-1]
    return lineups[np.searchsorted(cumulative[:-1], points, side="right"), np.arange(places)]


def by_seat(tables: np.ndarray, seats: np.ndarray) -> np.ndarray:
    """Turn `[n, players]` tables of places into tables of seats, with place 0 in `seats`."""
    games, players = tables.shape
    return tables[np.arange(games)[:, None], (np.arange(players) - seats[:, None]) % players]


def lineup_rows(pools: Sequence[Pool], number_of: Callable[[Bot], int]) -> np.ndarray:
    """The pools as the kernel takes them: int64 `[lineups, 1 + MAX_PLAYERS]`.

    The thresholds of a pool are its cumulative distribution, scaled so that the last is CERTAIN.
    For example, `{"basic": 3, "counter": 1}` at a table of three becomes:

        threshold        place 0    place 1  place 2
        0.75 * CERTAIN   CALLER     1        1
        CERTAIN          CALLER     2        2
    """
    rows = []
    for pool in pools:
        possible = [lineup for lineup in pool if lineup.weight > 0]
        total = sum(Fraction(lineup.weight) for lineup in possible)
        so_far = Fraction(0)
        for lineup in possible:
            so_far += Fraction(lineup.weight)
            threshold = math.ceil(so_far / total * CERTAIN)
            if so_far < total:  # only a pool's last lineup may have CERTAIN, which marks its end
                threshold = min(threshold, CERTAIN - 1)
            numbers = {place: number_of(bot) for place, bot in lineup.agents.items()}
            rows.append([threshold, *(numbers.get(n, CALLER) for n in range(MAX_PLAYERS))])
    return np.array(rows, np.int64).reshape(-1, LINEUP_COLUMNS)


def require_a_turn(rules: Rules, plays_before: int | None) -> None:
    """Refuse a table at which the caller's seat might never get to move.

    Args:
        rules: Only a tiny deal with a play limit can end before every seat has moved.
        plays_before: How many cards come before the seat's first, or None for any seat.
    """
    if rules.max_plays is None:
        return
    shortest_deal = 1 if rules.hand_size == 1 else rules.max_plays
    if plays_before is None:
        plays_before = rules.players - 1
    if shortest_deal <= plays_before:
        raise InputError(
            f"a deal of {rules} can end before this seat moves; raise hand_size or max_plays, "
            "or use the PettingZoo environment"
        )
