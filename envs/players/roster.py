"""The agents of an arena by number, and how its kernel is to treat each of them."""

import hashlib
from typing import Any

import numpy as np

from lingerstone.envs.batched.kernels import (
    CALLER,
    FUNCTION,
    PARAMETERS,
    POLICY_COLUMNS,
    SKIPS_FORCED,
    policies_for,
)
from lingerstone.envs.core.store import GameStore
from lingerstone.helpers.errors import whole_number
from lingerstone.helpers.seeds import derive_seed

from .abilities import is_many
from .asking import BotInManyGames
from .bots import Bot
from .in_copies import seated

MAX_AGENTS = 30_000
_BLANK_ROW = np.zeros((1, POLICY_COLUMNS), np.int64)


class Roster:
    """Numbers the agents of an arena from 1, which is how its kernel knows them.

    Attributes:
        members: Each agent by its number, with its memories of this arena's games.
        policies: int64 `[agents + 1, POLICY_COLUMNS]`: what the kernel needs to know of each.
        in_python: The numbers of the agents that the kernel cannot ask by itself.
    """

    policies: np.ndarray

    def __init__(self, store: GameStore, caller_skips_forced: bool) -> None:
        self._store = store
        self._caller_skips_forced = caller_skips_forced
        self.members: dict[int, BotInManyGames] = {}
        self._retired: set[int] = set()
        self._tabulate()

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self._tabulate()  # the addresses of compiled code differ from one process to the next

    def enrol(self, bot: Bot) -> int:
        """The number by which seats are given to this bot. An agent that has one keeps it."""
        number = self._numbers.get(id(bot.agent))
        if number is None:
            return self.add(BotInManyGames(bot))
        if number in self._retired:
            self._retired.remove(number)
            self._tell_kernel_of(number)
        return number

    def add(self, member: BotInManyGames) -> int:
        """Give the lowest free number to a member that is to be asked apart from all the others."""
        member.bot.check_fit(self._store.rules)
        member.bot = seated(member.bot, self._store.rules)
        number = self._free.pop() if self._free else len(self.members) + 1
        self.members[whole_number("the number of agents", number, 1, MAX_AGENTS)] = member
        self._numbers.setdefault(id(member.bot.agent), number)
        if number == len(self.policies):
            self.policies = np.concatenate([self.policies, _BLANK_ROW])
        self._tell_kernel_of(number)
        return number

    def replace(self, number: int, bot: Bot) -> None:
        """Let another bot take over this number's seats, and its memories, at once."""
        self.members[number].bot = seated(bot, self._store.rules)
        self._tabulate()

    def keep_only(self, playing: set[int], remembered: set[int]) -> None:
        """Forget all other agents. Those that are only remembered still have names to give."""
        self._retired = remembered - playing
        kept = playing | remembered
        self.members = {number: one for number, one in self.members.items() if number in kept}
        self._tabulate()

    def reseed(self, episode_seeds: np.ndarray) -> None:
        """At a seeded reset, an agent that we made with a seed is made again with a new one."""
        if not self.in_python:
            return
        games = hashlib.sha256(episode_seeds.tobytes()).hexdigest()
        for index, member in enumerate(self.members.values()):
            member.bot = member.bot.reseeded(derive_seed(index, "opponent", games))
        self._index()

    def shared_by_copies(self) -> dict[int, Bot]:
        """A memo for `deepcopy`, by which a copy has the same bots but memories of its own."""
        return {id(member.bot): member.bot for member in self.members.values()}

    def seat_names(self, tables: np.ndarray, seeds: np.ndarray) -> list[list[str]]:
        """A name for each seat of some episodes.

        Args:
            tables: `[n, players]`: the number of the agent in each seat.
            seeds: uint64 `[n]`: the episodes', by which some agents draw whom they play as.
        """
        names = np.empty(tables.shape, object)
        names[:] = [f"player_{seat}" for seat in range(tables.shape[1])]
        for number in set(tables.ravel().tolist()) - {CALLER}:
            rows, seats = np.nonzero(tables == number)
            bot = self.members[number].bot
            names[rows, seats] = (
                bot.occupant_names(seeds[rows], seats) if is_many(bot) else bot.name
            )
        return names.tolist()

    def table_names(self, tables: np.ndarray, seeds: np.ndarray) -> list[str]:
        """A name for the opponents in each of those episodes, such as `basic+counter+random`."""
        seat_names = self.seat_names(tables, seeds)
        return list(map(_table_name, tables.tolist(), seat_names))

    def _index(self) -> None:
        """Note each agent's number, by its `id`, and the unused numbers, with the lowest last."""
        self._numbers: dict[int, int] = {}
        for number, member in self.members.items():
            self._numbers.setdefault(id(member.bot.agent), number)
        highest = max(self.members, default=0)
        self._free = [number for number in range(highest, 0, -1) if number not in self.members]

    def _tabulate(self) -> None:
        self._index()
        self.policies = policies_for(max(self.members, default=0), self._caller_skips_forced)
        self.in_python: list[int] = []
        for number in self.members:
            if number not in self._retired:
                self._tell_kernel_of(number)

    def _tell_kernel_of(self, number: int) -> None:
        bot = self.members[number].bot
        if bot.needs_history:
            self._store.keep_history()
        row = self.policies[number]
        row[SKIPS_FORCED] = not bot.asked_when_forced
        if policy := bot.compiled_policy(self._store.rules):
            row[FUNCTION], row[PARAMETERS] = policy
        else:
            self.in_python.append(number)


def _table_name(numbers: list[int], names: list[str]) -> str:
    """The opponents going left from the caller's first seat; just one if it has all their seats."""
    first = numbers.index(CALLER)
    seats = list(zip(numbers, names, strict=True))
    opponents = [seat for seat in seats[first:] + seats[:first] if seat[0] != CALLER]
    if len(set(opponents)) == 1:
        opponents = opponents[:1]
    return "+".join(name for _, name in opponents)
