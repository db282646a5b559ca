"""Exactly uniform orders of one pack, given what a seat has seen of it.

The evidence is a list of steps `(kind, seat, value)`. The number of ways to explain a seat's
steps depends only on its hand's *shape*: how many unseen cards of each suit it holds. So count
the ways for each shape going forward, weigh the seats' final shapes against each other, then
walk backward giving each card an arrival. docs/searching.md has the argument.
"""

from typing import Any

import numpy as np

from .bits import RANKS, SUITS, count, suit_cards
from .jit import inline, kernel
from .state import MAX_PLAYERS, Array
from .streams import random_member, skip, uniform

ARRIVE, SHOW, LACK, HOLD = range(4)  # their values: a place in the pack, a card, a suit, a suit
HOLDERS = MAX_PLAYERS + 1
SET_ASIDE = MAX_PLAYERS  # the holder of a card turned up from the stock

FACTORIAL = np.cumprod(np.maximum(np.arange(RANKS + 1, dtype=np.float64), 1))


@kernel
def sample_orders(
    steps: Array, pack: int, hand_size: int, seed: Any, samples: int, with_past: bool
) -> Any:
    """For each sample, the pack's order and the unseen cards that each holder still has.

    Without `with_past` the places already dealt are left at zero, and all else is the same.
    """
    # A table is indexed by clubs, diamonds and hearts; the hand's size gives the spades.
    side = min(hand_size, RANKS) + 1
    ways = np.zeros((HOLDERS, side, side, side))
    ways[:, 0, 0, 0] = 1.0
    before = np.empty((len(steps), side, side, side))
    sizes = np.zeros(HOLDERS, np.int64)
    unseen, arrived = pack, 0
    for index in range(len(steps)):
        kind, holder, value = steps[index, 0], steps[index, 1], steps[index, 2]
        sizes[holder] += (kind == ARRIVE) - (kind == SHOW)
        count_ways(before[index], ways[holder], sizes[holder], kind, value)
        arrived += kind == ARRIVE
        unseen ^= (kind == SHOW) << value

    shapes = np.empty((HOLDERS, side**3, SUITS), np.int64)
    weights = np.empty((HOLDERS, side**3))
    options = np.zeros(HOLDERS, np.int64)
    for holder in range(HOLDERS):
        options[holder] = list_shapes(ways[holder], sizes[holder], shapes[holder], weights[holder])
    rest = np.zeros((HOLDERS + 1, RANKS + 1, RANKS + 1, RANKS + 1))
    weigh_remainders(rest, unseen, sizes, shapes, weights, options)

    stream = np.full(1, seed, np.uint64)
    orders = np.zeros((samples, count(pack)), np.int8)
    hands = np.zeros((samples, HOLDERS), np.int64)
    held = np.empty(HOLDERS, np.int64)
    for sample in range(samples):
        left = unseen
        for holder in range(HOLDERS):
            shape = pick_shape(stream, left, rest, holder, shapes, weights, options[holder])
            held[holder] = pick_cards(stream, left, shapes[holder, shape])
            hands[sample, holder] = held[holder]
            left ^= held[holder]
        for place in range(arrived, count(pack)):
            orders[sample, place] = random_member(stream, left)
            left ^= 1 << orders[sample, place]
        if with_past:
            assign_arrivals(stream, steps, before, held, orders[sample])
        else:
            skip(stream, arrived * (SUITS + 1))
    return orders, hands


@inline
def shape_of(cards: int) -> Any:
    clubs, diamonds = count(cards & suit_cards(0)), count(cards & suit_cards(1))
    return clubs, diamonds, count(cards & suit_cards(2)), count(cards & suit_cards(3))


@inline
def lookup(table: Array, shape: Any, suit: int, change: int) -> float:
    """The entry for `shape` with `change` more cards of one suit."""
    c, d = shape[0] + change * (suit == 0), shape[1] + change * (suit == 1)
    h, s = shape[2] + change * (suit == 2), shape[3] + change * (suit == 3)
    return table[c, d, h] if min(c, d, h, s) >= 0 and max(c, d, h, s) < len(table) else 0.0


@inline
def count_ways(old: Array, new: Array, size: int, kind: int, value: int) -> None:
    """Move the table `new` into `old`, and fill it for a hand that is `size` after this step."""
    side = len(new)
    for c in range(side):
        for d in range(side):
            for h in range(side):
                old[c, d, h], new[c, d, h] = new[c, d, h], 0.0
    for c in range(side):
        for d in range(min(side, size - c + 1)):
            for h in range(min(side, size - c - d + 1)):
                shape = (c, d, h, size - c - d - h)
                if kind == ARRIVE:
                    for suit in range(SUITS):
                        new[c, d, h] += shape[suit] * lookup(old, shape, suit, -1)
                elif kind == SHOW:
                    new[c, d, h] = lookup(old, shape, value // RANKS, 1)
                elif (shape[value] == 0) == (kind == LACK):
                    new[c, d, h] = old[c, d, h]


@inline
def orderings(shape: Any) -> float:
    return FACTORIAL[shape[0]] * FACTORIAL[shape[1]] * FACTORIAL[shape[2]] * FACTORIAL[shape[3]]


@inline
def list_shapes(ways: Array, size: int, shapes: Array, weights: Array) -> int:
    found, side = 0, len(ways)
    for entry in range(side**3):
        c, d, h = entry // side**2, entry // side % side, entry % side
        shape = (c, d, h, size - c - d - h)
        if lookup(ways, shape, 0, 0) > 0:
            for suit in range(SUITS):
                shapes[found, suit] = shape[suit]
            weights[found] = ways[c, d, h] / orderings(shape)
            found += 1
    return found


@inline
def weight_after(rest: Array, holder: int, left: Any, shapes: Array, option: int) -> float:
    c, d = left[0] - shapes[holder, option, 0], left[1] - shapes[holder, option, 1]
    h, s = left[2] - shapes[holder, option, 2], left[3] - shapes[holder, option, 3]
    return rest[holder + 1, c, d, h] if min(c, d, h, s) >= 0 else 0.0


@inline
def weigh_remainders(
    rest: Array, unseen: int, sizes: Array, shapes: Array, weights: Array, options: Array
) -> None:
    """rest[holder, shape] weighs giving that shape to this holder, later ones and the stock."""
    most = shape_of(unseen)
    size = count(unseen)
    for holder in range(HOLDERS):
        size -= sizes[holder]
    for holder in range(HOLDERS, -1, -1):
        size += sizes[holder] if holder < HOLDERS else 0
        for c in range(most[0] + 1):
            for d in range(most[1] + 1):
                for h in range(max(0, size - c - d - most[3]), min(most[2], size - c - d) + 1):
                    left = (c, d, h, size - c - d - h)
                    if holder == HOLDERS:
                        rest[holder, c, d, h] = 1 / orderings(left)
                        continue
                    for option in range(options[holder]):
                        after = weight_after(rest, holder, left, shapes, option)
                        rest[holder, c, d, h] += weights[holder, option] * after


@inline
def pick_shape(
    stream: Any, cards: int, rest: Array, holder: int, shapes: Array, weights: Array, options: int
) -> int:
    left, chosen = shape_of(cards), 0
    mark = uniform(stream) * rest[holder, left[0], left[1], left[2]]
    for option in range(options):
        weight = weights[holder, option] * weight_after(rest, holder, left, shapes, option)
        chosen = option if weight > 0 else chosen
        mark -= weight
        if mark < 0:
            break
    return chosen


@inline
def pick_cards(stream: Any, cards: int, shape: Array) -> int:
    picked = 0
    for suit in range(SUITS):
        for _ in range(shape[suit]):
            picked |= 1 << random_member(stream, cards & ~picked & suit_cards(suit))
    return picked


@inline
def assign_arrivals(stream: Any, steps: Array, before: Array, held: Array, order: Array) -> None:
    for index in range(len(steps) - 1, -1, -1):
        kind, holder, value = steps[index, 0], steps[index, 1], steps[index, 2]
        if kind == SHOW:
            held[holder] |= 1 << value
        elif kind == ARRIVE:
            shape, total, chosen = shape_of(held[holder]), 0.0, 0
            for suit in range(SUITS):  # a weighted choice in one pass
                weight = shape[suit] * lookup(before[index], shape, suit, -1)
                total += weight
                chosen = suit if uniform(stream) * total < weight else chosen
            order[value] = random_member(stream, held[holder] & suit_cards(chosen))
            held[holder] ^= 1 << order[value]
