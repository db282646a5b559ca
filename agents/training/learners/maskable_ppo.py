"""sb3-contrib's MaskablePPO, learning one seat against fixed opponents."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.distributions import MaskableCategoricalDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.logger import Logger

from lingerstone.agents.neural.features import NO_CARD, as_if_to_lead, encode, row_size, slot_count
from lingerstone.agents.training.config import Config
from lingerstone.envs.adapters.sb3 import OneSeatVecEnv
from lingerstone.envs.batched.arena import SAME_STEP
from lingerstone.envs.batched.one_seat import OneSeatGames
from lingerstone.envs.batched.seating import Lineup
from lingerstone.envs.engine.bits import SUITS
from lingerstone.helpers.seeds import derive_seed

from .learner import Learner


class MaskablePpoLearner(Learner):
    def __init__(self, config: Config) -> None:
        super().__init__(config)
        ppo = config.ppo
        pool = [Lineup(dict.fromkeys(range(1, self.rules.players), one)) for one in self.opponents]
        self._games = OneSeatGames(self.rules, ppo.games, pool, illegal="raise", skip_forced=True)
        self.arena = self._games.arena
        self._env = _SlotVecEnv(self._games, self)
        self._model = MaskablePPO(
            _SharedSuitsPolicy,
            self._env,
            n_steps=ppo.rollout,
            batch_size=ppo.minibatch,
            n_epochs=ppo.epochs,
            gamma=ppo.gamma,
            gae_lambda=ppo.gae_lambda,
            clip_range=ppo.clip,
            ent_coef=ppo.entropy,
            vf_coef=ppo.value_weight,
            max_grad_norm=ppo.max_gradient,
            policy_kwargs={"learner": self},
            device=self.device,
        )
        self._model.set_logger(Logger(None, []))
        self._games.reset(self.arena.new_outputs(observe=False), self.first_seed)

    def _iterate(self, iteration: int, learning_rate: float) -> dict[str, float]:
        model, decisions = self._model, self.config.ppo.games * self.config.ppo.rollout
        seed = derive_seed(self.config.seed, "iteration", iteration)
        torch.manual_seed(seed)  # SB3 samples and shuffles from the global generators
        np.random.seed(seed % 2**32)  # noqa: NPY002
        model.lr_schedule = lambda _: learning_rate
        model._last_obs = self._env.observe()  # noqa: SLF001
        model._last_episode_starts = np.zeros(self.config.ppo.games, bool)  # noqa: SLF001
        model.learn(decisions, reset_num_timesteps=False, log_interval=None)  # type: ignore[arg-type]
        logged = model.logger.name_to_value
        shared = ("approx_kl", "clip_fraction", "explained_variance", "value_loss")
        metrics = {name: float(logged[f"train/{name}"]) for name in shared}
        return metrics | {"entropy": -float(logged["train/entropy_loss"]), "decisions": decisions}


class _SlotVecEnv(OneSeatVecEnv):
    """The compiled VecEnv in the network's own terms: features in, slots out."""

    def __init__(self, games: OneSeatGames, learner: Learner) -> None:
        super().__init__(games)
        self._learner, self._arena = learner, games.arena
        shape = SUITS, row_size(self.rules)
        self.observation_space = spaces.Box(-np.inf, np.inf, shape, np.float32)
        self.action_space = spaces.Discrete(SUITS * slot_count(self.rules))

    def observe(self) -> np.ndarray:
        features, self._cards = encode(self.rules, self._arena.states, self._arena.rows)
        return features

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        arena, out = self._arena, self._arena.new_outputs(observe=False)
        seats = arena.seatings["seat"].copy()
        self._games.step(self._cards[arena.rows, self._actions].astype(np.int64), out, SAME_STEP)
        self._learner.count_endings(np.flatnonzero(out.ended))
        infos: list[dict[str, Any]] = [{}] * self.num_envs
        if len(rows := np.flatnonzero(out.truncated)):
            ends = as_if_to_lead(arena.finals[rows], seats[rows])
            for row, last in zip(
                rows, encode(self.rules, ends, arena.rows[: len(rows)])[0], strict=True
            ):
                infos[row] = {"terminal_observation": last, "TimeLimit.truncated": True}
        rewards = out.earned.astype(np.float32) * np.float32(self._learner.reward_scale)
        return self.observe(), rewards, out.ended, infos

    def action_masks(self) -> np.ndarray:
        return self._cards != NO_CARD


class _SharedSuitsPolicy(MaskableActorCriticPolicy):
    """Puts the learner's networks and optimiser where SB3 would build its own."""

    def __init__(self, *args: Any, learner: Learner, **kwargs: Any) -> None:
        self._learner = learner
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Any) -> None:
        self.networks, self.optimizer = self._learner.networks, self._learner.optimizer

    def _judge(self, features: Any, masks: Any) -> tuple[Any, torch.Tensor]:
        logits, suits = self._learner.policy(features)
        distribution = MaskableCategoricalDistribution(logits.shape[1]).proba_distribution(logits)
        distribution.apply_masking(masks)
        return distribution, self._learner.critic(suits).unsqueeze(1)

    def forward(self, obs: Any, deterministic: bool = False, action_masks: Any = None) -> Any:
        distribution, values = self._judge(obs, action_masks)
        actions = distribution.get_actions(deterministic)
        return actions, values, distribution.log_prob(actions)

    def evaluate_actions(self, obs: Any, actions: torch.Tensor, action_masks: Any = None) -> Any:
        distribution, values = self._judge(obs, action_masks)
        return values, distribution.log_prob(actions), distribution.entropy()

    def predict_values(self, obs: Any) -> torch.Tensor:
        return self._judge(obs, None)[1]
