"""The compiled network, against its definition in torch, and without torch."""

import numpy as np
import torch
from helpers import SEEDS, python, random_actions, tables
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import lingerstone
from lingerstone.agents.neural.features import pick_slots
from lingerstone.agents.training.config import load_config
from lingerstone.agents.training.learners.models import Model, make_model


@settings(max_examples=60)
@given(tables(), SEEDS, st.sampled_from([2, 16, 33, 48, 64, 100, 130, 256]), st.integers(1, 3))
def test_the_kernel_agrees_with_torch_and_a_row_does_not_depend_on_its_batch(
    table, seed, width, layers
):
    game, options = table
    assume(options["hand_size"] > 1)
    network = {"width": width, "layers": layers}
    config = load_config({"game": game, "rules": options, "network": network, "seed": seed})
    model = make_model(config, torch.device("cpu"))
    torch.nn.init.normal_(model.networks["policy"].score.weight)
    batch, chooser = lingerstone.make_batch(game, 9, seed, **options), np.random.default_rng(seed)
    step = batch.reset()
    for _ in range(seed % 20):
        step = batch.step(random_actions(step.action_mask, chooser))

    model.begin_rollout()
    store, ours, theirs = batch._arena.store, model.blank(9), model.blank(9)
    compiled, defined = model.decide(store, *ours), Model.decide(model, store, *theirs)
    np.testing.assert_equal(ours, theirs)
    for found, expected in zip(compiled, defined, strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4)
    alone = model.decide(type(store)(store.rules, store.state_of(7)), *model.blank(1))
    np.testing.assert_equal([part[0] for part in alone], [part[7] for part in compiled])


def test_the_widest_and_deepest_network_plays_as_torch_would():
    from lingerstone.agents.neural.files import AgentFile
    from lingerstone.agents.neural.trained import TrainedAgent

    rules = {"players": 4, "hand_size": 13}
    config = load_config("rolling4", {"rules": rules, "network": {"width": 1024, "layers": 8}})
    model = make_model(config, torch.device("cpu"))
    torch.nn.init.normal_(model.networks["policy"].score.weight)
    batch = lingerstone.make_batch("rolling_stone", 20, **rules)
    batch.reset()
    inputs, cards = model.blank(20)
    logits, _ = model.decide(batch._arena.store, inputs, cards)
    best = cards[np.arange(20), np.where(cards >= 0, logits, -np.inf).argmax(axis=1)]
    agent = TrainedAgent("wide", AgentFile(batch.rules, model.weights(), 0))
    assert agent.act_batch(batch.views()).tolist() == best.tolist()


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


@settings(max_examples=40)
@given(tables(), SEEDS, st.sampled_from([2, 33, 48, 64]), st.integers(1, 3), st.integers(1, 70))
def test_the_compiled_gradient_is_the_one_that_torch_finds(table, seed, width, layers, size):
    game, options = table
    assume(options["hand_size"] > 1)
    network, chooser = {"width": width, "layers": layers}, np.random.default_rng(seed)
    config = load_config({"game": game, "rules": options, "network": network, "seed": seed})
    model = make_model(config, torch.device("cpu"))
    torch.nn.init.normal_(model.networks["policy"].score.weight)
    batch = lingerstone.make_batch(game, 70, seed, **options)
    step = batch.reset()
    for _ in range(seed % 9):
        step = batch.step(random_actions(step.action_mask, chooser))
    model.begin_rollout()
    [features], cards = room = model.blank(70)
    logits, _ = model.decide(batch._arena.store, *room)
    slots, log_probs = pick_slots(batch._arena.states, np.arange(70), logits, cards, 1.0)
    drift, advantages, returns = chooser.standard_normal((3, 70), np.float32)
    arrays = features, cards, slots, log_probs + drift / 3, advantages, returns
    given_ = list(map(torch.from_numpy, arrays)), torch.from_numpy(chooser.permutation(70)[:size])

    (ours, our_figures), (theirs, figures) = model.gradient(*given_), Model.gradient(model, *given_)
    torch.testing.assert_close((ours, our_figures.float()), (theirs, figures), rtol=1e-3, atol=1e-4)
    assert our_figures.dtype != figures.dtype  # or it was not the kernel
