"""On series, training is judged by the deals won, as the benchmark is."""

import csv
import shutil
from pathlib import Path

import pytest
from helpers import DATA, TINY_RUN

import lingerstone
from lingerstone.envs.games.rules import make_rules
from lingerstone.evaluation.across_seeds import sweep_point
from lingerstone.evaluation.results.estimate import Estimate
from lingerstone.evaluation.results.reading import read_results
from lingerstone.evaluation.results.report import training_report
from lingerstone.evaluation.results.sweep import SweepResults
from lingerstone.evaluation.results.training import CurvePoint, counts_deals
from lingerstone.reporting.grids import share
from lingerstone.reporting.progress import Meter
from lingerstone.training import validating
from lingerstone.training.config import load_config

pytestmark = pytest.mark.usefixtures("reports_without_curves")

SHORT = TINY_RUN | {"steps": 1024, "rules": {"deals": 3, "max_plays": 80}}
SHORT |= {"evaluation.against": "basic", "validation.keep": "best"}


@pytest.mark.parametrize(
    ("rules", "expected"),
    [
        ({"deals": 8, "scoring": "win"}, True),
        ({"deals": 1, "scoring": "win"}, False),
        ({"deals": 8, "scoring": "win", "target": 3}, False),
        ({"deals": 8, "scoring": "penalty"}, False),
    ],
)
def test_only_a_fixed_number_of_deals_for_the_win_is_judged_by_deals(rules, expected):
    assert counts_deals(make_rules("rolling_stone", rules)) == expected


def test_the_weights_that_won_most_deals_are_kept_and_shown(monkeypatch):
    """The points are made up, so that the most matches and the most deals come at other steps."""
    by_steps = {0: (0.9, 0.1), 512: (0.2, 0.6), 1024: (0.7, 0.3)}
    of, show, remarks, logged = CurvePoint.of, Meter.__call__, [], {}

    def made_up(steps, results, by_deals):
        point = of(steps, results, by_deals)
        assert point.deal_win_rates == {name: one.deal_win_rate for name, one in results.items()}
        point.win_rates["strangers"], point.deal_win_rates["strangers"] = (
            Estimate(rate, rate - 0.05, rate + 0.05) for rate in by_steps[steps]
        )
        return point

    def watching(meter, done, *remark):
        show(meter, done, *remark)
        remarks.extend(remark)

    monkeypatch.setattr(CurvePoint, "of", made_up)
    monkeypatch.setattr(Meter, "__call__", watching)
    lingerstone.train(
        "rolling4-series", "run", SHORT, callback=lambda figures, _steps: logged.update(figures)
    )
    run = read_results(Path("run/results.json"))
    assert run.training.kept_steps == 512
    assert remarks[1].endswith("wins 60.0% of deals against strangers")
    assert (logged["win_rate/strangers"], logged["deal_win_rate/strangers"]) == (0.7, 0.3)

    chart = run.learning_curves()
    assert chart.measure == "deals won"
    assert [rate.mean for rate in chart.curves[1].win_rates] == [0.1, 0.6, 0.3]
    page = " ".join(training_report(run).split())
    assert "above par</b>, at 60.0% (55.0 to 65.0) of deals won" in page
    assert f"at {share(run.results[0].deal_win_rate)} of deals won" in page


def test_a_large_pool_is_judged_by_all_its_deals(monkeypatch):
    results, measure = [], validating.measure

    def keeping(*arguments, **options):
        results.append(measure(*arguments, **options))
        return results[-1]

    monkeypatch.setattr(validating, "measure", keeping)
    pool = [style.name for style in lingerstone.STYLES[:9]]
    config = load_config("rolling4-series", SHORT | {"opponents": pool, "validation.deals": 18})
    validator = validating.Validator(config, 1, curve_so_far=[])
    point = validator.validate(lingerstone.make_agent("counter"), 0, lambda _share: None)
    deals_won = sum(one.payoff.mean for one in results[1:]) / 9 / 3
    assert validator.score(point) == pytest.approx(deals_won)
    assert point.win_rates["pool of 9"].mean != pytest.approx(deals_won)


def test_a_run_of_an_earlier_release_goes_on_by_the_matches_that_it_began_with():
    folder = shutil.copytree(DATA / "release-0.3/series", Path("run"))
    lingerstone.train(resume=folder, settings={"steps": 128})
    run = read_results(folder / "results.json")
    assert [point.deal_win_rates for point in run.training.curve] == [None] * 3
    assert run.learning_curves().measure == "matches won"


def test_a_sweep_shows_the_deals_won():
    def trained(name, **settings):
        lingerstone.train("rolling4-series", name, SHORT | {"steps": 1} | settings)
        return read_results(Path(name, "results.json"))

    runs = [trained(f"seed{seed}", seed=seed) for seed in range(2)]
    single = trained("single", rules={"deals": 1})
    points = sweep_point("series", {}, runs), sweep_point("single", {}, [single])
    SweepResults(points=points, failed={}).save("sweep.json")
    sweep = read_results(Path("sweep.json"))
    deals_won = sweep.points[0].deal_win_rates["basic"]
    assert deals_won.by_seed == tuple(run.results[0].deal_win_rate.mean for run in runs)

    [grid] = sweep.grids()
    column = grid.header.index("Deals won")
    assert [row[column] for row in grid.rows] == [share(deals_won), ""]
    sweep.save("sweep.csv")
    rows = csv.DictReader(Path("sweep.csv").read_text().splitlines())
    assert [row["deal_win_rate"] for row in rows] == [str(deals_won.mean), ""]

    dots, curves = sweep.charts().values()
    assert dots.dots[0].win_rate == deals_won
    assert dots.axis_label.startswith("deals won or win rate")
    assert curves.measure == "deals won or win rate"
    assert curves.curves[0].win_rates[0].by_seed == tuple(
        run.training.curve[0].deal_win_rates["basic"].mean for run in runs
    )
