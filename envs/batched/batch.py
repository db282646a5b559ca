"""Thousands of games, stepped by one call."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lingerstone.envs.core.agents import as_cards
from lingerstone.envs.core.store import GameStore, observations_of
from lingerstone.envs.core.views import Views
from lingerstone.envs.engine.state import PLAYING
from lingerstone.envs.records.record import Record
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.seeds import checked_seed, derive_seed, is_list, seed_range

from .arena import NEVER, SAME_STEP, Arena
from .kernels import BEGIN
from .outputs import Outputs
from .seating import Lineup, Pool, require_a_turn

# From what the user gave: the pools, and the seat that their places count from, or None to draw it.
Seater = Callable[[Any, int], tuple[list[Pool], int | None]]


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
    """`n` games, from `make_batch` or `View.sample_batch`. A step plays one card in every game.

    Attributes:
        rules: The rules, which all the games share.
        num_games: `n`.
    """

    def __init__(
        self, arena: Arena, seed: int | None, autoreset: bool = True, seater: Seater | None = None
    ) -> None:
        self.rules, self.num_games = arena.rules, len(arena.rows)
        self._arena, self._seed, self._seater = arena, checked_seed(seed), seater
        self._autoreset, self._started = SAME_STEP if autoreset else NEVER, arena.ready
        self._ended: Any = False, False, False  # the last step's flags, and who was playing
        self._spare = arena.new_outputs(observe=False)[6:]  # outputs that a batch does not return

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self._spare = self._arena.new_outputs(observe=False)[6:]  # they may arrive read-only

    @property
    def seeds(self) -> np.ndarray:
        """uint64 `[n]`: the seed with which `env.reset` deals each game's episode."""
        return self._arena.states["seed"].copy()

    def reset(
        self, seed: int | Sequence[int] | np.ndarray | None = None, mask: ArrayLike | None = None
    ) -> Step:
        """Deal games afresh, and return the position in every game.

        Args:
            seed: One seed, from which each game's is derived; or the episodes' own seeds, as in
                `seeds`: one for each game, or for each that `mask` chooses. Without any, the first
                reset uses the batch's seed, and later ones carry on.
            mask: bool `[n]`: which games; by default all.
        """
        arena = self._arena
        with arena.lock:
            rows, seeds = arena.chosen_rows(mask), None
            if is_list(seed):
                seeds = arena.seeds_for(rows, seed)
            elif seed is not None or not self._started:
                first = derive_seed(checked_seed(self._seed if seed is None else seed), "batch")
                seeds = seed_range(first, self.num_games)[rows]
            out = arena.reset(rows, seeds)
            self._started, self._ended = True, (False, False, False)
        return Step(*out[:6])

    def step(self, actions: ArrayLike) -> Step:
        """Play one card in every game. If any is illegal, raise `InputError` and play none.

        With autoreset, a finished game is dealt again in the same step. Without it, the game
        ignores its action, earns nothing more, and keeps its flag until it is reset.

        Args:
            actions: `[n]` card ids, as an array, tensor or list.
        """
        arena, cards = self._arena, as_cards(actions, self.num_games)
        with arena.lock:
            step = Step._make(arena.new_outputs.for_a_step())
            out = Outputs._make(step + self._spare)
            playing = self._autoreset.at_once or arena.states["status"] == PLAYING
            if not arena.step(cards, out, self._autoreset):
                row, out.illegal[:] = int(out.illegal.argmax()), False
                raise arena.refuse(row, cards.item(row))
            self._ended = step.terminated, step.truncated, playing
        return step

    def current(self) -> Step:
        """The position in every game, with no rewards. This is how a sampled batch begins."""
        with self._arena.lock:
            self._arena.require_start()
            return Step(*self._arena.reset(self._arena.rows[:0])[:6])

    def views(self) -> Views:
        """What the seat to move in each game knows, history included.

        A plain batch keeps history only once this has been called, so call it before the first
        step, or make the batch with `keep_records=True`.
        """
        arena = self._arena
        with arena.lock:
            arena.require_start()
            arena.store.keep_history()
            if not arena.store.spans["whole"].all():
                raise InputError(
                    "these games began without history; call views() before the first step, "
                    "or make the batch with keep_records=True"
                )
            seats = arena.states["player"]  # but a finished game may have stopped at an opponent
            seats = np.where(arena.states["status"] == PLAYING, seats, arena.seatings["seat"])
            return Views.in_rows(arena.store, arena.rows, seats)

    def state(self) -> np.ndarray:
        """int8 `[n, size + 52 * (players + 1)]`, with nothing hidden, for a centralised critic.

        Each row is seat 0's observation, every hand, and each card's place in the stock.
        """
        return self._arena.state()

    def final_observations(self) -> tuple[np.ndarray, np.ndarray]:
        """How the `k` games that the last step ended stood at their ends.

        Returns:
            Their rows, int64 `[k]`; and every seat's observation, int8 `[k, players, size]`.
        """
        with self._arena.lock:
            terminated, truncated, playing = self._ended
            rows, players = np.flatnonzero((terminated | truncated) & playing), self.rules.players
            pairs = np.repeat(rows, players), np.tile(np.arange(players), len(rows))
            observations, _ = observations_of(self.rules, self._arena.finals, *pairs)
        return rows, observations.reshape(len(rows), players, observations.shape[1])

    def set_opponents(self, opponents: Any) -> None:
        """Change the opponents, as `make_batch` takes them, from each game's next episode on."""
        if not self._seater:
            raise InputError("a sampled batch has no opponents")
        pools, seat = self._seater(opponents, self.rules.players)
        if pools:
            require_a_turn(self.rules, None)
        with self._arena.lock:
            self._arena.draw_seats_from(pools or [[Lineup({})]], seat)
            if pools:
                self._arena.store.keep_history()

    def opponent_names(self, finished: bool = False) -> list[str]:
        """Who was drawn in each game, such as `basic` or `basic+counter`, going left.

        Args:
            finished: For the last episode that each game finished, instead.
        """
        return self._arena.opponent_names(finished)

    def record(self, index: int) -> Record:
        """The last episode that game `index` finished. Needs `keep_records=True`."""
        return self._arena.record(index, finished=True)

    def copy(self) -> "Batch":
        """An independent batch that continues identically. The two share their opponents."""
        return self._arena.copy_of(self)

    __copy__ = copy

    def __repr__(self) -> str:
        return f"<Batch of {self.num_games:,} games: {self.rules}>"


def batch_of(store: GameStore, seed: int) -> Batch:
    """From games already under way."""
    arena = Arena(store)
    arena.carry_out(np.full(len(arena.rows), BEGIN), arena.rows, arena.new_outputs(observe=False))
    return Batch(arena, seed, autoreset=False)
