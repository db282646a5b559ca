"""PPO with one policy in every seat. Read `_iterate`, then on down."""

import copy

import numpy as np
import torch

from lingerstone.agents.neural import features as inputs
from lingerstone.agents.neural.trained import TrainedAgent
from lingerstone.agents.training.config import Config
from lingerstone.envs.batched.arena import Arena
from lingerstone.envs.batched.kernels import CALLER
from lingerstone.envs.engine.bits import SUITS
from lingerstone.helpers.seeds import derive_seed, seed_range

from .advantages import seat_advantages
from .learner import Learner
from .loss import LOGGED, ppo_loss

ILLEGAL_PENALTY = 60  # taken off an illegal slot's logit; much more and exp() turns slow


class Rollout:
    """One decision for each [step, game]. The arrays are written in place, again and again."""

    def __init__(self, config: Config) -> None:
        rules, shape = config.resolved_rules, (config.ppo.rollout, config.ppo.games)
        hidden_size = inputs.hidden_row_size(rules) if config.selfplay.critic == "all_hands" else 0
        self.features = np.zeros((*shape, SUITS, inputs.row_size(rules)), np.float32)
        self.hidden = np.zeros((*shape, SUITS, hidden_size), np.float32)
        self.cards = np.zeros((*shape, SUITS * inputs.slot_count(rules)), np.int8)
        self.seats, self.slots = np.zeros((2, *shape), np.int64)
        self.terminated, self.truncated = np.zeros((2, *shape), bool)
        self.log_probs, self.values = np.zeros((2, *shape), np.float32)
        self.rewards = np.zeros((*shape, rules.players), np.float32)


class SelfPlayLearner(Learner):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        mixing = config.selfplay
        snapshots = [
            copy.deepcopy(self.policy)
            for _ in range(mixing.snapshots * (mixing.snapshot_share > 0))
        ]
        self.networks["snapshots"] = self._snapshots = torch.nn.ModuleList(snapshots)
        self.arena = Arena.blank(self.rules, config.ppo.games, skip_forced=True)
        others = self.opponents + [
            TrainedAgent("snapshot", self.rules, one, 1) for one in snapshots
        ]
        self._numbers = np.array([*map(self.arena.enrol, others), CALLER])
        shares = [mixing.opponent_share / len(self.opponents) for _ in self.opponents]
        shares += [mixing.snapshot_share / len(snapshots) for _ in snapshots]
        self._share_limits = np.cumsum(shares)
        self._rollout = Rollout(config)
        self._random = np.random.default_rng(self.first_seed)
        self._deal(self.arena.rows, seed_range(self.first_seed, config.ppo.games))

    def _iterate(self, iteration: int, learning_rate: float) -> dict[str, float]:
        self._random = np.random.default_rng(derive_seed(self.config.seed, "iteration", iteration))
        turn, overdue = divmod(iteration, self.config.selfplay.snapshot_every)
        if self._snapshots and not overdue:
            self._snapshots[turn % len(self._snapshots)].load_state_dict(self.policy.state_dict())

        rollout, ppo = self._rollout, self.config.ppo
        for step in range(ppo.rollout):
            self._play(step)
        endings = rollout.terminated, rollout.truncated
        advantages, usable = seat_advantages(
            rollout.seats, rollout.values, rollout.rewards, *endings, ppo.gamma, ppo.gae_lambda
        )
        self.optimizer.param_groups[0]["lr"] = learning_rate
        return self._learn(advantages.ravel(), np.flatnonzero(usable))

    @torch.inference_mode()
    def _play(self, step: int) -> None:
        """One decision in every game, then whatever follows without one."""
        rollout, states, rows = self._rollout, self.arena.states, self.arena.rows
        inputs.write_features(
            self.rules.is_match, states, rows, rollout.features[step], rollout.cards[step]
        )
        if rollout.hidden.size:
            inputs.write_hidden_features(states, rows, rollout.hidden[step])
        logits, suits = self.policy(self._tensor(rollout.features[step]))
        rollout.values[step] = self.critic(suits, self._tensor(rollout.hidden[step])).cpu().numpy()
        slots, log_probs = inputs.pick_slots(
            states, rows, logits.cpu().numpy(), rollout.cards[step], 1.0
        )
        rollout.slots[step], rollout.log_probs[step] = slots, log_probs
        rollout.seats[step] = self.arena.seatings["seat"]

        out = self.arena.new_outputs(observe=False)
        self.arena.carry_out(rollout.cards[step, rows, slots], rows, out)
        rollout.rewards[step] = out.rewards * self.reward_scale
        rollout.terminated[step], rollout.truncated[step] = out.terminated, out.truncated
        self.count_endings(ended := np.flatnonzero(out.ended))
        self._deal(ended)

    def _deal(self, rows: np.ndarray, seeds: np.ndarray | None = None) -> None:
        """Seat the opponents and play up to a decision; again for a deal that has none."""
        while len(rows):
            agents, out = None, self.arena.new_outputs(observe=False)
            if self.arena.agents:
                shape = len(rows), self.rules.players
                agents = self._numbers[
                    np.searchsorted(self._share_limits, self._random.random(shape))
                ]
                agents[np.arange(len(rows)), self._random.integers(shape[1], size=len(rows))] = (
                    CALLER
                )
            self.arena.deal(rows, seeds, agents, out=out)
            rows, seeds = np.flatnonzero(out.ended), None

    def _learn(self, advantages: np.ndarray, usable: np.ndarray) -> dict[str, float]:
        rollout, ppo = self._rollout, self.config.ppo
        if len(usable) < 2:
            return {"decisions": 0}
        returns = advantages + rollout.values.ravel()
        explained = 1 - advantages[usable].var() / (returns[usable].var() + 1e-8)
        advantages = (advantages - advantages[usable].mean()) / (advantages[usable].std() + 1e-8)
        stored = (
            rollout.features,
            rollout.hidden,
            rollout.cards,
            rollout.slots,
            rollout.log_probs,
        )
        columns = [self._tensor(array).flatten(0, 1) for array in stored]
        columns += [self._tensor(advantages), self._tensor(returns)]

        logged = []
        for _ in range(ppo.epochs):
            order = self._tensor(self._random.permutation(usable))
            for batch in order.tensor_split(-(-len(usable) // ppo.minibatch)):
                logged.append(self._descend(*(column.index_select(0, batch) for column in columns)))
        metrics = dict(zip(LOGGED, torch.stack(logged).mean(0).tolist(), strict=True))
        return metrics | {"explained_variance": float(explained), "decisions": len(usable)}

    def _descend(self, *minibatch: torch.Tensor) -> torch.Tensor:
        """One gradient step."""
        features, hidden, cards, *targets = minibatch
        logits, suits = self.policy(features)
        illegal = cards.clamp(max=0).float()  # NO_CARD is -1
        logits = logits.add(illegal, alpha=ILLEGAL_PENALTY)
        loss, logged = ppo_loss(self.config.ppo, logits, self.critic(suits, hidden), *targets)
        self.optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(self.parameters, self.config.ppo.max_gradient, foreach=True)
        self.optimizer.step()
        return logged

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)
