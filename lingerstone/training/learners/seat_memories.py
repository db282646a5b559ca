"""The policy's memories while it plays: one for each seat of each game.

A memory begins with its episode, moves on at its seat's decisions, and is carried from each
rollout into the next. On the way, this notes where the sequences of `sequences.py` start.
"""

import numpy as np
import torch

from lingerstone.envs.batched.arena import Arena
from lingerstone.envs.core.memory import (
    SUBJECT,
    Memory,
    MemoryBank,
    as_arrays,
    from_arrays,
    join_rows,
    memory_seeds,
    take_rows,
)
from lingerstone.helpers.errors import InputError

from .group import Arrays
from .models import Model
from .sequences import Sequences, Starts

BEGINS = "begins"  # in a checkpoint, beside the parts of the memory, which are named by number


class SeatMemories:
    """At each step of a rollout, call `recall`, run the network, and `keep` what it returns.

    Every array here has an entry for each seat of each game, at `game * players + seat`.
    """

    def __init__(self, model: Model, arena: Arena, steps: int, longest_sequence: int) -> None:
        self._model = model
        self._arena = arena
        self._longest_sequence = longest_sequence
        self._size = len(arena.rows) * arena.rules.players
        self._bank = MemoryBank()
        self._begins = np.ones(self._size, bool)  # the seat is yet to decide in its episode

        # What follows is about the present rollout alone.
        self._sequence = np.zeros(self._size, np.int64)  # the number of the seat's latest
        self._room = np.zeros(self._size, np.int64)  # how many more decisions that may take
        self._sequence_of = np.zeros((steps, len(arena.rows)), np.int64)  # for each decision
        self._starts: list[Starts] = []
        self._sequence_count = 0

    def begin_episodes(self, rows: np.ndarray) -> None:
        """Have every seat of these games start from `initial_memory`."""
        self._begins.reshape(len(self._arena.rows), -1)[rows] = True

    def begin_rollout(self) -> None:
        self._room[:] = 0
        self._starts = []
        self._sequence_count = 0

    @torch.no_grad()  # an initial memory may be a parameter
    def recall(self, step: int) -> Memory:
        """A row for each game: the memory of the seat that is to move."""
        movers = self._movers()
        begins = self._begins[movers]
        episode_seeds = self._arena.states["seed"]
        memory = self._bank.recall_or_begin(
            movers, begins, episode_seeds, self._first_memory, SUBJECT
        )

        seeds = np.zeros(len(movers), np.int64)
        seeds[begins] = memory_seeds(episode_seeds[begins], SUBJECT)
        starting = np.flatnonzero(begins | (self._room[movers] == 0))
        self._starts.append(take_rows(Starts(memory, begins, seeds), starting))
        self._sequence[movers[starting]] = self._sequence_count + np.arange(len(starting))
        self._sequence_count += len(starting)
        self._room[movers[starting]] = self._longest_sequence

        self._sequence_of[step] = self._sequence[movers]
        self._room[movers] -= 1
        return memory

    def keep(self, memory: Memory) -> None:
        """Store the next memory of the same seats, before their cards are played."""
        movers = self._movers()
        self._bank.keep(movers, memory, self._size)
        self._begins[movers] = False

    def sequences(self, usable_rows: np.ndarray) -> Sequences:
        """The sequences of the rollout that has just been played."""
        return Sequences(self._sequence_of, join_rows(self._starts), usable_rows)

    def _movers(self) -> np.ndarray:
        arena = self._arena
        return arena.rows * arena.rules.players + arena.states["player"]

    def _first_memory(self, seeds: np.ndarray) -> Memory:
        return self._model.first_memory(self._model.network, seeds)

    # Checkpoints

    def save(self) -> dict[str, np.ndarray]:
        contents = self._bank.contents
        parts = {} if contents is None else as_arrays(contents)
        return {BEGINS: self._begins.copy(), **parts}

    def restore(self, saved: Arrays) -> None:
        self._bank = MemoryBank()
        parts = {name: array for name, array in saved.items() if name != BEGINS}
        example = self._first_memory(np.zeros(1, np.int64))
        if BEGINS not in saved or (parts and _row_shapes(parts) != _row_shapes(as_arrays(example))):
            raise InputError("the network's memory has changed its form since the checkpoint")
        self._begins[:] = saved[BEGINS]
        if parts:
            self._bank.contents = from_arrays(parts, like=example)


def _row_shapes(parts: Arrays) -> dict[str, tuple[int, ...]]:
    return {name: array.shape[1:] for name, array in parts.items()}
