"""The decisions of one gradient step.

A *slot* is one of a network's actions. For a user's network the 52 slots are the 52 cards. For our
own they are the places in the hand that `core/features.py` describes.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np
from torch import Tensor, nn

from .models import Model, NetworkOutputs

NO_ROW = -1
FEWEST_ROWS = 2  # batch normalisation cannot learn from one


class Packing(Protocol):
    """How a minibatch's rows follow one another, for a network that has memory."""

    def next_rows(self) -> np.ndarray:
        """int64 `[n]`: for each row, the row of its seat's next decision, or NO_ROW."""

    def run(
        self, model: Model, network: nn.Module, inputs: Mapping[str, Tensor], everything: bool
    ) -> NetworkOutputs:
        """As `Minibatch.run`."""


@dataclass
class Minibatch:
    """Some decisions, with all that the loss needs to know about them. Each tensor has `n` rows.

    Attributes:
        inputs: What the network was given, by the names in `Model.input_specs`.
        action_mask: bool `[n, slots]`: which slots were legal.
        actions: int64 `[n]`: the slot that was played.
        log_probs: float32 `[n]`: its log probability at the time.
        advantages: float32 `[n]`: how much better than expected it turned out, normalised over
            all the decisions of the iteration.
        returns: float32 `[n]`: the critic's target.
        for_loss: What only a user's loss is given, by name. It has the hidden cards.
        packing: How the rows make up sequences, if they do.
    """

    inputs: dict[str, Tensor]
    action_mask: Tensor
    actions: Tensor
    log_probs: Tensor
    advantages: Tensor
    returns: Tensor
    for_loss: dict[str, Tensor] = field(default_factory=dict)
    packing: Packing | None = None

    def select(self, rows: Tensor, packing: Packing | None = None) -> "Minibatch":
        """A copy of these rows."""

        def take(tensor: Tensor) -> Tensor:
            return tensor.index_select(0, rows)

        return Minibatch(
            inputs={name: take(tensor) for name, tensor in self.inputs.items()},
            action_mask=take(self.action_mask),
            actions=take(self.actions),
            log_probs=take(self.log_probs),
            advantages=take(self.advantages),
            returns=take(self.returns),
            for_loss={name: take(tensor) for name, tensor in self.for_loss.items()},
            packing=packing,
        )

    def run(self, model: Model, network: nn.Module, everything: bool = False) -> NetworkOutputs:
        """What the model's network, or a copy, makes of these decisions, with a row for each.

        Unless `everything` is asked for, that may be only the logits and the values.
        """
        if self.packing is None:
            return model.run(network, self.inputs)
        return self.packing.run(model, network, self.inputs, everything)


class Sampler(Protocol):
    """Shares out an iteration's decisions among minibatches.

    Attributes:
        size: How many decisions the network must go through to learn from them all.
    """

    size: int

    def split(
        self, count: int, random: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, Packing | None]]:
        """The rows of each of `count` random minibatches, with their packing. Some may be empty."""


class SingleDecisions:
    """The `Sampler` for a network with no memory."""

    def __init__(self, rows: np.ndarray) -> None:
        self._rows = rows
        self.size = len(rows)

    def split(self, count: int, random: np.random.Generator) -> Iterator[tuple[np.ndarray, None]]:
        order = random.permutation(self._rows)
        if 0 < len(order) < count * FEWEST_ROWS:
            order = np.resize(order, count * FEWEST_ROWS)  # some are repeated
        # Rows that are in order are quicker to gather.
        return ((np.sort(rows), None) for rows in np.array_split(order, count))
