"""Paying for a deal, and deciding whether the episode goes on."""

from . import news
from .bits import count
from .jit import inline, keep_apart, outline
from .state import (
    BETWEEN_DEALS,
    CARDS_HELD,
    FINISHED,
    FORFEITED,
    MAX_DEALS,
    PAY_PER_CARD,
    PENALTY,
    PLAYING,
    POINT,
    POT,
    TRUNCATED,
    WIN,
    State,
)


@outline
def finish_deal(g: State, winners: int) -> int:
    keep_apart()
    pay(g, winners)
    g.winners, g.legal = winners, 0
    if g.deal + 1 == g.deals or goal_reached(g):
        g.status = FINISHED
        if g.deals != 1:
            g.winners = highest_totals(g)
    elif g.deal + 1 == MAX_DEALS:
        truncate(g)
    else:
        g.status = BETWEEN_DEALS
    return news.DEAL_OVER | winners << news.WINNERS


@inline
def ending(g: State) -> tuple[bool, bool]:
    """Whether the episode is terminated, and whether it is truncated."""
    return g.status != PLAYING and g.status != TRUNCATED, g.status == TRUNCATED


@inline
def truncate(g: State) -> int:
    g.status, g.winners, g.legal = TRUNCATED, 0, 0
    return news.DEAL_OVER


@inline
def forfeit(g: State) -> None:
    g.totals[g.player] -= g.forfeit
    g.status, g.winners, g.legal = FORFEITED, 0, 0


@inline
def pay(g: State, winners: int) -> None:
    prize = POINT if g.scoring == WIN else 0
    for seat in range(g.players):
        held = POINT * g.hand_sizes[seat]
        if winners >> seat & 1:
            prize += held if g.scoring == CARDS_HELD else 0
        elif g.scoring in (POT, PENALTY, PAY_PER_CARD):
            loss = POINT if g.scoring == POT else held
            g.totals[seat] -= loss
            prize += 0 if g.scoring == PENALTY else loss
    share = prize // count(winners)
    for seat in range(g.players):
        g.totals[seat] += share * (winners >> seat & 1)


@inline
def goal_reached(g: State) -> bool:
    sign = -1 if g.scoring == PENALTY else 1
    furthest = 0
    for seat in range(g.players):
        furthest = max(furthest, sign * g.totals[seat])
    return 0 < g.goal <= furthest


@inline
def highest_totals(g: State) -> int:
    seats, top = 0, g.totals[0]
    for seat in range(g.players):
        if g.totals[seat] > top:
            seats, top = 0, g.totals[seat]
        if g.totals[seat] == top:
            seats |= 1 << seat
    return seats
