"""What was hidden from a seat: every hand, and the cards that were legal at each earlier play.

These are for a loss to predict, and never for a policy, so nothing here takes a view or makes one.
They are worked out as CardSets, a word for 52 cards, and become masks only when they are read.
"""

import numpy as np

from lingerstone.envs.engine import log_words, news
from lingerstone.envs.engine.bits import CARDS, Seat, only, suit_of
from lingerstone.envs.engine.dealing import deal_deck, start_play
from lingerstone.envs.engine.intrinsics import copy_record
from lingerstone.envs.engine.jit import inline, kernel, outline
from lingerstone.envs.engine.log_words import kind_of
from lingerstone.envs.engine.state import NO_SUIT, NONE_SHOWN, Array, State
from lingerstone.envs.games.play import play

from .setups import leader_and_plays
from .store import GameStore


def going_left(seats: np.ndarray, players: int) -> np.ndarray:
    """int64 `[n, players]`: each of these seats, and then the others from its left on."""
    return (seats.astype(np.int64)[:, None] + np.arange(players)) % players


def as_masks(card_sets: np.ndarray) -> np.ndarray:
    """bool `[..., 52]` from an array of CardSets."""
    octets = np.ascontiguousarray(card_sets, "<i8")[..., None].view(np.uint8)
    return np.unpackbits(octets, axis=-1, count=CARDS, bitorder="little").view(bool)


def options_in(store: GameStore, rows: np.ndarray, history: int) -> np.ndarray:
    """int64 `[rows, history]`: the CardSet that was legal at each play of `Views.history`.

    It is empty where the history is padded.
    """
    options = np.zeros((len(rows), history), np.int64)
    if history:
        write_options(store.states, store.spans, store.words, rows, options)
    return options


@kernel(allocates=True)
def write_options(states: Array, spans: Array, words: Array, rows: Array, options: Array) -> None:
    """A log does not hold the legal cards, so its last deals are played again, by the rules."""
    scratch = np.empty(1, states.dtype)
    for index in range(len(rows)):
        span = spans[rows[index]]
        stop = span.base + span.end
        start, plays = start_of_replay(words, span.base + span.begin, stop, options.shape[1])
        copy_record(scratch[0], states[rows[index]])
        replay(scratch[0], words, start, stop, options[index], options.shape[1] - plays)


@inline
def start_of_replay(words: Array, begin: int, stop: int, wanted: int) -> tuple[int, int]:
    """The index of the last DEAL that has enough plays after it, and how many it has."""
    plays = 0
    for index in range(stop - 1, begin - 1, -1):
        kind = kind_of(words[index])
        plays += kind == log_words.PLAY
        if kind == log_words.DEAL and plays >= wanted:
            return index, plays
    return begin, plays


@outline
def replay(state: State, words: Array, start: int, stop: int, options: Array, place: int) -> None:
    """Write the legal cards at each play into `options`, from `place` on, which may be negative."""
    state.reshuffle = 0  # the log names every card that is drawn
    for index in range(start, stop):
        word = words[index]
        kind = kind_of(word)
        if kind == log_words.PLAY:
            if place >= 0:
                options[place] = state.legal
            place += 1
            # The stock is made just the card that this play draws, if it draws any.
            state.deck[0] = news.drawn_of(word)
            state.stock_top = 0
            state.stock_end = (word & news.DREW) != 0
            play(state, news.card_of(word))
        elif kind == log_words.DEAL:
            deal_again(state, words, index)
        elif kind == log_words.HAND:
            give_hand(state, log_words.holder_of(word), log_words.cards_of(word))
        elif kind == log_words.SETUP and kind_of(words[index - 1]) == log_words.HAND:
            leader, state.plays = leader_and_plays(word & log_words.BELOW_KIND)
            start_play(state, leader)


@inline
def deal_again(state: State, words: Array, entry: int) -> None:
    heading = words[entry]
    for place in range(log_words.size_of(heading)):
        state.deck[place] = log_words.card_at(words, entry, place)
    state.dealer = log_words.dealer_of(heading)
    deal_deck(state)
    shown = log_words.shown_of(heading)  # a deal that begins in progress has trumps of its own
    state.trump = NO_SUIT if shown == NONE_SHOWN else suit_of(shown)


@inline
def give_hand(state: State, seat: Seat, hand: int) -> None:
    """Replace a seat's hand, in a deal that begins in progress."""
    state.hands[seat] = hand
    if not hand:
        state.active &= ~only(seat)
