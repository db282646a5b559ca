"""The decisions that self-play has made, each kept until it has been learned from.

When a rollout ends, each seat's last decision has no outcome yet. To drop those would favour good
moves, since a seat that has lost waits longest for its reward. So they are *carried* into the next
rollout, and every decision is learned from once, however it turns out.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lingerstone.envs.core.features import EMPTY_SLOT
from lingerstone.envs.players.memory import join_rows, take_rows
from lingerstone.helpers.errors import InputError
from lingerstone.training.settings import Ppo

from .advantages import seat_advantages
from .group import Arrays
from .minibatch import NO_ROW, Minibatch
from .models import Model

WAITING, READY, LEARNED = 0, 1, 2  # what has become of a decision: see `Notes.status`
CHOICE = ("cards", "actions", "log_probs", "values")  # the columns that every network has
ROOM_TO_GROW = 1.1


class Steps(NamedTuple):
    """What `seat_advantages` needs to know of a rollout's games, each `[steps, games, ...]`.

    A step is `at_horizon` if later rewards do not count for it, though its episode may go on.
    """

    seats: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray
    at_horizon: np.ndarray

    @classmethod
    def blank(cls, steps: int, games: int, players: int) -> "Steps":
        return cls(
            seats=np.zeros((steps, games), np.int64),
            rewards=np.zeros((steps, games, players), np.float32),
            terminated=np.zeros((steps, games), bool),
            truncated=np.zeros((steps, games), bool),
            at_horizon=np.zeros((steps, games), bool),
        )


class Notes(NamedTuple):
    """What the CPU knows of each decision.

    Attributes:
        seat: Who made it, as `game * players + seat`.
        status: WAITING for its outcome, READY to be learned from, or LEARNED from already.
        age: How many rollouts it has been part of.
        endings: How many episodes of its game have ended since. At 0, its own is still going on.
        earned: While it waits, its seat's rewards since.
        advantage: Once it is ready, how much better than expected it turned out.
    """

    seat: np.ndarray
    status: np.ndarray
    age: np.ndarray
    endings: np.ndarray
    earned: np.ndarray
    advantage: np.ndarray

    @classmethod
    def new(cls, seats: np.ndarray) -> "Notes":
        types = (np.int8, np.int32, np.int64, np.float32, np.float32)
        return cls(seats, *(np.zeros(len(seats), one) for one in types))


class Decisions:
    """A table with a row for each decision, in order of time.

    The carried decisions come first, and then those of the rollout, one step after another. Each
    iteration calls `begin_rollout`, `write` as it plays, `end_rollout`, and `mark_learned`.

    Attributes:
        columns: Tensors on the device that plays. Beside the network's inputs and a user's labels
            they are `cards`, int8 `[rows, slots]`, the legal card in each slot or EMPTY_SLOT; the
            `actions`, as slots; their `log_probs`; and the critic's `values`.
        notes: The rest of the table. While a rollout is played, only carried decisions have any.
        values: Once it has been played, a copy of that column on the CPU.
    """

    def __init__(self, model: Model, ppo: Ppo, games: int) -> None:
        self._model = model
        self._ppo = ppo
        self._games = games
        self._players = model.rules.players
        self._capacity = 0
        inputs, cards = model.blank(0)
        choice = [cards, np.zeros(0, np.int64), np.zeros(0, np.float32), np.zeros(0, np.float32)]
        self.columns: dict[str, Tensor] = {}
        self.write(0, inputs | dict(zip(CHOICE, choice, strict=True)))
        self.notes = Notes.new(np.zeros(0, np.int64))
        self.values = np.zeros(0, np.float32)

    def __len__(self) -> int:
        return len(self.notes.seat)

    def inputs_in(self, rows: slice) -> dict[str, Tensor]:
        return {name: self.columns[name][rows] for name in self._model.input_specs}

    def rows_that_are(self, status: int) -> np.ndarray:
        return np.flatnonzero(self.notes.status == status)

    def episodes(self) -> np.ndarray:
        """For each row, a number that it shares with its seat's other decisions of that episode."""
        return self.notes.endings * (self._games * self._players) + self.notes.seat

    # An iteration

    def begin_rollout(self) -> None:
        """Move the carried decisions to the front, and make room behind them."""
        self.notes, carried = self._carried()
        self._make_room(len(self) + self._ppo.rollout * self._games)
        self.write(0, carried)

    def row_at(self, step: int, game: int = 0) -> int:
        """Where the rollout that is being played puts that decision."""
        return len(self) + step * self._games + game

    def write(self, first_row: int, columns: Mapping[str, Tensor | np.ndarray]) -> None:
        """Copy these into the table from that row on, without waiting for the device."""
        for name, given in columns.items():
            rows = torch.from_numpy(given) if isinstance(given, np.ndarray) else given
            if name not in self.columns:
                self.columns[name] = self._blank_like(rows)
            self.columns[name][first_row : first_row + len(rows)].copy_(rows, non_blocking=True)

    def end_rollout(self, played: Steps) -> None:
        """Work out the advantage of every decision whose outcome is now known."""
        steps, rows = self._with_waiting_decisions(played)
        endings = (steps.terminated | steps.truncated)[::-1].cumsum(0)[::-1]  # from each step on
        self.notes.endings[:] = endings[0, self.notes.seat // self._players]
        new_seats = np.arange(self._games) * self._players + played.seats
        self.notes = notes = join_rows([self.notes, Notes.new(new_seats.ravel())])
        notes.age[:] += 1
        self.values = self.columns["values"][: len(self)].cpu().numpy()

        seats, rewards, terminated, truncated, at_horizon = steps
        gamma, gae_lambda = self._ppo.gamma, self._ppo.gae_lambda
        advantages, usable = seat_advantages(
            seats, self.values[rows], rewards, terminated | at_horizon, truncated, gamma, gae_lambda
        )
        # A seat's last decision before a truncation never has an outcome. Its advantage stays 0.
        is_settled = usable | (endings > 0)
        is_row = rows != NO_ROW
        real_rows = rows[is_row]
        notes.advantage[real_rows] = advantages[is_row]
        notes.endings[real_rows] = endings[is_row]
        notes.status[real_rows] = np.where(is_settled[is_row], READY, WAITING)

        step, game = np.nonzero(is_row & ~is_settled)
        of_seat = rewards[:, game, seats[step, game]]  # [step, waiting decision]
        is_since = np.arange(len(rewards))[:, None] >= step
        notes.earned[rows[step, game]] = (of_seat * is_since).sum(0)

    def _with_waiting_decisions(self, played: Steps) -> tuple[Steps, np.ndarray]:
        """The rollout, after one made-up step for each seat, which has its waiting decision.

        Also the row of each of these steps in each game, or NO_ROW where no decision waits.
        """
        players, games = self._players, self._games
        waiting = self.rows_that_are(WAITING)
        game, seat = np.divmod(self.notes.seat[waiting], players)
        before = Steps.blank(players, games, players)
        before.seats[:] = np.arange(players)[:, None]
        before.rewards[-1, game, seat] = self.notes.earned[waiting]
        rows_before = np.full((players, games), NO_ROW)
        rows_before[seat, game] = waiting
        rows_played = len(self) + np.arange(played.seats.size).reshape(-1, games)
        return join_rows([before, played]), np.concatenate([rows_before, rows_played])

    def as_batch(self, advantages: np.ndarray, with_labels: bool) -> Minibatch:
        """Every row, on the device that learns, given its normalised advantage."""
        model = self._model
        columns = {name: model.tensor(one[: len(self)]) for name, one in self.columns.items()}
        inputs = {name: columns.pop(name) for name in model.input_specs}
        cards, actions, log_probs, _values = (columns.pop(name) for name in CHOICE)
        return Minibatch(
            inputs=inputs,
            action_mask=cards != EMPTY_SLOT,
            actions=actions,
            log_probs=log_probs,
            advantages=model.tensor(advantages),
            returns=model.tensor(self.notes.advantage + self.values),
            for_loss=columns | {"cards": cards} if with_labels else {},
        )

    def mark_learned(self, rows: np.ndarray) -> None:
        self.notes.status[rows] = LEARNED

    def _carried(self) -> tuple[Notes, dict[str, Tensor]]:
        """A copy of what is still needed. `forward_sequence` needs all of an unfinished episode."""
        if self._model.has_sequence:
            rows = np.flatnonzero(self.notes.endings == 0)
        else:
            rows = self.rows_that_are(WAITING)
        index = torch.from_numpy(rows).to(self._model.playing_device, non_blocking=True)
        columns = {name: column.index_select(0, index) for name, column in self.columns.items()}
        return take_rows(self.notes, rows), columns

    def _make_room(self, rows: int) -> None:
        """The table's contents may be lost."""
        if rows > self._capacity:
            self._capacity = int(rows * ROOM_TO_GROW)
            for name, column in self.columns.items():
                self.columns[name] = self._blank_like(column)

    def _blank_like(self, rows: Tensor) -> Tensor:
        shape = (self._capacity, *rows.shape[1:])
        return torch.empty(shape, dtype=rows.dtype, device=self._model.playing_device)

    # Checkpoints

    def save(self) -> dict[str, np.ndarray]:
        notes, columns = self._carried()
        return notes._asdict() | {name: column.cpu().numpy() for name, column in columns.items()}

    def restore(self, saved: Arrays) -> None:
        columns = {name: np.array(array) for name, array in saved.items()}
        for name, spec in self._model.input_specs.items():
            if name not in columns or columns[name].shape[1:] != spec.shape:
                raise InputError("the network's inputs have changed since the checkpoint")
        self.notes = Notes(*(columns.pop(name) for name in Notes._fields))
        self._make_room(len(self))
        self.write(0, columns)
