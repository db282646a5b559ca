"""Search over sampled worlds: whole games that the searching seat cannot tell from the real one."""

from typing import Any

import numpy as np

from ...envs.engine.bits import CARDS, count, lowest
from ...envs.engine.chance import random_bits, random_member, uniform
from ...envs.engine.jit import inline, kernel, outline
from ...envs.engine.play import play
from ...envs.engine.state import (
    CARDS_HELD,
    PLAYING,
    POINT,
    POT,
    TRUNCATED,
    WIN,
    Array,
    State,
)
from .scripted import basic_card

NONE = -1


@kernel
def playout_values(worlds: Array, seed: Any, own_noise: float, rival_noise: float) -> Array:
    """The mean value of each legal card, with every card tried in the same worlds."""
    values, scratch = np.zeros(CARDS), worlds[:1].copy()
    stream, playout_stream = np.full(1, seed, np.uint64), np.empty(1, np.uint64)
    me, cards = worlds[0].player, worlds[0].legal
    while cards:
        card = lowest(cards)
        cards &= cards - 1
        stream[0] = seed
        for index in range(len(worlds)):
            scratch[0] = worlds[index]
            playout_stream[0] = random_bits(stream)
            play_out(scratch[0], card, playout_stream, me, own_noise, rival_noise)
            values[card] += value_to(scratch[0], worlds[0], me) / len(worlds)
    return values


@outline
def play_out(
    g: State, card: int, stream: Any, me: int, own_noise: float, rival_noise: float
) -> None:
    """Play `card`, then finish the deal as `basic` would but for a share of random cards."""
    play(g, card)
    while g.status == PLAYING:
        if count(g.legal) == 1:
            card = lowest(g.legal)
        elif uniform(stream) < (own_noise if g.player == me else rival_noise):
            card = random_member(stream, g.legal)
        else:
            card = basic_card(g, stream)
        play(g, card)


@inline
def value_to(end: State, start: State, seat: int) -> float:
    """A seat's share of the win, or where points vary its payoff for the deal."""
    gain = (end.totals[seat] - start.totals[seat]) / POINT
    if end.scoring == WIN:
        return gain
    if end.scoring == POT:  # by payoff, a losing seat would rather stall until the limit
        return (gain + 1) / end.players if gain > 0 else 0.0
    if end.status == TRUNCATED and end.scoring != CARDS_HELD:
        return -end.hand_sizes[seat]
    return gain


@kernel
def tree_search(worlds: Array, iterations: int, seed: Any, exploration: float, noise: float) -> Any:
    """Single-observer ISMCTS. Returns the visits and mean value of each card at the root."""
    size = iterations + 1
    card_of, seat_of = np.zeros(size, np.int64), np.zeros(size, np.int64)
    first_child, sibling, parent = np.full(size, NONE), np.full(size, NONE), np.full(size, NONE)
    visits, available, value = np.zeros(size), np.zeros(size), np.zeros(size)
    stream, scratch = np.full(1, seed, np.uint64), worlds[:1].copy()
    if worlds[0].scoring not in (WIN, POT):
        exploration *= worlds[0].hand_size
    nodes = 1
    for iteration in range(iterations):
        scratch[0] = worlds[iteration % len(worlds)]
        g, node = scratch[0], 0
        while g.status == PLAYING:
            untried, best, best_bound, child = g.legal, NONE, -np.inf, first_child[node]
            while child != NONE:
                # A card is judged by how often it could be played, not by its parent's visits.
                if g.legal >> card_of[child] & 1 and seat_of[child] == g.player:
                    untried ^= 1 << card_of[child]
                    available[child] += 1
                    bonus = exploration * np.sqrt(np.log(available[child]) / visits[child])
                    if value[child] / visits[child] + bonus > best_bound:
                        best, best_bound = child, value[child] / visits[child] + bonus
                child = sibling[child]
            if untried:
                card_of[nodes], seat_of[nodes] = random_member(stream, untried), g.player
                parent[nodes], sibling[nodes], available[nodes] = node, first_child[node], 1
                first_child[node] = nodes
                node, nodes = nodes, nodes + 1
                play_out(g, card_of[node], stream, g.player, noise, noise)
            else:
                node = best
                play(g, card_of[node])
        while node:
            visits[node] += 1
            value[node] += value_to(g, worlds[0], seat_of[node])
            node = parent[node]

    root_visits, root_values, child = np.zeros(CARDS), np.zeros(CARDS), first_child[0]
    while child != NONE:
        root_visits[card_of[child]] = visits[child]
        root_values[card_of[child]] = value[child] / visits[child]
        child = sibling[child]
    return root_visits, root_values
