"""Means with 95% intervals. Each sample is one deal, averaged over the seats it was played from."""

from typing import NamedTuple

import numpy as np

TAIL = 0.025


class Estimate(NamedTuple):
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
