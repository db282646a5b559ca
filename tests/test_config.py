import json

import pytest
from helpers import DATA, ROOT, set_flags
from networks import Assembled

import lingerstone
from lingerstone import InputError
from lingerstone.training.config import load_config
from lingerstone.training.config_checks import ignored_settings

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
        ("game: linger_longer\nversion: 3", "version 3 is newer"),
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
        (CLEAN.encode("utf-16"), "mine.yaml is not UTF-8 text"),
        (f"init: café\n{CLEAN}".encode("cp1252"), "mine.yaml is not UTF-8 text"),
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


@pytest.mark.parametrize(
    ("settings", "ignored"),
    [
        ({"network.class": "networks:Noisy", "network.width": 256}, "network.width"),
        ({"network.class": "networks:Noisy", "network.layers": 3}, "network.layers"),
        ({"selfplay.snapshots": 5}, "selfplay.snapshots"),
        ({"selfplay.snapshot_every": 5}, "selfplay.snapshot_every"),
        ({"selfplay.draw": "table"}, "selfplay.draw"),
        ({"selfplay.horizon": "deal"}, "selfplay.horizon"),
        ({"ppo.minibatch": 40_000}, "ppo.minibatch"),
        ({"validation.times": 0, "keep_snapshots": True}, "keep_snapshots"),
        ({"init": "pretrained:temperature=0.5"}, "the temperature in init"),
    ],
)
def test_a_setting_that_has_no_effect_gets_a_warning(settings, ignored, cli):
    said = cli("train", "--config", "linger4-selfplay", *set_flags(settings), "--dry-run").err
    assert said.startswith(f"Warning: {ignored} has no effect") and said.count("Warning") == 1


def test_defaults_that_are_spelled_out_and_shipped_configs_get_no_warning(cli, tmp_path):
    flags = ["--set", "network.class=networks:Noisy", "--dry-run"]
    printed = cli("train", "--config", "linger4-selfplay", *flags).out
    assert "width: 48" in printed
    assert cli("train", "--config", saved(tmp_path, printed), "--dry-run").err == ""
    assert not any(ignored_settings(load_config(name)) for name in SHIPPED)


@pytest.mark.parametrize(
    ("init", "message"),
    [
        ("pretrained:temperature=99", "init: temperature: must be a number from 0 to 10"),
        ("pretrained:samples=4", "init: unknown key 'samples'"),
        ("pretrained:class=networks:Noisy", "our own network, not of networks:Noisy"),
    ],
)
def test_the_settings_of_init_are_checked(init, message):
    with pytest.raises(InputError, match=message):
        load_config("linger4", {"init": init})


def test_init_may_name_the_class_that_it_is_trusted_with():
    init = f"{DATA}/users-agent-v2.safetensors:class=mine:Net"
    assert load_config("linger4", {"init": init}).network.name == "mine:Net"
    with pytest.raises(InputError, match=r"mine:Net, but network\.class is other:Net"):
        load_config("linger4", {"init": init, "network.class": "other:Net"})


def test_a_class_among_a_networks_arguments_arrives_as_its_name():
    class Shows(Assembled):
        def __init__(self, rules, **arguments):
            raise ValueError(arguments)

    settings = {"network.class": Shows, "network.arguments": {"loss": dict}}
    with pytest.raises(InputError, match="'loss': 'builtins:dict'"):
        lingerstone.train("linger4", settings=settings)


def test_a_dry_run_prints_json_when_asked(cli):
    printed = cli("train", "--config", "linger4", "--dry-run", "--json").out
    assert json.loads(printed) == load_config("linger4").to_dict()
