"""Users' networks in our learners, carrying runs on, and the experiments from Python."""

import json
import shutil
import sys
import warnings
from pathlib import Path

import networks
import numpy as np
import pytest
import torch
from helpers import DATA, TINY_RUN, python, set_flags, start, stored

import lingerstone
from lingerstone import InputError, evaluate, make_agent
from lingerstone.helpers.tensor_files import write_tensors
from lingerstone.training.config import load_config
from lingerstone.training.learners.learner import make_learner

pytestmark = [
    pytest.mark.filterwarnings(networks.NOTE_ON_NOISY),
    pytest.mark.usefixtures("reports_without_curves"),
]

WITHOUT_WIDTH = {key: value for key, value in TINY_RUN.items() if key != "network.width"}
NOISY = {"network": {"class": "networks:Noisy", "arguments": {"Hidden": 6}, "history": 3}}


def train(config="linger4-selfplay", out=None, **settings):
    is_users = "network" in settings or "network.class" in settings
    tiny = WITHOUT_WIDTH if is_users else TINY_RUN
    return lingerstone.train(config, out, tiny | settings, quiet=True)


def weights(run):
    return stored(Path(run, "agent.safetensors"))[0]


@pytest.fixture(scope="module")
def users_run(tmp_path_factory):
    return train(out=tmp_path_factory.mktemp("users"), keep_snapshots=True, **NOISY)


@pytest.mark.parametrize("algorithm", ["maskable_ppo", "selfplay"])
@pytest.mark.parametrize("history", [0, 3])
def test_both_learners_train_a_users_network_through_truncations(algorithm, history):
    settings = NOISY | {"network.history": history, "rules.max_plays": 40, "opponents": []}
    run = train("rolling4", algorithm=algorithm, keep_snapshots=True, **settings)
    first = stored(run.folder / "snapshots/0.safetensors", "agent")[0]
    last = stored(run.folder / "snapshots/2048.safetensors", "agent")[0]
    assert first["body.0.weight"].shape == (6, 583 + 7 * history)
    assert not np.array_equal(first["body.0.weight"], last["body.0.weight"])
    again = evaluate(run, "rolling_stone", "random", 20, max_plays=40).to_dict()
    assert again == run["results"][0] | {"agent": str(run.folder)}
    assert "networks:Noisy" in (run.folder / "report.html").read_text()


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("networks:ColumnOfValues", "values [n], but for n = 3 it returned [3, 52] and [3, 1]"),
        ("networks:Squeezes", "for n = 1 it returned [1, 52] and []"),
        ("networks:LogitsAlone", "for n = 3 it returned [3, 52]"),
        ("networks:WantsFloats", 'networks.py", line'),
        ("networks:Sparse", "parts.0.table.weight has a sparse gradient"),
        ("os:system", "not a subclass of torch.nn.Module"),
        ("nowhere:Net", "No module named 'nowhere'"),
        ("Net", "package.module:Class"),
    ],
)
def test_a_faulty_network_is_named_before_any_folder_is_made(name, message, cli, tmp_path):
    err = cli("train", "--config", "linger4", "--set", f"network.class={name}", status=2).err
    assert message in err and name in err and not list(tmp_path.iterdir())


def test_the_note_on_dropout_comes_before_training(cli):
    flags = set_flags(WITHOUT_WIDTH | {"network.class": "networks:Noisy", "steps": 1})
    with warnings.catch_warnings():
        warnings.simplefilter("always")
        said = cli("train", "--config", "linger4-selfplay", *flags).err
    note = "Warning: the network networks:Noisy gives other outputs when it learns"
    assert said.count(note) == 1 and said.index(note) < said.index("Training on")


def test_a_bare_file_imports_only_a_class_that_the_caller_names(users_run, tmp_path, monkeypatch):
    arrays, about = stored(users_run.folder / "agent.safetensors")
    about["network"]["class"] = "trap:Net"
    about["trained_against"] = ["trap:Net"]
    write_tensors(Path("theirs"), "agent", arrays, about | {"met": None})
    Path("trap.py").write_text("open('sprung', 'w')")
    monkeypatch.syspath_prepend(tmp_path)
    for load in (lambda: make_agent("theirs"), lambda: train(init="theirs")):
        with pytest.raises(InputError, match="would run that code"):
            load()
    view = start("linger_longer").view()
    named = "theirs:class=networks:Noisy"
    assert make_agent(named).scores(view) == make_agent(users_run).scores(view)
    assert not evaluate(named, "linger_longer", deals=2).trained_against
    started_from_it = train(init="theirs", **{"network.class": "networks:Noisy"})
    assert started_from_it["config"]["network"]["history"] == 3
    assert not Path("sprung").exists() and "trap" not in sys.modules


def test_snapshots_are_agents(users_run):
    names = {path.name for path in (users_run.folder / "snapshots").iterdir()}
    assert names == {f"{point['steps']}.safetensors" for point in users_run["training"]["curve"]}
    first = make_agent(f"{users_run.folder}/snapshots/0.safetensors:class=networks:Noisy")
    assert first.history == 3


@pytest.mark.parametrize("source", ["pretrained", "ours", "a user's", "version 1"])
def test_init_starts_from_an_agents_weights_and_takes_its_network(source, trained_run, users_run):
    init = {"ours": trained_run, "a user's": users_run, "version 1": DATA / "agent-v1.safetensors"}
    init = init.get(source, source)
    settings = WITHOUT_WIDTH | {"init": init, "keep_snapshots": True}
    run = lingerstone.train("linger4-selfplay", "heir", settings)
    first = "heir/snapshots/0.safetensors"
    if source == "a user's":
        first += ":class=networks:Noisy"
    view = start("linger_longer").view()
    scores_of_init = make_agent(init).scores(view)
    assert make_agent(first).scores(view) == scores_of_init != make_agent(run).scores(view)
    if source == "ours":
        critic = stored("heir/snapshots/0.safetensors", "agent")[0]["critic.value.0.weight"]
        assert np.array_equal(critic, weights(trained_run)["critic.value.0.weight"])
    assert run["results"][2]["trained_against"] == (source != "a user's")  # as its parent had


def test_an_init_that_does_not_fit_is_refused():
    with pytest.raises(InputError, match=r"network\.width is 8, but init has 64"):
        train(init="pretrained")
    with pytest.raises(InputError, match="init plays linger_longer with 4 players"):
        train("linger5", init=DATA / "agent-v1.safetensors")
    with pytest.raises(InputError, match="init must be pretrained, generalist, watcher, a run"):
        train(init="basic")


def test_a_finished_run_is_made_longer_and_keeps_its_earlier_results(trained_run, cli, tmp_path):
    shutil.copy(trained_run / "agent.safetensors", "parent")
    folder = train(out="run", init="parent").folder
    Path("parent").unlink()
    before = {name: (folder / name).read_bytes() for name in ("results.json", "agent.safetensors")}
    for setting, message in [("steps=1000", "cannot fall below 2,048"), ("seed=1", "only steps")]:
        assert message in cli("train", "--resume", folder, "--set", setting, status=2).err
    longer = json.loads(cli("train", "--resume", folder, "--set", "steps=4096", "--json").out)
    earlier = json.loads(before["results.json"])["training"]["curve"]
    assert longer["training"]["steps"] == 4096 and longer["training"]["curve"][:3] == earlier
    assert {name: (folder / "earlier/2048" / name).read_bytes() for name in before} == before
    assert evaluate(folder / "earlier/2048", "linger_longer", deals=2).deals == 2
    assert (folder / "agent.safetensors").read_bytes() != before["agent.safetensors"]


def test_a_released_unfinished_run_is_made_longer():
    shutil.copytree(DATA / "selfplay-v1", "run")
    assert lingerstone.train(resume="run", settings={"steps": 512})["training"]["steps"] == 512


def test_a_config_keeps_the_users_own_spelling_and_replaces_a_pool_whole():
    Path("a.yaml").write_text(
        "extends: linger4\nOpponents: {Basic: 0.7, runs/Gen-0: 3e-1}\n"
        "network: {Class: 'my_Net:Net', arguments: {Hidden: 1e2, rate: 1.0,"
        " On: true, tag: '007', norm: 'none'}}\n"
        "evaluation: {against: [basic+counter+random, m:A:x=1,y=2, [basic, basic, greedy]]}"
    )
    config = load_config("a.yaml")
    assert config.opponents == {"basic": 0.7, "runs/Gen-0": 0.3}
    assert (
        repr(config.network.arguments)
        == "{'Hidden': 100, 'rate': 1.0, 'On': True, 'tag': '007', 'norm': 'none'}"
    )
    assert config.evaluation.against == (
        "basic+counter+random",
        "m:A:x=1,y=2",
        "basic+basic+greedy",
    )
    Path("b.yaml").write_text(config.to_yaml())
    assert load_config("b.yaml") == config
    changed = load_config("a.yaml", {"opponents": {"greedy": 1}, "network.class": "other:Net"})
    assert (changed.opponents, changed.network.arguments) == ({"greedy": 1}, {})


@pytest.mark.parametrize("more", [{}, {"algorithm": "selfplay", "selfplay.opponent_share": 1}])
def test_training_seats_tables_and_weighted_pools(more):
    pool = {"greedy+counter+random": 3, "basic": 1, "search": 0}
    config = load_config("linger4", TINY_RUN | more | {"opponents": pool, "ppo.games": 2000})
    names = make_learner(config).arena.opponent_names(False)
    assert np.mean([name.startswith("greedy") for name in names]) == pytest.approx(0.75, abs=0.04)
    assert not any("search" in name for name in names)


def test_train_logs_to_a_callback_takes_objects_and_leaves_the_process_as_it_was():
    class Lowest:
        def act_batch(self, views):
            return views.action_mask.argmax(axis=1)

    logged = []
    objects = {"network.class": networks.Noisy, "opponents": {Lowest(): 1, "basic": 1}}
    settings = WITHOUT_WIDTH | objects
    torch_stream = torch.get_rng_state()
    numpy_stream = np.random.get_state()[1]  # noqa: NPY002
    with torch.no_grad(), torch.autocast("cpu"):
        run = lingerstone.train(
            {"extends": "linger4"}, settings=settings, callback=lambda *a: logged.append(a)
        )
    np.testing.assert_equal(numpy_stream, np.random.get_state()[1])  # noqa: NPY002
    assert torch.equal(torch_stream, torch.get_rng_state())
    trained_at = [steps for figures, steps in logged if "train/entropy" in figures]
    assert trained_at == [512, 1024, 1536, 2048]
    assert "win_rate/<Lowest>" in logged[-1][0] and "Win rate" in repr(run)
    assert evaluate(run, "linger_longer", Lowest(), 2).trained_against


NOTEBOOK = """
import lingerstone, torch

class Net(torch.nn.Module):
    def __init__(self, rules):
        super().__init__()
        self.layer = torch.nn.Linear(583, 53)

    def forward(self, observation, history):
        out = self.layer(observation.float())
        return out[:, :52], out[:, 52]

class Lowest:
    def act_batch(self, views):
        return views.action_mask.argmax(axis=1)

print("once")
settings = TINY_RUN | {"network.class": Net}
swept = lingerstone.sweep("linger4-selfplay", "sweep", settings, seeds=1, grid={"ppo.clip": [0.1]})
print(swept["failed"], len(swept["points"]))
agents = {"net": lingerstone.TorchAgent(Net(None)), "low": Lowest(), "named": "__main__:Lowest"}
print(*lingerstone.tournament(agents, "linger_longer", 4, workers=1)["ratings"])
print(lingerstone.exploit(Lowest(), "linger_longer", 1, 4, players=2)["results"][0]["against"])
"""


@pytest.mark.program
def test_the_experiments_run_on_what_a_notebook_or_an_unguarded_script_defines():
    Path("script.py").write_text(f"TINY_RUN = {TINY_RUN}{NOTEBOOK}")
    assert python("script.py").splitlines() == ["once", "{} 1", "net low named", "Lowest"]


@pytest.mark.program
def test_the_gru_example_trains_by_its_own_command(cli):
    from examples import gru

    arguments = gru.__doc__.partition("python train.py")[2].split()[:-2]  # less its steps
    assert "counter *" in cli("train", *arguments, *set_flags(TINY_RUN)).out


@pytest.mark.program
def test_the_centralised_critic_and_league_examples_run(capsys):
    from examples import centralised_critic, league

    centralised_critic.main(["--steps", "1", "--deals", "5"])
    assert "Actor against basic: wins" in capsys.readouterr().out
    league.main(["--generations", "2", "--steps", "1", "--deals", "8"])
    assert "Ratings" in capsys.readouterr().out
    config = load_config("runs/league/gen1/config.yaml")
    assert config.init == "runs/league/gen0" and list(config.opponents) == ["basic", config.init]
