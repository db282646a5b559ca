"""Quick estimates of where the unseen cards are, for the seat to move."""

import numpy as np

from lingerstone.envs.engine.bits import SUITS, above, count, either, suit_cards, suit_of
from lingerstone.envs.engine.jit import inline, outline
from lingerstone.envs.engine.state import MAX_PLAYERS, NO_SUIT, Array, State

STOCK = MAX_PLAYERS
HOLDERS = MAX_PLAYERS + 1  # odds have a row for each
TINY = np.float32(1e-6)


@inline
def known_to_others(g: State) -> int:
    """Cards seen to be in the other hands."""
    cards = 0
    for seat in range(g.players):
        cards |= g.known[seat]
    return cards & ~g.known[g.player]


@inline
def unseen_cards(g: State) -> int:
    return g.pack & ~(g.hands[g.player] | g.gone | g.trick | known_to_others(g))


@inline
def hidden_count(g: State, seat: int) -> int:
    return (seat != g.player) * (g.hand_sizes[seat] - count(g.known[seat]))


@outline
def fill_odds(g: State, odds: Array) -> None:
    """odds[seat, suit]: roughly the chance that a given unseen card of that suit is with that seat.

    Proportional fitting: scale in turn to each holder's size and to each suit's.
    """
    unseen, players, in_stock = unseen_cards(g), g.players, g.stock_end - g.stock_top
    for seat in range(players):
        hidden = hidden_count(g, seat)
        for suit in range(SUITS):
            drawn = min(hidden, g.draws_since[seat * SUITS + suit])
            odds[seat, suit] = either(g.shown_out[seat * SUITS + suit] != 0, drawn, hidden)
    for suit in range(SUITS):
        odds[STOCK, suit] = in_stock
    for fit in range(3):
        for seat in range(players if fit and not in_stock else 0):
            expected = TINY
            for suit in range(SUITS):
                expected += odds[seat, suit] * np.float32(count(unseen & suit_cards(suit)))
            scale = np.float32(hidden_count(g, seat)) / expected
            for suit in range(SUITS):
                odds[seat, suit] *= scale
        for suit in range(SUITS):
            total = TINY
            for seat in range(players):
                total += odds[seat, suit]
            scale = np.float32(1) / (total + odds[STOCK, suit])
            for seat in range(players):
                odds[seat, suit] *= scale
            odds[STOCK, suit] *= scale


@inline
def chance_of_none(g: State, odds: Array, unseen: int, seat: int, suit: int, among: int) -> float:
    """That `seat` holds no card of this suit that is in `among`."""
    cards = among & suit_cards(suit)
    if g.known[seat] & cards:
        return 0.0
    return max(0.0, 1.0 - odds[seat, suit]) ** count(cards & unseen)


@inline
def chance_unbeaten(g: State, odds: Array, unseen: int, card: int, rivals: int) -> float:
    """That none of the seats `rivals` could beat this card, were it winning the trick."""
    suit = suit_of(card)
    led = g.led if g.trick and g.legal >> card & 1 else suit
    chance = 1.0
    for seat in range(g.players):
        if rivals >> seat & 1:
            higher = 1 - chance_of_none(g, odds, unseen, seat, suit, above(card))
            if g.trump == NO_SUIT or led == g.trump:
                chance *= 1 - higher
                continue
            void = chance_of_none(g, odds, unseen, seat, led, -1)
            if suit == g.trump:
                chance *= 1 - void * higher
            else:
                trumps = 1 - chance_of_none(g, odds, unseen, seat, g.trump, -1)
                chance *= max(0.0, 1 - higher - void * trumps)
    return chance
