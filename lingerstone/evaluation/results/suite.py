"""An agent's figures in the benchmark, under either protocol.

Protocol 2 has all the totals of protocol 1, and adds figures by deal number, named styles apart
from the score, and strong tables. A result shows those that it has.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any

from lingerstone.reporting.charts import Chart, Curve, Dot, DotChart, SeriesChart
from lingerstone.reporting.grids import Grid, points, share
from lingerstone.reporting.spreadsheets import Row

from .estimate import Estimate
from .evaluation import (
    INTERVALS_NOTE,
    TRAINED_AGAINST_NOTE,
    episodes_word,
    limit_cautions,
    limit_cells,
    limit_header,
    opponent_label,
)
from .stored import MAIN_CHART, ResultsAtTable, as_json, distinct
from .suite_parts import (
    LATE_DEALS,
    MIXED,
    NAMED_STYLES,
    SCORE,
    TRAINING,
    UNIFORM,
    Compared,
    DealsTable,
    SeriesTable,
    WinRates,
    strong_table_label,
)

MOST_STYLES_SHOWN = 30  # in a table or a plot, which must fit on a page
NO_PAST_NOTE = (
    "The agent cannot use earlier deals, so its forgetful series are the same, and were not played."
)
FORGETFUL = "made to forget"


def time_in_words(milliseconds: float) -> str:
    return f"{milliseconds:.2g}" if milliseconds < 10 else f"{milliseconds:,.0f}"


def styles_met_in_words(met: Sequence[str] | None) -> str:
    if met is None:
        return "unknown"
    return ", ".join(met) or "no"


@dataclass(frozen=True, kw_only=True)
class ResultsOfProtocol(ResultsAtTable):
    """How a suite was played, whether by one agent or by many runs.

    Attributes:
        protocol: Its number.
        standard: Whether the rules, the deals, the seed and the opponents were the protocol's.
        opponents: The name of the user's own split, if that stood in for the test split.
        par: One over the number of players.
        cards_sha256: A digest of every card that the agents played, which `verify` checks. It is
            `None` if the cards were not kept.
    """

    file_name = "suite"

    protocol: int
    standard: bool
    opponents: str | None = None
    par: float
    cards_sha256: str | None = None

    @property
    def _setting(self) -> str:
        return f"{self.rules}; protocol {self.protocol}, seed {self.seed}"

    @property
    def _rivals(self) -> str:
        """Those of the score."""
        return self.opponents or ("these test styles" if self.protocol == 1 else "test strangers")

    @property
    def _scope(self) -> str:
        """What the intervals hold for."""
        if self.protocol == 1:
            return "Intervals hold for these test styles only."
        if self.opponents is None:
            return "The score's interval is over deals and strangers, from the test families only."
        return "The score's interval is over deals and draws from these opponents, and no others."

    @property
    def _notes_on_the_whole(self) -> list[str]:
        if self.standard:
            return [self._scope]
        why = "the rules, deals, seats or seed are not the protocol's"
        if self.opponents is not None:
            why = f"the score is against {self.opponents}"
        advice = "do not compare these with standard results, such as the leaderboard's"
        return [self._scope, f"Not standard: {why}, so {advice}."]

    def _csv_row(self, figures: Row, notes: Sequence[str] = ()) -> Row:
        played = {"par": self.par, "protocol": self.protocol, "standard": self.standard}
        return super()._csv_row({**figures, **played}, [*self._notes_on_the_whole, *notes])


@dataclass(frozen=True, kw_only=True)
class SuiteResults(WinRates, ResultsOfProtocol):
    """What `suite` finds for one agent. The fields of `WinRates` are those of the score.

    Attributes:
        agent: Its name.
        uniform_win_rate: The score at the tables where all the rivals have one style.
        mixed_win_rate: The score at the tables where each rival has its own.
        named_styles: Under protocol 2, against a table of each of the named test styles.
        win_rate_across_styles: The mean over the tables of one named style each, with an interval
            that takes them as a sample of the styles that there might be.
        worst: The named styles that it wins least against, worst first.
        training_win_rate: On the training split.
        gap: `training_win_rate` minus the score.
        cut_short: Under protocol 1, the share of the score's matches that never finished, if the
            rules have matches.
        played_forgetfully: Under protocol 2, false if the agent cannot use its past. The forgetful
            figures are then copies of the others.
        illegal: The share of all its answers that were not legal cards. It is `None` if such an
            answer would have been an error.
        milliseconds_a_move: All its time in some further games, in which it is asked for one card
            at a time, divided by its moves with a choice.
        trained_on_test_styles: The test styles and strangers that it met in training; `None` if
            that is not known.
        comparison: With a second agent that played the same deals, if one did.
        results: Every table.
    """

    kind = "suite"

    agent: str
    uniform_win_rate: Estimate
    mixed_win_rate: Estimate
    named_styles: WinRates | None = None
    win_rate_across_styles: Estimate | None = None
    worst: tuple[str, ...]
    training_win_rate: Estimate
    gap: Estimate
    cut_short: float | None = None
    played_forgetfully: bool | None = None
    illegal: float | None = None
    milliseconds_a_move: float | None = None
    trained_on_test_styles: tuple[str, ...] | None
    comparison: Compared | None = None
    results: tuple[DealsTable, ...] | tuple[SeriesTable, ...]

    @classmethod
    def _fields_from(cls, stored: dict[str, Any]) -> dict[str, Any]:
        if stored["protocol"] == 1:
            # Earlier files have par only in their tables, and may lack the wins by seat.
            tables = [{"wins_by_seat": []} | table for table in stored["results"]]
            stored = {"par": tables[0]["par"]} | stored | {"results": tables}
        return super()._fields_from(stored)

    def tables_in(self, split: str) -> list[DealsTable | SeriesTable]:
        return [table for table in self.results if table.split == split]

    @property
    def strong_tables(self) -> list[SeriesTable]:
        return [table for table in self.tables_in("strong") if isinstance(table, SeriesTable)]

    @property
    def _styles(self) -> list[DealsTable | SeriesTable]:
        """The tables of one test style each, worst first."""
        styles: list[DealsTable | SeriesTable] = [one for one in self.results if one.family]
        return sorted(styles, key=lambda table: table.win_rate.mean)

    @property
    def _totals(self) -> dict[str, WinRates]:
        """The groups of tables that have figures by deal number under protocol 2."""
        return {SCORE: self} | ({NAMED_STYLES: self.named_styles} if self.named_styles else {})

    # Cautions.

    @property
    def _scope(self) -> str:
        if self.protocol != 1:
            return super()._scope
        if len(self._styles) == 1:
            return "Intervals hold for this one opponent only."
        scope = f"Intervals hold for these {len(self._styles)} test styles only"
        if self.win_rate_across_styles is not None:
            scope += ", except the one across styles, which treats them as a sample"
        return f"{scope}."

    @property
    def _notes_on_agent(self) -> list[str]:
        notes = [note for one in self.results if isinstance(one, DealsTable) for note in one.notes]
        if self.played_forgetfully is False:
            notes.append(NO_PAST_NOTE)
        return distinct([*notes, *self.notes])

    @property
    def _notes_on_styles_shown(self) -> list[str]:
        if len(self._styles) <= MOST_STYLES_SHOWN:
            return []
        return [f"Only the worst {MOST_STYLES_SHOWN} styles are shown; the JSON and CSV have all."]

    def cautions(self) -> list[str]:
        cautions = [self._setting, *self._notes_on_the_whole]
        if self.named_styles:
            cautions.append(f"The score has {self.series:,} series.")
            cautions.append("The named styles' interval holds for those styles only.")
        met = styles_met_in_words(self.trained_on_test_styles)
        cautions.append(f"Trained on a test style: {met}.")
        cautions += limit_cautions([self.at_limit], [self.cut_short])
        stalls = [f"{one.at_limit:.0%} against {one.against}" for one in self.strong_tables]
        if any(one.at_limit for one in self.strong_tables):
            cautions.append(f"At strong tables, deals stalled: {', '.join(stalls)}.")
        if strong_met := [one.against for one in self.strong_tables if one.trained_against]:
            cautions.append(f"{self.agent} trained against {', '.join(strong_met)}.")
        on_comparison = self.comparison.notes if self.comparison else ()
        return [*cautions, *self._notes_on_agent, *on_comparison]

    def cautions_on_charts(self) -> list[str]:
        return [*self.cautions(), *self._notes_on_styles_shown]

    # Tables.

    def grids(self) -> list[Grid]:
        grids = [self._summary_grid(), self._memory_grid(), self._styles_grid()]
        grids.append(self._strong_tables_grid())
        if self.comparison:
            grids.append(self.comparison.grid(self.agent))
        return [grid for grid in grids if grid.rows]

    def _summary_grid(self) -> Grid:
        named = self.named_styles.win_rate if self.named_styles else None
        rows: list[tuple[str, Any, Any]] = [
            (f"Score, against {self._rivals}", share, self.win_rate),
            ("  at uniform tables", share, self.uniform_win_rate),
            ("  at mixed tables", share, self.mixed_win_rate),
            (f"  {FORGETFUL}", share, self.forgetful_win_rate),
            ("  series played", "{:,}".format, self.series),
            ("  deals at the play limit", "{:.1%}".format, self.at_limit),
            ("  matches cut short", "{:.1%}".format, self.cut_short),
            ("Par", "{:.1%}".format, self.par),
            (f"Against these {len(self._styles)} named test styles", share, named),
            ("Across styles, at uniform tables", share, self.win_rate_across_styles),
            ("Worst styles", ", ".join, self.worst),
            ("On the training split", share, self.training_win_rate),
            ("Gap, training less score, points", points, self.gap),
            ("Illegal answers", "{:.1%}".format, self.illegal),
            ("Time a move", lambda time: f"{time_in_words(time)} ms", self.milliseconds_a_move),
            ("Trained on a test style", str, styles_met_in_words(self.trained_on_test_styles)),
        ]
        return Grid(
            title=f"{self.agent}: {self._setting}",
            header=["Measure", "Result"],
            rows=[(label, write(value)) for label, write, value in rows if value is not None],
            notes=[INTERVALS_NOTE, *self._notes_on_the_whole, *self._notes_on_agent],
        )

    def _memory_grid(self) -> Grid:
        rows = [row for label, one in self._totals.items() for row in _memory_rows(label, one)]
        header = ["Deals", "Remembering", "Forgetting", "Gain, points"]
        notes = [] if self.played_forgetfully else [NO_PAST_NOTE]
        return Grid("Deals won by deal number, on the same series", header, rows, notes)

    def _styles_grid(self) -> Grid:
        tables = self._styles[:MOST_STYLES_SHOWN]
        first = tables[0]
        if isinstance(first, SeriesTable):
            played = f"in {first.series:,} series"
        else:
            played = f"on {first.deals:,} {episodes_word(self.rules)} from every seat"
        return Grid(
            title=f"Against a table of each test style, {played}",
            header=["Style", "Family", "Win rate", *limit_header(tables)],
            rows=[
                [opponent_label(one), str(one.family), share(one.win_rate), *limit_cells(one)]
                for one in tables
            ],
            notes=[*_note_on_stars(tables), *self._notes_on_styles_shown],
        )

    def _strong_tables_grid(self) -> Grid:
        tables = self.strong_tables
        rows = []
        for table in tables:
            assert table.own_win_rate and table.gain_over_own
            agents = [share(table.win_rate), f"{table.at_limit:.1%}"]
            own = [f"{table.own_win_rate.mean:.1%}", f"{table.own_at_limit:.1%}"]
            rows.append([opponent_label(table), *agents, *own, points(table.gain_over_own)])
        notes = [
            "Own: the table's own agent, in the same seat of the same series.",
            "A deal that stalls at the play limit is nobody's win.",
        ]
        return Grid(
            title=f"At strong tables, in {tables[0].series if tables else 0:,} series",
            header=["Table of", "Deals won", "Stalled", "Own", "Own stalled", "Gain, points"],
            rows=rows,
            notes=[*notes, *_note_on_stars(tables)],
        )

    def csv_rows(self) -> list[Row]:
        """Return a row for each total and each table, and any comparison's."""
        totals = {label: _csv_figures(figures) for label, figures in self._totals.items()}
        if self.cut_short is not None:
            totals[SCORE]["cut_short"] = self.cut_short
        if self.illegal is not None:
            totals[SCORE]["illegal"] = self.illegal
        if self.win_rate_across_styles is not None:
            of_styles = totals.get(NAMED_STYLES, totals[SCORE])
            of_styles["win_rate_across_styles"] = as_json(self.win_rate_across_styles)
        tables = [as_json(table) for table in self.results]
        if self.protocol == 1:
            rows = [*tables, {"against": "whole test split", **totals[SCORE]}]
        else:
            totals[TRAINING] = {"win_rate": as_json(self.training_win_rate)}
            rows = [*({"against": label, **one} for label, one in totals.items()), *tables]
        if self.comparison:
            rows += self.comparison.csv_figures()
        on_every_row = {
            "milliseconds_a_move": self.milliseconds_a_move,
            "trained_on_test_styles": styles_met_in_words(self.trained_on_test_styles),
        }
        return [
            self._csv_row({"agent": self.agent, **row, **on_every_row}, self._notes_on_agent)
            for row in rows
        ]

    # Plots.

    def charts(self) -> dict[str, Chart]:
        if self.protocol == 1:
            return {MAIN_CHART: self._styles_chart()}
        rows, dots = self._dots_of_totals(first_row=0, series=self.agent)
        axis_label = "deals won, with 95% intervals (dashed: par)"
        return {MAIN_CHART: SeriesChart(self._curves(), DotChart("", rows, dots, axis_label))}

    @property
    def _other_series(self) -> str:
        """The compared agent's name in the legend, which must differ from the first's."""
        assert self.comparison
        name = self.comparison.agent
        return f"{name}, compared" if name == self.agent else name

    def _styles_chart(self) -> DotChart:
        styles = self._styles[:MOST_STYLES_SHOWN]
        dots = [Dot(row, one.win_rate, self.par, str(one.family)) for row, one in enumerate(styles)]
        dots.sort(key=lambda dot: dot.series)  # so that a family has one colour for every agent
        totals, of_totals = self._dots_of_totals(first_row=len(styles), series="many styles")
        rows = [*(table.against for table in styles), *totals]
        return DotChart(f"{self.agent} against the test styles", rows, [*dots, *of_totals])

    def _dots_of_totals(self, first_row: int, series: str) -> tuple[list[str], list[Dot]]:
        """Return the labels of some rows, and their dots. `series` is that of the agent's own."""
        strong = {strong_table_label(table.against): table for table in self.strong_tables}
        win_rates = {
            SCORE: self.win_rate,
            UNIFORM: self.uniform_win_rate,
            MIXED: self.mixed_win_rate,
            NAMED_STYLES: self.named_styles.win_rate if self.named_styles else None,
            "Across styles": self.win_rate_across_styles if self.protocol == 1 else None,
            TRAINING: self.training_win_rate,
            **{label: table.win_rate for label, table in strong.items()},
        }
        rows = [label for label, win_rate in win_rates.items() if win_rate]
        by_series = {series: win_rates}
        if self.played_forgetfully:
            totals = self._totals.items()
            by_series[FORGETFUL] = {label: one.forgetful_win_rate for label, one in totals}
        if self.comparison:
            measures = self.comparison.measures.items()
            by_series[self._other_series] = {label: pair.second for label, pair in measures}
        by_series["the table's own"] = {label: one.own_win_rate for label, one in strong.items()}
        dots = [
            Dot(first_row + row, win_rate, self.par, name)
            for name, of_series in by_series.items()
            for row, label in enumerate(rows)
            if (win_rate := of_series.get(label))
        ]
        return rows, dots

    def _curves(self) -> list[Curve]:
        curves = []
        for label, figures in self._totals.items():
            by_series = {self.agent: figures.win_rate_by_deal_number}
            if self.played_forgetfully:
                by_series[FORGETFUL] = figures.forgetful_win_rate_by_deal_number
            if self.comparison:
                by_series[self._other_series] = self.comparison.curves[label]
            rivals = self._rivals if label == SCORE else "the named test styles"
            curves += [deal_curve(rivals, rates or (), name) for name, rates in by_series.items()]
        return curves


def deal_curve(opponent: str, win_rates: Sequence[Estimate], series: str) -> Curve:
    """Return a curve by deal number. It has no line for par, which would squash it."""
    return Curve(opponent, range(1, len(win_rates) + 1), win_rates, par=None, series=series)


def _memory_rows(label: str, of: WinRates) -> list[list[str]]:
    """Return the rows that set remembering beside forgetting. Protocol 1 has none."""
    curves = zip(
        of.win_rate_by_deal_number or (), of.forgetful_win_rate_by_deal_number or (), strict=True
    )
    rows = [
        (f"{label}, all", of.win_rate, of.forgetful_win_rate, of.memory_gain),
        (f"  {LATE_DEALS}", of.late_win_rate, of.forgetful_late_win_rate, of.late_memory_gain),
        *((f"  deal {number}", *both, None) for number, both in enumerate(curves, start=1)),
    ]
    return [
        [deals, share(remembering), share(forgetting), points(gain) if gain else ""]
        for deals, remembering, forgetting, gain in rows
        if remembering and forgetting
    ]


def _csv_figures(figures: WinRates) -> dict[str, Any]:
    given = {one.name: getattr(figures, one.name) for one in fields(WinRates)}
    return {name: as_json(value) for name, value in given.items() if value is not None}


def _note_on_stars(tables: Sequence[DealsTable | SeriesTable]) -> list[str]:
    return [TRAINED_AGAINST_NOTE] if any(table.trained_against for table in tables) else []
