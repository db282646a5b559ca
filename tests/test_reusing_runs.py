"""A run, a sweep or an agent file is used again only by code that answers as its own did."""

import json
import random
import shutil
from functools import partial
from pathlib import Path

import pytest
import torch
from helpers import ROOT, TINY_RUN

import lingerstone
from lingerstone import InputError
from lingerstone.evaluation.methods import methods_from

pytestmark = [
    pytest.mark.usefixtures("reports_without_curves"),
    pytest.mark.filterwarnings("ignore:network.width has no effect"),
]

CONFIG = "linger4-selfplay"
TINY = TINY_RUN | {"steps": 1, "validation.times": 0, "evaluation.against": ["basic"]}
CHANGED = "does not answer as it did then"


def network(hidden=torch.tanh, gain=1.0, keep=0.5, late=0.0, rounding=0.0):
    """Each call defines `Net` again, as running a notebook's cell does."""

    class Net(torch.nn.Module):
        def __init__(self, rules):
            super().__init__()
            self.body = torch.nn.LazyLinear(8)
            self.head = torch.nn.Linear(8, 53)
            torch.nn.init.normal_(self.head.weight, std=gain)

        def initial_memory(self, n):
            return torch.zeros(n, 9)

        def forward(self, observation, memory):
            turns = memory[:, 8:] + 1
            state = hidden(self.body(observation.float())) + keep * memory[:, :8]
            outputs = self.head(state) * (1 + late * (turns > 20) + rounding)
            return outputs[:, :52], outputs[:, 52], torch.cat([state, turns], 1)

    return Net


def size(outputs, batch, network, weight=1.0):
    return {"size": weight * outputs["values"].square().mean()}


def closure(weight):
    return lambda *arguments: size(*arguments, weight=weight)


def train(settings, **options):
    return lingerstone.train(CONFIG, "run", TINY | settings, quiet=True, **options)


def resume(settings, **options):
    return lingerstone.train(resume="run", settings=settings, quiet=True, **options)


def sweep(out="sweep", settings=None, **grid):
    return lingerstone.sweep(CONFIG, out, TINY | (settings or {}), seeds=1, grid=grid, workers=1)


@pytest.fixture
def define(monkeypatch):
    """Makes a class the one that the name `test_reusing_runs:Net` stands for."""
    return lambda net: monkeypatch.setitem(globals(), "Net", net)


def test_a_network_that_is_defined_again_must_play_and_learn_as_it_did(define):
    define(network())
    train({"network.class": f"{__name__}:Net", "rules.deals": 8})
    config = Path("run/config.yaml").read_text()

    for plays_otherwise in (network(torch.sin), network(keep=0.6), network(late=0.1)):
        define(plays_otherwise)
        with pytest.raises(InputError, match=f"run holds trained weights, .*{CHANGED}"):
            lingerstone.make_agent("run")
        with pytest.raises(InputError, match=f"the network .*Net {CHANGED}"):
            resume({"steps": 10_000})
    assert lingerstone.make_agent("run:assume_unchanged=true")
    assert Path("run/config.yaml").read_text() == config

    half_the_gradient = lambda sums: (sums + sums.detach()).div(2).tanh()  # noqa: E731
    for trains_otherwise in (network(gain=2), network(half_the_gradient)):
        define(trains_otherwise)
        assert lingerstone.make_agent("run")
        with pytest.raises(InputError, match=CHANGED):
            resume({})
    assert resume({}, assume_unchanged=True)

    define(network(lambda sums: 2 * (2 * sums).sigmoid() - 1, rounding=1e-6))
    assert lingerstone.make_agent("run") and resume({"threads": 2})


def test_a_stored_files_answers_still_tell_its_class_from_another(define):
    spec = f"{ROOT}/tests/data/probed-agent-v2.safetensors:class={__name__}:Net"
    define(network())
    assert lingerstone.make_agent(spec)
    define(network(keep=0.51))
    with pytest.raises(InputError, match=CHANGED):
        lingerstone.make_agent(spec)


def test_a_layer_that_starts_at_zero_hides_no_change(define):
    define(network(gain=0))
    sweep(settings={"network.class": f"{__name__}:Net"})
    define(network(torch.sin, gain=0))
    with pytest.raises(InputError, match=CHANGED):
        sweep(settings={"network.class": f"{__name__}:Net"})


def test_a_run_resumes_only_with_a_loss_that_has_the_same_terms_and_gradient():
    train({"loss": closure(0.1)})
    frozen = lambda *arguments: {"size": closure(0.1)(*arguments)["size"].detach()}  # noqa: E731
    with pytest.raises(InputError, match=f"the loss <lambda> {CHANGED}"):
        resume({"loss": closure(0.101)})
    with pytest.warns(UserWarning), pytest.raises(InputError, match=CHANGED):
        resume({"loss": frozen})
    assert resume({"loss": lambda *arguments: size(*arguments, weight=1 / 10)})


class Dice:
    def __init__(self, share=1.0):
        self.chooser = random.Random()
        self.share = share

    def act_batch(self, views):
        return [
            self.chooser.choice(view.legal) if self.chooser.random() < self.share else view.legal[0]
            for view in views
        ]


def test_an_opponent_is_the_same_whatever_its_generator_has_drawn():
    dice = Dice()
    train({"opponents": [dice], "selfplay.opponent_share": 1})
    assert resume({"opponents": [dice]}) and resume({"opponents": [Dice()]})
    with pytest.raises(InputError, match=f"the opponent <Dice> {CHANGED}"):
        resume({"opponents": [Dice(0.9)]})


def figures(run):
    weights = {}
    for folder in run.folder.glob("*seed=0"):
        file = lingerstone.agents.specs.recipe_for(folder).file
        weights[file.provenance["config"]["loss"]] = file.identity
    return [weights[point["config"]["loss"]] for point in run["points"]]


@pytest.mark.program
@pytest.mark.parametrize("loss", [lambda weight: partial(size, weight=weight), closure])
def test_a_sweep_with_more_values_in_another_order_has_the_right_runs(loss, capsys):
    sweep(loss=[loss(0.1), loss(10)])
    again = sweep(loss=[loss(0.01), loss(10), loss(0.1)])
    assert "1 of 3 runs to do" in capsys.readouterr().err
    fresh = sweep("fresh", loss=[loss(0.01), loss(10), loss(0.1)])
    assert figures(again) == figures(fresh) and len(set(figures(fresh))) == 3
    if loss is not closure:
        assert again["points"][0]["label"] == "loss=<size-3>(weight=0.01)"
    with pytest.raises(InputError, match=CHANGED):
        sweep(loss=[loss(0.01), loss(10), loss(0.2)])


def test_a_sweep_does_not_report_another_styles_or_another_inits_figures(trained_run):
    def settings(rank):
        style = lingerstone.make_style("mine", lead={"rank": rank})
        return {"opponents": [style], "selfplay.opponent_share": 1, "init": "start"}

    shutil.copytree(trained_run, "start")
    first = sweep(settings=settings(1))
    assert sweep(settings=settings(1))["points"] == first["points"]
    with pytest.raises(InputError, match=f"the opponent <mine> {CHANGED}"):
        sweep(settings=settings(-1))
    shutil.copy(next(Path("sweep").glob("*/agent.safetensors")), "start")
    with pytest.raises(InputError, match=f"init start {CHANGED}"):
        sweep(settings=settings(1))


def test_a_sweep_of_an_earlier_release_goes_on_but_does_not_guess_the_order_of_objects():
    sweep(loss=[closure(1)])
    [run] = Path("sweep").glob("*seed=0")
    results = json.loads((run / "results.json").read_text())
    del results["config"]["precision"]
    (run / "results.json").write_text(json.dumps(results))
    (run / "probes.json").unlink()

    with pytest.raises(InputError, match="only by their order"):
        sweep(loss=[closure(2), closure(1)])
    lingerstone.sweep(CONFIG, "sweep", TINY, seeds=2, grid={"loss": [closure(1)]}, workers=1)
    assert [len(method.runs) for method in methods_from("sweep")] == [2]


def test_a_name_in_another_letter_case_is_the_same_sweep(capsys):
    for typed in ("pretrained", "Pretrained"):
        settings = {"opponents": [typed], "selfplay.opponent_share": 0.5}
        lingerstone.sweep(CONFIG, "sweep", TINY | settings, seeds=1, workers=1)
    assert "0 of 1 runs to do" in "".join(capsys.readouterr())


def test_exploit_does_not_keep_the_response_to_another_target():
    def exploit(target):
        return lingerstone.exploit(target, "linger_longer", 1, 2, method="ppo", out="run")

    exploit(lingerstone.make_style("mine", lead={"rank": 1}))
    with pytest.raises(InputError, match=CHANGED):
        exploit(lingerstone.make_style("mine", lead={"rank": -1}))


AGENT = """
import json
import random
class Mine:
    def act(self, view):
        return {choose}(view.legal)
"""


@pytest.mark.program
def test_a_worker_process_does_not_play_other_code_than_the_caller_has(write_module):
    def play():
        return lingerstone.tournament(["stale:Mine", "basic"], "linger_longer", 2, workers=2)

    write_module("stale", AGENT.format(choose="random.SystemRandom().choice"))
    assert play()
    write_module("stale", AGENT.format(choose="min"))
    lingerstone.make_agent("stale:Mine")
    Path("stale.py").write_text(AGENT.format(choose="max") + "# not reloaded")
    with pytest.raises(InputError, match="in a worker process, the agent stale:Mine does not"):
        play()


@pytest.mark.program
def test_a_runs_other_workers_do_not_train_other_code_than_the_first(write_module):
    source = "def loss(outputs, batch, network): return {{'size': {} * outputs['values'].mean()}}"
    write_module("stale", source.format(1))
    train({"loss": "stale:loss"})
    shutil.rmtree("run")
    Path("stale.py").write_text(source.format(2.5))
    with pytest.raises(InputError, match="in a worker process, the loss stale:loss does not"):
        train({"loss": "stale:loss", "workers": 2})
