"""Minibatches for a network that has memory, and only `forward` to learn through.

A *sequence* is some consecutive decisions of one seat in one episode. It never spans two episodes,
so no memory has to be reset inside it. The gradient flows back to its start, and no further.

A minibatch is *packed*, as torch's PackedSequence is. Its sequences are sorted from the longest
down, and its rows hold the first decision of each, then the second of each that has one, and so on:

    sequences   a0 a1 a2        rows         a0 b0 c0 | a1 b1 | a2
                b0 b1           step_sizes       3    |   2   |  1
                c0

So the network is called once for each step, on fewer and fewer rows, and never on padding.
"""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from lingerstone.envs.players.arena import Arena
from lingerstone.envs.players.memory import Memory, Part, is_tensor, join_rows, map_parts, take_rows
from lingerstone.helpers.errors import InputError

from .decisions import Decisions
from .minibatch import NO_ROW
from .models import Model, NetworkOutputs
from .seat_memories import SeatMemories, Shelf


class Starts(NamedTuple):
    """How each of some sequences began.

    Attributes:
        memory: The memory that its first decision was played with.
        begins_episode: bool `[sequences]`: whether that came straight from `initial_memory`.
        seeds: int64 `[sequences]`: if so, the seed that `initial_memory` was offered.
    """

    memory: Memory
    begins_episode: np.ndarray
    seeds: np.ndarray


@dataclass
class PackedSequences:
    """The `Packing` of such a minibatch. `starts` has a row for each sequence, longest first."""

    step_sizes: list[int]
    starts: Starts

    def next_rows(self) -> np.ndarray:
        next_rows = np.full(sum(self.step_sizes), NO_ROW)
        first = 0
        for size, going_on in zip(self.step_sizes, self.step_sizes[1:], strict=False):
            next_rows[first : first + going_on] = first + size + np.arange(going_on)
            first += size
        return next_rows

    def run(
        self, model: Model, network: nn.Module, inputs: Mapping[str, Tensor], everything: bool
    ) -> NetworkOutputs:
        """Go through the sequences, handing the network's memory from each step to the next."""
        memory = _starting_memory(model, network, self.starts)
        steps = []
        first = 0
        for size in self.step_sizes:
            step_inputs = {name: tensor[first : first + size] for name, tensor in inputs.items()}
            outputs = model.run(network, step_inputs, map_parts(_first_rows(size), memory))
            steps.append(outputs if everything else NetworkOutputs(outputs.logits, outputs.values))
            memory = outputs.memory
            first += size
        return join_outputs(steps)


def _starting_memory(model: Model, network: nn.Module, starts: Starts) -> Memory:
    """The memory that was played with, except that a learned initial memory gets its gradient."""

    def choose(played: Part, initial: Part) -> Part:
        if not (is_tensor(initial) and initial.requires_grad):
            return played
        begins = model.tensor(starts.begins_episode).view(-1, *[1] * (initial.ndim - 1))
        return torch.where(begins, initial, played)

    return map_parts(choose, starts.memory, model.first_memory(network, starts.seeds))


def _first_rows(size: int) -> Callable[[Part], Part]:
    """Takes a copy of a part's first rows, so that the network may change its memory in place."""
    return lambda part: part[:size].clone() if is_tensor(part) else part[:size].copy()


def join_outputs(calls: list[NetworkOutputs]) -> NetworkOutputs:
    """The outputs of several calls, with all their rows in order. Scalars are averaged."""
    sizes = [len(call.logits) for call in calls]

    def join(name: str, parts: tuple[Any, ...]) -> Tensor:
        if all(torch.is_tensor(part) and part.ndim == 0 for part in parts):
            weighted = [part * size for part, size in zip(parts, sizes, strict=True)]
            return torch.stack(weighted).sum() / sum(sizes)
        for part, size in zip(parts, sizes, strict=True):
            if not torch.is_tensor(part) or part.shape[:1] != (size,):
                raise InputError(
                    f"a network with memory is called several times for each minibatch, so its "
                    f"output {name!r} must always be a scalar tensor, or have a row for each game"
                )
        return torch.cat(parts)

    def further(name: str) -> Any:
        values = (call.others.get(name) for call in calls)
        return map_parts(lambda *parts: join(name, parts), *values)

    return NetworkOutputs(
        logits=torch.cat([call.logits for call in calls]),
        values=torch.cat([call.values for call in calls]),
        memory=None if calls[0].memory is None else join_rows([call.memory for call in calls]),
        others={name: further(name) for name in calls[0].others},
    )


class RowsInOrder:
    """Some rows of `Decisions`, sorted into sequences, which are numbered from 0."""

    def __init__(self, rows: np.ndarray, sequence_of: np.ndarray) -> None:
        """`sequence_of` labels every row. The rows of one sequence have the same label."""
        self.size = len(rows)
        self._rows = rows[np.argsort(sequence_of[rows], kind="stable")]
        self._labels, self._offsets, self._lengths = np.unique(
            sequence_of[self._rows], return_index=True, return_counts=True
        )

    def _longest_first(self, count: int, random: np.random.Generator) -> Iterator[np.ndarray]:
        """Share out the sequences at random among `count` lots, of about equally many rows."""
        order = random.permutation(len(self._lengths))
        middles = np.cumsum(self._lengths[order]) - self._lengths[order] / 2
        edges = np.searchsorted(middles, np.arange(1, count) * self.size / count)
        for numbers in np.split(order, edges):
            yield numbers[np.argsort(-self._lengths[numbers], kind="stable")]

    def _padded_rows(self, numbers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Their rows, `[sequence, step]`, with the last repeated; and which are not repeats."""
        lengths = self._lengths[numbers, None]
        steps = np.arange(lengths.max())
        places = self._offsets[numbers, None] + np.minimum(steps, lengths - 1)
        return self._rows[places], steps < lengths


class Sequences(RowsInOrder):
    """The `Sampler` of a rollout's sequences. `starts` has a row for each label."""

    def __init__(self, rows: np.ndarray, sequence_of: np.ndarray, starts: Starts) -> None:
        super().__init__(rows, sequence_of)
        self._starts = starts

    def split(
        self, count: int, random: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, PackedSequences | None]]:
        for numbers in self._longest_first(count, random):
            yield self._pack(numbers) if len(numbers) else (numbers, None)

    def _pack(self, numbers: np.ndarray) -> tuple[np.ndarray, PackedSequences]:
        rows, has_step = self._padded_rows(numbers)
        starts = take_rows(self._starts, self._labels[numbers])
        return rows.T[has_step.T], PackedSequences(has_step.sum(0).tolist(), starts)


class SequenceMemories(SeatMemories):
    """Also notes where each sequence starts, and with what memory.

    A seat's last decision of a rollout is carried into the next, where it starts a sequence. So
    its memory is wound back to just before it, and the next rollout goes through it again.
    """

    def __init__(self, model: Model, arena: Arena, one_seat: bool, longest: int) -> None:
        super().__init__(model, arena, one_seat)
        self._longest = longest
        # What follows is about the present rollout alone. The arrays have an entry for each seat.
        self._before = Shelf(len(arena.rows), self._players, one_seat)  # at its last decision
        self._has_decided = np.zeros_like(self._begins)
        self._sequence = np.zeros(len(self._begins), np.int64)  # the label of its latest
        self._room = np.zeros_like(self._sequence)  # how many more decisions that may take
        self._sequence_count = 0
        self._starts: list[Starts] = []
        self._sequence_of: list[np.ndarray] = []  # for each row of `Decisions`

    @torch.no_grad()
    def begin_rollout(self, decisions: Decisions) -> None:
        self._has_decided[:] = False
        self._room[:] = 0
        self._sequence_count = 0
        self._starts = []
        self._sequence_of = []
        if len(decisions):
            order = np.argsort(decisions.notes.seat)
            inputs = take_rows(decisions.inputs_in(slice(len(decisions))), order)
            memory = self._recall(decisions.notes.seat[order])
            self.keep(self._model(inputs, memory).memory)
            self._sequence_of = [self._sequence[decisions.notes.seat]]

    def _recall(self, seats: np.ndarray) -> Memory:
        begins = self._begins[seats]
        memory = super()._recall(seats)
        self._before.put(seats, memory)
        self._has_decided[seats] = True

        seeds = np.zeros(len(seats), np.int64)
        seeds[begins] = self._seeds_of(seats[begins])
        starting = np.flatnonzero(begins | (self._room[seats] == 0))
        self._starts.append(take_rows(Starts(memory, begins, seeds), starting))
        self._sequence[seats[starting]] = self._sequence_count + np.arange(len(starting))
        self._sequence_count += len(starting)
        self._room[seats[starting]] = self._longest
        self._room[seats] -= 1
        self._sequence_of.append(self._sequence[seats])
        return memory

    def end_rollout(self) -> None:
        waiting = np.flatnonzero(self._has_decided & ~self._begins)
        self._shelf.put(waiting, self._before.get(waiting))

    def sequences(self, rows: np.ndarray) -> Sequences:
        """Those of the rollout that has just been played, with only these of its decisions."""
        return Sequences(rows, np.concatenate(self._sequence_of), join_rows(self._starts))
