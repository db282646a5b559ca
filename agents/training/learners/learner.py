"""What the two learners share: the networks, the optimiser, and saving them."""

import dataclasses
from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np
import torch

from lingerstone.agents.neural.network import Critic, Policy
from lingerstone.agents.neural.trained import load_weights, weights_of
from lingerstone.agents.specs import make_agents
from lingerstone.agents.training.config import Config
from lingerstone.envs.batched.arena import Arena
from lingerstone.envs.batched.outcomes import outcomes_of
from lingerstone.envs.batched.saving import restore_arena, save_arena
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.seeds import derive_seed


class Learner(ABC):
    """An iteration depends on nothing but `save()` and its number, so a run resumes exactly."""

    arena: Arena

    def __init__(self, config: Config) -> None:
        self.config, self.rules = config, config.resolved_rules
        if self.rules.scoring == "pot" and not self.rules.is_match:
            # The same contest, but a seat that is losing gains nothing by dragging the deal out.
            self.rules = dataclasses.replace(self.rules, scoring="win")
        self.device = choose_device(config.device)
        self.opponents = make_agents(config.opponents, derive_seed(config.seed, "opponents"))
        self.first_seed = derive_seed(config.seed, "training")
        torch.manual_seed(derive_seed(config.seed, "weights"))
        self.policy = Policy(self.rules, config.network.width, config.network.layers)
        self.critic = Critic(
            self.rules, config.network.width, config.selfplay.critic == "all_hands"
        )
        self.networks = torch.nn.ModuleDict({"policy": self.policy, "critic": self.critic}).to(
            self.device
        )
        self.parameters = list(self.networks.parameters())
        self.optimizer = torch.optim.Adam(self.parameters, eps=1e-5, fused=True)
        # Payoffs are scaled so that one set of settings suits every scoring.
        spread = {"win": 1, "pot": self.rules.players, "cards": 2}
        self.reward_scale = 1 / spread.get(self.rules.scoring, 2 * self.rules.hand_size)
        self._deals = self._deals_at_limit = 0

    def iterate(self, iteration: int) -> dict[str, float]:
        """Play one rollout, learn from it, and return what to log."""
        self._deals = self._deals_at_limit = 0
        learning_rate = self.config.ppo.learning_rate * (1 - iteration / self.config.iterations)
        metrics = self._iterate(iteration, learning_rate)
        if not all(parameter.isfinite().all() for parameter in self.parameters):
            raise InputError(
                "training diverged: the weights are no longer finite; lower ppo.learning_rate"
            )
        at_limit = self._deals_at_limit / max(1, self._deals)
        return metrics | {"learning_rate": learning_rate, "deals_at_limit": at_limit}

    @abstractmethod
    def _iterate(self, iteration: int, learning_rate: float) -> dict[str, float]: ...

    def count_endings(self, rows: np.ndarray) -> None:
        outcomes = outcomes_of(self.arena, rows)
        self._deals += int(outcomes.deals_played.sum())
        self._deals_at_limit += int(outcomes.deals_at_limit.sum())

    def save(self) -> dict[str, np.ndarray]:
        moments = {
            f"{index}.{name}": tensor.cpu().numpy()
            for index, state in self.optimizer.state_dict()["state"].items()
            for name, tensor in state.items()
        }
        parts = {
            "networks": weights_of(self.networks),
            "adam": moments,
            "games": save_arena(self.arena),
        }
        return {
            f"{part}/{name}": array
            for part, arrays in parts.items()
            for name, array in arrays.items()
        }

    def restore(self, saved: Mapping[str, np.ndarray]) -> None:
        load_weights(self.networks, part_of(saved, "networks"))
        optimizer = self.optimizer.state_dict()
        for key, array in part_of(saved, "adam").items():
            index, name = key.split(".")
            optimizer["state"].setdefault(int(index), {})[name] = torch.tensor(array)
        self.optimizer.load_state_dict(optimizer)
        restore_arena(self.arena, part_of(saved, "games"))


def part_of(saved: Mapping[str, np.ndarray], part: str) -> dict[str, np.ndarray]:
    return {
        key.partition("/")[2]: array for key, array in saved.items() if key.startswith(f"{part}/")
    }


def choose_device(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("device is cuda, but torch finds no CUDA device; choose auto or cpu")
    return torch.device("cuda" if name != "cpu" and torch.cuda.is_available() else "cpu")
