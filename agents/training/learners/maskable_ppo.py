"""sb3-contrib's MaskablePPO, learning one seat against fixed opponents."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.distributions import MaskableCategoricalDistribution
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnv

from lingerstone.agents.neural.features import NO_CARD
from lingerstone.agents.neural.files import AgentFile
from lingerstone.agents.training.settings import Config
from lingerstone.envs.batched.arena import NEVER_STEPPED

from .learner import Learner
from .team import Team


class MaskablePpoLearner(Learner):
    def __init__(self, config: Config, team: Team, init: AgentFile | None) -> None:
        super().__init__(config, team, init)
        ppo = config.ppo
        self.arena.draw_seats_from([self.pool], None)
        self.arena.deal(self.arena.rows, self.seeds)
        self._env = _SlotVecEnv(self)
        self._sb3: Any = MaskablePPO(
            _LearnersPolicy,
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
        self._sb3.set_logger(Logger(None, []))

    def _iterate(self, iteration: int, seed: int, learning_rate: float) -> dict[str, float]:
        sb3, decisions = self._sb3, self.config.steps_per_iteration
        sb3.lr_schedule = lambda _: learning_rate
        starts = np.zeros(self.config.ppo.games, bool)
        vars(sb3).update(
            _last_obs=self._env.reset(), _last_episode_starts=starts
        )  # as a resume has
        sb3.learn(decisions, reset_num_timesteps=False, log_interval=None)
        logged = sb3.logger.name_to_value
        shared = ("approx_kl", "clip_fraction", "explained_variance", "value_loss")
        metrics = {name: float(logged[f"train/{name}"]) for name in shared}
        return metrics | {"entropy": -float(logged["train/entropy_loss"]), "decisions": decisions}


class _SlotVecEnv(VecEnv):
    """The learner's games in its model's own terms: inputs in, slots out."""

    def __init__(self, learner: Learner) -> None:
        self._learner, self._arena, self._model = learner, learner.arena, learner.model
        boxes = [spaces.Box(-128, 127, shape, kind) for shape, kind in self._model.inputs]
        inputs = spaces.Dict(_numbered(boxes))
        super().__init__(len(self._arena.rows), inputs, spaces.Discrete(self._model.slots))

    def reset(self) -> Any:
        """The games as they stand."""
        inputs, self._cards = self._model.blank(self.num_envs)
        self._model.encode(self._arena.store, inputs, self._cards)
        return _numbered(inputs)

    def step_async(self, actions: np.ndarray) -> None:
        self._slots = actions

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        arena, out = self._arena, self._arena.new_outputs(observe=False)
        cards = self._cards[arena.rows, self._slots].astype(np.int64)
        if not arena.step(cards, out, NEVER_STEPPED):
            raise arena.refuse(row := int(out.illegal.argmax()), cards.item(row))
        infos: list[dict[str, Any]] = [{}] * self.num_envs
        if len(rows := np.flatnonzero(out.truncated)):
            inputs = self._model.encode_endings(arena.store, rows, out.player[rows])
            for row, *last in zip(rows, *inputs, strict=True):
                infos[row] = {"terminal_observation": _numbered(last), "TimeLimit.truncated": True}
        self._learner.count_endings(ended := np.flatnonzero(out.ended))
        arena.deal(ended)
        rewards = out.earned.astype(np.float32) * np.float32(self._learner.reward_scale)
        return self.reset(), rewards, out.ended, infos

    def env_method(self, *_: Any, **__: Any) -> Any:
        """SB3 asks only for `action_masks`."""
        return self._cards != NO_CARD

    def get_attr(self, *_: Any, **__: Any) -> list[Any]:
        return [None]

    def set_attr(self, *_: Any, **__: Any) -> None:
        raise NotImplementedError

    def env_is_wrapped(self, *_: Any, **__: Any) -> list[bool]:
        return [False]

    def close(self) -> None:
        pass


def _numbered(parts: Any) -> dict[str, Any]:
    return {str(number): part for number, part in enumerate(parts)}


class _LearnersPolicy(MaskableActorCriticPolicy):
    """Puts the learner's networks and optimiser where SB3 would build its own."""

    def __init__(self, *args: Any, learner: Learner, **kwargs: Any) -> None:
        self._learner = learner
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Any) -> None:
        self.networks, self.optimizer = self._learner.networks, self._learner.optimizer

    def obs_to_tensor(self, observation: Any) -> Any:
        """SB3's own cannot reshape a history of no plays."""
        tensor = self._learner.model.tensor
        return {key: tensor(array[None]) for key, array in observation.items()}, False

    def _judge(self, inputs: Any, masks: Any) -> tuple[Any, torch.Tensor]:
        logits, values = self._learner.model(*(inputs[key] for key in sorted(inputs)))
        distribution = MaskableCategoricalDistribution(logits.shape[1]).proba_distribution(logits)
        distribution.apply_masking(masks)
        return distribution, values.unsqueeze(1)

    def forward(self, obs: Any, deterministic: bool = False, action_masks: Any = None) -> Any:
        distribution, values = self._judge(obs, action_masks)
        actions = distribution.get_actions(deterministic)
        return actions, values, distribution.log_prob(actions)

    def evaluate_actions(self, obs: Any, actions: torch.Tensor, action_masks: Any = None) -> Any:
        distribution, values = self._judge(obs, action_masks)
        return values, distribution.log_prob(actions), distribution.entropy()

    def predict_values(self, obs: Any) -> torch.Tensor:
        return self._judge(obs, None)[1]
