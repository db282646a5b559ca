"""The scripted players by name, compiled so that the arena's kernel can call them.

To add one, write a function like these and list it in SCRIPTED. It is handed the true state, so it
must take care to read only what the seat to move may know.
"""

from lingerstone.envs.engine.beliefs import ODDS_ROWS
from lingerstone.envs.engine.bits import SUITS, Card, top_ranked
from lingerstone.envs.engine.intrinsics import stack_floats
from lingerstone.envs.engine.policies import CompiledPolicy
from lingerstone.envs.engine.state import State
from lingerstone.envs.engine.streams import random_member

from .basic import basic_card
from .counter import counter_card


@CompiledPolicy
def random(state: State, _parameters: int) -> Card:
    return random_member(state.player_stream, state.legal)


@CompiledPolicy
def greedy(state: State, _parameters: int) -> Card:
    return top_ranked(state.legal)


@CompiledPolicy
def basic(state: State, _parameters: int) -> Card:
    return basic_card(state, state.player_stream)


@CompiledPolicy
def counter(state: State, _parameters: int) -> Card:
    odds = stack_floats(ODDS_ROWS, SUITS)
    return counter_card(state, odds)


SCRIPTED = {"random": random, "greedy": greedy, "basic": basic, "counter": counter}
# The default opponents of an evaluation. A new scripted agent must not change anybody's figures.
BASELINES = ("random", "greedy", "basic", "counter")
