"""Summing up training runs that differ only in their seed."""

import statistics
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .intervals import estimate_mean
from .results.evaluation import Result
from .results.stored import distinct
from .results.sweep import AcrossSeeds, MeanCurvePoint, SweepPoint
from .results.training import TrainingResults

EQUAL_SEEDS_NOTE = (
    "Where every seed won equally often, the interval has no width and does not hold."
)


def sweep_point(
    label: str, settings: Mapping[str, Any], runs: Sequence[TrainingResults]
) -> SweepPoint:
    """Sum up one point of a sweep's grid, from one finished run for each seed."""
    # Every run lists the same opponents in the same order.
    by_opponent: dict[str, Sequence[Result]] = {
        results[0].against: results for results in zip(*(run.results for run in runs), strict=True)
    }
    win_rates = {}
    at_limit = {}
    cut_short = {}
    trained_against = []
    for against, results in by_opponent.items():
        win_rates[against] = across_seeds([result.win_rate.mean for result in results])
        at_limit[against] = statistics.fmean(result.at_limit for result in results)
        shares_cut_short = [one.cut_short for one in results if one.cut_short is not None]
        if len(shares_cut_short) == len(results):
            cut_short[against] = statistics.fmean(shares_cut_short)
        if any(result.trained_against for result in results):
            trained_against.append(against)

    notes = [note for run in runs for note in run.notes]
    notes += [note for run in runs for result in run.results for note in result.notes]
    if any(len(runs) > 1 and len(set(one.by_seed)) == 1 for one in win_rates.values()):
        notes.append(EQUAL_SEEDS_NOTE)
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
    )


def across_seeds(win_rates: Sequence[float]) -> AcrossSeeds:
    """Return the mean of one win rate for each seed, with Student's interval."""
    by_seed = tuple(win_rates)
    if len(by_seed) == 1:
        return AcrossSeeds(mean=by_seed[0], low=None, high=None, by_seed=by_seed)
    mean, low, high = estimate_mean(np.array(by_seed))
    return AcrossSeeds(mean=mean, low=max(low, 0.0), high=min(high, 1.0), by_seed=by_seed)


def _mean_curve(runs: Sequence[TrainingResults]) -> tuple[MeanCurvePoint, ...]:
    """Average the learning curves, at the steps where every run has a point."""
    curves = [{point.steps: point.win_rates for point in run.training.curve} for run in runs]
    mean_curve = []
    for steps, opponents in curves[0].items():
        if all(steps in curve for curve in curves):
            win_rates = {
                opponent: across_seeds([curve[steps][opponent].mean for curve in curves])
                for opponent in opponents
            }
            mean_curve.append(MeanCurvePoint(steps=steps, win_rates=win_rates))
    return tuple(mean_curve)
