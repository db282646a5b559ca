"""PPO with one policy in every seat. Read `_iterate`, then on down."""

import copy

import numpy as np
import torch

from lingerstone.agents.neural.features import pick_slots
from lingerstone.agents.neural.files import AgentFile
from lingerstone.agents.training.settings import Config
from lingerstone.envs.batched.kernels import CALLER
from lingerstone.helpers.seeds import derive_seed

from .advantages import seat_advantages
from .learner import Learner
from .loss import LOGGED
from .models import Model
from .team import Team


class Rollout:
    """One decision for each [step, game]. The arrays are written in place, again and again."""

    def __init__(self, model: Model, *shape: int) -> None:
        self.inputs, self.cards = model.blank(*shape)
        self.seats, self.slots = np.zeros((2, *shape), np.int64)
        self.terminated, self.truncated = np.zeros((2, *shape), bool)
        self.log_probs, self.values = np.zeros((2, *shape), np.float32)
        self.rewards = np.zeros((*shape, model.rules.players), np.float32)


class SelfPlayLearner(Learner):
    def __init__(self, config: Config, team: Team, init: AgentFile | None) -> None:
        super().__init__(config, team, init)
        mixing, enrol, others = (
            config.selfplay,
            self.arena.roster.enrol,
            range(1, self.rules.players),
        )
        copies = range(mixing.snapshots * (mixing.snapshot_share > 0))
        snapshots = [copy.deepcopy(self.networks["policy"]).eval() for _ in copies]
        self.networks["snapshots"] = self._snapshots = torch.nn.ModuleList(snapshots)

        # Each seat draws one of these rows, and takes the agent at its place from the learner.
        tables = [[enrol(lineup.agents[place]) for place in others] for lineup in self.pool]
        self._snapshot_numbers = [enrol(self.model.snapshot_agent(one)) for one in snapshots]
        tables += [[number] * len(others) for number in (*self._snapshot_numbers, CALLER)]
        self._tables = np.array([[CALLER, *table] for table in tables])
        weight = sum(lineup.weight for lineup in self.pool)
        shares = [mixing.opponent_share * lineup.weight / weight for lineup in self.pool]
        shares += [mixing.snapshot_share / len(snapshots) for _ in snapshots]
        self._share_limits = np.cumsum(shares)

        sizes = [one.numel() for one in self.parameters]
        self._gradient = torch.cat([one.detach().flatten() for one in self.parameters])
        for parameter, part in zip(self.parameters, self._gradient.split(sizes), strict=True):
            parameter.grad = part.view_as(parameter)  # so that one write sets them all

        self._rollout = Rollout(self.model, config.ppo.rollout, len(self.seeds))
        self._random = np.random.default_rng(derive_seed(self.first_seed, *team.label))
        self._deal(self.arena.rows, self.seeds)

    def _iterate(self, iteration: int, seed: int, learning_rate: float) -> dict[str, float]:
        self._random, rollout, ppo = np.random.default_rng(seed), self._rollout, self.config.ppo
        self.team.share(list(self.networks.buffers()))  # such as batch normalisation's
        self._refresh_snapshots(iteration)
        self.model.begin_rollout()
        for step in range(ppo.rollout):
            self._play(step)
        endings = rollout.terminated, rollout.truncated
        advantages, usable = seat_advantages(
            rollout.seats, rollout.values, rollout.rewards, *endings, ppo.gamma, ppo.gae_lambda
        )
        self.optimizer.param_groups[0]["lr"] = learning_rate
        self.networks["policy"].train()
        return self._learn(advantages.ravel(), np.flatnonzero(usable))

    def _refresh_snapshots(self, iteration: int) -> None:
        turn, overdue = divmod(iteration, self.config.selfplay.snapshot_every)
        if self._snapshots and not overdue:
            oldest = self._snapshots[turn % len(self._snapshots)]
            oldest.load_state_dict(self.networks["policy"].state_dict())
        for number, snapshot in zip(self._snapshot_numbers, self._snapshots, strict=True):
            self.arena.roster.replace(number, self.model.snapshot_agent(snapshot))

    def _play(self, step: int) -> None:
        """One decision in every game, then whatever follows without one."""
        rollout, arena = self._rollout, self.arena
        inputs, cards = [array[step] for array in rollout.inputs], rollout.cards[step]
        logits, rollout.values[step] = self.model.decide(arena.store, inputs, cards)
        slots, rollout.log_probs[step] = pick_slots(arena.states, arena.rows, logits, cards, 1.0)
        rollout.slots[step], rollout.seats[step] = slots, arena.seatings["seat"]

        out = arena.new_outputs(observe=False)
        arena.carry_out(cards[arena.rows, slots], arena.rows, out)
        rollout.rewards[step] = out.rewards * self.reward_scale
        rollout.terminated[step], rollout.truncated[step] = out.terminated, out.truncated
        self.count_endings(ended := np.flatnonzero(out.ended))
        self._deal(ended)

    def _deal(self, rows: np.ndarray, seeds: np.ndarray | None = None) -> None:
        """Seat the opponents and play up to a decision; again for a deal that has none."""
        players = self.rules.players
        while len(rows):
            agents, out = None, self.arena.new_outputs(observe=False)
            if len(self._share_limits):
                draws = len(rows), players if self.config.selfplay.draw == "seat" else 1
                drawn = np.searchsorted(self._share_limits, self._random.random(draws))
                learner = self._random.integers(players, size=(len(rows), 1))
                agents = self._tables[drawn, (np.arange(players) - learner) % players]
            self.arena.deal(rows, seeds, agents, out=out)
            rows, seeds = np.flatnonzero(out.ended), None

    def _learn(self, advantages: np.ndarray, usable: np.ndarray) -> dict[str, float]:
        rollout, ppo, team = self._rollout, self.config.ppo, self.team
        returns = advantages + rollout.values.ravel()
        kept = np.stack([advantages[usable], returns[usable]]).astype(float)
        decisions, starved, *sums = team.total(
            len(usable), len(usable) < 2, *kept.sum(axis=1), *(kept**2).sum(axis=1)
        )
        if starved:
            return {"decisions": 0}
        means, squares = np.reshape(sums, (2, 2)) / decisions
        variances = np.maximum(squares - means**2, 0)
        advantages = ((advantages - means[0]) / (variances[0] ** 0.5 + 1e-8)).astype(np.float32)
        stored = *rollout.inputs, rollout.cards, rollout.slots, rollout.log_probs
        columns = [self.model.tensor(array).flatten(0, 1) for array in stored]
        columns += [self.model.tensor(advantages), self.model.tensor(returns)]

        logged, minibatches = [], -(-int(decisions) // ppo.minibatch)
        for _ in range(ppo.epochs):
            order = self._random.permutation(usable)
            order = np.resize(order, max(len(order), 2 * minibatches))  # so that none is empty
            for batch in self.model.tensor(order).tensor_split(minibatches):
                gradient, figures = self.model.gradient(columns, batch)
                self._descend(team.average(gradient))
                logged.append(figures)
        totals = team.total(*torch.stack(logged).mean(0).tolist())
        metrics = {name: total / team.size for name, total in zip(LOGGED, totals, strict=True)}
        explained = 1 - variances[0] / (variances[1] + 1e-8)
        return metrics | {"explained_variance": float(explained), "decisions": decisions}

    def _descend(self, gradient: torch.Tensor) -> None:
        scale = (self.config.ppo.max_gradient / (gradient.norm() + 1e-6)).clamp(max=1)
        torch.mul(gradient, scale, out=self._gradient)
        self.optimizer.step()
