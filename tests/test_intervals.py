"""Every 95% interval holds the truth about that often, however few deals there are, or differ."""

import numpy as np
import pytest
import scipy.stats
from helpers import GAMES

import lingerstone
from benchmarks.coverage import SELDOM_DIFFERENT, coverage_over_deals
from lingerstone.envs.players.outcomes import Outcomes
from lingerstone.evaluation import ratings
from lingerstone.evaluation.across_seeds import across_seeds
from lingerstone.evaluation.intervals import DIFFERENCE_OF_SHARES, estimate_mean, estimate_share

COMPARED_FIGURES = (
    lambda pair: pair.first.win_rate,
    lambda pair: pair.first.payoff,
    lambda pair: pair.first.wins_by_seat[0],
    lambda pair: pair.win_rate_difference,
    lambda pair: pair.payoff_difference,
)


def coverage(estimates, truth):
    return np.mean([one.low <= truth <= one.high for one in estimates])


def intervals_in(results):
    if isinstance(results, dict) and "low" in results:
        return [results]
    parts = results.values() if isinstance(results, dict) else results
    return [one for part in parts if isinstance(part, dict | list) for one in intervals_in(part)]


@pytest.mark.parametrize("game", GAMES)
@pytest.mark.parametrize(("deals", "trials", "most"), [(3, 150, 1), (15, 300, 1), (100, 600, 0.98)])
def test_a_comparison_covers_the_truth(game, deals, trials, most):
    pairs = [
        lingerstone.compare("basic", "greedy", game, "random", deals, seed)
        for seed in range(trials)
    ]
    truth = lingerstone.compare("basic", "greedy", game, "random", 50_000, seed=10**6)
    for figure in COMPARED_FIGURES:
        assert 0.92 < coverage(map(figure, pairs), figure(truth).mean) <= most


@pytest.mark.program
@pytest.mark.parametrize("deals", [100, 1000])
def test_two_agents_that_seldom_differ_get_an_interval_that_holds(deals):
    steady, slips = (
        lingerstone.make_style(f"noise-{noise}", lead={"rank": 1}, noise=noise)
        for noise in (0, 0.005)
    )

    def difference(deals, seed):
        pair = lingerstone.compare(steady, slips, "linger_longer", "basic", deals, seed)
        return pair.win_rate_difference

    found = [difference(deals, seed) for seed in range(150)]
    assert sum(one.mean == 0 for one in found) > 15
    assert coverage(found, difference(300_000, 10**6).mean) > 0.93
    assert all(1 / deals < one.high - one.low < 8 / deals for one in found)


@pytest.mark.parametrize("case", SELDOM_DIFFERENT)
def test_an_interval_holds_however_few_deals_differ(case):
    ours, students = np.transpose([coverage_over_deals(case, 200, n, 400) for n in (1, 5, 15, 40)])
    assert ours.min() > 0.92 and ours[-1] < 0.98
    assert students.min() < 0.7 or "equally good" in case


def test_ample_samples_and_deals_that_are_all_lost_have_their_textbook_intervals():
    samples = np.repeat([0, 0.25, -0.5], [980, 15, 5])
    students = scipy.stats.ttest_1samp(samples, 0).confidence_interval()
    assert estimate_mean(samples, DIFFERENCE_OF_SHARES)[1:] == pytest.approx(students)
    assert estimate_share(np.zeros(10)) == pytest.approx((0, 0, 0.3085), abs=1e-4)
    assert estimate_share(np.ones(10)) == pytest.approx((1, 0.6915, 1), abs=1e-4)


@pytest.mark.parametrize("scoring", ["pot", "win", "penalty", "pay_per_card"])
def test_payoffs_that_are_all_alike_have_an_interval(scoring):
    rules = {"max_plays": 8, "at_limit": "void", "deals": 2, "scoring": scoring}  # nobody ever wins
    pair = lingerstone.compare("basic", "random", "rolling_stone", deals=50, rules=rules)
    assert all(one["low"] < one["high"] for one in intervals_in(pair.to_dict()))


class Lowest:
    def act_batch(self, views):
        return views.action_mask.argmax(axis=1)


QUIET = {"deals": 2, "workers": 1, "quiet": True}
NOBODY_WINS = {"game": "rolling_stone", "max_plays": 8, **QUIET}
ALL_DEALS_ALIKE = {
    "protocol 1": lambda: lingerstone.suite("basic", compare="basic", **NOBODY_WINS),
    "protocol 2": lambda: lingerstone.suite(Lowest(), compare="basic", protocol=2, **NOBODY_WINS),
    "seeds": lambda: lingerstone.suite(["basic", "random"], compare="greedy", **NOBODY_WINS),
    "tournament": lambda: lingerstone.tournament(
        {"one": "basic", "two": "basic"}, "linger_longer", **QUIET
    ),
    "exploit": lambda: lingerstone.exploit(
        "basic", "rolling_stone", method="rollout", steps=1, deals=2, max_plays=8, quiet=True
    ),
}


@pytest.mark.parametrize("kind", ALL_DEALS_ALIKE)
def test_no_interval_lacks_a_width_by_chance(kind):
    intervals = intervals_in(ALL_DEALS_ALIKE[kind]().results)
    assert len(intervals) > 20
    assert all(one["low"] <= one["mean"] <= one["high"] > one["low"] + 0.01 for one in intervals)


@pytest.mark.parametrize("same_deals", [True, False])
def test_a_sweep_allows_for_the_luck_of_the_deals(same_deals):
    """Seeds that have learned nearly the same play are lucky in the same deals."""
    chooser = np.random.default_rng(0)

    def five_seeds():
        wins = chooser.binomial(4, 0.3, (5, 200)) / 4
        if same_deals:
            wins[:, 20:] = wins[0, 20:]
        return across_seeds(list(map(estimate_share, wins)), same_deals)

    assert 0.92 < coverage([five_seeds() for _ in range(300)], 0.3) < 0.997


def rated(strengths, deals, chooser):
    """Return the ratings from a tournament that follows the model, at tables of four."""
    alone = strengths[:, None] / (strengths[:, None] + 3 * strengths)
    played = [
        [Outcomes(wins, None, np.ones_like(wins), None, None) for wins in of_agent]
        for of_agent in chooser.binomial(1, alone[..., None, None], (*alone.shape, deals, 4))
    ]
    wins, unseen = (
        np.array([[summary(one) for one in of_agent] for of_agent in played])
        for summary in (ratings.wins_in_blocks, ratings.unseen_wins)
    )
    return ratings.rate(wins, unseen, seed=0)


def test_ratings_recover_known_strengths():
    strengths = np.array([1, 2, 4])
    found = rated(strengths, 5000, np.random.default_rng(0))
    for rating, true in zip(found, 400 * np.log10(strengths / 2), strict=True):
        assert rating.low < true < rating.high < rating.low + 12


@pytest.mark.parametrize("deals", [2, 10])
def test_ratings_from_few_deals_cover_the_truth(deals, monkeypatch):
    monkeypatch.setattr(ratings, "RESAMPLES", 40)
    chooser = np.random.default_rng(0)
    found = [rated(np.array([1, 2]), deals, chooser)[1] for _ in range(60)]
    assert coverage(found, 200 * np.log10(2)) > 0.92


def test_an_agent_that_never_wins_has_a_rating_whose_gap_is_said_to_be_unbounded():
    hopeless, _ = rated(np.array([1e-9, 1]), 100, np.random.default_rng(0))
    assert hopeless.mean < -500 and hopeless.high > hopeless.mean + 100
    wins = np.ones((2, 2, 2, 1))
    assert not ratings.notes_on_ratings(wins)
    wins[0, 1, ratings.LONE_AGENT] = wins[1, 0, ratings.ONE_OPPONENT] = 0
    assert "won every game" in ratings.notes_on_ratings(wins)[0]
