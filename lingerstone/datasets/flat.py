"""Observations as one float32 vector, for libraries that take no Dict space or no int8.

Stored Minari data sets name `FlatObservation` in this module, so it stays here.
"""

from collections.abc import Mapping
from typing import Any

import gymnasium
import numpy as np

PARTS = ("observation", "action_mask")  # the mask is last, so `observation_slices` still holds


def flatten(observation: Mapping[str, np.ndarray]) -> np.ndarray:
    """float32 `[..., size + 52]`: the observation, and then the action mask."""
    return np.concatenate([observation[part] for part in PARTS], axis=-1, dtype=np.float32)


class FlatObservation(gymnasium.ObservationWrapper, gymnasium.utils.RecordConstructorArgs):
    """Our Gymnasium environment with its observations flattened, to match a flat data set."""

    def __init__(self, env: Any) -> None:
        gymnasium.utils.RecordConstructorArgs.__init__(self)  # puts this wrapper into the spec
        gymnasium.ObservationWrapper.__init__(self, env)
        boxes = env.observation_space
        self.observation_space = gymnasium.spaces.Box(
            low=flatten({part: boxes[part].low for part in PARTS}),
            high=flatten({part: boxes[part].high for part in PARTS}),
            dtype=np.float32,
        )

    def observation(self, observation: Mapping[str, np.ndarray]) -> np.ndarray:
        return flatten(observation)
