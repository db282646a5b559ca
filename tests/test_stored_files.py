"""Files and seeded behaviour from released versions. Add to tests/data; never regenerate it."""

import hashlib
import json
import shutil

import gymnasium
import pettingzoo
import pytest
from helpers import DATA, GAMES, GYM_IDS

import lingerstone
from lingerstone.envs.games.rules import PRESETS, make_rules
from lingerstone.evaluation.results.reading import read_results
from lingerstone.evaluation.results.report import training_report
from lingerstone.training.config import load_config

EXPECTED = DATA / "expected-v1.json"
TRACED = {
    "linger_longer": {"players": 7, "reshuffle": True, "dealer": "high_card", "deals": 2},
    "rolling_stone": {"scoring": "penalty", "target": 12, "dealer": "first_jack"},
}


def trace(game, face):
    """A digest of each seeded episode's observations and rewards."""
    digests = []
    for seed, options in enumerate([{}, {}, TRACED[game]]):
        digest = hashlib.sha256()
        if face == "aec":
            env = pettingzoo.make("aec", f"lingerstone/{game}-v0", **options)
            env.reset(seed=seed)
            outcome = env.last()
        else:
            env = gymnasium.make(GYM_IDS[game], **options)
            outcome = env.reset(seed=seed)[0], 0.0, False, False
        for turn in range(10**6):
            seen, reward, terminated, truncated = outcome[:4]
            digest.update(b"".join(map(bytes, seen.values())) + repr(outcome[1:4]).encode())
            if terminated or truncated:
                break
            legal = seen["action_mask"].nonzero()[0]
            outcome = env.step(legal[turn % len(legal)]) or env.last()
        digests.append(f"{turn} turns, reward {reward}, {digest.hexdigest()[:16]}")
    return digests


def opinions(spec="agent-v1.safetensors"):
    agent = lingerstone.make_agent(f"{DATA}/{spec}")
    record = next(lingerstone.read_records(DATA / "records-v1.jsonl"))
    return [
        chance for game, _ in record.positions() for chance in agent.scores(game.view()).values()
    ]


@pytest.mark.parametrize("face", ["aec", "gymnasium"])
@pytest.mark.parametrize("game", GAMES)
def test_an_environment_id_keeps_its_seeded_behaviour(game, face):
    assert trace(game, face) == json.loads(EXPECTED.read_text())[f"{game} {face}"]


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
