"""Thousands of games, stepped by one call."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from lingerstone.envs.core.bots import Bot
from lingerstone.envs.core.labels import as_masks, going_left, options_in
from lingerstone.envs.core.store import GameStore, observations_of
from lingerstone.envs.core.users_bots import as_cards
from lingerstone.envs.core.view import sample_makers
from lingerstone.envs.core.views import Views, checked_history
from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.engine.state import PLAYING
from lingerstone.envs.records.record import Record
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.seeds import checked_seed, is_list, seeds_of_games

from .arena import NEVER, SAME_STEP, Arena
from .kernels import BEGIN
from .labels import SELF, Labels, labels_of_seats, number_styles
from .outputs import Outputs
from .seating import Lineup, Pool, require_a_turn

# Reads the opponents that a user gives for so many players; see `opponents.seat_opponents`.
Seater = Callable[[Any, int], tuple[list[Pool], int | None]]

# What a step keeps for `_ended`. Its flags are copied, since the caller may write into them, and
# bytes are the cheapest copy.
_NO_FLAGS: tuple[bytes, bytes, np.ndarray | None] = b"", b"", None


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
        self.rules = arena.rules
        self.num_games = len(arena.rows)
        self._arena = arena
        self._seed = checked_seed(seed)
        self._seater = seater
        self._autoreset = SAME_STEP if autoreset else NEVER
        self._started = arena.ready
        self._last_flags = _NO_FLAGS
        self._rival_labels = {"self": SELF}
        self._make_spare_outputs()

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self._make_spare_outputs()  # unpickled ones may be read-only

    def _make_spare_outputs(self) -> None:
        """The kernel fills two arrays that a batch does not return, so every step shares them."""
        out = self._arena.new_outputs(observe=False)
        self._spare = out.earned, out.illegal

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
            rows = arena.chosen_rows(mask)
            seeds = None
            if is_list(seed):
                seeds = arena.seeds_for(rows, seed)
            elif seed is not None or not self._started:
                seeds = seeds_of_games(self._seed if seed is None else seed, self.num_games)[rows]
            out = arena.reset(rows, seeds)
            self._started = True
            self._last_flags = _NO_FLAGS
        return _as_step(out)

    def step(self, actions: ArrayLike) -> Step:
        """Play one card in every game. If any is illegal, raise `InputError` and play none.

        With autoreset, a finished game is dealt again in the same step. Without it, the game
        ignores its action, earns nothing more, and keeps its flag until it is reset.

        Args:
            actions: `[n]` card ids, as an array, tensor or list.
        """
        arena = self._arena
        cards = as_cards(actions, self.num_games)
        with arena.lock:
            arrays = arena.new_outputs.for_a_step()
            # These are `_make` less its test of the length, which would cost 1% of a step each.
            step = tuple.__new__(Step, arrays)
            out = tuple.__new__(Outputs, arrays + self._spare)
            were_playing = None if self._autoreset.at_once else arena.states["status"] == PLAYING
            if not arena.step(cards, out, self._autoreset):
                row = int(out.illegal.argmax())
                out.illegal[:] = False
                raise arena.refuse(row, cards.item(row))
            self._last_flags = step.terminated.tobytes(), step.truncated.tobytes(), were_playing
        return step

    def current(self) -> Step:
        """The position in every game, with no rewards. This is how a sampled batch begins."""
        with self._arena.lock:
            self._arena.require_start()
            return _as_step(self._arena.reset(rows=self._arena.rows[:0]))

    def views(self) -> Views:
        """What the seat to move in each game knows, history included.

        A plain batch keeps history only once this has been called, so call it before the first
        step, or make the batch with `keep_records=True`.
        """
        arena = self._arena
        with arena.lock:
            arena.require_start()
            self._require_history("views()")
            seats = self._seats()
            return Views.in_rows(arena.store, arena.rows, seats, skips_forced=arena.skip_forced)

    def labels(self, history: int = 0) -> Labels:
        """What is hidden from each seat of `views()`, for a loss to predict.

        Args:
            history: How many of the last plays to give the options of. Unless it is 0, the batch
                must keep history, as for `views`.
        """
        arena = self._arena
        history = checked_history(self.num_games, history, CARDS)
        with arena.lock:
            arena.require_start()
            if history:
                self._require_history(f"labels(history={history})")
            table = going_left(self._seats(), self.rules.players)
            rows = arena.rows[:, None]
            seats = table[:, 1:]
            agents = arena.seatings["agents"][rows, seats]
            seeds = np.broadcast_to(arena.states["seed"][rows], seats.shape)
            return Labels(
                hands=as_masks(arena.states["hands"][rows, table]).view(np.int8),
                rivals=labels_of_seats(arena.roster, self._labels_of, agents, seeds, seats),
                options=as_masks(options_in(arena.store, arena.rows, history)),
            )

    @property
    def rival_names(self) -> tuple[str, ...]:
        """What the numbers in `labels().rivals` stand for: `self`, and then each opponent's name.

        A population has a name for each of its styles, and `strangers` one for each family.
        `set_opponents` only ever adds to them.
        """
        return tuple(self._rival_labels)

    def _labels_of(self, bot: Bot) -> np.ndarray:
        return number_styles(bot, bot.name, self._rival_labels)

    def _require_history(self, call: str) -> None:
        self._arena.store.keep_history()
        if not self._arena.store.spans["whole"].all():
            raise InputError(
                f"these games began without history; call {call} before the first step, "
                "or make the batch with keep_records=True"
            )

    def _seats(self) -> np.ndarray:
        """The seat to move in each game, or the caller's last if the game is over.

        A finished game may have stopped at an opponent, whose cards are not the caller's.
        """
        states = self._arena.states
        return np.where(states["status"] == PLAYING, states["player"], self._arena.seatings["seat"])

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
        players = self.rules.players
        with self._arena.lock:
            rows = np.flatnonzero(_ended(*self._last_flags))
            each_row = np.repeat(rows, players)
            each_seat = np.tile(np.arange(players), len(rows))
            observations, _ = observations_of(self.rules, self._arena.finals, each_row, each_seat)
        return rows, observations.reshape(len(rows), players, observations.shape[1])

    def set_opponents(self, opponents: Any) -> None:
        """Change the opponents, as `make_batch` takes them, from each game's next episode on."""
        if not self._seater:
            raise InputError("a sampled batch has no opponents")
        pools, seat = self._seater(opponents, self.rules.players)
        if pools:
            require_a_turn(self.rules, None)
        with self._arena.lock:
            nobody = [Lineup({})]  # a pool that leaves every seat to the caller
            self._arena.draw_seats_from(pools or [nobody], seat)
            if pools:
                self._arena.store.keep_history()
            for member in self._arena.roster.members.values():
                self._labels_of(member.bot)  # so that `rival_names` has them before they are met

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


def _ended(terminated: bytes, truncated: bytes, were_playing: np.ndarray | None) -> np.ndarray:
    """bool `[n]`: the games that a step ended. Without autoreset, older ones stay flagged."""
    ended = np.frombuffer(terminated, bool) | np.frombuffer(truncated, bool)
    return ended if were_playing is None else ended & were_playing


def _as_step(out: Outputs) -> Step:
    return Step._make(out[: len(Step._fields)])


def batch_of(store: GameStore, seed: int) -> Batch:
    """A batch, without autoreset, of games that are already under way."""
    arena = Arena(store)
    arena.carry_out(np.full(len(arena.rows), BEGIN), arena.rows, arena.new_outputs(observe=False))
    return Batch(arena, seed, autoreset=False)


sample_makers.batch = batch_of
