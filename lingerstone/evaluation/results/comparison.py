"""Two agents on the same deals."""

from dataclasses import dataclass
from os import PathLike
from typing import Any

from lingerstone.reporting.charts import Chart, Dot, DotChart
from lingerstone.reporting.grids import Grid, points, signed
from lingerstone.reporting.spreadsheets import Row

from .estimate import Estimate
from .evaluation import (
    BY_DEAL_CHART,
    EvaluationResults,
    Result,
    by_deal_chart,
    cautions_on,
    dots_label,
    has_series,
    how_played,
    wins_words,
)
from .stored import MAIN_CHART, ResultsAtTable, as_json, distinct


@dataclass(frozen=True)
class Comparison:
    """Two agents on the same deals.

    Attributes:
        first: The first agent's result.
        second: The second agent's result.
        win_rate_difference: The first agent's win rate minus the second's.
        payoff_difference: The first agent's mean payoff minus the second's.
        notes: Cautions on the differences.
        deal_win_rate_difference: In matches, the first agent's `deal_win_rate` minus the second's.
    """

    first: Result
    second: Result
    win_rate_difference: Estimate
    payoff_difference: Estimate
    notes: tuple[str, ...] = ()
    deal_win_rate_difference: Estimate | None = None

    def to_dict(self) -> dict[str, Any]:
        """Return it as it stands in JSON."""
        return as_json(self)

    def save(self, path: str | PathLike[str]) -> None:
        """Write a new file, as `Result.save` does."""
        first = self.first
        ComparisonResults(rules=first.rules, seed=first.seed, comparisons=(self,)).save(path)


@dataclass(frozen=True, kw_only=True)
class ComparisonResults(ResultsAtTable):
    """What `evaluate --compare` finds: in `comparisons`, the same two agents at each table."""

    kind = "comparison"

    comparisons: tuple[Comparison, ...]

    @property
    def _firsts(self) -> tuple[Result, ...]:
        return tuple(pair.first for pair in self.comparisons)

    @property
    def _seconds(self) -> tuple[Result, ...]:
        return tuple(pair.second for pair in self.comparisons)

    @property
    def _notes_on_differences(self) -> list[str]:
        return distinct([*(note for pair in self.comparisons for note in pair.notes), *self.notes])

    def grids(self) -> list[Grid]:
        each_agent = [
            EvaluationResults(rules=self.rules, seed=self.seed, results=results).overall_grid()
            for results in (self._firsts, self._seconds)
        ]
        wins = [f"{wins_words(self.rules).capitalize()}, points"]
        if self.comparisons[0].deal_win_rate_difference:
            wins.append("Deals won, points")
        differences = Grid(
            title=f"{self._firsts[0].agent} minus {self._seconds[0].agent}, on the same deals",
            header=["Against", *wins, "Mean payoff"],
            rows=[
                [
                    pair.first.against,
                    *map(
                        points,
                        filter(None, [pair.win_rate_difference, pair.deal_win_rate_difference]),
                    ),
                    signed(pair.payoff_difference),
                ]
                for pair in self.comparisons
            ],
            notes=self._notes_on_differences,
        )
        return [*each_agent, differences]

    def csv_rows(self) -> list[Row]:
        """Return a row for each agent at each table. The first agent's has the differences."""
        rows = []
        for pair in self.comparisons:
            differences = {
                "win_rate_difference": as_json(pair.win_rate_difference),
                "payoff_difference": as_json(pair.payoff_difference),
            }
            if pair.deal_win_rate_difference:
                differences["deal_win_rate_difference"] = as_json(pair.deal_win_rate_difference)
            rows.append(self._csv_row({**differences, **as_json(pair.first)}, pair.notes))
            rows.append(self._csv_row(as_json(pair.second)))
        return rows

    def charts(self) -> dict[str, Chart]:
        by_agent = {
            f"{number}. {results[0].agent}": results
            for number, results in enumerate((self._firsts, self._seconds), start=1)
        }
        dots = [
            Dot(row, result.win_rate, result.par, series)
            for series, results in by_agent.items()
            for row, result in enumerate(results)
        ]
        rows = [result.against for result in self._firsts]
        chart = DotChart("Two agents against a table of", rows, dots, dots_label(self.rules))
        if has_series([*self._firsts, *self._seconds]):
            return {MAIN_CHART: chart, BY_DEAL_CHART: by_deal_chart(by_agent)}
        return {MAIN_CHART: chart}

    def cautions(self) -> list[str]:
        first = self._firsts[0]
        setting = how_played(self.rules, first.deals, self.seed, first.duplicate)
        on_agents = cautions_on([*self._firsts, *self._seconds])
        return distinct([setting, *on_agents, *self._notes_on_differences])
