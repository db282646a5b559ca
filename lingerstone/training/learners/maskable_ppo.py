"""sb3-contrib's MaskablePPO, learning one seat against fixed opponents.

The rollout, the advantages and the loss are all sb3-contrib's: see `MaskablePPO.train` for the
loss. Our `ppo_loss` plays no part. This file gives MaskablePPO our games and our model, and spares
it some copying. tests/test_maskable_ppo.py checks that it learns what the stock parts would.
"""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.buffers import MaskableDictRolloutBuffer
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnv

from lingerstone.envs.batched.stepper import NEVER_STEPPED
from lingerstone.envs.core.features import EMPTY_SLOT
from lingerstone.helpers.errors import InputError

from .learner import Learner, Metrics
from .loss import log_probs_of

_INT8 = np.iinfo(np.int8)  # a Box must have bounds, though MaskablePPO never reads them


class MaskablePpoLearner(Learner):
    """Plays a random seat of each game, against a table drawn from the config's `opponents`."""

    def set_up(self) -> None:
        if self.model.has_memory:
            raise InputError(
                f"the network {self.config.network.name} has memory, which MaskablePPO cannot "
                "train, since it shuffles single decisions. Use `algorithm: selfplay`; with "
                "`selfplay.opponent_share: 1` that too plays one seat against your opponents"
            )
        ppo = self.config.ppo
        self.arena.draw_seats_from([self.pool], seat=None)
        self.arena.deal(self.arena.rows, self.seeds)
        self._env = _ArenaVecEnv(self)
        self._sb3: Any = _MaskablePpo(
            _ModelPolicy,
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
            rollout_buffer_class=_RolloutBuffer,
            policy_kwargs={"learner": self, "env": self._env},
            device=self.device,
        )
        self._sb3.set_logger(Logger(folder=None, output_formats=[]))
        if self.config.network.users:
            self.optimizer.register_step_pre_hook(self._check_gradient)

    def _check_gradient(self, *_: object) -> None:
        gradients = [one.grad for one in self.parameters if one.grad is not None]
        self.model.expect_finite(torch.nn.utils.get_total_norm(gradients), "gradients")

    def learn(self, iteration: int, seed: int) -> Metrics:
        sb3 = self._sb3
        decisions = self.config.steps_per_iteration

        # SB3 sets the optimiser's learning rate itself, so it is told to keep the one that is set.
        learning_rate = self.optimizer.param_groups[0]["lr"]
        sb3.lr_schedule = lambda _progress: learning_rate
        self.model.begin_rollout()
        # It starts from the games as they stand, and not from what it remembers of the last
        # rollout, which a resumed run would not have.
        sb3._last_obs = self._env.reset()  # noqa: SLF001
        sb3._last_episode_starts = np.zeros(self._env.num_envs, bool)  # noqa: SLF001
        sb3.learn(decisions, reset_num_timesteps=False, log_interval=None)

        logged = sb3.logger.name_to_value
        return {
            "approx_kl": float(logged["train/approx_kl"]),
            "clip_fraction": float(logged["train/clip_fraction"]),
            "explained_variance": float(logged["train/explained_variance"]),
            "value_loss": float(logged["train/value_loss"]),
            "entropy": -float(logged["train/entropy_loss"]),
            "decisions": decisions,
        }


class _MaskablePpo(MaskablePPO):
    def _update_info_buffer(self, *_: Any, **__: Any) -> None:
        """SB3 would search every info for an episode's statistics, which ours never have."""


class _RolloutBuffer(MaskableDictRolloutBuffer):
    """Gives the same minibatches as sb3-contrib's buffer, with one copy in place of three."""

    @staticmethod
    def swap_and_flatten(array: np.ndarray) -> np.ndarray:
        """Flatten without swapping, which would copy the whole rollout to order it by game."""
        steps, games, *shape = array.shape
        return array.reshape(steps * games, *shape)

    def _get_samples(self, batch_inds: np.ndarray, env: Any = None) -> Any:
        """SB3 numbers the decisions game by game, and ours still lie step by step."""
        games, steps = np.divmod(batch_inds, self.buffer_size)
        return super()._get_samples(steps * self.n_envs + games, env)

    def to_torch(self, array: np.ndarray, copy: bool = False) -> torch.Tensor:
        """The rows of a minibatch have just been gathered, and so are a copy already."""
        return super().to_torch(array, copy)


class _ArenaVecEnv(VecEnv):
    """The learner's games as an SB3 environment.

    Its observations are the model's inputs, and its actions are the model's slots.

    Attributes:
        predictions: What the network makes of the latest observations. It runs as they are made,
            because the compiled network reads the games themselves, and is faster than torch.
    """

    def __init__(self, learner: Learner) -> None:
        self._learner = learner
        self._arena = learner.arena
        self._model = learner.model
        boxes: dict[str, Any] = {
            name: spaces.Box(_INT8.min, _INT8.max, spec.shape, spec.dtype)
            for name, spec in self._model.input_specs.items()
        }
        games = len(self._arena.rows)
        super().__init__(games, spaces.Dict(boxes), spaces.Discrete(self._model.slots))

    def reset(self) -> Any:
        """Observe the games as they stand. Nothing is dealt."""
        return self._observe()

    def _observe(self) -> dict[str, np.ndarray]:
        # The arrays are new each time, because SB3 stores them only after the next step.
        inputs, self._cards = self._model.blank(self.num_envs)
        self.predictions = self._model.decide(self._arena.store, inputs, self._cards)
        return inputs

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, np.ndarray, np.ndarray, list[dict[str, Any]]]:
        arena = self._arena
        cards = self._cards[arena.rows, self._actions].astype(np.int64)
        out = arena.new_outputs(observe=False)
        if not arena.step(cards, out, NEVER_STEPPED):
            row = int(out.illegal.argmax())
            raise arena.refuse(row, cards.item(row))

        infos = self._infos(np.flatnonzero(out.truncated), out.player)
        ended = np.flatnonzero(out.ended)
        self._learner.count_endings(ended)
        arena.deal(ended)
        rewards = out.earned.astype(np.float32) * np.float32(self._learner.reward_scale)
        return self._observe(), rewards, out.ended, infos

    def _infos(self, truncated_rows: np.ndarray, seats: np.ndarray) -> list[dict[str, Any]]:
        """An info for every game. SB3 bootstraps a truncated one from its last observation."""
        infos: list[dict[str, Any]] = [{}] * self.num_envs
        if len(truncated_rows) == 0:
            return infos
        store = self._arena.store
        inputs = self._model.encode_endings(store, truncated_rows, seats[truncated_rows])
        for index, row in enumerate(truncated_rows):
            last = {name: array[index] for name, array in inputs.items()}
            infos[row] = {"terminal_observation": last, "TimeLimit.truncated": True}
        return infos

    def env_method(self, *_: Any, **__: Any) -> Any:
        """The only method that SB3 calls is `action_masks`.

        SB3 stacks the list that it gets, and the buffer and the policy reshape the result. One
        array of all the masks is far quicker to stack than an array for each game.
        """
        return [self._cards != EMPTY_SLOT]

    # A VecEnv must have the rest, but MaskablePPO needs nothing from them.

    def get_attr(self, *_: Any, **__: Any) -> list[Any]:
        return [None]

    def set_attr(self, *_: Any, **__: Any) -> None:
        raise NotImplementedError

    def env_is_wrapped(self, *_: Any, **__: Any) -> list[bool]:
        return [False]

    def close(self) -> None:
        pass


class _ModelPolicy(MaskableActorCriticPolicy):
    """An SB3 policy that uses the learner's model and optimiser, and builds none of its own."""

    def __init__(self, *args: Any, learner: Learner, env: _ArenaVecEnv, **kwargs: Any) -> None:
        self._learner = learner
        self._env = env
        super().__init__(*args, **kwargs)

    def _build(self, lr_schedule: Any) -> None:
        self.networks = self._learner.model.networks
        self.optimizer = self._learner.optimizer

    def obs_to_tensor(self, observation: Any) -> Any:
        """One observation as a batch. SB3's own method fails on a history of no plays."""
        batch = {name: array[np.newaxis] for name, array in observation.items()}
        was_a_batch = False
        return self._learner.model.tensors(batch), was_a_batch

    def forward(self, obs: Any, deterministic: bool = False, action_masks: Any = None) -> Any:
        """Sample a slot for each game of the rollout. `obs` is always the latest observation."""
        predictions = self._env.predictions
        all_log_probs = _log_probs(torch.from_numpy(predictions.logits), action_masks)
        values = torch.from_numpy(predictions.values)
        if not np.isfinite(all_log_probs.numpy().max() + predictions.values.sum()):
            model = self._learner.model
            model.expect_finite(all_log_probs.max(), "logits while playing")
            model.expect_finite(values.sum(), "values while playing")
            model.checks.require()
        actions = torch.multinomial(all_log_probs.softmax(1), num_samples=1)
        return actions.squeeze(1), values.unsqueeze(1), all_log_probs.gather(1, actions).squeeze(1)

    def evaluate_actions(self, obs: Any, actions: torch.Tensor, action_masks: Any = None) -> Any:
        """A minibatch's values, the log probabilities of its actions, and its entropies."""
        model = self._learner.model
        outputs = model(obs)
        all_log_probs = _log_probs(outputs.logits, action_masks)
        log_probs = all_log_probs.gather(1, actions.unsqueeze(1)).squeeze(1)
        # With illegal slots among them, softmax is much faster than exp.
        entropies = -(all_log_probs.softmax(1) * all_log_probs).sum(1)
        model.expect_finite(entropies.detach().sum(), "logits while learning")
        model.expect_finite(outputs.values.detach().sum(), "values while learning")
        return outputs.values.unsqueeze(1), log_probs, entropies

    def predict_values(self, obs: Any) -> torch.Tensor:
        return self._learner.model(obs).values.unsqueeze(1)


def _log_probs(logits: torch.Tensor, masks: Any) -> torch.Tensor:
    """sb3-contrib's `MaskableCategorical` gives the same, but normalises the logits three times."""
    return log_probs_of(logits, torch.as_tensor(masks, dtype=torch.bool).reshape(logits.shape))
