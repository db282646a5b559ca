"""Validation: measuring the agent during training, to draw its curves and choose its weights."""

from collections.abc import Mapping, Sequence

import numpy as np

from lingerstone.envs.players.bots import Bot
from lingerstone.evaluation.intervals import estimate_share
from lingerstone.evaluation.measure import measure
from lingerstone.evaluation.results.estimate import Estimate
from lingerstone.evaluation.results.evaluation import Result
from lingerstone.evaluation.results.training import CurvePoint, counts_deals
from lingerstone.helpers.progress import OnProgress

from .settings import Config

# A pool of up to this many tables has a curve for each. A larger one has one curve in all.
MAX_SEPARATE_TABLES = 8


class Validator:
    """Measures an agent against the judges, and against the baselines of the final evaluation.

    The judges are the opponents that it trains against, or `basic` if there are none. Only they
    count toward its score, so that the other baselines remain opponents that it has never met.
    """

    def __init__(self, config: Config, threads: int, curve_so_far: Sequence[CurvePoint]) -> None:
        self._config = config
        self._threads = threads
        self.judges = config.opponent_weights or {"basic": 1}
        self._is_pooled = len(self.judges) > MAX_SEPARATE_TABLES
        # A run that an earlier release began has its best score in matches, and so keeps to them.
        self._by_deals = counts_deals(config.resolved_rules) and all(
            point.deal_win_rates for point in curve_so_far
        )

    @property
    def main_curve(self) -> str:
        """The name of the curve that the progress line quotes."""
        return f"pool of {len(self.judges)}" if self._is_pooled else next(iter(self.judges))

    def is_due(self, iteration: int) -> bool:
        """Whether to validate after so many iterations.

        The run is cut into `validation.times` equal parts, and is validated at its start and
        whenever it has completed another part.
        """
        times = self._config.validation.times
        parts_done = iteration * times // self._config.iterations
        parts_done_before = (iteration - 1) * times // self._config.iterations
        return parts_done > parts_done_before

    def validate(self, agent: Bot, steps: int, on_progress: OnProgress) -> CurvePoint:
        """Measure an agent that has trained for so many steps."""
        names = list(self._config.evaluation.against)
        if not self._is_pooled:
            names += self.judges
        deals = self._config.validation.deals
        results = {
            name: self._measure(agent, name, deals, "validation", on_progress)
            for name in dict.fromkeys(names)
        }
        point = CurvePoint.of(steps, results, self._by_deals)
        if self._is_pooled:
            self._add_pool(point, agent, on_progress)
        return point

    def score(self, point: CurvePoint) -> float:
        """The one figure by which weights are chosen: the win rate against the judges."""
        if self._is_pooled:
            return point.scores[self.main_curve].mean
        return self._mean_over_judges(point.scores).mean

    def _add_pool(self, point: CurvePoint, agent: Bot, on_progress: OnProgress) -> None:
        """The tables share `validation.deals` by their weights, and each has deals of its own."""
        shares = shared_deals(self._config.validation.deals, list(self.judges.values()))
        results = [
            self._measure(agent, name, deals, f"validation {number}", on_progress)
            for number, (name, deals) in enumerate(zip(self.judges, shares, strict=True))
            if deals > 0
        ]
        wins = np.concatenate([one.outcomes.wins for one in results])  # [deal, seat]
        point.win_rates[self.main_curve] = estimate_share(wins.mean(axis=1))
        if point.deal_win_rates is not None:
            samples = np.concatenate([one.deal_win_samples for one in results])
            point.deal_win_rates[self.main_curve] = estimate_share(samples)
        if point.cut_short is not None:
            decided = np.concatenate([one.outcomes.decided for one in results])
            point.cut_short[self.main_curve] = float((~decided).mean())

    def _measure(
        self, agent: Bot, table_name: str, deals: int, purpose: str, on_progress: OnProgress
    ) -> Result:
        config = self._config
        return measure(
            agent,
            config.table(table_name),
            config.resolved_rules,
            deals,
            config.seed,
            purpose=purpose,
            threads=self._threads,
            on_progress=on_progress,
        )

    def _mean_over_judges(self, win_rates: Mapping[str, Estimate]) -> Estimate:
        """The weighted mean of their win rates, and likewise of the ends of their intervals."""
        total = sum(np.array(win_rates[name]) * weight for name, weight in self.judges.items())
        mean, low, high = np.divide(total, sum(self.judges.values())).tolist()
        return Estimate(mean, low, high)

    def upgraded(self, point: CurvePoint) -> CurvePoint:
        """A point from a checkpoint, with the same curves as `validate` gives.

        Release 0.2 kept a curve for every table of a large pool. Those are averaged into one.
        """
        if not self._is_pooled or self.main_curve in point.win_rates:
            return point
        win_rates = {name: point.win_rates[name] for name in self._config.evaluation.against}
        win_rates[self.main_curve] = self._mean_over_judges(point.win_rates)
        return CurvePoint(steps=point.steps, win_rates=win_rates)


def shared_deals(deals: int, weights: list[float]) -> list[int]:
    """Share out deals in proportion to these weights.

    They go in pairs, since a measurement takes at least two. Where there are too few to go round,
    the tables that get some are spread evenly through the list.
    """
    pairs = deals // 2
    pairs_up_to_each = np.round(pairs * np.cumsum(weights) / np.sum(weights)).astype(int)
    return (2 * np.diff(pairs_up_to_each, prepend=0)).tolist()
