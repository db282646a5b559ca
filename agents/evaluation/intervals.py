"""Means with 95% intervals. Each sample is one deal, averaged over the seats it was played from."""

from typing import NamedTuple

import numpy as np

TAIL = 0.025
FEWEST_DEALS, FEWEST_UNUSUAL, ENOUGH_DEALS = 10, 5, 100


class Estimate(NamedTuple):
    """A `mean`, and its 95% interval from `low` to `high`."""

    mean: float
    low: float
    high: float


def _margin_in_errors(samples: np.ndarray) -> float:
    from scipy.special import stdtrit  # here, to keep it out of `import lingerstone`

    return float(stdtrit(len(samples) - 1, 1 - TAIL))


def estimate_mean(samples: np.ndarray) -> Estimate:
    """Student's interval, for two samples or more."""
    mean = float(samples.mean())
    margin = _margin_in_errors(samples) * float(samples.std(ddof=1)) / len(samples) ** 0.5
    return Estimate(mean, mean - margin, mean + margin)


def too_few(samples: np.ndarray) -> list[str]:
    """A note, where Student's interval cannot be trusted: it rests on a spread hardly seen."""
    if len(samples) >= ENOUGH_DEALS:
        return []
    unusual = len(samples) - np.unique(samples.round(9), return_counts=True)[1].max()
    if len(samples) >= FEWEST_DEALS and unusual >= FEWEST_UNUSUAL:
        return []
    return [
        f"{len(samples)} deals are too few for the intervals of payoffs and differences to hold"
    ]


def estimate_share(samples: np.ndarray) -> Estimate:
    """For samples in [0, 1]: Wilson's interval at the sample size that their variance is worth."""
    mean = float(samples.mean())
    if np.ptp(samples) < 1e-12:
        unseen = 1 - TAIL ** (1 / len(samples))  # so many deals could differ and yet none be drawn
        return Estimate(mean, mean * (1 - unseen), mean + (1 - mean) * unseen)
    worth = mean * (1 - mean) * len(samples) / float(samples.var(ddof=1))
    pull = _margin_in_errors(samples) ** 2 / worth
    centre = (mean + pull / 2) / (1 + pull)
    margin = (pull * mean * (1 - mean) + pull**2 / 4) ** 0.5 / (1 + pull)
    return Estimate(mean, max(0.0, centre - margin), min(1.0, centre + margin))
