"""Sampling worlds, and weighting each by how likely it makes the cards that the rivals played.

This is importance sampling. The *candidates* are uniform over the deals that fit the view. Each is
replayed from its start, and at the rivals' latest turns the players that stand for them are asked.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from lingerstone.agents.neural.advice import advice_at
from lingerstone.envs.core.store import GameStore
from lingerstone.envs.engine.bits import Seat, count
from lingerstone.envs.engine.jit import kernel
from lingerstone.envs.engine.state import Array
from lingerstone.envs.objects import View

from .table import Arrays, Player, SampledGames, consult, must_consult, must_wait, play_in

LEAST_NOISE = 0.1  # any rival is allowed to have played this share of its cards at random
HOPELESS = 0.003  # a candidate is given up once it weighs this much, as a share of the heaviest


class Candidates(NamedTuple):
    """Games that stand at the end of what was seen, unless their weight is 0."""

    games: SampledGames
    weights: Array  # float64 [candidate]; they add up to 1


class Replay(NamedTuple):
    """The kernel's task, and how far it has got."""

    cards: Array  # int64 [play]
    searcher: Seat
    first_weighed: int  # an index into `cards`
    noise: float
    played: Array  # int64 [candidate]: how many of the cards have been played
    weights: Array  # float64 [candidate]


def weigh_candidates(
    starts: GameStore,
    cards: Array,
    searcher: Seat,
    players: Sequence[Player],
    plays_weighed: int,
    noise: float = 0.0,
) -> Candidates:
    """Play the cards in each candidate, and weight it.

    Args:
        starts: The candidates, as `View.sample_starts` gives them. They are changed.
        cards: Those that have been played since.
        searcher: The seat whose view they fit.
        players: Who stands for each seat. Those with memory are shown all their turns.
        plays_weighed: How many of the last plays count.
        noise: The share of their cards that the rivals are supposed to play at random.
    """
    size = len(starts.states)
    games = SampledGames(starts, players)
    first_weighed = len(cards) - plays_weighed
    noise = max(noise, LEAST_NOISE)
    replay = Replay(cards, searcher, first_weighed, noise, np.zeros(size, np.int64), np.ones(size))
    games.run(replay_and_weigh, np.arange(size), replay)
    return Candidates(games, replay.weights / replay.weights.sum())


def count_worlds(view: View) -> float:
    """At most how many ways there are to place the unseen cards. Any stock makes it infinite."""
    if view.rules.facts.draws_from_stock:
        return math.inf
    [state] = view.stored().states
    hidden = state["hand_sizes"] - np.bitwise_count(state["known"])
    hidden[view.seat] = 0
    return math.factorial(hidden.sum()) / math.prod(map(math.factorial, hidden.tolist()))


def resample(weights: Array, size: int, random: np.random.Generator) -> Array:
    """Draw indices in proportion to `weights`, at evenly spaced points of their CDF; shuffled."""
    cumulative = np.cumsum(weights)
    points = (np.arange(size) + 1 - random.random()) / size * cumulative[-1]
    return random.permutation(np.searchsorted(cumulative, points))


@kernel
def replay_and_weigh(games: Arrays, rows: Array, replay: Replay) -> int:
    """For `SampledGames.run`: play the cards in each of these rows, and multiply up its weight."""
    cards, searcher, first_weighed, noise, played, weights = replay
    waiting = 0
    heaviest = 0.0  # of the candidates that have reached the end
    for index in range(len(rows)):
        row = rows[index]
        state = games.states[row]
        while played[row] < len(cards):
            card = cards[played[row]]
            is_weighed = played[row] >= first_weighed and state.player != searcher
            if (is_weighed or games.seats[state.player].has_memory) and must_consult(games, state):
                if must_wait(games, row):
                    rows[waiting] = row
                    waiting += 1
                    break
                if is_weighed:
                    chance = advice_at(consult(games, row), 0).chances[card]
                    weights[row] *= (1 - noise) * chance + noise / count(state.legal)
                if weights[row] < HOPELESS * heaviest:
                    weights[row] = 0
                    break
            played[row] += 1
            play_in(games, row, card, True)
        if played[row] == len(cards):
            heaviest = max(heaviest, weights[row])
    return waiting
