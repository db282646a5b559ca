"""A figure with its interval. `lingerstone/evaluation/intervals.py` computes these."""

from typing import NamedTuple


class Estimate(NamedTuple):
    """A `mean`, and its 95% interval from `low` to `high`."""

    mean: float
    low: float
    high: float
