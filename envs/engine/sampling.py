"""Drawing orders of one pack, exactly uniformly among those that fit what a seat has seen.

The evidence is a list of steps `(kind, holder, value)`, in the order that they happened:

    ARRIVE  the card at place `value` of the pack went, unseen, to the holder
    SHOW    the holder turned out to have the card `value`
    LACK    none of the holder's unseen cards was of the suit `value`
    HOLD    at least one of them was

A hand's *shape* is how many unseen cards of each suit it has. Take any one hand of that shape, and
the cards that its holder has shown. Each of them must have come by a different arrival, and a *way*
is a matching of the cards with the arrivals that agrees with every step. So if a seat lacks hearts
and later plays one, only the ways in which it drew that heart in between are counted.

The number of ways depends only on the shape, and `count_ways` brings it through each kind of step.
That makes three passes enough, and no sample is ever rejected:

1. Go forward through the steps, counting the ways for each holder to have each shape.
2. Draw the holders' final shapes, weighted by those ways and by the ways to share out the unseen
   cards, and then draw cards to fit the shapes.
3. Go backward through the steps, choosing which card came with each arrival.

A *table* has a number for each shape of one size. It is indexed by the clubs, diamonds and hearts,
since the size then gives the spades.

Everybody knows which cards went into a reshuffled stock, so each such stock is a pack of its own.
"""

from typing import Any, TypeAlias

import numpy as np

from .bits import RANKS, SUITS, CardSet, Suit, count, only, select, suit_cards
from .jit import inline, kernel
from .state import MAX_PLAYERS, Array
from .streams import Seed, Stream, random_member, skip, uniform

Shape: TypeAlias = Any  # a tuple: how many clubs, diamonds, hearts and spades

ARRIVE, SHOW, LACK, HOLD = range(4)
KIND, HOLDER, VALUE = range(3)  # the columns of `steps`

SET_ASIDE = MAX_PLAYERS  # the holder of cards out of play, such as one turned up from the stock
HOLDERS = MAX_PLAYERS + 1
STOCK = HOLDERS  # it comes after the holders, and gets whatever they leave

FACTORIAL = np.cumprod(np.maximum(np.arange(RANKS + 1, dtype=np.float64), 1))
DRAWS_PER_ARRIVAL = SUITS + 1  # the random numbers that `assign_arrivals` uses


@kernel(allocates=True)
def sample_orders(
    steps: Array, pack: CardSet, most_unseen: int, seed: Seed, samples: int, with_past: bool
) -> tuple[Array, Array]:
    """Draw orders of the pack that agree with the steps.

    Args:
        steps: int64 `[steps, 3]`.
        pack: The cards that were shuffled.
        most_unseen: The most unseen cards that any holder has at one time.
        seed: Fixes the samples.
        samples: How many orders to draw.
        with_past: If false, skip the third pass, and leave zeros in the places already dealt.
            Everything else comes out the same.

    Returns:
        The orders, int8 `[samples, cards in the pack]`, top card first; and the unseen cards that
        each holder has at the end, as card sets, int64 `[samples, HOLDERS]`.
    """
    side = min(most_unseen, RANKS) + 1
    ways = np.zeros((HOLDERS, side, side, side))  # a table for each holder
    ways[:, 0, 0, 0] = 1.0  # each starts with an empty hand
    ways_before = np.empty((len(steps), side, side, side))  # for each step, its holder's table
    sizes = np.zeros(HOLDERS, np.int64)
    unseen = pack
    arrived = 0
    for index in range(len(steps)):
        kind = steps[index, KIND]
        holder = steps[index, HOLDER]
        value = steps[index, VALUE]
        if kind == ARRIVE:
            sizes[holder] += 1
            arrived += 1
        elif kind == SHOW:
            sizes[holder] -= 1
            unseen &= ~only(value)
        count_ways(ways_before[index], ways[holder], sizes[holder], kind, value)

    # A holder's options are the final shapes that it can have. Each has a weight.
    shapes = np.empty((HOLDERS, side**3, SUITS), np.int64)
    weights = np.empty((HOLDERS, side**3))
    options = np.zeros(HOLDERS, np.int64)
    for holder in range(HOLDERS):
        options[holder] = list_shapes(ways[holder], sizes[holder], shapes[holder], weights[holder])
    remainders = np.zeros((HOLDERS + 1, RANKS + 1, RANKS + 1, RANKS + 1))
    weigh_remainders(remainders, unseen, sizes, shapes, weights, options)

    stream = np.full(1, seed, np.uint64)
    orders = np.zeros((samples, count(pack)), np.int8)
    hands = np.zeros((samples, HOLDERS), np.int64)
    held = np.empty(HOLDERS, np.int64)
    for sample in range(samples):
        left = unseen
        for holder in range(HOLDERS):
            option = pick_shape(stream, left, remainders, holder, shapes, weights, options[holder])
            held[holder] = pick_cards(stream, left, shapes[holder, option])
            hands[sample, holder] = held[holder]
            left &= ~held[holder]
        for place in range(arrived, count(pack)):
            card = random_member(stream, left)
            orders[sample, place] = card
            left &= ~only(card)
        if with_past:
            assign_arrivals(stream, steps, ways_before, held, orders[sample])
        else:
            skip(stream, arrived * DRAWS_PER_ARRIVAL)
    return orders, hands


@inline
def shape_of(cards: CardSet) -> Shape:
    return (
        count(cards & suit_cards(0)),
        count(cards & suit_cards(1)),
        count(cards & suit_cards(2)),
        count(cards & suit_cards(3)),
    )


@inline
def lookup(table: Array, shape: Shape, suit: Suit, change: int) -> float:
    """The table's entry for `shape` with `change` more cards of one suit; 0 if there is none."""
    # Arithmetic, because this is the innermost step of two passes.
    clubs = shape[0] + change * (suit == 0)
    diamonds = shape[1] + change * (suit == 1)
    hearts = shape[2] + change * (suit == 2)
    spades = shape[3] + change * (suit == 3)
    if min(clubs, diamonds, hearts, spades) < 0:
        return 0.0
    if max(clubs, diamonds, hearts, spades) >= len(table):
        return 0.0
    return table[clubs, diamonds, hearts]


@inline
def orderings(shape: Shape) -> float:
    """In how many ways the cards of a hand of this shape can be reordered within their suits."""
    return FACTORIAL[shape[0]] * FACTORIAL[shape[1]] * FACTORIAL[shape[2]] * FACTORIAL[shape[3]]


@inline
def count_ways(before: Array, ways: Array, size: int, kind: int, value: int) -> None:
    """Bring a holder's table `ways` through one step, and leave the old table in `before`.

    `size` is how many unseen cards the holder has after the step.
    """
    side = len(ways)
    for clubs in range(side):
        for diamonds in range(side):
            for hearts in range(side):
                before[clubs, diamonds, hearts] = ways[clubs, diamonds, hearts]
                ways[clubs, diamonds, hearts] = 0.0
    for clubs in range(side):
        for diamonds in range(min(side, size - clubs + 1)):
            for hearts in range(min(side, size - clubs - diamonds + 1)):
                shape = (clubs, diamonds, hearts, size - clubs - diamonds - hearts)
                total = 0.0
                if kind == ARRIVE:  # any card of the hand may be the one that has just come
                    for suit in range(SUITS):
                        total += shape[suit] * lookup(before, shape, suit, -1)
                elif kind == SHOW:  # the hand had one more unseen card of that suit
                    total = lookup(before, shape, value // RANKS, 1)
                else:
                    fits = shape[value] == 0 if kind == LACK else shape[value] > 0
                    if fits:
                        total = before[clubs, diamonds, hearts]
                ways[clubs, diamonds, hearts] = total


@inline
def list_shapes(ways: Array, size: int, shapes: Array, weights: Array) -> int:
    """List one holder's options in `shapes` and `weights`, and return how many there are."""
    found = 0
    side = len(ways)
    for clubs in range(side):
        for diamonds in range(side):
            for hearts in range(side):
                shape = (clubs, diamonds, hearts, size - clubs - diamonds - hearts)
                if lookup(ways, shape, 0, 0) > 0:
                    for suit in range(SUITS):
                        shapes[found, suit] = shape[suit]
                    weights[found] = ways[clubs, diamonds, hearts] / orderings(shape)
                    found += 1
    return found


@inline
def weigh_remainders(
    remainders: Array, unseen: CardSet, sizes: Array, shapes: Array, weights: Array, options: Array
) -> None:
    """Fill in a table for each holder, working back from the stock.

    `remainders[holder]` has an entry for each shape of the cards that the earlier holders may
    leave. It is the total weight of sharing those out to this holder, the later ones and the stock.

    The cards of a suit can be shared out in a multinomial number of ways: the factorial of all of
    them, over the factorial of each holder's share. The numerator is the same for every sharing.
    So it is enough that each holder's weight, and the stock's, is divided by its `orderings`.
    """
    most_clubs, most_diamonds, most_hearts, most_spades = shape_of(unseen)
    size = count(unseen)
    for holder in range(HOLDERS):
        size -= sizes[holder]
    for holder in range(STOCK, -1, -1):
        if holder != STOCK:
            size += sizes[holder]
        for clubs in range(most_clubs + 1):
            for diamonds in range(most_diamonds + 1):
                others = size - clubs - diamonds  # the hearts and spades together
                for hearts in range(max(0, others - most_spades), min(most_hearts, others) + 1):
                    left = (clubs, diamonds, hearts, others - hearts)
                    total = 0.0
                    if holder == STOCK:
                        total = 1 / orderings(left)
                    else:
                        for option in range(options[holder]):
                            after = weight_after(remainders, holder, left, shapes, option)
                            total += weights[holder, option] * after
                    remainders[holder, clubs, diamonds, hearts] = total


@inline
def weight_after(remainders: Array, holder: int, left: Shape, shapes: Array, option: int) -> float:
    """The weight of sharing out what remains of `left`, once this holder has taken this option."""
    clubs = left[0] - shapes[holder, option, 0]
    diamonds = left[1] - shapes[holder, option, 1]
    hearts = left[2] - shapes[holder, option, 2]
    spades = left[3] - shapes[holder, option, 3]
    if min(clubs, diamonds, hearts, spades) < 0:
        return 0.0
    return remainders[holder + 1, clubs, diamonds, hearts]


@inline
def pick_shape(
    stream: Stream,
    cards: CardSet,
    remainders: Array,
    holder: int,
    shapes: Array,
    weights: Array,
    options: int,
) -> int:
    """Draw one of this holder's options, given the cards that the earlier holders have left."""
    left = shape_of(cards)
    mark = uniform(stream) * remainders[holder, left[0], left[1], left[2]]
    chosen = 0
    for option in range(options):
        weight = weights[holder, option] * weight_after(remainders, holder, left, shapes, option)
        if weight > 0:  # so that rounding can never choose an impossible one
            chosen = option
        mark -= weight
        if mark < 0:
            break
    return chosen


@inline
def pick_cards(stream: Stream, cards: CardSet, shape: Array) -> CardSet:
    """Draw a hand of this shape from among `cards`."""
    picked = 0
    for suit in range(SUITS):
        for _ in range(shape[suit]):
            picked |= only(random_member(stream, cards & ~picked & suit_cards(suit)))
    return picked


@inline
def assign_arrivals(
    stream: Stream, steps: Array, ways_before: Array, held: Array, order: Array
) -> None:
    """Undo the steps, last first, and write into `order` the card that each arrival brought.

    `held` starts as each holder's final unseen cards, and ends empty.
    """
    for index in range(len(steps) - 1, -1, -1):
        kind = steps[index, KIND]
        holder = steps[index, HOLDER]
        value = steps[index, VALUE]
        if kind == SHOW:
            held[holder] |= only(value)
        elif kind == ARRIVE:
            shape = shape_of(held[holder])
            # A weighted choice in one pass: each suit takes over with its share of the sum so far.
            total = 0.0
            chosen = 0
            for suit in range(SUITS):
                weight = shape[suit] * lookup(ways_before[index], shape, suit, -1)
                total += weight
                chosen = select(uniform(stream) * total < weight, suit, chosen)
            card = random_member(stream, held[holder] & suit_cards(chosen))
            order[value] = card
            held[holder] &= ~only(card)
