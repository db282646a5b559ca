"""Quick estimates of where the unseen cards are, from the side of the seat to move.

The estimates start from a table of *odds*, float32 [ODDS_ROWS, SUITS], which `fill_odds` writes.
`odds[seat, suit]` is roughly the chance that any one unseen card of that suit is in that seat's
hand, and row STOCK_ROW is the same for the stock. The chances below treat the cards as independent.
That is fast and approximate; `sampling.py` is exact.

A network's inputs include these numbers, so a change here needs a new version of agent files.
"""

import numpy as np

from .bits import (
    SUITS,
    Card,
    CardSet,
    Seat,
    SeatSet,
    Suit,
    above,
    count,
    has,
    select,
    suit_cards,
    suit_of,
)
from .jit import inline, outline
from .state import MAX_PLAYERS, NO_SUIT, Array, State

STOCK_ROW = MAX_PLAYERS
ODDS_ROWS = MAX_PLAYERS + 1
FITTING_PASSES = 3
TINY = np.float32(1e-6)  # sums start here, so that it is always safe to divide by them


@inline
def known_to_others(state: State) -> CardSet:
    """The cards that have been seen to be in the other seats' hands."""
    cards = 0
    for seat in range(state.players):
        cards |= state.known[seat]
    return cards & ~state.known[state.player]


@inline
def cards_elsewhere(state: State) -> CardSet:
    """The cards in the other seats' hands and in the stock, whether seen or not."""
    return state.pack & ~(state.hands[state.player] | state.gone | state.trick)


@inline
def unseen_cards(state: State) -> CardSet:
    """The cards whose place the seat to move does not know."""
    return cards_elsewhere(state) & ~known_to_others(state)


@inline
def hidden_count(state: State, seat: Seat) -> int:
    """How many of this seat's cards are hidden from the seat to move."""
    return select(seat == state.player, 0, state.hand_sizes[seat] - count(state.known[seat]))


@outline
def fill_odds(state: State, odds: Array) -> None:
    """Write the table of odds, by iterative proportional fitting.

    Each entry starts as the number of hidden cards in that hand that could be of that suit. Then
    the columns and the rows are scaled in turn. The rows are left alone while there is a stock.
    """
    players = state.players
    in_stock = state.stock_end - state.stock_top
    for seat in range(players):
        hidden = hidden_count(state, seat)
        for suit in range(SUITS):
            entry = seat * SUITS + suit
            # A seat that has shown out of a suit can hold only what it has drawn since.
            drawn_since = min(hidden, state.draws_since[entry])
            odds[seat, suit] = select(state.shown_out[entry] != 0, drawn_since, hidden)
    for suit in range(SUITS):
        odds[STOCK_ROW, suit] = in_stock

    unseen = unseen_cards(state)
    for passes_done in range(FITTING_PASSES):
        if passes_done > 0 and in_stock == 0:
            scale_rows(state, odds, unseen)
        scale_columns(odds, players)


@inline
def scale_rows(state: State, odds: Array, unseen: CardSet) -> None:
    """Make each seat expect as many unseen cards as it really holds."""
    for seat in range(state.players):
        expected = TINY
        for suit in range(SUITS):
            expected += odds[seat, suit] * np.float32(count(unseen & suit_cards(suit)))
        scale = np.float32(hidden_count(state, seat)) / expected
        for suit in range(SUITS):
            odds[seat, suit] *= scale


@inline
def scale_columns(odds: Array, players: int) -> None:
    """Make each suit's odds add up to 1, since each card is in exactly one place."""
    for suit in range(SUITS):
        total = TINY
        for seat in range(players):
            total += odds[seat, suit]
        scale = np.float32(1) / (total + odds[STOCK_ROW, suit])
        for seat in range(players):
            odds[seat, suit] *= scale
        odds[STOCK_ROW, suit] *= scale


@inline
def chance_of_none(
    state: State, odds: Array, unseen: CardSet, seat: Seat, suit: Suit, cards: CardSet
) -> float:
    """The chance that `seat` holds none of `cards`, which must all be of this suit."""
    if state.known[seat] & cards:
        return 0.0
    return small_power(max(0.0, 1.0 - odds[seat, suit]), count(cards & unseen))


@inline
def small_power(base: float, exponent: int) -> float:
    """`base ** exponent`, for 0 to 15. numba's own loop ends at a branch that mispredicts."""
    power = 1.0
    for bit in range(4):
        is_set = (exponent >> bit) & 1
        power *= is_set * base + (1 - is_set)  # arithmetic for `base if is_set else 1`
        base *= base
    return power


@inline
def chance_void(state: State, odds: Array, unseen: CardSet, seat: Seat, suit: Suit) -> float:
    """The chance that `seat` holds no card of this suit."""
    return chance_of_none(state, odds, unseen, seat, suit, suit_cards(suit))


@inline
def chance_unbeaten(
    state: State, odds: Array, unseen: CardSet, card: Card, rivals: SeatSet
) -> float:
    """The chance that none of `rivals` could beat this card, if it were winning the trick.

    A card that cannot be played to the trick on the table is judged as the lead of a later one.
    """
    suit = suit_of(card)
    trump = np.int64(state.trump)
    joins_trick = state.trick != 0 and has(state.legal, card)
    led = state.led if joins_trick else suit
    chance = 1.0
    for seat in range(state.players):
        if not has(rivals, seat):
            continue
        holds_higher = 1 - chance_of_none(state, odds, unseen, seat, suit, above(card))
        if trump == NO_SUIT or led == trump:
            chance *= 1 - holds_higher
            continue
        cannot_follow = chance_void(state, odds, unseen, seat, led)
        if suit == trump:  # only a seat that cannot follow may overtrump
            chance *= 1 - cannot_follow * holds_higher
        else:
            holds_trump = 1 - chance_void(state, odds, unseen, seat, trump)
            chance *= max(0.0, 1 - holds_higher - cannot_follow * holds_trump)
    return chance
