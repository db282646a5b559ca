"""Full disks, too little memory, missing locks, and systems that this one stands in for."""

import errno
import fcntl
import os
import re
import resource
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from helpers import DATA, ROOT, TINY_RUN, set_flags

import lingerstone
from lingerstone import InputError
from lingerstone.helpers import files, workers
from lingerstone.helpers.jobs import Job
from lingerstone.helpers.locks import locked
from lingerstone.helpers.runners import Runner
from lingerstone.training.learners.learner import choose_device

pytestmark = pytest.mark.usefixtures("reports_without_curves")

TRAIN = ["train", "--config", "linger4-selfplay", *set_flags(TINY_RUN), "--out", "run"]
RECORDS = DATA / "records-v1.jsonl"


@pytest.fixture
def disk(monkeypatch):
    """Takes `disk.room` files, and is then full."""

    def fsync(_descriptor):
        fsync.room -= 1
        if fsync.room < 0:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    fsync.room = 0
    monkeypatch.setattr(os, "fsync", fsync)
    return fsync


@pytest.mark.parametrize(
    "arguments",
    [
        ["replay", RECORDS, "--html", "out"],
        ["replay", RECORDS, "--gif", "out"],
        ["evaluate", "basic", "--game", "linger_longer", "--deals", 2, "--record", "out"],
        ["play", "--game", "linger_longer", "--record", "out"],
    ],
)
def test_an_output_appears_whole_or_not_at_all(arguments, disk, cli):
    assert "cannot write out: No space left on device; free some" in cli(*arguments, status=2).err
    assert not os.listdir()
    disk.room = 1
    cli(*arguments)
    assert os.listdir() == ["out"]


def test_a_write_that_fails_halfway_leaves_nothing():
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    records = list(lingerstone.read_records(RECORDS)) * 20
    resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, limits[1]))
    try:
        with pytest.raises(InputError, match="cannot write games: File too large"):
            lingerstone.write_records("games", records)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not os.listdir()


def test_a_file_that_appears_meanwhile_is_kept_and_so_is_ours():
    with pytest.raises(InputError, match="this went to"), files.create(Path("out")) as file:
        file.write(b"ours")
        Path("out").write_text("theirs")
    assert sorted(path.read_text() for path in Path().iterdir()) == ["ours", "theirs"]


def fill(folder):
    (folder / "inner").mkdir()
    (folder / "inner" / "a").write_text("a")
    (folder / "b").write_text("b")


def contents(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*"))


@pytest.mark.parametrize("name", ["new", "empty", "link", "."])
def test_a_folder_appears_whole_or_not_at_all(name, disk):
    if name in ("empty", "link"):
        Path("empty").mkdir()
        Path("link").symlink_to("empty")
    before = contents(".")
    disk.room = 1
    with pytest.raises(InputError, match="No space left"), files.create_folder(Path(name)) as new:
        fill(new)
    assert contents(".") == before
    disk.room = 2
    with files.create_folder(Path(name)) as new:
        fill(new)
        assert not Path(name, "b").exists()
    assert contents(name) == ["b", "inner", "inner/a"]
    with pytest.raises(InputError, match="is not empty"), files.create_folder(Path(name)):
        pytest.fail("the work must not start")


def test_a_folder_that_appears_meanwhile_is_kept_and_so_is_ours():
    with pytest.raises(InputError, match="this went to"), files.create_folder(Path("out")) as new:
        (new / "file").write_text("ours")
        Path("out").mkdir()
        Path("out/file").write_text("theirs")
    assert sorted(path.read_text() for path in Path().glob("out*/file")) == ["ours", "theirs"]


def test_only_our_own_partial_files_leave_a_folder_empty():
    Path(".config.yaml.0123abcd.partial").touch()
    assert files.empty_folder(Path(), "run") == Path()
    Path(".download.partial").touch()
    with pytest.raises(InputError, match="is not empty"):
        files.empty_folder(Path(), "run")


@pytest.mark.parametrize("room", [1, 3, 6])
def test_training_on_a_full_disk_says_so_and_can_be_resumed(room, disk, cli):
    disk.room = room
    assert re.search("cannot write run/.*No space left", cli(*TRAIN, status=2).err)
    disk.room = 1000
    assert cli("train", "--resume", "run").out == cli(*TRAIN[:-2]).out


@pytest.mark.parametrize(
    "error",
    [
        MemoryError(),
        torch.OutOfMemoryError("CUDA out of memory"),
        RuntimeError("can't allocate memory"),
        RuntimeError("DefaultCPUAllocator: not enough memory"),  # torch's words on Windows
    ],
)
def test_training_that_runs_out_of_memory_says_what_to_lower(error, monkeypatch, cli):
    def step(*_):
        raise error

    monkeypatch.setattr(torch.optim.Adam, "step", step)
    assert "ran out of memory; lower ppo.games" in cli(*TRAIN, status=2).err


def test_without_locks_a_folder_still_admits_one_run(monkeypatch, tmp_path):
    def flock(*_):
        raise OSError(errno.ENOSYS, "Function not implemented")

    monkeypatch.setattr(fcntl, "flock", flock)
    for _ in range(2):
        message = "in use by another process, which holds .*in-use"
        with locked(tmp_path), pytest.raises(InputError, match=message), locked(tmp_path):
            pass


def slot_of_worker(on_progress):
    return os.environ[workers.SLOT]


@pytest.mark.program
def test_workers_take_the_gpus_in_turn(monkeypatch):
    jobs = dict.fromkeys(range(3), Job("slot", slot_of_worker))
    slots = sorted(Runner(workers=3).map(jobs).values())
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    devices = []
    for slot in slots:
        monkeypatch.setenv(workers.SLOT, slot)
        devices.append(str(choose_device("auto")))
    assert devices == ["cuda:0", "cuda:1", "cuda:0"]


def test_the_documented_dask_commands_listen_on_loopback_alone():
    commands = re.findall(r"^dask .*", (ROOT / "docs/training.md").read_text(), re.MULTILINE)
    assert len(commands) == 2
    assert all(
        "--host 127.0.0.1" in one and "--dashboard-address 127.0.0.1:0" in one for one in commands
    )


def test_on_windows_a_worker_is_put_out_of_reach_of_ctrl_c_by_a_process_group(monkeypatch):
    options = {}
    with monkeypatch.context() as windows:
        windows.setattr(sys, "platform", "win32")
        windows.setattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 512, raising=False)
        windows.setattr(subprocess, "Popen", lambda _command, **given: options.update(given))
        workers.Worker(slot=0)
    assert options["creationflags"] == 512 and "start_new_session" not in options


def test_on_windows_an_open_file_is_waited_for_and_hints_are_quoted_its_way(monkeypatch):
    refusals = [PermissionError()] * 2
    replace = Path.replace

    def replace_once_closed(path, target):
        if refusals:
            raise refusals.pop()
        return replace(path, target)

    monkeypatch.setattr(Path, "replace", replace_once_closed)
    files.replace(Path("file"), "new")
    assert Path("file").read_text() == "new"
    with monkeypatch.context() as windows:
        windows.setattr(sys, "platform", "win32")
        words = [files.shell_word(path) for path in (r"runs\a-1", r"my runs\a")]
    assert words == [r"runs\a-1", r'"my runs\a"']
