"""A game that no agent has been taught must not stop the agents from importing or refusing."""

import ast
import dataclasses
from pathlib import Path

import pytest

import lingerstone
from lingerstone.agents.adaptive import agent as adaptive
from lingerstone.agents.population.styles import names_in, records_of
from lingerstone.envs.games.facts import SharedOptions
from lingerstone.envs.games.rules import FACTS, make_rules

AGENTS = Path(adaptive.__file__).parents[1]


def test_every_part_that_an_agent_has_for_each_game_has_a_default():
    calls = {
        f"{path.name}:{node.lineno}": [keyword.arg for keyword in node.keywords]
        for path in AGENTS.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8")))
        if isinstance(node, ast.Call) and getattr(node.func, "id", None) == "for_each_game"
    }
    assert calls
    assert [place for place, keywords in calls.items() if "default" not in keywords] == []


@pytest.mark.parametrize("name", ["search", "ismcts", "adaptive"])
def test_a_search_has_a_budget_for_any_game(name):
    whist = dataclasses.replace(make_rules("linger_longer"), game="whist")
    assert lingerstone.make_agent(name)._usual_samples(whist) == 1000


def test_only_the_styles_with_weights_for_each_game_refuse_a_new_one():
    assert len(records_of(names_in("training"), "whist")) == 40
    with pytest.raises(lingerstone.InputError, match="the style gnat does not play whist"):
        records_of(names_in("test"), "whist")


def test_a_game_must_opt_in_to_positions_and_have_the_options_that_training_needs(monkeypatch):
    facts = FACTS["rolling_stone"]
    with pytest.raises(TypeError, match="must include players"):
        dataclasses.replace(facts, options=SharedOptions)
    unready = dataclasses.replace(facts, can_start_in_mid_deal=False)
    monkeypatch.setitem(FACTS, "rolling_stone", unready)
    with pytest.raises(lingerstone.InputError, match="only from a new deal"):
        lingerstone.make_position("rolling_stone", ["AS KS", "QS", "JS", "TS"], to_move=0)
