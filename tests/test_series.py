"""What `evaluate` offers for studying adaptation: series of deals, pools, and its controls."""

import csv
import json
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from helpers import GAMES, start
from remembering import InArrays, OneByOne, Together, plays_in

import lingerstone
from lingerstone import AgentError, InputError, evaluate
from lingerstone.agents.search.response import RolloutResponse
from lingerstone.agents.specs import make_bot

SERIES = {"deals": 4, "scoring": "win", "at_limit": "void", "max_plays": 60}


def winners_by_deal(record):
    found = []
    for event in record.replay().view(0).history:
        if event.kind == "deal":
            found.append([])
        elif event.kind == "win":
            found[-1].append(event.seat)
    return found


@pytest.mark.parametrize("duplicate", [True, False])
@pytest.mark.parametrize(
    "rules", [SERIES, {"scoring": "win", "target": 2, "max_plays": 12, "at_limit": "fewest_cards"}]
)
def test_the_win_rate_by_deal_number_is_what_the_records_show(rules, duplicate):
    records = []
    result = evaluate(
        "counter", "rolling_stone", "basic", 40, duplicate=duplicate, rules=rules,
        on_record=records.append,
    )  # fmt: skip
    repeats = 4 if duplicate else 1
    assert len(records) == 40 * repeats and len({one.deals[0].deck for one in records}) == 40
    assert [one.seats.index("counter") for one in records] == [0, 1, 2, 3] * (10 * repeats)
    for number, rate in enumerate(result.win_rate_by_deal_number):
        by_match = {}
        for index, record in enumerate(records):
            for winners in winners_by_deal(record)[number : number + 1]:
                won = (index % 4 in winners) / max(1, len(winners))
                by_match.setdefault(index // repeats, []).append(won)
        assert rate.mean == pytest.approx(np.mean([np.mean(one) for one in by_match.values()]))
        assert rate.low < rate.mean < rate.high or rate.mean in (0, 1)
    assert len(result.win_rate_by_deal_number) >= 4
    if rules is SERIES:
        assert result.at_limit > 0.05 and result.cut_short == 0


class Improves:
    """Plays as `random` until it has seen a whole deal, and then as `counter`."""

    def __init__(self):
        self.players = [lingerstone.make_agent(name) for name in ("random", "counter")]

    def initial_memory(self, n):
        return np.full(n, -1)

    def act_batch(self, views, memory):
        deals = np.array([view.deal for view in views])
        memory = np.where(memory < 0, deals, memory)  # the deal in which it woke up
        at_first, later = (player.act_batch(views) for player in self.players)
        return np.where(deals > memory, later, at_first), memory


def test_forgetting_flattens_the_curve_of_an_agent_that_learns():
    rules = SERIES | {"deals": 2, "max_plays": 200}
    learns, forgets = (
        evaluate(Improves(), "rolling_stone", "random", 100, forget=forget, rules=rules)
        for forget in (False, True)
    )
    first, second = learns.win_rate_by_deal_number
    assert second.low > first.high
    assert all(rate.high < second.low for rate in forgets.win_rate_by_deal_number)
    assert "made to forget" in str(forgets) and "forget" not in str(learns)


def test_only_the_agent_forgets_and_its_history_goes_too():
    class Watches(Together):
        def turn(self, view, diary):
            deals_in_history = sum(event.kind == "deal" for event in view.history)
            seen[deals_in_history == view.deal + 1, deals_in_history == 1] += 1
            return super().turn(view, diary)

    seen, agent = Counter(), Watches()
    evaluate(agent, "linger_longer", "basic", 3, forget=True, rules={"deals": 3})
    assert seen[False, True] and not seen[True, False]
    evaluate(agent, "linger_longer", agent, 3, forget=True, rules={"deals": 3})
    assert seen[True, False] and not seen[False, False]


def test_a_pool_draws_one_table_for_each_deal_by_its_weights():
    pool, records = {"basic": 3, "greedy+random+counter": 1, "gnat": 0}, []
    result = evaluate("ducker", "linger_longer", pool, 400, on_record=records.append)
    assert result.against == "a pool of basic (3), greedy+random+counter (1)"
    tables = [frozenset(record.seats) for record in records]
    assert all(len(set(tables[first : first + 4])) == 1 for first in range(0, 1600, 4))
    assert len(set(tables)) == 2 and 0.68 < np.mean(["basic" in one for one in tables]) < 0.82
    fewer = evaluate("ducker", "linger_longer", pool, 50)
    assert np.array_equal(fewer.outcomes.wins, result.outcomes.wins[:50])


def test_a_list_is_a_pool_only_if_it_cannot_be_one_table():
    def name(against):
        return evaluate("generalist", "linger_longer", against, 4).against

    assert name(["basic", "greedy", "gnat"]) == "basic+greedy+gnat"
    assert name(["basic", "greedy"]) == "a pool of basic, greedy"
    assert name([["basic", "greedy", "gnat"], "moth", "wasp"]).startswith("a pool of basic+gr")
    assert name([style.name for style in lingerstone.STYLES]) == "a pool of 56"
    assert evaluate("generalist", "linger_longer", {"gnat": 1, "ducker": 1}, 4).trained_against


def mumble(view, report):
    """In a third of positions the answer is no card, or not one that the seat holds."""
    is_wrong = view.plays % 3 == 2
    report(is_wrong)
    if not is_wrong:
        return view.legal[0]
    return "pass" if view.plays % 2 else min(set(range(52)) - set(view.hand))


class Mumbles:
    def __init__(self, report=bool):
        self.report = report

    def act(self, view):
        return mumble(view, self.report)


class MumblesInBatches:
    __init__ = Mumbles.__init__

    def act_batch(self, views):
        return [99 if card == "pass" else card for card in (mumble(v, self.report) for v in views)]


@pytest.mark.parametrize("kind", [Mumbles, MumblesInBatches])
@pytest.mark.parametrize("illegal", ["random", "forfeit"])
def test_illegal_answers_are_handled_as_asked_and_counted(kind, illegal):
    wrong, records = [], []
    agent = kind(wrong.append)
    result = evaluate(agent, "linger_longer", deals=9, illegal=illegal, on_record=records.append)
    assert result.illegal == sum(wrong) / len(wrong) > 0.1
    assert f"illegal={illegal} applied to {sum(wrong)} of the agent's {len(wrong)}" in str(result)
    forfeits = sum(record.replay().ending == "forfeited" for record in records)
    assert forfeits == (sum(wrong) if illegal == "forfeit" else 0)
    with pytest.raises(AgentError):
        evaluate(kind(), "linger_longer", deals=9)
    with pytest.raises(AgentError):  # it is for the agent that is measured alone
        evaluate("basic", "linger_longer", kind(), 9, illegal=illegal)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"illegal": "skip"}, "choose from: raise, forfeit, random"),
        ({"forget": "no"}, "forget must be True or False"),
        ({"duplicate": False, "deals": 3}, "4 seats need as many deals"),
        ({"against": []}, "at least one agent"),
    ],
)
def test_bad_conditions_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        evaluate("basic", "linger_longer", **arguments)


def test_the_command_gives_the_curve_in_every_form(cli):
    flags = ["--game", "linger_longer", "--set", "deals=3", "--deals", 12, "--no-duplicate"]
    flags += ["--against", "basic,greedy", "--pool", "--forget", "--illegal", "Random"]
    saves = ["--save", "a.svg", "--save", "a.csv", "--save", "a.json"]
    out = cli("evaluate", "remembering:Together", *flags, *saves).out
    assert "by deal number" in out and "each played once" in out and "made to forget" in out
    [result] = json.loads(Path("a.json").read_text())["results"]
    [row] = csv.DictReader(Path("a.csv").read_text().splitlines())
    assert float(row["win_rate_in_deal_3"]) == result["win_rate_by_deal_number"][2]["mean"]
    assert (result["against"], result["illegal"]) == ("a pool of basic, greedy", 0)
    assert "deal of the match" in Path("a-by-deal.svg").read_text()
    Path("a.svg").unlink()
    assert "a-by-deal.svg" in cli("evaluate", "basic", *flags, "--save", "a.svg", status=2).err


@pytest.mark.parametrize("game", GAMES)
def test_playouts_carry_a_memory_for_each_seat_of_each_world(game):
    """These two check their memories against their views at every turn, and play alike."""
    position = start(game, 1, hand_size=3).game
    while len(plays_in(position.view())) < 3 or len(position.legal) < 2:
        position.play(position.legal[0])
    responses = [RolloutResponse(make_bot(kind()), 0) for kind in (Together, InArrays)]
    assert len({(one.act(position.view()), one.plays) for one in responses}) == 1
    asked_when_forced = RolloutResponse(make_bot(OneByOne()), 0)
    assert asked_when_forced.act(position.view()) == responses[0].act(position.view())
