"""How often the 95% intervals hold the truth, in simulations where the truth is known.

Over deals: nearly all the deals come out alike, and only so many are expected to differ.

Over seeds: a run's chance to win is drawn about 50%, with a standard deviation of 3 points. Where
runs may fail, one in ten has 25% instead. All the runs play the same series, at two tables, and the
luck of a series falls on them alike.
"""

import numpy as np
import scipy.stats

from lingerstone.evaluation import bootstrap
from lingerstone.evaluation.intervals import (
    DIFFERENCE_OF_SHARES,
    SHARE,
    estimate_mean,
    estimate_share,
    students_interval,
)

# Each has the usual sample, the others, which are equally likely, and the bounds on them all.
SELDOM_DIFFERENT = {
    "Two agents, of which one is better": (0, [0.25, 0.25, 0.5], DIFFERENCE_OF_SHARES),
    "Two agents that are equally good": (0, [-0.25, 0.25], DIFFERENCE_OF_SHARES),
    "Two agents, without duplicate play": (0, [1], DIFFERENCE_OF_SHARES),
    "An agent at a table of nearly itself": (0.25, [0, 0.5, 0.5], SHARE),
    "An agent that hardly ever wins": (0, [0.25], SHARE),
    "The payoff of that agent": (-1, [0], (-1, 3)),
}
EXPECTED_TO_DIFFER = (0.5, 2, 5, 10, 20, 50)

DEALS = 8
LUCK = 0.2  # the most that a series adds to, or takes from, the chance to win each of its deals
BETTER_BY = 0.02  # the first method's lead over the second
FIGURES = ("mean", "interquartile mean", "difference", "chance of beating", "plain percentiles")


def coverage_over_deals(case: str, deals: int, differing: float, trials: int) -> np.ndarray:
    """Return the share of trials in which our interval held the truth, and likewise Student's."""
    usual, others, bounds = SELDOM_DIFFERENT[case]
    chooser = np.random.default_rng(2026)
    truth = usual + differing / deals * (np.mean(others) - usual)
    differs = chooser.random((trials, deals)) < differing / deals
    held = []
    for samples in np.where(differs, chooser.choice(others, differs.shape), float(usual)):
        ours = estimate_share(samples) if bounds == SHARE else estimate_mean(samples, bounds)
        held.append([low <= truth <= high for _, low, high in (ours, students_interval(samples))])
    return np.mean(held, axis=0)


def strengths(chooser: np.random.Generator, runs: int, failures: float) -> np.ndarray:
    return np.where(chooser.random(runs) < failures, 0.25, chooser.normal(0.5, 0.03, runs))


def coverage_over_seeds(seeds: int, failures: float, trials: int, series: int) -> dict[str, float]:
    """Return the share of trials in which each figure's interval held its true value."""
    chooser = np.random.default_rng(2026)
    many = strengths(chooser, 1_000_000, failures)
    truths = {
        "mean": many.mean(),
        "interquartile mean": scipy.stats.trim_mean(many, 0.25),
        "difference": BETTER_BY,
        "chance of beating": (many > chooser.permutation(many) - BETTER_BY).mean(),
        "plain percentiles": many.mean(),
    }
    covered = dict.fromkeys(FIGURES, 0)
    for _ in range(trials):
        luck = chooser.uniform(-LUCK, LUCK, (2, series))
        first = _play(chooser, strengths(chooser, seeds, failures), luck)
        second = _play(chooser, strengths(chooser, seeds, failures) - BETTER_BY, luck)
        scores = bootstrap.scores_of(first)
        resampled_means = chooser.choice(scores, (1000, seeds)).mean(axis=1)
        beating = bootstrap.chance_of_beating(scores, bootstrap.scores_of(second))
        intervals = {
            "mean": bootstrap.over_seeds(first)[1:],
            "interquartile mean": bootstrap.over_seeds(first, bootstrap.interquartile_mean)[1:],
            "difference": bootstrap.difference_over_seeds(first, second)[1:],
            "chance of beating": beating[1:],
            "plain percentiles": np.quantile(resampled_means, [0.025, 0.975]),
        }
        for figure, (low, high) in intervals.items():
            covered[figure] += low <= truths[figure] <= high
    return {figure: count / trials for figure, count in covered.items()}


def _play(chooser: np.random.Generator, chances: np.ndarray, luck: np.ndarray) -> list:
    """Return, for each run and each table, the share of the deals won in each series."""
    wins = chooser.binomial(DEALS, np.clip(chances[:, None, None] + luck, 0, 1)) / DEALS
    return [list(tables) for tables in wins]


def print_over_deals() -> None:
    print("Of 200 deals, so many are expected to differ. Student's interval is in brackets.\n")
    print(f"| | {' | '.join(map(str, EXPECTED_TO_DIFFER))} |")
    for case in SELDOM_DIFFERENT:
        found = [coverage_over_deals(case, 200, one, trials=2000) for one in EXPECTED_TO_DIFFER]
        cells = [f"{ours:.0%} ({students:.0%})" for ours, students in found]
        print(f"| {case} | {' | '.join(cells)} |", flush=True)


def print_over_seeds() -> None:
    bootstrap.RESAMPLES = 200  # a tenth of the suite's, for speed
    print(f"\n| Runs that fail | Seeds | {' | '.join(FIGURES)} |")
    for failures in (0, 0.1):
        for seeds in (3, 5, 10, 20):
            shares = coverage_over_seeds(seeds, failures, trials=500, series=200).values()
            cells = [f"{failures:.0%}", str(seeds), *(f"{share:.0%}" for share in shares)]
            print(f"| {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    print_over_deals()
    print_over_seeds()
