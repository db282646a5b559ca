"""Giving a Stable-Baselines3 model its observations just as it had them in training.

A model does not say which wrappers it learned under. But it keeps its space and its last
observation, even when it is saved, and those must be ours.
"""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from lingerstone.envs.core.layout import observation_slices, observation_space
from lingerstone.envs.engine.state import MAX_PLAYERS
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.objects import Views
from lingerstone.envs.players.memory import Memory
from lingerstone.helpers.errors import InputError

from .forward import Judgement, any_parameter

# The ways to make one vector of our dict: without the mask, as Gymnasium's `FlattenObservation`
# does, and as our own `FlatObservation` does.
FLAT_ORDERS = (("observation",), ("action_mask", "observation"), ("observation", "action_mask"))


class _Layout(NamedTuple):
    """The parts of our observations that a model takes, at a table of so many players."""

    players: int
    parts: tuple[str, ...]
    is_flat: bool

    def join(self, parts: Mapping[str, np.ndarray]) -> Any:
        if self.is_flat:
            return np.concatenate([parts[name] for name in self.parts], axis=-1)
        return {name: parts[name] for name in self.parts}

    def split(self, joined: Any) -> Mapping[str, np.ndarray]:
        if not self.is_flat:
            return joined
        boxes = self._boxes()
        ends = np.cumsum([len(boxes[name].low) for name in self.parts])
        return dict(zip(self.parts, np.split(joined, ends[:-1], axis=-1), strict=True))

    def has_shape_of(self, space: Any) -> bool:
        boxes = self._boxes()
        if self.is_flat:
            return space.shape == (sum(len(boxes[name].low) for name in self.parts),)
        return all(name in boxes and space[name].shape == boxes[name].shape for name in self.parts)

    def has_bounds_of(self, space: Any) -> bool:
        boxes = self._boxes()
        if self.is_flat:
            highs = self.split(space.high)
        else:
            highs = {name: space[name].high for name in self.parts}
        return all(np.array_equal(high, boxes[name].high) for name, high in highs.items())

    def explains(self, joined: Any) -> bool:
        """Whether these could be our observations, read in this way."""
        parts = self.split(joined)
        boxes = self._boxes()
        for name, part in parts.items():
            if not np.array_equal(part, np.round(part).clip(boxes[name].low, boxes[name].high)):
                return False
        if "observation" not in parts:
            return True
        slices = observation_slices(self.players)
        hand = parts["observation"][:, slices["hand"]]
        own_size = parts["observation"][:, slices["hand_sizes"].start]
        holds_legal_cards = bool((parts.get("action_mask", 0) <= hand).all())
        return holds_legal_cards and np.array_equal(hand.sum(1), own_size)

    def _boxes(self) -> Mapping[str, Any]:
        return observation_space(self.players).spaces


class SB3Caller:
    """Calls a model's policy on views. A model that saw something else is refused at once.

    Attributes:
        tables: The numbers of players whose observations fit the model.
    """

    def __init__(self, model: Any, name: str) -> None:
        self.name = name
        self.has_memory = hasattr(model.policy, "lstm_actor")
        space = model.policy.observation_space
        layouts = _layouts_shaped_like(space)
        if not layouts:
            raise InputError(
                f"{name} did not learn from our observations as they are, but from {space}. "
                "For stacked frames, as under VecFrameStack, write an agent whose memory holds them"
            )
        # The live wrapper, since the agent also shares the model's live weights.
        self._normaliser = model.get_vec_normalize_env()
        seen = _last_raw_observations(model, name)
        if seen is not None:
            layouts = [layout for layout in layouts if layout.explains(seen)]
        elif model.num_timesteps or len(layouts) > 1:
            layouts = [layout for layout in layouts if layout.has_bounds_of(space)]
        if not layouts:
            raise InputError(
                f"{name} seems to have learned from observations that a wrapper had changed. If "
                "that was VecNormalize, load it too, and give it to the model with "
                "model.set_env(...). If there was none, load the model without `env`. Otherwise, "
                "write an agent that changes them in the same way"
            )
        self._layout = layouts[0]
        self.tables = [layout.players for layout in layouts]

    def first_memory(self, module: Any, seeds: np.ndarray) -> Memory:
        """An LSTM's hidden and cell states, each `[n, layers, units]`."""
        layers, _, units = module.lstm_hidden_state_shape
        zeros = any_parameter(module).new_zeros
        return zeros(len(seeds), layers, units), zeros(len(seeds), layers, units)

    def judge(self, module: Any, views: Views, memory: Memory) -> Judgement:
        tensors, _ = module.obs_to_tensor(self._inputs(views))
        if hasattr(module, "q_net"):
            return Judgement(module.q_net(tensors), None, None)
        if not self.has_memory:
            return Judgement(module.get_distribution(tensors).distribution.logits, None, None)
        states = tuple(part.transpose(0, 1).contiguous() for part in memory)  # layers come first
        episode_starts = memory[0].new_zeros(len(views))
        distribution, states = module.get_distribution(tensors, states, episode_starts)
        memory = tuple(part.transpose(0, 1) for part in states)
        return Judgement(distribution.distribution.logits, None, memory)

    def _inputs(self, views: Views) -> Any:
        parts = {"action_mask": views.action_mask, "observation": views.observation}
        inputs = self._layout.join(parts)
        return inputs if self._normaliser is None else self._normaliser.normalize_obs(inputs)


def rules_of(model: Any) -> Rules | None:
    """Those of the environment that the model last learned in, if it still has that."""
    if model.env is None or vars(model).get("_last_obs") is None:
        return None
    env = model.env.unwrapped
    if getattr(env, "closed", False) or not env.has_attr("rules"):
        return None
    [rules] = env.get_attr("rules", indices=0)
    return rules if isinstance(rules, Rules) else None


def _layouts_shaped_like(space: Any) -> list[_Layout]:
    is_flat = space.shape is not None
    orders = FLAT_ORDERS if is_flat else [tuple(space.spaces)]
    tables = range(2, MAX_PLAYERS + 1)
    layouts = [_Layout(players, order, is_flat) for players in tables for order in orders]
    return [layout for layout in layouts if layout.has_shape_of(space)]


def _last_raw_observations(model: Any, name: str) -> Any:
    """The last that it learned from, before any `VecNormalize` that it has now; or None.

    SB3 clears `_last_obs` when a model is given an environment. It never clears
    `_last_original_obs`, which is set under `VecNormalize`, and always by a DQN.
    """
    last, original = vars(model).get("_last_obs"), vars(model).get("_last_original_obs")
    normaliser = model.get_vec_normalize_env()
    if normaliser is None:
        if last is None and original is not None:
            raise InputError(
                f"{name} may have learned under VecNormalize, and its `env` has none. Load that "
                "too, and give it to the model with model.set_env(...). If its observations were "
                "not normalised, load the model without `env`"
            )
        return last
    if not normaliser.norm_obs:
        return original if last is None else last
    statistics = normaliser.obs_rms
    of_parts = statistics.values() if isinstance(statistics, Mapping) else [statistics]
    is_new = any(one.count < 1 for one in of_parts)
    if model.num_timesteps and (original is None or is_new):
        raise InputError(
            f"{name} did not learn under the VecNormalize that it has now. Give it the one that "
            "it learned under, from VecNormalize.load, or none if it had none"
        )
    return original
