"""RLlib pins an older Gymnasium, so `make test-compatibility` runs this in a separate install."""

import numpy as np
import pytest

ray = pytest.importorskip("ray")


@pytest.mark.parametrize(
    ("options", "flag"),
    [
        ({"game": "linger_longer"}, 0),
        ({"game": "rolling_stone", "at_limit": "fewest_cards"}, 0),
        ({"game": "rolling_stone", "max_plays": 8}, 1),
    ],
)
def test_the_recipe_passes_the_pre_check_and_plays_masked_episodes(options, flag):
    import torch
    from ray.rllib.algorithms.ppo.ppo_catalog import PPOCatalog
    from ray.rllib.examples.rl_modules.classes.action_masking_rlm import ActionMaskingTorchRLModule
    from ray.rllib.utils.pre_checks.env import check_multiagent_environments
    from ray.tune.registry import ENV_CREATOR, _global_registry

    import examples.rllib_env  # noqa: F401

    env = _global_registry.get(ENV_CREATOR, "lingerstone")(options)
    check_multiagent_environments(env)
    spaces = {
        "observation_space": env.observation_spaces["player_0"],
        "action_space": env.action_spaces["player_0"],
    }
    module = ActionMaskingTorchRLModule(**spaces, model_config={}, catalog_class=PPOCatalog)
    for seed in range(5):
        (seen, _), flags = env.reset(seed=seed), [{}, {}]
        while not any(one.get("__all__") for one in flags):
            [(agent, observation)] = seen.items()
            assert env.observation_spaces[agent].contains(observation)
            batch = {"obs": {key: torch.tensor(array[None]) for key, array in observation.items()}}
            card = module.forward_inference(batch)["action_dist_inputs"].argmax().item()
            seen, rewards, *flags, _ = env.step({agent: card})
        assert flags[flag]["__all__"]
        assert env.env.unwrapped.record().ending != "forfeited"
        assert np.allclose([rewards[f"player_{seat}"] for seat in range(4)], env.env.game.totals)
    assert not ray.is_initialized()
