"""The parts of learning and search that can be wrong without anything crashing."""

import inspect
import math

import numpy as np
import pytest
import torch
from helpers import TINY_RUN, set_flags, start, stored
from scipy.stats import chisquare

import lingerstone
from lingerstone.agents.neural.choosing import pick_slots
from lingerstone.envs.core.features import EMPTY_SLOT
from lingerstone.evaluation import measure
from lingerstone.training.learners.loss import ppo_loss
from lingerstone.training.learners.minibatch import Minibatch
from lingerstone.training.learners.models import NetworkOutputs
from lingerstone.training.settings import Ppo

pytestmark = pytest.mark.usefixtures("reports_without_curves")


def test_the_loss_of_a_case_worked_by_hand():
    # The actions had chances 1/2, 1/2, 1/2 and 1/5, so their ratios are 1.5, 0.5, 1.5 and 1.25.
    # The third slot is illegal, and must count for nothing.
    logits = torch.tensor([[3.0, 1, 9]] * 4).log().requires_grad_()
    outputs = NetworkOutputs(logits, values=torch.tensor([0.0, 1, 2, 3]))
    batch = Minibatch(
        inputs={},
        action_mask=torch.tensor([[True, True, False]] * 4),
        actions=torch.tensor([0, 1, 0, 1]),
        log_probs=torch.tensor([0.5, 0.5, 0.5, 0.2]).log(),
        advantages=torch.tensor([2.0, -1, -3, 1]),
        returns=torch.tensor([1.0, 1, 0, 3]),
    )
    ppo = Ppo(clip=0.3, entropy=0.1, value_weight=0.4)
    loss, logged = ppo_loss(outputs, batch, ppo)

    gain = (1.3 * 2 + 0.7 * -1 + 1.5 * -3 + 1.25 * 1) / 4  # a change for the worse is not clipped
    entropy = -(0.75 * math.log(0.75) + 0.25 * math.log(0.25))
    value_loss = (1 + 0 + 4 + 0) / 4
    assert loss.item() == pytest.approx(0.4 * value_loss - gain - 0.1 * entropy)
    divergence = sum(ratio - 1 - math.log(ratio) for ratio in (1.5, 0.5, 1.5, 1.25)) / 4
    expected = {"entropy": entropy, "approx_kl": divergence, "clip_fraction": 0.75}
    assert {name: figure.item() for name, figure in logged.items()} == pytest.approx(
        expected | {"value_loss": value_loss}, abs=1e-6
    )

    loss.backward()
    from_entropy = 0.1 * 0.75 * 0.25 * math.log(3) / 4
    from_gain = [0, 0, 3 * 1.5 * 0.25 / 4, 1 * 1.25 * 0.75 / 4]
    assert logits.grad[:, 0].tolist() == pytest.approx(np.add(from_gain, from_entropy), abs=1e-6)
    assert not logits.grad[:, 2].any()


def test_editing_the_loss_changes_what_default_self_play_learns(monkeypatch):
    def learned(out):
        settings = TINY_RUN | {"steps": 512, "keep_snapshots": True, "evaluation.against": "basic"}
        del settings["network.width"]
        lingerstone.train("linger4-selfplay", out, settings, quiet=True)
        first, last = (stored(f"{out}/snapshots/{n}.safetensors", "agent")[0] for n in (0, 512))
        return {name for name in first if not np.array_equal(first[name], last[name])}

    as_shipped = learned("as shipped")

    source = inspect.getsource(inspect.getmodule(ppo_loss))
    assert source.count("ppo.value_weight * value_loss") == 1
    edited = {"__package__": inspect.getmodule(ppo_loss).__package__}
    exec(source.replace("ppo.value_weight * value_loss", "0"), edited)
    monkeypatch.setattr(ppo_loss, "__code__", edited["ppo_loss"].__code__)

    critic = {name for name in as_shipped if name.startswith("critic.")}
    assert critic and learned("without the value loss") == as_shipped - critic


@pytest.mark.parametrize("temperature", [1.0, 0.5])
def test_slots_are_drawn_as_often_as_their_logits_say(temperature):
    batch, size = lingerstone.make_batch("rolling_stone", 20_000), 20_000
    batch.reset()
    logits = np.tile(np.float32([0.3, 9, 1.2, -0.5, 0.8]), (size, 1))
    cards = np.tile(np.int8([1, EMPTY_SLOT, 2, 3, 4]), (size, 1))
    slots, log_probs = pick_slots(
        batch._stepper.states, np.arange(size), logits, cards, temperature
    )
    weights = np.exp(logits[0].astype(float) / temperature) * (cards[0] != EMPTY_SLOT)
    chances, counts = weights / weights.sum(), np.bincount(slots, minlength=5)
    assert counts[1] == 0
    assert chisquare(np.delete(counts, 1), np.delete(chances, 1) * size).pvalue > 1e-3
    assert log_probs == pytest.approx(np.log(chances[slots]), abs=1e-5)


def test_pretrained_plays_cards_as_often_as_its_scores_and_temperature_say():
    agent, view = lingerstone.make_agent("pretrained"), start("rolling_stone", 1).view()
    weights = np.array(list(agent.scores(view).values())) ** (1 / 0.5)
    counts = np.bincount([agent.act(view) for _ in range(3000)], minlength=52)[list(view.legal)]
    expected, common = weights / weights.sum() * 3000, weights / weights.sum() > 0.005
    assert common.sum() >= 2
    assert (abs(counts - expected) <= 4 * np.sqrt(expected) + 1).all()


def winning_cards(game):
    """Those with which the seat to move can force a win, were all the cards face up."""

    def wins(position, card):
        position = position.copy()
        position.play(card)
        if position.is_over:
            return position.winners == (game.player,)
        choose = any if position.player == game.player else all
        return choose(wins(position, reply) for reply in position.legal)

    return [card for card in game.legal if wins(game, card)]


@pytest.mark.parametrize("name", ["search", "ismcts"])
@pytest.mark.parametrize(
    ("game", "options"),
    [
        ("linger_longer", {"players": 2, "hand_size": 4, "ranks": 2}),
        ("rolling_stone", {"players": 2, "hand_size": 4, "max_plays": 12}),
    ],
)
def test_search_finds_the_one_winning_card(name, game, options):
    """Two hands that hold the whole deck hide nothing. Near the end, playouts cannot mislead."""
    agent, found = lingerstone.make_agent(name), []
    for seed in range(200):
        position = start(game, seed, **options).game
        while not position.is_over:
            near_the_end = len(position.legal) > 1 and position.hand_sizes[position.player] == 2
            if near_the_end and len(winning := winning_cards(position)) == 1:
                found.append(agent.act(position.view()) == winning[0])
            position.play(position.legal[seed % len(position.legal)])
    assert len(found) >= 20 and all(found)


def test_a_run_validates_on_other_deals_than_it_is_evaluated_on(cli, monkeypatch):
    decks, play = {}, measure.play_deals

    def watched(bot, pool, rules, deals, *more, on_record, **keywords):
        kept = decks.setdefault(deals, set())
        note = lambda record: kept.add(record.deals[0].deck)  # noqa: E731
        return play(bot, pool, rules, deals, *more, on_record=note, **keywords)

    monkeypatch.setattr(measure, "play_deals", watched)
    cli("train", "--config", "linger4", *set_flags(TINY_RUN))
    validation, evaluation = (
        decks[TINY_RUN["validation.deals"]],
        decks[TINY_RUN["evaluation.deals"]],
    )
    assert (len(validation), len(evaluation)) == (10, 20)
    assert not validation & evaluation
