"""Both learners on a stand-in for a GPU, which refuses what a real one would."""

import contextlib

import numpy as np
import pytest
import torch
from helpers import TINY_RUN, stored
from networks import NOTE_ON_NOISY, Assembled
from scipy.stats import chisquare
from torch.nn.utils import clip_grad
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

import lingerstone
from lingerstone.agents.neural.torch_modes import seeded
from lingerstone.training.config import load_config
from lingerstone.training.learners import rollout
from lingerstone.training.learners.learner import make_learner
from lingerstone.training.learners.loss import log_probs_of
from lingerstone.training.learners.model_choice import device_for
from lingerstone.training.torch_settings import torch_settings

pytestmark = [
    pytest.mark.filterwarnings(NOTE_ON_NOISY),
    pytest.mark.usefixtures("reports_without_curves"),
]

TINY_USERS_RUN = {key: value for key, value in TINY_RUN.items() if key != "network.width"}
GPU = torch.device("cuda", 1)  # not the one that a process starts on
READS = {
    "cpu",
    "item",
    "tolist",
    "__bool__",
    "__int__",
    "__float__",
    "__index__",
    "nonzero",
    "equal",
}


class StandIn(TorchFunctionMode):
    """All stays on the CPU, but memory that was sent to the GPU is marked, and may not mix.

    It counts the copies between the two, and the calls that would wait for a real one to finish.
    """

    copies = 0
    waits = 0
    current_device = 0

    def __torch_function__(self, function, _types, args=(), kwargs=None):
        kwargs = kwargs or {}
        name = getattr(function, "__name__", "")
        tensors = [one for one in tree_leaves((args, kwargs)) if torch.is_tensor(one)]
        there = any(map(is_there, tensors))

        self.waits += would_wait(name, args, kwargs, there)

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


def would_wait(name, args, kwargs, there):
    """To read from a GPU, to send to it and block, or to learn a shape that depends on its data."""
    arguments = tree_leaves((args, kwargs))
    devices = [one for one in arguments if isinstance(one, torch.device)]
    if name == "copy_" and is_there(args[0]) != is_there(args[1]):
        return is_there(args[1]) or not kwargs.get("non_blocking")
    if name in ("to", "tensor", "as_tensor") and devices and (GPU in devices) != there:
        return there or not kwargs.get("non_blocking")
    if name in ("__getitem__", "__setitem__") and there:
        indices = args[1] if isinstance(args[1], tuple) else [args[1]]
        return any(
            isinstance(one, np.ndarray | list) or getattr(one, "dtype", None) == torch.bool
            for one in indices
        )
    return there and name in READS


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


def group_by_device(lists):
    """Torch's own looks past the stand-in, and finds everything on the CPU."""
    return {(lists[0][0].device, None): (lists, None)}


def device_named(name):
    return torch.device("cpu") if str(name) == "cpu" else GPU


@pytest.fixture
def gpu(monkeypatch):
    stand_in = StandIn()

    def set_device(device):
        stand_in.current_device = getattr(device, "index", device)

    for module in ("learner", "trial"):
        name = f"lingerstone.training.learners.{module}.choose_device"
        monkeypatch.setattr(name, device_named)
    for module in ("base_class", "buffers"):
        monkeypatch.setattr(f"stable_baselines3.common.{module}.get_device", device_named)
    monkeypatch.setattr(clip_grad, "_group_tensors_by_device_and_dtype", group_by_device)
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


def test_the_stand_in_counts_what_would_wait(gpu):
    with gpu:
        sent = torch.ones(2).to(GPU, non_blocking=True)
        (sent * 2).sum().isfinite()
        assert gpu.waits == 0
        for wait in (torch.Tensor.cpu, torch.Tensor.tolist, lambda one: bool(one.sum())):
            wait(sent)
        sent[np.arange(2)], sent[sent > 0], torch.ones(2).to(GPU)
        assert gpu.waits == 6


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
        {"algorithm": "selfplay", "opponents": [], "network.class": "networks:SumsUp"},
        {"algorithm": "selfplay", "opponents": [], "init": "watcher"},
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
    for steps in (8, 32):
        settings = TINY_RUN | {"ppo.rollout": steps, "ppo.minibatch": 4096}
        with gpu:
            learner = make_learner(load_config("linger4-selfplay", settings))
            learner.iterate(0)
            gpu.copies = 0
            learner.iterate(1)
        counts.append(gpu.copies)
    assert 0 < counts[0] == counts[1]


NETWORKS = {
    "ours": {"selfplay.critic": "all_hands"},  # which keeps it from being compiled for the CPU
    "feed-forward": {"network.class": "networks:Assembled"},
    "recurrent": {"network.class": "networks:Remembers"},
    "whole episodes": {"network.class": "networks:SumsUp", "loss": "losses:shrink_values"},
    "transformer": {
        "network.class": "examples.transformer:Net",
        "opponents": "strangers",
        "selfplay.opponent_share": 1,
    },
}


def learner_for(network, **ppo):
    sizes = {"games": 8, "rollout": 16, "minibatch": 64} | ppo
    return make_learner(load_config("linger4-selfplay", NETWORKS[network] | {"ppo": sizes}))


def waits_in_an_iteration(gpu, network, **ppo):
    with gpu:
        learner = learner_for(network, **ppo)
        learner.iterate(0)
        gpu.waits = 0
        assert learner.iterate(1)["decisions"] > 0
    return gpu.waits


@pytest.mark.parametrize("network", NETWORKS)
def test_self_play_waits_once_for_each_step_and_never_for_a_minibatch(network, gpu):
    waits = waits_in_an_iteration(gpu, network)
    assert 16 <= waits <= 16 + 12
    assert waits_in_an_iteration(gpu, network, rollout=21) == waits + 5
    assert waits_in_an_iteration(gpu, network, minibatch=32, epochs=2) == waits


@pytest.mark.parametrize("network", ["feed-forward", "recurrent", "whole episodes"])
def test_one_half_of_many_games_is_played_while_the_device_has_the_other(network, gpu, monkeypatch):
    monkeypatch.setattr(rollout, "GAMES_A_THREAD", 4)
    with gpu:
        learner = learner_for(network, games=9)
        calls = []
        learner.model.network.register_forward_hook(
            lambda _module, inputs, _outputs: calls.append(("decide", len(inputs[0]), gpu.waits))
        )
        count_endings = learner.count_endings
        learner.count_endings = lambda rows: (
            calls.append(("play", gpu.waits)),
            count_endings(rows),
        )
        gpu.waits = 0
        experience = learner.play_rollout(is_last=True)
        assert calls[:5] == [
            ("decide", 4, 0),
            ("decide", 5, 1),
            ("play", 1),
            ("decide", 4, 2),
            ("play", 2),
        ]
        # Each half's decisions are in their own rows, with their own memories.
        for minibatch in learner.minibatches(experience):
            logits = minibatch.run(learner.model, learner.model.network).logits
            chances = log_probs_of(logits, minibatch.action_mask)
            now = chances.gather(1, minibatch.actions.unsqueeze(1)).squeeze(1)
            np.testing.assert_allclose(now.detach().cpu(), minibatch.log_probs.cpu(), atol=1e-5)


def test_a_device_draws_cards_as_often_as_their_logits_say_and_never_an_illegal_one():
    logits = torch.tensor([0.3, 9, 1.2, -0.5, -torch.inf, 0.8]).repeat(20_000, 1)
    is_legal = torch.tensor([True, False, True, True, True, True]).expand_as(logits)
    with seeded(0, torch.device("cpu")):
        slots, log_probs = rollout.sample_slots(logits, is_legal)
        of_nan, _ = rollout.sample_slots(logits * torch.nan, ~is_legal)
    chances = logits[0].double().masked_fill(~is_legal[0], -torch.inf).softmax(0)
    counts = slots.bincount()
    assert not counts[chances == 0].any() and (of_nan == 1).all()
    assert chisquare(counts[chances > 0], chances[chances > 0] * 20_000).pvalue > 1e-3
    torch.testing.assert_close(log_probs, chances[slots].log().float())


def test_a_run_that_began_on_a_device_goes_on_on_the_cpu(gpu):
    settings = TINY_USERS_RUN | NETWORKS["whole episodes"] | {"evaluation.against": "basic"}
    with gpu:
        lingerstone.train("linger4-selfplay", "run", settings | {"steps": 512})
    longer = lingerstone.train(resume="run", settings={"steps": 1024, "device": "cpu"})
    assert (longer["training"]["device"], longer["training"]["steps"]) == ("cpu", 1024)


@pytest.mark.parametrize(
    ("settings", "device"),
    [
        ({}, "cpu"),
        ({"network.width": 64, "network.layers": 2}, "cpu"),
        ({"network.width": 256}, "cuda"),
        ({"network.class": "networks:Assembled"}, "cpu"),
        ({"network.class": "examples.transformer:Net"}, "cuda"),
        ({"network.class": "examples.gru:Net", "network.history": 200}, "cuda"),  # few weights
        ({"device": "cuda"}, "cuda"),
    ],
)
def test_auto_leaves_a_small_network_on_the_cpu(settings, device, monkeypatch):
    config = load_config("rolling4-selfplay", settings)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    assert device_for(config) == device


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
