"""An agent's figures under protocol 2 of the benchmark, in which it plays series of deals."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from lingerstone.reporting.charts import Chart, Curve, Dot, DotChart, SeriesChart
from lingerstone.reporting.grids import Grid, points, share
from lingerstone.reporting.spreadsheets import Row

from .estimate import Estimate
from .evaluation import INTERVALS_NOTE, TRAINED_AGAINST_NOTE
from .stored import MAIN_CHART, ResultsAtTable, as_json
from .suite_shared import (
    MIXED,
    NAMED_STYLES,
    SCORE,
    TRAINING,
    UNIFORM,
    Compared,
    notes_on_standard,
    strong_table_label,
    styles_met_in_words,
)

PROTOCOL = 2
DEALS_IN_A_SERIES = 8
FIRST_LATE_DEAL = 5  # counting from 1
LATE_DEALS = f"deals {FIRST_LATE_DEAL} to {DEALS_IN_A_SERIES}"

STALLS_NOTE = "A deal that stalls at the play limit is nobody's win."
NO_PAST_NOTE = (
    "The agent cannot use earlier deals, so its forgetful series are the same, and were not played."
)
DOTS_AXIS = "deals won, with 95% intervals (dashed: par)"


def deal_curve(opponent: str, win_rates: Sequence[Estimate], series: str) -> Curve:
    """Return a curve by deal number. It has no line for par, which would squash it."""
    return Curve(opponent, range(1, len(win_rates) + 1), win_rates, par=None, series=series)


def curve_titles(opponents: str | None) -> dict[str, str]:
    """Say whom each curve is against. `opponents` names a user's own split."""
    return {SCORE: opponents or "test strangers", NAMED_STYLES: "the named test styles"}


def scope_note(opponents: str | None) -> str:
    """Say what the score's interval holds for."""
    if opponents is None:
        return "The score's interval is over deals and strangers, from the test families only."
    return "The score's interval is over deals and draws from these opponents, and no others."


@dataclass(frozen=True, kw_only=True)
class SeriesFigures:
    """The share of deals won in some series, as the agent is and when it is made to forget.

    Attributes:
        series: How many there were. Each is one sample of every interval.
        win_rate: Over all the deals.
        late_win_rate: Over deals 5 to 8.
        win_rate_by_deal_number: Over the first deals, over the second, and so on.
        forgetful_win_rate: As `win_rate`, on the same series, with the agent's memory and history
            started afresh at every deal. Likewise the next two.
        forgetful_late_win_rate: Over deals 5 to 8.
        forgetful_win_rate_by_deal_number: For each deal number.
        memory_gain: `win_rate` minus `forgetful_win_rate`, paired series by series.
        late_memory_gain: The same over deals 5 to 8.
        at_limit: The share of the deals that stalled.
    """

    series: int
    win_rate: Estimate
    late_win_rate: Estimate
    win_rate_by_deal_number: tuple[Estimate, ...]
    forgetful_win_rate: Estimate
    forgetful_late_win_rate: Estimate
    forgetful_win_rate_by_deal_number: tuple[Estimate, ...]
    memory_gain: Estimate
    late_memory_gain: Estimate
    at_limit: float


def _csv_figures(figures: SeriesFigures) -> Row:
    """Return the figures, with columns such as `win_rate_in_deal_2` for the curves."""
    row = {one.name: as_json(getattr(figures, one.name)) for one in fields(SeriesFigures)}
    for name in ("win_rate", "forgetful_win_rate"):
        for number, rate in enumerate(row.pop(f"{name}_by_deal_number"), start=1):
            row[f"{name}_in_deal_{number}"] = rate
    return row


@dataclass(frozen=True, kw_only=True)
class SeriesTable:
    """The agent at one of the suite's tables.

    Attributes:
        against: The table's name.
        split: `test` for the score's tables, and else `named`, `training` or `strong`.
        family: A named style's family.
        series: How many were played.
        win_rate: The share of deals won.
        forgetful_win_rate: The same when it is made to forget, in the splits `test` and `named`.
        at_limit: The share of deals that stalled.
        own_win_rate: At a strong table, what that table's own agent wins in the agent's place.
        own_at_limit: The share of deals that stall then.
        gain_over_own: `win_rate` minus `own_win_rate`, paired series by series.
        trained_against: Whether the agent trained against any of these opponents.
        wins_by_series: Its share of the deals of each series.
    """

    against: str
    split: str
    family: str | None = None
    series: int
    win_rate: Estimate
    forgetful_win_rate: Estimate | None = None
    at_limit: float
    own_win_rate: Estimate | None = None
    own_at_limit: float | None = None
    gain_over_own: Estimate | None = None
    trained_against: bool
    wins_by_series: tuple[float, ...]

    @property
    def label(self) -> str:
        """Its name, with the star of `TRAINED_AGAINST_NOTE` if that applies."""
        return f"{self.against} *" if self.trained_against else self.against


@dataclass(frozen=True, kw_only=True)
class SeriesSuiteResults(SeriesFigures, ResultsAtTable):
    """What `suite` finds under protocol 2. The fields of `SeriesFigures` are those of the score.

    Attributes:
        protocol: Its number.
        standard: Whether the rules, the series, the seed and the opponents were the protocol's.
        agent: Its name.
        opponents: The name of the user's own split, if that stood in for the test strangers.
        par: One over the number of players.
        uniform_win_rate: The score at the tables where all the rivals have one style.
        mixed_win_rate: The score at the tables where each rival has its own.
        played_forgetfully: False if the agent cannot use its past. The forgetful figures are then
            copies of the others.
        named_styles: Against a table of each of the named test styles, for those very styles.
        win_rate_across_styles: That mean, with an interval that takes the styles as a sample.
        worst: The named styles that it wins least against, worst first.
        training_win_rate: Against strangers of the training families.
        gap: `training_win_rate` minus the score.
        milliseconds_a_move: All its time in a series, divided by its moves with a choice.
        trained_on_test_styles: The test styles and strangers that it met in training; `None` if
            that is not known.
        comparison: With a second agent that played the same series, if one did.
        results: Every table.
    """

    kind = "suite"

    protocol: int
    standard: bool
    agent: str
    opponents: str | None = None
    par: float
    uniform_win_rate: Estimate
    mixed_win_rate: Estimate
    played_forgetfully: bool
    named_styles: SeriesFigures
    win_rate_across_styles: Estimate
    worst: tuple[str, ...]
    training_win_rate: Estimate
    gap: Estimate
    milliseconds_a_move: float
    trained_on_test_styles: tuple[str, ...] | None
    comparison: Compared | None = None
    results: tuple[SeriesTable, ...]

    @classmethod
    def describes(cls, stored: Mapping[str, Any]) -> bool:
        return super().describes(stored) and stored.get("protocol") == PROTOCOL

    def tables_in(self, split: str) -> list[SeriesTable]:
        return [table for table in self.results if table.split == split]

    @property
    def _setting(self) -> str:
        return f"{self.rules}; protocol {self.protocol}, seed {self.seed}"

    @property
    def _rivals(self) -> str:
        return curve_titles(self.opponents)[SCORE]

    @property
    def _notes_on_the_whole(self) -> list[str]:
        notes = [scope_note(self.opponents), *notes_on_standard(self.standard, self.opponents)]
        return notes if self.played_forgetfully else [*notes, NO_PAST_NOTE]

    def grids(self) -> list[Grid]:
        grids = [self._summary_grid(), self._memory_grid(), self._styles_grid()]
        if self.tables_in("strong"):
            grids.append(self._strong_tables_grid())
        if self.comparison:
            grids.append(self.comparison.grid(self.agent, "series"))
        return grids

    def _summary_grid(self) -> Grid:
        styles = len(self.tables_in("named"))
        rows = [
            (f"Score: deals won against {self._rivals}", share(self.win_rate)),
            ("  at uniform tables", share(self.uniform_win_rate)),
            ("  at mixed tables", share(self.mixed_win_rate)),
            ("  made to forget", share(self.forgetful_win_rate)),
            ("  series played", f"{self.series:,}"),
            ("  deals that stalled", f"{self.at_limit:.1%}"),
            ("Par", f"{self.par:.1%}"),
            (f"Against these {styles} named test styles", share(self.named_styles.win_rate)),
            ("  across styles", share(self.win_rate_across_styles)),
            ("  worst", ", ".join(self.worst)),
            ("Against training strangers", share(self.training_win_rate)),
            ("Gap, training less score, points", points(self.gap)),
            ("Time a move", f"{self.milliseconds_a_move:.2g} ms"),
            ("Trained on a test style", styles_met_in_words(self.trained_on_test_styles)),
        ]
        notes = [INTERVALS_NOTE, *self._notes_on_the_whole, *self.notes]
        return Grid(f"{self.agent}: {self._setting}", ["Measure", "Result"], rows, notes)

    def _memory_grid(self) -> Grid:
        rows = []
        for rivals, figures in (("Score", self), ("Named styles", self.named_styles)):
            rows += _memory_rows(rivals, figures)
        header = ["Deals", "Remembering", "Forgetting", "Gain, points"]
        notes = [] if self.played_forgetfully else [NO_PAST_NOTE]
        return Grid("Deals won by deal number, on the same series", header, rows, notes)

    def _styles_grid(self) -> Grid:
        tables = sorted(self.tables_in("named"), key=lambda table: table.win_rate.mean)
        rows = [
            [table.label, str(table.family), share(table.win_rate), f"{table.at_limit:.1%}"]
            for table in tables
        ]
        return Grid(
            title=f"Against a table of each named test style, in {tables[0].series:,} series",
            header=["Style", "Family", "Deals won", "Stalled"],
            rows=rows,
            notes=_note_on_stars(tables),
        )

    def _strong_tables_grid(self) -> Grid:
        tables = self.tables_in("strong")
        rows = []
        for table in tables:
            assert table.own_win_rate and table.gain_over_own
            own = [f"{table.own_win_rate.mean:.1%}", f"{table.own_at_limit:.1%}"]
            agents = [share(table.win_rate), f"{table.at_limit:.1%}"]
            rows.append([table.label, *agents, *own, points(table.gain_over_own)])
        own_note = "Own: the table's own agent, in the same seat of the same series."
        return Grid(
            title=f"At strong tables, in {tables[0].series:,} series",
            header=["Table of", "Deals won", "Stalled", "Own", "Own stalled", "Gain, points"],
            rows=rows,
            notes=[own_note, STALLS_NOTE, *_note_on_stars(tables)],
        )

    def csv_rows(self) -> list[Row]:
        """Return a row for the score, one for each other total and table, and any comparison's."""
        across_styles = {"win_rate_across_styles": as_json(self.win_rate_across_styles)}
        rows: list[Row] = [
            {"against": SCORE, **_csv_figures(self)},
            {"against": NAMED_STYLES, **_csv_figures(self.named_styles), **across_styles},
            {"against": TRAINING, "win_rate": as_json(self.training_win_rate)},
            *map(as_json, self.results),
        ]
        if self.comparison:
            rows += self.comparison.csv_figures(self.agent)
        on_every_row = {
            "par": self.par,
            "milliseconds_a_move": self.milliseconds_a_move,
            "protocol": self.protocol,
            "standard": self.standard,
            "trained_on_test_styles": styles_met_in_words(self.trained_on_test_styles),
        }
        return [
            self._csv_row({"agent": self.agent, **row, **on_every_row}, self._notes_on_the_whole)
            for row in rows
        ]

    def charts(self) -> dict[str, Chart]:
        return {MAIN_CHART: SeriesChart(self._curves(), self._dots())}

    @property
    def _other_series(self) -> str:
        """The compared agent's name in the legend, which must differ from the first's."""
        assert self.comparison
        name = self.comparison.agent
        return f"{name}, compared" if name == self.agent else name

    def _curves(self) -> list[Curve]:
        titles = curve_titles(self.opponents)
        curves = []
        for measure, figures in ((SCORE, self), (NAMED_STYLES, self.named_styles)):
            by_series = {self.agent: figures.win_rate_by_deal_number}
            if self.played_forgetfully:
                by_series["made to forget"] = figures.forgetful_win_rate_by_deal_number
            if self.comparison:
                by_series[self._other_series] = self.comparison.curves[measure]
            curves += [deal_curve(titles[measure], rates, one) for one, rates in by_series.items()]
        return curves

    def _dots(self) -> DotChart:
        strong_tables = {strong_table_label(one.against): one for one in self.tables_in("strong")}
        win_rates = {
            SCORE: self.win_rate,
            UNIFORM: self.uniform_win_rate,
            MIXED: self.mixed_win_rate,
            NAMED_STYLES: self.named_styles.win_rate,
            TRAINING: self.training_win_rate,
            **{label: table.win_rate for label, table in strong_tables.items()},
        }
        by_series = {self.agent: win_rates}
        if self.played_forgetfully:
            by_series["made to forget"] = {
                SCORE: self.forgetful_win_rate,
                NAMED_STYLES: self.named_styles.forgetful_win_rate,
            }
        if self.comparison:
            measures = self.comparison.measures
            by_series[self._other_series] = {label: measures[label].second for label in win_rates}
        by_series["the table's own"] = {
            label: table.own_win_rate
            for label, table in strong_tables.items()
            if table.own_win_rate
        }
        rows = list(win_rates)
        dots = [
            Dot(rows.index(label), win_rate, self.par, series)
            for series, of_series in by_series.items()
            for label, win_rate in of_series.items()
        ]
        return DotChart("", rows, dots, DOTS_AXIS)

    def cautions(self) -> list[str]:
        stalls = [f"{self.at_limit:.0%} in the score"]
        stalls += [f"{one.at_limit:.0%} against {one.against}" for one in self.tables_in("strong")]
        cautions = [
            f"{self._setting}; {self.series:,} series in the score",
            *self._notes_on_the_whole,
            "The named styles' interval holds for those styles only.",
            f"Trained on a test style: {styles_met_in_words(self.trained_on_test_styles)}.",
        ]
        if any(table.at_limit for table in self.results):
            cautions.append(f"Deals that stalled, which nobody won: {', '.join(stalls)}.")
        strong_met = [one.against for one in self.tables_in("strong") if one.trained_against]
        if strong_met:
            cautions.append(f"{self.agent} trained against {', '.join(strong_met)}.")
        if self.comparison:
            cautions += self.comparison.notes
        return [*cautions, *self.notes]


def _memory_rows(rivals: str, figures: SeriesFigures) -> list[list[str]]:
    rows = [
        [
            f"{rivals}, all",
            share(figures.win_rate),
            share(figures.forgetful_win_rate),
            points(figures.memory_gain),
        ],
        [
            f"  {LATE_DEALS}",
            share(figures.late_win_rate),
            share(figures.forgetful_late_win_rate),
            points(figures.late_memory_gain),
        ],
    ]
    curves = zip(
        figures.win_rate_by_deal_number, figures.forgetful_win_rate_by_deal_number, strict=True
    )
    for number, (remembering, forgetting) in enumerate(curves, start=1):
        rows.append([f"  deal {number}", share(remembering), share(forgetting), ""])
    return rows


def _note_on_stars(tables: Sequence[SeriesTable]) -> list[str]:
    return [TRAINED_AGAINST_NOTE] if any(table.trained_against for table in tables) else []
