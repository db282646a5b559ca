"""What makes MaskablePPO and the SB3 vector faster changes nothing else."""

import numpy as np
import pytest
import torch
from helpers import TINY_RUN
from sb3_contrib import MaskablePPO
from sb3_contrib.common.maskable.buffers import MaskableDictRolloutBuffer
from sb3_contrib.common.maskable.distributions import MaskableCategorical

import lingerstone
from lingerstone.training.config import load_config
from lingerstone.training.learners import maskable_ppo
from lingerstone.training.learners.learner import make_learner


class StockPolicy(maskable_ppo._ModelPolicy):
    """Runs the network in torch, on the observations that it is handed, as sb3-contrib would."""

    def forward(self, obs, deterministic=False, action_masks=None):
        outputs = self._learner.model(obs)
        distribution = MaskableCategorical(logits=outputs.logits, masks=action_masks)
        actions = distribution.sample()
        return actions, outputs.values, distribution.log_prob(actions)

    def evaluate_actions(self, obs, actions, action_masks=None):
        outputs = self._learner.model(obs)
        distribution = MaskableCategorical(logits=outputs.logits, masks=action_masks)
        return outputs.values, distribution.log_prob(actions), distribution.entropy()


@pytest.mark.parametrize(
    ("name", "more"), [("linger4", {}), ("rolling4", {"rules.max_plays": 30, "ppo.epochs": 2})]
)
def test_it_learns_what_the_stock_parts_of_sb3_would(name, more, monkeypatch):
    def learned():
        learner = make_learner(load_config(name, TINY_RUN | more | {"device": "cpu"}))
        figures = [learner.iterate(iteration) for iteration in range(2)]
        return figures[-1], learner.model.weights()

    figures, weights = learned()
    monkeypatch.setattr(maskable_ppo, "_MaskablePpo", MaskablePPO)
    monkeypatch.setattr(maskable_ppo, "_RolloutBuffer", MaskableDictRolloutBuffer)
    monkeypatch.setattr(maskable_ppo, "_ModelPolicy", StockPolicy)
    stock_figures, stock_weights = learned()

    assert figures == pytest.approx(stock_figures, abs=1e-4)
    torch.testing.assert_close(weights, stock_weights, rtol=0, atol=1e-4)


def test_a_wrapper_may_write_into_the_vectors_infos_and_keep_them():
    envs = lingerstone.make_sb3_env("linger_longer", 16, seed=0)
    envs.reset()
    kept = []
    for _ in range(12):
        *_, infos = envs.step(np.argmax(envs.action_masks(), axis=1))
        for info in infos:
            assert "number" not in info
            info["number"] = len(kept)
            kept.append(info)
    assert [info["number"] for info in kept] == list(range(16 * 12))
    assert any("episode" in info for info in kept)
