"""Registering the games with RLlib, with masks under the keys that its masking module reads.

Running this file checks the environment in-process. It does not start Ray.
"""

from typing import Any

from gymnasium import spaces
from pettingzoo.utils import BaseWrapper
from ray.rllib.env.wrappers.pettingzoo_env import PettingZooEnv
from ray.rllib.utils.pre_checks.env import check_multiagent_environments
from ray.tune.registry import register_env

import lingerstone


class RllibMasks(BaseWrapper):
    """RLlib's `ActionMaskingTorchRLModule` wants floats, and the key `observations`."""

    def __init__(self, env: Any) -> None:
        super().__init__(env)
        seen = env.observation_space("player_0")["observation"]
        floats = spaces.Box(seen.low.astype("float32"), seen.high.astype("float32"))
        self._space = spaces.Dict(observations=floats, action_mask=spaces.Box(0, 1, (52,)))

    def observation_space(self, agent: str) -> spaces.Dict:
        return self._space

    def observe(self, agent: str) -> dict[str, Any]:
        seen = {key: array.astype("float32") for key, array in self.env.observe(agent).items()}
        return {"observations": seen["observation"], "action_mask": seen["action_mask"]}


def make_rllib_env(env_config: dict[str, Any]) -> PettingZooEnv:
    """`env_config` holds `game` and any rule options."""
    # RLlib's pre-check plays a card without looking at the mask, so that must not raise.
    return PettingZooEnv(RllibMasks(lingerstone.make_env(illegal="forfeit", **env_config)))


# Then: PPOConfig().environment("lingerstone", env_config={"game": "rolling_stone"})
register_env("lingerstone", make_rllib_env)

if __name__ == "__main__":
    for game in ("linger_longer", "rolling_stone"):
        check_multiagent_environments(make_rllib_env({"game": game}))
        print(f"{game} passes RLlib's pre-check")
