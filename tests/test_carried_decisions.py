"""Self-play learns from every decision once, however it turns out and wherever a rollout ends."""

from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch

import lingerstone
from lingerstone.envs.batched import stepper
from lingerstone.training import run_folder
from lingerstone.training.config import load_config
from lingerstone.training.learners import models
from lingerstone.training.learners.decisions import WAITING, Steps
from lingerstone.training.learners.learner import make_learner
from lingerstone.training.objects import Objects
from lingerstone.training.torch_settings import torch_settings

GAMES = 16
NETWORKS = [None, "networks:Remembers", "networks:SumsUp"]  # None is our own


@pytest.fixture(autouse=True)
def _as_in_training():
    with torch_settings(threads=1):
        yield


def learner_for(rollout, network=None, config="linger4-selfplay", **settings):
    sizes = {"ppo.games": GAMES, "ppo.rollout": rollout, "ppo.minibatch": 32}
    given = {"network.class": network, "device": "cpu", **sizes, **settings}
    return make_learner(load_config(config, given))


def play(learner, steps):
    """The steps that were played, their values, and the minibatches that they gave."""
    played, values, minibatches = [], [], []
    rollout = learner.config.ppo.rollout
    for number in range(steps // rollout):
        experience = learner.play_rollout(is_last=number + 1 == steps // rollout)
        played.append([array.copy() for array in learner._rollout.steps])
        values.append(learner._decisions.values[-rollout * GAMES :].reshape(rollout, GAMES).copy())
        minibatches += learner.minibatches(experience) if experience else []
    whole = Steps(*map(np.concatenate, zip(*played, strict=True)))
    return whole, np.concatenate(values), minibatches


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize("rollout", [2, 16])
def test_the_targets_are_those_of_one_unbroken_rollout(rollout, network):
    """With one-step errors, where a rollout ends can make no difference to them."""
    learner = learner_for(rollout, network, **{"ppo.gae_lambda": 0, "ppo.gamma": 0.9})
    steps, values, minibatches = play(learner, 96)
    advantages, usable = lingerstone.seat_advantages(steps.seats, values, *steps[1:4], 0.9, 0)
    learned = torch.cat([minibatch.returns for minibatch in minibatches]).numpy()
    assert usable.sum() >= usable.size - 4 * GAMES
    np.testing.assert_allclose(np.sort(learned), np.sort((advantages + values)[usable]), atol=1e-6)


@pytest.mark.parametrize("rollout", [2, 16, 64])
def test_a_last_move_is_learned_from_whether_it_wins_or_loses(rollout):
    """With no discount at all, only a winning last move has a target above 0."""
    steps, _, minibatches = play(learner_for(rollout, **{"ppo.gamma": 0}), 128)
    decided = np.zeros((GAMES, 4), bool)
    wins = 0
    for seats, earned, terminated, *_ in zip(*steps, strict=True):
        decided[np.arange(GAMES), seats] = True
        wins += np.count_nonzero(earned[decided & terminated[:, None]])
        decided[terminated] = False
    returns = torch.cat([minibatch.returns for minibatch in minibatches])
    assert (returns > 1e-4).sum() == wins > 100
    # Only the latest decision of each seat of the unfinished deals is missing.
    assert len(returns) == steps.seats.size - decided.sum()


@pytest.mark.parametrize(
    ("config", "rules"), [("linger4-selfplay", {}), ("rolling4-selfplay", {"max_plays": 40})]
)
def test_at_a_rollout_of_2_all_is_learned_from_but_what_still_waits(config, rules):
    learner = learner_for(2, config=config, rules=rules)
    learned = sum(learner.iterate(iteration)["decisions"] for iteration in range(40))
    waiting = len(learner._decisions.rows_that_are(WAITING))
    assert learned + waiting == 1280 and 0 < waiting <= 4 * GAMES


def test_rewards_that_come_while_a_decision_waits_are_all_counted():
    """In a match, deals end and pay while a seat that is out has no decision to make."""
    settings = {"ppo.gae_lambda": 0, "rules.deals": 3, "rules.hand_size": 2}
    steps, values, minibatches = play(learner_for(2, **settings), 64)
    advantages, usable = lingerstone.seat_advantages(steps.seats, values, *steps[1:4], 1, 0)
    learned = torch.cat([minibatch.returns for minibatch in minibatches]).numpy()
    np.testing.assert_allclose(np.sort(learned), np.sort((advantages + values)[usable]), atol=1e-6)


@pytest.mark.parametrize(("horizon", "most"), [("deal", 1), ("episode", 2)])
@pytest.mark.parametrize("rollout", [2, 128])
def test_with_the_deal_as_horizon_no_later_deal_counts(horizon, most, rollout):
    settings = {"selfplay.horizon": horizon, "ppo.gamma": 1, "ppo.gae_lambda": 1}
    rules = {"deals": 2, "hand_size": 3, "scoring": "win", "max_plays": 30, "at_limit": "void"}
    learner = learner_for(rollout, config="rolling4-selfplay", rules=rules, **settings)
    for weight in learner.model.networks.parameters():
        weight.data.zero_()  # so that every value is 0, and a target is just the rewards
    steps, _, minibatches = play(learner, 128)
    returns = torch.cat([minibatch.returns for minibatch in minibatches])
    assert steps.at_horizon.any() == (horizon == "deal")
    if rollout == 128:
        assert set(returns.tolist()) == set(range(most + 1))
    # However soon a rollout ends, a decision waits for the end of its deal, and is counted once.
    assert len(returns) + len(learner._decisions.rows_that_are(WAITING)) == steps.seats.size
    assert 0 < returns.max() <= most


@pytest.mark.parametrize("network", NETWORKS)
def test_a_run_resumes_exactly_with_what_it_carries(network):
    settings = {"loss": "losses:KeepsState", "network.history": 3 if network else 0}
    learner, resumed = (learner_for(2, network, **settings) for _ in range(2))
    for iteration in range(7):
        learner.iterate(iteration)
    resumed.restore(safetensors.numpy.load(safetensors.numpy.save(learner.save())))
    np.testing.assert_equal(learner.save(), resumed.save())
    for iteration in range(7, 12):
        assert learner.iterate(iteration) == resumed.iterate(iteration)
    np.testing.assert_equal(learner.save(), resumed.save())


@pytest.mark.parametrize("network", NETWORKS[1:])
def test_a_checkpoint_has_only_the_memories_that_are_in_use(network):
    settings = {"opponents": "basic", "selfplay.opponent_share": 1}
    learner = learner_for(16, network, "rolling4-selfplay", **settings)
    learner.iterate(0)
    assert GAMES / 2 < len(learner.save()["games/policy_memory/0"]) <= GAMES


@pytest.mark.usefixtures("reports_without_curves")
def test_a_checkpoint_too_large_to_open_never_replaces_one_that_opens(monkeypatch):
    settings = {"steps": 512, "ppo.games": 8, "validation.times": 0, "evaluation.deals": 2}
    lingerstone.train("linger4-selfplay", "run", settings)
    before = Path("run/checkpoint.safetensors").read_bytes()
    monkeypatch.setattr(run_folder, "MAX_CHECKPOINT_BYTES", 2**24)
    with pytest.raises(lingerstone.InputError, match="could not be resumed"):
        lingerstone.train(resume="run", settings={"steps": 1024})
    assert Path("run/checkpoint.safetensors").read_bytes() == before


@pytest.mark.parametrize("network", NETWORKS)
def test_threads_that_share_the_games_change_nothing(network, monkeypatch):
    for module in (models, stepper):
        monkeypatch.setattr(module, "GAMES_A_THREAD", 4)
    settings = {"selfplay.critic": "all_hands"} if network is None else {"network.history": 3}
    alone, shared = (learner_for(8, network, threads=count, **settings) for count in (1, 3))
    assert alone.iterate(0) == shared.iterate(0)
    np.testing.assert_equal(alone.save(), shared.save())


def test_an_opponent_may_take_gradients_of_its_own_during_a_rollout():
    class Learns:
        def act(self, view):
            torch.ones(1, requires_grad=True).exp().backward()
            return view.legal[0]

    objects = Objects()
    settings = {"opponents": [Learns()], "selfplay.opponent_share": 1, "ppo.games": 2}
    config = load_config("linger4-selfplay", objects.name_all_in(settings), objects=objects)
    assert make_learner(config).iterate(0)["decisions"] > 0
