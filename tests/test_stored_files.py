"""Every file that a release stored opens whole. Add to tests/data; never regenerate it."""

import json
import shutil
from dataclasses import replace

import arguments
import gymnasium
import numpy as np
import pytest
from gymnasium.envs.registration import EnvSpec
from helpers import DATA, GAMES, child_environment, copy_sources, python
from test_datasets import whole
from test_pinned_agents import assert_still_holds

import lingerstone
from lingerstone.envs.games.rules import PRESETS, make_rules
from lingerstone.evaluation.results.reading import read_results
from lingerstone.evaluation.results.report import training_report
from lingerstone.training.config import check_agents, load_config

EXPECTED = DATA / "expected-v1.json"
RELEASE = DATA / "release-0.3"


def opinions(spec="agent-v1.safetensors"):
    agent = lingerstone.make_agent(f"{DATA}/{spec}")
    record = next(lingerstone.read_records(DATA / "records-v1.jsonl"))
    return [
        chance for game, _ in record.positions() for chance in agent.scores(game.view()).values()
    ]


def test_a_stored_record_of_each_preset_replays():
    records = list(lingerstone.read_records(DATA / "records-v1.jsonl"))
    presets = [make_rules(game, {"preset": preset}) for game in GAMES for preset in PRESETS[game]]
    assert [record.rules for record in records[: len(presets)]] == presets
    assert [record.to_json() for record in records] == (
        DATA / "records-v1.jsonl"
    ).read_text().splitlines()
    assert records[-1].deals[1].reshuffles


def test_a_stored_agent_judges_as_it_did():
    assert opinions() == pytest.approx(json.loads(EXPECTED.read_text())["agent"], abs=1e-4)


@pytest.mark.parametrize("algorithm", ["maskable_ppo", "selfplay"])
def test_a_stored_config_and_checkpoint_resume(algorithm, cli, tmp_path):
    folder = shutil.copytree(DATA / f"{algorithm}-v1", tmp_path / "run")
    assert load_config(folder / "config.yaml").algorithm == algorithm
    training = json.loads(cli("train", "--resume", folder, "--json").out)["training"]
    assert training["steps"] == 256
    assert training["curve"][:2] == json.loads(EXPECTED.read_text())[algorithm]


OLD_ARGUMENTS = "n=1,500,flag=no,sizes=128,128"


@pytest.mark.usefixtures("reports_without_curves")
def test_a_stored_run_gives_its_loss_and_its_opponent_the_arguments_that_they_had(monkeypatch):
    monkeypatch.setattr(arguments, "given", {})
    shutil.copytree(RELEASE / "series", "run")
    for steps in (96, 128):  # the second time, this release has written all its files
        arguments.given.clear()
        lingerstone.train(resume="run", settings={"steps": steps})
        assert arguments.given == {
            "opponent": (1500, "no", "128,128"),
            "loss": (1500, "no", "[1,2]"),
        }


@pytest.mark.parametrize(
    "where",
    [
        {"opponents": {f"basic+arguments:Opponent:{OLD_ARGUMENTS}+basic": 1}},
        {"evaluation.against": [f"lookahead:policy=arguments:Opponent:{OLD_ARGUMENTS},samples=2"]},
    ],
)
def test_so_does_any_agent_in_a_config_of_version_1(where, monkeypatch):
    monkeypatch.setattr(arguments, "given", {})
    settings = {"game": "linger_longer", **where}
    check_agents(load_config(settings | {"version": 1}))
    assert arguments.given == {"opponent": (1500, "no", "128,128")}
    with pytest.raises(lingerstone.InputError, match="could be one number or several"):
        check_agents(load_config(settings))


@pytest.mark.parametrize(
    ("text", "then"),
    [
        *((text, text) for text in ("On", "inf", "1e-30", "1e30", "'a'", "[1]", "-1,500")),
        *(("2,500,000", 2_500_000), ("1e6", 10**6), ("2.0", 2.0), ("0", 0), ("None", None)),
    ],
)
def test_a_config_of_version_1_keeps_the_meaning_of_each_argument(text, then):
    config = load_config({"extends": "linger4-selfplay", "version": 1, "loss": f"a:b:x={text}"})
    assert repr(config.arguments_for(lambda x: None)) == repr({"x": then})


def test_a_config_that_means_the_same_in_both_versions_takes_the_new_one():
    """So an old sweep goes on, and what is laid over an old config is read by today's rules."""
    old = DATA / "selfplay-v3/config.yaml"
    assert load_config(old) == load_config(DATA / "config-v2.yaml")
    changed = load_config({"extends": str(old), "loss": "a:b:x=no"})
    assert changed.arguments_for(lambda x: None) == {"x": False}


def test_stored_results_are_read_and_shown():
    run = read_results(DATA / "results-v1.json")
    assert run.grids()[0].rows[2][0] == "basic *"
    assert f"{run.results[2].win_rate.mean:.1%}" in training_report(run)


def test_agents_and_a_checkpoint_of_version_2():
    expected = json.loads((DATA / "expected-v2.json").read_text())
    curve = expected.pop("curve")
    for spec, chances in expected.items():
        assert opinions(spec) == pytest.approx(chances, abs=1e-4)
    training = lingerstone.train(resume=shutil.copytree(DATA / "selfplay-v2", "run"))["training"]
    assert training["steps"] == 256 and training["curve"][: len(curve)] == curve


@pytest.mark.usefixtures("reports_without_curves")
def test_a_checkpoint_of_version_3_resumes_with_its_unfinished_episodes():
    folder = shutil.copytree(DATA / "selfplay-v3", "run")
    training = lingerstone.train(resume=folder, settings={"steps": 96})["training"]
    # All but each game's last decision, so the two that were waiting are among them.
    assert (training["steps"], training["decisions_learned"]) == (96, 94)


def test_a_network_that_used_names_which_are_now_ours_plays_as_it_did():
    agent = f"{RELEASE}/says-features.safetensors:class=networks:SaysFeatures"
    result = lingerstone.evaluate(agent, "linger_longer", "basic", 200, seed=0)
    assert result.win_rate.mean == pytest.approx(0.20875)


def test_stored_gymnasium_specs_make_the_same_environments():
    single, vector = (DATA / "gymnasium-specs-v1.jsonl").read_text().splitlines()
    env = gymnasium.make(EnvSpec.from_json(single))
    env.reset(seed=0)
    assert env.unwrapped.record().seats.count("counter") == 4
    assert env.spec.to_json() == single
    envs = gymnasium.make_vec(EnvSpec.from_json(vector))
    assert envs.reset(seed=0)[0]["action_mask"].shape == (3, 52)


@pytest.mark.program
def test_a_released_checkpoint_resumes_after_the_state_gains_a_field(cli, tmp_path):
    state = copy_sources(tmp_path / "source") / "envs/engine/state.py"
    field = '        ("legal", "i8"),'
    state.write_text(state.read_text().replace(field, f'        ("new", "i8", 3),\n{field}'))
    environment = child_environment(PYTHONPATH=str(tmp_path / "source"))
    names = "from lingerstone.envs.engine.state import STATE; print(STATE.names)"
    assert "'new'" in python("-c", names, env=environment)

    for name in ("changed", "unchanged"):
        shutil.copytree(DATA / "selfplay-v1", name)
    resume = "train", "--json", "--resume"
    changed = json.loads(python("-m", "lingerstone", *resume, "changed", env=environment))
    unchanged = json.loads(cli(*resume, "unchanged").out)
    assert changed["results"] == unchanged["results"]
    assert changed["training"]["curve"] == unchanged["training"]["curve"]


@pytest.mark.usefixtures("reports_without_curves")
def test_a_checkpoint_with_memories_resumes():
    folder = shutil.copytree(RELEASE / "recurrent", "run")
    training = lingerstone.train(resume=folder, settings={"steps": 192})["training"]
    assert training["steps"] == 192


@pytest.mark.parametrize(
    "name",
    [f"release-0.2/{kind}" for kind in ("exploit", "suite", "sweep", "tournament")]
    + ["release-0.2/comparison", "release-0.2/evaluation", "release-0.3/suite", "suite-v1"],
)
def test_a_stored_result_of_each_kind_keeps_its_figures(name):
    stored = json.loads((DATA / f"{name}.json").read_text())
    results = read_results(DATA / f"{name}.json")
    assert results.grids()
    assert_still_holds(stored, results.to_dict())


def test_the_same_games_open_from_each_version_of_records_and_of_parquet():
    records = list(lingerstone.read_records(DATA / "records-v3.jsonl"))
    assert [record.subject for record in records] == [0, 1]
    earlier = list(lingerstone.read_records(RELEASE / "collected.jsonl"))
    assert earlier == [replace(record, subject=None) for record in records]

    np.testing.assert_equal(whole(RELEASE / "games.parquet"), whole(RELEASE / "collected.jsonl"))
    how = {"history": 8, "labels": True}
    expected = whole(RELEASE / "collected.jsonl", **how)
    np.testing.assert_equal(whole(DATA / "games-v2.parquet", **how), expected)


# Plays each episode again in the recovered environment. Only Minari imports our package.
REPLAY_MINARI = """
import json, sys
import minari
import numpy as np

dataset = minari.load_dataset(sys.argv[1])
for episode, line in zip(dataset.iterate_episodes(), open(sys.argv[2]), strict=True):
    env = dataset.recover_environment(seat=int(episode.infos["seat"][0]))
    assert env.observation_space == dataset.observation_space
    seen = [env.reset(options={"deck": json.loads(line)["deals"][0]["deck"]})[0]]
    seen += [env.step(action)[0] for action in episode.actions]
    if isinstance(seen[0], dict):
        seen = {key: np.array([one[key] for one in seen]) for key in seen[0]}
    np.testing.assert_equal(seen, episode.observations)
print(dataset.total_steps, type(env.observation_space).__name__)
"""


@pytest.mark.program
@pytest.mark.parametrize(("name", "space"), [("flat-v0", "Box"), ("plain-v0", "Dict")])
def test_a_stored_minari_data_set_recovers_its_environment_in_a_fresh_process(name, space):
    folder = shutil.copytree(RELEASE / "minari", "minari")
    environment = child_environment(MINARI_DATASETS_PATH=folder)
    printed = python("-c", REPLAY_MINARI, name, RELEASE / "collected.jsonl", env=environment)
    assert printed.split() == ["10", space]
