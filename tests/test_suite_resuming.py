"""A stopped suite goes on from its finished parts, and only ever with the same agent."""

import csv
import random
import shutil
import threading
from pathlib import Path

import pytest
from helpers import ROOT
from quick_suites import without_plots_or_long_timing  # noqa: F401

import lingerstone
from lingerstone import InputError
from lingerstone.evaluation import fixtures
from lingerstone.helpers.locks import locked
from lingerstone.helpers.probes import Probe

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
    assert figures(lingerstone.verify("out")) == figures(unbroken)
    with pytest.raises(InputError, match="not empty, and nothing is overwritten"):
        suite(Dice(), **options)


@pytest.mark.program
def test_protocol_2_gives_one_result_on_any_workers():
    options = {"opponents": [Dice(), "gnat"], "quiet": True}
    one, two = (suite(Dice(), workers=n, out=f"on-{n}", **options) for n in (1, 2))
    assert figures(one) == figures(two) and one["cards_sha256"]


def test_a_folder_under_runs_is_kept_only_if_a_part_was_finished(parts):
    parts.stop("basic", after=0, out=None)
    assert not list(Path("runs").iterdir())
    parts.stop("basic", out=None)
    assert suite("basic", out="runs/suite-1")["win_rate"]


@pytest.mark.parametrize(
    ("change", "what"),
    [
        ({"compare": "counter"}, "number of agents"),
        ({"protocol": 1}, "protocol"),
        ({"players": 5}, "rules"),
        ({"deals": 3}, "deals"),
        ({"seed": 1}, "seed"),
        ({"illegal": "random"}, "choice for illegal"),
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
import json, pathlib, random
import helper

class Mine:
    def __init__(self):
        self.weight = json.loads(pathlib.Path("w.json").read_text())
        self.chooser = random.Random(0)

    def act(self, view):
        import late
        if self.chooser.random() < 0.1:
            return self.chooser.choice(view.legal)
        return view.legal[-(self.weight + helper.choose() + late.TERM + {own})]
"""


@pytest.mark.parametrize("change", ["comment", "weights", "own", "helper", "late"])
def test_it_does_not_go_on_with_other_weights_or_code(change, parts, write_module, monkeypatch):
    monkeypatch.setattr("sys.dont_write_bytecode", True)

    def write(weights=0, own=0, helper=0, late=0):
        Path("w.json").write_text(str(weights))
        write_module("mine", AGENT.format(own=own))
        write_module("helper", f"def choose(): return {helper}")
        write_module("late", f"TERM = {late}")

    write()
    parts.stop("mine:Mine", after=1)
    if change == "comment":
        write(helper="1 - 1  # which comes to the same")
        assert figures(suite("mine:Mine")) == figures(suite("mine:Mine", out="unbroken"))
    else:
        write(**{change: 1})
        with pytest.raises(InputError, match="the agent mine:Mine does not answer as it did then"):
            suite("mine:Mine")


def test_weights_that_are_rewritten_while_it_plays_give_no_figures(write_module, monkeypatch):
    write_module("mine", AGENT.format(own=0))
    write_module("helper", "def choose(): return 0")
    write_module("late", "TERM = 0")
    Path("w.json").write_text("0")
    play_deals = fixtures.play_deals

    def rewriting(*arguments, **options):
        Path("w.json").write_text("1")
        return play_deals(*arguments, **options)

    monkeypatch.setattr(fixtures, "play_deals", rewriting)
    with pytest.raises(InputError, match="mine:Mine has changed while the suite was played"):
        suite("mine:Mine", protocol=1)


def test_an_agent_that_cannot_be_copied_goes_on_too(parts):
    agent = Scripted()
    agent.lock = threading.Lock()
    parts.stop(agent, after=1)
    assert suite(agent)["win_rate"]


def test_a_folder_in_use_or_with_results_is_left_alone(parts):
    parts.stop("basic", after=1)
    with locked(KEPT), pytest.raises(InputError, match="in use"):
        suite("basic")
    Path("out/suite.json").write_text("{}")
    with pytest.raises(InputError, match="nothing is overwritten"):
        suite("basic")
    assert Path("out/suite.json").read_text() == "{}" and len(list(KEPT.glob("*.safetensors"))) == 1


class Scripted:
    """Plays its lowest card, except where `when` says."""

    def __init__(self, when=lambda view: False):
        self.when = when

    def act(self, view):
        return view.legal[-1 if self.when(view) else 0]


@pytest.mark.parametrize(
    "when",
    [
        lambda view: view.deal == 7,
        lambda view: view.seat == 3 and len(view.hand) == 2,
        lambda view: len(view.history) > 150,
    ],
)
def test_a_change_that_shows_in_few_positions_is_seen(when, parts):
    parts.stop(Scripted(), after=1)
    with pytest.raises(InputError, match="the agent Scripted does not answer as it did then"):
        suite(Scripted(when))


def test_a_changed_opponent_or_weight_of_the_users_own_is_seen(parts):
    def pool(weight=1, rank=1):
        return {lingerstone.make_style("mine", lead={"rank": rank}): weight, "gnat": 1}

    parts.stop("basic", after=1, opponents=pool())
    with pytest.raises(InputError, match="the opponent mine does not answer"):
        suite("basic", opponents=pool(rank=1.001))
    with pytest.raises(InputError, match="same opponents of your own"):
        suite("basic", opponents=pool(weight=2))
    assert suite("basic", opponents=pool())["win_rate"]


@pytest.mark.parametrize("is_global", [False, True])
def test_an_agent_that_never_answers_alike_goes_on_only_on_the_users_word(is_global, parts):
    def agent():
        dice = Dice()
        if is_global:
            dice.act = lambda view: random.choice(view.legal)
        dice.chooser = random.Random()
        return dice

    parts.stop(agent(), after=1)
    with pytest.raises(InputError, match=r"the luck of the agent Dice .* --assume-unchanged"):
        suite(agent())
    assert suite(agent(), assume_unchanged=True)["win_rate"]


def test_a_part_in_the_place_of_another_is_played_again(parts):
    unbroken = suite("basic", out="unbroken")
    parts.stop("random", out="other")
    parts.stop("basic")
    first, second, third, *_ = sorted(KEPT.glob("*.safetensors"))
    shutil.copy(first, second)
    shutil.copy(Path("other", KEPT.name, third.name), third)
    assert figures(suite("basic")) == figures(unbroken)


def test_a_suite_that_kept_no_answers_goes_on_if_its_games_come_out_the_same(parts, capsys):
    unbroken = suite("basic", out="unbroken")
    shutil.copytree(ROOT / "tests/data/stopped-suite-v1", "out")
    with pytest.raises(InputError, match="do not come out as they did then"):
        suite("random")
    assert figures(suite("basic")) | {"cards_sha256": unbroken["cards_sha256"]} == figures(unbroken)
    assert "cannot be verified" in capsys.readouterr().err  # since the first parts kept no cards
    with pytest.raises(InputError, match="out is unverifiable"):
        lingerstone.verify("out")


def test_an_agent_that_the_user_vouches_for_is_not_tried_out(parts, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(Probe, "ask", lambda _: pytest.fail("it was tried out"))
        parts.stop(Scripted(), assume_unchanged=True)
    with pytest.raises(InputError, match="do not come out as they did then"):
        suite(Scripted(lambda view: True))
    assert lingerstone.verify(suite(Scripted()))["agent"] == "Scripted"
