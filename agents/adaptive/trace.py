"""The past of one sampled world: its rivals' plays, and where its unseen cards could have been.

`posterior.py` changes a world by swapping two unseen cards, as if each had been dealt in the
other's place. A Trace holds what it takes to judge such a swap without playing the deal again.
"""

from typing import NamedTuple

import numpy as np

from lingerstone.envs.core.moves import move
from lingerstone.envs.engine import news
from lingerstone.envs.engine.bits import (
    CARDS,
    SUITS,
    Card,
    CardSet,
    Seat,
    count,
    has,
    lowest,
    only,
    suit_cards,
    suit_of,
    without_lowest,
)
from lingerstone.envs.engine.intrinsics import copy_record
from lingerstone.envs.engine.jit import inline, outline
from lingerstone.envs.engine.log import Span
from lingerstone.envs.engine.state import MAX_PLAYERS, STATE, Array, State

MAX_PLAYS = 160  # only so many of the latest plays count, so that a product over them fits a float
IN_STOCK = MAX_PLAYERS  # in place of a seat, as the holder of a card
EVERY_CARD = -1

PAST_PLAY = np.dtype(
    [
        ("card", "i8"),
        ("allowed", "i8"),  # the cards that would have been legal, had the rival held them
        ("chance", "f8"),  # of this card, under the rival's current model
        ("chance_if_swapped", "f8"),  # the same, under the swap that is being judged
    ],
    align=True,
)


class Trace(NamedTuple):
    """The rivals' latest plays in one world, and what is known of each unseen card's place."""

    states: Array  # STATE [play]: the world as it was just before each play
    plays: Array  # PAST_PLAY [play]
    barred: Array  # CardSet [card]: the cards that could not have been in this card's place
    holders: Array  # int64 [card]: the seat that holds this card now, or IN_STOCK


def blank_trace(plays: int) -> Trace:
    """Room for the trace of a deal in which so many cards have been played."""
    size = min(plays, MAX_PLAYS)
    return Trace(
        states=np.empty(size, STATE),
        plays=np.empty(size, PAST_PLAY),
        barred=np.empty(CARDS, np.int64),
        holders=np.empty(CARDS, np.int64),
    )


@outline
def replay(
    state: State, span: Span, words: Array, cards: Array, searcher: Seat, room: Trace
) -> Trace:
    """Play `cards` in a world that stands at the start of its deal, and trace the rivals' plays.

    The result is a part of `room`, with all filled in but `holders` and the plays' chances.
    """
    barred = room.barred
    bar_from_setup(state, barred)
    first_traced = len(cards) - len(room.states)
    traced = 0
    for index in range(len(cards)):
        card = cards[index]
        if index >= first_traced and state.player != searcher:
            copy_record(room.states[traced], state)
            room.plays[traced].card = card
            room.plays[traced].allowed = allowed_beside(state, card)
            traced += 1

        hand = state.hands[state.player]
        played = state.gone | state.trick | only(card)
        happened = move(state, span, words, card, False)
        if happened & news.PICKED_UP:  # then it is the seat that picked up that lacked a suit
            hand = state.hands[news.taker_of(happened)]
        for suit in range(SUITS):
            if has(news.lacked_of(happened), suit):
                bar(barred, hand, suit_cards(suit))
        if happened & news.RESHUFFLED:
            bar_across_reshuffle(barred, played)
            traced = 0  # the new stock's cards were elsewhere in those plays, so no swap fits them
    return Trace(room.states[:traced], room.plays[:traced], barred, room.holders)


@inline
def allowed_beside(state: State, card: Card) -> CardSet:
    """The cards that the seat to move could play if it held them, given that `card` is legal."""
    if state.trick:
        must_trump = state.must_trump != 0
    else:
        must_trump = state.trump_lead != 0 and state.plays == 0
    suit = suit_of(card)
    if suit == state.led or (must_trump and suit == state.trump):
        return suit_cards(suit)
    return EVERY_CARD


@inline
def bar(barred: Array, places: CardSet, cards: CardSet) -> None:
    """Note that none of `cards` could have been in the place of any card of `places`."""
    while places:
        barred[lowest(places)] |= cards
        places = without_lowest(places)


@inline
def bar_from_setup(state: State, barred: Array) -> None:
    """Start `barred` afresh. A deal that begins from a position may have seats already shown out.

    Such a deal's deck lists each hand in turn, with the cards that the seat drew last at the end.
    """
    for card in range(CARDS):
        barred[card] = 0
    first = 0
    for seat in range(state.players):
        for suit in range(SUITS):
            entry = seat * SUITS + suit
            if state.shown_out[entry]:
                held_then = state.hand_sizes[seat] - state.draws_since[entry]
                for place in range(first, first + held_then):
                    barred[state.deck[place]] |= suit_cards(suit)
        first += state.hand_sizes[seat]


@inline
def bar_across_reshuffle(barred: Array, new_stock: CardSet) -> None:
    """Everybody saw which cards make up a new stock, so they may swap only with each other."""
    for card in range(CARDS):
        if has(new_stock, card):
            barred[card] = ~new_stock
        else:
            barred[card] |= new_stock


@inline
def list_holders(state: State, holders: Array) -> CardSet:
    """Fill in `holders` for the cards that the seat to move has not seen, and return those cards.

    It returns none if they are all in one hand, since there is then nothing to swap.
    """
    unseen = 0
    most_in_one_hand = 0
    for seat in range(state.players):
        if seat == state.player:
            continue
        hidden = state.hands[seat] & ~state.known[seat]
        unseen |= hidden
        most_in_one_hand = max(most_in_one_hand, count(hidden))
        while hidden:
            holders[lowest(hidden)] = seat
            hidden = without_lowest(hidden)
    for place in range(state.stock_top, state.stock_end):
        unseen |= only(state.deck[place])
        holders[state.deck[place]] = IN_STOCK
    return unseen if count(unseen) > most_in_one_hand else 0
