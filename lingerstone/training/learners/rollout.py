"""What self-play remembers of its games, and the minibatches that it learns from.

A *slot* is one of a network's actions. For a user's network the 52 slots are the 52 cards. For our
own they are the places in the hand that `core/features.py` describes.
"""

from dataclasses import dataclass, field

import numpy as np
from torch import Tensor, nn

from lingerstone.envs.core.features import EMPTY_SLOT

from .models import Model, NetworkOutputs
from .sequences import Packing, unroll


@dataclass
class Minibatch:
    """Some decisions, with all that the loss needs to know about them. Each tensor has `n` rows.

    Attributes:
        inputs: What the network was given, by the names in `Model.input_specs`.
        action_mask: bool `[n, slots]`: which slots were legal.
        actions: int64 `[n]`: the slot that was played.
        log_probs: float32 `[n]`: its log probability at the time.
        advantages: float32 `[n]`: how much better than expected it turned out, normalised over
            the whole rollout.
        returns: float32 `[n]`: the critic's target.
        for_loss: What only a user's loss is given, by name. It has the hidden cards.
        packing: How the rows make up sequences, if the network has memory.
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
        """What the model's network, or a copy, makes of `inputs`. See `unroll` for `everything`."""
        if self.packing is None:
            return model.run(network, self.inputs)
        return unroll(model, network, self.inputs, self.packing, everything)


class Rollout:
    """One decision for each step of each game. Every iteration overwrites the same arrays.

    Consecutive steps of a game usually belong to different seats.

    Attributes:
        inputs: What the network was given, by name, each `[steps, games, ...]`.
        cards: int8 `[steps, games, slots]`: the legal card in each slot, or EMPTY_SLOT.
        seats: int64 `[steps, games]`: who chose.
        actions: int64 `[steps, games]`: the slot that it chose.
        log_probs: float32 `[steps, games]`: the log probability of that slot.
        values: float32 `[steps, games]`: the critic's value of the position to that seat.
        rewards: float32 `[steps, games, players]`: what every seat earned before the next decision.
        terminated: bool `[steps, games]`: whether the episode then came to its end.
        truncated: bool `[steps, games]`: whether it was then cut short at the play limit.
    """

    def __init__(self, model: Model, steps: int, games: int) -> None:
        self._model = model
        self.inputs, self.cards = model.blank(steps, games)
        self.seats = np.zeros((steps, games), np.int64)
        self.actions = np.zeros((steps, games), np.int64)
        self.log_probs = np.zeros((steps, games), np.float32)
        self.values = np.zeros((steps, games), np.float32)
        self.rewards = np.zeros((steps, games, model.rules.players), np.float32)
        self.terminated = np.zeros((steps, games), bool)
        self.truncated = np.zeros((steps, games), bool)

    def inputs_at(self, step: int) -> dict[str, np.ndarray]:
        """One step's inputs, each `[games, ...]`. Writing to them writes to the rollout."""
        return {name: array[step] for name, array in self.inputs.items()}

    def as_batch(
        self, advantages: np.ndarray, returns: np.ndarray, for_loss: dict[str, np.ndarray]
    ) -> Minibatch:
        """Every decision, on the model's device, given these further `[steps, games, ...]` arrays.

        The decision at `[step, game]` is in row `step * games + game`.
        """

        def flat(array: np.ndarray) -> Tensor:
            return self._model.tensor(array).flatten(0, 1)

        return Minibatch(
            inputs={name: flat(array) for name, array in self.inputs.items()},
            action_mask=flat(self.cards != EMPTY_SLOT),
            actions=flat(self.actions),
            log_probs=flat(self.log_probs),
            advantages=flat(advantages),
            returns=flat(returns),
            for_loss={name: flat(array) for name, array in for_loss.items()},
        )
