"""Reports and messages say what is so: who was met, how sure a figure is, and what went wrong."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from helpers import DATA, ROOT, TINY_RUN, stored

import lingerstone
from lingerstone import InputError, Record, evaluate
from lingerstone.agents.specs import make_bot
from lingerstone.evaluation import timing
from lingerstone.helpers.tensor_files import write_tensors
from lingerstone.training.config import load_config

GAME = "linger_longer"


@pytest.mark.parametrize("version", [1, 2])
def test_an_opponent_is_known_by_its_contents(version, trained_run):
    shutil.copytree(trained_run, "gen0")
    shutil.copy("gen0/agent.safetensors", "copy")
    opponents = {"opponents": ["gen0", "pretrained", "search:samples=1"], "seed": 1, "steps": 1}
    agent = lingerstone.train("linger4", "gen1", TINY_RUN | opponents).folder / "agent.safetensors"
    if version == 1:
        arrays, about = stored(agent)
        write_tensors(agent, "agent", arrays, about | {"version": 1, "met": None})
    met = ["gen0", Path("gen0").resolve(), "gen0/agent.safetensors", "copy", "gen0:temperature=1"]
    met += [ROOT / "agents/weights/linger4.safetensors", "Search:samples=2", "random+copy+random"]
    assert all(evaluate(agent, GAME, one, 2).trained_against for one in met)
    assert not any(evaluate(agent, GAME, one, 2).trained_against for one in ("gen1", "basic"))
    with pytest.raises(InputError, match="entered twice"):
        lingerstone.tournament(["gen0", "copy"], GAME)
    if version == 2:
        shutil.copy(DATA / "agent-v1.safetensors", "gen0/agent.safetensors")
        assert not evaluate(agent, GAME, "gen0", 2).trained_against


@pytest.mark.parametrize("spelling", ["lift_smoke", "lift-smoke", "Lift Smoke"])
def test_naming_a_preset_again_changes_nothing_however_it_is_spelled(spelling):
    Path("a.yaml").write_text("game: linger_longer\nrules: {preset: lift_smoke, scoring: win}")
    assert load_config("a.yaml", {"rules.preset": spelling}) == load_config("a.yaml")
    assert load_config("a.yaml", {"Rules": {"Preset": spelling}}).resolved_rules.scoring == "win"


def test_a_tournament_with_no_winners_has_no_ratings_and_says_why(cli):
    flags = "--game", "rolling_stone", "--set", "max_plays=8", "--deals", 10, "--workers", 1
    out = cli("tournament", "basic", "random", *flags, "--out", "out").out
    assert "No ratings: no finished deal links basic and random" in out
    assert json.loads(Path("out/tournament.json").read_text())["ratings"] == {}


def test_recording_says_that_each_deal_comes_several_times(cli):
    flags = "--game", GAME, "--against", "counter", "--deals", 3, "--record", "games"
    assert "each deal 4 times" in cli("evaluate", "counter", *flags).err
    assert len({record.deals for record in lingerstone.read_records("games")}) == 3


@pytest.mark.parametrize(
    "command", [["evaluate"], ["tournament", "basic", "--workers", 1], ["play", "--against"]]
)
def test_a_users_failure_comes_with_their_own_traceback_alone(command, cli, monkeypatch, tmp_path):
    Path("faulty.py").write_text("class Agent:\n    def act(self, view):\n        return 1 / 0\n")
    monkeypatch.syspath_prepend(tmp_path)
    seat = ["--seat", 1] * (command[0] == "play")
    err = cli(*command, "faulty:Agent", "--game", GAME, *seat, status=2).err
    assert 'faulty.py", line 3, in act' in err and err.count('File "') == 1


def test_a_record_is_called_cut_off_only_if_it_is():
    line = (DATA / "records-v1.jsonl").read_text().splitlines()[0]
    for text, hint in [
        (line + ",", "remove the comma"),
        (line[:-1], "cut off"),
        (line[:150], "cut off"),
    ]:
        with pytest.raises(InputError, match=hint):
            Record.from_json(text)
    with pytest.raises(InputError, match=r"column \d+ \([^;]*$"):
        Record.from_json(line[:-1] + ",}")


def test_networks_in_memory_are_told_apart_by_their_weights():
    met, other = (lingerstone.TorchAgent(torch.nn.Linear(583, 52)) for _ in range(2))
    run = lingerstone.train("linger4", settings=TINY_RUN | {"opponents": [met], "steps": 1})
    assert [evaluate(run, GAME, one, 2).trained_against for one in (met, other)] == [True, False]


@pytest.mark.parametrize("timer", [timing.seconds_a_move, timing.seconds_a_move_in_series])
def test_moves_are_timed_on_one_thread_and_torch_is_then_as_it_was(timer):
    threads = set()

    class Watchful:
        def act(self, view):
            threads.add(torch.get_num_threads())
            return view.legal[0]

    before = torch.get_num_threads()
    torch.set_num_threads(2)
    try:
        timer(make_bot(Watchful()), make_bot("basic"), lingerstone.make_env(GAME).rules, seed=0)
        assert (threads, torch.get_num_threads()) == ({1}, 2)
    finally:
        torch.set_num_threads(before)
