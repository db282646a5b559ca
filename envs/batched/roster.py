"""The agents of an arena by number, and how its kernel is to treat each."""

import copy
import hashlib
from typing import Any

import numpy as np

from lingerstone.envs.core.agents import (
    AnyAgent,
    as_engine_agent,
    check_fit,
    name_of,
    table_name,
    takes_batches,
    thinks_alone,
)
from lingerstone.envs.core.store import GameStore
from lingerstone.helpers.errors import whole_number
from lingerstone.helpers.seeds import derive_seed

from .kernels import CALLER

MAX_AGENTS = 30_000


class Roster:
    """An agent with only `act` may keep one random stream for all its games, and then the order
    of the calls decides its play. So with one present the arena plays `in_rounds`: every agent
    makes one move a round, in the order of the rows, and new episodes wait for the last round.
    """

    def __init__(self, store: GameStore, skip_forced: bool) -> None:
        self.agents: dict[int, AnyAgent] = {}
        self._store, self._skip_forced, self._retired = store, skip_forced, set[int]()
        self._tabulate()

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self._tabulate()  # addresses do not travel

    def enrol(self, agent: AnyAgent) -> int:
        """The number by which seats are given to this agent."""
        for number, known in self.agents.items():
            if known is agent:
                return number
        check_fit(agent, self._store.rules)
        number = next(free for free in range(1, len(self.agents) + 2) if free not in self.agents)
        self.agents[whole_number("the number of agents", number, 1, MAX_AGENTS)] = agent
        self._tabulate()
        return number

    def replace(self, number: int, agent: AnyAgent) -> None:
        self.agents[number] = agent
        self._tabulate()

    def keep_only(self, playing: set[int], remembered: set[int]) -> None:
        """Those that are only remembered still have names to give, but play no part."""
        self._retired = remembered - playing
        self.agents = {n: agent for n, agent in self.agents.items() if n in playing | remembered}
        self._tabulate()

    def reseed(self, seeds: np.ndarray) -> None:
        """Agents that we made for the user, with a seed, are made again from the games' seeds."""
        for index, agent in enumerate(self.agents.values()):
            if hasattr(agent, "make_again_with_seed"):
                games = hashlib.sha256(seeds.tobytes()).hexdigest()
                agent.make_again_with_seed(derive_seed(index, "opponent", games))

    def shared_by_copies(self) -> dict[int, AnyAgent]:
        """As a memo for `deepcopy`. One that a reset makes again must not change for both."""
        remade = "make_again_with_seed"
        return {
            id(one): copy.copy(one) if hasattr(one, remade) else one for one in self.agents.values()
        }

    def seat_names(self, table: list[int]) -> list[str]:
        return [name_of(self.agents[n]) if n else f"player_{seat}" for seat, n in enumerate(table)]

    def table_name(self, table: list[int]) -> str:
        first = table.index(CALLER)
        return table_name([self.agents[n] for n in table[first:] + table[:first] if n != CALLER])

    def _tabulate(self) -> None:
        playing = {n: agent for n, agent in self.agents.items() if n not in self._retired}
        self.in_rounds = any(map(_minds_the_order, playing.values()))
        self.policies = np.zeros((max(self.agents, default=0) + 1, 3), np.int64)
        self.policies[CALLER] = 0, 0, self._skip_forced
        self.in_python = []
        for number, agent in playing.items():
            ours = as_engine_agent(agent)
            if not ours or ours.needs_history:
                self._store.keep_history()
            compiled = ours.policy(self._store.rules) if ours and not self.in_rounds else (0, 0)
            skips_forced = not self.in_rounds or (takes_batches(agent) and not ours)
            self.policies[number] = *compiled, skips_forced
            self.in_python += [number] * (not compiled[0])


def _minds_the_order(agent: AnyAgent) -> bool:
    return not (as_engine_agent(agent) or thinks_alone(agent) or takes_batches(agent))
