"""Playing cards out in sampled games, with any agents in the seats, and with a critic to finish.

With a critic, a playout's value is a lambda-return. At each of the searcher's later choices, the
critic's value takes a share of the weight that is left. The rest goes to the end of the deal, or to
the critic's value at the *horizon*, which is the last of those choices that the playout reaches.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lingerstone.agents.neural.advice import AdviceRecord, advice_at
from lingerstone.envs.engine import log
from lingerstone.envs.engine.bits import Card, count, lowest, without_lowest
from lingerstone.envs.engine.jit import inline, kernel
from lingerstone.envs.engine.state import PLAYING, Array, State
from lingerstone.envs.engine.streams import uniform
from lingerstone.envs.games.rolling_stone.kernel import stop_at_limit

from .playouts import value_to
from .table import Arrays, SampledGames, consult, must_consult, must_wait, play_in

Playout: TypeAlias = Any  # one PLAYOUT record

PLAYOUT = np.dtype(
    [
        ("first_card", "i8"),
        ("choices", "i8"),  # how many the searcher has made since
        ("value", "f8"),  # as far as it has been added up
        ("weight_left", "f8"),
    ]
)


class Ending(NamedTuple):
    """How a playout goes on and ends, and how it uses the values in the searcher's advice."""

    most_plays: int  # one that is not over by then counts as a deal that reached the limit
    noise: float = 0.0  # the share of their cards that the rivals play at random
    horizon: int = 0  # counted in the searcher's choices after the first card; 0 to use no values
    share: float = 0.0  # of the weight that is left, taken by the value at each choice before that
    scale: float = 1.0  # these two bring a value into the units of `playouts.value_to`
    offset: float = 0.0
    floor: float = 0.0  # and it is then kept between these two
    cap: float = 1.0


def play_out(
    games: SampledGames, worlds: Array, cards: Array, ending: Ending, random: np.random.Generator
) -> Array:
    """Play each of `cards` out in each of `worlds`, which are rows of `games`.

    Returns float64 [card, world]: the values to the seat that is to move.
    """
    may_reshuffle = bool(games.store.states["reshuffle"][0])
    room = (ending.most_plays + 1) * (log.MOST_AT_ONCE if may_reshuffle else 1) + log.MOST_AT_ONCE
    copies = games.copies(np.tile(worlds, len(cards)), room)
    states = copies.store.states
    # All the cards meet the same random numbers in a world, so luck mostly cancels between them.
    states["player_stream"][:, 0] = np.tile(random.integers(2**63, size=len(worlds)), len(cards))

    playouts = np.zeros(len(states), PLAYOUT)
    playouts["first_card"] = np.repeat(cards, len(worlds))
    playouts["weight_left"] = 1
    start = states.take([0])  # a copy, which stays as it is while the playouts go on
    copies.run(play_on, np.arange(len(states)), start, playouts, ending)
    return playouts["value"].reshape(len(cards), len(worlds))


@kernel
def play_on(games: Arrays, rows: Array, starts: Array, playouts: Array, ending: Ending) -> int:
    """For `SampledGames.run`: take each row's playout as far as it goes, from `starts[0]`."""
    start = starts[0]
    waiting = 0
    for index in range(len(rows)):
        row = rows[index]
        state = games.states[row]
        playout = playouts[row]
        if state.plays == start.plays:
            play_in(games, row, playout.first_card, False)

        while playout.weight_left > 0:
            if state.status != PLAYING or state.plays - start.plays >= ending.most_plays:
                if state.status == PLAYING and state.max_plays:
                    stop_at_limit(state)
                add_value(playout, value_to(state, start, start.player), 1.0)
            elif not must_consult(games, state):
                play_in(games, row, lowest(state.legal), False)
            elif must_wait(games, row):
                rows[waiting] = row
                waiting += 1
                break
            else:
                advice = advice_at(consult(games, row), 0)
                is_own = state.player == start.player
                if ending.horizon and is_own and not np.isnan(advice.value):
                    add_critics_value(playout, advice.value, ending)
                card = drawn_card(state, advice, 0.0 if is_own else ending.noise)
                play_in(games, row, card, False)
    return waiting


@inline
def add_value(playout: Playout, value: float, share: float) -> None:
    """Give a value this share of the weight that is left. A share of 1 ends the playout."""
    playout.value += share * playout.weight_left * value
    playout.weight_left *= 1 - share


@inline
def add_critics_value(playout: Playout, value: float, ending: Ending) -> None:
    playout.choices += 1
    value = min(max(value * ending.scale + ending.offset, ending.floor), ending.cap)
    add_value(playout, value, 1.0 if playout.choices == ending.horizon else ending.share)


@inline
def drawn_card(state: State, advice: AdviceRecord, noise: float) -> Card:
    """A legal card, drawn by its chance. The last one takes any chance that rounding leaves."""
    point = uniform(state.player_stream)
    cards = state.legal
    while without_lowest(cards):
        point -= (1 - noise) * advice.chances[lowest(cards)] + noise / count(state.legal)
        if point < 0:
            break
        cards = without_lowest(cards)
    return lowest(cards)
