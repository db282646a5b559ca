"""Protocol 2: its figures, their intervals, and a user's own split under either protocol."""

import csv
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy.stats
import torch
from helpers import GAMES, TINY_RUN
from quick_suites import without_plots_or_long_timing  # noqa: F401
from test_results import in_each_form

import lingerstone
from lingerstone import InputError, make_agent
from lingerstone.agents.specs import make_bot, recipe_for
from lingerstone.envs.core.layout import observation_size
from lingerstone.envs.games.rules import make_rules
from lingerstone.evaluation import protocol_2
from lingerstone.evaluation.duplicate import Played
from lingerstone.evaluation.fixtures import Rivals, job_for
from lingerstone.evaluation.intervals import estimate_share
from lingerstone.evaluation.protocol_2 import Protocol2
from lingerstone.evaluation.results.reading import results_from
from lingerstone.evaluation.timing import seconds_a_move_in_series
from lingerstone.helpers.progress import ignore_progress


def suite(agent, game="linger_longer", **options):
    defaults = {"protocol": 2, "deals": 2, "workers": 1, "quiet": True}
    return lingerstone.suite(agent, game, **defaults | options)


def tables_in(run, split):
    return [table for table in run["results"] if table["split"] == split]


def margin(estimate):
    return max(estimate["high"] - estimate["mean"], estimate["mean"] - estimate["low"])


@pytest.fixture(scope="module")
def standard(tmp_path_factory):
    """By game: `counter` on the whole protocol, compared with `basic`."""
    return {
        game: suite("counter", game, deals=None, compare="basic", out=tmp_path_factory.mktemp(game))
        for game in GAMES
    }


@pytest.mark.parametrize("game", GAMES)
def test_the_score_counts_deals_and_its_sample_is_the_series(game, standard):
    run = standard[game]
    assert (run["protocol"], run["standard"], run["series"]) == (2, True, 1200)
    uniform, mixed = (np.array(table["wins_by_series"]) for table in tables_in(run, "test"))
    score = run["win_rate"]
    assert score["mean"] == pytest.approx(np.mean([uniform, mixed]))
    assert score["mean"] == pytest.approx(
        np.mean([deal["mean"] for deal in run["win_rate_by_deal_number"]])
    )
    standard_error = np.sqrt((uniform.var(ddof=1) + mixed.var(ddof=1)) / 2 / 1200)
    assert margin(score) == pytest.approx(1.96 * standard_error, rel=0.02)
    assert margin(score) <= 0.012
    late = np.mean([deal["mean"] for deal in run["win_rate_by_deal_number"][4:]])
    assert run["late_win_rate"]["mean"] == pytest.approx(late)
    assert [table["series"] for table in tables_in(run, "named")] == [60] * 16
    assert not run["played_forgetfully"] and run["forgetful_win_rate"] == score
    assert run["memory_gain"] == {"mean": 0, "low": 0, "high": 0}
    assert "were not played" in str(run) and "notes" not in run.results
    assert {path.name for path in run.folder.iterdir()} == {
        "cards.zip",
        *(f"suite.{form}" for form in ("json", "csv", "tex", "png")),
    }
    assert (
        results_from(json.loads((run.folder / "suite.json").read_text())).to_dict() == run.results
    )


@pytest.mark.parametrize(
    ("game", "expected"),
    [
        ("linger_longer", [0.334792, 0.342917, 0.326953, 0.342361, 0.259375]),
        ("rolling_stone", [0.454688, 0.455417, 0.466536, 0.492014, 0.248958]),
    ],
)
def test_the_protocol_gives_the_figures_that_it_gave(game, expected, standard):
    """If these change, the protocol needs a new number."""
    run = standard[game]
    at_own_table = tables_in(run, "strong")[0]
    figures = [
        run["win_rate"],
        run["late_win_rate"],
        run["named_styles"]["win_rate"],
        run["training_win_rate"],
        at_own_table["win_rate"],
    ]
    assert [figure["mean"] for figure in figures] == pytest.approx(expected, abs=1e-6)


def test_the_score_is_what_evaluate_finds_in_such_series(standard):
    run = standard["rolling_stone"]
    rules = {"deals": 8, "scoring": "win", "at_limit": "void"}
    found = lingerstone.evaluate(
        "counter", "rolling_stone", "strangers:split=test", 8000, duplicate=False, rules=rules
    )
    assert run["win_rate"]["mean"] == pytest.approx(found.payoff.mean / 8, abs=0.02)
    assert found.win_rate.mean > run["win_rate"]["high"]  # which is of matches, and no score


def test_strong_tables_stand_beside_their_own_agent_and_their_stalls(standard):
    tables = {one["against"]: one for one in tables_in(standard["rolling_stone"], "strong")}
    assert list(tables) == ["counter", "pretrained", "generalist"]
    assert tables["counter"]["win_rate"] == tables["counter"]["own_win_rate"]
    assert tables["generalist"]["own_at_limit"] > 0.6
    for table in tables.values():
        by_symmetry = (1 - table["own_at_limit"]) / 4
        assert table["own_win_rate"]["mean"] == pytest.approx(by_symmetry, abs=0.04)
    assert tables["pretrained"]["gain_over_own"]["high"] < 0


def test_a_table_with_no_shipped_agent_is_left_out_with_a_note():
    run = suite("basic", "rolling_stone", players=3)
    assert [table["against"] for table in tables_in(run, "strong")] == ["counter"]
    assert "No generalist agent is shipped" in str(run)
    assert {table["series"] % 3 for table in run["results"]} == {0}


@pytest.mark.parametrize("protocol", [1, 2])
def test_a_comparison_is_paired_on_the_same_deals(protocol):
    key = {1: "wins_by_deal", 2: "wins_by_series"}[protocol]
    run = suite("counter", compare="basic", protocol=protocol, deals=20)
    other = suite("basic", protocol=protocol, deals=20)
    pairs = zip(tables_in(run, "test"), tables_in(other, "test"), strict=True)
    gains = np.concatenate([np.subtract(first[key], second[key]) for first, second in pairs])
    difference = run["comparison"]["win_rate_difference"]
    assert run["comparison"]["win_rate"] == other["win_rate"]
    assert difference["mean"] == pytest.approx(gains.mean(), abs=1e-6)
    assert margin(difference) == pytest.approx(1.96 * scipy.stats.sem(gains), rel=0.05)
    assert "counter minus basic" in str(run)
    with open(run.folder / "suite.csv", newline="") as file:
        rows = [row for row in csv.DictReader(file) if row["compared_with"]]
    assert float(rows[0]["win_rate_difference"]) == difference["mean"]


@pytest.fixture(scope="module")
def many_series():
    """For each of the score's tables, `[series, deal number]`: what `counter` won."""
    protocol = Protocol2(make_rules("rolling_stone"), 800, 0, None, "raise")
    agent = recipe_for("counter")
    by_table = {}
    for part in protocol.parts(forgetful_too=False):
        if part.sitting.fixture.split == "test":
            job = job_for(part, agent, protocol.rules, 0, protocol.conditions, False)
            played = job.run(ignore_progress)
            by_table.setdefault(part.sitting, []).append(played)
    return [Played.joined(parts).wins_by_deal_number[:, 0] for parts in by_table.values()]


def test_the_interval_covers_the_mean_over_strangers_and_one_over_deals_is_narrower(many_series):
    truth = np.mean(many_series)
    over_series, over_deals = [], []
    for tables in zip(*(np.split(wins, 400) for wins in many_series), strict=True):
        over_series.append(estimate_share([wins.mean(axis=1) for wins in tables]))
        over_deals.append(estimate_share(np.ravel(tables)))
    assert 0.925 < np.mean([low <= truth <= high for _, low, high in over_series]) < 0.98
    assert np.ptp(over_deals, axis=1).mean() < 0.92 * np.ptp(over_series, axis=1).mean()


def test_an_agent_without_memory_has_a_flat_curve(many_series):
    wins = np.concatenate(many_series)
    assert np.ptp(wins.mean(axis=0)) < 0.02
    assert scipy.stats.friedmanchisquare(*wins.T).pvalue > 0.005


class Plain:
    """Plays as `counter`, but through views, so the suite cannot know that it ignores its past."""

    def __init__(self):
        self.good = make_agent("counter")

    def act_batch(self, views):
        return self.good.act_batch(views)


class Lowest:
    def act_batch(self, views):
        return views.action_mask.argmax(axis=1)


class WarmsUp(Plain):
    """Plays well once it has been asked often enough, which takes some deals."""

    def initial_memory(self, n):
        return np.zeros(n, int)

    def act_batch(self, views, memory):
        cards = np.where(memory >= 40, self.good.act_batch(views), Lowest().act_batch(views))
        return cards, memory + 1


class ReadsHistory(Plain):
    """Has no memory, and plays well once its history holds the end of a deal."""

    def act_batch(self, views):
        has_past = (views.history(400)[:, :, 6] == 1).any(axis=1)
        return np.where(has_past, self.good.act_batch(views), Lowest().act_batch(views))


def test_an_agent_that_could_use_its_past_plays_forgetfully_too():
    run = suite(Lowest())
    assert run["played_forgetfully"] and "were not played" not in str(run)
    for gain in (run["memory_gain"], run["named_styles"]["late_memory_gain"]):
        assert gain["low"] < gain["mean"] == 0 < gain["high"]  # another series might differ


@pytest.mark.parametrize("agent", [WarmsUp, ReadsHistory])
def test_forgetting_costs_an_agent_that_uses_its_past(agent, monkeypatch):
    monkeypatch.setitem(protocol_2.SIZES, "strong", 1)
    run = suite(agent(), "rolling_stone", deals=4)
    for figures in (run.results, run["named_styles"]):
        gain = figures["win_rate"]["mean"] - figures["forgetful_win_rate"]["mean"]
        assert figures["memory_gain"]["mean"] == pytest.approx(gain)
        assert figures["memory_gain"]["low"] > 0 and figures["late_memory_gain"]["mean"] > gain
        assert figures["win_rate_by_deal_number"][7]["mean"] > figures["forgetful_win_rate"]["high"]


def test_the_score_gets_more_series_until_it_is_within_its_margin():
    """This stands for the worst agent there could be, which wins all of a series or none of it."""
    protocol = Protocol2(make_rules("linger_longer"), None, 0, None, "raise")
    chooser = np.random.default_rng(0)

    def play(so_far):
        series = {}
        for part in protocol.parts(False, so_far):
            series[part.sitting] = series.get(part.sitting, 0) + part.episodes
        winners = {one: chooser.integers(1, 3, (n, 1, 1)).repeat(8, 2) for one, n in series.items()}
        return {one: Played(None, 0 * won[:, :, 0], won, 0, 0) for one, won in winners.items()}

    played = play(None)
    while protocol.needs_more(played):
        played = play(played)
    wins = protocol.samples(played).measures["Score"]
    assert 0.011 < margin(estimate_share(wins)._asdict()) <= 0.012 and protocol.standard


@pytest.mark.program
def test_a_standard_score_is_the_same_whoever_else_is_entered():
    def standard_suite(agent, **options):
        return suite(agent, "rolling_stone", deals=None, players=2, **options)

    counter, basic = standard_suite("counter"), standard_suite("basic")
    assert counter["series"] < basic["series"]
    assert f"{counter['win_rate']['mean']:.2%}" == "75.57%"
    both = standard_suite("counter", compare="basic", workers=2)
    assert (both["win_rate"], both["results"]) == (counter["win_rate"], counter["results"])
    assert both["comparison"]["win_rate"] == basic["win_rate"]
    [method] = standard_suite(["counter", "basic"])["methods"]
    assert method["by_seed"] == pytest.approx([one["win_rate"]["mean"] for one in (counter, basic)])


class Counting:
    def __init__(self):
        self.most = 0

    def initial_memory(self, n):
        return np.zeros(n, int)

    def act(self, view, memory):
        self.most = max(self.most, view.deal * (memory[0] > 20))
        return view.legal[0], memory + 1


def test_a_move_is_timed_in_whole_series_with_the_agents_memory():
    agent = Counting()
    rules = protocol_2.series_rules(make_rules("linger_longer"))
    assert seconds_a_move_in_series(make_bot(agent), make_bot("basic"), rules, 0) > 0
    assert agent.most == 7


class Watchful(torch.nn.Module):
    """A network that fails if it is shown anything of a match."""

    def __init__(self, rules):
        super().__init__()
        self.layer = torch.nn.Linear(observation_size(rules.players), 53)

    def forward(self, observation, history):
        parts = lingerstone.observation_slices(4)
        assert not observation[:, parts["totals"]].any()
        assert not observation[:, parts["deals_left"]].any()
        assert not (history[:, :, 6] == 1).any()
        outputs = self.layer(observation.float())
        return outputs[:, :52], outputs[:, 52]


def test_a_network_for_single_deals_plays_as_it_does_alone_and_keeps_its_real_notes(trained_run):
    settings = {key: value for key, value in TINY_RUN.items() if key != "network.width"}
    settings |= {"steps": 1, "network.class": Watchful, "network.history": 30}
    watchful = lingerstone.train("linger4-selfplay", "watchful", settings, quiet=True)
    for agent in (watchful, trained_run, "generalist"):
        run = suite(agent, deals=12)
        assert "notes" not in run.results and not run["played_forgetfully"]
    notes = suite(trained_run, must_trump=True, deals=12)["notes"]
    assert notes[0].endswith("was trained with must_trump=False (here True)")


def test_the_cautions_go_with_every_figure():
    class Mine(Lowest):
        trained_against = ("gnat", "strangers:split=test")

    run = suite(Mine(), compare="basic", seed=1)
    assert run["trained_on_test_styles"][0] == "strangers:split=test" and "gnat *" in str(run)
    for texts in in_each_form(results_from(run.results)):
        for caution in ("do not compare", "test families only", "gnat"):
            assert all(caution in text for text in texts)


def test_a_users_folders_do_not_get_into_the_benchmark(trained_run):
    def tables():
        return suite("basic")["results"]

    before = tables()
    for name in ("strangers", "generalist", "gnat"):
        shutil.copytree(trained_run, name)
    assert tables() == before


@pytest.mark.parametrize("protocol", [1, 2])
def test_a_users_own_split_takes_the_place_of_the_test_split(protocol, cli):
    flags = "--game", "rolling_stone", "--protocol", protocol, "--deals", 12, "--workers", 1
    weak, strong = (
        json.loads(cli("suite", "counter", *flags, "--opponents", split, "--json").out)
        for split in ("greedy,random,basic", "pretrained,generalist")
    )
    assert weak["opponents"] == "a pool of greedy, random, basic" and not weak["standard"]
    assert weak["win_rate"]["low"] > 0.35 > 0.2 > strong["win_rate"]["high"]
    assert weak["training_win_rate"] == strong["training_win_rate"]
    for texts in in_each_form(results_from(weak)):
        assert all("Not standard: the score is against a pool" in text for text in texts)


@pytest.mark.parametrize("protocol", [1, 2])
def test_own_opponents_may_be_objects_of_one_name_or_just_one_that_was_trained_against(protocol):
    run = suite("basic", protocol=protocol, opponents=[Lowest(), Lowest()])
    names = [table["against"] for table in run["results"]]
    assert len(set(names)) == len(names)
    assert suite("generalist", protocol=protocol, opponents="ducker")["trained_on_test_styles"] == [
        "ducker"
    ]


def test_a_large_split_of_made_styles_shows_only_its_worst_under_protocol_1():
    split = [lingerstone.make_style(f"s{n}", lead={"rank": n - 20}, noise=0.1) for n in range(40)]
    run = suite("basic", protocol=1, opponents=split)
    assert [table["deals"] for table in tables_in(run, "test")] == [2] * 40 + [20]
    assert len(results_from(run.results).grids()[1].rows) == 30 and "worst 30" in str(run)


def test_a_mixed_table_draws_each_place_by_weight_and_a_uniform_one_draws_once():
    pool = {"basic": 3, "counter+random+greedy": 1, "gnat": 0}
    uniform = Rivals.of(pool, make_rules("linger_longer"), 0)
    assert [bot.name for bot in uniform.bots] == ["basic", "counter", "random", "greedy"]
    assert np.unique(uniform.draw(100, 0), axis=0).tolist() == [[0, 0, 0], [1, 2, 3]]
    mixed = Rivals(**vars(uniform) | {"mixed": True}).draw(4000, 0)
    assert len(np.unique(mixed, axis=0)) == 8 and mixed.max(axis=0).tolist() == [1, 2, 3]
    assert (mixed == 0).mean() == pytest.approx(0.75, abs=0.02)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"protocol": 3}, "protocol"),
        ({"rules": {"deals": 4}}, "cannot have the rule deals=4"),
        ({"scoring": "cards"}, "cannot have the rule scoring=cards"),
        ({"deals": 10**6}, "deals"),
        ({"opponents": []}, "at least one agent"),
        ({"opponents": ["basic+random"]}, "takes one opponent or 3"),
        ({"opponents": {"basic": 1, "random": 2}, "protocol": 1}, "different weights"),
        ({"compare": "nobody"}, "unknown agent"),
        ({"compare": []}, "needs an agent"),
        ({"compare": ["basic", "basic"]}, "among the runs twice"),
    ],
)
def test_bad_arguments_are_refused_before_a_folder_is_made(options, message):
    with pytest.raises(InputError, match=message):
        suite("basic", **options)
    assert not list(Path().iterdir())


def test_an_agent_trained_on_other_matches_takes_the_protocols_series(cli):
    settings = TINY_RUN | {"steps": 1, "rules": {"deals": 3, "scoring": "cards"}}
    lingerstone.train("linger4", "run", settings, quiet=True)
    found = json.loads(
        cli("suite", "run", "--protocol", 2, "--deals", 2, "--workers", 1, "--json").out
    )
    assert found["rules"]["deals"] == 8 and "deals=3 (here 8)" in found["notes"][0]
