"""One run on several processes."""

import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil
import pytest
import torch
from helpers import ROOT, TINY_RUN, child_environment, iterations_saved, set_flags, stored, wait_for

import lingerstone
from lingerstone.training.rendezvous import join_local_group

pytestmark = pytest.mark.program

SHARED = TINY_RUN | {"workers": 2, "steps": 60_000, "validation.times": 20, "device": "cpu"}
SHARED |= {"evaluation.against": "random", "evaluation.deals": 200}
SHARED |= {"opponents": "basic", "selfplay.opponent_share": 0.2, "selfplay.snapshot_share": 0.2}
ITERATIONS = 118  # that these steps take, which leaves a second or two in which to stop the run
FLAGS = ["--config", "rolling4-selfplay", *set_flags(SHARED), "--out", "run"]

# torchrun's own store listens on every interface, so this hands it a socket bound to loopback.
TORCHRUN = """
import socket, sys, torch.distributed as dist
from torch.distributed.elastic.rendezvous import static_tcp_rendezvous as static
from torch.distributed.run import main

listener = socket.create_server(("127.0.0.1", 0))
port = listener.getsockname()[1]
static.TCPStore = lambda *a, **k: dist.TCPStore(*a, **k, master_listen_fd=listener.detach())
main(["--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}", *sys.argv[1:]])
"""


@pytest.fixture(scope="module")
def unbroken(tmp_path_factory):
    return lingerstone.train("rolling4-selfplay", tmp_path_factory.mktemp("unbroken"), SHARED)


def assert_ends_alike(unbroken):
    for name in ("agent", "checkpoint"):
        ours, _ = stored(Path("run", f"{name}.safetensors"))
        theirs, _ = stored(Path(unbroken, f"{name}.safetensors"))
        np.testing.assert_equal(ours, theirs)


def interrupted(command, interrupt):
    """Start a run, and call `interrupt` with its processes once it has saved an iteration.

    Returns its status and what it said. It must listen on loopback alone.
    """
    environment = child_environment(GLOO_SOCKET_IFNAME="lo")
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            wait_for(lambda: process.poll() is not None or iterations_saved("run"), 200)
            assert process.poll() is None, process.stderr.read()
            parent = psutil.Process(process.pid)
            family = [parent, *parent.children(recursive=True)]
            sockets = [one for member in family for one in member.net_connections()]
            assert {one.laddr.ip for one in sockets if one.status == "LISTEN"} == {"127.0.0.1"}
            interrupt(family)
            said = process.communicate(timeout=30)[1]
        finally:
            process.terminate()
    assert 0 < iterations_saved("run") < ITERATIONS
    _, still_running = psutil.wait_procs(family[1:], 5)
    assert not still_running
    return process.returncode, said


def test_workers_play_their_own_games_and_share_the_steps(unbroken):
    arrays = stored(unbroken.folder / "checkpoint.safetensors")[0]
    seeds = [*arrays["games/state.seed"], *arrays["games1/state.seed"]]
    assert len(set(seeds)) == TINY_RUN["ppo.games"]
    still_waiting = unbroken["training"]["steps"] - unbroken["training"]["decisions_learned"]
    assert 0 < still_waiting <= 4 * TINY_RUN["ppo.games"]  # at most one for each seat
    assert unbroken["results"][0]["win_rate"]["mean"] > 0.25


def test_under_torchrun_a_killed_worker_ends_the_run_and_it_resumes_exactly(unbroken):
    def kill_the_second(family):
        next(one for one in family[1:] if one.environ().get("RANK") == "1").kill()

    torchrun = [sys.executable, "-c", TORCHRUN, ROOT / "train.py"]
    status, said = interrupted([*torchrun, *FLAGS], kill_the_second)
    assert status and re.search("ontinue with lingerstone train --resume run", said)
    environment = child_environment(GLOO_SOCKET_IFNAME="lo")
    for _ in range(2):  # the second time there is nothing left to do
        done = subprocess.run(
            [*torchrun, "--resume", "run"],
            env=environment,
            capture_output=True,
            text=True,
            timeout=200,
        )
        assert done.returncode == 0 and done.stdout.count("Wins by seat") == 1, done.stderr
    assert_ends_alike(unbroken)


@pytest.mark.parametrize(
    ("interrupt", "expected", "message"),
    [
        (lambda family: family[1].kill(), 2, "another worker of this run was lost"),
        (lambda family: family[0].send_signal(signal.SIGINT), 130, "Stopped and saved"),
    ],
)
def test_local_workers_resume_exactly_after_a_loss_or_ctrl_c(
    interrupt, expected, message, unbroken
):
    status, said = interrupted([sys.executable, ROOT / "train.py", *FLAGS], interrupt)
    assert status == expected and message in said and "Traceback" not in said
    lingerstone.train(resume="run")
    assert_ends_alike(unbroken)


def test_gradients_are_averaged_and_workers_need_self_play(cli, tmp_path):
    def gradient(rank):
        group = join_local_group(tmp_path / "store", rank, 2)
        average = group.all_reduce_mean(torch.tensor([1.0, 2]) * (1 + 2 * rank))
        return average.tolist(), group.all_reduce_sum(rank + 1)

    with ThreadPoolExecutor(2) as threads:
        assert list(threads.map(gradient, range(2))) == [([2, 4], [3])] * 2
    assert "selfplay" in cli("train", "--config", "linger4", "--set", "workers=2", status=2).err
