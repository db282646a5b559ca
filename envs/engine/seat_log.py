"""A seat's log: what one seat saw of a game's log, with everything hidden from it left out.

It has three kinds of word.

A deal is one word, in place of the game's whole deck:

    bits 0-51   the seat's hand, as dealt
         52-54  the dealer
         55-60  the card that named trumps plus one, or 0 for none
         62     SEEN_DEAL

A play is the game's PLAY word (see `log_words.py`), with two things erased. A card that another
seat drew becomes `news.UNSEEN`. Another seat's FORCED flag is cleared, since having had only one
legal card tells of its hand.

A SETUP word is public, and is copied as it is. Bit 61 marks it.
"""

from typing import Any

from . import log_words, news
from .bits import FULL_PACK, Card, CardSet, Seat, only
from .jit import inline
from .log_words import FORCED, KIND, Words, kind_of
from .state import Array, State

SEEN_DEAL = 1 << 62
SEEN_SETUP = log_words.SETUP << KIND

# The bit at which each field of a deal starts.
DEALER = 52
SHOWN = 55

EVERYBODY = -1  # in place of a seat: an onlooker who holds no cards, and sees every draw


@inline
def is_play(word: Words) -> Any:
    return (word & (SEEN_DEAL | SEEN_SETUP)) == 0


@inline
def is_deal(word: Words) -> Any:
    return (word & SEEN_DEAL) != 0


@inline
def deal_word(hand: CardSet, dealer: Seat, shown: Card) -> int:
    return SEEN_DEAL | hand | (dealer << DEALER) | ((shown + 1) << SHOWN)


@inline
def hand_of(deal: int) -> CardSet:
    return deal & FULL_PACK


@inline
def dealer_of(deal: int) -> Seat:
    return (deal >> DEALER) & news.SEAT_BITS


@inline
def shown_of(deal: int) -> Card:
    return ((deal >> SHOWN) & news.CARD_BITS) - 1


@inline
def censor(
    state: State, words: Array, start: int, stop: int, seat: Seat, seen: Array, at: int
) -> int:
    """Write what `seat` saw of `words[start:stop]` into `seen`, from `seen[at]` on.

    Returns the index in `seen` after the last word written. `state` is read only for its rules.
    """
    for index in range(start, stop):
        word = words[index]
        kind = kind_of(word)
        if kind == log_words.PLAY:
            seen[at] = censored_play(word, seat)
            at += 1
        elif kind == log_words.DEAL:
            hand = hand_dealt(state, words, index, seat)
            seen[at] = deal_word(hand, log_words.dealer_of(word), log_words.shown_of(word))
            at += 1
        elif kind == log_words.HAND and log_words.holder_of(word) == seat:
            # The deal just written began in progress, so its deck was not dealt round the table.
            seen[at - 1] = (seen[at - 1] & ~FULL_PACK) | log_words.cards_of(word)
        elif kind == log_words.SETUP:
            seen[at] = word
            at += 1
    return at


@inline
def censored_play(word: int, seat: Seat) -> int:
    # Arithmetic, because this runs for every play of every view, and branches would mispredict.
    another_drew = ((word & news.DREW) != 0) & (news.taker_of(word) != seat) & (seat != EVERYBODY)
    another_played = news.seat_of(word) != seat
    word |= another_drew * (news.UNSEEN << news.DRAWN)
    return word & ~(another_played * FORCED)


@inline
def hand_dealt(state: State, words: Array, entry: int, seat: Seat) -> CardSet:
    """The cards that a seat gets from the deck whose heading is `words[entry]`."""
    hand = 0
    if seat != EVERYBODY:
        dealer = log_words.dealer_of(words[entry])
        first = (seat + state.players - dealer - 1) % state.players
        for lap in range(state.hand_size):
            hand |= only(log_words.card_at(words, entry, first + lap * state.players))
    return hand
