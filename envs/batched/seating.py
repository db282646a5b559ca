"""Who may be drawn for which seats when an episode begins."""

import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from typing import NamedTuple

import numpy as np

from lingerstone.envs.core.agents import AnyAgent
from lingerstone.envs.engine.state import MAX_PLAYERS
from lingerstone.envs.games.rules import Rules
from lingerstone.helpers.errors import InputError

from .kernels import CERTAIN, PLACES, UNCHANGED


class Lineup(NamedTuple):
    """One choice in a pool: agents by their place to the left of the caller's seat."""

    agents: Mapping[int, AnyAgent]
    weight: float = 1


Pool = Sequence[Lineup]


def draws_from(pools: Sequence[Pool], number_of: Callable[[AnyAgent], int]) -> np.ndarray:
    """The kernel's form: a row for each lineup, with the mark below which it is drawn.

    The marks of a pool rise to CERTAIN, and each pool is drawn from separately.
    """
    draws = []
    for pool in pools:
        possible = [lineup for lineup in pool if lineup.weight > 0]
        totals = list(itertools.accumulate(Fraction(lineup.weight) for lineup in possible))
        for lineup, total in zip(possible, totals, strict=True):
            limit = min(math.ceil(total / totals[-1] * CERTAIN), CERTAIN - (total < totals[-1]))
            numbers = {place: number_of(agent) for place, agent in lineup.agents.items()}
            draws.append([limit, *(numbers.get(place, UNCHANGED) for place in range(MAX_PLAYERS))])
    return np.array(draws, np.int64).reshape(-1, PLACES + MAX_PLAYERS)


def require_a_turn(rules: Rules, plays_before: int | None) -> None:
    """The first lap goes in seat order, so only a tiny deal with a play limit can end within it."""
    if rules.max_plays is None:
        return
    shortest_deal = 1 if rules.hand_size == 1 else rules.max_plays
    if shortest_deal <= (rules.players - 1 if plays_before is None else plays_before):
        raise InputError(
            f"a deal of {rules} can end before this seat moves; raise hand_size or max_plays, "
            "or use the PettingZoo environment"
        )
