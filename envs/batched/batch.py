"""Thousands of games, stepped by one call."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lingerstone.envs.core.agents import as_cards
from lingerstone.envs.records.record import Record
from lingerstone.helpers.seeds import checked_seed, derive_seed, seed_range

from .arena import SAME_STEP, Arena


class Step(NamedTuple):
    """The position now to play in each of `n` games, and what the last card brought about.

    Attributes:
        observation: int8 `[n, size]`, for the seat to move. See `observation_slices`.
        action_mask: int8 `[n, 52]`: 1 for each legal card.
        player: int64 `[n]`: the seat to move.
        rewards: float32 `[n, players]`: what each seat has earned since the step before.
        terminated: bool `[n]`: the episode came to its end.
        truncated: bool `[n]`: the episode was stopped with no winner.
    """

    observation: np.ndarray
    action_mask: np.ndarray
    player: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray


class Batch:
    """Many games, from `make_batch`. Each step plays one card in every game.

    Attributes:
        rules: The rules, which all the games share.
        num_games: How many there are.
    """

    def __init__(self, arena: Arena, seed: int | None) -> None:
        self.rules, self.num_games = arena.rules, len(arena.rows)
        self._arena, self._seed = arena, checked_seed(seed)
        self._started = False

    @property
    def seeds(self) -> np.ndarray:
        """uint64 `[n]`: the seed with which `env.reset` deals each game's episode."""
        return self._arena.states["seed"].copy()

    def reset(self, seed: int | None = None) -> Step:
        """Deal every game afresh: from the seed at first or if given one, else carrying on."""
        arena, out, seeds = self._arena, self._arena.new_outputs(), None
        if seed is not None or not self._started:
            first = derive_seed(self._seed if seed is None else seed, "batch")
            seeds = seed_range(first, self.num_games)
        arena.deal(arena.rows, seeds, out=out)
        self._started = True
        return Step(*out[:6])

    def step(self, actions: ArrayLike) -> Step:
        """Play one card in every game. If any is illegal, raise `InputError` and play none.

        Args:
            actions: `[n]` card ids.
        """
        arena, out = self._arena, self._arena.new_outputs()
        cards = as_cards(actions, self.num_games)
        if not arena.step(cards, out, SAME_STEP):
            row = int(out.illegal.argmax())
            raise arena.refuse(row, cards.item(row))
        return Step(*out[:6])

    def record(self, index: int) -> Record:
        """The last episode that game `index` finished. Needs `keep_records=True`."""
        return self._arena.record(index, finished=True)
