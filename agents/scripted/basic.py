"""The scripted players."""

from typing import Any

import numpy as np

from lingerstone.envs.engine.bits import (
    SUITS,
    bottom_ranked,
    count,
    highest,
    lowest,
    suit_cards,
    top_ranked,
)
from lingerstone.envs.engine.jit import inline, kernel
from lingerstone.envs.engine.state import LINGER_LONGER, PLAYING, Array, State
from lingerstone.envs.engine.streams import below, random_member
from lingerstone.envs.games.play import beating, play_and_deal

from .beliefs import ODDS_SHAPE
from .counter import counter_card

STYLES = ("random", "greedy", "basic", "counter")
RANDOM, GREEDY, BASIC, COUNTER = range(len(STYLES))


@kernel
def choose(states: Array, rows: Array, style: int) -> Array:
    cards, odds = np.empty(len(rows), np.int64), np.empty(ODDS_SHAPE, np.float32)
    for index, row in enumerate(rows):
        cards[index] = styled_card(states[row], style, odds)
    return cards


@kernel
def take_turns(states: Array, rows: Array, seats: Array, style: int) -> None:
    odds = np.empty(ODDS_SHAPE, np.float32)
    for row in rows:
        g = states[row]
        while g.status == PLAYING and seats[row] >> g.player & 1:
            play_and_deal(g, styled_card(g, style, odds))


@inline
def styled_card(g: State, style: int, odds: Array) -> int:
    if style == RANDOM:
        return random_member(g.player_stream, g.legal)
    if style == GREEDY:
        return top_ranked(g.legal)
    if style == BASIC:
        return basic_card(g, g.player_stream)
    return counter_card(g, odds)


@inline
def basic_card(g: State, stream: Any) -> int:
    """The yardstick that strength figures are quoted against. It must never change."""
    if g.game == LINGER_LONGER:
        return basic_linger_longer(g)
    if below(stream, 20) == 0:
        return random_member(stream, g.legal)
    return highest(g.legal) if g.trick else top_of_longest_suit(g.legal)


@inline
def basic_linger_longer(g: State) -> int:
    plain = g.legal & ~suit_cards(g.trump)
    if not g.trick:
        return top_ranked(plain if plain else g.legal)
    winning = g.legal & beating(g)
    if winning:
        return highest(winning) if winning & plain else lowest(winning)
    return bottom_ranked(plain if plain else g.legal)


@inline
def top_of_longest_suit(cards: int) -> int:
    candidates, longest = 0, 0
    for suit in range(SUITS):
        held = cards & suit_cards(suit)
        candidates = 0 if count(held) > longest else candidates
        longest = max(longest, count(held))
        candidates |= held if count(held) == longest else 0
    return top_ranked(candidates)
