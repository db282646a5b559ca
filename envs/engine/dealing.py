"""Choosing the dealer, shuffling and dealing."""

import numpy as np

from .bits import (
    FULL_PACK,
    RANKS,
    SUITS,
    CardSet,
    Seat,
    count,
    lowest,
    next_seat,
    only,
    suit_cards,
    suit_of,
    without_lowest,
)
from .intrinsics import stack_bytes
from .jit import cold, inline, outline
from .state import (
    FIRST_JACK,
    HIGH_CARD,
    MAX_PLAYERS,
    NO_SUIT,
    NO_TRUMPS,
    NONE_SHOWN,
    PLAYING,
    RANDOM_SEAT,
    STOCK_CARD,
    State,
)
from .streams import (
    FOR_DEALER,
    FOR_PLAYERS,
    RANDOM_BITS,
    Seed,
    random_below,
    random_bits_at,
    random_member,
    skip,
    substream,
)

JACK = 9  # as a rank
# A shuffle draws this many places, however few cards it has. They fill a whole number of vectors,
# so the processor works out eight at a time.
PLACES_DRAWN = 56


@outline
def start_episode(state: State, seed: Seed) -> None:
    """Make the first deal of an episode, in a state whose rules have been filled in."""
    state.seed = seed
    state.player_stream[0] = substream(seed, FOR_PLAYERS)
    state.shuffle_stream[0] = substream(seed, FOR_DEALER)
    state.dealer = draw_for_dealer(state)
    state.deal = 0
    state.deals_at_limit = 0
    for seat in range(MAX_PLAYERS):
        state.totals[seat] = 0
    shuffle_and_deal(state)


@inline
def next_deal(state: State) -> None:
    """Make the next deal of a match. The deal passes to the left."""
    state.deal += 1
    state.dealer = (state.dealer + 1) % state.players
    shuffle_and_deal(state)


@cold
def shuffle_and_deal(state: State) -> None:
    state.shuffle_stream[0] = substream(state.seed, state.deal)
    shuffle_into_deck(state, state.pack)
    deal_deck(state)


@inline
def shuffle_into_deck(state: State, cards: CardSet) -> None:
    """Put `cards` into the deck in random order, and make all of them the stock.

    This is the inside-out Fisher-Yates shuffle: each card in turn takes a random place among those
    filled so far, and the card that lay there moves to the end.
    """
    size = count(cards)
    state.stock_top = 0
    state.stock_end = size
    start = state.shuffle_stream[0]
    places = stack_bytes(1, PLACES_DRAWN)
    for end in range(PLACES_DRAWN):
        places[0, end] = (random_bits_at(start, end) * (end + 1)) >> RANDOM_BITS
    for end in range(size):
        place = np.uint8(places[0, end])  # unsigned, so that numba does not test for a negative one
        state.deck[end] = state.deck[place]
        state.deck[place] = lowest(cards)
        cards = without_lowest(cards)
    skip(state.shuffle_stream, size)


@cold
def deal_deck(state: State) -> None:
    """Begin a deal from the deck as it lies: one card at a time, starting left of the dealer."""
    players = state.players
    state.active = (1 << players) - 1
    seat = state.dealer
    for turn in range(players):
        seat = next_seat(state.active, seat)
        hand = 0
        for lap in range(state.hand_size):
            hand |= only(state.deck[lap * players + turn])
        state.hands[seat] = hand
        state.hand_sizes[seat] = state.hand_size
        state.known[seat] = 0
        state.played[seat] = 0
    for entry in range(MAX_PLAYERS * SUITS):
        state.shown_out[entry] = 0
        state.draws_since[entry] = 0
    state.stock_top = players * state.hand_size
    state.stock_end = count(state.pack)
    state.status = PLAYING
    state.plays = 0
    state.gone = 0
    state.winners = 0
    state.trump = NO_SUIT
    state.shown = NONE_SHOWN
    if state.trump_rule != NO_TRUMPS:
        turn_up_trump(state)
    start_play(state, next_seat(state.active, state.dealer))


@inline
def turn_up_trump(state: State) -> None:
    """Show the card that names trumps: the top of the stock, or the dealer's last."""
    if state.trump_rule == STOCK_CARD:
        state.shown = state.deck[state.stock_top]
        state.gone = only(state.shown)
        state.stock_top += 1
    else:
        state.shown = state.deck[state.stock_top - 1]
        state.known[state.dealer] = only(state.shown)
    state.trump = suit_of(state.shown)


@inline
def start_play(state: State, leader: Seat) -> None:
    """Give `leader` the first lead of a new deal, or of one that is set up in progress."""
    start_trick(state, leader)
    if state.trump_lead and state.plays == 0:
        trumps = state.legal & suit_cards(state.trump)
        if trumps:
            state.legal = trumps


@inline
def start_trick(state: State, leader: Seat) -> None:
    """Clear the table, and let `leader` play any card."""
    state.player = leader
    state.leader = leader
    state.taker = leader
    state.trick = 0
    state.best = 0
    state.led = NO_SUIT
    state.waiting = state.active
    state.legal = state.hands[leader]


@inline
def draw_for_dealer(state: State) -> Seat:
    """The first dealer of an episode, by the table's rule."""
    if state.dealer_rule == RANDOM_SEAT:
        return random_below(state.shuffle_stream, state.players)
    if state.dealer_rule == HIGH_CARD:
        return draw_high_card(state)
    if state.dealer_rule == FIRST_JACK:
        return draw_first_jack(state)
    return state.players - 1


@inline
def draw_high_card(state: State) -> Seat:
    """Each seat draws from a full pack, and the highest rank deals. Tied seats draw again."""
    pack = FULL_PACK
    tied = (1 << state.players) - 1
    while count(tied) > 1:
        if count(pack) < count(tied):
            pack = FULL_PACK
        to_draw = tied
        top_rank = -1
        while to_draw:
            card = random_member(state.shuffle_stream, pack)
            pack &= ~only(card)
            rank = card % RANKS
            if rank > top_rank:
                top_rank = rank
                tied = 0
            if rank == top_rank:
                tied |= only(lowest(to_draw))
            to_draw = without_lowest(to_draw)
    return lowest(tied)


@inline
def draw_first_jack(state: State) -> Seat:
    """Cards from a full pack go round from seat 0, and the first seat to get a jack deals."""
    pack = FULL_PACK
    turned = 0
    while True:
        card = random_member(state.shuffle_stream, pack)
        if card % RANKS == JACK:
            return turned % state.players
        pack &= ~only(card)
        turned += 1
