"""The benchmark's figures for methods of training, each of which has a run for each seed."""

from dataclasses import dataclass
from typing import Any

from lingerstone.reporting.charts import Chart, Dot, DotChart, SeriesChart
from lingerstone.reporting.grids import Grid, points, share
from lingerstone.reporting.spreadsheets import Row

from .estimate import Estimate
from .stored import MAIN_CHART, as_json, distinct
from .suite import ResultsOfProtocol, deal_curve
from .suite_parts import SCORE

BOOTSTRAP_NOTE = "Brackets hold 95% intervals over seeds and deals, from a stratified bootstrap."
ENOUGH_SEEDS = 20
FEW_SEEDS_NOTE = (  # its figures are from benchmarks/coverage.py
    "With so few seeds, the mean's interval holds only if their scores are roughly normal. In "
    "simulations where one run in ten fails badly, it held as little as 82% of the time."
)

# What a suite of just one method also has at the top of its JSON, as a suite of one agent has.
HEADLINE_KEYS = (
    "win_rate",
    "interquartile_mean",
    "win_rate_by_deal_number",
    "forgetful_win_rate",
    "memory_gain",
)


@dataclass(frozen=True, kw_only=True)
class MethodFigures:
    """The runs of one method, summed up over their seeds.

    Attributes:
        name: The method's.
        compared: Whether it was given as `compare`.
        by_seed: Each run's score.
        win_rate: Their mean.
        interquartile_mean: The mean of those that are left when the best and the worst quarter,
            rounded down, are dropped.
        win_rate_by_deal_number: Under protocol 2, the mean for each deal of the series.
        forgetful_win_rate: Under protocol 2, the mean score when the agents are made to forget.
        memory_gain: `win_rate` minus that.
        measures: The mean of each of the suite's win rates, by name.
        notes: Every caution on any of its runs.
        runs: Each run's own results, as `suite` gives them for one agent.
    """

    name: str
    compared: bool
    by_seed: tuple[float, ...]
    win_rate: Estimate
    interquartile_mean: Estimate
    win_rate_by_deal_number: tuple[Estimate, ...] | None = None
    forgetful_win_rate: Estimate | None = None
    memory_gain: Estimate | None = None
    measures: dict[str, Estimate]
    notes: tuple[str, ...]
    runs: tuple[dict[str, Any], ...]

    @property
    def headline(self) -> dict[str, Any]:
        """Those of `HEADLINE_KEYS` that it has, as they stand in JSON."""
        figures = {key: getattr(self, key) for key in HEADLINE_KEYS}
        return {key: as_json(value) for key, value in figures.items() if value is not None}


@dataclass(frozen=True, kw_only=True)
class MethodPair:
    """Two methods, by name, on the same deals.

    Attributes:
        first: The one that was given first.
        second: The other.
        win_rate_difference: The first's mean score minus the second's.
        chance_of_beating: The chance that a run of the first scores more than a run of the second.
            A tie counts a half.
    """

    first: str
    second: str
    win_rate_difference: Estimate
    chance_of_beating: Estimate


@dataclass(frozen=True, kw_only=True)
class SuiteOverSeeds(ResultsOfProtocol):
    """What `suite` finds for a sweep or for several runs, under either protocol.

    Attributes:
        comparisons: Pairs of methods.
        methods: In the order in which they were given.
    """

    kind = "suite_over_seeds"

    comparisons: tuple[MethodPair, ...]
    methods: tuple[MethodFigures, ...]

    @classmethod
    def _fields_from(cls, stored: dict[str, Any]) -> dict[str, Any]:
        own = {key: value for key, value in stored.items() if key not in HEADLINE_KEYS}
        return super()._fields_from(own)

    def _heading(self) -> dict[str, Any]:
        measured = [method for method in self.methods if not method.compared]
        if len(measured) != 1:
            return super()._heading()
        return super()._heading() | measured[0].headline

    @property
    def _every_note(self) -> list[str]:
        notes = self._notes_on_the_whole
        if any(1 < len(method.by_seed) < ENOUGH_SEEDS for method in self.methods):
            notes.append(FEW_SEEDS_NOTE)
        single = [method.name for method in self.methods if len(method.by_seed) == 1]
        if single:
            notes.append(f"One run only, so its intervals ignore seeds: {', '.join(single)}.")
        on_methods = [note for method in self.methods for note in method.notes]
        return distinct([*notes, *on_methods, *self.notes])

    def grids(self) -> list[Grid]:
        grids = [self._methods_grid()]
        if self.comparisons:
            grids.append(self._pairs_grid())
        return [*grids, *map(self._measures_grid, self.methods)]

    def _methods_grid(self) -> Grid:
        rows = [
            [
                method.name,
                str(len(method.by_seed)),
                share(method.win_rate),
                share(method.interquartile_mean),
                f"{min(method.by_seed):.1%} to {max(method.by_seed):.1%}",
            ]
            for method in self.methods
        ]
        header = ["Method", "Seeds", "Mean score", "Interquartile mean", "Range"]
        notes = [BOOTSTRAP_NOTE, f"Par is {self.par:.1%}.", *self._every_note]
        return Grid(f"Over seeds: {self._setting}", header, rows, notes)

    def _pairs_grid(self) -> Grid:
        rows = [
            [one.first, one.second, points(one.win_rate_difference), share(one.chance_of_beating)]
            for one in self.comparisons
        ]
        header = ["First", "Second", "Difference, points", "Chance of beating"]
        note = "Chance of beating: that a run of the first scores more than a run of the second."
        return Grid("Methods compared, on the same deals", header, rows, [note])

    def _measures_grid(self, method: MethodFigures) -> Grid:
        rows = [[label, share(win_rate)] for label, win_rate in method.measures.items()]
        if method.forgetful_win_rate and method.memory_gain:
            rows.append(["Score, made to forget", share(method.forgetful_win_rate)])
            rows.append(["Gain from remembering, points", points(method.memory_gain)])
        return Grid(f"{method.name}: means over seeds", ["Win rate", "Result"], rows)

    def csv_rows(self) -> list[Row]:
        """Return rows for each method's measures and for each of its runs, and then the pairs."""
        rows = [row for method in self.methods for row in _rows_of(method)]
        rows += [
            {
                "method": pair.first,
                "against": SCORE,
                "compared_with": pair.second,
                "win_rate_difference": as_json(pair.win_rate_difference),
                "chance_of_beating": as_json(pair.chance_of_beating),
            }
            for pair in self.comparisons
        ]
        return [self._csv_row(row, self._every_note) for row in rows]

    def charts(self) -> dict[str, Chart]:
        curves = [
            deal_curve(self._rivals, one.win_rate_by_deal_number, one.name)
            for one in self.methods
            if one.win_rate_by_deal_number
        ]
        dots = []
        for row, method in enumerate(self.methods):
            series = method.name if curves else ""  # the curves need a legend, and the rows do not
            dots.append(Dot(row, method.win_rate, None, series, panel="mean"))
            dots.append(Dot(row, method.interquartile_mean, None, series, "interquartile mean"))
        rows = [method.name for method in self.methods]
        axis_label = f"score, with 95% intervals over seeds (par: {self.par:.0%})"
        chart = DotChart("", rows, dots, axis_label)
        return {MAIN_CHART: SeriesChart(curves, chart) if curves else chart}

    def cautions(self) -> list[str]:
        seeds = " and ".join(distinct([str(len(method.by_seed)) for method in self.methods]))
        return [self._setting, f"Seeds of a method: {seeds}.", *self._every_note]


def _rows_of(method: MethodFigures) -> list[Row]:
    rows = {
        label: {"seeds": len(method.by_seed), "against": label, "win_rate": as_json(win_rate)}
        for label, win_rate in method.measures.items()
    }
    rows[SCORE] |= method.headline
    of_runs = [
        {"against": SCORE, **{key: run[key] for key in ("agent", "win_rate", "at_limit")}}
        for run in method.runs
    ]
    return [{"method": method.name, **row} for row in [*rows.values(), *of_runs]]
