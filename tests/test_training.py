import json
import shutil
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
import torch
from helpers import (
    ROOT,
    TINY_RUN,
    child_environment,
    iterations_saved,
    play_randomly,
    set_flags,
    start,
)
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import lingerstone
from lingerstone import evaluate, make_agent
from lingerstone.envs.games.rules import make_rules
from lingerstone.evaluation.protocol_2 import SERIES_OPTIONS
from lingerstone.helpers.locks import locked
from lingerstone.helpers.tensor_files import read_tensors, write_tensors
from lingerstone.training.config import load_config, make_config
from lingerstone.training.learners.advantages import seat_advantages
from lingerstone.training.learners.learner import make_learner

pytestmark = pytest.mark.program

MIXED = {
    "opponents": "basic",
    "selfplay.opponent_share": 0.2,
    "selfplay.snapshot_share": 0.2,
    "selfplay.snapshot_every": 3,
    "selfplay.critic": "all_hands",
}
USERS_NETWORK = {
    "network.class": "networks:Noisy",
    "network.history": 4,
    "selfplay.critic": "own_hand",
}


def advantages_of(seats, values, rewards, terminated=(), truncated=(), gamma=0.5, gae_lambda=0.5):
    steps = np.arange(len(seats))[:, None]
    arrays = (
        np.array(seats)[:, None],
        np.array(values, float)[:, None],
        np.array(rewards, float)[:, None],
    )
    found, usable = seat_advantages(
        *arrays, np.isin(steps, terminated), np.isin(steps, truncated), gamma, gae_lambda
    )
    return [value if use else None for value, use in zip(found[:, 0], usable[:, 0], strict=True)]


def test_advantages_follow_each_seat_through_repeated_turns_and_elimination():
    # Seat 2 moves once and is out. Seat 0 moves twice running. All are paid at the end.
    found = advantages_of(
        [2, 1, 0, 0, 1], [0.1, 0.2, 0.3, 0.4, 0.5], [[0, 0, 0]] * 4 + [[2, -1, -1]], terminated=[4]
    )
    last_of_0, last_of_1 = 2 - 0.4, -1 - 0.5
    first_of_0 = 0.5 * 0.4 - 0.3 + 0.25 * last_of_0
    first_of_1 = 0.5 * 0.5 - 0.2 + 0.25 * last_of_1
    assert found == pytest.approx([-1 - 0.1, first_of_1, first_of_0, last_of_0, last_of_1])


def test_advantages_bootstrap_at_a_truncation_and_never_cross_episodes():
    # A deal of a match pays 3 to seat 0 on seat 1's turn. The next episode is then won by seat 0.
    rewards = [[0, 0], [3, 0], [0, 0], [0, 0], [9, -9], [0, 0]]
    found = advantages_of(
        [0, 1, 0, 1, 0, 1], [1, 2, 4, 8, 5, 7], rewards, truncated=[3], terminated=[4]
    )
    assert found == [3 + 0.5 * 4 - 1, 0.5 * 8 - 2, None, None, 9 - 5, None]


@pytest.mark.parametrize("algorithm", ["maskable_ppo", "selfplay"])
def test_a_learner_learns(algorithm, cli):
    settings = TINY_RUN | {
        "algorithm": algorithm,
        "steps": 2e5,
        "ppo.games": 128,
        "ppo.minibatch": 512,
        "network.width": 24,
    }
    settings |= {"evaluation.against": "random", "evaluation.deals": 10_000}
    settings |= {"validation.deals": 200, "opponents": "[]"}
    run = json.loads(cli("train", "--config", "rolling4", *set_flags(settings), "--json").out)
    before, after = (
        run["training"]["curve"][0]["win_rates"]["random"],
        run["results"][0]["win_rate"],
    )
    assert after["low"] > max(0.38, before["high"])


def test_forced_plays_never_reach_the_network():
    learner = make_learner(load_config("linger4-selfplay", TINY_RUN | MIXED))
    learner.iterate(0)
    cards = learner._decisions.columns["cards"][: len(learner._decisions)]
    assert ((cards >= 0).sum(1) >= 2).all()
    assert (
        0.2 < np.count_nonzero(learner.arena.seatings["agents"]) / (4 * 32) < 0.45
    )  # 40% of three seats in four


def test_a_run_folder_holds_everything_and_its_results_can_be_reproduced(trained_run, cli):
    names = {path.name for path in trained_run.iterdir()}
    assert {
        "config.yaml",
        "agent.safetensors",
        "checkpoint.safetensors",
        "results.json",
        "report.html",
    } < names
    run = json.loads((trained_run / "results.json").read_text())
    assert json.loads(cli("evaluate", trained_run, "--deals", 20, "--json").out)["results"] == [
        result | {"agent": str(trained_run)} for result in run["results"]
    ]
    assert [result["trained_against"] for result in run["results"]] == [False, False, True, False]
    assert run["versions"]["torch"] == torch.__version__ and run["config"]["seed"] == 0
    best = max(
        reversed(run["training"]["curve"]), key=lambda point: point["win_rates"]["basic"]["mean"]
    )
    assert run["training"]["kept_steps"] == best["steps"]
    logged = set(EventAccumulator(str(trained_run)).Reload().Tags()["scalars"])
    wanted = (
        "entropy",
        "approx_kl",
        "clip_fraction",
        "explained_variance",
        "decisions_per_second",
        "deals_at_limit",
    )
    assert {"win_rate/basic", *(f"train/{name}" for name in wanted)} <= logged


def test_a_run_is_never_overwritten(trained_run, cli, tmp_path):
    assert "--resume" in cli("train", "--config", "linger4", "--out", trained_run, status=2).err
    (tmp_path / "notes.txt").write_text("mine")
    assert "not empty" in cli("train", "--config", "linger4", "--out", tmp_path, status=2).err
    with locked(trained_run):
        assert "in use" in cli("train", "--resume", trained_run, status=2).err
    before = (trained_run / "agent.safetensors").stat().st_mtime_ns
    assert "Win rate" in cli("train", "--resume", trained_run).out
    assert (trained_run / "agent.safetensors").stat().st_mtime_ns == before


@pytest.mark.parametrize("missing", ["results.json", "nothing"])
def test_resuming_refuses_an_edited_config(trained_run, cli, tmp_path, missing):
    folder = shutil.copytree(trained_run, tmp_path / "run", ignore=shutil.ignore_patterns(missing))
    (folder / "config.yaml").write_text(
        (folder / "config.yaml").read_text().replace("width: 8", "width: 9")
    )
    assert "edited since the checkpoint (network" in cli("train", "--resume", folder, status=2).err


@pytest.mark.parametrize(
    ("config", "more", "stop"),
    [
        ("rolling4-selfplay", MIXED, signal.SIGKILL),
        ("linger4", {}, signal.SIGINT),
        ("rolling4", USERS_NETWORK, signal.SIGKILL),
        ("rolling4-selfplay", MIXED | USERS_NETWORK, signal.SIGKILL),
        (
            "linger4-selfplay",
            {"opponents": "search:samples=1", "selfplay.opponent_share": 0.05},
            signal.SIGTERM,
        ),
    ],
)
def test_a_stopped_run_resumes_to_the_same_weights(config, more, stop, cli, tmp_path):
    flags = [
        "--config",
        config,
        *set_flags(TINY_RUN | more | {"steps": 20_000, "validation.times": 8, "device": "cpu"}),
    ]
    command = [sys.executable, ROOT / "train.py", *flags, "--out", "stopped"]
    with subprocess.Popen(
        command, env=child_environment(), stderr=subprocess.PIPE, text=True
    ) as process:
        while not iterations_saved(tmp_path / "stopped"):
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.005)
        process.send_signal(stop)
        said = process.stderr.read()
    if stop != signal.SIGKILL:
        assert (
            process.returncode == 128 + stop
            and "--resume stopped" in said
            and "Traceback" not in said
        )
    assert 0 < iterations_saved(tmp_path / "stopped") < 40
    assert cli("train", "--resume", "stopped").out == cli("train", *flags, "--out", "whole").out
    for name in ("agent", "checkpoint"):
        stopped, whole = (
            read_tensors(tmp_path / run / f"{name}.safetensors", name, 3, 2**30)[0]
            for run in ("stopped", "whole")
        )
        np.testing.assert_equal(stopped, whole)


@pytest.mark.parametrize("config", ["lift-smoke5-match", "rolling4-match"])
@pytest.mark.parametrize("algorithm", ["maskable_ppo", "selfplay"])
def test_match_configs_train(config, algorithm, cli):
    settings = TINY_RUN | {"algorithm": algorithm, "opponents": "[]"}
    assert "Matches won" in cli("train", "--config", config, *set_flags(settings)).out


def test_the_series_config_trains_on_the_rules_of_protocol_2():
    settings = TINY_RUN | {"validation.deals": 2, "evaluation.deals": 2}
    run = lingerstone.train("rolling4-series", settings=settings)
    series = make_rules("rolling_stone", SERIES_OPTIONS)
    assert run["rules"] == series.options
    assert run["results"][0]["against"] == "strangers" and run["results"][0]["trained_against"]


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine without CUDA")
def test_asking_for_a_missing_device_is_explained(cli):
    assert (
        "no CUDA device"
        in cli("train", "--config", "linger4", "--set", "device=cuda", status=2).err
    )


def test_an_agent_fits_tables_of_its_own_shape_only(trained_run):
    [note] = evaluate(trained_run, "linger_longer", deals=100, must_trump=True).notes
    assert "must_trump=False (here True)" in note
    for options in ({"players": 5}, {"ranks": 12}, {"hand_size": 5}):
        with pytest.raises(
            ValueError, match="plays linger_longer with 4 players, 52 cards and hands of 4"
        ):
            evaluate(trained_run, "linger_longer", **options)


def test_the_network_treats_suits_alike():
    agent, env = make_agent("pretrained"), start("rolling_stone")
    record = lingerstone.Record.of(play_randomly(env.game, plays=12))
    env.reset(options={"deck": [(card + 13) % 52 for card in record.deals[0].deck]})
    for game, card in record.positions():
        turned = {(one + 13) % 52: score for one, score in agent.scores(game.view()).items()}
        assert agent.scores(env.view()) == pytest.approx(turned, abs=1e-4)
        env.step((card + 13) % 52)


def rewritten(path, change):
    arrays, about = read_tensors(path, "agent", 2, 2**30)
    change(arrays, about)
    write_tensors(path, "agent", arrays, about)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda path: path.write_bytes(path.read_bytes()[:-40]), "damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:-2] + b"zz"), "checksum"),
        (lambda path: torch.save({"weights": 1}, path), "not safetensors"),
        (lambda path: path.write_bytes(b""), "damaged"),
        (
            lambda path: rewritten(path, lambda _, about: about.update(version=3)),
            "version 3 is newer",
        ),
        (lambda path: rewritten(path, lambda _, about: about.update(width=9)), "do not fit"),
        (
            lambda path: rewritten(path, lambda arrays, _: arrays["read.bias"].fill(np.nan)),
            "not finite",
        ),
    ],
)
def test_a_damaged_agent_file_is_explained(trained_run, tmp_path, cli, damage, message):
    damage(shutil.copy(trained_run / "agent.safetensors", tmp_path / "copy.safetensors"))
    assert message in cli("evaluate", "copy.safetensors", status=2).err


@pytest.mark.parametrize(
    "name", ["linger3", "linger4", "linger5", "linger6", "rolling4", "rolling5", "rolling6"]
)
def test_a_shipped_agent_is_small_and_made_by_its_config(name):
    path, config = (
        ROOT / "agents" / "weights" / f"{name}.safetensors",
        load_config(f"pretrained/{name}"),
    )
    _, about = read_tensors(path, "agent", 2, 10**6)
    assert make_config(about["provenance"]["config"]) == config
    result = evaluate(
        "pretrained", config.game, "random", 300, players=config.resolved_rules.players
    )
    assert result.win_rate.low > result.par and result.trained_against and not result.notes


def test_pretrained_says_which_tables_it_has():
    with pytest.raises(ValueError, match="linger_longer with 3 to 6 players"):
        evaluate("pretrained", "linger_longer", preset="family")
