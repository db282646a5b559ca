"""Minibatches for a network with memory, and running the network through them.

A *sequence* is some consecutive decisions of one seat in one episode. It never spans two episodes,
so no memory has to be reset inside it. The gradient flows back to its start, and no further.

A minibatch is *packed*, as torch's PackedSequence is. Its sequences are sorted from the longest
down, and its rows hold the first decision of each, then the second of each that has one, and so on:

    sequences   a0 a1 a2        rows         a0 b0 c0 | a1 b1 | a2
                b0 b1           step_sizes       3    |   2   |  1
                c0

So the network is called once for each step, on fewer and fewer rows, and never on padding.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from lingerstone.envs.core.memory import Memory, Part, is_tensor, join_rows, map_parts, take_rows
from lingerstone.helpers.errors import InputError

from .models import Model, NetworkOutputs

NO_ROW = -1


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
class Packing:
    """How a minibatch's rows make up sequences. `starts` has a row for each, longest first."""

    step_sizes: list[int]
    starts: Starts

    def next_rows(self) -> np.ndarray:
        """int64 `[n]`: for each row, the row of its sequence's next decision, or NO_ROW."""
        next_rows = np.full(sum(self.step_sizes), NO_ROW)
        first = 0
        for size, going_on in zip(self.step_sizes, self.step_sizes[1:], strict=False):
            next_rows[first : first + going_on] = first + size + np.arange(going_on)
            first += size
        return next_rows


class Sequences:
    """The sequences of one rollout, known by their numbers.

    Attributes:
        numbers: Those of the sequences that have any usable decision.
    """

    def __init__(self, sequence_of: np.ndarray, starts: Starts, usable_rows: np.ndarray) -> None:
        """`sequence_of` is `[steps, games]`, and `usable_rows` index it once it is flattened.

        Only the last decision of a sequence can be unusable, so leaving those out makes no gaps.
        """
        self._starts = starts
        owners = sequence_of.ravel()[usable_rows]
        self._rows = usable_rows[np.argsort(owners, kind="stable")]  # one sequence after another
        self._lengths = np.bincount(owners)
        self._offsets = np.cumsum(self._lengths) - self._lengths  # where each begins in `_rows`
        self.numbers = np.flatnonzero(self._lengths)

    def pack(self, numbers: np.ndarray) -> tuple[np.ndarray, Packing]:
        """The rollout's rows for a minibatch of these sequences, and how they are packed."""
        longest_first = numbers[np.argsort(-self._lengths[numbers], kind="stable")]
        lengths = self._lengths[longest_first]
        steps = np.arange(lengths[0])[:, None]
        has_step = steps < lengths  # [step, sequence]
        places = (self._offsets[longest_first] + steps)[has_step]
        starts = take_rows(self._starts, longest_first)
        return self._rows[places], Packing(has_step.sum(axis=1).tolist(), starts)


def unroll(
    model: Model,
    network: nn.Module,
    inputs: Mapping[str, Tensor],
    packing: Packing,
    everything: bool,
) -> NetworkOutputs:
    """Run the network through packed sequences, handing its memory from each step to the next.

    The outputs have the same rows as `inputs`. Unless `everything` is asked for, they are only the
    logits and the values.
    """
    memory = _starting_memory(model, network, packing.starts)
    steps = []
    first = 0
    for size in packing.step_sizes:
        step_inputs = {name: tensor[first : first + size] for name, tensor in inputs.items()}
        outputs = model.run(network, step_inputs, map_parts(_first_rows(size), memory))
        steps.append(outputs)
        memory = outputs.memory
        first += size

    joined = NetworkOutputs(
        logits=torch.cat([step.logits for step in steps]),
        values=torch.cat([step.values for step in steps]),
    )
    if everything:
        joined.memory = join_rows([step.memory for step in steps])
        for name in steps[0].others:
            values = [step.others.get(name) for step in steps]
            joined.others[name] = _join_steps(name, values, packing.step_sizes)
    return joined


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


def _join_steps(name: str, values: list[Any], sizes: list[int]) -> Any:
    """One of the network's further outputs, from its value at each step."""

    def join(*parts: Any) -> Tensor:
        if all(torch.is_tensor(part) and part.ndim == 0 for part in parts):
            weighted = [part * size for part, size in zip(parts, sizes, strict=True)]
            return torch.stack(weighted).sum() / sum(sizes)
        for part, size in zip(parts, sizes, strict=True):
            if not torch.is_tensor(part) or part.shape[:1] != (size,):
                raise InputError(
                    f"a network with memory is called once for each step of a sequence, so its "
                    f"output {name!r} must always be a scalar tensor, or have a row for each game"
                )
        return torch.cat(parts)

    return map_parts(join, *values)
