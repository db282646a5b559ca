import json

import pytest
from helpers import ROOT

from lingerstone.agents.training.config import load_config

SHIPPED = [
    path.relative_to(ROOT / "configs").as_posix()
    for path in sorted((ROOT / "configs").rglob("*.yaml"))
    if path.parent.name != "base"
]
CLEAN = "game: rolling_stone\nsteps: 1000000\nrules:\n  players: 5\nppo:\n  learning_rate: 0.001\n"


def saved(tmp_path, content, name="mine.yaml"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


@pytest.mark.parametrize("name", SHIPPED)
def test_a_dry_run_of_a_shipped_config_reads_back_the_same(name, cli, tmp_path):
    printed = cli("train", "--config", name, "--dry-run").out
    assert not list(tmp_path.iterdir())
    assert cli("train", "--config", saved(tmp_path, printed), "--dry-run").out == printed
    assert "counter" not in load_config(name).opponents


@pytest.mark.parametrize(
    "content",
    [
        "Game: Rolling Stone\nSTEPS: 1e6\nrules: {Players: '5'}\nppo: {learning-rate: 1e-3}",
        'game: "rolling-stone"  # é\nsteps: "1,000,000"\nrules:\n  players: 05\n'
        "ppo:\n  learning_rate: .001\nselfplay:",
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        f"# café\n{CLEAN}".encode("cp1252"),
    ],
)
def test_a_config_reads_as_meant(tmp_path, content):
    assert load_config(saved(tmp_path, content)) == load_config(
        saved(tmp_path, CLEAN, "clean.yaml")
    )


def test_a_config_needs_only_a_game(tmp_path):
    config = load_config(saved(tmp_path, "game: linger_longer"))
    assert (config.resolved_rules.players, config.opponents) == (4, ("basic",))


def test_overrides_and_inheritance(tmp_path, cli):
    saved(tmp_path, "extends: linger4.yaml\nrules: {preset: family}\nseed: 7", "linger4.yaml")
    out = cli(
        "train",
        "--config",
        "linger4.yaml",
        "--set",
        "rules.players=5",
        "--set",
        "opponents=Greedy,random",
        "--dry-run",
    ).out
    config = load_config(saved(tmp_path, out))
    assert (config.seed, config.resolved_rules.hand_size, config.resolved_rules.must_trump) == (
        7,
        5,
        True,
    )
    assert (config.opponents, config.evaluation.deals) == (("greedy", "random"), 25_000)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("game: linger_longer\nstep: 5", "unknown key 'step' (did you mean 'steps'?)"),
        ("game: linger_longer\nppo: {entrop: 1}", "ppo: unknown key 'entrop'"),
        ("game: linger_longer\nseed: 1\nSeed: 2", "line 3: the key 'seed' is repeated"),
        ("game: linger_longer\nrules: {players: 9}", "from 2 to 7, not 9"),
        ("game: linger_longer\nrules: 4", "rules must be keys and values"),
        ("game: linger_longer\nrules: {hand_size: 1}", "no decision to learn"),
        ("game: linger_longer\nsteps: 1.5", "whole number"),
        ("game: linger_longer\nsteps: 1e999999999", "whole number"),
        ("game: linger_longer\nppo: {gamma: .nan}", "must be a number"),
        ("game: linger_longer\nopponents: basik", "did you mean 'basic'"),
        ("game: linger_longer\ndevice: gpu", "auto, cpu, cuda"),
        ("game: linger_longer\nversion: 2", "version 2 is newer"),
        ("game: linger_longer\nalgorithm: selfplay\nopponents: basic", "go together"),
        ("game: linger_longer\nrules:\n\tplayers: 4", "line 3"),
        ("game: linger_longer\nplayers: 5", "players belongs under rules"),
        ("steps: 5", "game: is missing"),
        ("", "key: value"),
        ("a: &a [1]\nb: *a", "aliases"),
        ("extends: ./sub/../other.yaml", "no file"),
        pytest.param("game: " + "[" * 5000, "nested deeper", id="deep"),
        pytest.param("#" * 100_000, "larger than the limit", id="large"),
        (b"\x00\x01\x02", "not a text file"),
    ],
)
def test_a_bad_config_is_explained_and_makes_no_folder(tmp_path, cli, content, message):
    assert message in cli("train", "--config", saved(tmp_path, content), status=2).err
    assert [path.name for path in tmp_path.iterdir()] == ["mine.yaml"]


def test_a_new_preset_takes_effect_on_a_saved_config_and_on_an_agents_rules(trained_run, cli):
    config = load_config(trained_run / "config.yaml", {"rules.preset": "sift_smoke"})
    assert config.resolved_rules.trump == "stock_card"
    out = cli("evaluate", trained_run, "--set", "preset=sift_smoke", "--deals", 2).out
    assert "trump=dealer_card (here stock_card)" in out


def test_a_new_preset_leaves_alone_what_its_games_presets_never_set(tmp_path, cli):
    (tmp_path / "saved.yaml").write_text(
        cli("train", "--config", "rolling4-match", "--dry-run").out
    )
    assert (
        load_config("saved.yaml", {"rules.preset": "fixed_deck"}).resolved_rules.scoring
        == "penalty"
    )


def test_a_target_turns_an_agents_single_deals_into_a_match(trained_run, cli):
    flags = ["--set", "scoring=win", "--set", "target=3", "--deals", 2, "--json"]
    assert "deals" not in json.loads(cli("evaluate", trained_run, *flags).out)["rules"]


def test_configs_that_extend_each_other_are_refused(tmp_path):
    saved(tmp_path, "extends: b.yaml", "a.yaml")
    with pytest.raises(ValueError, match="circle"):
        load_config(saved(tmp_path, "extends: a.yaml", "b.yaml"))
