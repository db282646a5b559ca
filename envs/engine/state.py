"""A game's whole state, rules and random streams included, as one fixed-size record."""

from typing import Any, TypeAlias

import numpy as np

from .bits import CARDS, SUITS

State: TypeAlias = Any  # one STATE record; compiled code passes it by reference
Array: TypeAlias = np.ndarray

MAX_PLAYERS = 7
MAX_DEALS = 1000
NO_SUIT = SUITS
POINT = 60  # totals count sixtieths, so a win shared by up to six seats stays exact

POT, WIN, CARDS_HELD, PENALTY, PAY_PER_CARD = range(5)
LAST_SEAT, RANDOM_SEAT, HIGH_CARD, FIRST_JACK = range(4)
NO_TRUMPS, DEALER_CARD, STOCK_CARD = range(3)
PLAYING, BETWEEN_DEALS, FINISHED, TRUNCATED, FORFEITED = range(5)

# Widest fields first, so that there are no gaps. Checkpoints store the fields by name.
STATE = np.dtype(
    [
        ("hands", "i8", MAX_PLAYERS),
        ("known", "i8", MAX_PLAYERS),  # the part of each hand that everybody has seen
        ("legal", "i8"),
        ("trick", "i8"),
        ("gone", "i8"),  # out of play, with a card turned up from the stock
        ("pack", "i8"),  # rule: the cards of the deck
        ("seed", "u8"),
        ("shuffle_stream", "u8", (1,)),
        ("player_stream", "u8", (1,)),  # for players that choose at random
        ("totals", "i4", MAX_PLAYERS),
        ("plays", "i4"),  # in this deal
        ("max_plays", "i4"),  # rule
        ("goal", "i4"),  # rule: the total, or penalty, that ends a match; 0 for none
        ("total_step", "i4"),  # rule: one step of a total in an observation
        ("forfeit", "i4"),  # rule: what an illegal card costs
        ("deals", "i2"),  # rule; 0 for no count
        ("deal", "i2"),  # from 0
        ("deals_at_limit", "i2"),
        ("shown_out", "i1", MAX_PLAYERS * SUITS),  # 1 where a seat has been seen to lack a suit
        ("draws_since", "i1", MAX_PLAYERS * SUITS),
        ("hand_sizes", "i1", MAX_PLAYERS),
        ("played", "i1", MAX_PLAYERS),  # the last card that each seat played in this deal
        ("status", "i1"),
        ("player", "i1"),
        ("dealer", "i1"),
        ("leader", "i1"),
        ("taker", "i1"),  # the seat that is winning the trick
        ("best", "i1"),  # and its card
        ("led", "i1"),
        ("trump", "i1"),
        ("shown", "i1"),  # the card that named trumps, or -1
        ("active", "i1"),  # the seats that are in
        ("waiting", "i1"),  # the seats yet to play to this trick
        ("winners", "i1"),  # of the last deal, then of the episode
        ("stock_top", "i1"),
        ("stock_end", "i1"),
        ("game", "i1"),  # rules, from here to the deck
        ("players", "i1"),
        ("hand_size", "i1"),
        ("scoring", "i1"),
        ("dealer_rule", "i1"),
        ("trump_rule", "i1"),
        ("must_trump", "i1"),
        ("trump_lead", "i1"),
        ("reshuffle", "i1"),
        ("fewest_cards", "i1"),
        ("deck", "i1", CARDS),  # top card first
    ],
    align=True,
)
