"""Torch's global modes: a user's code may set its own, and the caller's are left as they were."""

import contextlib

import pytest
import torch
from helpers import TINY_RUN, python

from lingerstone import TorchAgent, make_batch
from lingerstone.training.config import load_config
from lingerstone.training.learners.learner import make_learner
from lingerstone.training.learners.trial import check_learner
from lingerstone.training.torch_settings import torch_settings

TINY_USERS_RUN = {key: value for key, value in TINY_RUN.items() if key != "network.width"}
CALLERS = [contextlib.nullcontext, lambda: torch.autocast("cpu")]


class Casts(torch.nn.Module):
    def __init__(self, rules):
        super().__init__()
        self.layer = torch.nn.Linear(583, 53)

    def forward(self, observation):
        with torch.autocast("cpu"):
            out = self.layer(observation)
        return out[:, :52], out[:, 52]


class CastingHead(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.head = torch.nn.Linear(583, 1)

    def forward(self, outputs, batch, network):
        with torch.autocast("cpu"):
            guess = self.head(batch.observation.float())
        return {"guess": (guess.float() - 5).square().mean()}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("caller", CALLERS)
def test_a_network_and_a_loss_with_an_autocast_of_their_own_learn(caller):
    settings = {
        "network.class": f"{__name__}:Casts",
        "loss": f"{__name__}:CastingHead",
        "ppo.learning_rate": 0.003,
    }
    config = load_config("linger4-selfplay", TINY_USERS_RUN | settings | {"steps": 10**5})
    with caller(), torch_settings(threads=1):
        check_learner(config, None)
        learner = make_learner(config)
        logged = [learner.iterate(iteration) for iteration in range(8)]
    [name] = [name for name in logged[0] if "guess" in name]
    assert logged[-1][name] < logged[0][name] / 2


@pytest.mark.parametrize("caller", CALLERS)
def test_a_network_with_an_autocast_of_its_own_plays_by_its_present_weights(caller):
    network, batch = Casts(None), make_batch("linger_longer", 1)
    batch.reset()
    view = batch.views()[0]
    with caller():
        was_casting = torch.is_autocast_enabled("cpu")
        before = TorchAgent(network).scores(view).value
        network.layer.bias.data += 8
        assert TorchAgent(network).scores(view).value == pytest.approx(before + 8, abs=0.1)
        assert torch.is_autocast_enabled("cpu") == was_casting


@pytest.mark.parametrize("config", ["linger4", "linger4-selfplay"])
def test_training_seeds_no_device_that_it_does_not_use(config, monkeypatch):
    seeded = []
    monkeypatch.setattr(torch.cuda, "manual_seed_all", seeded.append)
    monkeypatch.setattr(torch.cuda, "manual_seed", seeded.append)
    monkeypatch.setattr(torch.mps, "manual_seed", seeded.append)
    with torch_settings(threads=1):
        make_learner(load_config(config, TINY_RUN)).iterate(0)
    assert seeded == []


DENORMALS = """
import torch
from lingerstone.training.torch_settings import torch_settings

for threads in (2, 1):
    with torch_settings(threads):
        torch.ones(10**6) * 2
torch.set_num_threads(2)
print(int((torch.full([10**6], 1e-30) * 1e-10).view(torch.int32).count_nonzero()))
"""


@pytest.mark.program
def test_none_of_torchs_threads_is_left_flushing_denormals():
    assert int(python("-c", DENORMALS)) == 10**6
