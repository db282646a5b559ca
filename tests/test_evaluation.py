import json

import numpy as np
import pytest
from helpers import start

import lingerstone
from lingerstone import evaluate, make_agent, read_records

USERS_AGENTS = """
class Raises:
    def act(self, view):
        return 1 / 0

class Exits:
    def act(self, view):
        raise SystemExit

class Cheats:
    def act(self, view):
        return next(card for card in range(52) if card not in view.legal)

class Mute:
    def act(self, view):
        pass

class Lowest:
    def act(self, view):
        print("thinking")
        return view.legal[0]

instance = Lowest()

def factory(seed):
    import numpy
    numpy.random.RandomState(seed)
    return Lowest()
"""


@pytest.fixture
def users_module(write_module):
    write_module("mine", USERS_AGENTS)


def test_every_deal_is_played_from_every_seat_and_the_figures_follow_from_the_records(cli):
    flags = [
        "--game",
        "rolling_stone",
        "--set",
        "max_plays=30",
        "--set",
        "at_limit=fewest_cards",
        "--against",
        "random",
        "--deals",
        40,
        "--json",
    ]
    [result] = json.loads(cli("evaluate", "counter", *flags, "--record", "games.jsonl").out)[
        "results"
    ]
    assert [result] == json.loads(cli("evaluate", "counter", *flags).out)["results"]
    records = list(read_records("games.jsonl"))
    seats = [record.seats.index("counter") for record in records]
    assert seats == [0, 1, 2, 3] * 40
    assert len({record.deals[0].deck for record in records}) == 40
    wins = [
        (seat in record.winners) / len(record.winners)
        for seat, record in zip(seats, records, strict=True)
    ]
    stopped = [all(record.replay().hands) for record in records]
    assert result["win_rate"]["mean"] == pytest.approx(np.mean(wins))
    assert result["wins_by_seat"][2]["mean"] == pytest.approx(np.mean(wins[2::4]))
    assert result["payoff"]["mean"] == pytest.approx(
        np.mean([r.totals[s] for s, r in zip(seats, records, strict=True)])
    )
    assert 0 < result["at_limit"] == np.mean(stopped) < 1


def test_a_truncated_deal_is_nobodys_win():
    result = evaluate("basic", "rolling_stone", deals=10, max_plays=8)
    assert (result.win_rate.mean, result.payoff.mean, result.at_limit) == (0, 0, 1)


def test_matches_are_counted_as_matches(cli):
    out = cli(
        "evaluate",
        "greedy",
        "--game",
        "linger_longer",
        "--set",
        "deals=4",
        "--against",
        "greedy",
        "--deals",
        50,
    ).out
    result = evaluate("basic", "linger_longer", "random", 50, rules={"deals": 40}, scoring="win")
    assert result.payoff.mean > 10
    assert "Matches won" in out and "25.0% (" in out


def test_comparing_an_agent_with_itself_finds_no_difference(cli):
    unseeded = lingerstone.compare("basic", "basic", "rolling_stone", deals=20, seed=None)
    assert unseeded.first == unseeded.second
    mean, low, high = unseeded.win_rate_difference
    assert low < mean == 0 < high  # for all that 20 deals show, they might differ in another
    assert (
        "counter minus basic"
        in cli(
            "evaluate", "counter", "--compare", "basic", "--game", "rolling_stone", "--deals", 5
        ).out
    )


@pytest.mark.program
def test_a_tournament_does_not_depend_on_its_workers(cli, tmp_path):
    flags = [
        "tournament",
        "random",
        "counter",
        "search:samples=2",
        "--game",
        "rolling_stone",
        "--deals",
        6,
        "--set",
        "hand_size=4",
    ]
    assert cli(*flags, "--workers", 1).out == cli(*flags, "--workers", 2).out
    one, two = (tmp_path / "runs" / f"tournament-{number}" for number in (1, 2))
    assert (one / "tournament.json").read_text() == (two / "tournament.json").read_text()
    assert (one / "heat_map.png").read_bytes().startswith(b"\x89PNG")
    cell = json.loads((one / "tournament.json").read_text())["results"][3]
    assert cell == evaluate("counter", "rolling_stone", "random", 6, hand_size=4).to_dict(
        by_deal=True
    )


@pytest.mark.parametrize("name", ["Lowest", "instance", "factory"])
def test_a_users_agent_can_be_a_class_an_object_or_a_function(users_module, name, cli):
    flags = ["--game", "linger_longer", "--against", "basic,random", "--deals", 2, "--json"]
    results = json.loads(cli("evaluate", f"mine:{name}", *flags).out)["results"]
    assert [result["agent"] for result in results] == [f"mine:{name}"] * 2


@pytest.mark.parametrize(
    ("name", "what"),
    [
        ("Raises", "raised ZeroDivisionError"),
        ("Exits", "raised SystemExit"),
        ("Cheats", "broke the rules"),
        ("Mute", "gave no card"),
    ],
)
def test_a_users_agent_that_fails_is_named_with_the_position(users_module, cli, name, what):
    err = cli("evaluate", f"mine:{name}", "--game", "linger_longer", status=2).err
    assert f"agent mine:{name} {what}" in err and "player_0 holds:" in err


def test_a_failure_in_a_tournament_worker_is_reported(users_module, cli):
    err = cli(
        "tournament", "basic", "mine:Raises", "--game", "linger_longer", "--workers", 1, status=2
    ).err
    assert "agent mine:Raises raised" in err


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("basik", "did you mean 'basic'"),
        ("search:sample=3", "did you mean 'samples'"),
        ("search:400", "as in search:samples=400"),
        ("search:samples=0", "from 1 to 200,000"),
        ("basic:samples=3", "takes no settings"),
        ("no_such_module:Agent", "ModuleNotFoundError"),
        ("math:pi", "no act"),
        (3, "not an agent"),
    ],
)
def test_bad_specs_are_explained(spec, message):
    with pytest.raises(ValueError, match=message):
        make_agent(spec)


@pytest.mark.parametrize("name", ["basic", "search"])
def test_an_agent_refuses_a_view_that_is_not_to_move(name):
    with pytest.raises(ValueError, match="player_0 is to move"):
        make_agent(name).act(start("linger_longer").view("player_1"))
    with pytest.raises(ValueError, match="acts on a View"):
        make_agent(name).act(start("linger_longer").game)


@pytest.mark.parametrize("name", ["search", "ismcts"])
def test_search_scores_every_legal_card_and_beats_par(name):
    view = start("rolling_stone").view()
    scores = make_agent(f"{name}:samples=200").scores(view)
    assert tuple(scores) == view.legal and all(0 <= score <= 1 for score in scores.values())
    assert evaluate(f"{name}:samples=100", "rolling_stone", "basic", deals=12).win_rate.low > 0.25


def test_search_tells_touching_cards_apart_since_one_may_be_picked_up():
    hands = ["AS KS JS JH", "QS AH KH QH", "AD KD QD JD", "AC KC QC JC"]
    view = lingerstone.make_position("rolling_stone", hands).view()
    scores = make_agent("search:samples=2000").scores(view)
    assert scores[lingerstone.card_id("AS")] != scores[lingerstone.card_id("KS")]


@pytest.mark.program
def test_exploit_finds_the_holes_in_greedy(cli, tmp_path):
    flags = ["--game", "rolling_stone", "--set", "hand_size=5", "--set", "max_plays=60"]
    flags += ["--steps", "1e5", "--deals", 500]
    assert "lower bound" in cli("exploit", "greedy", *flags, "--out", "found").out
    found = json.loads(cli("exploit", "greedy", *flags, "--out", "found", "--json").out)
    assert found == json.loads((tmp_path / "found" / "exploit.json").read_text())
    assert min(method["gain_over_own"]["low"] for method in found["methods"].values()) > 0
    assert found["gain"]["mean"] == found["results"][0]["win_rate"]["mean"] - 0.25
    methods = found["methods"]
    assert found["method"] == max(methods, key=lambda name: methods[name]["win_rate"]["low"])
    assert (
        found["own"]["win_rate"]
        == evaluate(
            "greedy", "rolling_stone", "greedy", 500, hand_size=5, max_plays=60
        ).win_rate._asdict()
    )


def test_exploit_trains_on_from_the_targets_weights():
    run = lingerstone.exploit("pretrained", "linger_longer", 1, 200, method="ppo")
    assert run["config"]["init"] == "pretrained" and list(run["methods"]) == ["ppo"]
    assert abs(run["training"]["curve"][0]["win_rates"]["pretrained"]["mean"] - 0.25) < 0.002


@pytest.mark.program
def test_playouts_respond_to_a_users_agent_that_needs_its_history():
    class Echo:
        def act_batch(self, views):
            lengths.append((views.history(20)[:, :, 0] >= 0).sum(axis=1) - views[0].plays)
            return views.action_mask.argmax(axis=1)

    lengths, table = [], {"hand_size": 3, "max_plays": 20}
    run = lingerstone.exploit(Echo(), "rolling_stone", 10**6, 40, method="rollout", **table)
    assert run["gain_over_own"]["low"] > 0 and not any(one[0] for one in lengths)


@pytest.mark.program
def test_playouts_find_the_exact_exploitability_of_the_solved_game():
    tiny = {"players": 2, "ranks": 2, "hand_size": 3}
    run = lingerstone.exploit("basic", "linger_longer", deals=20_000, method="rollout", **tiny)
    assert run["gain"]["mean"] == pytest.approx(0.1274, abs=0.005)  # from solve_with_cfr.py


def test_exploit_takes_a_table_and_refuses_what_is_no_agent():
    run = lingerstone.exploit(["basic", "random"], "linger_longer", 1, 4, players=3)
    assert list(run["methods"]) == ["ppo"] and run["own"]["against"] == "basic+random"
    with pytest.raises(lingerstone.InputError, match="5 is not an agent"):
        lingerstone.exploit(5, "linger_longer")
