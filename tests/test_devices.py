"""Both learners on a stand-in for a GPU, which refuses what a real one would."""

import numpy as np
import pytest
import torch
from helpers import TINY_RUN, stored
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

import lingerstone

GPU = torch.device("cuda", 0)


class StandIn(TorchFunctionMode):
    """All stays on the CPU, but memory that was sent to the GPU is marked, and may not mix."""

    copies = 0

    def __torch_function__(self, function, _types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), getattr(function, "__name__", "")
        tensors = [one for one in tree_leaves((args, kwargs)) if torch.is_tensor(one)]
        there = any(map(is_there, tensors))
        if function == torch.Tensor.device.__get__:
            return GPU if there else function(*args)
        if name == "numpy" and there:
            raise TypeError("a tensor on the GPU cannot become an array")
        mixed = there and any(one.ndim and not is_there(one) for one in tensors)
        if mixed and name not in ("copy_", "__set__", "_has_compatible_shallow_copy_type"):
            raise RuntimeError(f"{name} was given tensors on two devices")
        named = [one for one in (*args, *kwargs.values()) if isinstance(one, torch.device)]
        if name != "_parse_to" and (named or name == "cpu"):
            going = GPU in named
            cpu = lambda one: torch.device("cpu") if isinstance(one, torch.device) else one  # noqa: E731
            result = function(*map(cpu, args), **{key: cpu(one) for key, one in kwargs.items()})
            self.copies += going != there
            return marked(result if going == there else result.clone(), going)
        result = function(*args, **kwargs)
        return marked(result, there) if name != "copy_" and there else result


def is_there(tensor):
    lazy = isinstance(tensor, torch.nn.parameter.UninitializedTensorMixin)
    return not lazy and getattr(tensor.untyped_storage(), "on_gpu", False)


def marked(result, there):
    for one in tree_leaves(result):
        if torch.is_tensor(one):
            one.untyped_storage().on_gpu = there
    return result


@pytest.fixture
def gpu(monkeypatch):
    monkeypatch.setattr("lingerstone.agents.training.learners.learner.choose_device", lambda _: GPU)
    for module in ("base_class", "buffers"):
        monkeypatch.setattr(f"stable_baselines3.common.{module}.get_device", lambda _: GPU)
    return StandIn()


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
    ],
)
def test_a_run_trains_and_is_extended_on_a_device(more, gpu):
    settings = (
        TINY_RUN | more | {"steps": 512, "rules.max_plays": 30, "evaluation.against": "basic"}
    )
    with gpu:
        lingerstone.train("rolling4", "there", settings)
        assert (
            lingerstone.train(resume="there", settings={"steps": 1024})["training"]["device"]
            == "cuda"
        )
    assert all(np.isfinite(array).all() for array in stored("there/agent.safetensors")[0].values())


def test_self_play_copies_to_the_device_only_between_rollouts(gpu):
    from lingerstone.agents.training.config import load_config
    from lingerstone.agents.training.run import make_learner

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
