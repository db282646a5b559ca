"""Our network's inputs, which any other network may take too, as `Views.features`.

The inputs are one row for each suit, so that the network can share its weights across suits. They
never say which suit a row is, nor a card's own rank, only how many cards still in play are higher.

Each card in hand has a *slot* in its suit's row. Slots fill from both ends of the suit inward:
highest, lowest, second highest, second lowest and so on. The network gives a logit for each slot.

A row has these groups of columns, in this order. Rivals and seats count left from the seat to move.

    | PER_SLOT x slots | PER_RIVAL x rivals | PER_SUIT | PER_SEAT x seats | PER_TABLE |
    |<-------------- about this suit ---------------->|<-- the same in all four --->|

`Views.features` adds RANKS more columns, with a 1 for each rank that is in hand. Our network does
not read them, but they say which card is in which slot.

Counts are divided by 2 or 4, only to bring them near 1. Agent files depend on all of this, so a
change here needs a new version of their format.
"""

import numpy as np

from lingerstone.envs.engine.beliefs import (
    ODDS_ROWS,
    cards_elsewhere,
    chance_of_none,
    chance_unbeaten,
    chance_void,
    fill_odds,
    unseen_cards,
)
from lingerstone.envs.engine.bits import (
    CARDS,
    RANKS,
    SUITS,
    CardSet,
    Suit,
    above,
    count,
    has,
    highest,
    lowest,
    only,
    suit_cards,
)
from lingerstone.envs.engine.intrinsics import stack_bytes, stack_floats
from lingerstone.envs.engine.jit import inline, kernel, outline
from lingerstone.envs.engine.observation import deals_left, seat_at
from lingerstone.envs.engine.state import MAX_PLAYERS, POINT, Array, State
from lingerstone.envs.games.dispatch import for_each_game
from lingerstone.envs.games.play import beating
from lingerstone.envs.games.rules import Rules

# The columns for each slot.
HELD = 0  # whether a card is in it
TAKES_OVER = 1  # whether that card may be played now, and would take over the trick
CARDS_ABOVE = 2  # how many higher cards of the suit are elsewhere
UNBEATEN = 3  # the chance that no rival could beat it
PER_SLOT = 4

# The columns for each rival, about its cards of this suit.
KNOWN_CARDS = 0  # how many it has been seen to hold
EXPECTED_CARDS = 1  # how many more it is expected to hold
VOID = 2  # the chance that it has none
NONE_HIGHER = 3  # the chance that it has none above the highest in hand
PER_RIVAL = 4

# The columns for the suit.
IS_TRUMP = 0
IS_LED = 1
IS_LEGAL = 2
LENGTH = 3  # how many cards of it are in hand
SINGLETON = 4
UNSEEN = 5  # how many lie in unknown places
MINE_KNOWN = 6  # how many of those in hand everybody has seen
I_SHOWED_OUT = 7
IN_TRICK = 8  # how many are on the table
ALL_MINE = 9  # whether none is elsewhere
PER_SUIT = 10

# The columns for each seat.
HAND_SIZE = 0  # as a share of a hand as dealt
ONE_LEFT = 1
TWO_LEFT = 2
YET_TO_PLAY = 3  # to this trick
IS_TAKER = 4  # whether it is winning the trick
TOTAL = 5  # in the match, from -2 to 2
PER_SEAT = 6

# The columns for the whole table.
LEADING = 0
HEADS_UP = 1  # whether only two seats are still in
LATENESS = 2  # how far on the deal is, from 0 to 1
DEALS_LEFT = 3  # in the match, from 0 to 2 for ten or more
PER_TABLE = 4

# A critic that sees everything has a *hidden row* for each suit too. Its columns for each rival:
TRUE_LENGTH = 0
TRUE_VOID = 1
BEATS_MINE = 2  # whether it holds a card above the highest in hand
BEATS_TRICK = 3  # whether it holds a card above the highest of the suit on the table
HIDDEN_PER_RIVAL = 4

# And after those, for the top card of the stock:
STOCK_IN_SUIT = 0
STOCK_BEATS_MINE = 1
HIDDEN_PER_STOCK = 2

MAX_ROW_SIZE = RANKS * PER_SLOT + MAX_PLAYERS * (PER_RIVAL + PER_SEAT) + PER_SUIT + PER_TABLE
EMPTY_SLOT = -1  # in place of a card, where a slot holds none that may be played


def slot_count(rules: Rules) -> int:
    """The slots in each row: the most cards of one suit that a hand can hold."""
    if rules.facts.hands_can_grow:
        return rules.ranks
    return min(rules.ranks, rules.hand_size)


@inline
def common_size(players: int) -> int:
    """How many columns at the end of a row are the same for all four suits."""
    return players * PER_SEAT + PER_TABLE


def row_size(rules: Rules) -> int:
    about_suit = slot_count(rules) * PER_SLOT + (rules.players - 1) * PER_RIVAL + PER_SUIT
    return about_suit + common_size(rules.players)


def hidden_row_size(rules: Rules) -> int:
    return (rules.players - 1) * HIDDEN_PER_RIVAL + HIDDEN_PER_STOCK


def match_columns(rules: Rules) -> list[int]:
    """The columns that are always 0 in a single deal."""
    first_seat = row_size(rules) - common_size(rules.players)
    totals = [first_seat + place * PER_SEAT + TOTAL for place in range(rules.players)]
    return [*totals, first_seat + rules.players * PER_SEAT + DEALS_LEFT]


def features_of(rules: Rules, states: Array, seats: Array) -> Array:
    """`Views.features`, for `seats[i]` in `states[i]`."""
    states = with_the_move(states, seats)
    features = np.empty((len(states), SUITS, row_size(rules) + RANKS), np.float32)
    write_with_ranks(rules.is_match, slot_count(rules), states, features)
    return features


def encode(rules: Rules, states: Array, rows: Array) -> tuple[Array, Array]:
    """The network's inputs for the seat to move in each of `states[rows]`.

    Returns:
        features: float32 [game, suit, column].
        cards: int8 [game, suit * slots + slot], the legal card in each slot, or EMPTY_SLOT.
    """
    features = np.empty((len(rows), SUITS, row_size(rules)), np.float32)
    cards = np.empty((len(rows), SUITS * slot_count(rules)), np.int8)
    write_features(rules.is_match, states, rows, features, cards)
    return features, cards


def with_the_move(states: Array, seats: Array) -> Array:
    """The states with `seats[i]` to move in each. They are copied only if one must change."""
    waiting = (states["player"] != seats) | (states["legal"] == 0)
    if waiting.any():
        states = states.copy()
        states[waiting] = as_if_to_lead(states[waiting], seats[waiting])
    return states


def as_if_to_lead(ends: Array, seats: Array) -> Array:
    """Give each seat the move, with all its cards legal, in place, so a critic can value it."""
    ends["player"] = seats
    ends["legal"] = ends["hands"][np.arange(len(ends)), seats]
    return ends


@kernel
def write_features(
    for_matches: bool, states: Array, rows: Array, features: Array, cards: Array
) -> None:
    """`encode`, into arrays of the caller's."""
    slots = cards.shape[1] // SUITS
    for index in range(len(rows)):
        write_rows(states[rows[index]], for_matches, slots, features[index], cards[index])


@kernel
def write_with_ranks(for_matches: bool, slots: int, states: Array, features: Array) -> None:
    """Fill `features` [game, suit, column] with each row, and then with its suit of the hand."""
    cards = stack_bytes(1, CARDS)[0]
    first_rank = features.shape[2] - RANKS
    for game in range(len(states)):
        state = states[game]
        write_rows(state, for_matches, slots, features[game], cards)
        hand = state.hands[state.player]
        for suit in range(SUITS):
            for rank in range(RANKS):
                features[game, suit, np.uint64(first_rank + rank)] = has(hand, suit * RANKS + rank)


@outline
def write_rows(state: State, for_matches: bool, slots: int, features: Array, cards: Array) -> None:
    """Fill `features` [suit, column] and `cards` [suit * slots + slot] for one game."""
    odds = stack_floats(ODDS_ROWS, SUITS)
    fill_odds(state, odds)
    unseen = unseen_cards(state)
    for slot in range(SUITS * slots):
        cards[slot] = EMPTY_SLOT
    for suit in range(SUITS):
        row = features[suit]
        write_slots(state, odds, unseen, suit, slots, row, cards)
        first_common = write_rivals_and_suit(state, odds, unseen, suit, row, slots * PER_SLOT)
        if suit == 0:
            write_seats_and_table(state, for_matches, row, first_common)
        else:
            for column in range(first_common, first_common + common_size(state.players)):
                # An unsigned index spares numba's test for a negative one, so this vectorises.
                row[np.uint64(column)] = features[0, np.uint64(column)]


@inline
def write_slots(
    state: State, odds: Array, unseen: CardSet, suit: Suit, slots: int, row: Array, cards: Array
) -> None:
    """Write the slots' columns of one suit's row, and enter its legal cards in `cards`."""
    for column in range(slots * PER_SLOT):
        row[column] = 0
    held = state.hands[state.player] & suit_cards(suit)
    elsewhere = cards_elsewhere(state)
    for slot in range(count(held)):
        card = lowest(held) if slot % 2 == 1 else highest(held)
        held ^= only(card)
        is_legal = has(state.legal, card)
        # A card that cannot be played now will face every seat that is in, in a later trick.
        rivals = (state.waiting if is_legal else state.active) ^ only(state.player)
        at = slot * PER_SLOT
        row[at + HELD] = 1
        row[at + TAKES_OVER] = is_legal and state.trick != 0 and has(beating(state), card)
        row[at + CARDS_ABOVE] = count(elsewhere & above(card)) / 4
        row[at + UNBEATEN] = chance_unbeaten(state, odds, unseen, card, rivals)
        if is_legal:
            cards[suit * slots + slot] = card


@inline
def write_rivals_and_suit(
    state: State, odds: Array, unseen: CardSet, suit: Suit, row: Array, at: int
) -> int:
    """Write the rivals' columns and then the suit's, from column `at`. Returns the next column."""
    in_suit = suit_cards(suit)
    held = state.hands[state.player] & in_suit
    higher = above(highest(held)) if held else in_suit
    for place in range(1, state.players):
        seat = seat_at(state, state.player, place)
        row[at + KNOWN_CARDS] = count(state.known[seat] & in_suit) / 2
        row[at + EXPECTED_CARDS] = odds[seat, suit] * count(unseen & in_suit) / 2
        row[at + VOID] = chance_void(state, odds, unseen, seat, suit)
        row[at + NONE_HIGHER] = chance_of_none(state, odds, unseen, seat, suit, higher)
        at += PER_RIVAL
    row[at + IS_TRUMP] = suit == state.trump
    row[at + IS_LED] = suit == state.led
    row[at + IS_LEGAL] = (state.legal & in_suit) != 0
    row[at + LENGTH] = count(held) / 2
    row[at + SINGLETON] = count(held) == 1
    row[at + UNSEEN] = count(unseen & in_suit) / 4
    row[at + MINE_KNOWN] = count(state.known[state.player] & in_suit) / 2
    row[at + I_SHOWED_OUT] = state.shown_out[state.player * SUITS + suit]
    row[at + IN_TRICK] = count(state.trick & in_suit) / 2
    row[at + ALL_MINE] = (cards_elsewhere(state) & in_suit) == 0
    return at + PER_SUIT


@inline
def write_seats_and_table(state: State, for_matches: bool, row: Array, at: int) -> None:
    """Write the seats' columns and then the table's, from column `at`.

    A network that trained on single deals has only ever seen 0 for TOTAL and DEALS_LEFT. So unless
    it is `for_matches`, it gets 0 for them even when it plays a match.
    """
    large_total = state.goal if state.goal else POINT * state.hand_size * state.players
    for place in range(state.players):
        seat = seat_at(state, state.player, place)
        size = state.hand_sizes[seat]
        total = state.totals[seat] / large_total if for_matches else 0.0
        row[at + HAND_SIZE] = size / state.hand_size
        row[at + ONE_LEFT] = size == 1
        row[at + TWO_LEFT] = size == 2
        row[at + YET_TO_PLAY] = has(state.waiting, seat)
        row[at + IS_TAKER] = state.trick != 0 and seat == state.taker
        row[at + TOTAL] = max(-2.0, min(total, 2.0))
        at += PER_SEAT
    row[at + LEADING] = state.trick == 0
    row[at + HEADS_UP] = count(state.active) == 2
    row[at + LATENESS] = lateness(state)
    row[at + DEALS_LEFT] = min(deals_left(state), 10) / 5 if for_matches else 0.0


@inline
def stock_is_empty(state: State) -> float:
    return 1.0 if state.stock_top == state.stock_end else 0.0


@inline
def share_of_play_limit(state: State) -> float:
    return state.plays / state.max_plays


@inline
def share_of_pack_gone(state: State) -> float:
    return count(state.gone) / count(state.pack)


lateness = for_each_game(
    linger_longer=stock_is_empty,
    rolling_stone=share_of_play_limit,
    default=share_of_pack_gone,
)


@kernel
def write_hidden_features(states: Array, rows: Array, features: Array) -> None:
    """Fill float32 [game, suit, hidden column] with what the seat to move can NOT see.

    This is for a critic in training, and never for a policy. Of two sets with no card in common,
    the greater number has the highest card, so plain comparisons say who beats whom.
    """
    for index, game in enumerate(rows):
        state = states[game]
        has_stock = state.stock_top < state.stock_end
        stock_top = only(state.deck[state.stock_top]) if has_stock else 0
        for suit in range(SUITS):
            row = features[index, suit]
            in_suit = suit_cards(suit)
            mine = state.hands[state.player] & in_suit
            at = 0
            for place in range(1, state.players):
                theirs = state.hands[seat_at(state, state.player, place)] & in_suit
                row[at + TRUE_LENGTH] = count(theirs) / 2
                row[at + TRUE_VOID] = theirs == 0
                row[at + BEATS_MINE] = theirs > mine
                row[at + BEATS_TRICK] = theirs > (state.trick & in_suit)
                at += HIDDEN_PER_RIVAL
            row[at + STOCK_IN_SUIT] = (stock_top & in_suit) != 0
            row[at + STOCK_BEATS_MINE] = (stock_top & in_suit) > mine
