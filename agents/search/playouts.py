"""Finishing a sampled deal quickly, and scoring how it ended."""

from typing import Any

from lingerstone.agents.scripted.basic import basic_card
from lingerstone.envs.engine.bits import SUITS, count, highest, lowest, next_seat, suit_cards
from lingerstone.envs.engine.jit import inline, outline
from lingerstone.envs.engine.state import LINGER_LONGER, PLAYING, POINT, POT, TRUNCATED, WIN, State
from lingerstone.envs.engine.streams import below, random_bits, random_member, uniform
from lingerstone.envs.games.play import play

# The share of random cards. Rolling Stone punishes a search that is sure how its rivals play.
OWN_NOISE, LINGER_LONGER_NOISE, ROLLING_STONE_NOISE = 0.05, 0.2, 0.6


@outline
def play_out(g: State, card: int, stream: Any, me: int) -> None:
    """Play `card`, then finish the deal with `me` playing steadily and its rivals loosely."""
    rolling = g.game != LINGER_LONGER
    noise = ROLLING_STONE_NOISE if rolling else LINGER_LONGER_NOISE
    careful_rivals = below(stream, 2) == 0
    while True:
        play(g, card)
        if g.status != PLAYING:
            return
        if count(g.legal) == 1:
            card = lowest(g.legal)
        elif uniform(stream) < (OWN_NOISE if g.player == me else noise):
            card = random_member(stream, g.legal)
        elif rolling and (careful_rivals or g.player == me):
            card = careful_card(g, stream)
        else:
            card = basic_card(g, stream)


@inline
def careful_card(g: State, stream: Any) -> int:
    """Rolling Stone by rule of thumb: play low, keep each suit, lead what a rival surely lacks."""
    if g.trick:
        return highest(g.legal) if g.waiting == 1 << g.player else lowest(g.legal)
    best, best_score, tie_breaks = 0, -99, random_bits(stream)
    for suit in range(SUITS):
        held = g.legal & suit_cards(suit)
        if not held:
            continue
        score = count(held) - 5 * (count(held) == 1) + (tie_breaks >> suit & 1)
        seat, all_mine = g.player, g.pack & suit_cards(suit) & ~(held | g.gone) == 0
        for followers in range(g.players - 1):
            seat = next_seat(g.active, seat)
            if all_mine or (
                g.shown_out[seat * SUITS + suit] and not g.known[seat] & suit_cards(suit)
            ):
                score += 4 + followers
                break
            if g.hand_sizes[seat] == 1:
                score -= 10 if g.known[seat] else 3
        if score > best_score:
            best, best_score = held, score
    return lowest(best)


@inline
def value_to(end: State, start: State, seat: int) -> float:
    """A seat's share of the win, or where points vary its payoff for the deal."""
    gain = (end.totals[seat] - start.totals[seat]) / POINT
    if end.scoring == WIN:
        return gain
    if end.scoring == POT:  # by payoff, a losing seat would rather stall until the limit
        return (gain + 1) / end.players if gain > 0 else 0.0
    if end.status == TRUNCATED and not gain:
        return -end.hand_sizes[seat]
    return gain
