"""A game's whole state, with its rules and its random streams, as one record of a fixed size.

Compiled code reads and writes the fields as attributes, such as `state.hands[seat]`. An array of
these records holds many games, and copying a record copies its game.

A field that you add is public unless `observation.forget_hidden` erases it. docs/development.md
lists the other places that it may need.
"""

from typing import Any, TypeAlias

import numpy as np

from .bits import CARDS, SUITS

State: TypeAlias = Any  # one STATE record; compiled code passes it by reference
Array: TypeAlias = np.ndarray

MAX_PLAYERS = 7
MAX_DEALS = 1000
NO_SUIT = SUITS
NONE_SHOWN = -1  # in place of the card that named trumps
POINT = 60  # totals count sixtieths of a point, so a win shared by up to six seats stays exact

# The values of `status`. A game is BETWEEN_DEALS only until the match's next deal is made.
PLAYING, BETWEEN_DEALS, FINISHED, TRUNCATED, FORFEITED = range(5)

# The values of four rules. `games/facts.py` has their names, in the same order.
POT, WIN, CARDS_HELD, PENALTY, PAY_PER_CARD = range(5)  # scoring
LAST_SEAT, RANDOM_SEAT, HIGH_CARD, FIRST_JACK = range(4)  # dealer_rule
NO_TRUMPS, DEALER_CARD, STOCK_CARD = range(3)  # trump_rule
TRUNCATE, FEWEST_CARDS, VOID = range(3)  # at_limit

# The widest fields come first, so that there are no gaps. A field marked "rule" never changes in
# play. Checkpoints store the fields by name.
STATE = np.dtype(
    [
        ("hands", "i8", MAX_PLAYERS),  # a CardSet for each seat
        ("known", "i8", MAX_PLAYERS),  # the part of each hand that everybody has seen
        ("legal", "i8"),  # the cards that the seat to move may play; none once the deal is over
        ("trick", "i8"),  # the cards on the table
        ("gone", "i8"),  # the cards out of play, with any that was turned up from the stock
        ("pack", "i8"),  # rule: the cards that this table uses
        ("seed", "u8"),  # of the episode
        ("shuffle_stream", "u8", (1,)),  # for this deal's deck and its reshuffles
        ("player_stream", "u8", (1,)),  # for players that choose at random
        ("totals", "i4", MAX_PLAYERS),  # each seat's payoffs so far, in units of 1 / POINT
        ("plays", "i4"),  # how many cards have been played in this deal
        ("max_plays", "i4"),  # rule; 0 for no limit
        ("goal", "i4"),  # rule: the option `target`, in the units of `totals`; 0 for none
        ("total_step", "i4"),  # rule: observations divide totals by this, to fit them in an int8
        ("forfeit", "i4"),  # rule: what an illegal card takes from a total
        ("deals", "i2"),  # rule: how many deals an episode has; 0 for no fixed number
        ("deal", "i2"),  # which of them this is, from 0
        ("deals_at_limit", "i2"),  # how many of them have reached max_plays
        # These two have an entry at `seat * SUITS + suit`.
        ("shown_out", "i1", MAX_PLAYERS * SUITS),  # 1 if the seat has been seen to lack the suit
        ("draws_since", "i1", MAX_PLAYERS * SUITS),  # the cards that it has drawn since then
        ("hand_sizes", "i1", MAX_PLAYERS),
        ("played", "i1", MAX_PLAYERS),  # the last card that each seat played in this deal
        ("status", "i1"),
        ("player", "i1"),  # the seat to move
        ("dealer", "i1"),
        ("leader", "i1"),  # the seat that led this trick, or is about to
        ("taker", "i1"),  # the seat that is winning the trick
        ("best", "i1"),  # the card that is winning the trick
        ("led", "i1"),  # the suit led, or NO_SUIT
        ("trump", "i1"),  # a suit, or NO_SUIT
        ("shown", "i1"),  # the card that named trumps, or NONE_SHOWN
        ("active", "i1"),  # a SeatSet: those still in the deal
        ("waiting", "i1"),  # a SeatSet: those yet to play to this trick
        ("winners", "i1"),  # a SeatSet: those that won the deal, or at its end the episode
        ("stock_top", "i1"),  # the stock is deck[stock_top:stock_end]
        ("stock_end", "i1"),
        ("game", "i1"),  # rule: the game's index in `games/registry.py`
        ("players", "i1"),  # rule
        ("hand_size", "i1"),  # rule
        ("scoring", "i1"),  # rule
        ("dealer_rule", "i1"),  # rule
        ("trump_rule", "i1"),  # rule
        ("must_trump", "i1"),  # rule
        ("trump_lead", "i1"),  # rule
        ("reshuffle", "i1"),  # rule
        ("at_limit", "i1"),  # rule: what becomes of a deal that reaches max_plays
        ("deck", "i1", CARDS),  # as last shuffled, top card first
    ],
    align=True,
)
