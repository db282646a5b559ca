"""Two ways to search over sampled worlds. Each returns a Tally of the searcher's legal cards.

The *flat search* is Monte Carlo with successive halving. It plays each card out once in each world.
All the cards meet the same worlds and the same random numbers, so luck mostly cancels between them.
The worlds are used in stages, and after each stage the worse half of the cards drops out.

The *tree search* is single-observer information-set Monte Carlo tree search (ISMCTS). One tree
holds sequences of cards, and serves all the worlds. Each iteration takes a new world, goes down the
tree by upper confidence bounds among the cards that are legal in that world, adds one node, plays
the deal out, and credits each node on its path with the result for the seat that played there.
"""

import math
from typing import NamedTuple

import numpy as np

from lingerstone.envs.engine.bits import CARDS, Card, CardSet, count, has, nth, only
from lingerstone.envs.engine.jit import inline, kernel, outline
from lingerstone.envs.engine.state import PLAYING, POT, WIN, Array, State
from lingerstone.envs.engine.streams import random_member, substream
from lingerstone.envs.games.play import play

from .playouts import play_out, value_to

STAGES = (0.125, 0.25, 0.5, 1.0)  # the share of the worlds that has been used by the end of each

EXPLORATION = 0.7  # the weight of the confidence bound, for values from 0 to 1
ROOT = 0
NO_NODE = -1
NODE = np.dtype(  # 64 bytes, which are quick to index
    [
        ("card", "i8"),  # the play that leads to this node
        ("seat", "i4"),  # and who makes it
        ("parent", "i4"),
        ("first_child", "i8"),
        ("next_sibling", "i8"),
        ("available", "f8"),  # the iterations in which this play could have been chosen
        ("visits", "f8"),  # and those in which it was
        ("total", "f8"),  # the sum of their values to `seat`
        ("squares", "f8"),  # the sum of the squares of those values
    ],
    align=True,
)


class Tally(NamedTuple):
    """The playouts that began with each card. Each array is float64 [CARDS]."""

    playouts: Array  # how many there were
    totals: Array  # the sum of their values to the searcher
    squares: Array  # the sum of the squares of those values

    def means(self) -> Array:
        """Each card's mean value, or 0 if it was not tried."""
        return self.totals / np.maximum(self.playouts, 1)

    def errors(self) -> Array:
        """The standard error of each mean, which is infinite with under two playouts."""
        squared_deviations = np.maximum(self.squares - self.totals * self.means(), 0)
        divisors = self.playouts * (self.playouts - 1)
        variances = np.full(CARDS, np.inf)
        np.divide(squared_deviations, divisors, out=variances, where=divisors > 0)
        return np.sqrt(variances)


@kernel(allocates=True)
def flat_search(worlds: Array, seed: np.uint64, bonus: Array) -> Tally:
    """Try the legal cards in each of `worlds`, STATE [world], which share one seat's view.

    `bonus` [CARDS] is added to each card's mean when the cards are ranked.
    """
    tally = Tally(np.zeros(CARDS), np.zeros(CARDS), np.zeros(CARDS))
    start = worlds[0]
    scratch = worlds[:1].copy()
    stream = np.empty(1, np.uint64)
    contenders = np.empty(count(start.legal), np.int64)
    list_cards(start.legal, contenders)
    used = 0
    for share in STAGES:
        stage_start = used
        used = math.ceil(share * len(worlds))
        for card in contenders:
            for world in range(stage_start, used):
                scratch[0] = worlds[world]
                stream[0] = substream(seed, world)
                play_out(scratch[0], card, stream, start.player)
                add_playout(tally, card, value_to(scratch[0], start, start.player))
        contenders = contenders[: keep_better_half(contenders, tally, bonus)]
    return tally


@inline
def list_cards(cards: CardSet, out: Array) -> None:
    """Not a comprehension: in a function that has one, numba drops writes to a Tally's arrays."""
    for index in range(len(out)):
        out[index] = nth(cards, index)


@inline
def add_playout(tally: Tally, card: Card, value: float) -> None:
    tally.playouts[card] += 1
    tally.totals[card] += value
    tally.squares[card] += value * value


@inline
def keep_better_half(cards: Array, tally: Tally, bonus: Array) -> int:
    """Sort the cards, best first, and return how many of them stay in."""
    sort_best_first(cards, tally, bonus)
    return max(2, (len(cards) + 1) // 2)


@outline
def sort_best_first(cards: Array, tally: Tally, bonus: Array) -> None:
    """A stable insertion sort, in place. numba would take seconds to compile `np.argsort`."""
    for unsorted in range(1, len(cards)):
        card = cards[unsorted]
        total = total_with_bonus(card, tally, bonus)
        place = unsorted
        while place > 0 and total > total_with_bonus(cards[place - 1], tally, bonus):
            cards[place] = cards[place - 1]
            place -= 1
        cards[place] = card


@inline
def total_with_bonus(card: Card, tally: Tally, bonus: Array) -> float:
    """The sum of a card's values, with its bonus for each playout."""
    return tally.totals[card] + tally.playouts[card] * bonus[card]


@kernel(allocates=True)
def tree_search(worlds: Array, seed: np.uint64) -> Tally:
    """Make one iteration in each of `worlds`, STATE [world], which share one seat's view."""
    start = worlds[0]
    scratch = worlds[:1].copy()
    stream = np.full(1, seed, np.uint64)
    value_range = 1 if start.scoring in (WIN, POT) else start.hand_size
    exploration = EXPLORATION * value_range

    nodes = np.zeros(len(worlds) + 1, NODE)  # each iteration adds at most one
    nodes[ROOT].first_child = NO_NODE
    node_count = 1
    for world in range(len(worlds)):
        scratch[0] = worlds[world]
        state = scratch[0]
        node = ROOT
        while state.status == PLAYING:
            best, untried = select_child(nodes, node, state, exploration)
            if untried:
                add_child(nodes, node, node_count, state, random_member(stream, untried))
                node = node_count
                node_count += 1
                play_out(state, nodes[node].card, stream, start.player)
            else:
                node = best
                play(state, nodes[node].card)
        back_up(nodes, node, state, start)

    tally = Tally(np.zeros(CARDS), np.zeros(CARDS), np.zeros(CARDS))
    index = nodes[ROOT].first_child
    while index != NO_NODE:
        child = nodes[index]
        tally.playouts[child.card] = child.visits
        tally.totals[child.card] = child.total
        tally.squares[child.card] = child.squares
        index = child.next_sibling
    return tally


@inline
def select_child(
    nodes: Array, parent: int, state: State, exploration: float
) -> tuple[int, CardSet]:
    """The playable child with the highest upper bound, and the legal cards that have no child.

    Each playable child is counted as available. That count stands where plain UCB has the parent's
    visits, so that a card which is seldom legal is not taken to be one that is seldom chosen.
    """
    best = NO_NODE
    best_bound = -np.inf
    untried = state.legal
    index = nodes[parent].first_child
    while index != NO_NODE:
        child = nodes[index]
        if has(state.legal, child.card) and child.seat == state.player:
            untried ^= only(child.card)
            child.available += 1
            doubt = np.sqrt(np.log(child.available) / child.visits)
            bound = child.total / child.visits + exploration * doubt
            if bound > best_bound:
                best = index
                best_bound = bound
        index = child.next_sibling
    return best, untried


@inline
def add_child(nodes: Array, parent: int, index: int, state: State, card: int) -> None:
    """Make the unused node `index` stand for this card, played by the seat to move."""
    child = nodes[index]
    child.card = card
    child.seat = state.player
    child.available = 1
    child.parent = parent
    child.first_child = NO_NODE
    child.next_sibling = nodes[parent].first_child
    nodes[parent].first_child = index


@inline
def back_up(nodes: Array, index: int, end: State, start: State) -> None:
    """Credit a finished deal to the node `index`, and to each one between it and the root."""
    while index != ROOT:
        node = nodes[index]
        value = value_to(end, start, node.seat)
        node.visits += 1
        node.total += value
        node.squares += value * value
        index = node.parent
