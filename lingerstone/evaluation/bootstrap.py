"""Figures over the seeds of a method, with 95% intervals from a stratified bootstrap.

The figures are those that Agarwal and others recommend (arXiv 2108.13264). The resampling differs
from theirs in two ways.

- They train a run for each task, and so resample the runs of each task apart. Here one run plays
  every table, and a weak run is weak at all of them. So the strata are each method's runs, taken
  whole, and each table's deals, which all the runs share.
- They take the bootstrap's percentiles, which lie too close together when there are few seeds. We
  take its standard error, and widen that by Student's factor.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.stats

from .intervals import TAIL, Strata, critical_value, in_common, wilson_interval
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


def over_seeds(runs: Sequence[Strata], statistic: Statistic = np.mean) -> Estimate:
    """Return a statistic of the runs' scores. All the runs must have played the same deals."""
    scores = scores_of(runs)
    margins = [_margin_from_seeds(scores, statistic), _margin_from_deals(runs, statistic)]
    return _estimate(statistic(scores, axis=0), margins)


def difference_over_seeds(first: Sequence[Strata], second: Sequence[Strata]) -> Estimate:
    """Return one method's mean score minus another's. Their deals are paired, but not seeds."""

    def difference(scores: np.ndarray, axis: int) -> Any:
        of_first, of_second = np.split(scores, [len(first)], axis)
        return of_first.mean(axis) - of_second.mean(axis)

    margins = [
        _margin_from_seeds(scores_of(first), np.mean),
        _margin_from_seeds(scores_of(second), np.mean),
        _margin_from_deals([*first, *second], difference),
    ]
    return _estimate(scores_of(first).mean() - scores_of(second).mean(), margins)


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


def _estimate(value: float, margins: Sequence[float]) -> Estimate:
    margin = math.hypot(*margins)
    return Estimate(float(value), float(value) - margin, float(value) + margin)


def _margin_from_seeds(scores: np.ndarray, statistic: Statistic) -> float:
    seeds = len(scores)
    if seeds == 1:
        return 0.0
    bessel = (seeds / (seeds - 1)) ** 0.5  # resamples vary less than new samples would
    return critical_value(scores) * bessel * _standard_error([scores], statistic, seeds)


def _margin_from_deals(runs: Sequence[Strata], statistic: Statistic) -> float:
    tables = [np.stack(of_runs) for of_runs in zip(*in_common(runs), strict=True)]  # [run, sample]
    sizes = [table.shape[1] for table in tables]

    def of_resample(*drawn: np.ndarray, axis: int) -> Any:
        totals = sum(table[:, own].sum(axis) for table, own in zip(tables, drawn, strict=True))
        return statistic(totals / sum(sizes), axis=0)

    indices = [np.arange(size) for size in sizes]
    return NORMAL_CRITICAL_VALUE * _standard_error(indices, of_resample, len(runs) * sum(sizes))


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
