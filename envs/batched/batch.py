"""Thousands of games, every seat played by the caller, one call a step."""

import sys
from typing import Any, NamedTuple

import numpy as np

from lingerstone.envs.core.layout import observation_size
from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.engine.state import PLAYING, POINT, TRUNCATED
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.records.record import Record
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.seeds import checked_seed, derive_seed, seed_range

from . import kernels as many
from .arena import Arena


class Step(NamedTuple):
    """The position now to play in each game, and what the last card brought about."""

    observation: np.ndarray
    action_mask: np.ndarray
    player: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray


class Batch:
    def __init__(self, rules: Rules, num_games: int, seed: int | None, keep_records: bool) -> None:
        self.rules = rules
        self._arena = Arena(rules, num_games, keep_history=keep_records)
        self.num_games = len(self._arena.rows)
        self._seed = checked_seed(seed)
        self._started = False
        self._observations = _Recycler((self.num_games, observation_size(rules.players)))

    @property
    def seeds(self) -> np.ndarray:
        """The seed of each game in progress: `env.reset(seed=...)` deals the same episode."""
        return self._arena.states["seed"].copy()

    def reset(self, seed: int | None = None) -> Step:
        """Deal every game afresh: from the seed at first or if given one, else carrying on."""
        arena = self._arena
        if seed is not None or not self._started:
            first = derive_seed(self._seed if seed is None else seed, "batch")
            arena.deal(arena.rows, seed_range(first, self.num_games))
        else:
            arena.deal_following(arena.rows)
        self._started = True
        return self._observed(
            np.zeros((self.num_games, self.rules.players)), np.full(self.num_games, PLAYING)
        )

    def step(self, actions: Any) -> Step:
        """Play one card in every game. If any is illegal, raise ValueError and play none."""
        if not self._started:
            raise InputError("call reset() before step()")
        arena, size = self._arena, self.num_games
        cards = arena.checked_cards(actions)
        if arena.keeps_history:
            return self._step_with_history(cards)
        step = Step(
            self._observations.take(),
            np.empty((size, CARDS), np.int8),
            np.empty(size, np.int64),
            np.zeros((size, self.rules.players), np.float32),
            np.empty(size, bool),
            np.empty(size, bool),
        )
        if (illegal := many.step_all(arena.states, cards, *step)) >= 0:
            raise arena.refuse(illegal, int(cards[illegal]))
        return step

    def record(self, index: int) -> Record:
        """The last episode that game `index` finished. Needs `keep_records=True`."""
        return self._arena.record(index, finished=True)

    def _step_with_history(self, cards: np.ndarray) -> Step:
        arena = self._arena
        if len(illegal := many.find_illegal(arena.states, arena.rows, cards)):
            raise arena.refuse(int(illegal[0]), int(cards[illegal[0]]))
        totals = arena.states["totals"][:, : self.rules.players]
        before = totals.copy()
        arena.play(arena.rows, cards)
        rewards, status = (totals - before) / POINT, arena.states["status"].copy()
        arena.deal_following(np.flatnonzero(status != PLAYING))
        return self._observed(rewards, status)

    def _observed(self, rewards: np.ndarray, status: np.ndarray) -> Step:
        players = self._arena.states["player"].astype(np.int64)
        observations, masks = self._arena.observe(self._arena.rows, players)
        truncated = status == TRUNCATED
        terminated = (status != PLAYING) & ~truncated
        return Step(observations, masks, players, rewards.astype(np.float32), terminated, truncated)


class _Recycler:
    """Hands out arrays, reusing one only when nothing else refers to it.

    A large new array comes straight from the kernel, and faulting it in costs more than a step.
    """

    def __init__(self, shape: tuple[int, int]) -> None:
        self._shape = shape
        self._arrays: list[np.ndarray] = []

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy starts empty: an unpickled array may not own its data, and so not count views."""
        return _Recycler, (self._shape,)

    def take(self) -> np.ndarray:
        unused = [np.empty(0)]
        for index in range(len(self._arrays)):
            if sys.getrefcount(self._arrays[index]) == sys.getrefcount(unused[0]):
                return self._arrays[index][:]
        self._arrays = [*self._arrays[-1:], np.empty(self._shape, np.int8)]
        return self._arrays[-1][:]  # a view: whatever is made from it keeps the array referred to
