"""Choosing a suit by rule of thumb.

A *key* is something that a player may notice about a suit, such as how many cards of it are in
hand. A *suit rule* is a weighted sum of a few keys, and picks the suit whose sum is highest. Named
agents depend on these keys, so add to them but change none.

Searches apply suit rules millions of times, so a key is worked out for all four suits at once. Its
values lie side by side in one integer, in *lanes* of 16 bits:

    bits   63-48     47-32     31-16      15-0
         | spades  | hearts  | diamonds | clubs  |

Adding two such integers, or multiplying one by a weight, does the same to every lane. A negative
term borrows from the next lane, but the borrows cancel as long as each lane's final sum is between
0 and 2**15. So a rule's sum starts from BASE_SCORES, in which each lane is:

    bit 14     set, which puts the sum in the middle of that range
    bits 1-0   3 less the suit, so that ties go to the first suit

Weights are stored multiplied by 4, which leaves those two low bits alone.
"""

from collections.abc import Mapping
from enum import IntEnum
from typing import TypeAlias

import numpy as np

from lingerstone.envs.engine.beliefs import cards_elsewhere, unseen_cards
from lingerstone.envs.engine.bits import (
    CARDS,
    ONE_SUIT,
    RANKS,
    SUITS,
    CardSet,
    Seat,
    Suit,
    count,
    highest,
    lowest,
    next_seat,
    only,
    suit_cards,
    suit_of,
)
from lingerstone.envs.engine.intrinsics import read_word
from lingerstone.envs.engine.jit import inline, outline
from lingerstone.envs.engine.state import Array, State

Lanes: TypeAlias = int  # a number for each suit
LaneFlags: TypeAlias = int  # lanes that each hold 0 or 1

LANE_BITS = 16
LANE_MASK = (1 << LANE_BITS) - 1
ONES = sum(1 << (LANE_BITS * suit) for suit in range(SUITS))  # 1 in every lane
SUIT_NUMBERS = sum(suit << (LANE_BITS * suit) for suit in range(SUITS))  # each lane's own suit

SUIT_BITS = 2
SUIT_MASK = (1 << SUIT_BITS) - 1
MAX_SCORE = 2**15 - 1
BASE_SCORES = 2**14 * ONES + (3 * ONES - SUIT_NUMBERS)

# A suit rule is an array of MAX_TERMS of these. The unused ones come last, with a weight of 0.
TERM = np.dtype([("key", "u2"), ("weight", "i2")], align=True)
MAX_TERMS = 5

# Each of these outweighs all that those after it can add, since a key is under 16.
PRIORITY_WEIGHTS = (256, 16, 1)

# Of one suit's 13 cards, those whose rank has bit 0, 1, 2 or 3 set.
RANKS_WITH_BIT = tuple(
    sum(1 << rank for rank in range(RANKS) if (rank >> bit) & 1) for bit in range(4)
)


class Key(IntEnum):
    """What the seat to move may notice about a suit. Each is from 0 to 13, with 1 for yes."""

    LENGTH = 0  # how many cards of it are in hand
    TOP = 1  # the rank of the highest of them
    BOTTOM = 2  # the rank of the lowest
    MEAN_RANK = 3  # their mean rank, rounded down
    SINGLETON = 4  # whether there is exactly one
    MASTER = 5  # whether the highest is above every card of it elsewhere
    ELSEWHERE = 6  # how many cards of it are in other hands or the stock
    GONE = 7  # how many are out of play
    PICKED_UP = 8  # how many of those in hand everybody has seen
    NEXT_HOLDS = 9  # how many the next seat has been seen to hold
    NEXT_LACKS = 10  # whether the next seat surely lacks it
    LACKING = 11  # how many rivals surely lack it
    FIRST_LACKING = 12  # how many places to the left the first of those sits, or 0 for none
    SHORTEST_LACKS = 13  # whether the rival with the fewest cards surely lacks it
    LETS_OUT = 14  # whether a lead of it may be followed by a rival that has one card left
    MY_LAST = 15  # whether this seat's last card was of it
    RIGHTS_LAST = 16  # whether the last card of the seat on the right was of it
    AFTER_MY_LAST = 17  # how many suits lie between MY_LAST and it, counting up and round
    ORDER = 18  # its number, from 0 for clubs to 3 for spades


KEY_COUNT = len(Key)


def make_suit_rule(weights: Mapping[Key, int]) -> Array:
    """TERM [MAX_TERMS]: the suit rule that gives each of these keys its weight."""
    terms = [(key, weight << SUIT_BITS) for key, weight in weights.items() if weight]
    rule = np.zeros(MAX_TERMS, TERM)
    rule[: len(terms)] = terms
    return rule


def by_priority(*preferences: str) -> dict[Key, int]:
    """Weights under which each of up to three keys only breaks the ties of those before it.

    A preference is a key's name, with a minus sign if less is better. So `("LENGTH", "-TOP")`
    picks the longest suit, and among equally long ones that with the lowest top card.
    """
    weights = {}
    for place, name in enumerate(preferences):
        sign = -1 if name.startswith("-") else 1
        weights[Key[name.removeprefix("-")]] = sign * PRIORITY_WEIGHTS[place]
    return weights


@inline
def by_suit(state: State, rule: Array, cards: CardSet) -> CardSet:
    """Those of `cards` that are in the suit that this suit rule picks from among them."""
    scores = BASE_SCORES
    for index in range(MAX_TERMS):
        term = rule[index]
        if term.weight == 0:
            break
        scores += term.weight * key_values(state, np.int64(term.key))
    return cards & suit_cards(best_suit(scores, suits_in(cards)))


@inline
def suit_scores(rule: Array, keys: Array) -> Lanes:
    """A suit rule's score for each suit, given int64 [KEY_COUNT]: every key's values."""
    scores = BASE_SCORES
    for index in range(MAX_TERMS):
        term = rule[index]
        scores += term.weight * keys[term.key]
    return scores


@inline
def best_suit(scores: Lanes, among: LaneFlags) -> Suit:
    """The suit with the highest score, of those flagged in `among`."""
    eligible = scores & (among * MAX_SCORE)
    best = 0
    for suit in range(SUITS):
        # Each score carries its suit in its lowest bits, so that the loop needs no branch.
        best = max(best, (lane(eligible, suit) << SUIT_BITS) | suit)
    return best & SUIT_MASK


@inline
def lane(values: Lanes, suit: Suit) -> int:
    """One suit's value."""
    return (values >> (LANE_BITS * suit)) & LANE_MASK


@outline
def key_values(state: State, key: int) -> Lanes:
    """A `Key`'s value for each suit, for the seat to move."""
    me = state.player
    if key == Key.LENGTH:
        return suit_lengths(state.hands[me])
    if key == Key.SINGLETON:
        differs_from_one = not_zero(suit_lengths(state.hands[me]) ^ ONES)
        return ONES ^ differs_from_one
    if Key.TOP <= key <= Key.MASTER:
        return rank_key_values(state, key)
    if key == Key.ELSEWHERE:
        return suit_lengths(cards_elsewhere(state))
    if key == Key.GONE:
        return suit_lengths(state.gone)
    if key == Key.PICKED_UP:
        return suit_lengths(state.known[me])
    if key == Key.NEXT_HOLDS:
        return suit_lengths(state.known[next_seat(state.active, me)])
    if Key.NEXT_LACKS <= key <= Key.LETS_OUT:
        return rival_key_values(state, key)
    if key == Key.MY_LAST:
        return 1 << (LANE_BITS * suit_of(state.played[me]))
    if key == Key.RIGHTS_LAST:
        right = me - 1 if me > 0 else state.players - 1
        return 1 << (LANE_BITS * suit_of(state.played[right]))
    if key == Key.AFTER_MY_LAST:
        # In each lane this is (suit - my_last - 1) % 4, reached with no negative number.
        my_last = suit_of(state.played[me])
        return (SUIT_NUMBERS + (3 - my_last) * ONES) & (SUIT_MASK * ONES)
    return SUIT_NUMBERS  # ORDER


@inline
def rank_key_values(state: State, key: int) -> Lanes:
    """The keys about the ranks in hand: TOP, BOTTOM, MASTER and MEAN_RANK."""
    hand = state.hands[state.player]
    elsewhere = cards_elsewhere(state)
    values = 0
    for suit in range(SUITS):
        ranks = (hand >> (RANKS * suit)) & ONE_SUIT
        if key == Key.TOP:
            value = highest(ranks | only(0))  # the extra rank keeps an empty suit in range
        elif key == Key.BOTTOM:
            value = lowest(ranks | only(RANKS - 1))
        elif key == Key.MASTER:
            # Of two sets with no card in common, the greater number has the highest card.
            value = int(ranks > ((elsewhere >> (RANKS * suit)) & ONE_SUIT))
        else:
            total = 0  # of the ranks, added up one binary digit at a time
            for bit in range(len(RANKS_WITH_BIT)):
                total += count(ranks & RANKS_WITH_BIT[bit]) << bit
            value = total // max(1, count(ranks))
        values |= value << (LANE_BITS * suit)
    return values


@inline
def rival_key_values(state: State, key: int) -> Lanes:
    """The keys about what rivals lack, from NEXT_LACKS to LETS_OUT. Goes left round the table."""
    unseen_suits = suits_in(unseen_cards(state))
    values = 0
    reaching = ONES  # the suits that no seat so far surely lacks, whose lead may get this far
    fewest_cards = CARDS + 1
    seat = state.player
    for place in range(1, count(state.active)):
        seat = next_seat(state.active, seat)
        lacked = surely_lacked(state, seat, unseen_suits)
        if key == Key.NEXT_LACKS:
            return lacked
        if key == Key.LACKING:
            values += lacked
        elif key == Key.FIRST_LACKING:
            values += place * (reaching & lacked)
        elif key == Key.LETS_OUT:
            if state.hand_sizes[seat] == 1:
                values |= reaching & ~lacked
        elif state.hand_sizes[seat] < fewest_cards:  # SHORTEST_LACKS
            values = lacked
            fewest_cards = state.hand_sizes[seat]
        reaching &= ~lacked
    return values


@inline
def surely_lacked(state: State, seat: Seat, unseen_suits: LaneFlags) -> LaneFlags:
    """The suits of which this seat can hold no card, given those that have unseen cards."""
    has_drawn_since = not_zero(seat_lanes(state.draws_since, seat))
    still_out = seat_lanes(state.shown_out, seat) & ~has_drawn_since
    may_hold = suits_in(state.known[seat])
    has_hidden_cards = state.hand_sizes[seat] > count(state.known[seat])
    if has_hidden_cards:
        may_hold |= unseen_suits & ~still_out
    return ONES ^ may_hold


@inline
def seat_lanes(by_seat_and_suit: Array, seat: Seat) -> Lanes:
    """One seat's four entries of an int8 [seat * SUITS + suit] array, each in its suit's lane."""
    together = read_word(by_seat_and_suit, seat * SUITS) & 0xFFFFFFFF  # bytes: . . . . s h d c
    in_pairs = (together | (together << 16)) & 0x0000FFFF0000FFFF  #            . . s h . . d c
    return (in_pairs | (in_pairs << 8)) & (0xFF * ONES)  #                      . s . h . d . c


@inline
def suit_lengths(cards: CardSet) -> Lanes:
    """How many of `cards` are in each suit."""
    lengths = 0
    for suit in range(SUITS):
        lengths |= count(cards & suit_cards(suit)) << (LANE_BITS * suit)
    return lengths


@inline
def suits_in(cards: CardSet) -> LaneFlags:
    """The suits of which `cards` has at least one."""
    ranks = 0
    for suit in range(SUITS):
        ranks |= ((cards >> (RANKS * suit)) & ONE_SUIT) << (LANE_BITS * suit)
    return not_zero(ranks)


@inline
def not_zero(values: Lanes) -> LaneFlags:
    """The lanes that are not 0. Each must be under 2**13."""
    # Adding thirteen 1 bits to a lane carries into its bit 13, unless the lane is 0.
    return ((values + ONE_SUIT * ONES) >> RANKS) & ONES
