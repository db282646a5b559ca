"""The manual's code and its limits, and each example, briefly, against the real libraries."""

import importlib
import json
import re
import runpy
import shlex
from pathlib import Path
from unittest import mock

import gymnasium
import numpy as np
import pytest
from helpers import GAMES, GYM_IDS, ROOT, TINY_RUN, python, set_flags
from sb3_contrib import MaskablePPO
from stable_baselines3.common.env_checker import check_env

import lingerstone
from lingerstone.envs.adapters.aec import CardEnv
from lingerstone.envs.adapters.gym_env import OneSeatEnv

pytestmark = pytest.mark.filterwarnings("ignore")
# Every Linger Longer deal eliminates players, and no Rolling Stone deal can end in 12 plays.
TABLES = [("linger_longer", {}), ("rolling_stone", {"max_plays": 12}), ("rolling_stone", {})]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.program
@pytest.mark.parametrize(("game", "rules"), TABLES)
@pytest.mark.parametrize("recipe", ["maskable_ppo", "torchrl_ppo", "tianshou_dqn"])
def test_a_recipe_trains_and_is_evaluated(recipe, game, rules, capsys):
    which = ["--env", GYM_IDS[game].split("/")[1]] if recipe == "maskable_ppo" else ["--game", game]
    importlib.import_module(f"examples.{recipe}").main(
        [*which, "--rules", json.dumps(rules), "--steps", "128", "--deals", "3"]
    )
    assert f"3 deals, {'100.0' if rules else '0.0'}% at the play limit" in capsys.readouterr().out


@pytest.mark.program
@pytest.mark.parametrize(
    ("recipe", "env"), [("maskable_ppo", OneSeatEnv), ("tianshou_dqn", CardEnv)]
)
def test_two_seeds_of_a_recipe_train_on_different_deals(recipe, env):
    def seeds_of_games(seed):
        with mock.patch.object(env, "reset", autospec=True, side_effect=env.reset) as reset:
            flags = ["--steps", "64", "--deals", "2", "--seed", seed]
            importlib.import_module(f"examples.{recipe}").main(flags)
        return {call.kwargs.get("seed") for call in reset.call_args_list} - {None}

    assert len(seeds_of_games("0") | seeds_of_games("1")) == 32


@pytest.mark.program
@pytest.mark.parametrize(("game", "rules"), TABLES[:2])
def test_maskable_ppo_with_spawned_workers(game, rules):
    flags = [
        "--env",
        GYM_IDS[game].split("/")[1],
        "--rules",
        json.dumps(rules),
        "--steps",
        "64",
        "--deals",
        "2",
    ]
    assert "against random: wins" in python(
        ROOT / "examples/maskable_ppo.py", *flags, "--subprocesses"
    )


@pytest.mark.program
def test_the_jax_example_beats_random_by_a_clear_margin():
    printed = python(ROOT / "examples/jax_scan.py")  # in a process of its own, as JAX must not fork
    low = re.search(r"against random: wins \S+ \((\S+) to \S+\), par 25.0%", printed)[1]
    assert float(low) > 30


@pytest.mark.parametrize("game", GAMES)
def test_a_users_agent_enters_evaluate_and_tournament(game, cli, capsys):
    runpy.run_path(ROOT / "examples/own_agent.py", run_name="__main__")
    assert capsys.readouterr().out.count("Cautious against basic") == 2
    entrant = "examples.own_agent:Cautious"
    out = cli(
        "tournament", entrant, "basic", "--game", game, "--deals", 4, "--workers", 1, "--json"
    ).out
    assert list(json.loads(out)["ratings"]) == [entrant, "basic"]


@pytest.mark.parametrize("game", GAMES)
def test_sb3_accepts_the_single_and_the_compiled_environment(game):
    check_env(gymnasium.make(GYM_IDS[game]).unwrapped)
    env = lingerstone.make_sb3_env(game, 8, illegal="raise")
    assert MaskablePPO("MultiInputPolicy", env, n_steps=16, seed=0).learn(128).num_timesteps == 128


@pytest.mark.parametrize(("game", "rules"), TABLES)
def test_the_sb3_vector_matches_the_gymnasium_one(game, rules):
    ours = lingerstone.make_sb3_env(game, 4, seed=3, **rules)
    theirs = gymnasium.make_vec(GYM_IDS[game], 4, autoreset_mode="SameStep", **rules)
    np.testing.assert_equal(ours.reset(), theirs.reset(seed=3)[0])
    for _ in range(60):
        actions = np.argmax(ours.env_method("action_masks"), axis=1)
        seen, rewards, dones, infos = ours.step(actions)
        expected, expected_rewards, terminated, truncated, info = theirs.step(actions)
        np.testing.assert_equal(
            (seen, rewards, dones), (expected, expected_rewards, terminated | truncated)
        )
        for row in np.flatnonzero(dones):
            np.testing.assert_equal(infos[row]["terminal_observation"], info["final_obs"][row])
            assert infos[row]["TimeLimit.truncated"] == truncated[row]


def test_the_manual_stays_short():
    assert sum(len(page.read_text().split()) for page in PAGES) <= 22_000
    glossary = (ROOT / "docs/development.md").read_text().split("## Glossary")[1]
    _heading, *words = re.findall(r"^\| (.+?) \|", glossary, re.MULTILINE)
    assert 0 < sum(len(entry.split(",")) for entry in words) <= 50


def test_the_files_that_the_manual_names_exist():
    text = "".join(page.read_text() for page in PAGES)
    paths = re.findall(r"`((?:agents|envs|examples|lingerstone|tests)/[\w/]*(?:\.py)?)`", text)
    assert paths
    assert [path for path in paths if not (ROOT / path).exists()] == []


def test_the_readmes_figures_are_those_of_the_results_page():
    figures = re.findall(r"\d+\.\d+(?:%|x| M\b)", (ROOT / "README.md").read_text())
    results = (ROOT / "docs/results.md").read_text()
    assert figures
    assert [figure for figure in figures if figure not in results] == []


@pytest.mark.program
@pytest.mark.parametrize(
    "page", [page for page in PAGES if "```python" in page.read_text()], ids=lambda page: page.name
)
def test_python_in_the_docs_runs(page, tmp_path, monkeypatch):
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path / "minari"))
    namespace = {}
    for block in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL):
        exec(block, namespace)
    assert "lingerstone" in namespace


@pytest.mark.program
@pytest.mark.parametrize("name", ["README.md", "docs/tutorial.md"])
def test_the_commands_of_a_page_run(name, cli, write_module):
    text = (ROOT / name).read_text()
    for file, content in re.findall(r'```\w+ title="(.*?)"\n(.*?)```', text, re.DOTALL):
        Path(file).write_text(content)
    commands = re.findall(r"^(?:lingerstone|python train\.py) .*", text, re.MULTILINE)
    assert len(commands) >= 5
    few = ["--deals", 2, "--workers", 1]
    smaller = {"train": set_flags(TINY_RUN), "evaluate": few[:2], "tournament": few, "suite": few}
    for command in commands:
        words = shlex.split(command.replace("python train.py", "lingerstone train"), comments=True)
        cli(*words[1:], *smaller.get(words[1], []))
