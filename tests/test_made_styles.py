"""`make_style`: what each kind plays, where it may go, and what it refuses."""

import json
import math
import pickle

import numpy as np
import pytest
from helpers import GAMES, ROOT, TINY_RUN

import lingerstone
from benchmarks.population import positions
from lingerstone import InputError, make_style
from lingerstone.agents.population.layout import Cue, Feature, Mood, Pattern, Prospect
from lingerstone.agents.population.styles import NETWORKS_FILE
from lingerstone.agents.scripted.habits import RankRule
from lingerstone.agents.scripted.suit_keys import Key
from lingerstone.agents.specs import make_bot
from lingerstone.envs.core.kernels import ask_policy
from lingerstone.envs.games.rules import make_rules
from lingerstone.evaluation.meetings import has_met, is_on_record

RULES = make_rules("rolling_stone")
HIGH = {"lead": {"rank": 1}, "follow": {"rank": 1}}
LOW = {"lead": {"rank": -1}, "follow": {"rank": -1}}


def cards_played(agent, game, deal=0):
    states = positions(game, 4, 100)
    states["deal"] = deal
    states["player_stream"][:, 0] = np.arange(len(states))
    policy = make_bot(agent).compiled_policy(make_rules(game))
    return ask_policy(states, np.arange(len(states)), *policy)


def twice(quirk):
    return {"kind": "quirky", "lead": quirk, "follow": quirk}


def named_styles_made_again(game):
    gnat = np.reshape(json.loads(NETWORKS_FILE.read_text())[game]["gnat"], (6, 15))
    courts = [rank + suit for rank in "JQK" for suit in "CDHS"]
    actuary = {"stuck_with": 1, "takes": 0.5, "power": -0.4, "empties": -0.3}
    return {
        "dreamer": {
            "lead": {"strength": 1, "length": 1, "trump": -1},
            "follow": {"strength": 1, "wins": 0.5},
            "temperature": 0.25,
            "noise": 0.04,
        },
        "runner": {"kind": "habit", "suit": "length top", "lead": "high", "follow": "cheap win"},
        "underdog": {
            "kind": "habit",
            "suit": ["-length", "bottom"],
            "lead": "low",
            "follow": "high",
            "void_trumps": "saves",
            "mood": "longest_hand",
            "in_mood": {"suit": ["length", "bottom"], "lead": "high", "follow": "low"},
            "noise": 0.05,
        },
        "actuary": {"kind": "careful", "lead": actuary, "follow": actuary, "noise": 0.05},
        "courtier": {**twice({"pattern": "favourites", "favourites": courts}), "noise": 0.15},
        "clockwork": {**twice({"pattern": "counting", "cue": "hand_size"}), "noise": 0.05},
        "gnat": {
            "kind": "network",
            "hidden": gnat[:, :12],
            "biases": gnat[:, 12:14],
            "output": gnat[:, 14],
            "noise": 0.05,
        },
    }


@pytest.mark.parametrize("game", GAMES)
def test_each_kind_can_play_as_a_named_style_does(game):
    for name, parameters in named_styles_made_again(game).items():
        same = cards_played(make_style("mine", **parameters), game) == cards_played(name, game)
        assert same.mean() >= (0.99 if name == "actuary" else 1), name  # its sum rounds otherwise


def test_an_echo_plays_the_rank_nearest_to_its_cue():
    quirk = {"pattern": "echo", "cue": "trick_size", "stride": 3, "offset": 2}
    style = make_style("mine", **twice(quirk))
    game = lingerstone.Game(RULES, 3)
    while not game.is_over and game.plays < 40:
        view = game.view()
        wanted = 5 + (3 * len(view.trick) + 2) % 8  # the pack has eight ranks, from the seven
        card = style.act(view)
        assert abs(card % 13 - wanted) == min(abs(other % 13 - wanted) for other in view.legal)
        game.play(card)


def test_a_style_changes_at_the_deals_given():
    high = make_style("high", **HIGH)
    low = make_style("low", **LOW)
    second = make_style("second", **LOW, then=high, from_deal=5)
    style = make_style("first", **HIGH, then=second, from_deal=3)
    assert (cards_played(high, "rolling_stone") != cards_played(low, "rolling_stone")).any()
    for deal, like in enumerate([high, high, low, low, high, high]):
        played = cards_played(style, "rolling_stone", deal)
        assert (played == cards_played(like, "rolling_stone")).all()
    with pytest.raises(InputError, match="from_deal must be less than 5"):
        make_style("late", then=second, from_deal=5)


def test_a_large_pool_is_drawn_by_its_weights_and_stays_in_the_kernel():
    pool = {make_style(f"mine {n}", noise=n / 200): 199 if n == 120 else 1 for n in range(200)}
    batch = lingerstone.make_batch("linger_longer", 4000, 0, opponents=pool)
    batch.reset()
    names = batch.opponent_names()
    assert len(set(names)) == 200
    assert names.count("mine 120") / 4000 == pytest.approx(0.5, abs=0.03)
    assert not batch._stepper.roster.in_python


@pytest.mark.program
def test_a_style_goes_to_workers():
    high = make_style("high", **HIGH, noise=0.1)
    copy = pickle.loads(pickle.dumps(high))
    assert copy.identity(RULES) == high.identity(RULES)
    agents = [high, make_style("low", **LOW), "basic"]
    here, there = (
        lingerstone.tournament(agents, "linger_longer", deals=20, workers=workers)
        for workers in (1, 2)
    )
    assert here["results"] == there["results"]


class Trained:
    def __init__(self, *opponents):
        self.trained_against = opponents

    def act(self, view):
        return view.legal[0]


def test_a_style_is_known_by_its_parameters():
    style = make_style("mine", lead={"rank": 1, "length": 0.5})
    renamed = make_style("yours", "Weighted", lead={"Length": "0.5", "rank": 1.0, "trump": 0})
    namesake = make_style("mine", lead={"rank": 1, "length": 0.6})
    assert style.identity(RULES) == renamed.identity(RULES) != namesake.identity(RULES)
    bot = make_bot(Trained(style))
    assert has_met(bot, renamed, RULES)
    assert not has_met(bot, namesake, RULES)
    assert is_on_record(bot, RULES)


def test_a_style_that_could_be_a_test_style_clears_nobody():
    mimic = make_style("mine", **twice({"pattern": "mimic"}))
    assert not is_on_record(make_bot(Trained(mimic)), RULES)
    assert not is_on_record(make_bot(Trained(make_style("two", then=mimic, from_deal=2))), RULES)


def test_a_run_remembers_the_styles_and_strangers_that_it_trained_against(tmp_path):
    style = make_style("mine", **HIGH)
    changes = {**TINY_RUN, "game": "linger_longer", "opponents": [style, "strangers"]}
    lingerstone.train(
        {"algorithm": "selfplay", "selfplay.opponent_share": 0.5, **changes}, out=tmp_path / "run"
    )
    bot = make_bot(tmp_path / "run")
    rules = make_rules("linger_longer")
    assert is_on_record(bot, rules)
    assert has_met(bot, style, rules) and has_met(bot, make_bot("strangers"), rules)
    assert not has_met(bot, make_style("mine", **LOW), rules)
    assert not has_met(bot, make_bot("strangers:split=test"), rules)


NETWORK = {"kind": "network", "hidden": np.ones((2, 12)), "output": [1, 1]}


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"name": "Ducker"}, "belongs to a built-in agent"),
        ({"name": "counter"}, "belongs to a built-in agent"),
        ({"name": "stranger:sloppy=2"}, "belongs to a built-in agent"),
        ({"name": " "}, "printable text"),
        ({"name": 3}, "printable text"),
        ({"name": "a+b"}, "joining"),
        ({"name": "x" * 101}, "over the limit"),
        ({"kind": "clever"}, "unknown kind of style 'clever'"),
        ({"nois": 0.1}, "did you mean 'noise'"),
        ({"noise": 1.5}, "noise: must be a number from 0 to 1"),
        ({"noise": math.nan}, "noise: must be a number"),
        ({"noise": True}, "noise: must be a number"),
        ({"temperature": -1}, "temperature: must be a number"),
        ({"lead": {"lenght": 1}}, "lead: unknown feature 'lenght'"),
        ({"lead": {"rank": 1, "Rank": 2}}, "repeated"),
        ({"follow": {"rank": math.nan}}, "follow: rank must be a number"),
        ({"follow": {"rank": 1e39}}, "follow: rank must be a number"),
        ({"lead": "high"}, "lead: must be a dict"),
        ({"kind": "habit", "temperature": 1}, "unknown key 'temperature'"),
        ({"kind": "habit", "lead": "highest"}, "lead: unknown value 'highest'"),
        ({"kind": "habit", "suit": "length -length"}, "length is repeated"),
        ({"kind": "habit", "suit": "length top gone order"}, "up to 3 preferences"),
        ({"kind": "habit", "suit": [1]}, "unknown preference 1"),
        ({"kind": "habit", "mood": "longest_hand"}, "go together"),
        ({"kind": "careful", "lead": {"rank": 1}}, "unknown feature 'rank'"),
        ({"kind": "quirky"}, "lead: is missing"),
        (twice({"pattern": "mimic", "offset": 1}), "mimic has no use for offset"),
        (twice({"pattern": "favourites", "favourites": ["ZZ"]}), "'ZZ' is not a card"),
        ({**NETWORK, "hidden": np.ones((7, 12))}, "hidden: must have the shape"),
        ({**NETWORK, "hidden": [[1] * 12, [1]]}, "hidden: must have the shape"),
        ({**NETWORK, "output": [1, math.inf]}, "output: each weight must be a number"),
        ({**NETWORK, "output": [1]}, "hidden has 2 units, but output has 1"),
        ({"then": "ducker", "from_deal": 2}, "another style from make_style"),
        ({"from_deal": 2}, "another style from make_style"),
        ({"then": make_style("next")}, "from_deal must be a whole number"),
        ({"seed": -1}, "seed must be"),
    ],
)
def test_bad_parameters_are_refused_by_name(parameters, message):
    with pytest.raises(InputError, match=message):
        make_style(**{"name": "mine", **parameters})


def test_the_manual_names_every_choice():
    page = (ROOT / "docs" / "api.md").read_text()
    choices = [Feature, Prospect, Key, RankRule, Mood, Pattern, Cue]
    assert [one for one in choices if f":pyobject: {one.__name__}\n" not in page] == []
