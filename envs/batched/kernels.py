"""Entry points for an array of games. `rows` picks some of them."""

import numpy as np

from lingerstone.envs.engine.bits import CARDS, count, lowest
from lingerstone.envs.engine.dealing import start_episode
from lingerstone.envs.engine.jit import inline, kernel, lean_kernel
from lingerstone.envs.engine.news import DEAL_OVER
from lingerstone.envs.engine.observation import write_mask, write_observation
from lingerstone.envs.engine.scoring import forfeit
from lingerstone.envs.engine.state import PLAYING, POINT, TRUNCATED, Array, State
from lingerstone.envs.engine.streams import (
    FOR_NEXT_EPISODE,
    FOR_SEAT,
    below,
    random_member,
    substream,
)
from lingerstone.envs.games.play import play_and_deal


@kernel
def start(states: Array, rows: Array, seeds: Array) -> None:
    for index, row in enumerate(rows):
        start_episode(states[row], seeds[index])


@kernel
def following_seeds(states: Array, rows: Array) -> Array:
    seeds = np.empty(len(rows), np.uint64)
    for index, row in enumerate(rows):
        seeds[index] = substream(states[row].seed, FOR_NEXT_EPISODE)
    return seeds


@kernel
def draw_seating(states: Array, rows: Array, opponents: int) -> tuple[Array, Array]:
    """A seat and one of the opponents for each episode, fixed by its seed."""
    seats, rivals = np.empty(len(rows), np.int64), np.empty(len(rows), np.int64)
    stream = np.empty(1, np.uint64)
    for index, row in enumerate(rows):
        stream[0] = substream(states[row].seed, FOR_SEAT)
        seats[index] = below(stream, states[row].players)
        rivals[index] = below(stream, opponents)
    return seats, rivals


@inline
def is_legal(g: State, card: int) -> bool:
    return 0 <= card < CARDS and g.legal >> card & 1 != 0


@kernel
def find_illegal(states: Array, rows: Array, cards: Array) -> Array:
    """The indices of the cards that may not be played."""
    found, total = np.empty(len(rows), np.int64), 0
    for index, row in enumerate(rows):
        if not is_legal(states[row], cards[index]):
            found[total] = index
            total += 1
    return found[:total]


@kernel
def random_legal(states: Array, rows: Array) -> Array:
    cards = np.empty(len(rows), np.int64)
    for index, row in enumerate(rows):
        cards[index] = random_member(states[row].player_stream, states[row].legal)
    return cards


@kernel
def only_legal(states: Array, rows: Array) -> Array:
    cards = np.empty(len(rows), np.int64)
    for index, row in enumerate(rows):
        cards[index] = lowest(states[row].legal)
    return cards


@lean_kernel
def play_cards(states: Array, rows: Array, cards: Array) -> None:
    for index, row in enumerate(rows):
        play_and_deal(states[row], cards[index])


@kernel
def play_forced(states: Array, rows: Array, seats: Array) -> None:
    """Play on for as long as one of `seats[row]` is to move and has no choice."""
    for row in rows:
        g = states[row]
        while count(g.legal) == 1 and seats[row] >> g.player & 1:
            play_and_deal(g, lowest(g.legal))


@kernel
def forfeit_games(states: Array, rows: Array) -> None:
    for row in rows:
        forfeit(states[row])


@kernel
def waiting_on(states: Array, rows: Array, seats: Array, most_legal: int) -> Array:
    """The rows where one of `seats[row]` is to move, with at most this many legal cards."""
    found, total = np.empty(len(rows), np.int64), 0
    for row in rows:
        g = states[row]
        found[total] = row
        total += (seats[row] >> g.player & 1) & (0 < count(g.legal) <= most_legal)
    return found[:total]


@lean_kernel
def observe(states: Array, rows: Array, seats: Array, observations: Array, masks: Array) -> None:
    for index, row in enumerate(rows):
        write_observation(states[row], seats[index], observations[index])
        write_mask(states[row], seats[index], masks[index])


@inline
def play_and_pay(g: State, card: int, rewards: Array) -> None:
    """`rewards` must start at zero."""
    totals = g.totals
    before = totals[0], totals[1], totals[2], totals[3], totals[4], totals[5], totals[6]
    if play_and_deal(g, card) & DEAL_OVER:
        for seat in range(g.players):
            rewards[seat] = (totals[seat] - before[seat]) / POINT


@lean_kernel
def step_all(
    states: Array,
    cards: Array,
    observations: Array,
    masks: Array,
    players: Array,
    rewards: Array,
    terminated: Array,
    truncated: Array,
) -> int:
    """Play, pay, deal again and observe in one pass, so that each state is fetched once.

    Returns -1; or the first row with an illegal card, and then nothing has been played.
    """
    for row in range(len(states)):
        if not is_legal(states[row], cards[row]):
            return row
    for row in range(len(states)):
        g = states[row]
        play_and_pay(g, cards[row], rewards[row])
        truncated[row] = g.status == TRUNCATED
        terminated[row] = g.status != PLAYING and g.status != TRUNCATED
        if g.status != PLAYING:
            start_episode(g, substream(g.seed, FOR_NEXT_EPISODE))
        players[row] = g.player
        write_observation(g, g.player, observations[row])
        write_mask(g, g.player, masks[row])
    return -1


@kernel
def legal_masks(states: Array) -> Array:
    masks = np.empty((len(states), CARDS), np.int8)
    for row in range(len(states)):
        write_mask(states[row], states[row].player, masks[row])
    return masks
