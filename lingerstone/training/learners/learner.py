"""What every learner has: a model, an optimiser, games in progress, and a way to save them all."""

import dataclasses
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Mapping

import numpy as np
import torch

from lingerstone.agents.neural.files import AgentFile
from lingerstone.agents.neural.torch_modes import seeded
from lingerstone.agents.neural.users_network import load_weights, weights_of
from lingerstone.agents.opponents import make_pool
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.players.arena import Arena
from lingerstone.envs.players.outcomes import count_deals
from lingerstone.envs.players.saving import restore_arena, save_arena
from lingerstone.helpers.seeds import derive_seed, seed_range
from lingerstone.training.algorithms import LEARNERS
from lingerstone.training.settings import Config
from lingerstone.training.torch_settings import choose_device

from .group import Arrays, WorkerGroup
from .labels import RivalLabels
from .model_choice import device_for, make_model
from .models import LOSS
from .users_loss import UsersLoss

MOST_DEALS_COPIED = 16

Metrics = dict[str, float]


class Learner(ABC):
    """Trains a model, one iteration at a time. A subclass supplies `set_up` and `learn`.

    A run resumes exactly because an iteration depends only on its number and on what `save`
    returns: the model's networks, the optimiser and the games. A subclass that carries anything
    else from one iteration to the next must extend `save` and `restore`, or `save_games` and
    `restore_games` if each worker has its own.

    Attributes:
        group: The workers that share the run. Each has a learner of its own.
        rules: The rules that it trains under.
        model: The network, ours or a user's.
        users_loss: The config's `loss`, or None.
        parameters: Those of the model's parameters that learn.
        optimizer: Adam over those. Its learning rate is set before each iteration.
        pool: The config's `opponents`, as agents.
        rival_labels: Numbers all who may sit beside the policy, for `users_loss`.
        arena: This worker's share of the games. Forced plays are made for the learner.
        seeds: The seed of each of those games' first episode.
        reward_scale: Multiply rewards by this, so that one set of settings suits every scoring.
    """

    def __init__(
        self, config: Config, group: WorkerGroup | None = None, init: AgentFile | None = None
    ) -> None:
        self.config = config
        self.group = group or WorkerGroup()
        self.rules = _rules_to_train_under(config.resolved_rules)
        self.reward_scale = 1 / _size_of_payoffs(self.rules)

        self.device = choose_device(device_for(config))
        self.model = make_model(config, self.device)
        if init:
            self.model.start_from(init)

        self.pool = []
        if config.opponents:
            opponents_seed = derive_seed(config.seed, "opponents", *self.group.seed_label)
            self.pool = make_pool(config.opponent_pool, self.rules.players, opponents_seed)
        self.rival_labels = RivalLabels(config, self.pool)

        self.users_loss = None
        if config.loss is not None:
            self.users_loss = UsersLoss(config, self.model, self.rival_labels.names)
            if self.users_loss.module is not None:
                # There it learns, is saved, and is kept alike on all the workers.
                self.model.networks[LOSS] = self.users_loss.module
        self.parameters = self.model.trainable_parameters()
        self.optimizer = self.model.make_optimizer()

        self.first_seed = derive_seed(config.seed, "training")
        all_seeds = seed_range(self.first_seed, config.ppo.games)
        self.seeds = np.array_split(all_seeds, self.group.world_size)[self.group.rank]
        self.arena = Arena.blank(
            self.rules,
            len(self.seeds),
            keep_history=self.model.needs_history,
            skip_forced=True,
            threads=config.threads,
        )
        # A network reads only the end of a log, which is quicker to copy whole than to share.
        rivals = [bot for lineup in self.pool for bot in lineup.agents.values()]
        is_short = 0 < (self.rules.deals or 0) <= MOST_DEALS_COPIED
        self.arena.store.shares_pasts = not is_short or any(bot.needs_history for bot in rivals)
        self._deals_played = 0
        self._deals_at_limit = 0
        self.set_up()

    @abstractmethod
    def set_up(self) -> None:
        """Seat the opponents in `arena`, and deal its games from `seeds`."""

    @abstractmethod
    def learn(self, iteration: int, seed: int) -> Metrics:
        """Play `ppo.rollout` decisions in every game, and update the model.

        Draw all chance from `seed`, with which torch and NumPy have already been seeded. Call
        `count_endings` as episodes end.

        Returns:
            The figures to log, which must include `decisions`: how many were learned from.
        """

    def iterate(self, iteration: int) -> Metrics:
        """Prepare for `learn`, call it, and return all the figures to log."""
        seed = derive_seed(self.config.seed, "iteration", iteration, *self.group.seed_label)
        learning_rate = self.config.ppo.learning_rate * (1 - iteration / self.config.iterations)
        self.optimizer.param_groups[0]["lr"] = learning_rate
        self._deals_played = 0
        self._deals_at_limit = 0
        self._broadcast_networks()

        self.model.expect_finite_weights()
        with seeded(seed, self.device):
            metrics = self.learn(iteration, seed)
        self.model.expect_finite_weights()
        self.model.checks.require()

        played, at_limit = self.group.all_reduce_sum(self._deals_played, self._deals_at_limit)
        return {
            **metrics,
            "learning_rate": learning_rate,
            "deals_at_limit": at_limit / max(1, played),
        }

    def count_endings(self, rows: np.ndarray) -> None:
        """Count the deals of the episodes that have just ended in these rows, for the log."""
        played, at_limit = count_deals(self.arena, rows)
        self._deals_played += played
        self._deals_at_limit += at_limit

    def _broadcast_networks(self) -> None:
        """Give every worker the networks of rank 0, which are the ones that a checkpoint holds.

        Averaging the gradients does not keep everything alike. Batch normalisation's statistics,
        for one, follow each worker's own games.
        """
        if self.group.world_size == 1:
            return
        weights = self.group.broadcast_arrays(weights_of(self.model.networks))
        if self.group.rank != 0:
            load_weights(self.model.networks, weights, "the workers' networks differ")

    def save(self) -> dict[str, np.ndarray]:
        """The arrays of a checkpoint, named `part/name`. Every worker must call it."""
        parts: dict[str, Arrays] = {
            "networks": weights_of(self.model.networks),
            "adam": self._optimizer_arrays(),
        }
        for rank, games in enumerate(self.group.all_gather(self.save_games())):
            parts[_games_part(rank)] = games
        return as_one(parts)

    def restore(self, saved: Arrays) -> None:
        """Take up what `save` returned."""
        failure = "the network has changed since the checkpoint"
        load_weights(self.model.networks, part_of(saved, "networks"), failure)
        self._restore_optimizer(part_of(saved, "adam"))
        self.restore_games(part_of(saved, _games_part(self.group.rank)))

    def save_games(self) -> dict[str, np.ndarray]:
        """This worker's own part of a checkpoint."""
        return save_arena(self.arena)

    def restore_games(self, saved: Arrays) -> None:
        restore_arena(self.arena, saved)

    def _optimizer_arrays(self) -> Arrays:
        """Adam's state, named as in `3.exp_avg`, where 3 is an index into `parameters`."""
        return {
            f"{index}.{name}": tensor.cpu().numpy().copy()
            for index, state in self.optimizer.state_dict()["state"].items()
            for name, tensor in state.items()
        }

    def _restore_optimizer(self, arrays: Arrays) -> None:
        state: dict[int, dict[str, torch.Tensor]] = {}
        for key, array in arrays.items():
            index, name = key.split(".")
            tensor = torch.tensor(array)
            if name != "step":
                # In memory, Adam lays a moment out like its parameter. Another layout could round
                # differently, and a file keeps none.
                tensor = torch.empty_like(self.parameters[int(index)]).copy_(tensor)
            state.setdefault(int(index), {})[name] = tensor
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": state})


def make_learner(
    config: Config, group: WorkerGroup | None = None, init: AgentFile | None = None
) -> Learner:
    """Make the config's learner. It works alone unless it is given a group of workers."""
    learner_class = pkgutil.resolve_name(f"{__package__}.{LEARNERS[config.algorithm].path}")
    return learner_class(config, group, init)


def as_one(parts: Mapping[str, Arrays]) -> dict[str, np.ndarray]:
    """The arrays of all these parts of a checkpoint, each named `part/name`."""
    return {f"{part}/{name}": one for part, named in parts.items() for name, one in named.items()}


def part_of(saved: Mapping[str, np.ndarray], part: str) -> dict[str, np.ndarray]:
    """The arrays of a checkpoint that are named `part/name`, by `name` alone."""
    prefix = f"{part}/"
    return {key.removeprefix(prefix): one for key, one in saved.items() if key.startswith(prefix)}


def _games_part(rank: int) -> str:
    return "games" if rank == 0 else f"games{rank}"


def _rules_to_train_under(rules: Rules) -> Rules:
    """A single deal for a pot is learned as a deal for a win.

    The contest is the same, but a seat that is losing gains nothing by dragging the deal out.
    """
    if rules.scoring == "pot" and not rules.is_match:
        return dataclasses.replace(rules, scoring="win")
    return rules


def _size_of_payoffs(rules: Rules) -> int:
    """Roughly how far apart a good deal and a bad one are, in points."""
    sizes = {"win": 1, "pot": rules.players, "cards": 2}
    return sizes.get(rules.scoring, 2 * rules.hand_size)
