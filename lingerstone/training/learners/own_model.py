"""Our own network, as a learner trains it.

It exists twice. `neural/network.py` defines it in torch, and all learning goes through
that. `neural/inference.py` is a compiled copy of its forward pass, which plays the rollouts
(`OwnModel.decide`), the snapshots and the saved agent. A change to one needs the same change to the
other, and tests/test_inference.py compares them. To try out another network, write it as a user's,
which runs in torch alone.
"""

import copy
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from lingerstone.agents.neural.files import CRITIC, AgentFile
from lingerstone.agents.neural.inference import infer_rows, pack_weights
from lingerstone.agents.neural.network import Critic, Policy
from lingerstone.agents.neural.torch_modes import seeded
from lingerstone.agents.neural.trained import TrainedAgent
from lingerstone.agents.neural.users_network import (
    load_weights,
    weights_of,
)
from lingerstone.envs.core import features
from lingerstone.envs.core.store import GameStore
from lingerstone.envs.engine.bits import SUITS
from lingerstone.envs.players.bots import Bot
from lingerstone.envs.players.memory import Memory
from lingerstone.helpers.seeds import derive_seed
from lingerstone.training.settings import Config

from .models import Inputs, InputSpec, Model, NetworkOutputs, Predictions

# Rollouts are compiled while `network.width * threads` is at most this. Past it, torch is faster.
WIDEST_COMPILED = 256


class OwnModel(Model):
    """Our own network. Its inputs and slots are those of `core/features.py`."""

    needs_history = False
    slots_are_cards = False

    def __init__(self, config: Config, device: torch.device) -> None:
        super().__init__(config, device)
        width = config.network.width
        self._critic_sees_all = config.selfplay.critic == "all_hands"
        self._compiled = width * config.threads <= WIDEST_COMPILED and not self._critic_sees_all
        if self._compiled:
            self.playing_device = torch.device("cpu")
        self._call = self._sped_up(_call_own_network)

        with seeded(derive_seed(config.seed, "weights"), torch.device("cpu")):
            policy = Policy(self.rules, width, config.network.layers)
            self._critic = Critic(self.rules, width, self._critic_sees_all)
        self.networks = nn.ModuleDict({"policy": policy, "critic": self._critic}).to(device)
        self.network = nn.ModuleDict(dict(self.networks))  # without what is added to those later

        self.slots = SUITS * features.slot_count(self.rules)
        shape = (SUITS, features.row_size(self.rules))
        self.input_specs = {"features": InputSpec(shape, np.float32)}
        if self._critic_sees_all:
            shape = (SUITS, features.hidden_row_size(self.rules))
            self.input_specs["hidden_features"] = InputSpec(shape, np.float32)

    def _encode(
        self, store: GameStore, rows: np.ndarray, inputs: Inputs, cards: np.ndarray
    ) -> None:
        features.write_features(self.rules.is_match, store.states, rows, inputs["features"], cards)
        if self._critic_sees_all:
            features.write_hidden_features(store.states, rows, inputs["hidden_features"])

    def encode_endings(self, store: GameStore, rows: np.ndarray, seats: np.ndarray) -> Inputs:
        states = features.as_if_to_lead(store.states[rows], seats)
        encoded, _cards = features.encode(self.rules, states, np.arange(len(rows)))
        return {"features": encoded}

    def begin_rollout(self) -> None:
        super().begin_rollout()
        if self._compiled:
            self._packed_weights = pack_weights(self.rules, self.weights(), temperature=1)

    def decide(
        self, store: GameStore, inputs: Inputs, cards: np.ndarray, memory: Memory = None
    ) -> Predictions:
        """The compiled network runs on the CPU, so a GPU is used only between rollouts."""
        if not self._compiled:
            return super().decide(store, inputs, cards)
        logits = np.empty(cards.shape, np.float32)
        values = np.empty(len(cards), np.float32)
        infer_rows(store.states, self._packed_weights, inputs["features"], cards, logits, values)
        return Predictions(logits, values)

    def copy_policy(self) -> nn.Module:
        return copy.deepcopy(self.policy).eval()

    def snapshot_agent(self, policy: nn.Module) -> Bot:
        return TrainedAgent("snapshot", AgentFile(self.rules, weights_of(policy), temperature=1))

    def run(
        self, network: Any, inputs: Mapping[str, Tensor], memory: Memory = None
    ) -> NetworkOutputs:
        return self._outputs(self._call(network, inputs))

    def weights(self) -> dict[str, np.ndarray]:
        critic = {CRITIC + name: array for name, array in weights_of(self._critic).items()}
        return super().weights() | critic

    def start_from(self, file: AgentFile) -> None:
        """Take the file's policy, and its critic too if it has one of the same kind."""
        super().start_from(file)
        if file.weights.keys() == self.weights().keys():
            critic = {name: file.weights[CRITIC + name] for name in self._critic.state_dict()}
            load_weights(self._critic, critic, "init does not fit the critic")


def _call_own_network(network: Any, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]:
    logits, suits = network.policy(inputs["features"])  # the policy never sees a hidden card
    values = network.critic(suits, inputs.get("hidden_features"))
    return {"logits": logits, "values": values, "suits": suits}
