"""Both learners on a stand-in for a GPU, which refuses what a real one would."""

import contextlib

import numpy as np
import pytest
import torch
from helpers import TINY_RUN, stored
from networks import NOTE_ON_NOISY, Assembled
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

import lingerstone
from lingerstone.training.config import load_config
from lingerstone.training.learners.learner import make_learner
from lingerstone.training.torch_settings import torch_settings

pytestmark = [
    pytest.mark.filterwarnings(NOTE_ON_NOISY),
    pytest.mark.usefixtures("reports_without_curves"),
]

TINY_USERS_RUN = {key: value for key, value in TINY_RUN.items() if key != "network.width"}
GPU = torch.device("cuda", 1)  # not the one that a process starts on


class StandIn(TorchFunctionMode):
    """All stays on the CPU, but memory that was sent to the GPU is marked, and may not mix."""

    copies = 0
    current_device = 0

    def __torch_function__(self, function, _types, args=(), kwargs=None):
        kwargs = kwargs or {}
        name = getattr(function, "__name__", "")
        tensors = [one for one in tree_leaves((args, kwargs)) if torch.is_tensor(one)]
        there = any(map(is_there, tensors))

        if function == torch.Tensor.device.__get__:
            return GPU if there else function(*args)
        if name == "numpy" and there:
            raise TypeError("a tensor on the GPU cannot become an array")
        mixed = there and any(one.ndim and not is_there(one) for one in tensors)
        if mixed and name not in ("copy_", "__set__", "_has_compatible_shallow_copy_type"):
            raise RuntimeError(f"{name} was given tensors on two devices")

        devices = [one for one in (*args, *kwargs.values()) if isinstance(one, torch.device)]
        if name == "cpu" or (devices and name not in ("_parse_to", "device")):
            keywords = {key: cpu_for_device(one) for key, one in kwargs.items()}
            result = function(*map(cpu_for_device, args), **keywords)
            going_there = GPU in devices
            if going_there != there:
                self.copies += 1
                result = result if is_lazy(result) else result.clone()
            return marked(result, going_there)

        result = function(*args, **kwargs)
        return marked(result, there) if there and name != "copy_" else result


def cpu_for_device(argument):
    return torch.device("cpu") if isinstance(argument, torch.device) else argument


def is_lazy(tensor):
    return isinstance(tensor, torch.nn.parameter.UninitializedTensorMixin)


def storage_of(tensor):
    with torch._C.DisableTorchFunctionSubclass():  # or a lazy layer's parameter would refuse
        return tensor.untyped_storage()


def is_there(tensor):
    return getattr(storage_of(tensor), "on_gpu", False)


def marked(result, there):
    for one in tree_leaves(result):
        if torch.is_tensor(one):
            storage_of(one).on_gpu = there
    return result


@pytest.fixture
def gpu(monkeypatch):
    stand_in = StandIn()

    def set_device(device):
        stand_in.current_device = getattr(device, "index", device)

    for module in ("learner", "trial"):
        name = f"lingerstone.training.learners.{module}.choose_device"
        monkeypatch.setattr(name, lambda _: GPU)
    for module in ("base_class", "buffers"):
        monkeypatch.setattr(f"stable_baselines3.common.{module}.get_device", lambda _: GPU)
    monkeypatch.setattr(torch.cuda, "set_device", set_device)
    monkeypatch.setattr(torch.cuda, "current_device", lambda: stand_in.current_device)
    monkeypatch.setattr(torch.cuda, "device", contextlib.nullcontext)
    monkeypatch.setattr(torch.cuda, "get_rng_state", lambda _device: None)
    monkeypatch.setattr(torch.cuda, "set_rng_state", lambda _state, _device: None)
    return stand_in


def test_the_stand_in_refuses_mixed_tensors(gpu):
    with gpu:
        sent = torch.ones(2).to(GPU) * 2
        assert sent.device == GPU and sent.cpu().numpy().tolist() == [2, 2]
        with pytest.raises(RuntimeError, match="two devices"):
            sent + torch.ones(2)
        with pytest.raises(TypeError, match="array"):
            sent.numpy()


@pytest.mark.parametrize(
    "more",
    [
        {},
        {"network.class": "networks:Noisy", "network.history": 2},
        {"algorithm": "selfplay", "opponents": [], "selfplay.snapshot_share": 0.3},
        {"algorithm": "selfplay", "opponents": [], "selfplay.critic": "all_hands"},
        {"algorithm": "selfplay", "opponents": [], "network.class": "networks:Noisy"},
        {"algorithm": "selfplay", "opponents": [], "loss": "losses:shrink_values"},
        {
            "algorithm": "selfplay",
            "opponents": [],
            "selfplay.snapshot_share": 0.3,
            "network.class": "networks:Remembers",
            "loss": "losses:shrink_values",
        },
    ],
)
def test_a_run_trains_and_is_extended_on_a_device(more, gpu):
    short = {"steps": 512, "rules.max_plays": 30, "evaluation.against": "basic"}
    with gpu:
        lingerstone.train("rolling4", "there", TINY_USERS_RUN | more | short)
        longer = lingerstone.train(resume="there", settings={"steps": 1024})
    assert longer["training"]["device"] == "cuda"
    assert all(np.isfinite(array).all() for array in stored("there/agent.safetensors")[0].values())


def test_self_play_copies_to_the_device_only_between_rollouts(gpu):
    counts = []
    for rollout in (8, 32):
        settings = TINY_RUN | {"ppo.rollout": rollout, "ppo.minibatch": 4096}
        with gpu:
            learner = make_learner(load_config("linger4-selfplay", settings))
            learner.iterate(0)
            gpu.copies = 0
            learner.iterate(1)
        counts.append(gpu.copies)
    assert 0 < counts[0] == counts[1]


class FlattenedGru(torch.nn.GRU):
    """On a GPU, torch must gather a recurrent layer's weights into one block after each copy."""

    flattened = None

    def flatten_parameters(self):
        if self.weight_ih_l0.device == GPU:
            self.flattened = self.weight_ih_l0.data_ptr()


class NeedsItsGpu(Assembled):
    def __init__(self, rules):
        super().__init__(rules)
        self.gru = FlattenedGru(2, 2)

    def forward(self, observation, history):
        assert observation.device == GPU and torch.cuda.current_device() == GPU.index
        assert self.gru.flattened == self.gru.weight_ih_l0.data_ptr()
        return super().forward(observation, history)


def test_a_users_network_is_on_the_workers_gpu_from_its_trial_to_its_evaluation(gpu):
    settings = TINY_USERS_RUN | {
        "network.class": NeedsItsGpu,
        "selfplay.snapshot_share": 0.5,
        "steps": 512,
        "evaluation.against": "basic",
    }
    with gpu:
        run = lingerstone.train("linger4-selfplay", settings=settings)
    assert run["training"]["device"] == "cuda" and len(run["training"]["curve"]) == 2


def test_the_callers_current_gpu_is_put_back(gpu, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_initialized", lambda: True)
    with gpu, torch_settings(threads=1):
        make_learner(load_config("linger4-selfplay", TINY_RUN))
        assert gpu.current_device == GPU.index
    assert gpu.current_device == 0
