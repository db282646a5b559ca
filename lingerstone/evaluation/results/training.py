"""A training run: how it learned, and how the agent that it kept plays."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from lingerstone.envs.games.rules import Rules
from lingerstone.reporting.charts import Chart, Curve, CurveChart

from .estimate import Estimate
from .evaluation import (
    EvaluationResults,
    Result,
    cautions_on,
    limit_cautions,
    trained_against_cautions,
    wins_words,
)
from .stored import MAIN_CHART, distinct

MOST_CURVES = 12  # a larger pool would make a plot that nobody can read
DEALS_WON = "deals won"


def counts_deals(rules: Rules) -> bool:
    """Whether training is judged by the deals won, as protocol 2 is, and not by the matches.

    It is if a match is only so many deals, each of which is played for the win.
    """
    return rules.is_match and rules.scoring == "win" and rules.target is None


@dataclass(frozen=True, kw_only=True)
class CurvePoint:
    """One validation during training.

    Attributes:
        steps: How many had been trained on by then.
        win_rates: By the opponent's spec.
        cut_short: The share of matches that never finished, by the opponent's spec. It is `None`
            where the rules have no matches.
        deal_win_rates: The share won of all the single deals of matches, if the run is judged by
            that. Those of earlier releases are judged by the matches.
    """

    steps: int
    win_rates: dict[str, Estimate]
    cut_short: dict[str, float] | None = None
    deal_win_rates: dict[str, Estimate] | None = None

    @property
    def scores(self) -> dict[str, Estimate]:
        """The rates by which the run is judged."""
        return self.deal_win_rates or self.win_rates

    @classmethod
    def of(cls, steps: int, results: Mapping[str, Result], by_deals: bool) -> Self:
        win_rates = {spec: result.win_rate for spec, result in results.items()}
        cut_short = {
            spec: result.cut_short
            for spec, result in results.items()
            if result.cut_short is not None
        }
        of_deals = {spec: one.deal_win_rate for spec, one in results.items() if one.deal_win_rate}
        return cls(
            steps=steps,
            win_rates=win_rates,
            cut_short=cut_short or None,
            deal_win_rates=of_deals if by_deals else None,
        )


@dataclass(frozen=True, kw_only=True)
class Training:
    """How a run's training went.

    Attributes:
        steps: How many it trained for.
        decisions_learned: How many decisions went into its gradients.
        seconds: Spent on training and validation.
        device: Such as `cpu` or `cuda`.
        kept_steps: The step whose agent was kept.
        chosen_against: The opponents that chose that step; none if the last step was kept.
        curve: Every validation, in order.
        trained_against: The run's opponents, and those of any agent that it built on. It is `None`
            in the results of earlier releases.
    """

    steps: int
    decisions_learned: int
    seconds: float
    device: str
    kept_steps: int
    chosen_against: tuple[str, ...] = ()
    curve: tuple[CurvePoint, ...]
    trained_against: tuple[str, ...] | None = None

    @property
    def opponents(self) -> list[str]:
        """Those that the agent was validated against."""
        return distinct([spec for point in self.curve for spec in point.win_rates])


@dataclass(frozen=True, kw_only=True)
class TrainingResults(EvaluationResults):
    """What `train` finds: an evaluation of the agent, with its `config` and its `training`."""

    kind = "run"

    config: dict[str, Any]
    training: Training

    def charts(self) -> dict[str, Chart]:
        """Return the learning curves or, if the run never validated, its final win rates."""
        if not self.training.curve:
            return super().charts()
        return {MAIN_CHART: self.learning_curves()}

    def cautions(self) -> list[str]:
        on_results = cautions_on(self.results, self.training.trained_against or ())
        return [self._how_played, *on_results, *self.notes]

    def cautions_on_charts(self) -> list[str]:
        curve = self.training.curve
        if not curve:
            return self.cautions()
        cut_short = [share for point in curve for share in (point.cut_short or {}).values()]
        cautions = [
            f"{self.rules}; on the validation deals, with 95% bands",
            *limit_cautions(at_limit=[], cut_short=cut_short),
            *trained_against_cautions(self.results, self.training.trained_against or ()),
        ]
        opponents = len(self.training.opponents)
        if opponents > MOST_CURVES:
            cautions.append(f"These are the first {MOST_CURVES} of {opponents} opponents.")
        return distinct([*cautions, *self.notes])

    def learning_curves(self, narrow: bool = False) -> CurveChart:
        curves = []
        for opponent in self.training.opponents[:MOST_CURVES]:
            measured = [point for point in self.training.curve if opponent in point.win_rates]
            steps = [point.steps for point in measured]
            win_rates = [point.scores[opponent] for point in measured]
            curves.append(Curve(opponent, steps, win_rates, par=1 / self.rules.players))
        return CurveChart(
            curves,
            "dotted: the step kept",
            self.training.kept_steps,
            narrow,
            measure=DEALS_WON if self.training.curve[0].deal_win_rates else wins_words(self.rules),
        )
