"""Means with 95% intervals. Every interval over deals comes from here.

Samples must be independent. So a sample is one deal, averaged over the seats that it was played
from, or else one whole match or series.

The textbook intervals trust the samples to show their own spread. They do not when there are few
deals, or when nearly all come out alike, as they do for two agents that seldom differ. Samples are
therefore *ample* only if enough of them are *unusual*, which is to say unlike the commonest value
at their table. Others get an interval that allows for deals that were not drawn.
"""

import math
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from .results.estimate import Estimate

TAIL = 0.025  # the chance that is left beyond each end of an interval
FEWEST_UNUSUAL = 20  # samples, for the samples to be ample
FEWEST_HEADS = 4  # and tails, for Wilson's interval to hold

Strata: TypeAlias = Sequence[np.ndarray]
"""The samples at each of several fixed tables."""

Bounds: TypeAlias = tuple[float, float]
"""The least and the most that a sample could be."""

SHARE: Bounds = (0.0, 1.0)
DIFFERENCE_OF_SHARES: Bounds = (-1.0, 1.0)


def estimate_share(samples: np.ndarray | Strata) -> Estimate:
    """Return the mean of samples from 0 to 1, at one table or at several.

    Wilson's interval is for coin flips, and these samples vary less than those. So it is given the
    number of flips that would make the mean as precise as these samples make it.
    """
    return _as_coin_flips(_pooled(samples), _count_unusual(samples))


def estimate_mean(samples: np.ndarray | Strata, bounds: Bounds) -> Estimate:
    """Return the mean with Student's interval, or with a share's if the samples are not ample."""
    if are_ample(samples):
        return students_interval(_pooled(samples))
    least, most = bounds
    pooled = _pooled(samples)
    share = _as_coin_flips((pooled - least) / (most - least), _count_unusual(samples))
    low, high = (least + (most - least) * end for end in (share.low, share.high))
    return Estimate(float(pooled.mean()), low, high)


def paired_difference(first: Strata, second: Strata) -> Estimate:
    """Return the difference between two shares that were taken on the same deals."""
    return estimate_mean(differences(first, second), DIFFERENCE_OF_SHARES)


def unpaired_difference(first: Strata, second: Strata) -> Estimate:
    """Return the difference between two shares on different deals, by Newcombe's method."""
    of_first = estimate_mean(first, SHARE)
    of_second = estimate_mean(second, SHARE)
    mean = of_first.mean - of_second.mean
    below = math.hypot(of_first.mean - of_first.low, of_second.high - of_second.mean)
    above = math.hypot(of_first.high - of_first.mean, of_second.mean - of_second.low)
    return Estimate(mean, mean - below, mean + above)


def share_across(shares: Sequence[float], from_deals: Estimate) -> Estimate:
    """Return the mean of two shares or more, such as one for each seed or style.

    Each has deals of its own, and is one sample of Student's interval. A few may well agree by
    chance, so the interval also takes in the one that the deals alone would give.
    """
    mean, low, high = students_interval(np.array(shares))
    return within(SHARE, Estimate(mean, min(low, from_deals.low), max(high, from_deals.high)))


def share_across_tables(tables: Strata) -> Estimate:
    """Return the mean of equally large tables, taken as a sample of the tables that might be."""
    return share_across([samples.mean() for samples in tables], estimate_share(tables))


def widened(estimate: Estimate, *margins: float) -> Estimate:
    """Add the margins of further errors, which are independent of those in the estimate."""
    mean, low, high = estimate
    below, above = math.hypot(mean - low, *margins), math.hypot(high - mean, *margins)
    return Estimate(mean, mean - below, mean + above)


def within(bounds: Bounds, estimate: Estimate) -> Estimate:
    least, most = bounds
    return Estimate(estimate.mean, max(estimate.low, least), min(estimate.high, most))


# Samples.


def differences(first: Strata, second: Strata) -> Strata:
    """Subtract sample from sample, on the deals that both played."""
    first, second = in_common([first, second])
    return [ours - theirs for ours, theirs in zip(first, second, strict=True)]


def in_common(agents: Sequence[Strata]) -> list[Strata]:
    """Cut each table to the deals that all these agents played. Fewer are the first of more."""
    sizes = [min(map(len, of_table)) for of_table in zip(*agents, strict=True)]
    return [[wins[:size] for wins, size in zip(tables, sizes, strict=True)] for tables in agents]


def are_ample(samples: np.ndarray | Strata) -> bool:
    return _count_unusual(samples) >= FEWEST_UNUSUAL


def _count_unusual(samples: np.ndarray | Strata) -> int:
    if not isinstance(samples, np.ndarray):
        return sum(map(_count_unusual, samples))
    _, counts = np.unique(samples.round(9), return_counts=True)
    return len(samples) - int(counts.max())


def _pooled(tables: np.ndarray | Strata) -> np.ndarray:
    """Return the samples of any number of tables as one array, for an interval on the mean of all.

    The tables are fixed, so the differences between them are no part of the error. Each table's
    samples are therefore moved to the mean of all, and only their spread within the table is kept.
    """
    if isinstance(tables, np.ndarray):
        return tables
    deviations = []
    for samples in tables:
        bessel = (len(samples) / (len(samples) - 1)) ** 0.5  # each table's mean was estimated too
        deviations.append((samples - samples.mean()) * bessel)
    return np.concatenate(deviations) + np.concatenate(tables).mean()


# The intervals themselves.


def critical_value(samples: np.ndarray) -> float:
    """Return how many standard errors Student's interval reaches to each side of the mean."""
    from scipy.special import stdtrit  # here, to keep SciPy out of `import lingerstone`

    return float(stdtrit(len(samples) - 1, 1 - TAIL))


def students_interval(samples: np.ndarray) -> Estimate:
    mean = float(samples.mean())
    margin = critical_value(samples) * float(samples.std(ddof=1)) / len(samples) ** 0.5
    return Estimate(mean, mean - margin, mean + margin)


def wilson_interval(mean: float, flips: float, standard_errors: float) -> Estimate:
    """Return the share of heads in so many flips, with an interval of so many standard errors."""
    pull = standard_errors**2 / flips  # how hard the centre is pulled towards a half
    centre = (mean + pull / 2) / (1 + pull)
    margin = (pull * mean * (1 - mean) + pull**2 / 4) ** 0.5 / (1 + pull)
    return within(SHARE, Estimate(mean, centre - margin, centre + margin))


def _clopper_pearson_interval(mean: float, flips: float) -> Estimate:
    from scipy.special import betaincinv

    heads = mean * flips
    tails = flips - heads
    low = float(betaincinv(heads, tails + 1, TAIL)) if heads > 0 else 0.0
    high = float(betaincinv(heads + 1, tails, 1 - TAIL)) if tails > 0 else 1.0
    return Estimate(mean, low, high)


def _as_coin_flips(samples: np.ndarray, unusual: int) -> Estimate:
    """Return the interval of as many coin flips as would be as precise as these samples."""
    size = len(samples)
    mean = float(samples.mean())
    if size == 1 or not 0 < mean < 1:
        return _clopper_pearson_interval(mean, size)

    squares = float(np.square(samples - mean).sum())
    squares_of_flips = mean * (1 - mean) * size
    if unusual < FEWEST_UNUSUAL:
        # Add two unusual samples, as Bonett and Price do for paired flips. Their size is the mean
        # of those that were drawn, and of one that lies as far out as a sample can.
        furthest = max(mean, 1 - mean)
        two_more = 2 * (squares + furthest**2) / (unusual + 1)
        room = max(0.0, squares_of_flips - squares)  # nothing from 0 to 1 varies more than flips
        squares += min(two_more, room)
    flips = (size - 1) * squares_of_flips / squares
    if min(mean, 1 - mean) * flips < FEWEST_HEADS:
        return _clopper_pearson_interval(mean, flips)
    return wilson_interval(mean, flips, critical_value(samples))
