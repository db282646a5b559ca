"""Where the unseen cards may lie, and so what each rival holds of each suit.

Everything here works on a *picture*: a state whose `hands` have only the cards that each seat is
sure to hold. The rest are *unseen*, and `chances[seat, card]` says how likely each is to be where.
"""

from enum import IntEnum

import numpy as np

from lingerstone.envs.engine.bits import (
    FULL_PACK,
    RANKS,
    SUITS,
    CardSet,
    Seat,
    count,
    has,
    highest,
    lowest,
    only,
    suit_cards,
    suit_of,
    without_lowest,
)
from lingerstone.envs.engine.jit import inline, outline
from lingerstone.envs.engine.state import Array, State

FITTING_PASSES = 4
TINY = 1e-6  # keeps a divisor above 0


class Holding(IntEnum):
    """What a seat is expected to hold of one suit. All but the first assume that it holds any."""

    ANY = 0  # the chance that it does
    LENGTH = 1
    SINGLETON = 2
    TOP = 3  # this and the next two are ranks
    BOTTOM = 4
    MEAN_RANK = 5
    MASTER = 6  # the chance that it has the highest card that is still in play


HOLDING_SIZE = len(Holding)


@inline
def unseen_in(picture: State) -> CardSet:
    unseen = picture.pack & ~(picture.gone | picture.trick)
    for seat in range(picture.players):
        unseen &= ~picture.hands[seat]
    return unseen


@outline
def fit_chances(picture: State, chances: Array) -> None:
    """Turn a weight for each seat and card into `chances`, by iterative proportional fitting.

    In turn, each seat's are scaled to add up to its number of unseen cards, and each card's to 1. A
    seat gets no unseen card of a suit that it has shown out of.
    """
    unseen = unseen_in(picture)
    for fitting_pass in range(FITTING_PASSES):
        for seat in range(picture.players):
            hidden = picture.hand_sizes[seat] - count(picture.hands[seat] & FULL_PACK)
            total = TINY
            cards = unseen
            while cards:
                card = lowest(cards)
                cards = without_lowest(cards)
                if fitting_pass == 0 and picture.shown_out[seat * SUITS + suit_of(card)]:
                    chances[seat, card] = 0
                total += chances[seat, card]
            scale(chances[seat], unseen, hidden / total)
        cards = unseen
        while cards:
            card = lowest(cards)
            cards = without_lowest(cards)
            total = TINY
            for seat in range(picture.players):
                total += chances[seat, card]
            share = 1 / total
            for seat in range(picture.players):
                chances[seat, card] *= share


@inline
def scale(by_card: Array, cards: CardSet, factor: float) -> None:
    while cards:
        by_card[lowest(cards)] *= factor
        cards = without_lowest(cards)


@inline
def chance_of_none(picture: State, chances: Array, seat: Seat, cards: CardSet) -> float:
    """The chance that a seat holds none of these cards, taking the cards as independent."""
    if picture.hands[seat] & cards:
        return 0.0
    cards &= unseen_in(picture)
    chance = 1.0
    while cards:
        chance *= 1 - chances[seat, lowest(cards)]
        cards = without_lowest(cards)
    return chance


@outline
def write_holdings(picture: State, chances: Array, seat: Seat, holdings: Array) -> None:
    """Fill `holdings` [suit, Holding] for one seat."""
    sure = picture.hands[seat]
    possible = sure | unseen_in(picture)
    for suit in range(SUITS):
        master = highest(picture.pack & ~picture.gone & suit_cards(suit))
        none = 1.0  # the chance that it has none of the cards so far, from the top down
        one = length = top = bottom = all_ranks = has_master = 0.0
        cards = possible & suit_cards(suit)
        while cards:
            card = highest(cards)
            cards ^= only(card)
            chance = 1.0 if has(sure, card) else np.float64(chances[seat, card])
            rank = card - suit * RANKS
            has_master += chance * (card == master)
            top += none * chance * rank
            bottom += chance * (rank - bottom)
            all_ranks += chance * rank
            length += chance
            one += chance * (none - one)
            none *= 1 - chance

        given_any = 1 / (1 - none + TINY)
        holding = holdings[suit]
        holding[Holding.ANY.value] = 1 - none
        holding[Holding.LENGTH.value] = length * given_any
        holding[Holding.SINGLETON.value] = one * given_any
        holding[Holding.TOP.value] = top * given_any
        holding[Holding.BOTTOM.value] = bottom * given_any
        holding[Holding.MEAN_RANK.value] = all_ranks / (length + TINY)
        holding[Holding.MASTER.value] = has_master * given_any
