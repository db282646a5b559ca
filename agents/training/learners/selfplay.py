"""PPO with one policy in every seat. Read `_iterate`, then on down."""

import copy

import numpy as np
import torch

from lingerstone.agents.neural import features as inputs
from lingerstone.agents.neural.trained import TrainedAgent
from lingerstone.agents.training.config import Config
from lingerstone.envs.batched.arena import Arena
from lingerstone.envs.engine.bits import SUITS
from lingerstone.envs.engine.state import FINISHED, PLAYING, POINT, TRUNCATED
from lingerstone.helpers.seeds import derive_seed, seed_range

from .advantages import seat_advantages
from .learner import Learner

ILLEGAL_PENALTY = 60  # taken off an illegal slot's logit; much more and exp() turns slow


class Rollout:
    """One decision for each [step, game]. The arrays are written in place, again and again."""

    def __init__(self, config: Config) -> None:
        rules, shape = config.table, (config.ppo.rollout, config.ppo.games)
        hidden_size = inputs.hidden_row_size(rules) if config.selfplay.critic == "all_hands" else 0
        self.features = np.zeros((*shape, SUITS, inputs.row_size(rules)), np.float32)
        self.hidden = np.zeros((*shape, SUITS, hidden_size), np.float32)
        self.cards = np.zeros((*shape, SUITS * inputs.slot_count(rules)), np.int8)
        self.seats, self.slots, self.status = np.zeros((3, *shape), np.int64)
        self.log_chances, self.values = np.zeros((2, *shape), np.float32)
        self.rewards = np.zeros((*shape, rules.players), np.float32)


class SelfPlayLearner(Learner):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        mixing = config.selfplay
        pasts = [
            copy.deepcopy(self.policy)
            for _ in range(mixing.snapshots * (mixing.snapshot_share > 0))
        ]
        self.networks["snapshots"] = self._pasts = torch.nn.ModuleList(pasts)
        guests = [
            *self.opponents,
            *(TrainedAgent("snapshot", self.rules, past, 1.0) for past in pasts),
        ]
        shares = [mixing.opponent_share / len(self.opponents) for _ in self.opponents]
        self._share_limits = np.cumsum(shares + [mixing.snapshot_share / len(pasts) for _ in pasts])
        self.arena = Arena(self.rules, config.ppo.games, guests, skip_forced=True)
        self._rollout = Rollout(config)
        self._random = np.random.default_rng(self.first_seed)
        self.arena.deal(self.arena.rows, seed_range(self.first_seed, config.ppo.games))
        self._deal_again(self._begin(self.arena.rows))

    def _iterate(self, iteration: int, learning_rate: float) -> dict[str, float]:
        self._random = np.random.default_rng(derive_seed(self.config.seed, "iteration", iteration))
        turn, overdue = divmod(iteration, self.config.selfplay.snapshot_every)
        if self._pasts and not overdue:
            self._pasts[turn % len(self._pasts)].load_state_dict(self.policy.state_dict())

        rollout, ppo = self._rollout, self.config.ppo
        for step in range(ppo.rollout):
            self._play(step)
        endings = rollout.status == FINISHED, rollout.status == TRUNCATED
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
        slots, log_chances = inputs.pick_slots(
            states, rows, logits.cpu().numpy(), rollout.cards[step], 1.0
        )
        rollout.seats[step], rollout.slots[step], rollout.log_chances[step] = (
            states["player"],
            slots,
            log_chances,
        )

        totals = states["totals"][:, : self.rules.players]
        before = totals.copy()
        self.arena.play(rows, rollout.cards[step, rows, slots].astype(np.int64))
        self.arena.advance(rows)
        rollout.rewards[step] = (totals - before) * (self.reward_scale / POINT)
        rollout.status[step] = states["status"]
        self._deal_again(np.flatnonzero(rollout.status[step] != PLAYING))

    def _deal_again(self, rows: np.ndarray) -> None:
        while len(rows):
            self.count_endings(rows)
            self.arena.deal_following(rows)
            rows = self._begin(rows)

    def _begin(self, rows: np.ndarray) -> np.ndarray:
        """Seat the guests and play up to a decision. Returns the rows that had none."""
        players = self.rules.players
        if self.arena.agents:
            guests = np.searchsorted(self._share_limits, self._random.random((len(rows), players)))
            guests[np.arange(len(rows)), self._random.integers(players, size=len(rows))] = -1
            for guest, seats in enumerate(self.arena.seats):
                seats[rows] = (guests == guest) @ (1 << np.arange(players))
        self.arena.advance(rows)
        return rows[self.arena.states["status"][rows] != PLAYING]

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
            rollout.log_chances,
        )
        columns = [self._tensor(array).flatten(0, 1) for array in stored]
        columns += [self._tensor(advantages), self._tensor(returns)]

        logged = []
        for _ in range(ppo.epochs):
            order = self._tensor(self._random.permutation(usable))
            for batch in order.tensor_split(-(-len(usable) // ppo.minibatch)):
                logged.append(self._descend(*(column.index_select(0, batch) for column in columns)))
        names = ("entropy", "approx_kl", "clip_fraction", "value_loss")
        metrics = dict(zip(names, torch.stack(logged).mean(0).tolist(), strict=True))
        return metrics | {"explained_variance": float(explained), "decisions": len(usable)}

    def _descend(self, *minibatch: torch.Tensor) -> torch.Tensor:
        """One gradient step on the clipped objective."""
        features, hidden, cards, slots, old_log_chances, advantages, returns = minibatch
        ppo = self.config.ppo
        logits, suits = self.policy(features)
        illegal = cards.clamp(max=0).float()  # NO_CARD is -1
        log_chances = logits.add(illegal, alpha=ILLEGAL_PENALTY).log_softmax(1)
        log_ratio = log_chances.gather(1, slots.unsqueeze(1)).squeeze(1) - old_log_chances
        ratio = log_ratio.exp()
        gain = torch.minimum(
            ratio * advantages, ratio.clamp(1 - ppo.clip, 1 + ppo.clip) * advantages
        )
        entropy = -(log_chances.exp() * log_chances).sum() / len(slots)
        value_loss = torch.nn.functional.mse_loss(self.critic(suits, hidden), returns)

        self.optimizer.zero_grad()
        (ppo.value_weight * value_loss - gain.mean() - ppo.entropy * entropy).backward()
        torch.nn.utils.clip_grad_norm_(self.parameters, ppo.max_gradient, foreach=True)
        self.optimizer.step()
        with torch.no_grad():
            clipped = ((ratio - 1).abs() > ppo.clip).float().mean()
            return torch.stack([entropy, (ratio - 1 - log_ratio).mean(), clipped, value_loss])

    def _tensor(self, array: np.ndarray) -> torch.Tensor:
        return torch.from_numpy(array).to(self.device)
