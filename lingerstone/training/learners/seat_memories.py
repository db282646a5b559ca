"""The policy's memories while it plays: one for each seat that it has.

A memory begins with its episode, moves on at its seat's decisions, and is carried from each
rollout into the next. It may be as large as a transformer's cache, so it is seldom copied.
"""

import numpy as np

from lingerstone.envs.players.arena import Arena
from lingerstone.envs.players.memory import (
    SUBJECT,
    Memory,
    Part,
    as_arrays,
    from_arrays,
    is_tensor,
    map_parts,
    memory_seeds,
    parts_of,
    require_same_form,
    take_rows,
    with_rows,
)
from lingerstone.helpers.errors import InputError

from .decisions import Decisions
from .group import Arrays
from .models import Model

BEGINS = "begins"  # in a checkpoint, beside the parts of the memory, which are named by number


class Shelf:
    """A memory with a row for each seat of the policy's. Seats are `game * players + seat`."""

    def __init__(self, games: int, players: int, one_seat: bool) -> None:
        """With `one_seat`, the policy has just one seat in each game, so a game needs one row."""
        self._seats_a_row = players if one_seat else 1
        self._rows = games * players // self._seats_a_row
        self.contents: Memory = None

    def get(self, seats: np.ndarray) -> Memory:
        """The rows of these seats, in rising order. Rows that are side by side are not copied."""
        rows = seats // self._seats_a_row
        if len(rows) and rows[-1] - rows[0] == len(rows) - 1:
            return map_parts(lambda part: part[rows[0] : rows[-1] + 1], self.contents)
        return take_rows(self.contents, rows)

    def put(self, seats: np.ndarray, memory: Memory, got: Memory = None) -> None:
        """Store these seats' rows. `got` is what `get` gave, if the memory was made from that."""
        rows = seats // self._seats_a_row

        def store(kept: Part, part: Part) -> Part:
            return kept if part is None else with_rows(rows, kept, part)

        if self.contents is None:
            self.contents = map_parts(self._blank, memory)
        require_same_form(memory, self.contents)
        if got is not None:
            memory = map_parts(self._to_store, memory, got)
        self.contents = map_parts(store, self.contents, memory)

    def _to_store(self, part: Part, got: Part) -> Part:
        """None for a part that was changed where it lies, and a copy of one that is in the way."""
        if not any(_share_memory(part, kept) for kept in parts_of(self.contents)):
            return part
        if part is got:
            return None
        return part.clone() if is_tensor(part) else part.copy()

    def _blank(self, part: Part) -> Part:
        shape = (self._rows, *part.shape[1:])
        return part.new_zeros(shape) if is_tensor(part) else np.zeros(shape, part.dtype)


def _share_memory(part: Part, other: Part) -> bool:
    if is_tensor(part) and is_tensor(other):
        return part.untyped_storage().data_ptr() == other.untyped_storage().data_ptr()
    return not is_tensor(part) and not is_tensor(other) and np.may_share_memory(part, other)


class SeatMemories:
    """At each step of a rollout, call `recall`, run the network, and `keep` what it returns."""

    def __init__(self, model: Model, arena: Arena, one_seat: bool) -> None:
        self._model = model
        self._arena = arena
        self._players = arena.rules.players
        self._shelf = Shelf(len(arena.rows), self._players, one_seat)
        # For each seat, whether it is yet to decide in its episode. If so its row is not in use.
        self._begins = np.ones(len(arena.rows) * self._players, bool)

    def begin_episodes(self, games: np.ndarray) -> None:
        """Have every seat of these games start from `initial_memory`."""
        self._begins.reshape(-1, self._players)[games] = True

    def begin_rollout(self, decisions: Decisions) -> None:
        """Call this once the carried decisions are in place."""

    def end_rollout(self) -> None:
        """Call this after the last step."""

    def recall(self, games: slice) -> Memory:
        """A row for each of these games: the memory of the seat that is to move."""
        arena = self._arena
        return self._recall(arena.rows[games] * self._players + arena.states["player"][games])

    def _recall(self, seats: np.ndarray) -> Memory:
        beginning = seats[self._begins[seats]]
        if len(beginning):
            first = self._model.first_memory(self._model.network, self._seeds_of(beginning))
            self._shelf.put(beginning, first)
        self._begins[seats] = False
        self._seats = seats
        self._recalled = self._shelf.get(seats)
        return map_parts(lambda part: part, self._recalled)  # the network may change a dict

    def keep(self, memory: Memory) -> None:
        """Store the next memory of the seats that were last recalled."""
        self._shelf.put(self._seats, memory, self._recalled)
        self._recalled = None

    def _seeds_of(self, seats: np.ndarray) -> np.ndarray:
        return memory_seeds(self._arena.states["seed"][seats // self._players], SUBJECT)

    # Checkpoints

    def save(self) -> dict[str, np.ndarray]:
        """Only the rows that are in use."""
        saved = {BEGINS: self._begins.copy()}
        if self._shelf.contents is not None:
            saved |= as_arrays(self._shelf.get(np.flatnonzero(~self._begins)))
        return saved

    def restore(self, saved: Arrays) -> None:
        parts = {name: array for name, array in saved.items() if name != BEGINS}
        example = self._model.first_memory(self._model.network, np.zeros(1, np.int64))
        if BEGINS not in saved or (parts and _row_shapes(parts) != _row_shapes(as_arrays(example))):
            raise InputError("the network's memory has changed its form since the checkpoint")
        self._begins[:] = saved[BEGINS]
        self._shelf.contents = None
        in_use = np.flatnonzero(~self._begins)
        if parts:
            if len(parts["0"]) == len(self._begins):  # version 2 has a row for every seat
                parts = take_rows(parts, in_use)
            self._shelf.put(in_use, from_arrays(parts, like=example))


def _row_shapes(parts: Arrays) -> dict[str, tuple[int, ...]]:
    return {name: array.shape[1:] for name, array in parts.items()}
