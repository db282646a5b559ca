"""Letting a network that was trained on single deals play each deal of a series as if alone.

In training it only ever saw zeros for the match's totals and for the deals left, and no history
from an earlier deal. Shown anything else it would play worse, by chance, and its curve would seem
to rise or fall. Our own network ignores those inputs by itself, so this is for a user's class.
"""

import dataclasses

import numpy as np

from lingerstone.agents.neural.trained import TrainedTorchAgent
from lingerstone.envs.core.bots import Bot, Turns
from lingerstone.envs.core.memory import Memory
from lingerstone.envs.core.seen import hide_the_match
from lingerstone.envs.core.view import View
from lingerstone.envs.core.views import Views
from lingerstone.envs.engine.bits import Card
from lingerstone.envs.engine.state import STATE


def knows_only_single_deals(bot: Bot) -> bool:
    """Whether this is a user's network whose file says that it was trained on single deals."""
    return isinstance(bot, TrainedTorchAgent) and not bot.rules.is_match


class AsIfAlone(Bot):
    """Hides the match from a bot in an arena. It must also be made to forget at every deal."""

    def __init__(self, bot: Bot) -> None:
        self._bot = bot
        self.name = bot.name
        self.largest_batch = bot.largest_batch
        self.asked_when_forced = bot.asked_when_forced
        self.has_memory = bot.has_memory

    def first_memory(self, seeds: np.ndarray) -> Memory:
        return self._bot.first_memory(seeds)

    def choose(self, turns: Turns, memory: Memory) -> tuple[np.ndarray, Memory]:
        seats = turns.views.seat
        seen = turns.store.censor(turns.rows, seats).this_deal_only()
        states = np.frombuffer(seen.states, STATE).copy()
        hide_the_match(states)
        seen = seen._replace(states=bytearray(states))
        views = Views(turns.store.rules, seats, seen, skips_forced=not self.asked_when_forced)
        return self._bot.choose(dataclasses.replace(turns, views=views), memory)

    def choose_one(self, view: View, memory: Memory) -> tuple[Card, Memory]:
        raise NotImplementedError("only an arena asks this bot")
