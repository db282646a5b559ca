"""Thousands of games, stepped by one call."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from lingerstone.envs.core.cards import as_cards
from lingerstone.envs.core.labels import as_masks, going_left, options_in
from lingerstone.envs.core.store import observations_of
from lingerstone.envs.core.views import checked_history
from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.engine.state import PLAYING
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.seeds import checked_seed, is_list, seeds_of_games

from .outputs import Outputs
from .stepper import NEVER, SAME_STEP, Stepper

SELF = 0  # the label of the caller's own seats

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


class Labels(NamedTuple):
    """What the seat to move in each of `n` games cannot see. It is for a loss, never for a policy.

    Attributes:
        hands: int8 `[n, players, 52]`: every hand, going left from the seat's own.
        rivals: int64 `[n, players - 1]`: who sits in each other seat, going left, as an index into
            the batch's `rival_names`.
        options: bool `[n, history, 52]`: the cards that were legal at each play of
            `views().history(history)`, and none where that is padded.
    """

    hands: np.ndarray
    rivals: np.ndarray
    options: np.ndarray


class BatchOpponents:
    """Whoever has the seats of a batch that are not the caller's. In a sampled batch, nobody has.

    Attributes:
        labels: The number of each of `Batch.rival_names`.
    """

    def __init__(self, stepper: Stepper) -> None:
        self._games = len(stepper.rows)
        self.labels = {"self": SELF}

    def set(self, opponents: Any) -> None:
        raise InputError("a sampled batch has no opponents")

    def table_names(self, finished: bool) -> list[str]:
        return [""] * self._games

    def seat_names(self, row: int) -> list[str] | None:
        """A name for each seat in a row's last finished episode, if they have any."""
        return None

    def labels_of(self, agents: np.ndarray, seeds: np.ndarray, seats: np.ndarray) -> np.ndarray:
        """Who sits in some seats, by the number of each one's agent and the seed of its episode."""
        return np.full(seats.shape, SELF, np.int64)


class BatchBase:
    """All of a `Batch` but its views and records. See `envs/objects.py`."""

    def __init__(
        self,
        stepper: Stepper,
        seed: int | None,
        autoreset: bool = True,
        opponents: BatchOpponents | None = None,
    ) -> None:
        self.rules = stepper.rules
        self.num_games = len(stepper.rows)
        self._stepper = stepper
        self._seed = checked_seed(seed)
        self._opponents = opponents or BatchOpponents(stepper)
        self._autoreset = SAME_STEP if autoreset else NEVER
        self._started = stepper.ready
        self._last_flags = _NO_FLAGS
        self._make_spare_outputs()

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        vars(self).update(attributes)
        self._make_spare_outputs()  # unpickled ones may be read-only

    def _make_spare_outputs(self) -> None:
        """The kernel fills two arrays that a batch does not return, so every step shares them."""
        out = self._stepper.new_outputs(observe=False)
        self._spare = out.earned, out.illegal

    @property
    def seeds(self) -> np.ndarray:
        """uint64 `[n]`: the seed with which `env.reset` deals each game's episode."""
        return self._stepper.states["seed"].copy()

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
        stepper = self._stepper
        with stepper.lock:
            rows = stepper.chosen_rows(mask)
            seeds = None
            if is_list(seed):
                seeds = stepper.seeds_for(rows, seed)
            elif seed is not None or not self._started:
                seeds = seeds_of_games(self._seed if seed is None else seed, self.num_games)[rows]
            out = stepper.reset(rows, seeds)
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
        stepper = self._stepper
        cards = as_cards(actions, self.num_games)
        with stepper.lock:
            arrays = stepper.new_outputs.for_a_step()
            # These are `_make` less its test of the length, which would cost 1% of a step each.
            step = tuple.__new__(Step, arrays)
            out = tuple.__new__(Outputs, arrays + self._spare)
            were_playing = None if self._autoreset.at_once else stepper.states["status"] == PLAYING
            if not stepper.step(cards, out, self._autoreset):
                row = int(out.illegal.argmax())
                out.illegal[:] = False
                raise stepper.refuse(row, cards.item(row))
            self._last_flags = step.terminated.tobytes(), step.truncated.tobytes(), were_playing
        return step

    def current(self) -> Step:
        """The position in every game, with no rewards. This is how a sampled batch begins."""
        with self._stepper.lock:
            self._stepper.require_start()
            return _as_step(self._stepper.reset(rows=self._stepper.rows[:0]))

    def labels(self, history: int = 0) -> Labels:
        """What is hidden from each seat of `views()`, for a loss to predict.

        Args:
            history: How many of the last plays to give the options of. Unless it is 0, the batch
                must keep history, as for `views`.
        """
        stepper = self._stepper
        history = checked_history(self.num_games, history, CARDS)
        with stepper.lock:
            stepper.require_start()
            if history:
                self._require_history(f"labels(history={history})")
            table = going_left(self._seats(), self.rules.players)
            rows = stepper.rows[:, None]
            seats = table[:, 1:]
            agents = stepper.seatings["agents"][rows, seats]
            seeds = np.broadcast_to(stepper.states["seed"][rows], seats.shape)
            return Labels(
                hands=as_masks(stepper.states["hands"][rows, table]).view(np.int8),
                rivals=self._opponents.labels_of(agents, seeds, seats),
                options=as_masks(options_in(stepper.store, stepper.rows, history)),
            )

    @property
    def rival_names(self) -> tuple[str, ...]:
        """What the numbers in `labels().rivals` stand for: `self`, and then each opponent's name.

        A population has a name for each of its styles, and `strangers` one for each family.
        `set_opponents` only ever adds to them.
        """
        return tuple(self._opponents.labels)

    def _require_history(self, call: str) -> None:
        self._stepper.store.keep_history()
        if not self._stepper.store.spans["whole"].all():
            raise InputError(
                f"these games began without history; call {call} before the first step, "
                "or make the batch with keep_records=True"
            )

    def _seats(self) -> np.ndarray:
        """The seat to move in each game, or the caller's last if the game is over.

        A finished game may have stopped at an opponent, whose cards are not the caller's.
        """
        states = self._stepper.states
        return np.where(
            states["status"] == PLAYING, states["player"], self._stepper.seatings["seat"]
        )

    def state(self) -> np.ndarray:
        """int8 `[n, size + 52 * (players + 1)]`, with nothing hidden, for a centralised critic.

        Each row is seat 0's observation, every hand, and each card's place in the stock.
        """
        return self._stepper.state()

    def final_observations(self) -> tuple[np.ndarray, np.ndarray]:
        """How the `k` games that the last step ended stood at their ends.

        Returns:
            Their rows, int64 `[k]`; and every seat's observation, int8 `[k, players, size]`.
        """
        players = self.rules.players
        with self._stepper.lock:
            rows = np.flatnonzero(_ended(*self._last_flags))
            each_row = np.repeat(rows, players)
            each_seat = np.tile(np.arange(players), len(rows))
            observations, _ = observations_of(self.rules, self._stepper.finals, each_row, each_seat)
        return rows, observations.reshape(len(rows), players, observations.shape[1])

    def set_opponents(self, opponents: Any) -> None:
        """Change the opponents, as `make_batch` takes them, from each game's next episode on."""
        self._opponents.set(opponents)

    def opponent_names(self, finished: bool = False) -> list[str]:
        """Who was drawn in each game, such as `basic` or `basic+counter`, going left.

        Args:
            finished: For the last episode that each game finished, instead.
        """
        return self._opponents.table_names(finished)

    def copy(self) -> Self:
        """An independent batch that continues identically. The two share their opponents."""
        return self._stepper.copy_of(self)

    __copy__ = copy

    def __repr__(self) -> str:
        return f"<Batch of {self.num_games:,} games: {self.rules}>"


def _ended(terminated: bytes, truncated: bytes, were_playing: np.ndarray | None) -> np.ndarray:
    """bool `[n]`: the games that a step ended. Without autoreset, older ones stay flagged."""
    ended = np.frombuffer(terminated, bool) | np.frombuffer(truncated, bool)
    return ended if were_playing is None else ended & were_playing


def _as_step(out: Outputs) -> Step:
    return Step._make(out[: len(Step._fields)])
