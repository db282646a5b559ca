"""An agent's figures under protocol 1 of the benchmark."""

from dataclasses import dataclass
from typing import Any

from lingerstone.reporting.charts import Chart, Dot, DotChart
from lingerstone.reporting.grids import Grid, points, share
from lingerstone.reporting.spreadsheets import Row

from .estimate import Estimate
from .evaluation import (
    INTERVALS_NOTE,
    TRAINED_AGAINST_NOTE,
    Result,
    episodes_word,
    limit_cautions,
    limit_cells,
    limit_header,
    opponent_label,
)
from .stored import MAIN_CHART, ResultsAtTable, as_json, distinct
from .suite_shared import SCORE, TRAINING, Compared, notes_on_standard, styles_met_in_words

OWN_FAMILY = "own"  # in place of a style's family, for a user's own opponent
MOST_STYLES_SHOWN = 30  # in a table or a plot, which must fit on a page


@dataclass(frozen=True, kw_only=True)
class SuiteTable(Result):
    """The agent at one of the suite's tables.

    Attributes:
        wins_by_deal: Its share of each deal's wins.
        split: `test` or `training`.
        family: The style's family; `None` at a table that draws from many styles.
    """

    wins_by_deal: tuple[float, ...] | None = None
    split: str
    family: str | None


@dataclass(frozen=True, kw_only=True)
class SuiteResults(ResultsAtTable):
    """What `suite` finds. Intervals are over the deals, for these very styles, unless they say.

    Attributes:
        protocol: Its number.
        standard: Whether the rules, the deals, the seed and the opponents were the protocol's.
        agent: Its name.
        opponents: The name of the user's own split, if that stood in for the test split.
        win_rate: The score: on the whole test split.
        uniform_win_rate: At the test tables where all the rivals have one style.
        win_rate_across_styles: The same mean, with an interval that takes the test styles as a
            sample of the styles that there might be.
        mixed_win_rate: At the test tables where each rival draws a style.
        training_win_rate: On the training split.
        gap: The win rate on the training split minus that on the test split.
        worst: The test styles that it wins least against, worst first.
        at_limit: The share of the test split's deals that stopped at the play limit.
        cut_short: The share of the test split's matches that never finished, if it played matches.
        milliseconds_a_move: The mean time for a move with a choice.
        trained_on_test_styles: Those that it met in training; `None` if that is not known.
        comparison: With a second agent that played the same deals, if one did.
        results: Every table, with the single test styles first.
    """

    kind = "suite"

    protocol: int
    standard: bool
    agent: str
    opponents: str | None = None
    win_rate: Estimate
    uniform_win_rate: Estimate
    win_rate_across_styles: Estimate | None = None
    mixed_win_rate: Estimate
    training_win_rate: Estimate
    gap: Estimate
    worst: tuple[str, ...]
    at_limit: float
    cut_short: float | None = None
    milliseconds_a_move: float | None = None
    trained_on_test_styles: tuple[str, ...] | None
    comparison: Compared | None = None
    results: tuple[SuiteTable, ...]

    @classmethod
    def _fields_from(cls, stored: dict[str, Any]) -> dict[str, Any]:
        # The suite shows no seat's wins, so a file may have been trimmed of them.
        results = [{"wins_by_seat": []} | table for table in stored["results"]]
        return super()._fields_from(stored | {"results": results})

    @property
    def _styles(self) -> list[SuiteTable]:
        """The tables of one test style each, worst first."""
        styles = [table for table in self.results if table.family]
        return sorted(styles, key=lambda table: table.win_rate.mean)

    @property
    def _styles_shown(self) -> list[SuiteTable]:
        return self._styles[:MOST_STYLES_SHOWN]

    @property
    def _notes_on_styles_shown(self) -> list[str]:
        if len(self._styles) <= MOST_STYLES_SHOWN:
            return []
        return [f"Only the worst {MOST_STYLES_SHOWN} styles are shown; the JSON and CSV have all."]

    @property
    def _setting(self) -> str:
        return f"{self.rules}; protocol {self.protocol}, seed {self.seed}"

    @property
    def _test_styles_met(self) -> str:
        return styles_met_in_words(self.trained_on_test_styles)

    @property
    def _notes_on_the_whole(self) -> list[str]:
        scope = f"Intervals hold for these {len(self._styles)} test styles only"
        if self.win_rate_across_styles is not None:
            scope += ", except the one across styles, which treats them as a sample"
        return [f"{scope}.", *notes_on_standard(self.standard, self.opponents)]

    @property
    def _notes_on_tables(self) -> list[str]:
        return distinct([note for table in self.results for note in table.notes])

    def grids(self) -> list[Grid]:
        grids = [self._summary_grid(), self._styles_grid()]
        if self.comparison:
            grids.append(self.comparison.grid(self.agent, "deals"))
        return grids

    def _summary_grid(self) -> Grid:
        rows = [
            (f"Win rate on these {len(self._styles)} test styles", share(self.win_rate)),
            ("  at uniform tables", share(self.uniform_win_rate)),
            ("  at mixed tables", share(self.mixed_win_rate)),
        ]
        if self.win_rate_across_styles is not None:
            rows.append(("Across styles, at uniform tables", share(self.win_rate_across_styles)))
        rows += [
            ("Par", f"{self.results[0].par:.1%}"),
            ("Win rate on the training split", share(self.training_win_rate)),
            ("Gap, training less test, points", points(self.gap)),
            ("Worst styles", ", ".join(self.worst)),
            ("Deals at the play limit", f"{self.at_limit:.1%}"),
        ]
        if self.cut_short is not None:
            rows.append(("Matches cut short", f"{self.cut_short:.1%}"))
        if self.milliseconds_a_move is not None:
            rows.append(("Time a move", f"{self.milliseconds_a_move:.2g} ms"))
        rows.append(("Trained on a test style", self._test_styles_met))
        notes = [INTERVALS_NOTE, *self._notes_on_the_whole, *self._notes_on_tables, *self.notes]
        return Grid(f"{self.agent}: {self._setting}", ["Measure", "Result"], rows, notes)

    def _styles_grid(self) -> Grid:
        played = f"{self.results[0].deals:,} {episodes_word(self.rules)}"
        rows = [
            [opponent_label(table), str(table.family), share(table.win_rate), *limit_cells(table)]
            for table in self._styles_shown
        ]
        stars = [TRAINED_AGAINST_NOTE] if self.trained_on_test_styles else []
        return Grid(
            title=f"Against a table of each test style, on {played} from every seat",
            header=["Style", "Family", "Win rate", *limit_header(self._styles)],
            rows=rows,
            notes=[*stars, *self._notes_on_styles_shown],
        )

    def csv_rows(self) -> list[Row]:
        """Return a row for each table, one for the whole test split, and any comparison's."""
        whole = {
            "agent": self.agent,
            "against": "whole test split",
            "win_rate": as_json(self.win_rate),
            "at_limit": self.at_limit,
            "notes": self._notes_on_tables,
        }
        if self.cut_short is not None:
            whole["cut_short"] = self.cut_short
        if self.win_rate_across_styles is not None:
            whole["win_rate_across_styles"] = as_json(self.win_rate_across_styles)
        on_every_row = {
            "protocol": self.protocol,
            "standard": self.standard,
            "trained_on_test_styles": self._test_styles_met,
        }
        rows = [*map(as_json, self.results), whole]
        if self.comparison:
            rows += self.comparison.csv_figures(self.agent)
        return [self._csv_row(figures | on_every_row, self._notes_on_the_whole) for figures in rows]

    def charts(self) -> dict[str, Chart]:
        par = self.results[0].par
        rows = [table.against for table in self._styles_shown]
        dots = [
            Dot(row, table.win_rate, par, series=str(table.family))
            for row, table in enumerate(self._styles_shown)
        ]
        dots.sort(key=lambda dot: dot.series)  # so that a family has one colour for every agent
        totals = {
            "mixed tables": self.mixed_win_rate,
            "whole test split": self.win_rate,
            "across styles": self.win_rate_across_styles,
            "training split": self.training_win_rate,
        }
        for label, win_rate in totals.items():
            if win_rate is not None:
                dots.append(Dot(len(rows), win_rate, par, series="many styles"))
                rows.append(label)
        if self.comparison:
            for label, measure in (("whole test split", SCORE), ("training split", TRAINING)):
                theirs = self.comparison.measures[measure].second
                dots.append(Dot(rows.index(label), theirs, par, series=self.comparison.agent))
        return {MAIN_CHART: DotChart(f"{self.agent} against the test styles", rows, dots)}

    def cautions_on_charts(self) -> list[str]:
        return [*self.cautions(), *self._notes_on_styles_shown]

    def cautions(self) -> list[str]:
        return [
            self._setting,
            *self._notes_on_the_whole,
            f"Trained on a test style: {self._test_styles_met}.",
            *limit_cautions([self.at_limit], [self.cut_short]),
            *self._notes_on_tables,
            *(self.comparison.notes if self.comparison else ()),
            *self.notes,
        ]
