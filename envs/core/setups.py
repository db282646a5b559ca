"""Episodes that begin with a deal already under way, at the start of a trick.

Such a deal's deck holds each seat's cards in turn, then the cards that are gone, then the stock.
Everything else about it is public, and is its `Setup`. Both go into the log, so that views and
records carry them. The setup takes two SETUP words, and then two more for each seat:

    first word     bits 0-7    the leader
                        8-15   the card that named trumps plus one, or 0 for none
                        16-55  how many cards have been played
    second word         0-51   the cards that are gone

    a seat's first      0-51   its known cards
    a seat's second     0-7    the size of its hand
                        8-39   a byte for each suit: its draws since it showed out plus one, or 0
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lingerstone.envs.engine import log, log_words
from lingerstone.envs.engine.bits import RANKS, SUITS, Card, CardSet, Seat, count
from lingerstone.envs.engine.dealing import start_play
from lingerstone.envs.engine.jit import inline, kernel
from lingerstone.envs.engine.log_words import BYTE_BITS
from lingerstone.envs.engine.state import NO_SUIT, NONE_SHOWN, Array

from .cards import as_set, members

NEVER_OUT = -1  # in place of a number of draws: the seat has not been seen to lack the suit

# The bits at which two fields of the first word start.
_SHOWN = 8
_PLAYS = 16


class Setup(NamedTuple):
    """What everybody knows of a deal that begins in progress.

    Attributes:
        leader: The seat that is to lead.
        plays: How many cards count as played already, toward the play limit.
        shown: The card that named trumps, or NONE_SHOWN.
        gone: The cards out of play.
        sizes: How many cards each seat holds.
        known: For each seat, the cards that everybody has seen go into its hand.
        draws: For each seat and suit, its draws since it showed out of the suit, or NEVER_OUT.
    """

    leader: Seat
    plays: int
    shown: Card
    gone: CardSet
    sizes: tuple[int, ...]
    known: tuple[CardSet, ...]
    draws: tuple[tuple[int, ...], ...]

    def words(self) -> list[int]:
        """The SETUP words that put this into a log."""
        first = self.leader | ((self.shown + 1) << _SHOWN) | (self.plays << _PLAYS)
        contents = [first, self.gone]
        for size, known, draws in zip(self.sizes, self.known, self.draws, strict=True):
            contents += [known, _pack_size_and_draws(size, draws)]
        return [(log_words.SETUP << log_words.KIND) | content for content in contents]

    @classmethod
    def among(cls, words: np.ndarray) -> "Setup | None":
        """The setup in a log, if it has one. The log may be a game's own or a seat's."""
        setup_words = words[log_words.kind_of(words) == log_words.SETUP]
        if len(setup_words) == 0:
            return None
        first, gone, *by_seat = (setup_words & log_words.BELOW_KIND).tolist()
        sizes, draws = zip(*map(_unpack_size_and_draws, by_seat[1::2]), strict=True)
        leader, plays = leader_and_plays(first)
        return cls(
            leader=leader,
            plays=plays,
            shown=((first >> _SHOWN) & BYTE_BITS) - 1,
            gone=gone,
            sizes=sizes,
            known=tuple(by_seat[0::2]),
            draws=draws,
        )

    @property
    def stock_top(self) -> int:
        """Where the stock starts in the deck."""
        return sum(self.sizes) + self.gone.bit_count()

    def places(self, seat: Seat) -> slice:
        """Where a seat's cards lie in the deck."""
        first = sum(self.sizes[:seat])
        return slice(first, first + self.sizes[seat])

    def stock_in(self, deck: Sequence[Card]) -> Sequence[Card]:
        return deck[self.stock_top :]

    def deck_of(self, hands: Sequence[Sequence[Card]], stock: Sequence[Card]) -> tuple[Card, ...]:
        """The deck that stands for these hands and this stock."""
        held = [card for hand in hands for card in sorted(hand)]
        return (*held, *members(self.gone), *stock)


@inline
def leader_and_plays(first: int) -> tuple[Seat, int]:
    """From the contents of a setup's first word."""
    return first & BYTE_BITS, first >> _PLAYS


def _pack_size_and_draws(size: int, draws: Sequence[int]) -> int:
    octets = bytes([size, *(since + 1 for since in draws)])
    return int.from_bytes(octets, "little")


def _unpack_size_and_draws(word: int) -> tuple[int, tuple[int, ...]]:
    size, *by_suit = word.to_bytes(1 + SUITS, "little")
    return size, tuple(octet - 1 for octet in by_suit)


def set_up(setup: Setup, states: Array, spans: Array, words: Array) -> None:
    """Lay out the position in games that have just been dealt from its decks in the usual way.

    Each log must have room for the setup.
    """
    players = len(setup.sizes)
    card_bits = 1 << states["deck"].astype(np.int64)
    for seat in range(players):
        states["hands"][:, seat] = card_bits[:, setup.places(seat)].sum(axis=1)
    states["hand_sizes"][:, :players] = setup.sizes
    states["known"][:, :players] = setup.known
    draws = np.ravel(setup.draws)
    states["shown_out"][:, : players * SUITS] = draws != NEVER_OUT
    states["draws_since"][:, : players * SUITS] = draws.clip(0)
    states["gone"] = setup.gone
    states["plays"] = setup.plays
    states["shown"] = setup.shown
    states["trump"] = NO_SUIT if setup.shown == NONE_SHOWN else setup.shown // RANKS
    states["active"] = as_set(seat for seat in range(players) if setup.sizes[seat] > 0)
    states["stock_top"] = setup.stock_top
    _lead_and_log(states, spans, words, setup.leader, np.array(setup.words(), np.int64))


@kernel
def _lead_and_log(
    states: Array, spans: Array, words: Array, leader: Seat, setup_words: Array
) -> None:
    for row in range(len(states)):
        state = states[row]
        span = spans[row]
        start_play(state, leader)
        # The deal's heading was written for the usual deal, which showed another card for trumps.
        heading = span.base + span.end - log_words.ENTRY_WORDS
        words[heading] = log_words.deal_heading(count(state.pack), state.dealer, state.shown)
        for seat in range(state.players):
            log.append(span, words, log_words.hand_word(seat, state.hands[seat]))
        for word in setup_words:
            log.append(span, words, word)
