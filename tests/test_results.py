"""The typed results: their JSON, and the cautions that go wherever their figures go."""

import csv
import dataclasses
import html
import json
import re
from pathlib import Path

import numpy as np
import pytest
import scipy.stats
from helpers import DATA, TINY_RUN

import lingerstone
from lingerstone import InputError, Run
from lingerstone.evaluation.across_seeds import sweep_point
from lingerstone.evaluation.results.reading import KINDS, read_results, results_from
from lingerstone.evaluation.results.report import training_report
from lingerstone.evaluation.results.sweep import SweepResults
from lingerstone.evaluation.results.training import TrainingResults
from lingerstone.reporting.grids import as_text

RELEASED = {kind.kind: DATA / "release-0.2" / f"{kind.kind}.json" for kind in KINDS}
RELEASED["run"] = DATA / "results-v1.json"
UNDER_PROTOCOL_2 = {
    "suite, compared": DATA / "release-0.3" / "suite-compared.json",
    "suite_over_seeds": DATA / "release-0.3" / "suite_over_seeds.json",
}
RELEASED |= UNDER_PROTOCOL_2
MATCHES = {"deals": 3, "max_plays": 60}


def stored(kind):
    return json.loads(RELEASED[kind].read_text())


def in_each_form(results):
    """The text of each row of the CSV, of each LaTeX caption, and of each plot."""
    results.save("a.csv")
    results.save("a.tex")
    with open("a.csv", newline="", encoding="utf-8") as file:
        rows = [" ".join(row.values()) for row in csv.DictReader(file)]
    captions = re.findall(r"\\caption\{(.*)\}\n", Path("a.tex").read_text())
    captions = [re.sub(r"[\\{}]", "", caption) for caption in captions]
    # matplotlib writes each line of text that it draws into the SVG as a comment.
    plots = [
        html.unescape(" ".join(re.findall("<!-- (.*?) -->", path.read_text())))
        for path in results.save("a.svg")
    ]
    assert rows and captions and plots
    return rows, captions, plots


def assert_keeps(then, now):
    if isinstance(then, dict):
        for key, value in then.items():
            assert_keeps(value, now[key])
    elif isinstance(then, list):
        for pair in zip(then, now, strict=True):
            assert_keeps(*pair)
    else:
        assert then == now


@pytest.mark.parametrize("kind", RELEASED)
def test_a_released_file_of_each_kind_is_read_and_written_back(kind):
    results = read_results(RELEASED[kind])
    assert results.kind == stored(kind)["kind"]
    assert_keeps(stored(kind), results.to_dict())
    assert results_from(json.loads(json.dumps(results.to_dict()))) == results
    assert "%" in repr(Run(DATA, stored(kind)))


def test_files_that_lack_later_keys_still_open():
    sweep = stored("sweep")
    for key in ("config", "par", "curve"):
        del sweep["points"][0][key]
    assert results_from(sweep).save("sweep.png") == [Path("sweep.png")]

    exploit = stored("exploit")
    for key in ("method", "methods", "own", "gain_over_own"):
        del exploit[key]
    assert [row[0] for row in results_from(exploit).grids()[0].rows] == ["ppo"]


def test_a_users_own_keys_are_saved_and_damage_is_named():
    Run(DATA, stored("suite") | {"commit": "abc"}).save("mine.json")
    assert json.loads(Path("mine.json").read_text())["commit"] == "abc"
    with pytest.raises(InputError, match="damaged at worst"):
        results_from(stored("suite") | {"worst": 3})
    with pytest.raises(InputError, match="unknown kind of results 'suit'"):
        results_from(stored("suite") | {"kind": "suit"})


@pytest.mark.parametrize("kind", RELEASED)
def test_the_rules_and_notes_go_with_every_figure(kind):
    plain = stored(kind) | {"notes": ["Mind the gap"]}
    options = plain["points"][0]["config"]["rules"] if kind == "sweep" else plain["rules"]
    options["scoring"] = "win"
    results = results_from(plain)
    assert "Mind the gap" in as_text(results.grids())
    for texts in in_each_form(results):
        assert all("scoring=win" in text and "Mind the gap." in text for text in texts)


@pytest.mark.parametrize("kind", ["evaluation", "comparison", "tournament", "suite", "exploit"])
def test_a_note_on_one_result_goes_with_it(kind):
    text = RELEASED[kind].read_text().replace('"notes": []', '"notes": ["too few"]')
    rows, captions, plots = in_each_form(results_from(json.loads(text)))
    assert all("too few" in text for text in [*rows, *captions, *plots])


def test_a_suite_says_everywhere_what_its_figures_hold_for():
    plain = stored("suite") | {"trained_on_test_styles": None}
    rows, captions, plots = in_each_form(results_from(plain))
    for text in [*rows, *captions, *plots]:
        assert "these 16 test styles only" in text and "do not compare" in text
        assert "unknown" in text
    assert all("protocol 1" in text for text in [*captions, *plots])
    assert all("differences to hold." in caption for caption in captions)
    with open("a.csv", newline="") as file:
        assert {(row["protocol"], row["standard"]) for row in csv.DictReader(file)} == {
            ("1", "False")
        }


def test_the_interval_across_styles_takes_each_style_as_one_sample():
    run = lingerstone.suite("counter", "rolling_stone", workers=1, quiet=True)
    rates = [table["win_rate"]["mean"] for table in run["results"] if table["family"]]
    low, high = scipy.stats.ttest_1samp(rates, 0).confidence_interval()
    expected = {"mean": run["uniform_win_rate"]["mean"], "low": low, "high": high}
    assert run["win_rate_across_styles"] == pytest.approx(expected)
    assert high - low > 3 * (run["win_rate"]["high"] - run["win_rate"]["low"])
    assert f"({100 * low:.1f} to {100 * high:.1f})" in str(run)


def test_the_share_of_matches_cut_short_is_that_of_the_records():
    records = []
    result = lingerstone.evaluate(
        "generalist", "rolling_stone", "greedy", 20, rules={"deals": 5}, on_record=records.append
    )
    assert result.cut_short == np.mean([not record.winners for record in records])
    assert result.cut_short > 2 * result.at_limit
    assert f"{result.cut_short:.1%} of them cut short" in str(result)
    assert lingerstone.evaluate("basic", "rolling_stone", deals=2).cut_short is None


@pytest.fixture(scope="module")
def run_of_matches(tmp_path_factory):
    settings = TINY_RUN | {"steps": 1, "rules": MATCHES, "opponents": ["gnat"]}
    run = lingerstone.train("rolling4", tmp_path_factory.mktemp("run"), settings, quiet=True)
    return TrainingResults.from_dict(run.results)


@pytest.mark.parametrize("kind", [kind for kind in RELEASED if kind not in UNDER_PROTOCOL_2])
def test_matches_cut_short_are_shown_wherever_a_win_rate_is(kind, run_of_matches, cli):
    commands = {
        "evaluation": "evaluate basic --against greedy",
        "comparison": "evaluate basic --compare counter --against greedy",
        "tournament": "tournament basic greedy --workers 1",
        "suite": "suite basic --workers 1",
        "exploit": "exploit greedy --method rollout --steps 1",
    }
    if kind == "run":
        results = run_of_matches
        assert "of matches cut short" in training_report(results)
    elif kind == "sweep":
        results = SweepResults(points=(sweep_point("base", {}, [run_of_matches]),), failed={})
    else:
        table = "--game rolling_stone --set deals=3 --set max_plays=60 --deals 2 --json"
        results = results_from(json.loads(cli(*f"{commands[kind]} {table}".split()).out))
    _, captions, plots = in_each_form(results)
    assert all(
        "cut short" in text.lower() for text in [as_text(results.grids()), *captions, *plots]
    )
    with open("a.csv", newline="") as file:
        assert max(float(row["cut_short"]) for row in csv.DictReader(file)) > 0


def test_a_sweep_keeps_its_runs_cautions_and_has_a_width_where_its_seeds_agree(run_of_matches):
    first, *others = run_of_matches.results
    first = dataclasses.replace(first, notes=("Mind the gap",), trained_against=True)
    run = dataclasses.replace(run_of_matches, results=(first, *others))
    sweep = SweepResults(points=(sweep_point("base", {}, [run, run]),), failed={"x": "no room"})
    across = sweep.points[0].win_rates[first.against]
    assert (across.mean, across.low, across.high) == pytest.approx(first.win_rate)
    assert f"{first.against} *" in as_text(sweep.grids())
    for texts in in_each_form(sweep):
        for caution in ("Mind the gap", "x failed: no room"):
            assert all(caution in text for text in texts)


def test_the_report_explains_par_and_judges_the_opponent_that_was_trained_on(run_of_matches):
    page = " ".join(training_report(run_of_matches).split())
    assert "Par is 25.0%: what each of 4 equal players wins" in page
    [kept] = [
        point
        for point in run_of_matches.training.curve
        if point.steps == run_of_matches.training.kept_steps
    ]
    verdict = rf"may flatter it.*Against gnat: <b.*?par</b>, at {kept.win_rates['gnat'].mean:.1%}"
    assert re.search(verdict, page)


def test_a_run_that_never_validated_has_a_report_and_a_plot():
    plain = stored("run")
    plain["training"] |= {"curve": [], "chosen_against": [f"rival{n}" for n in range(200)]}
    run = TrainingResults.from_dict(plain)
    page = training_report(run)
    assert "<img" not in page and "a pool of 200" in page and "rival7" not in page
    assert "against a table of" in in_each_form(run)[2][0]


@pytest.mark.parametrize(
    "match", [{"deals": 4, "scoring": "win"}, {"target": 2, "scoring": "win"}], ids=str
)
def test_matches_give_the_share_of_all_their_deals_too(match):
    both = lingerstone.compare("counter", "random", "linger_longer", deals=200, rules=match)
    for result in (both.first, both.second):
        # Under this scoring, a seat's total is the number of deals that it won.
        won, dealt = result.outcomes.payoffs.sum(axis=1), result.outcomes.deals_played.sum(axis=1)
        mean, low, high = result.deal_win_rate
        assert mean == pytest.approx(won.sum() / dealt.sum())
        drawn = np.random.default_rng(0).integers(200, size=(2000, 200))
        resampled = won[drawn].sum(axis=1) / dealt[drawn].sum(axis=1)
        assert high - low == pytest.approx(2 * 1.96 * resampled.std(), rel=0.1)
        assert re.search(r"\) of matches and .*\) of deals", str(result))
    difference = both.first.deal_win_rate.mean - both.second.deal_win_rate.mean
    assert both.deal_win_rate_difference.mean == pytest.approx(difference)
    both.save("both.json")
    text = as_text(read_results(Path("both.json")).grids())
    assert "Matches won, points" in text and "Deals won, points" in text and "Win rate" not in text


def test_a_run_on_matches_says_what_its_curves_count_and_names_all_whom_it_met():
    rules = MATCHES | {"scoring": "pot"}
    settings = TINY_RUN | {"rules": rules, "opponents": "greedy", "evaluation.against": "basic"}
    lingerstone.train("rolling4-series", "run", settings)
    results = read_results(Path("run/results.json"))
    assert results.learning_curves().measure == "matches won"
    for cautions in (results.cautions(), results.cautions_on_charts()):
        assert "agent trained against greedy." in cautions
