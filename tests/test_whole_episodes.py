"""A network that has `forward_sequence` learns through it, from whole episodes."""

import numpy as np
import pytest
import safetensors.numpy
import torch
from helpers import TINY_RUN, stored
from networks import WIDTH, SumsUp

import lingerstone
from lingerstone import InputError
from lingerstone.training.config import load_config
from lingerstone.training.learners.learner import make_learner
from lingerstone.training.learners.loss import log_probs_of
from lingerstone.training.objects import Objects
from lingerstone.training.torch_settings import torch_settings

pytestmark = pytest.mark.usefixtures("reports_without_curves")

SERIES = {"deals": 4, "scoring": "win", "at_limit": "void", "max_plays": 40}
RIVALS = {
    "itself": {},
    "strangers": {"opponents": "strangers", "selfplay.opponent_share": 1},
    "snapshots": {"selfplay.snapshot_share": 0.4, "selfplay.snapshot_every": 2},
}


@pytest.fixture(autouse=True)
def _as_in_training():
    with torch_settings(threads=1):
        yield


def learner_for(network=SumsUp, rivals="itself", **settings):
    small = {"ppo.games": 6, "ppo.rollout": 12, "ppo.minibatch": 80, "network.history": 2}
    given = {"rules": SERIES, "device": "cpu", "network.class": network, **small, **RIVALS[rivals]}
    objects = Objects()
    named = objects.name_all_in(given | settings)
    return make_learner(load_config("rolling4-selfplay", named, objects=objects))


class Watched(SumsUp):
    """It notes the shape of each call."""

    def __init__(self, rules):
        super().__init__(rules)
        self.calls = []

    def forward(self, observation, history, memory):
        assert not self.training
        return super().forward(observation, history, memory)

    def forward_sequence(self, observation, history, valid):
        self.calls.append(valid)
        return super().forward_sequence(observation, history, valid)


@pytest.mark.parametrize("rivals", RIVALS)
@pytest.mark.parametrize("network", [SumsUp, "examples.transformer:Net"])
def test_each_decision_is_learned_from_after_all_that_came_before_it(network, rivals):
    """Both networks give other log probabilities if an episode lacks any of its beginning."""
    learner = learner_for(network, rivals)
    learned = 0
    for rollout in range(14):
        experience = learner.play_rollout(is_last=rollout == 13)
        for minibatch in learner.minibatches(experience) if experience else ():
            if len(minibatch.actions):
                logits = minibatch.run(learner.model, learner.model.network).logits
                chances = log_probs_of(logits, minibatch.action_mask)
                now = chances.gather(1, minibatch.actions.unsqueeze(1)).squeeze(1)
                torch.testing.assert_close(now, minibatch.log_probs, atol=1e-5, rtol=0)
                learned += len(now)
    assert 14 * 72 - 24 <= learned < 14 * 72


@pytest.mark.parametrize(("rollout", "most_passes"), [(2, 3), (32, 1)])
def test_the_cost_is_bounded_however_many_rollouts_an_episode_lasts(rollout, most_passes):
    learner = learner_for(Watched, "strangers", **{"ppo.rollout": rollout})
    learned = [learner.iterate(iteration)["decisions"] for iteration in range(192 // rollout)]
    calls = learner.model.network.calls
    assert 0.8 * 192 * 6 < sum(learned) <= sum(map(torch.sum, calls)) <= most_passes * sum(learned)
    assert sum(learned[:4]) > 0
    for valid in calls:
        lengths = valid.sum(1)
        assert torch.equal(valid, torch.arange(valid.shape[1]) < lengths.unsqueeze(1))
        assert lengths.min() >= 0.75 * valid.shape[1]
        assert lengths.sum() <= 1.5 * 80 + valid.shape[1]


def test_the_gradient_reaches_back_to_an_episodes_first_decision():
    learner = learner_for(rivals="strangers", **{"ppo.rollout": 8, "ppo.minibatch": 2})
    while not (experience := learner.play_rollout()):
        pass
    minibatch = max(learner.minibatches(experience), key=lambda one: len(one.actions))
    network, read = learner.model.network, []
    network.read.register_forward_hook(lambda _layer, _inputs, output: read.append(output))
    values = minibatch.run(learner.model, network).values
    [gradient] = torch.autograd.grad(values[-1], read)
    assert len(values) > 16 and gradient.shape == (1, len(values), WIDTH) and gradient.any(2).all()


def test_a_loss_gets_a_row_for_each_decision_as_with_any_network():
    calls = []

    def watch(outputs, batch, network):
        calls.append(batch)
        torch.testing.assert_close(batch.outputs_of(network), outputs)
        assert outputs["mean"].shape == (len(batch.actions), WIDTH)
        torch.testing.assert_close(network.answer(outputs["mean"])["values"], outputs["values"])
        return {}

    learner = learner_for(loss=watch, **{"network.history": 40})
    for iteration in range(9):
        learner.iterate(iteration)
    assert calls
    for batch in calls:
        assert torch.equal(batch.hands[:, 0], batch.observation[:, :52])
        assert batch.options.shape == (len(batch.actions), 40, 52)
        # A seat's card is among its own plays in the history of its next decision.
        [rows] = torch.where(batch.next_row >= 0)
        seats, cards = batch.history[batch.next_row[rows], :, :2].unbind(2)
        assert ((seats == 0) & (cards == batch.actions[rows, None])).any(1).all()
        assert 0 < len(rows) < len(batch.actions)


class GivesAList(SumsUp):
    def answer(self, mean):
        return super().answer(mean) | {"note": [1]}


def test_a_further_output_with_no_axis_of_time_is_refused():
    learner = learner_for(GivesAList, loss="losses:shrink_values", steps=1)
    with pytest.raises(InputError, match=r"must be a tensor \[n, T, ...\]"):
        learner.iterate(0)


@pytest.mark.parametrize("rivals", RIVALS)
@pytest.mark.parametrize("network", [SumsUp, "examples.transformer:Net"])
def test_a_learner_resumes_exactly_in_mid_episode(network, rivals):
    learner, resumed = (learner_for(network, rivals, loss="losses:KeepsState") for _ in range(2))
    for iteration in range(5):
        learner.iterate(iteration)
    resumed.restore(safetensors.numpy.load(safetensors.numpy.save(learner.save())))
    figures = [learner.iterate(iteration) for iteration in range(5, 9)]
    assert figures == [resumed.iterate(iteration) for iteration in range(5, 9)]
    assert any(one["decisions"] for one in figures)
    np.testing.assert_equal(learner.save(), resumed.save())


def test_a_checkpoint_without_the_beginnings_of_its_episodes_goes_on_with_new_ones():
    learner, resumed = learner_for(), learner_for()
    learner.iterate(0)
    resumed.restore({name: one for name, one in learner.save().items() if "carried" not in name})
    assert not set(resumed.arena.states["seed"]) & set(learner.arena.states["seed"])
    assert (resumed.arena.states["plays"] < 4).all()


class Delays(SumsUp):
    """The two parts of its memory change places, so neither may be written before both are read."""

    def initial_memory(self, n):
        return torch.zeros(n, WIDTH), torch.zeros(n, WIDTH)

    def forward(self, observation, history, memory):
        last, before_last = memory
        return self.answer(before_last) | {"memory": (self.see(observation, history), last)}

    def forward_sequence(self, observation, history):
        seen = self.see(observation, history)
        return self.answer(torch.nn.functional.pad(seen, (0, 0, 2, 0))[:, :-2])


def test_a_memory_that_is_lent_without_a_copy_may_be_handed_back_in_any_order():
    test_each_decision_is_learned_from_after_all_that_came_before_it(Delays, "strangers")


@pytest.mark.program
def test_workers_share_a_run_though_one_may_have_nothing_to_learn_from():
    settings = {key: value for key, value in TINY_RUN.items() if key != "network.width"}
    settings |= {"network.class": "networks:SumsUp", "loss": "losses:KeepsState", "workers": 2}
    settings |= {"rules": SERIES, "ppo.games": 2, "ppo.rollout": 40, "ppo.minibatch": 32}
    settings |= {"steps": 800, "validation.times": 0, "evaluation.against": "basic"}
    runs = [lingerstone.train("rolling4-selfplay", out, settings) for out in ("one", "other")]
    assert 800 - 8 <= runs[0]["training"]["decisions_learned"] < 800
    np.testing.assert_equal(*(stored(f"{run.folder}/agent.safetensors")[0] for run in runs))


@pytest.mark.program
def test_the_transformer_example_passes_its_trial_and_runs(capsys, monkeypatch):
    from examples import transformer

    monkeypatch.setitem(transformer.SETTINGS, "ppo", {"games": 8, "rollout": 16})
    transformer.main(["--steps", "1", "--series", "2"])
    assert "strangers" in capsys.readouterr().out
