"""Exporting records to Minari."""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import gymnasium
import minari
import numpy as np
import pytest
from helpers import GYM_IDS, child_environment

from lingerstone import InputError, Record, collect, export_minari, read_records, write_records
from lingerstone.datasets import minari_export
from lingerstone.datasets.seats import agents_seat


@pytest.fixture(autouse=True)
def _datasets_in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))


def seats_in(dataset):
    return [int(episode.infos["seat"][0]) for episode in dataset.iterate_episodes()]


def records_of(agent, against, episodes):
    path = collect(agent, "linger_longer", episodes, "scratch.jsonl", against, quiet=True)
    records = list(read_records(path))
    path.unlink()
    return records


def test_minari_loads_one_seats_episodes_with_their_environment(cli):
    flags = "basic", "--game", "linger_longer", "--episodes", 5, "--against", "counter"
    cli("collect", *flags, "--out", "a.jsonl", "--minari", "cards/basic-v0", "--set", "deals=2")
    dataset = minari.load_dataset("cards/basic-v0")
    assert dataset.total_episodes == 5
    for episode, record in zip(dataset.iterate_episodes(), read_records("a.jsonl"), strict=True):
        env = dataset.recover_environment(seat=int(episode.infos["seat"][0]))
        seen, _ = env.reset(options={"decks": [deal.deck for deal in record.deals]})
        for step, action in enumerate(episode.actions):
            np.testing.assert_equal(seen, {k: v[step] for k, v in episode.observations.items()})
            seen, *rest, _ = env.step(action)
            assert rest == [
                episode.rewards[step],
                episode.terminations[step],
                episode.truncations[step],
            ]
        np.testing.assert_equal(seen, {k: v[-1] for k, v in episode.observations.items()})
    again = cli("collect", *flags, "--out", "b.jsonl", "--minari", "cards/basic-v0", status=2)
    assert "already" in again.err and not Path("b.jsonl").exists()
    for number, name in enumerate(["os:system", "random:Mine", "search:samples=1+mine:Mine+basic"]):
        write_records(f"{number}.jsonl", Record.of(record.replay(), ["me", *[name] * 3], 0))
        with pytest.raises(InputError, match="say which opponents"):
            export_minari(f"{number}.jsonl", "cards/named-v0")


def test_the_agent_is_followed_through_joined_files():
    records = records_of("counter", "random", 5) + records_of("counter", "basic", 3)
    write_records("joined.jsonl", records)
    dataset = export_minari("joined.jsonl", "joined-v0")
    assert seats_in(dataset) == [record.seats.index("counter") for record in records]
    assert dataset.storage.metadata["algorithm_name"] == "counter"
    assert dataset.env_spec.kwargs["opponents"] == {"random": 5, "basic": 3}
    dataset.recover_environment().reset(seed=0)

    one_seat = export_minari("joined.jsonl", "seat-v0", seat=1)
    assert seats_in(one_seat) == [1] * 8
    assert one_seat.storage.metadata["algorithm_name"] == "random, counter, basic"


def test_the_user_of_a_gymnasium_environment_is_followed():
    env = gymnasium.make(GYM_IDS["linger_longer"], opponents="counter").unwrapped
    records, seats = [], []
    for seed in range(6):
        env.reset(seed=seed)
        while not env.game.is_over:
            env.step(env.game.legal[0])
        records.append(env.record())
        seats.append(env.seat)
    assert seats != [0, 1, 2, 3, 0, 1]
    write_records("games.jsonl", records)
    dataset = export_minari("games.jsonl", "cards/user-v0")
    assert seats_in(dataset) == seats
    assert dataset.env_spec.kwargs["opponents"] == "counter"


@pytest.mark.parametrize("against", ["random", "random+basic+counter"])
def test_any_lines_of_a_file_in_any_order_give_the_agents_games(against):
    records = records_of("basic", against, 6)
    write_records("some.jsonl", [records[number] for number in (1, 5, 3, 2)])
    dataset = export_minari("some.jsonl", "some-v0")
    assert seats_in(dataset) == [1, 1, 3, 2]
    assert dataset.storage.metadata["algorithm_name"] == "basic"
    assert dataset.env_spec.kwargs["opponents"] == against
    assert [agents_seat(record, "random", 0) for record in records] == [1, 2, 3, 0, 1, 2]


def test_a_record_with_no_subject_gives_a_seat_only_where_that_is_certain():
    def follow(against, agent=None):
        records = [replace(one, subject=None) for one in records_of("basic", against, 4)[1:]]
        return [agents_seat(record, agent, index) for index, record in enumerate(records)]

    assert follow("random", "basic") == [1, 2, 3]
    assert follow(None) == [0, 1, 2]  # every seat is its own
    with pytest.raises(InputError, match=r"does not say which .* `agent=`, .* `seat=`"):
        follow("random")
    with pytest.raises(InputError, match="several of the seats"):
        follow("random+basic+counter", "basic")


def test_records_of_very_many_tables_give_a_pool_of_some_of_them(monkeypatch):
    monkeypatch.setattr(minari_export, "MAX_TABLES", 5)
    dataset = export_minari(collect("basic", "rolling_stone", 12, "a.jsonl", "strangers"), "a-v0")
    pool = dataset.env_spec.kwargs["opponents"]
    names = {name for record in read_records("a.jsonl") for name in record.seats}
    assert dataset.total_episodes == 12 and len(pool) == 5
    assert {name for table in pool for name in table.split("+")} < names - {"basic"}
    dataset.recover_environment().reset(seed=0)


def test_a_refused_export_leaves_nothing():
    write_records(
        "two.jsonl", records_of("counter", "random", 2) + records_of("basic", "random", 2)
    )
    with pytest.raises(InputError, match="record 3: 'counter' has none of the seats"):
        export_minari("two.jsonl", "two-v0", agent="counter")
    with pytest.raises(InputError, match="not both"):
        export_minari("two.jsonl", "two-v0", seat=0, agent="basic")
    assert not list(Path("minari").iterdir())


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--minari", "a-v0", "--set", "max_plays=3"], "can end before this seat moves"),
        (["--minari", "no version"], "looks like"),
        (["--minari", "file/a-v0"], "not a writable folder"),
        (["--minari", "a-v0", "--against", "basic+basic"], "one opponent or 3"),
        (["--minari", "a-v0", "--scores"], "no --scores"),
        (["--flat"], "needs --minari"),
    ],
)
def test_what_minari_would_refuse_is_refused_before_playing(cli, flags, message):
    Path("minari").mkdir()
    Path("minari/file").touch()
    command = "collect", "basic", "--game", "rolling_stone", "--episodes", 2, "--out", "a.jsonl"
    assert message in cli(*command, *flags, status=2).err
    assert not Path("a.jsonl").exists()


# Each runs the command line, having set a trap for it.
FULL_DISK = """
import resource
resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
"""
KILLED_AFTER_SOME_EPISODES = """
import os, signal
from lingerstone.datasets import minari_writer
minari_writer.EPISODES_AT_ONCE = 10
minari_writer._wait_for = lambda writing: (writing.result(), os.kill(os.getpid(), signal.SIGKILL))
"""


@pytest.mark.program
@pytest.mark.parametrize(
    ("trap", "status", "last_words"),
    [(FULL_DISK, 2, "a-v0: File too large"), (KILLED_AFTER_SOME_EPISODES, -9, "to a.jsonl")],
    ids=["full disk", "kill -9"],
)
def test_a_data_set_is_whole_or_absent_and_the_command_runs_again(cli, trap, status, last_words):
    command = ["collect", "basic", "--game", "linger_longer", "--episodes", "30"]
    command += ["--out", "a.jsonl", "--minari", "cards/a-v0"]
    program = f"from lingerstone.cli import main\n{trap}\nmain({command})"
    done = subprocess.run(
        [sys.executable, "-c", program], env=child_environment(), capture_output=True, text=True
    )
    assert done.returncode == status, done.stderr
    assert done.stderr.strip().endswith(last_words) and "Traceback" not in done.stderr
    assert minari.list_local_datasets() == {} and not Path("minari/cards/a-v0").exists()

    records = Path("a.jsonl").read_bytes()
    assert "already exists" in cli(*command, "--seed", 1, status=2).err
    assert "has these games already" in cli(*command).err
    assert minari.load_dataset("cards/a-v0").total_episodes == 30
    assert Path("a.jsonl").read_bytes() == records


def test_torchrl_loads_a_flat_data_set(cli, tmp_path, monkeypatch):
    from tensordict import TensorDict
    from torchrl.data.datasets import MinariExperienceReplay

    flags = "--game", "linger_longer", "--episodes", 4, "--out", "a.jsonl"
    cli("collect", "basic", *flags, "--minari", "cards/flat-v0", "--flat")
    dataset = minari.load_dataset("cards/flat-v0")
    episodes = list(dataset.iterate_episodes())
    env = dataset.recover_environment(seat=0)
    assert env.observation_space == dataset.observation_space
    assert (type(env.observation_space), env.observation_space.dtype) == (
        gymnasium.spaces.Box,
        "f4",
    )
    first, _ = env.reset(options={"deck": next(read_records("a.jsonl")).deals[0].deck})
    view = env.unwrapped.view()
    np.testing.assert_array_equal(episodes[0].observations[0], first, strict=True)
    assert first.tolist() == [*view.observation, *view.action_mask]

    def load(root):
        return MinariExperienceReplay(
            "cards/flat-v0", 8, root=tmp_path / root, download=False, load_from_local_minari=True
        )

    buffer = load("as it is")
    assert len(buffer) == dataset.total_steps
    assert buffer.sample()["observation"].shape == (8, len(first))

    # TorchRL 0.15 keeps only the shapes of what it has read. docs/data.md has this remedy.
    monkeypatch.setattr(TensorDict, "memmap_like", TensorDict.memmap)
    steps = load("mended")[:]
    for found, expected in [
        (steps["observation"], [episode.observations[:-1] for episode in episodes]),
        (steps["action"], [episode.actions for episode in episodes]),
        (steps["next", "reward"][:, 0], [episode.rewards for episode in episodes]),
    ]:
        np.testing.assert_array_equal(found, np.concatenate(expected))
