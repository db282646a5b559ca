"""A user's network, as a learner trains it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lingerstone.agents.neural.files import UsersNetwork
from lingerstone.agents.neural.forward import Forward
from lingerstone.agents.neural.users_network import (
    build_network,
    forward_of,
    opening_views,
)
from lingerstone.agents.neural.wrappers import TorchAgent, legal_cards
from lingerstone.envs.core.store import GameStore
from lingerstone.envs.engine.bits import CARDS
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import Views
from lingerstone.envs.players.bots import Bot
from lingerstone.envs.players.memory import Memory, fits_a_checkpoint, map_parts
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.seeds import derive_seed
from lingerstone.helpers.users_code import users_code
from lingerstone.training.settings import Config

from .models import Inputs, InputSpec, Model, NetworkOutputs


class _UsersSnapshot(TorchAgent):
    """A copy of the policy, which is made anew in every iteration."""

    def _forward_of(self, module: Any, name: str) -> Forward:
        """It is offered the history, as the policy is."""
        return Forward.of(module, name, self.history, offer_history=True)

    def _require_sound(self, rules: Rules) -> None:
        """The trial has checked the network once for all its copies."""


class UsersModel(Model):
    """A user's module. Its inputs are those that its `forward` takes, and its slots are cards."""

    slots = CARDS
    slots_are_cards = True

    def __init__(self, config: Config, device: torch.device, network: UsersNetwork) -> None:
        super().__init__(config, device)
        self._network = network
        self._network_class = config.network_class
        self._seed = derive_seed(config.seed, "weights")
        self.network = self._build()
        self.networks = nn.ModuleDict({"policy": self.network})
        self._forward = forward_of(self.network, network)
        self._call = self._sped_up(self._forward.__call__)
        self._call_on_sequences = self._sped_up(self._forward.sequence)
        self.has_memory = self._forward.has_memory
        self.has_sequence = self._forward.has_sequence
        if self.has_memory and not fits_a_checkpoint(self.first_memory(self.network, np.arange(1))):
            raise InputError(
                f"the memory of the network {network.name} must be made of tensors, or arrays of "
                "numbers, so that a checkpoint can hold it; in place of a list of them, use a tuple"
            )

        example = self._forward.arrays(opening_views(self.rules, games=1))
        self.input_specs = {
            name: InputSpec(array.shape[1:], array.dtype.type) for name, array in example.items()
        }
        self.needs_history = "new_plays" in example or "forecasts" in example or network.history > 0
        as_given = self._forward.cast(self.network, self.tensors(example))
        self._input_types = {name: tensor.dtype for name, tensor in as_given.items()}

    def _build(self) -> nn.Module:
        return build_network(
            self._network, self.rules, self._seed, self._network_class, self.device
        )

    def _encode(
        self, store: GameStore, rows: np.ndarray, inputs: Inputs, cards: np.ndarray
    ) -> None:
        views = Views.in_rows(store, rows, skips_forced=True)
        for name, array in self._forward.arrays(views).items():
            inputs[name][:] = array
        cards[:] = legal_cards(views.action_mask)

    def encode_endings(self, store: GameStore, rows: np.ndarray, seats: np.ndarray) -> Inputs:
        return self._forward.arrays(Views.in_rows(store, rows, seats, skips_forced=True))

    def first_memory(self, network: nn.Module, seeds: np.ndarray) -> Memory:
        return self._forward.first_memory(network, seeds) if self.has_memory else None

    def copy_policy(self) -> nn.Module:
        """It is built afresh, since `copy.deepcopy` mishandles many modules.

        A deep copy fails on a lock or a computed weight, leaves a closure pointing at the
        original, and scatters a recurrent layer's weights over a GPU's memory.
        """
        module = self._build()
        module.load_state_dict(self.policy.state_dict())
        return module

    def snapshot_agent(self, policy: nn.Module) -> Bot:
        return _UsersSnapshot(policy, self._network.history, temperature=1, name="snapshot")

    def run(
        self, network: nn.Module, inputs: Mapping[str, Tensor], memory: Memory = None
    ) -> NetworkOutputs:
        with users_code(f"the network {self._network.name} failed"):
            before = map_parts(lambda part: part, memory)  # the network may change a dict
            returned = self._call(network, self._copies(inputs), memory)
            named = self._forward.named_outputs(returned, rows=len(inputs["observation"]))
            return self._outputs(named, before)

    def run_sequence(
        self, network: nn.Module, inputs: Mapping[str, Tensor], valid: Tensor
    ) -> NetworkOutputs:
        with users_code(f"the network {self._network.name} failed in forward_sequence"):
            named = self._call_on_sequences(network, self._copies(inputs), valid.clone())
            return self._outputs(named)

    def _copies(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
        """So that a network which works in place cannot spoil the rollout."""
        return {name: one.to(self._input_types[name], copy=True) for name, one in inputs.items()}
