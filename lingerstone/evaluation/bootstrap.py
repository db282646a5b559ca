"""Figures over the seeds of a method, with 95% intervals from a stratified bootstrap.

The figures are those that Agarwal and others recommend (arXiv 2108.13264). The resampling differs
from theirs in two ways.

- They train a run for each task, and so resample the runs of each task apart. Here one run plays
  every table, and a weak run is weak at all of them. So the strata are each method's runs, taken
  whole, and each table's deals, which all the runs share.
- They take the bootstrap's percentiles, which lie too close together when there are few seeds. We
  take its standard error, and widen that by Student's factor.
"""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.stats

from .intervals import (
    DIFFERENCE_OF_SHARES,
    SHARE,
    TAIL,
    Bounds,
    Strata,
    are_ample,
    critical_value,
    estimate_mean,
    in_common,
    widened,
    wilson_interval,
    within,
)
from .results.estimate import Estimate

RESAMPLES = 2000
NUMBERS_AT_ONCE = 4_000_000  # in the largest array that resampling makes
NORMAL_CRITICAL_VALUE = float(scipy.stats.norm.ppf(1 - TAIL))

Statistic = Callable[..., Any]  # takes scores, and the `axis` along which the runs lie


def interquartile_mean(scores: np.ndarray, axis: int) -> Any:
    return scipy.stats.trim_mean(scores, 0.25, axis=axis)


def scores_of(runs: Sequence[Strata]) -> np.ndarray:
    """float `[runs]`: each run's mean over all its samples."""
    return np.array([np.concatenate(run).mean() for run in runs])


def over_seeds(
    runs: Sequence[Strata], statistic: Statistic = np.mean, bounds: Bounds = SHARE
) -> Estimate:
    """Return a statistic of the runs' scores. All the runs must have played the same deals."""
    return _estimate(runs, statistic, bounds, [_margin_from_seeds(scores_of(runs), statistic)])


def difference_over_seeds(first: Sequence[Strata], second: Sequence[Strata]) -> Estimate:
    """Return one method's mean score minus another's. Their deals are paired, but not seeds."""

    def difference(scores: np.ndarray, axis: int) -> Any:
        of_first, of_second = np.split(scores, [len(first)], axis)
        return of_first.mean(axis) - of_second.mean(axis)

    from_seeds = [_margin_from_seeds(scores_of(runs), np.mean) for runs in (first, second)]
    return _estimate([*first, *second], difference, DIFFERENCE_OF_SHARES, from_seeds)


def chance_of_beating(first: np.ndarray, second: np.ndarray) -> Estimate:
    """Return the share of pairs of scores in which the first is higher. A tie counts a half.

    If every run of one method beats every run of the other, a bootstrap gives an interval of no
    width, however few the runs are. But this share varies no more than the share of heads in as
    many flips as the smaller method has runs. So it gets Wilson's interval for those flips.
    """
    pairs_won = scipy.stats.mannwhitneyu(first, second, method="asymptotic").statistic
    chance = float(pairs_won) / (len(first) * len(second))
    seeds = [len(scores) for scores in (first, second) if len(scores) > 1]  # one agent is fixed
    return wilson_interval(chance, min(seeds, default=1), NORMAL_CRITICAL_VALUE)


def _estimate(
    runs: Sequence[Strata], statistic: Statistic, bounds: Bounds, from_seeds: Sequence[float]
) -> Estimate:
    value = float(statistic(scores_of(runs), axis=0))
    below, above = _margins_from_deals(runs, statistic, bounds)
    return within(bounds, widened(Estimate(value, value - below, value + above), *from_seeds))


def _margin_from_seeds(scores: np.ndarray, statistic: Statistic) -> float:
    seeds = len(scores)
    if seeds == 1:
        return 0.0
    bessel = (seeds / (seeds - 1)) ** 0.5  # resamples vary less than new samples would
    return critical_value(scores) * bessel * _standard_error([scores], statistic, seeds)


def _margins_from_deals(
    runs: Sequence[Strata], statistic: Statistic, bounds: Bounds
) -> tuple[float, float]:
    """Return the margins below and above. No resample has a deal that was not drawn."""
    tables = [np.stack(of_runs) for of_runs in zip(*in_common(runs), strict=True)]  # [run, sample]
    by_deal = [statistic(table, axis=0) for table in tables]
    if not are_ample(by_deal):
        mean, low, high = estimate_mean(by_deal, bounds)
        return mean - low, high - mean

    sizes = [table.shape[1] for table in tables]

    def of_resample(*drawn: np.ndarray, axis: int) -> Any:
        totals = sum(table[:, own].sum(axis) for table, own in zip(tables, drawn, strict=True))
        return statistic(totals / sum(sizes), axis=0)

    indices = [np.arange(size) for size in sizes]
    margin = NORMAL_CRITICAL_VALUE * _standard_error(indices, of_resample, len(runs) * sum(sizes))
    return margin, margin


def _standard_error(strata: Strata, statistic: Statistic, numbers_a_resample: int) -> float:
    """Resample each stratum by itself. The same strata always give the same answer."""
    found = scipy.stats.bootstrap(
        strata,
        statistic,
        n_resamples=RESAMPLES,
        batch=max(1, NUMBERS_AT_ONCE // numbers_a_resample),
        vectorized=True,
        axis=-1,
        method="percentile",
        rng=np.random.default_rng(0),
    )
    return float(found.standard_error)
