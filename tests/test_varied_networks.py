"""A user's network learns as it would in a plain torch loop, or is refused before training."""

import random
import warnings

import numpy as np
import pytest
import safetensors.numpy
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from networks import SOUND_PARTS, UNSOUND_PARTS, Assembled

from lingerstone import InputError
from lingerstone.training.config import load_config
from lingerstone.training.learners import selfplay
from lingerstone.training.learners.learner import make_learner
from lingerstone.training.learners.minibatch import Minibatch
from lingerstone.training.learners.trial import check_learner
from lingerstone.training.torch_settings import torch_settings

pytestmark = pytest.mark.parametrize("algorithm", ["maskable_ppo", "selfplay"])


@pytest.fixture(autouse=True)
def _as_in_training():
    with torch_settings(threads=1):
        yield


def config_for(algorithm, network="networks:Assembled", **arguments):
    config = {
        "game": "linger_longer",
        "algorithm": algorithm,
        "device": "cpu",
        "network": {"class": network, "arguments": arguments},
        "ppo": {"games": 6, "rollout": 10, "minibatch": 20, "epochs": 2},
    }
    if algorithm == "selfplay":
        config["selfplay"] = {"snapshot_share": 0.1, "snapshots": 1}
    return load_config(config)


def notes_on(config):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        check_learner(config, init=None)
    return [str(one.message) for one in caught if str(one.message).startswith("the network")]


def first_iteration(learner):
    """Run it, and return its minibatches, each with the random stream that dropout then met."""
    minibatches = []

    def watched_loss(outputs, batch, ppo):
        minibatches.append(batch)
        return loss(outputs, batch, ppo)

    def watched_get(size):
        for batch in get(size):
            ours = Minibatch(
                inputs=batch.observations,
                action_mask=batch.action_masks.bool(),
                actions=batch.actions.long().flatten(),
                log_probs=batch.old_log_prob,
                advantages=(batch.advantages - batch.advantages.mean()) / batch.advantages.std(),
                returns=batch.returns,
            )
            minibatches.append(ours)
            yield batch

    streams = []

    def note_stream(module, _inputs):
        if module.training:
            streams.append(torch.get_rng_state())

    hook = learner.model.policy.register_forward_pre_hook(note_stream)
    with pytest.MonkeyPatch.context() as patch:
        if learner.config.algorithm == "selfplay":
            loss = selfplay.ppo_loss
            patch.setattr(selfplay, "ppo_loss", watched_loss)
        else:
            get = learner._sb3.rollout_buffer.get
            patch.setattr(learner._sb3.rollout_buffer, "get", watched_get)
        learner.iterate(0)
    hook.remove()
    return list(zip(minibatches, streams, strict=True))


def plain_loop(network, minibatches, ppo):
    optimizer = torch.optim.Adam(network.parameters(), ppo.learning_rate, eps=1e-5, foreach=False)
    network.train()
    for batch, stream in minibatches:
        torch.set_rng_state(stream)
        logits, values = network(batch.inputs["observation"], None)
        policy = torch.distributions.Categorical(
            logits=logits.masked_fill(~batch.action_mask, -1e8)
        )
        ratio = (policy.log_prob(batch.actions) - batch.log_probs).exp()
        clipped = ratio.clamp(1 - ppo.clip, 1 + ppo.clip)
        loss = (
            torch.max(-batch.advantages * ratio, -batch.advantages * clipped).mean()
            + ppo.value_weight * (values - batch.returns).square().mean()
            - ppo.entropy * policy.entropy().mean()
        )
        optimizer.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), ppo.max_gradient)
        optimizer.step()


def assert_learns_and_resumes_or_is_refused(algorithm, parts):
    config = config_for(algorithm, parts=parts)
    if set(parts) & set(UNSOUND_PARTS):
        with pytest.raises(InputError, match="the network networks:Assembled"):
            notes_on(config)
        return
    notes_on(config)

    learner = make_learner(config)
    plain = Assembled(None, parts)
    plain.load_state_dict(learner.model.policy.state_dict())
    before = plain.read.weight.detach().clone()
    plain_loop(plain, first_iteration(learner), config.ppo)
    assert (plain.read.weight - before).abs().max() > 1e-3
    torch.testing.assert_close(
        learner.model.policy.state_dict(), plain.state_dict(), rtol=0, atol=1e-4
    )

    resumed = make_learner(config)
    resumed.restore(safetensors.numpy.load(safetensors.numpy.save(learner.save())))
    assert learner.iterate(1) == resumed.iterate(1)
    np.testing.assert_equal(learner.save(), resumed.save())


@pytest.mark.parametrize("part", [*SOUND_PARTS, *UNSOUND_PARTS])
def test_each_part_learns_as_in_a_plain_loop_and_resumes_or_is_refused(algorithm, part):
    assert_learns_and_resumes_or_is_refused(algorithm, [part])


@settings(max_examples=12)
@given(parts=st.lists(st.sampled_from([*SOUND_PARTS, *UNSOUND_PARTS]), min_size=2, max_size=4))
def test_so_does_a_network_of_several_parts(algorithm, parts):
    assert_learns_and_resumes_or_is_refused(algorithm, parts)


@pytest.mark.parametrize(
    ("part", "twin"), [("channels_last", "convolution"), ("transposed", "plain")]
)
def test_a_layout_in_memory_changes_nothing_that_is_learned(algorithm, part, twin):
    learners = [make_learner(config_for(algorithm, parts=[name])) for name in (part, twin)]
    for learner in learners:
        learner.iterate(0)
    assert not all(parameter.is_contiguous() for parameter in learners[0].parameters)
    torch.testing.assert_close(*(one.parameters for one in learners), rtol=0, atol=1e-4)


@pytest.mark.parametrize(
    ("part", "message"),
    [
        ("sparse", "parts.0.table.weight has a sparse gradient"),
        ("bfloat16", "NumPy can hold, and policy.parts.0.weight is not"),
        ("unsaved draw", "other outputs once it has been saved and loaded"),
    ],
)
def test_a_refusal_gives_the_cause(algorithm, part, message):
    with pytest.raises(InputError, match=message):
        notes_on(config_for(algorithm, parts=[part]))


@pytest.mark.parametrize(
    ("part", "noted"),
    [("batch norm", True), ("dropout", True), ("layer norm", False), ("sometimes used", False)],
)
def test_a_network_that_differs_between_playing_and_learning_gets_a_note(algorithm, part, noted):
    notes = notes_on(config_for(algorithm, parts=[part]))
    assert len(notes) == noted
    assert all("other outputs when it learns than when it plays" in note for note in notes)


class OwnNoise(Assembled):
    stream = random.Random(0)

    def forward(self, observation, history):
        logits, values = super().forward(observation, history)
        return logits * self.stream.random(), values


def test_a_network_with_a_random_stream_of_its_own_gets_a_note(algorithm):
    notes = notes_on(config_for(algorithm, "test_varied_networks:OwnNoise"))
    assert "a resumed run will differ" in notes[0]


@pytest.mark.parametrize(
    ("what", "when", "message"),
    [
        ("logits", "playing", "gave NaN or infinite logits while playing"),
        ("logits", "learning", "gave NaN or infinite logits while learning"),
        ("values", "playing", "gave NaN or infinite values while playing"),
        ("gradient", "learning", "gave NaN or infinite gradients"),
    ],
)
def test_nan_from_finite_weights_is_put_down_to_the_network(algorithm, what, when, message):
    learner = make_learner(config_for(algorithm, "networks:GoesWrong", what=what, when=when))
    with pytest.raises(InputError, match=f"networks:GoesWrong {message}.*weights were finite"):
        for iteration in range(4):
            learner.iterate(iteration)


class ReadsTheMask(Assembled):
    def forward(self, observation, action_mask):
        assert observation.dtype == torch.float32 and action_mask.shape[1] == 52
        logits, values = super().forward(observation, None)
        return {"logits": logits + action_mask, "values": values}


def test_a_network_is_called_in_training_as_an_agent_calls_it(algorithm):
    config = config_for(algorithm, "test_varied_networks:ReadsTheMask")
    learner = make_learner(config)
    assert set(learner.model.input_specs) == {"observation", "action_mask"}
    assert learner.iterate(0)["decisions"] > 0


def test_nan_from_weights_that_are_not_finite_is_called_divergence(algorithm):
    learner = make_learner(config_for(algorithm))
    learner.model.policy.head.weight.data.fill_(torch.inf)
    with pytest.raises(InputError, match=r"training diverged.*lower ppo\.learning_rate"):
        learner.iterate(1)
