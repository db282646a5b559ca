"""Long work shows progress, stops within five seconds, and leaves nothing half-written."""

import contextlib
import json
import os
import pty
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from helpers import TINY_RUN, child_environment, dask_cluster, iterations_saved, set_flags, wait_for

import lingerstone
from lingerstone.helpers import signals

pytestmark = pytest.mark.program

# Plays at once until it has been asked so many times. Then it says so, and all but hangs.
SLOW_AGENT = """
import os, pathlib, time, traceback

def is_being_probed():  # which comes before the work that is to be stopped
    return any("probing" in frame.f_code.co_filename for frame, _ in traceback.walk_stack(None))

class Slow:
    def __init__(self, after=0):
        self.left = after

    def act_batch(self, views):
        self.left -= len(views)
        hurries = pathlib.Path(FOLDER, "hurry").exists() or is_being_probed()
        if self.left < 0 and not hurries:
            pathlib.Path(FOLDER, f"stuck-{os.getpid()}").touch()
            time.sleep(60)
        return views.action_mask.argmax(axis=1)
"""
TRAIN = ["--config", "linger4-selfplay", *set_flags(TINY_RUN), "--out", "out"]
SWEEP = ["sweep", *TRAIN, "--seeds", "2", "--set", "evaluation.against=slow:Slow"]


@pytest.fixture(autouse=True)
def _slow_agent(tmp_path, monkeypatch):
    Path("slow.py").write_text(f"FOLDER = {str(tmp_path)!r}{SLOW_AGENT}")
    monkeypatch.syspath_prepend(tmp_path)


def stuck_processes():
    return [int(path.name.removeprefix("stuck-")) for path in Path().glob("stuck-*")]


def is_running(pid):
    with contextlib.suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    return False


def stop_when_stuck(arguments, number, progress="%,"):
    """Run a command, signal it once the slow agent is stuck, and return what it said."""
    command = [sys.executable, "-m", "lingerstone", *arguments]
    log = Path("log")

    def is_stuck_and_showing_progress():
        return stuck_processes() and progress in log.read_text()

    with (
        log.open("w") as file,
        subprocess.Popen(command, env=child_environment(), stderr=file) as process,
    ):
        try:
            wait_for(lambda: process.poll() is not None or is_stuck_and_showing_progress(), 200)
            process.send_signal(number)
            deadline = time.monotonic() + 5
            assert process.wait(5) == 128 + number, log.read_text()
        finally:
            process.kill()
    wait_for(lambda: not any(map(is_running, stuck_processes())), deadline - time.monotonic())
    assert "Traceback" not in log.read_text() and not list(Path().rglob("*.partial"))
    return log.read_text()


@pytest.mark.parametrize(
    ("phase", "settings", "saved"),
    [
        ("first validation", {"evaluation.against": "slow:Slow"}, 0),
        ("rollout", {"opponents": "slow:Slow:after=800", "selfplay.opponent_share": 0.5}, None),
        ("evaluation", {"evaluation.against": "slow:Slow:after=2000", "evaluation.deals": 500}, 4),
    ],
)
def test_training_stops_saved_in_any_phase_and_resumes_exactly(phase, settings, saved, cli):
    flags = ["--config", "linger4-selfplay", *set_flags(TINY_RUN | settings)]
    said = stop_when_stuck(["train", *flags, "--out", "my run"], signal.SIGTERM)
    assert "Continue with lingerstone train --resume 'my run'" in said
    assert Path("my run/checkpoint.safetensors").exists()
    if saved is not None:
        assert iterations_saved("my run") == saved
    Path("hurry").touch()
    assert cli("train", "--resume", "my run").out == cli("train", *flags).out


@pytest.mark.parametrize(
    ("arguments", "number"),
    [
        (
            ["evaluate", "slow:Slow:after=20000", "--game", "linger_longer", "--record", "out"],
            signal.SIGTERM,
        ),
        (
            ["tournament", "slow:Slow", "basic", "--game", "linger_longer", "--out", "out"],
            signal.SIGINT,
        ),
        ([*SWEEP, "--workers", "1"], signal.SIGTERM),
        ([*SWEEP, "--workers", "2"], signal.SIGINT),
    ],
)
def test_a_long_command_shows_progress_and_stops(arguments, number):
    # A slow start has a line of its own, before any that gives the time left.
    said = stop_when_stuck(arguments, number, " left" if arguments[0] == "evaluate" else "%,")
    if arguments[0] == "evaluate":
        assert " left" in said and "not yet known" not in said and not Path("out").exists()
    if arguments[0] == "sweep":
        assert json.loads(Path("out/sweep.json").read_text())["points"] == []
        checkpoints = list(Path("out").glob("*/checkpoint.safetensors"))
        workers = int(arguments[-1])
        assert 1 <= len(checkpoints) <= workers


def test_a_sweep_on_a_cluster_stops_its_runs_and_frees_the_workers(tmp_path, cli):
    with dask_cluster(tmp_path, ["first"], also_import_from=tmp_path) as (address, _):
        stop_when_stuck([*SWEEP, "--scheduler", address], signal.SIGINT)
        contest = "basic", "random", "--game", "linger_longer", "--deals", 2
        assert "Ratings" in cli("tournament", *contest, "--scheduler", address).out


# Runs the command line with the terminal that is named first as its own, as a shell would.
ON_A_TERMINAL = """
import os, signal, sys

signal.signal(signal.SIGHUP, signal.SIG_DFL)  # in case the tests run under nohup
os.login_tty(os.open(sys.argv[1], os.O_RDWR))
os.execv(sys.executable, [sys.executable, "-m", "lingerstone", *sys.argv[2:]])
"""


def test_closing_the_terminal_stops_a_command_as_sigterm_does():
    window, terminal = pty.openpty()
    collect = ["collect", "slow:Slow", "--game", "linger_longer", "--out", "games.jsonl"]
    command = [sys.executable, "-c", ON_A_TERMINAL, os.ttyname(terminal), *collect]
    with subprocess.Popen(command, env=child_environment(TERM="xterm")) as process:
        try:
            wait_for(lambda: process.poll() is not None or stuck_processes(), 200)
            assert process.poll() is None, os.read(window, 10_000).decode()
            assert list(Path().glob(".games.jsonl.*.partial"))
            os.close(window)
            assert process.wait(30) == 128 + signal.SIGHUP
        finally:
            process.kill()
            os.close(terminal)
    assert not list(Path().glob("*games.jsonl*"))


def test_under_nohup_a_closed_terminal_stops_nothing():
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with signals.stoppable():
            signal.raise_signal(signal.SIGHUP)
            assert not signals.heard()
        assert signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    finally:
        signal.signal(signal.SIGHUP, before)


def test_a_signal_that_is_swallowed_comes_again():
    before = signal.getsignal(signal.SIGTERM)
    with pytest.raises(signals.Stopped), signals.stoppable():
        with contextlib.suppress(KeyboardInterrupt):
            signal.raise_signal(signal.SIGTERM)
        for _ in range(200):
            time.sleep(0.01)
    assert signal.getsignal(signal.SIGTERM) is before


def test_a_signal_saves_the_iteration_that_it_came_in():
    def interrupt(_figures, steps):
        if steps == 3 * 512:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        lingerstone.train(
            "linger4-selfplay", "run", TINY_RUN | {"steps": 10**5}, callback=interrupt
        )
    assert iterations_saved("run") == 3
