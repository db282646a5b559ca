"""One config over seeds and a grid of settings."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from lingerstone.envs.games.rules import Rules, make_rules
from lingerstone.reporting.charts import Chart, Curve, CurveChart, Dot, DotChart
from lingerstone.reporting.grids import Grid, as_paragraph, share
from lingerstone.reporting.spreadsheets import Row

from .evaluation import DEALS_WON_NOTE, TRAINED_AGAINST_NOTE, limit_cautions
from .stored import MAIN_CHART, StoredResults, as_json, distinct
from .training import DEALS_WON, MOST_CURVES

CURVES_CHART = "-curves"


@dataclass(frozen=True, kw_only=True)
class AcrossSeeds:
    """The mean of the win rates in `by_seed`, and its 95% interval. One seed gives no interval."""

    mean: float
    low: float | None
    high: float | None
    by_seed: tuple[float, ...] = ()


@dataclass(frozen=True, kw_only=True)
class MeanCurvePoint:
    """The win rate against each opponent in validation, after so many steps.

    It has `deal_win_rates` too if its runs are judged by those.
    """

    steps: int
    win_rates: dict[str, AcrossSeeds]
    deal_win_rates: dict[str, AcrossSeeds] | None = None


@dataclass(frozen=True, kw_only=True)
class SweepPoint:
    """The runs that differ only in their seed.

    Attributes:
        label: The settings as text.
        settings: This point's value for each key of the grid.
        config: That of its first run.
        seeds: Of the runs that finished.
        par: One over the number of players.
        win_rates: By opponent.
        curve: The mean learning curve.
        at_limit: The share of deals stopped at the play limit, by opponent.
        cut_short: The share of matches that never finished, by opponent, if it played matches.
        trained_against: Those of the opponents that the agents trained against.
        notes: Every caution on any of its runs.
        deal_win_rates: The share won of all the single deals, by opponent, if it played matches
            of so many deals with `scoring=win`. The plots then show these.
    """

    label: str
    settings: dict[str, Any]
    config: dict[str, Any] | None = None
    seeds: tuple[int, ...]
    par: float | None = None
    win_rates: dict[str, AcrossSeeds]
    curve: tuple[MeanCurvePoint, ...] = ()
    at_limit: dict[str, float]
    cut_short: dict[str, float] | None = None
    trained_against: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    deal_win_rates: dict[str, AcrossSeeds] | None = None

    @property
    def rules(self) -> Rules | None:
        """Those that it played by, unless an early file does not say."""
        if self.config is None:
            return None
        return make_rules(self.config["game"], self.config["rules"])

    @property
    def wins_words(self) -> str:
        """Say what its `win_rates` are shares of."""
        return "matches won" if self.cut_short else "win rate"


def _any_of(words: Iterable[str]) -> str:
    """For a heading or an axis, where the points of a sweep may count different things."""
    return " or ".join(distinct(list(words))) or "win rate"


@dataclass(frozen=True, kw_only=True)
class SweepResults(StoredResults):
    """What `sweep` finds: its `points`, and in `failed` the reason for each run that failed."""

    kind = "sweep"

    points: tuple[SweepPoint, ...]
    failed: dict[str, str]

    @property
    def _notes_on_failures(self) -> list[str]:
        return [f"{name} failed: {why}" for name, why in self.failed.items()]

    @property
    def _every_note(self) -> list[str]:
        on_points = [note for point in self.points for note in point.notes]
        return distinct([*on_points, *self._notes_on_failures, *self.notes])

    def grids(self) -> list[Grid]:
        has_matches = any(point.cut_short for point in self.points)
        has_deals = any(point.deal_win_rates for point in self.points)
        wins = [_any_of(point.wins_words for point in self.points).capitalize()]
        if has_deals:
            wins.append("Deals won")
        header = ["Settings", "Against", *wins, "Seeds", "At limit"]
        if has_matches:
            header.append("Cut short")
        rows = []
        for point in self.points:
            for against, win_rate in point.win_rates.items():
                met = against in point.trained_against
                row = [point.label, f"{against} *" if met else against, share(win_rate)]
                if has_deals:
                    row.append(share(point.deal_win_rates[against]) if point.deal_win_rates else "")
                row += [str(len(point.seeds)), f"{point.at_limit[against]:.1%}"]
                if has_matches:
                    row.append(f"{point.cut_short[against]:.1%}" if point.cut_short else "")
                rows.append(row)
        notes = ["Brackets hold 95% intervals over seeds and deals; one seed gives none."]
        if has_deals:
            notes.append(DEALS_WON_NOTE)
        if any(point.trained_against for point in self.points):
            notes.append(TRAINED_AGAINST_NOTE)
        return [Grid("Sweep", header, rows, [*notes, *self._every_note])]

    def csv_rows(self) -> list[Row]:
        rows: list[Row] = []
        for point in self.points:
            notes = as_paragraph([*point.notes, *self._notes_on_failures, *self.notes])
            for against, win_rate in point.win_rates.items():
                row = {
                    "settings": point.label,
                    "against": against,
                    "win_rate": as_json(win_rate),
                    "par": point.par,
                    "seeds": len(point.seeds),
                    "at_limit": point.at_limit[against],
                    "trained_against": against in point.trained_against,
                }
                if point.cut_short:
                    row["cut_short"] = point.cut_short[against]
                if point.deal_win_rates:
                    row["deal_win_rate"] = as_json(point.deal_win_rates[against])
                rows.append(row | {"rules": str(point.rules or ""), "notes": notes})
        return rows

    def charts(self) -> dict[str, Chart]:
        """Return the final win rates and the learning curves, where there are any."""
        charts: dict[str, Chart] = {}
        if self.points:
            charts[MAIN_CHART] = self._win_rates_chart()
        curves = self._curves()
        if curves:
            measure = _any_of(
                DEALS_WON if point.curve[0].deal_win_rates else point.wins_words
                for point in self.points
                if point.curve
            )
            charts[CURVES_CHART] = CurveChart(
                curves, key="bands: 95% across seeds", measure=measure
            )
        return charts

    def _win_rates_chart(self) -> DotChart:
        dots = [
            Dot(row, win_rate, point.par, panel=f"against {against}")
            for row, point in enumerate(self.points)
            for against, win_rate in (point.deal_win_rates or point.win_rates).items()
        ]
        measure = _any_of(
            DEALS_WON if point.deal_win_rates else point.wins_words for point in self.points
        )
        return DotChart(
            title="",
            rows=[point.label for point in self.points],
            dots=dots,
            axis_label=f"{measure}, with 95% intervals over seeds and deals (dashed: par)",
        )

    def _curves(self) -> list[Curve]:
        curves = []
        for point in self.points:
            if not point.curve:
                continue
            steps = [one.steps for one in point.curve]
            for opponent in list(point.curve[0].win_rates)[:MOST_CURVES]:
                win_rates = [(one.deal_win_rates or one.win_rates)[opponent] for one in point.curve]
                curves.append(Curve(opponent, steps, win_rates, point.par, series=point.label))
        return curves

    def cautions(self) -> list[str]:
        cautions = distinct([str(point.rules) for point in self.points if point.rules])
        cautions += limit_cautions(
            [one for point in self.points for one in point.at_limit.values()],
            [one for point in self.points for one in (point.cut_short or {}).values()],
        )
        met = distinct([against for point in self.points for against in point.trained_against])
        if met:
            cautions.append(f"Met in training: {', '.join(met)}.")
        return [*cautions, *self._every_note]
