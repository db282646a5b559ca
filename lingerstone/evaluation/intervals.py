"""Means with 95% intervals.

Samples must be independent. So a sample is one deal, averaged over the seats that it was played
from, or else one whole match or series.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from .results.estimate import Estimate

TAIL = 0.025  # the chance that is left beyond each end of an interval

# Student's interval is trusted from ENOUGH_DEALS on. Below that it takes FEWEST_DEALS, of which
# FEWEST_UNUSUAL must differ from the commonest value.
ENOUGH_DEALS = 100
FEWEST_DEALS = 10
FEWEST_UNUSUAL = 5

Strata: TypeAlias = Sequence[np.ndarray]
"""The samples at each of several fixed tables."""


def critical_value(samples: np.ndarray) -> float:
    """Return how many standard errors Student's interval reaches to each side of the mean."""
    from scipy.special import stdtrit  # here, to keep SciPy out of `import lingerstone`

    return float(stdtrit(len(samples) - 1, 1 - TAIL))


def estimate_mean(samples: np.ndarray) -> Estimate:
    """Return the mean of two samples or more, with Student's interval."""
    mean = float(samples.mean())
    margin = critical_value(samples) * float(samples.std(ddof=1)) / len(samples) ** 0.5
    return Estimate(mean, mean - margin, mean + margin)


def estimate_difference(first: np.ndarray, second: np.ndarray) -> Estimate:
    """Return the difference between the means of two independent sets of samples."""
    of_first = estimate_mean(first)
    of_second = estimate_mean(second)
    difference = of_first.mean - of_second.mean
    margin = float(np.hypot(of_first.high - of_first.mean, of_second.high - of_second.mean))
    return Estimate(difference, difference - margin, difference + margin)


def estimate_share(samples: np.ndarray) -> Estimate:
    """Return the mean of samples from 0 to 1, with Wilson's interval.

    Wilson's interval is for coin flips, and these samples vary less than those. So it is given the
    number of flips that would make the mean as precise as these samples make it.
    """
    mean = float(samples.mean())
    if np.ptp(samples) < 1e-12:
        # All the samples are equal. This share of deals could differ, and yet none be drawn.
        unseen = 1 - TAIL ** (1 / len(samples))
        return Estimate(mean, mean * (1 - unseen), mean + (1 - mean) * unseen)
    flips = mean * (1 - mean) * len(samples) / float(samples.var(ddof=1))
    return wilson_interval(mean, flips, critical_value(samples))


def wilson_interval(mean: float, flips: float, standard_errors: float) -> Estimate:
    """Return the share of heads in so many flips, with an interval of so many standard errors."""
    pull = standard_errors**2 / flips  # how hard the centre is pulled towards a half
    centre = (mean + pull / 2) / (1 + pull)
    margin = (pull * mean * (1 - mean) + pull**2 / 4) ** 0.5 / (1 + pull)
    return Estimate(mean, max(0.0, centre - margin), min(1.0, centre + margin))


def pooled(tables: Strata) -> np.ndarray:
    """Return the samples of several tables as one array, for an interval on the mean of all.

    The tables are fixed, so the differences between them are no part of the error. Each table's
    samples are therefore moved to the mean of all, and only their spread within the table is kept.
    """
    deviations = []
    for samples in tables:
        bessel = (len(samples) / (len(samples) - 1)) ** 0.5  # each table's mean was estimated too
        deviations.append((samples - samples.mean()) * bessel)
    return np.concatenate(deviations) + np.concatenate(tables).mean()


def pooled_share(tables: Strata) -> Estimate:
    """Return the mean of samples from 0 to 1 at several fixed tables."""
    return estimate_share(pooled(tables))


def differences(first: Strata, second: Strata) -> Strata:
    """Subtract sample from sample, on the deals that both played."""
    first, second = in_common([first, second])
    return [ours - theirs for ours, theirs in zip(first, second, strict=True)]


def in_common(agents: Sequence[Strata]) -> list[Strata]:
    """Cut each table to the deals that all these agents played. Fewer are the first of more."""
    sizes = [min(map(len, of_table)) for of_table in zip(*agents, strict=True)]
    return [[wins[:size] for wins, size in zip(tables, sizes, strict=True)] for tables in agents]


def paired_difference(first: Strata, second: Strata) -> Estimate:
    """Return the difference between two means that were taken on the same deals."""
    return estimate_mean(pooled(differences(first, second)))


def share_across_tables(tables: Strata) -> Estimate:
    """Return Student's interval with each table's mean as one sample."""
    return within_0_and_1(estimate_mean(np.array([samples.mean() for samples in tables])))


def within_0_and_1(estimate: Estimate) -> Estimate:
    return Estimate(estimate.mean, max(estimate.low, 0.0), min(estimate.high, 1.0))


def too_few(samples: np.ndarray) -> list[str]:
    """Return a note if the samples show too little of their spread for Student's interval."""
    deals = len(samples)
    if deals >= ENOUGH_DEALS:
        return []
    _, counts = np.unique(samples.round(9), return_counts=True)
    unusual = deals - counts.max()
    if deals >= FEWEST_DEALS and unusual >= FEWEST_UNUSUAL:
        return []
    return [f"{deals} deals are too few for the intervals of payoffs and differences to hold"]
