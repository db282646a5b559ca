"""The 64-bit words of a game's log, which records everything, hidden cards too.

Bits 56-63 of a word say which kind it is. The other bits depend on the kind:

    PLAY    0-44   the play's news; see news.py
            45-47  place: how many cards the trick held before this one
            48     FORCED: it was the only legal card

    DEAL    0-7    size: how many cards the deck has
            8-15   the dealer
            16-23  the card that named trumps plus one, or 0 for none

    STOCK   0-7    size: how many cards were reshuffled

    PLAN    0-7    size
            8-15   which shuffle of its deal it is for: 0 for the deck, k for the kth reshuffle
            16-31  which deal

    ORDER   0-55   seven cards, a byte each, with the top one in the lowest byte

    HAND    0-51   a seat's cards, in a deal that begins in progress
            52-55  the holder

    SETUP   0-55   part of what was public as such a deal began; see core/setups.py

DEAL, STOCK and PLAN words are *headings*. Each is followed by ORDER_WORDS words that give the order
of its cards, and the heading with those words is an *entry*. A plan is an order chosen ahead, which
takes the place of a shuffle. So an episode's log reads:

    its PLAN entries, if any
    a DEAL entry, then HAND and SETUP words if the deal begins in progress
    a PLAY for each card, with a STOCK entry just before any that brought about a reshuffle
    the next DEAL entry, and so on
"""

from typing import Any, TypeAlias

from . import news
from .bits import FULL_PACK, Card, CardSet, Seat
from .jit import inline
from .news import News
from .state import Array

Words: TypeAlias = Any  # one word; or, in Python, an int64 array of them

PLAY, DEAL, STOCK, PLAN, ORDER, HAND = range(6)
SETUP = 32  # a single bit, by which a seat's log tells these words from plays

# The bit at which each field starts.
KIND = 56
PLACE = 45
DEALER = 8
SHOWN = 16
PLANNED_SHUFFLE = 8
PLANNED_DEAL = 16
HOLDER = 52

FORCED = 1 << 48

BYTE_BITS = 0xFF
PLACE_BITS = 0b111
HOLDER_BITS = 0b1111
BELOW_KIND = (1 << KIND) - 1

CARDS_IN_A_WORD = 7
ORDER_WORDS = 8
ENTRY_WORDS = 1 + ORDER_WORDS
MOST_PLANNED_SHUFFLES = 256  # in one deal


@inline
def kind_of(word: Words) -> Any:
    """Which kind of word this is, such as PLAY or DEAL."""
    return word >> KIND


@inline
def play_word(happened: News, place: int, forced: bool) -> int:
    return happened | (place << PLACE) | (FORCED if forced else 0)


@inline
def news_of(play: Words) -> Any:
    return play & news.ALL_FIELDS


@inline
def place_of(play: int) -> int:
    return (play >> PLACE) & PLACE_BITS


@inline
def deal_heading(size: int, dealer: Seat, shown: Card) -> int:
    return (DEAL << KIND) | size | (dealer << DEALER) | ((shown + 1) << SHOWN)


@inline
def stock_heading(size: int) -> int:
    return (STOCK << KIND) | size


@inline
def plan_heading(size: int, deal: int, shuffle: int) -> int:
    return (PLAN << KIND) | size | (shuffle << PLANNED_SHUFFLE) | (deal << PLANNED_DEAL)


@inline
def size_of(heading: int) -> int:
    return heading & BYTE_BITS


@inline
def dealer_of(heading: int) -> Seat:
    return (heading >> DEALER) & BYTE_BITS


@inline
def shown_of(heading: int) -> Card:
    return ((heading >> SHOWN) & BYTE_BITS) - 1


@inline
def order_word(cards: int) -> int:
    """From a word that has a card in each byte. The top byte's card is left out."""
    return (ORDER << KIND) | (cards & BELOW_KIND)


@inline
def card_at(words: Array, entry: int, place: int) -> Card:
    """The card at a place, from 0 at the top, of the entry whose heading is `words[entry]`."""
    word = words[entry + 1 + place // CARDS_IN_A_WORD]
    return (word >> (8 * (place % CARDS_IN_A_WORD))) & BYTE_BITS


@inline
def hand_word(holder: Seat, cards: CardSet) -> int:
    return (HAND << KIND) | (holder << HOLDER) | cards


@inline
def holder_of(hand: int) -> Seat:
    return (hand >> HOLDER) & HOLDER_BITS


@inline
def cards_of(hand: int) -> CardSet:
    return hand & FULL_PACK
