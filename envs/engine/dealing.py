"""Choosing the dealer, shuffling and dealing."""

from typing import Any

import numpy as np

from .bits import CARDS, RANKS, SUITS, count, lowest, next_seat, suit_cards, suit_of
from .jit import inline, keep_apart, outline
from .state import (
    FIRST_JACK,
    HIGH_CARD,
    MAX_PLAYERS,
    NO_SUIT,
    NO_TRUMPS,
    PLAYING,
    RANDOM_SEAT,
    STOCK_CARD,
    State,
)
from .streams import FOR_DEALER, FOR_PLAYERS, below, random_bits_at, random_member, skip, substream

FULL_PACK = (1 << CARDS) - 1
JACK = 9


@outline
def start_episode(g: State, seed: Any) -> None:
    g.seed = seed
    g.player_stream[0] = substream(seed, FOR_PLAYERS)
    g.shuffle_stream[0] = substream(seed, FOR_DEALER)
    g.dealer = draw_for_dealer(g)
    g.deal = g.deals_at_limit = 0
    for seat in range(MAX_PLAYERS):
        g.totals[seat] = 0
    shuffle_and_deal(g)


@inline
def next_deal(g: State) -> None:
    g.deal += 1
    g.dealer = (g.dealer + 1) % g.players
    shuffle_and_deal(g)


@outline
def shuffle_and_deal(g: State) -> None:
    keep_apart()
    g.shuffle_stream[0] = substream(g.seed, g.deal)
    shuffle_into_deck(g, g.pack)
    deal_deck(g)


@inline
def shuffle_into_deck(g: State, cards: int) -> None:
    """Put `cards` into the deck in random order (inside-out Fisher-Yates)."""
    g.stock_top, g.stock_end = 0, count(cards)
    start, size = g.shuffle_stream[0], count(cards)
    for position in range(size):
        other = np.uint64(random_bits_at(start, position) * (position + 1) >> 53)
        g.deck[position] = g.deck[other]
        g.deck[other] = lowest(cards)
        cards &= cards - 1
    skip(g.shuffle_stream, size)


@outline
def deal_deck(g: State) -> None:
    """Begin a deal from the deck as it lies."""
    keep_apart()
    players = g.players
    g.active = (1 << players) - 1
    seat = g.dealer
    for turn in range(players):
        seat = next_seat(g.active, seat)
        hand = 0
        for lap in range(g.hand_size):
            hand |= 1 << g.deck[lap * players + turn]
        g.hands[seat], g.known[seat], g.hand_sizes[seat], g.played[seat] = hand, 0, g.hand_size, 0
    for entry in range(MAX_PLAYERS * SUITS):
        g.shown_out[entry] = g.draws_since[entry] = 0
    g.stock_top, g.stock_end = players * g.hand_size, count(g.pack)
    g.status, g.plays, g.gone, g.winners = PLAYING, 0, 0, 0
    g.trump, g.shown = NO_SUIT, -1
    if g.trump_rule != NO_TRUMPS:
        turn_up_trump(g)
    start_play(g, next_seat(g.active, g.dealer))


@inline
def start_play(g: State, leader: int) -> None:
    """At a new deal, or one set up in progress."""
    start_trick(g, leader)
    if g.trump_lead and not g.plays and g.legal & suit_cards(g.trump):
        g.legal &= suit_cards(g.trump)


@inline
def turn_up_trump(g: State) -> None:
    if g.trump_rule == STOCK_CARD:
        g.shown = g.deck[g.stock_top]
        g.gone = 1 << g.shown
        g.stock_top += 1
    else:
        g.shown = g.deck[g.stock_top - 1]
        g.known[g.dealer] = 1 << g.shown
    g.trump = suit_of(g.shown)


@inline
def start_trick(g: State, leader: int) -> None:
    g.player = g.leader = g.taker = leader
    g.trick, g.best, g.led, g.waiting = 0, 0, NO_SUIT, g.active
    g.legal = g.hands[leader]


@inline
def draw_for_dealer(g: State) -> int:
    if g.dealer_rule == RANDOM_SEAT:
        return below(g.shuffle_stream, g.players)
    if g.dealer_rule == HIGH_CARD:
        return draw_high_card(g)
    if g.dealer_rule == FIRST_JACK:
        return draw_first_jack(g)
    return g.players - 1


@inline
def draw_high_card(g: State) -> int:
    pack, tied = FULL_PACK, (1 << g.players) - 1
    while count(tied) > 1:
        if count(pack) < count(tied):
            pack = FULL_PACK
        drawing, top_rank = tied, -1
        while drawing:
            card = random_member(g.shuffle_stream, pack)
            pack ^= 1 << card
            if card % RANKS > top_rank:
                top_rank, tied = card % RANKS, 0
            if card % RANKS == top_rank:
                tied |= 1 << lowest(drawing)
            drawing &= drawing - 1
    return lowest(tied)


@inline
def draw_first_jack(g: State) -> int:
    pack, turned = FULL_PACK, 0
    while True:
        card = random_member(g.shuffle_stream, pack)
        if card % RANKS == JACK:
            return turned % g.players
        pack ^= 1 << card
        turned += 1
