"""What the two learners share: the model, the optimiser, the opponents, and saving them."""

import dataclasses
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np
import torch

from lingerstone.agents.neural.files import AgentFile
from lingerstone.agents.neural.users_network import load_weights, weights_of
from lingerstone.agents.opponents import make_pool
from lingerstone.agents.training.settings import Config
from lingerstone.envs.batched.arena import Arena
from lingerstone.envs.batched.outcomes import count_deals
from lingerstone.envs.batched.saving import restore_arena, save_arena
from lingerstone.helpers.errors import InputError
from lingerstone.helpers.seeds import derive_seed, seed_range
from lingerstone.helpers.workers import SLOT

from .models import make_model
from .team import Team


class Learner(ABC):
    """An iteration depends on nothing but `save()` and its number, so a run resumes exactly."""

    def __init__(self, config: Config, team: Team, init: AgentFile | None) -> None:
        self.config, self.team, self.rules = config, team, config.resolved_rules
        if self.rules.scoring == "pot" and not self.rules.is_match:
            # The same contest, but a seat that is losing gains nothing by dragging the deal out.
            self.rules = dataclasses.replace(self.rules, scoring="win")
        self.device = choose_device(config.device)
        self.model = make_model(config, self.device)
        if init:
            self.model.start_from(init)
        self.networks = self.model.networks.to(self.device)
        self.parameters = self.model.parameters
        if not self.parameters:
            raise InputError("the network has no parameters to learn")
        self.optimizer = torch.optim.Adam(self.parameters, eps=1e-5, fused=True)

        opponents_seed = derive_seed(config.seed, "opponents", *team.label)
        players, opponents = self.rules.players, config.opponents
        self.pool = make_pool(opponents, players, opponents_seed) if opponents else []
        self.first_seed = derive_seed(config.seed, "training")
        every_seed = seed_range(self.first_seed, config.ppo.games)
        self.seeds = np.array_split(every_seed, team.size)[team.rank]
        self.arena = Arena.blank(self.rules, len(self.seeds), self.model.needs_history, True)
        # Payoffs are scaled so that one set of settings suits every scoring.
        spread = {"win": 1, "pot": players, "cards": 2}
        self.reward_scale = 1 / spread.get(self.rules.scoring, 2 * self.rules.hand_size)
        self._deals = np.zeros(2)  # played in this iteration, and stopped at the limit

    def iterate(self, iteration: int) -> dict[str, float]:
        """Play one rollout, learn from it, and return what to log."""
        self._deals[:] = 0
        seed = derive_seed(self.config.seed, "iteration", iteration, *self.team.label)
        torch.manual_seed(seed)  # for SB3, and for a user's dropout
        np.random.seed(seed % 2**32)  # noqa: NPY002
        learning_rate = self.config.ppo.learning_rate * (1 - iteration / self.config.iterations)
        metrics = self._iterate(iteration, seed, learning_rate)
        if not all(parameter.isfinite().all() for parameter in self.parameters):
            raise InputError(
                "training diverged: the weights are no longer finite; lower ppo.learning_rate"
            )
        played, at_limit = self.team.total(*self._deals)
        return metrics | {
            "learning_rate": learning_rate,
            "deals_at_limit": at_limit / max(1, played),
        }

    @abstractmethod
    def _iterate(self, iteration: int, seed: int, learning_rate: float) -> dict[str, float]: ...

    def count_endings(self, rows: np.ndarray) -> None:
        self._deals += count_deals(self.arena, rows)

    def save(self) -> dict[str, np.ndarray]:
        """Every worker must call it. The first gets all their games."""
        moments = {
            f"{index}.{name}": tensor.cpu().numpy()
            for index, state in self.optimizer.state_dict()["state"].items()
            for name, tensor in state.items()
        }
        parts = {"networks": weights_of(self.networks), "adam": moments}
        for rank, games in enumerate(self.team.gather(save_arena(self.arena))):
            parts[f"games{rank or ''}"] = games
        return {
            f"{part}/{name}": array
            for part, arrays in parts.items()
            for name, array in arrays.items()
        }

    def restore(self, saved: Mapping[str, np.ndarray]) -> None:
        failure = "the network has changed since the checkpoint"
        load_weights(self.networks, part_of(saved, "networks"), failure)
        optimizer = self.optimizer.state_dict()
        for key, array in part_of(saved, "adam").items():
            index, name = key.split(".")
            optimizer["state"].setdefault(int(index), {})[name] = torch.tensor(array)
        self.optimizer.load_state_dict(optimizer)
        restore_arena(self.arena, part_of(saved, f"games{self.team.rank or ''}"))


def part_of(saved: Mapping[str, np.ndarray], part: str) -> dict[str, np.ndarray]:
    return {
        key.partition("/")[2]: array for key, array in saved.items() if key.startswith(f"{part}/")
    }


def choose_device(name: str) -> torch.device:
    """The processes of a sweep or a run take the machine's GPUs in turn."""
    if name == "cuda" and not torch.cuda.is_available():
        raise InputError("device is cuda, but torch finds no CUDA device; choose auto or cpu")
    if name == "cpu" or not torch.cuda.is_available():
        return torch.device("cpu")
    slot = int(os.environ.get(SLOT) or os.environ.get("LOCAL_RANK") or 0)
    return torch.device("cuda", slot % torch.cuda.device_count())
