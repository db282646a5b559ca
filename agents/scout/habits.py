"""Scout's model of a rival, and the chance that it gives to each of the rival's cards.

A rival has one *habit* for leading and one for following. A habit scores each legal card as

    score = sum over contexts c and features f of:  context[c] * weights[c, f] * feature[f]

With probability `noise` the rival plays at random, and otherwise by the softmax of those scores.

The rivals may all be alike, and then each one's plays tell of the others'. So a `TableModel` has
habits that were fitted to all of them together, beside each one's own, and it mixes the two.
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from lingerstone.agents.neural.advice import advice_at
from lingerstone.envs.engine.bits import CARDS, count, lowest, without_lowest
from lingerstone.envs.engine.intrinsics import record_reader, stack_floats
from lingerstone.envs.engine.jit import inline, kernel, outline
from lingerstone.envs.engine.policies import CompiledPolicy
from lingerstone.envs.engine.state import Array, State
from lingerstone.envs.engine.vectors import add_scaled, dot

from .features import CONTEXTS, SITUATIONS, WIDTH, WIDTHS, situation_of, write_decision

Habit: TypeAlias = Any  # one HABIT record

HABIT = np.dtype(
    [
        ("weights", "f4", (CONTEXTS, WIDTH)),
        ("noise", "f4"),
        ("share", "f4"),  # of the mixture that it is a part of
    ]
)
TOGETHER = 0  # the row of the habits that all the rivals share; seat `s` has row `1 + s`
SITUATION_COUNT = len(SITUATIONS)

habit_at = record_reader(HABIT)


class TableModel(NamedTuple):
    """How all the rivals are thought to play.

    Attributes:
        habits: HABIT [1 + players, situation]. The row of the watcher's own seat is not used.
    """

    habits: Array

    @property
    def chance_alike(self) -> float:
        """The probability that the rivals all play in one way."""
        return float(self.habits["share"][TOGETHER, 0])


@outline
def write_softmax(
    weights: Array, contexts: Array, features: Array, options: int, width: int, out: Array
) -> None:
    """Fill `out[:options]` with the chance of each row of `features`, before any noise."""
    here = stack_floats(1, WIDTH)[0]  # the weights in this context
    for column in range(WIDTH):
        here[column] = 0
    for context in range(CONTEXTS):
        if contexts[context] != 0:
            add_scaled(here, contexts[context], weights[context], width)

    best = np.float32(-np.inf)
    for option in range(options):
        out[option] = dot(here, features[option], width)
        best = max(best, out[option])
    total = np.float32(0)
    for option in range(options):
        out[option] = np.exp(out[option] - best)
        total += out[option]
    for option in range(options):
        out[option] /= total


@outline
def write_chances(state: State, habits: int, chances: Array) -> None:
    """Fill in `chances` [CARDS] for the legal cards, by the `TableModel.habits` at this address."""
    contexts = stack_floats(1, CONTEXTS)[0]
    features = stack_floats(CARDS, WIDTH)
    softmax = stack_floats(1, CARDS)[0]
    write_decision(state, contexts, features)
    situation = situation_of(state)
    options = count(state.legal)
    for card in range(CARDS):
        chances[card] = 0
    for row in (TOGETHER, 1 + np.int64(state.player)):
        habit = habit_at(habits, row * SITUATION_COUNT + situation)
        if habit.share > 0:
            write_softmax(habit.weights, contexts, features, options, WIDTHS[situation], softmax)
            add_share(habit, state, softmax, chances)


@inline
def add_share(habit: Habit, state: State, softmax: Array, chances: Array) -> None:
    options = count(state.legal)
    cards = state.legal
    for option in range(options):
        chance = (1 - habit.noise) * softmax[option] + habit.noise / options
        chances[lowest(cards)] += habit.share * chance
        cards = without_lowest(cards)


@CompiledPolicy
def model_advice(state: State, address: int) -> int:
    """The model as an adviser: see `neural/advice.py`."""
    advice = advice_at(address, 0)
    write_chances(state, advice.model, advice.chances)
    advice.value = np.nan
    return 0


@kernel
def write_all_chances(states: Array, habits: Array, chances: Array) -> None:
    """`write_chances` for each state, into that row of `chances`."""
    for row in range(len(states)):
        write_chances(states[row], np.int64(habits.ctypes.data), chances[row])
