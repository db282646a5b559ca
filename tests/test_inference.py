"""The compiled network, against its definition in torch, and without torch."""

import numpy as np
import torch
from helpers import SEEDS, python, random_actions, tables
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy.special import log_softmax

import lingerstone
from lingerstone.agents.neural.files import AgentFile
from lingerstone.agents.neural.trained import TrainedAgent
from lingerstone.envs.core.features import EMPTY_SLOT
from lingerstone.envs.core.store import GameStore
from lingerstone.training.config import load_config
from lingerstone.training.learners.model_choice import make_model
from lingerstone.training.learners.models import Model

WIDTHS = [2, 16, 33, 48, 64, 100, 130, 256]  # between them, every size of block and of padding


def opinionated_model(config):
    """A new network's logits are all near 0, which would hide most mistakes.

    So would its layers, each of which shrinks the differences between the suits.
    """
    model = make_model(config, torch.device("cpu"))
    generator = torch.Generator().manual_seed(config.seed)
    for layer in model.policy.own:
        torch.nn.init.kaiming_normal_(layer.weight, generator=generator)
    torch.nn.init.normal_(model.policy.score.weight, generator=generator)
    return model


@settings(max_examples=60)
@given(tables(), SEEDS, st.sampled_from(WIDTHS), st.integers(1, 3))
def test_the_kernel_agrees_with_torch_and_a_row_does_not_depend_on_its_batch(
    table, seed, width, layers
):
    game, options = table
    assume(options["hand_size"] > 1)
    network = {"width": width, "layers": layers}
    config = load_config({"game": game, "rules": options, "network": network, "seed": seed})
    model = opinionated_model(config)
    batch = lingerstone.make_batch(game, 9, seed, **options)
    chooser = np.random.default_rng(seed)
    step = batch.reset()
    for _ in range(seed % 20):
        step = batch.step(random_actions(step.action_mask, chooser))
    store = batch._stepper.store

    model.begin_rollout()
    compiled_inputs = model.blank(9)
    compiled = model.decide(store, *compiled_inputs)
    torch_inputs = model.blank(9)
    by_torch = Model.decide(model, store, *torch_inputs)  # the base class always asks torch
    np.testing.assert_equal(compiled_inputs, torch_inputs)
    np.testing.assert_allclose(compiled.logits, by_torch.logits, rtol=1e-4, atol=1e-4)
    np.testing.assert_allclose(compiled.values, by_torch.values, rtol=1e-4, atol=1e-4)

    alone = model.decide(GameStore(store.rules, store.state_of(7)), *model.blank(1))
    np.testing.assert_equal(alone.logits[0], compiled.logits[7])
    np.testing.assert_equal(alone.values[0], compiled.values[7])


def test_the_widest_and_deepest_network_plays_as_torch_would():
    rules = {"players": 4, "hand_size": 13}
    config = load_config("rolling4", {"rules": rules, "network": {"width": 1024, "layers": 8}})
    model = opinionated_model(config)
    batch = lingerstone.make_batch("rolling_stone", 20, **rules)
    batch.reset()

    inputs, cards = model.blank(20)
    logits = Model.decide(model, batch._stepper.store, inputs, cards).logits
    agent = TrainedAgent("wide", AgentFile(batch.rules, model.weights(), temperature=0))
    views = batch.views()
    # Each card is held to the agent's own scores, since rounding may tip a near tie either way.
    for view, card, slots, row in zip(views, agent.act_batch(views), cards, logits, strict=True):
        scores, is_legal = agent.scores(view), slots != EMPTY_SLOT
        compiled = np.log([scores[one] for one in slots[is_legal]])
        np.testing.assert_allclose(compiled, log_softmax(row[is_legal]), atol=1e-3)
        assert scores[card] == max(scores.values())


def test_trained_agents_play_where_torch_cannot_be_imported(trained_run):
    program = f"""
import sys
sys.modules["torch"] = None
import gymnasium, lingerstone
from lingerstone.cli import main
print(lingerstone.evaluate({str(trained_run)!r}, "linger_longer", "pretrained", 100))
gymnasium.make("lingerstone/RollingStone-v0", opponents="pretrained").reset()
main(["play", "--game", "rolling_stone", "--against", "pretrained", "--hint", "pretrained"])
"""
    said = python("-c", program, input="hint\n")
    assert str(lingerstone.evaluate(trained_run, "linger_longer", "pretrained", 100)) in said
    assert "pretrained would play" in said
