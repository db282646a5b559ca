"""What `kill -9` leaves is whole or absent, and the command can be run again."""

import json
import shutil
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, TINY_RUN, child_environment, set_flags, stored

from lingerstone.cli import lingerstone as command_line
from lingerstone.evaluation.unfinished import PART_KIND, UNFINISHED
from lingerstone.helpers.files import is_partial

pytestmark = pytest.mark.program

GAME = ["--game", "linger_longer"]
SHORT_RUN = TINY_RUN | {"steps": 1024, "evaluation.against": "basic"}
TRAINING = ["--config", "linger4-selfplay", *set_flags(SHORT_RUN), "--out", "out"]
IN_A_FOLDER = [*GAME, "--deals", "2", "--workers", "1", "--out", "out"]
COLLECT = ["collect", "basic", *GAME, "--episodes", "5", "--out"]
SMALL_GAME = [*GAME, "--set", "players=2", "--set", "ranks=2", "--set", "hand_size=2"]

# Commands that keep what they have done so far, and go on from it.
RESUMABLE = {
    "train": ["train", *TRAINING],
    "sweep": ["sweep", *TRAINING, "--seeds", "2", "--workers", "1"],
    "exploit": ["exploit", "basic", *SMALL_GAME, "--steps", "1", "--deals", "2", "--out", "out"],
}
SUITE = [
    "suite",
    "basic",
    "--protocol",
    "2",
    *IN_A_FOLDER,
]  # which also goes on, with no agent file
# Commands that start afresh, each with its outputs. One that is a folder has all its files or none.
AFRESH = {
    "tournament": (["tournament", "basic", "random", *IN_A_FOLDER], ["out"]),
    "evaluate": (
        ["evaluate", "basic", *GAME, "--deals", "2", "--record", "a.jsonl", "--save", "b.csv"],
        ["a.jsonl", "b.csv"],
    ),
    "collect records": ([*COLLECT, "a.jsonl"], ["a.jsonl"]),
    "collect parquet": ([*COLLECT, "a.parquet"], ["a.parquet"]),
    "collect minari": (
        [*COLLECT, "a.jsonl", "--minari", "ours/basic-v0"],
        ["a.jsonl", "minari/ours/basic-v0"],
    ),
    "play": (["play", *GAME, "--seed", "0", "--record", "a.jsonl"], ["a.jsonl"]),
    "verify": (["verify", "../out", "--save", "a.csv", "--save", "b.tex"], ["a.csv", "b.tex"]),
    "replay": (
        ["replay", "../short.jsonl", "--html", "a.html", "--gif", "b.gif"],
        ["a.html", "b.gif"],
    ),
}
KILLS = 4  # spread evenly over a command's changes


class Server:
    """Our end of `killing.py`."""

    def __init__(self, process):
        self._process = process

    def run(self, arguments, folder, fork=True, kill_at=None):
        """Run a command, which must be killed if `kill_at` is given and succeed otherwise."""
        folder.mkdir(exist_ok=True)
        request = {"folder": str(folder), "arguments": arguments, "fork": fork, "kill_at": kill_at}
        print(json.dumps(request), file=self._process.stdin, flush=True)
        answer = json.loads(self._process.stdout.readline())
        expected = 0 if kill_at is None else -signal.SIGKILL
        assert answer["status"] == expected, Path(f"{folder}.log").read_text()
        return answer.get("changes")


@pytest.fixture(scope="module")
def server():
    with subprocess.Popen(
        [sys.executable, ROOT / "tests" / "killing.py"],
        env=child_environment(CUDA_VISIBLE_DEVICES=""),  # CUDA does not survive a fork
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        yield Server(process)


def is_an_output(name):
    """Partial files and locks are not. Nor is TensorBoard's log, which is read as it grows."""
    path = Path(name)
    if any(is_partial(Path(part)) for part in path.parts):
        return False
    return path.name != ".lock" and "tfevents" not in path.name


def outputs_in(folder):
    names = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
    return sorted(filter(is_an_output, names))


def points_to_kill_at(changes):
    """Some from first to last, and every one at which an output is opened under its own name."""
    spread = np.linspace(0, len(changes) - 1, KILLS).round().astype(int).tolist()
    in_place = [
        number
        for number, (event, name) in enumerate(changes)
        if event == "open" and is_an_output(name)
    ]
    return sorted({*spread, *in_place})


def assert_whole(path, unbroken):
    """It equals the unbroken command's file or, if it may hold a time or earlier work, is sound."""
    content = path.read_bytes()
    if path.suffix == ".json":
        json.loads(content)
    elif path.suffix == ".safetensors":
        kind = PART_KIND if path.parent.name == UNFINISHED else None
        stored(path, kind)  # which checks its checksum
    elif path.suffix == ".zip":
        assert zipfile.ZipFile(path).testzip() is None
    elif path.suffix == ".png":
        assert content[-8:-4] == b"IEND"
    elif path.suffix == ".html":
        assert content.rstrip().endswith(b"</html>")
    elif path.name == "tables.csv":  # of a suite, so far
        assert content.endswith(b"\n")
    elif path.suffix in (".csv", ".tex"):
        assert content.count(b"\n") == unbroken.read_bytes().count(b"\n")
    else:
        assert content == unbroken.read_bytes(), path


def killed_folders(server, arguments, unbroken):
    """Run the command in `unbroken`. Then yield a folder for each kill, with its files checked."""
    changes = server.run(arguments, unbroken, fork=False)
    points = points_to_kill_at(changes)
    assert len(points) >= 3
    for point in points:
        folder = unbroken.with_name(f"killed-{point}")
        server.run(arguments, folder, kill_at=point)
        for name in outputs_in(folder):
            assert_whole(folder / name, unbroken / name)
        yield folder


@pytest.mark.parametrize("command", RESUMABLE)
def test_a_killed_run_goes_on_to_the_same_agent(command, server, tmp_path):
    unbroken = tmp_path / "unbroken"
    for folder in killed_folders(server, RESUMABLE[command], unbroken):
        if command == "train" and (folder / "out" / "config.yaml").exists():
            server.run(["train", "--resume", "out"], folder)
        else:
            server.run(RESUMABLE[command], folder)
        assert outputs_in(folder) == outputs_in(unbroken)
        agents = [name for name in outputs_in(folder) if name.endswith("agent.safetensors")]
        assert agents
        for name in agents:
            assert (folder / name).read_bytes() == (unbroken / name).read_bytes()


def test_a_killed_suite_goes_on_to_the_same_figures(server, tmp_path):
    def figures(folder):
        return json.loads((folder / "out" / "suite.json").read_text()) | {"milliseconds_a_move": 0}

    unbroken = tmp_path / "unbroken"
    went_on = 0
    for folder in killed_folders(server, SUITE, unbroken):
        if not (folder / "out" / "suite.json").exists():  # or else it was only tidying up
            server.run(SUITE, folder)
            went_on += "Going on from" in Path(f"{folder}.log").read_text()
            assert outputs_in(folder) == outputs_in(unbroken)
        assert figures(folder) == figures(unbroken)
    assert went_on >= 2


@pytest.mark.parametrize("command", AFRESH)
def test_a_killed_command_leaves_whole_outputs_or_none_and_runs_again(command, server, tmp_path):
    arguments, outputs = AFRESH[command]
    if command == "replay":
        server.run(
            ["collect", "basic", *SMALL_GAME, "--episodes", "1", "--out", "short.jsonl"], tmp_path
        )
    if command == "verify":
        server.run(["suite", "basic", *IN_A_FOLDER], tmp_path)
    unbroken = tmp_path / "unbroken"
    for folder in killed_folders(server, arguments, unbroken):
        # No command overwrites a finished output, so the user would have to move those away.
        for name in outputs:
            if (folder / name).is_file():
                (folder / name).unlink()
            elif outputs_in(folder / name):
                assert outputs_in(folder / name) == outputs_in(unbroken / name)
                shutil.rmtree(folder / name)
        server.run(arguments, folder)
        assert outputs_in(folder) == outputs_in(unbroken)


def test_every_command_is_killed():
    killed = {name.split()[0] for name in [*RESUMABLE, SUITE[0], *AFRESH]}
    # `compile` writes only the cache, whose files test_host.py damages in every way.
    assert killed | {"compile"} == set(command_line.commands)
