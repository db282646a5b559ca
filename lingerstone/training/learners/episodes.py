"""Minibatches for a network that has `forward_sequence`: whole episodes, each of one seat.

Their cost is bounded in three ways.

- An episode waits until it has ended, so the network usually goes through each decision once.
  Lest its decisions grow stale, one that has lasted 4, 8, 16 or more rollouts is also learned from
  as far as it has got. The later passes read those decisions again, but do not learn from them.
  That is less than three passes in all, however long it lasts.
- A minibatch has about `ppo.minibatch` decisions, give or take one episode.
- Its episodes go through the network in groups of like length, so little is padding.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from lingerstone.envs.players.memory import map_parts
from lingerstone.helpers.errors import InputError

from .decisions import READY, WAITING, Decisions
from .minibatch import NO_ROW
from .models import Model, NetworkOutputs
from .sequences import RowsInOrder, join_outputs

MOST_ROLLOUTS_UNLEARNED = 4  # of an episode's first; it is a power of two
LEAST_FILLED = 0.75  # share of a row that is not padding


def due_rows(decisions: Decisions, is_last: bool) -> np.ndarray:
    """The decisions to learn from now. In a run's last iteration they are all that are ready."""
    notes = decisions.notes
    episodes, first_rows = np.unique(decisions.episodes(), return_index=True)
    ages = notes.age[first_rows]
    is_overdue = (ages >= MOST_ROLLOUTS_UNLEARNED) & (np.bitwise_count(ages) == 1)
    due = episodes[(notes.endings[first_rows] > 0) | is_overdue | is_last]
    return np.flatnonzero((notes.status == READY) & np.isin(decisions.episodes(), due))


class Group(NamedTuple):
    """The episodes of one call of `forward_sequence`.

    Attributes:
        inputs: Each `[n, T, ...]`. A row is padded by repeating its last decision.
        valid: bool `[n, T]`: false for the padding.
        learned: The places of the minibatch's decisions, once those two axes are flattened.
    """

    inputs: dict[str, Tensor]
    valid: Tensor
    learned: Tensor


@dataclass
class PaddedEpisodes:
    """The `Packing` of a minibatch whose rows are one episode after another, `counts` of each."""

    groups: list[Group]
    counts: np.ndarray

    def next_rows(self) -> np.ndarray:
        next_rows = np.arange(self.counts.sum()) + 1
        next_rows[self.counts.cumsum() - 1] = NO_ROW
        return next_rows

    def run(
        self, model: Model, network: nn.Module, inputs: Mapping[str, Tensor], everything: bool
    ) -> NetworkOutputs:
        return join_outputs([_run(model, network, one, everything) for one in self.groups])


def _run(model: Model, network: nn.Module, group: Group, everything: bool) -> NetworkOutputs:
    """The outputs for the group's decisions that are learned from, with a row for each."""

    def learned(output: Any) -> Tensor:
        if torch.is_tensor(output) and output.ndim == 0:
            return output
        if not torch.is_tensor(output) or output.shape[:2] != group.valid.shape:
            raise InputError(
                "each output of forward_sequence must be a tensor [n, T, ...], or a scalar tensor"
            )
        return output.flatten(0, 1).index_select(0, group.learned)

    outputs = model.run_sequence(network, group.inputs, group.valid)
    others = map_parts(learned, outputs.others) if everything else {}
    return NetworkOutputs(learned(outputs.logits), learned(outputs.values), others=others)


class Episodes(RowsInOrder):
    """The `Sampler` of the episodes that these rows belong to."""

    def __init__(self, model: Model, decisions: Decisions, rows: np.ndarray) -> None:
        episodes = decisions.episodes()
        is_read = np.isin(episodes, episodes[rows]) & (decisions.notes.status != WAITING)
        super().__init__(np.flatnonzero(is_read), episodes)
        self._model = model
        self._inputs = decisions.inputs_in(slice(len(decisions)))
        self._is_learned = np.zeros(len(decisions), bool)
        self._is_learned[rows] = True

    def split(
        self, count: int, random: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, PaddedEpisodes | None]]:
        """Each is a random sample. Sorting all by length would put the losers of deals together."""
        for numbers in self._longest_first(count, random):
            yield self._pad(numbers) if len(numbers) else (numbers, None)

    def _pad(self, numbers: np.ndarray) -> tuple[np.ndarray, PaddedEpisodes]:
        tensor = self._model.tensor
        groups, learned_rows, counts = [], [], []
        while len(numbers):
            lengths = self._lengths[numbers]
            alike, numbers = np.split(numbers, [np.sum(lengths >= LEAST_FILLED * lengths[0])])
            rows, valid = self._padded_rows(alike)
            index = tensor(rows.ravel())
            inputs = {
                name: column.index_select(0, index).unflatten(0, rows.shape)
                for name, column in self._inputs.items()
            }
            is_learned = valid & self._is_learned[rows]
            groups.append(Group(inputs, tensor(valid), tensor(np.flatnonzero(is_learned))))
            learned_rows.append(rows[is_learned])
            counts.append(is_learned.sum(1))
        return np.concatenate(learned_rows), PaddedEpisodes(groups, np.concatenate(counts))
