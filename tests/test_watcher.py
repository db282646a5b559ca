"""`watcher`: where it plays, what it plays, and training it again."""

import json

import numpy as np
import pinned_watcher
import pytest
from helpers import DATA, play_randomly, python, start
from pinned_watcher import SERIES
from quick_suites import without_plots_or_long_timing  # noqa: F401

import lingerstone
from lingerstone import InputError, make_agent
from lingerstone.agents.neural.files import read_agent_file
from lingerstone.agents.watcher.agent import FILE
from lingerstone.agents.watcher.network import Network
from lingerstone.training.config import load_config

GAME = "rolling_stone"
TINY_RUN = {
    "steps": 64,
    "rules.max_plays": 20,
    "ppo": {"games": 4, "rollout": 16, "minibatch": 32},
    "validation.times": 0,
    "evaluation": {"against": "basic", "deals": 2},
}


def chances_of(agent):
    return [list(agent.scores(view).values()) for view in pinned_watcher.positions()]


def assert_same_chances(first, second, tolerance):
    np.testing.assert_allclose(np.concatenate(first), np.concatenate(second), atol=tolerance)


def test_it_plays_the_cards_that_it_played():
    then = json.loads((DATA / "watcher" / "answers.json").read_text())
    now = pinned_watcher.answers()
    np.testing.assert_allclose(now["forecasts"], then["forecasts"], atol=1e-3)
    assert_same_chances(now["chances"], then["chances"], 2e-3)
    changed = np.not_equal(now["cards"], then["cards"]).sum()
    assert len(then["cards"]) == 60 and changed <= 1  # another processor may round a near tie


def test_before_it_learns_it_is_generalist():
    untrained = Network(lingerstone.make_env(GAME, **SERIES).rules)
    ours, theirs = lingerstone.TorchAgent(untrained), make_agent("generalist")
    assert_same_chances(chances_of(ours), chances_of(theirs), 1e-4)


def test_earlier_deals_change_its_cards_and_the_first_deal_is_the_same_without_them():
    remembering, forgetting = (
        lingerstone.evaluate(
            "watcher", GAME, "strangers", 40, duplicate=False, forget=forget, rules=SERIES
        ).win_rate_by_deal_number
        for forget in (False, True)
    )
    assert remembering[0].mean == pytest.approx(forgetting[0].mean, abs=0.03)  # up to rounding
    assert remembering[1:] != forgetting[1:]


@pytest.mark.parametrize(
    ("game", "rules"), [("linger_longer", {}), (GAME, {"players": 5}), (GAME, {"hand_size": 7})]
)
def test_it_is_refused_at_any_other_table(game, rules):
    reason = "watcher was trained only for .*4 players"
    with pytest.raises(InputError, match=reason):
        lingerstone.evaluate("watcher", game, deals=2, rules=rules)
    with pytest.raises(InputError, match=reason):
        lingerstone.evaluate("basic", game, "watcher", deals=2, rules=rules)
    env = lingerstone.make_env(game, **rules)
    env.reset(seed=0)
    with pytest.raises(InputError, match=reason):
        make_agent("watcher").act(env.view())


@pytest.mark.parametrize("role", ["policy", "rivals"])
def test_a_lookahead_can_be_built_on_it_in_a_later_deal(role):
    game = play_randomly(start(GAME, deals=2, max_plays=12, at_limit="void").game, plays=12)
    scores = make_agent(f"lookahead:{role}=watcher,samples=2").scores(game.view())
    assert game.view().deal == 1 and set(scores) == set(game.legal)


def test_as_an_opponent_it_plays_alike_whether_or_not_records_are_kept():
    """So a batch keeps the history for an opponent that needs it."""
    rules = {"deals": 3, "max_plays": 16, "at_limit": "void"}
    plays = []
    for keep_records in (False, True):
        batch = lingerstone.make_batch(
            GAME, 2, opponents="watcher:temperature=0", keep_records=keep_records, **rules
        )
        step = batch.reset(seed=0)
        for _ in range(10):
            step = batch.step(step.action_mask.argmax(axis=1))
            plays.append(step.observation.copy())
    np.testing.assert_array_equal(plays[:10], plays[10:])


def test_without_torch_it_is_refused_and_the_forecasts_are_not():
    program = """
import sys
sys.modules["torch"] = None
import lingerstone
env = lingerstone.make_env("rolling_stone")
env.reset(seed=0)
print(env.view().forecasts.shape)
try:
    lingerstone.evaluate("watcher", "rolling_stone", deals=2)
except lingerstone.InputError as error:
    print(error)
"""
    printed = python("-c", program)
    assert "(4, 85)" in printed and "the agent watcher needs torch" in printed


def test_its_file_is_small_and_was_made_by_the_shipped_config():
    assert FILE.stat().st_size < 5e6
    made_by = load_config(read_agent_file(FILE).config)
    shipped = load_config("watcher")
    for key in ("rules", "network", "opponents", "selfplay", "ppo", "steps", "seed"):
        assert getattr(made_by, key) == getattr(shipped, key), key


@pytest.mark.program
def test_the_suite_makes_it_forget_and_says_that_it_has_met_no_test_style():
    run = lingerstone.suite("watcher", GAME, protocol=2, deals=2, workers=1, max_plays=16)
    assert run["played_forgetfully"] and run["trained_on_test_styles"] == []


def test_its_config_trains_and_a_run_can_start_from_it():
    fresh = make_agent(lingerstone.train("watcher", settings=TINY_RUN))
    assert {"strangers", "population", "basic"} <= set(fresh.trained_against)
    still = {**TINY_RUN, "ppo": {**TINY_RUN["ppo"], "learning_rate": 0}}
    tuned = lingerstone.train("rolling4-series", settings={"init": "watcher", **still})
    assert_same_chances(chances_of(make_agent(tuned)), chances_of(make_agent("watcher")), 1e-4)
