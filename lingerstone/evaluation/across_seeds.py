"""Summing up training runs that differ only in their seed."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .intervals import SHARE, share_across, students_interval, widened, within
from .results.estimate import Estimate
from .results.evaluation import Result
from .results.stored import distinct
from .results.sweep import AcrossSeeds, MeanCurvePoint, SweepPoint
from .results.training import CurvePoint, TrainingResults, counts_deals


def sweep_point(
    label: str, settings: Mapping[str, Any], runs: Sequence[TrainingResults]
) -> SweepPoint:
    """Sum up one point of a sweep's grid, from one finished run for each seed."""
    # Every run lists the same opponents in the same order.
    by_opponent: dict[str, Sequence[Result]] = {
        results[0].against: results for results in zip(*(run.results for run in runs), strict=True)
    }
    win_rates = {}
    deal_win_rates = {}
    at_limit = {}
    cut_short = {}
    trained_against = []
    for against, results in by_opponent.items():
        win_rates[against] = across_seeds([one.win_rate for one in results], same_deals=True)
        of_deals = [one.deal_win_rate for one in results if one.deal_win_rate]
        if counts_deals(runs[0].rules) and len(of_deals) == len(results):
            deal_win_rates[against] = across_seeds(of_deals, same_deals=True)
        at_limit[against] = statistics.fmean(result.at_limit for result in results)
        shares_cut_short = [one.cut_short for one in results if one.cut_short is not None]
        if len(shares_cut_short) == len(results):
            cut_short[against] = statistics.fmean(shares_cut_short)
        if any(result.trained_against for result in results):
            trained_against.append(against)

    notes = [note for run in runs for note in run.notes]
    notes += [note for run in runs for result in run.results for note in result.notes]
    return SweepPoint(
        label=label,
        settings=dict(settings),
        config=runs[0].config,
        seeds=tuple(run.config["seed"] for run in runs),
        par=runs[0].results[0].par,
        win_rates=win_rates,
        curve=_mean_curve(runs),
        at_limit=at_limit,
        cut_short=cut_short or None,
        trained_against=tuple(trained_against),
        notes=tuple(distinct(notes)),
        deal_win_rates=deal_win_rates or None,
    )


def across_seeds(win_rates: Sequence[Estimate], same_deals: bool) -> AcrossSeeds:
    """Return the mean of one win rate for each seed.

    The runs of a sweep are evaluated on the same deals, whose luck does not average out over the
    seeds. But each is validated on deals of its own.
    """
    by_seed = tuple(one.mean for one in win_rates)
    if len(by_seed) == 1:
        return AcrossSeeds(mean=by_seed[0], low=None, high=None, by_seed=by_seed)
    mean, low, high = np.mean(win_rates, axis=0).tolist()
    if same_deals:
        margin = students_interval(np.array(by_seed)).high - mean
        estimate = within(SHARE, widened(Estimate(mean, low, high), margin))
    else:
        root = len(by_seed) ** 0.5
        from_deals = Estimate(mean, mean - (mean - low) / root, mean + (high - mean) / root)
        estimate = share_across(by_seed, from_deals)
    return AcrossSeeds(**estimate._asdict(), by_seed=by_seed)


def _mean_curve(runs: Sequence[TrainingResults]) -> tuple[MeanCurvePoint, ...]:
    """Average the learning curves, at the steps where every run has a point."""
    curves = [{point.steps: point for point in run.training.curve} for run in runs]
    return tuple(
        _mean_point([curve[steps] for curve in curves])
        for steps in curves[0]
        if all(steps in curve for curve in curves)
    )


def _mean_point(points: Sequence[CurvePoint]) -> MeanCurvePoint:
    def mean_of(rates: Sequence[Mapping[str, Estimate]]) -> dict[str, AcrossSeeds]:
        return {
            opponent: across_seeds([one[opponent] for one in rates], same_deals=False)
            for opponent in rates[0]
        }

    of_deals = [point.deal_win_rates for point in points if point.deal_win_rates]
    return MeanCurvePoint(
        steps=points[0].steps,
        win_rates=mean_of([point.win_rates for point in points]),
        deal_win_rates=mean_of(of_deals) if len(of_deals) == len(points) else None,
    )
