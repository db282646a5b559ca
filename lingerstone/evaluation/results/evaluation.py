"""One agent against tables of opponents. Every other kind of result is built from `Result`."""

import dataclasses
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from os import PathLike
from typing import Any, Protocol

import numpy as np

from lingerstone.envs.games.rules import Rules
from lingerstone.envs.players.outcomes import Outcomes
from lingerstone.reporting.charts import Chart, Curve, CurveChart, Dot, DotChart
from lingerstone.reporting.grids import Grid, share, signed
from lingerstone.reporting.spreadsheets import Row

from .estimate import Estimate
from .stored import MAIN_CHART, ResultsAtTable, as_json, distinct

INTERVALS_NOTE = "Brackets hold 95% intervals."
AT_LIMIT_NOTE = "At limit: the share of deals stopped at the play limit."
CUT_SHORT_NOTE = "Cut short: the share of matches that never finished, and that nobody won."
DEALS_WON_NOTE = "Deals won: the share of all the single deals in those matches."
TRAINED_AGAINST_NOTE = "* The agent trained against this one."
BY_DEAL_CHART = "-by-deal"  # how the name of its file ends
MOST_DEALS_LISTED = 20
MOST_OPPONENTS_LISTED = 20


class _Played:
    """What a result was made from. A result that was read from JSON lacks these.

    They are in slots, so that `asdict` and `vars` of a result give only what JSON can hold.
    """

    __slots__ = ("deal_win_samples", "outcomes", "rules", "seed")
    deal_win_samples: np.ndarray  # internal: one for each match, and their mean is `deal_win_rate`
    outcomes: Outcomes
    rules: Rules
    seed: int

    def keep_source(self, **attributes: Any) -> None:
        """Internal: set these attributes, although the result is frozen."""
        self.__setstate__(attributes)

    def __setstate__(self, state: Any) -> None:
        """Unpickle a frozen object. The state is its fields, or a pair of those and its slots."""
        parts = state if isinstance(state, tuple) else [state]
        for part in parts:
            for name, value in part.items():
                object.__setattr__(self, name, value)


@dataclass(frozen=True)
class Result(_Played):
    """One agent against one table. In a match, a deal here is a whole match.

    Attributes:
        agent: Its name.
        against: The opponent's name, or the table's, as in `basic+counter+random`.
        deals: How many different ones were played.
        par: One over the number of players: what each of equal players would win.
        win_rate: A win shared by `k` counts `1/k`, and a truncated deal is nobody's win. Where the
            rules have matches, it is the share of matches won.
        payoff: The mean total under the table's scoring.
        wins_by_seat: The win rate from each seat.
        at_limit: The share of single deals stopped at the play limit, in matches too.
        trained_against: Whether the agent trained against any of these opponents.
        notes: Cautions, such as rules that differ from a trained agent's own.
        cut_short: The share of matches that never finished, and that nobody won. It is `None`
            where the rules have no matches.
        win_rate_by_deal_number: The share won of the first deals of matches, of the second deals,
            and so on. Each is over the matches that got so far.
        duplicate: Whether each deal was played from every seat.
        illegal: The share of the agent's answers that were not legal cards. It is `None` if such
            an answer would have been an error.
        deal_win_rate: The share won of all the single deals of matches, which is what protocol 2
            counts. It is `None` where the rules have no matches.
        outcomes: Every game, as arrays of `[deal, seat]`; without duplicate play, `[deal, 1]`.
        rules: The table's rules.
        seed: That chose the deals.
    """

    agent: str
    against: str
    deals: int
    par: float
    win_rate: Estimate
    payoff: Estimate
    wins_by_seat: tuple[Estimate, ...]
    at_limit: float
    trained_against: bool
    notes: tuple[str, ...]
    cut_short: float | None = None
    win_rate_by_deal_number: tuple[Estimate, ...] = ()
    duplicate: bool = True
    illegal: float | None = None
    deal_win_rate: Estimate | None = None

    def __str__(self) -> str:
        wins = f"wins {share(self.win_rate)}"
        if self.cut_short is not None:
            wins += " of matches"
        if self.deal_win_rate is not None:
            wins += f" and {share(self.deal_win_rate)} of deals"
        figures = [wins, f"par {self.par:.1%}"]
        if self.cut_short is None:
            figures += [f"{self.deals:,} deals", f"{self.at_limit:.1%} at the play limit"]
        else:
            figures += [
                f"{self.deals:,} matches",
                f"{self.cut_short:.1%} of them cut short",
                f"{self.at_limit:.1%} of deals at the play limit",
            ]
        return "; ".join(
            [f"{self.agent} against {self.against}: {', '.join(figures)}", *self.notes]
        )

    def to_dict(self, by_deal: bool = False) -> dict[str, Any]:
        """Return it as it stands in JSON. `by_deal` adds the agent's share of each deal's wins."""
        plain = as_json(self)
        if by_deal:
            plain["wins_by_deal"] = list(wins_by_deal(self))
        return plain

    def save(self, path: str | PathLike[str]) -> None:
        """Write a new `.csv`, `.tex` or `.json` file, or a plot as `.svg`, `.pdf` or `.png`."""
        EvaluationResults(rules=self.rules, seed=self.seed, results=(self,)).save(path)


def fields_of(result: Result) -> dict[str, Any]:
    """Return a result's fields by name, to make a subclass of `Result` from."""
    return {one.name: getattr(result, one.name) for one in dataclasses.fields(Result)}


def wins_by_deal(result: Result) -> tuple[float, ...]:
    """Return the agent's share of each deal's wins, averaged over the seats that it took."""
    return tuple(result.outcomes.wins.mean(axis=1).round(6).tolist())


class AtTable(Protocol):
    """What a row of a grid says about any table, beside its win rate."""

    @property
    def against(self) -> str: ...
    @property
    def trained_against(self) -> bool: ...
    @property
    def at_limit(self) -> float: ...
    @property
    def cut_short(self) -> float | None: ...


def opponent_label(result: AtTable) -> str:
    """Name the opponent, with the star of `TRAINED_AGAINST_NOTE` if that applies."""
    return f"{result.against} *" if result.trained_against else result.against


def limit_header(results: Sequence[AtTable]) -> list[str]:
    """Return the headings of the columns that `limit_cells` fills."""
    if all(result.cut_short is None for result in results):
        return ["At limit"]
    return ["At limit", "Cut short"]


def limit_cells(result: AtTable) -> list[str]:
    """Say how much play never finished. A row with a win rate ends with these cells."""
    if result.cut_short is None:
        return [f"{result.at_limit:.1%}"]
    return [f"{result.at_limit:.1%}", f"{result.cut_short:.1%}"]


def limit_cautions(at_limit: Sequence[float], cut_short: Sequence[float | None]) -> list[str]:
    """Say in words how much play never finished, given the shares for each win rate."""
    cautions = []
    if any(at_limit):
        cautions.append(f"Deals stopped at the play limit: {_span(at_limit)}.")
    if any(cut_short):
        known = [one for one in cut_short if one is not None]
        cautions.append(f"Matches cut short, which nobody won: {_span(known)}.")
    return cautions


def _span(shares: Sequence[float]) -> str:
    return " to ".join(distinct([f"{min(shares):.1%}", f"{max(shares):.1%}"]))


def notes_on(results: Sequence[Result]) -> list[str]:
    """Return the notes for a grid of these results, which stars opponents by `opponent_label`."""
    notes = [note for result in results for note in result.notes]
    if any(result.trained_against for result in results):
        notes.insert(0, TRAINED_AGAINST_NOTE)
    return distinct(notes)


def trained_against_cautions(results: Sequence[Result], also_met: Sequence[str] = ()) -> list[str]:
    """Say in words which of its opponents each agent trained against, after those in `also_met`."""
    opponents_met = {result.agent: list(also_met) for result in results}
    for result in results:
        if result.trained_against:
            opponents_met[result.agent].append(result.against)
    return [
        f"{agent} trained against {_listed(distinct(opponents))}."
        for agent, opponents in opponents_met.items()
        if opponents
    ]


def _listed(opponents: Sequence[str]) -> str:
    listed = ", ".join(opponents[:MOST_OPPONENTS_LISTED])
    more = len(opponents) - MOST_OPPONENTS_LISTED
    return f"{listed} and {more:,} more" if more > 0 else listed


def cautions_on(results: Sequence[Result], also_met: Sequence[str] = ()) -> list[str]:
    """Return every caution on these results, in words that need no grid beside them."""
    unfinished = limit_cautions(
        [result.at_limit for result in results], [result.cut_short for result in results]
    )
    notes = [note for result in results for note in result.notes]
    return distinct([*unfinished, *trained_against_cautions(results, also_met), *notes])


def episodes_word(rules: Rules) -> str:
    return "matches" if rules.is_match else "deals"


def wins_words(rules: Rules) -> str:
    """Say what a `win_rate` under these rules is, for a heading or an axis."""
    return "matches won" if rules.is_match else "win rate"


def dots_label(rules: Rules) -> str:
    return f"{wins_words(rules)}, with 95% intervals (dashed: par)"


def how_played(rules: Rules, deals: int, seed: int, duplicate: bool = True) -> str:
    """Say all that it takes to play the same games again."""
    seats = "each played from every seat" if duplicate else "each played once, with seats rotated"
    return f"{rules}; {deals:,} {episodes_word(rules)} of seed {seed}, {seats}"


def by_deal_chart(results: Mapping[str, Sequence[Result]]) -> CurveChart:
    """Plot the win rate by deal number, with a series for each key, and a panel for each table."""
    curves = [
        Curve(
            opponent=result.against,
            steps=range(1, len(result.win_rate_by_deal_number) + 1),
            win_rates=result.win_rate_by_deal_number,
            par=result.par,
            series=series,
        )
        for series, of_series in results.items()
        for result in of_series
    ]
    return CurveChart(
        curves, key="bands: 95% intervals", axis_label="deal of the match", measure="deals won"
    )


def has_series(results: Sequence[Result]) -> bool:
    """Whether these are of matches, and have a win rate for more than one deal of them."""
    return all(len(result.win_rate_by_deal_number) > 1 for result in results)


@dataclass(frozen=True, kw_only=True)
class EvaluationResults(ResultsAtTable):
    """What `evaluate` finds: in `results`, one agent against each table, on the same deals."""

    kind = "evaluation"

    results: tuple[Result, ...]

    @property
    def _how_played(self) -> str:
        first = self.results[0]
        return how_played(self.rules, first.deals, self.seed, first.duplicate)

    def grids(self) -> list[Grid]:
        grids = [self.overall_grid(), self._seat_grid()]
        return [*grids, self._by_deal_grid()] if has_series(self.results) else grids

    def overall_grid(self) -> Grid:
        wins = [wins_words(self.rules).capitalize()]
        if self.results[0].deal_win_rate:
            wins.append("Deals won")
        header = ["Against", *wins, "Par", "Mean payoff", *limit_header(self.results)]
        rows = [
            [
                opponent_label(result),
                *(share(rate) for rate in (result.win_rate, result.deal_win_rate) if rate),
                f"{result.par:.1%}",
                signed(result.payoff),
                *limit_cells(result),
            ]
            for result in self.results
        ]
        notes = [f"{INTERVALS_NOTE} {AT_LIMIT_NOTE}"]
        if self.results[0].deal_win_rate:
            notes.append(DEALS_WON_NOTE)
        if self.results[0].cut_short is not None:
            notes.append(CUT_SHORT_NOTE)
        notes += [*notes_on(self.results), *self.notes]
        return Grid(f"{self.results[0].agent}: {self._how_played}", header, rows, notes)

    def _seat_grid(self) -> Grid:
        seats = [f"Seat {seat}" for seat in range(self.rules.players)]
        if self.rules.dealer == "last":
            seats[-1] += " (first dealer)" if self.rules.is_match else " (dealer)"
        rows = [
            [opponent_label(result), *(f"{wins.mean:.1%}" for wins in result.wins_by_seat)]
            for result in self.results
        ]
        title = "Matches won, by seat" if self.rules.is_match else "Wins by seat"
        return Grid(title, ["Against", *seats], rows)

    def _by_deal_grid(self) -> Grid:
        columns = [result.win_rate_by_deal_number for result in self.results]
        longest = max(map(len, columns))
        rows = [
            [str(number), *("" if rate is None else share(rate) for rate in rates)]
            for number, rates in enumerate(itertools.zip_longest(*columns), start=1)
        ]
        notes = ["Each is over the matches that reached that deal."]
        if longest > MOST_DEALS_LISTED:
            notes.append(f"The JSON, the CSV and the plot have all {longest:,}.")
        header = ["Deal", *(opponent_label(result) for result in self.results)]
        return Grid("Deals won, by deal number", header, rows[:MOST_DEALS_LISTED], notes)

    def csv_rows(self) -> list[Row]:
        return [self._csv_row(as_json(result)) for result in self.results]

    def charts(self) -> dict[str, Chart]:
        chart = DotChart(
            title=f"{self.results[0].agent} against a table of",
            rows=[result.against for result in self.results],
            dots=[Dot(row, one.win_rate, one.par) for row, one in enumerate(self.results)],
            axis_label=dots_label(self.rules),
        )
        if has_series(self.results):
            return {MAIN_CHART: chart, BY_DEAL_CHART: by_deal_chart({"": self.results})}
        return {MAIN_CHART: chart}

    def cautions(self) -> list[str]:
        return [self._how_played, *cautions_on(self.results), *self.notes]
