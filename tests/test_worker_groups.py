"""How the workers of a run meet, and what passes between them. All is on loopback or in files."""

import socket
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import TINY_RUN, child_environment, stored

from lingerstone.training.config import load_config
from lingerstone.training.learners.learner import make_learner
from lingerstone.training.rendezvous import join_local_group, meet

pytestmark = pytest.mark.program


def on_each_rank(work, world_size=2):
    with ThreadPoolExecutor(world_size) as threads:
        return list(threads.map(work, range(world_size)))


@pytest.fixture
def groups(tmp_path):
    return on_each_rank(lambda rank: join_local_group(tmp_path / "store", rank, 2))


def test_gradients_of_any_type_and_layout_are_averaged(groups):
    def averaged(rank):
        gradients = {
            "transposed": torch.arange(6.0).view(2, 3).t() * (1 + 2 * rank),
            "float64": torch.tensor([1 + 1e-12 * (1 + 2 * rank)], dtype=torch.float64),
            "complex": torch.tensor([1 + 2j]) * (1 + 2 * rank),
            "on one rank": torch.tensor([4.0]),
            "on neither": torch.tensor([4.0]),
        }
        parameters = {name: torch.nn.Parameter(one.clone()) for name, one in gradients.items()}
        for name in ("transposed", "float64", "complex"):
            parameters[name].grad = gradients[name]
        if rank == 1:
            parameters["on one rank"].grad = gradients["on one rank"]
        groups[rank].all_reduce_gradients(list(parameters.values()))
        return {name: parameter.grad for name, parameter in parameters.items()}

    expected = {
        "transposed": torch.arange(6.0).view(2, 3).t() * 2,
        "float64": torch.tensor([1 + 2e-12], dtype=torch.float64),
        "complex": torch.tensor([2 + 4j]),
        "on one rank": torch.tensor([2.0]),
        "on neither": None,
    }
    torch.testing.assert_close(on_each_rank(averaged), [expected] * 2, rtol=0, atol=1e-15)


def test_every_worker_gets_the_whole_of_rank_zeros_buffers_and_weights(groups):
    parts = ["strided buffer", "int16 buffer", "channels_last", "float64", "frozen"]
    network = {"class": "networks:Assembled", "arguments": {"parts": parts}}
    config = {"game": "linger_longer", "algorithm": "selfplay", "device": "cpu", "workers": 2}
    config = load_config(config | {"network": network, "ppo": {"games": 8, "rollout": 10}})
    first, second = learners = [make_learner(config, group) for group in groups]
    for tensor in second.model.policy.state_dict().values():
        tensor.fill_(3)
    before = first.model.weights()

    on_each_rank(lambda rank: learners[rank].iterate(0))

    after = second.model.weights()
    np.testing.assert_equal(after, first.model.weights())
    for buffer in ("parts.0.scale", "parts.1.scale"):
        assert np.array_equal(after[buffer], before[buffer])
    assert not np.array_equal(after["read.weight"], before["read.weight"])


def test_workers_meet_afresh_in_a_store_that_others_have_used():
    store = torch.distributed.HashStore()
    store.set("ticket/1", "left by a worker that died before it was answered")
    for _ in range(2):
        parts = on_each_rank(lambda rank: meet(store, rank, 3), world_size=3)
        assert not parts[0].check(["greeting"])
        parts[0].set("greeting", "hello")
        assert all(part.check(["greeting"]) for part in parts)


TRAINS_TWICE = """
import signal, lingerstone

before = signal.getsignal(signal.SIGTERM)
for out in ("first", "second"):
    run = lingerstone.train("linger4-selfplay", out, SETTINGS, quiet=True)
    print(run and run["training"]["steps"], signal.getsignal(signal.SIGTERM) is before)
"""


def test_a_launched_script_trains_twice_on_nodes_that_count_restarts_differently():
    """The test stands in for torchrun: it serves the store, and sets each process's variables."""
    listener = socket.create_server(("127.0.0.1", 0))
    port = listener.getsockname()[1]
    server = torch.distributed.TCPStore(
        "127.0.0.1", port, is_master=True, master_listen_fd=listener.detach()
    )
    settings = TINY_RUN | {"workers": 2, "steps": 512, "evaluation.against": "basic"}
    Path("script.py").write_text(f"SETTINGS = {settings | {'device': 'cpu'}}{TRAINS_TWICE}")

    def launch(rank):
        environment = child_environment(
            RANK=str(rank),
            WORLD_SIZE="2",
            MASTER_ADDR="127.0.0.1",
            MASTER_PORT=str(server.port),
            GLOO_SOCKET_IFNAME="lo",
            TORCHELASTIC_RUN_ID="test",
            TORCHELASTIC_USE_AGENT_STORE="True",
            TORCHELASTIC_RESTART_COUNT=str(rank),
        )
        command = [sys.executable, "script.py"]
        return subprocess.check_output(command, env=environment, text=True, timeout=200)

    assert on_each_rank(launch) == ["512 True\n" * 2, "None True\n" * 2]
    first, second = (stored(f"{out}/checkpoint.safetensors")[0] for out in ("first", "second"))
    np.testing.assert_equal(first, second)
