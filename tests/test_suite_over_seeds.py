"""The suite for sweeps and lists of runs, and its bootstrap."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import scipy.stats
from helpers import TINY_RUN
from quick_suites import without_plots_or_long_timing  # noqa: F401
from test_results import in_each_form

import lingerstone
from benchmarks.coverage import coverage_over_seeds
from lingerstone import InputError
from lingerstone.evaluation import bootstrap
from lingerstone.evaluation.results.reading import results_from


@pytest.fixture(autouse=True)
def _fewer_resamples(monkeypatch):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 200)


def suite(agent, **options):
    defaults = {"deals": 2, "workers": 1, "quiet": True}
    return lingerstone.suite(agent, "linger_longer", **defaults | options)


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    settings = TINY_RUN | {"steps": 1, "validation.times": 0, "evaluation.against": "basic"}
    folder = tmp_path_factory.mktemp("sweeps") / "mine"
    grid = {"ppo.entropy": [0.1, 0.01]}
    return lingerstone.sweep("linger4", folder, settings, seeds=2, grid=grid, workers=1, quiet=True)


def test_the_intervals_over_seeds_cover_where_plain_percentiles_do_not():
    covered = coverage_over_seeds(seeds=5, failures=0, trials=300, series=100)
    assert covered.pop("plain percentiles") < 0.87
    assert min(covered.values()) > 0.92 and covered["mean"] < 0.99


def test_the_interval_has_both_the_seeds_and_the_deals_in_it(monkeypatch):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 4000)
    scores = np.array([0.2, 0.3, 0.35, 0.5, 0.55])
    steady = [[np.full(3000, score), np.full(1000, score)] for score in scores]
    students = scipy.stats.ttest_1samp(scores, 0).confidence_interval()
    assert bootstrap.over_seeds(steady)[1:] == pytest.approx(students, abs=0.01)

    wins = np.random.default_rng(0).random(400) / 2
    _, low, high = bootstrap.over_seeds([[wins, wins + 0.5]] * 3)  # the tables' gap is no error
    assert (high - low) / 2 == pytest.approx(1.96 * wins.std() / 800**0.5, rel=0.05)
    mean, low, high = bootstrap.difference_over_seeds([[wins + 0.1]] * 3, [[wins]] * 2)
    assert 0.09 < low < mean - 0.005 and mean + 0.005 < high < 0.11  # paired, and yet not certain


def test_the_chance_of_beating_counts_ties_as_half_and_is_never_certain():
    assert bootstrap.chance_of_beating(np.array([1, 2, 3]), np.array([2, 0])).mean == 4.5 / 6
    chance, low, _ = bootstrap.chance_of_beating(np.array([4, 5, 6]), np.array([1, 2, 3]))
    assert chance == 1 and low < 0.5


@pytest.mark.parametrize("protocol", [1, 2])
def test_a_list_is_one_method_and_its_runs_have_the_figures_that_they_have_alone(protocol):
    agents = ["basic", "counter", "greedy", "random", "ducker"]
    run = suite(agents, protocol=protocol, compare="gnat", deals=8)
    mine, other = run["methods"]
    scores = sorted(mine["by_seed"])
    assert mine["runs"][1]["results"] == suite("counter", protocol=protocol, deals=8)["results"]
    assert mine["by_seed"] == pytest.approx([one["win_rate"]["mean"] for one in mine["runs"]])
    assert run["win_rate"]["mean"] == pytest.approx(np.mean(scores))
    assert run["interquartile_mean"]["mean"] == pytest.approx(np.mean(scores[1:4]))
    [pair] = run["comparisons"]
    assert (pair["first"], pair["second"]) == ("basic and 4 more", "gnat")
    [theirs] = other["by_seed"]
    assert pair["chance_of_beating"]["mean"] == np.mean(np.array(scores) > theirs)
    assert pair["win_rate_difference"]["mean"] == pytest.approx(np.mean(scores) - theirs)
    assert len(run.results.get("win_rate_by_deal_number", [])) == {1: 0, 2: 8}[protocol]

    results = results_from(json.loads((run.folder / "suite.json").read_text()))
    assert results.to_dict() == run.results
    for texts in in_each_form(results):
        for caution in ("do not compare", "roughly normal", "ignore seeds: gnat"):
            assert all(caution in text for text in texts)


def test_a_sweep_has_a_method_for_each_point_of_its_grid(sweep, cli):
    flags = "--protocol", 2, "--deals", 2, "--workers", 1, "--json"
    found = json.loads(cli("suite", sweep.folder, "--compare", "basic", *flags).out)
    names = [method["name"] for method in found["methods"]]
    assert names == ["mine: ppo.entropy=0.1", "mine: ppo.entropy=0.01", "basic"]
    runs = [Path(run["agent"]).name for run in found["methods"][1]["runs"]]
    assert runs == ["ppo.entropy=0.01,seed=0", "ppo.entropy=0.01,seed=1"]
    assert json.loads(cli("verify", "runs/suite-1", "--json").out) == found
    assert len(found["comparisons"]) == 3 and "win_rate" not in found

    listed = json.loads(cli("suite", *(sweep.folder / name for name in runs), *flags).out)
    assert listed["win_rate"] == found["methods"][1]["win_rate"]


def test_a_dict_names_methods_and_a_sweep_that_lost_a_run_is_refused(sweep):
    run = suite({"a": sweep, "b": ["basic", "counter"]})
    assert [method["name"] for method in run["methods"]][1:] == ["a: mine: ppo.entropy=0.01", "b"]

    shutil.copytree(sweep.folder, "copy")
    shutil.rmtree("copy/ppo.entropy=0.1,seed=1")
    with pytest.raises(InputError, match=r"lists 2 runs for ppo.entropy=0.1, but has 1"):
        suite("copy")
    one_run = "ppo.entropy=0.1,seed=0"
    with pytest.raises(InputError, match="among the runs twice"):
        suite([sweep.folder / one_run, Path("copy", one_run)])


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """A folder of runs, which are named for how they stand to the one called `first`."""
    folder = tmp_path_factory.mktemp("runs")

    def train(name, **settings):
        quick = TINY_RUN | {"steps": 1, "evaluation.against": "basic", "validation.keep": "last"}
        lingerstone.train("linger4", folder / name, quick | settings, quiet=True)

    train("first", keep_snapshots=True)
    train("same-seed", **{"ppo.entropy": 0.5})
    train("child", seed=1, init=str(folder / "first"))
    train("sibling", seed=2, init=str(folder / "first"))
    train("grandchild", seed=3, init=str(folder / "child"))
    return folder


def test_runs_that_are_not_independent_are_refused_as_seeds(runs, cli):
    snapshots = sorted(runs.glob("first/snapshots/*"))
    first, child = runs / "first", runs / "child"
    refused = [
        (snapshots, "both were trained with seed 0"),
        ([first, runs / "same-seed"], "seed 0"),
        ([first, f"{first}:temperature=1"], "seed 0"),
        ([lingerstone.make_agent(one) for one in snapshots], "seed 0"),
        ([f"lookahead:policy={one}" for one in snapshots], "seed 0"),
        ([child, snapshots[0]], "child began from the weights of"),
        ([child, runs / "grandchild"], "grandchild began from the weights of"),
        ([runs / "sibling", first], "sibling began from the weights of"),
    ]
    for agents, reason in refused:
        with pytest.raises(InputError, match=f"cannot count as two seeds.*{reason}"):
            suite(agents)
    with pytest.raises(InputError, match="cannot count as two seeds"):
        suite("basic", compare={"theirs": snapshots})
    assert "two seeds" in cli("suite", *snapshots, "--deals", 2, status=2).err
    assert not list(Path().iterdir())


def test_a_continuation_is_refused_although_its_start_has_moved(runs):
    (runs / "first").rename(runs / "moved")
    try:
        with pytest.raises(InputError, match="began from trained weights"):
            suite([runs / "moved", runs / "child"])
    finally:
        (runs / "moved").rename(runs / "first")


def test_seeds_may_share_their_start_and_other_methods_may_share_their_seeds(runs):
    run = suite([runs / "child", runs / "sibling"], compare={"a": runs / "first"})
    assert [len(method["by_seed"]) for method in run["methods"]] == [2, 1]
    assert suite(runs / "first", compare=runs / "same-seed")["comparison"]


def test_copies_of_an_agent_whose_training_is_unknown_count_once():
    class Lowest:
        def act_batch(self, views):
            return views.action_mask.argmax(axis=1)

    run = suite([Lowest(), "basic", Lowest(), "Basic"])
    assert run["win_rate"] == suite([Lowest(), "basic"])["win_rate"]
    assert len(run["methods"][0]["by_seed"]) == 2 and "not counted (2)" in str(run)
