"""A training run's `report.html`."""

import base64
from pathlib import Path
from typing import NamedTuple

from lingerstone.helpers.pages import render_page
from lingerstone.helpers.yaml_files import to_yaml
from lingerstone.reporting.grids import as_paragraph, share
from lingerstone.reporting.plots import plot

from .estimate import Estimate
from .training import TrainingResults, counts_deals

MOST_NAMES = 8  # of opponents, in the sentence that says which chose the agent


class Verdict(NamedTuple):
    """Whether the agent is above par against one opponent, with the figures that say so."""

    against: str
    verdict: str
    figures: str


def training_report(run: TrainingResults, name: str = "a run", source: str = "") -> str:
    """Return the page for the run of this name, whose config was made from the file `source`."""
    curves = ""
    if run.training.curve:
        curves = base64.b64encode(plot(run.learning_curves(narrow=True))).decode()
    return render_page(
        Path(__file__).with_name("report.html"),
        run=run,
        name=name,
        source=source,
        verdicts=_final_verdicts(run),
        validation_verdicts=_validation_verdicts(run),
        grids=run.grids(),
        as_paragraph=as_paragraph,
        curves=curves,
        most_names=MOST_NAMES,
        config=to_yaml(run.config),
    )


def _final_verdicts(run: TrainingResults) -> list[Verdict]:
    verdicts = []
    for one in run.results:
        of_deals = one.deal_win_rate if counts_deals(run.rules) else None
        verdicts.append(_verdict(one.against, one.win_rate, of_deals, one.par, one.cut_short))
    return verdicts


def _validation_verdicts(run: TrainingResults) -> list[Verdict]:
    """Judge the kept agent against the opponents that it met only in training and validation."""
    evaluated = {*run.config["evaluation"]["against"], *(one.against for one in run.results)}
    par = 1 / run.rules.players
    return [
        _verdict(
            opponent,
            win_rate,
            (point.deal_win_rates or {}).get(opponent),
            par,
            (point.cut_short or {}).get(opponent),
        )
        for point in run.training.curve
        if point.steps == run.training.kept_steps
        for opponent, win_rate in point.win_rates.items()
        if opponent not in evaluated
    ]


def _verdict(
    against: str, win_rate: Estimate, of_deals: Estimate | None, par: float, cut_short: float | None
) -> Verdict:
    """It goes by the share `of_deals`, if that is given."""
    win_rate = of_deals or win_rate
    figures = share(win_rate)
    if cut_short is not None:
        counted = "deals" if of_deals else "matches"
        figures += f" of {counted} won, with {cut_short:.1%} of matches cut short"
    if win_rate.low > par:
        return Verdict(against, "above par", figures)
    if win_rate.high < par:
        return Verdict(against, "below par", figures)
    return Verdict(against, "not clear of par", figures)
