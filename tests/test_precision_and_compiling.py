"""The config's `precision` and `compile`, with our network and users', in both learners."""

from functools import partial

import numpy as np
import pytest
import safetensors.numpy
import torch
from helpers import TINY_RUN, stored
from networks import Assembled

import lingerstone
from lingerstone import InputError
from lingerstone.training.config import load_config
from lingerstone.training.learners.learner import make_learner
from lingerstone.training.torch_settings import torch_settings

pytestmark = pytest.mark.usefixtures("reports_without_curves")

TINY_USERS_RUN = {key: value for key, value in TINY_RUN.items() if key != "network.width"}
WITH_A_LOSS = {"loss": "losses:KeepsState", "network.history": 2}
CASES = {
    "ours": ("linger4-selfplay", {}),
    "ours by MaskablePPO": ("linger4", {}),
    "a user's by MaskablePPO": ("linger4", {"network.class": "networks:Assembled"}),
    "torch's own layers": (
        "linger4-selfplay",
        {"network.class": f"{__name__}:ReadsHistory", "network.history": 3},
    ),
    "recurrent": ("linger4-selfplay", WITH_A_LOSS | {"network.class": "networks:Remembers"}),
    "a transformer": (
        "linger4-selfplay",
        WITH_A_LOSS | {"network.class": "examples.transformer:Net"},
    ),
}


class ReadsHistory(torch.nn.Module):
    def __init__(self, rules):
        super().__init__()
        self.read, self.head = torch.nn.Linear(7, 8), torch.nn.Linear(8, 53)
        self.attend = torch.nn.TransformerEncoderLayer(8, 2, 8, dropout=0, batch_first=True)
        self.gru = torch.nn.GRU(8, 8, batch_first=True)

    def forward(self, observation, history):
        out = self.head(self.gru(self.attend(self.read(history / 8)))[0][:, -1])
        return out[:, :52], out[:, 52]


@pytest.fixture(autouse=True)
def _as_in_training():
    with torch_settings(threads=1):
        yield


def learner_for(case, **speed):
    name, settings = CASES[case]
    small = {"device": "cpu", "ppo": {"games": 8, "rollout": 16, "minibatch": 64}}
    return make_learner(load_config(name, settings | small | speed))


def assert_resumes_exactly(case, **speed):
    learner, resumed = (learner_for(case, **speed) for _ in range(2))
    learner.iterate(0)
    resumed.restore(safetensors.numpy.load(safetensors.numpy.save(learner.save())))
    assert learner.iterate(1) == resumed.iterate(1)
    np.testing.assert_equal(learner.save(), resumed.save())


@pytest.mark.parametrize("case", CASES)
def test_bfloat16_runs_the_layers_narrow_and_keeps_the_weights_wide(case):
    plain, narrow = learner_for(case), learner_for(case, precision="bfloat16")
    before = narrow.model.weights()
    types = set()
    for layer in narrow.model.network.modules():
        if isinstance(layer, torch.nn.Linear):
            layer.register_forward_hook(lambda _layer, _inputs, output: types.add(output.dtype))
    expected, figures = plain.iterate(0), narrow.iterate(0)
    after = narrow.model.weights()
    assert types == {torch.bfloat16} and not torch.is_autocast_enabled("cpu")
    assert all(array.dtype == np.float32 for array in after.values())
    assert np.mean([(before[name] != after[name]).any() for name in after]) > 0.8
    assert figures["entropy"] == pytest.approx(expected["entropy"], rel=0.1)
    assert_resumes_exactly(case, precision="bfloat16")


def test_a_loss_is_given_float32_whatever_the_precision():
    def loss(outputs, batch, network):
        assert {one.dtype for one in outputs.values()} == {torch.float32}
        return {"mean": outputs["mean"].square().mean()}

    settings = {"network.class": "networks:SumsUp", "loss": loss, "precision": "bfloat16"}
    settings |= {"steps": 512, "evaluation.against": "basic"}
    lingerstone.train("linger4-selfplay", "run", TINY_USERS_RUN | settings)
    lingerstone.train(resume="run", settings={"loss": loss, "precision": "float32", "steps": 1024})
    assert all(one.dtype == np.float32 for one in stored("run/agent.safetensors")[0].values())


class NeedsFloat32(Assembled):
    def forward(self, observation, history):
        logits, values = super().forward(observation, history)
        assert np.isfinite(logits.detach().numpy()).all()  # NumPy has no bfloat16
        return logits, values


def test_a_network_that_fails_in_bfloat16_is_refused_before_any_folder_is_made(tmp_path):
    settings = TINY_USERS_RUN | {"network.class": NeedsFloat32, "precision": "bfloat16"}
    with pytest.raises(InputError, match=r"NeedsFloat32.*BFloat16"):
        lingerstone.train("linger4-selfplay", settings=settings)
    assert not list(tmp_path.iterdir())


@pytest.mark.program
@pytest.mark.parametrize("case", ["ours", "a user's by MaskablePPO", "recurrent", "a transformer"])
def test_a_compiled_network_learns_what_it_would_have_and_resumes_exactly(case, monkeypatch):
    """Only the first case needs a C++ compiler. The others are traced, and then run as they are."""
    graphs = []

    def run_as_traced(graph, _inputs):
        graphs.append(graph)
        return graph

    torch.compiler.reset()
    if case != "ours":
        monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=run_as_traced))
    plain, compiled = learner_for(case), learner_for(case, compile=True)
    assert compiled.iterate(0) == pytest.approx(plain.iterate(0), abs=1e-3)
    assert graphs or case == "ours"
    assert compiled.model.weights().keys() == plain.model.weights().keys()
    assert_resumes_exactly(case, compile=True)
