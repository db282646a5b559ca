"""A stopped suite goes on from its finished parts, and only ever with the same agent."""

import csv
import random
import threading
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import python
from quick_suites import without_plots_or_long_timing  # noqa: F401

import lingerstone
from lingerstone import InputError
from lingerstone.evaluation import fixtures
from lingerstone.evaluation.digests import digest_of
from lingerstone.helpers.locks import locked

KEPT = Path("out", "unfinished-suite")


def suite(agent, **options):
    defaults = {"protocol": 2, "deals": 2, "workers": 1, "out": "out"}
    return lingerstone.suite(agent, "linger_longer", **defaults | options)


def figures(run):
    return {key: value for key, value in run.results.items() if key != "milliseconds_a_move"}


@pytest.fixture
def parts(monkeypatch):
    """Counts the parts that are played, and can stop a suite after some."""

    class Parts:
        played = 0
        stop_at = None

        def stop(self, agent, after=5, **options):
            self.stop_at = self.played + after
            with pytest.raises(KeyboardInterrupt):
                suite(agent, **options)
            self.stop_at = None
            self.played = 0

    counter = Parts()
    play_deals = fixtures.play_deals

    def counting(*arguments, **options):
        if counter.played == counter.stop_at:
            raise KeyboardInterrupt
        counter.played += 1
        return play_deals(*arguments, **options)

    monkeypatch.setattr(fixtures, "play_deals", counting)
    return counter


class Dice:
    def __init__(self):
        self.chooser = random.Random(0)

    def act(self, view):
        return self.chooser.choice(view.legal)


@pytest.mark.parametrize("protocol", [1, 2])
def test_a_stopped_suite_goes_on_to_the_same_figures(protocol, parts, capsys):
    options = {"protocol": protocol, "compare": "basic"}
    unbroken = suite(Dice(), out="unbroken", **options)
    in_all = parts.played
    parts.stop(Dice(), **options)
    assert "run the same suite with --out out" in capsys.readouterr().err
    with open(KEPT / "tables.csv", newline="") as file:
        so_far = {row["against"]: float(row["win_rate"]) for row in csv.DictReader(file)}
    in_the_end = {table["against"]: table["win_rate"]["mean"] for table in unbroken["results"]}
    assert len(so_far) == 5 and so_far == pytest.approx({name: in_the_end[name] for name in so_far})

    damaged = min(KEPT.glob("*.safetensors"))
    damaged.write_bytes(damaged.read_bytes()[:-1] + b"\x7f")
    assert figures(suite(Dice(), **options)) == figures(unbroken)
    assert parts.played == in_all - 4 and not KEPT.exists()
    with pytest.raises(InputError, match="not empty, and nothing is overwritten"):
        suite(Dice(), **options)


@pytest.mark.program
def test_protocol_2_gives_one_result_on_any_workers():
    options = {"opponents": [Dice(), "gnat"], "quiet": True}
    one, two = (suite(Dice(), workers=n, out=f"on-{n}", **options) for n in (1, 2))
    assert figures(one) == figures(two)


def test_a_folder_under_runs_is_kept_only_if_a_part_was_finished(parts):
    parts.stop("basic", after=0, out=None)
    assert not list(Path("runs").iterdir())
    parts.stop("basic", out=None)
    assert suite("basic", out="runs/suite-1")["win_rate"]


@pytest.mark.parametrize(
    ("change", "what"),
    [
        ({"agent": "counter"}, "agents"),
        ({"compare": "counter"}, "agents"),
        ({"protocol": 1}, "protocol"),
        ({"players": 5}, "rules"),
        ({"deals": 3}, "deals"),
        ({"seed": 1}, "seed"),
        ({"opponents": ["gnat"]}, "opponents"),
    ],
)
def test_it_does_not_go_on_with_other_settings(change, what, parts):
    parts.stop("basic", after=1)
    before = {path: path.read_bytes() for path in KEPT.iterdir()}
    with pytest.raises(InputError, match=f"unfinished suite, but it did not have the same {what}"):
        suite(**{"agent": "basic"} | change)
    assert {path: path.read_bytes() for path in KEPT.iterdir()} == before


AGENT = """
import numpy as np
import helper

class Mine:
    def __init__(self, path="weights.npy"):
        self.weights = np.load(path)
        self.chooser = np.random.default_rng()

    def act(self, view):
        import late
        return view.legal[helper.choose() * late.FACTOR * {own}]
"""


@pytest.mark.parametrize("change", ["nothing", "weights", "own", "helper", "late"])
def test_it_does_not_go_on_with_other_weights_or_code(change, parts, write_module, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", True)

    def write(weights=0, own=0, helper=0, late=0):
        np.save("weights.npy", [weights])
        write_module("mine", AGENT.format(own=own))
        write_module("helper", f"def choose(): return {helper}")
        write_module("late", f"FACTOR = {late}")

    write()
    parts.stop("mine:Mine", after=1)
    if change == "nothing":
        write()
        assert suite("mine:Mine")["win_rate"]
    else:
        write(**{change: 1})
        with pytest.raises(InputError, match="same agents, weights and code"):
            suite("mine:Mine")


def test_an_agent_that_cannot_be_looked_into_plays_but_does_not_go_on(parts):
    agent = Dice()
    agent.numbers = (number for number in range(3))
    parts.stop(agent, after=1)
    with pytest.raises(InputError, match="no telling"):
        suite(agent)


def test_a_folder_in_use_or_with_results_is_left_alone(parts):
    parts.stop("basic", after=1)
    with locked(KEPT), pytest.raises(InputError, match="in use"):
        suite("basic")
    Path("out/suite.json").write_text("{}")
    with pytest.raises(InputError, match="nothing is overwritten"):
        suite("basic")
    assert Path("out/suite.json").read_text() == "{}" and len(list(KEPT.glob("*.safetensors"))) == 1


NOTEBOOK = """
import dataclasses, functools, logging, torch, lingerstone
from lingerstone.evaluation.digests import digest_of

@dataclasses.dataclass
class Settings:
    names: frozenset = frozenset({"a", "b", "c", "d"})

@functools.cache
def scale(): return 2

class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = torch.nn.Linear(583, 52)
        self.settings = Settings()
        self.log = logging.getLogger("net")

    @torch.no_grad()
    def forward(self, observation):
        return self.layer(observation) * scale()

torch.manual_seed(0)
others = [lingerstone.make_agent(name) for name in ("adaptive", "generalist", "strangers")]
digest = digest_of([lingerstone.TorchAgent(Net()), *others])
"""


@pytest.mark.program
def test_a_digest_is_the_same_in_another_process():
    here = {"__name__": "__main__"}
    exec(NOTEBOOK, here)
    assert python("-c", f"{NOTEBOOK}print(digest)").strip() == here["digest"]


def test_a_digest_follows_weights_buffers_closures_and_files():
    def closure(value):
        return lambda: value

    def network(change=lambda module: None):
        torch.manual_seed(0)
        module = torch.nn.Sequential(torch.nn.Linear(2, 2), torch.nn.BatchNorm1d(2)).bfloat16()
        module.lock = threading.Lock()
        with torch.no_grad():
            change(module)
        return digest_of(module)

    assert network() == network()
    assert network(lambda module: module[0].bias.add_(1)) != network()
    assert network(lambda module: module[1].running_mean.add_(1)) != network()
    assert digest_of(closure(1)) == digest_of(closure(1)) != digest_of(closure(2))
    Path("later.pt").write_text("one")
    before = digest_of({"path": Path("later.pt")})
    Path("later.pt").write_text("two")
    assert digest_of({"path": Path("later.pt")}) != before
