"""What a suite's result is made of: its win rates, its tables, and a comparison."""

from dataclasses import dataclass
from typing import ClassVar

from lingerstone.reporting.grids import Grid, points, share
from lingerstone.reporting.spreadsheets import Row

from .estimate import Estimate
from .evaluation import Result
from .stored import as_json

DEALS_IN_A_SERIES = 8
FIRST_LATE_DEAL = 5  # counting from 1
LATE_DEALS = f"deals {FIRST_LATE_DEAL} to {DEALS_IN_A_SERIES}"

# The names of the win rates on which agents are compared. They are keys in the JSON too.
SCORE = "Score"
UNIFORM = "Score, uniform tables"
MIXED = "Score, mixed tables"
NAMED_STYLES = "Named test styles"
TRAINING = "Training split"


def strong_table_label(against: str) -> str:
    return f"Table of {against}"


@dataclass(frozen=True, kw_only=True)
class WinRates:
    """The share of deals won at a group of tables. Protocol 1 has only the first two fields.

    Attributes:
        win_rate: Over all the deals.
        at_limit: The share of the deals that stopped at the play limit.
        series: How many were played. Each is one sample of every interval.
        late_win_rate: Over deals 5 to 8.
        win_rate_by_deal_number: Over the first deals, over the second, and so on.
        forgetful_win_rate: As `win_rate`, on the same series, with the agent's memory and history
            started afresh at every deal.
        forgetful_late_win_rate: The same over deals 5 to 8.
        forgetful_win_rate_by_deal_number: The same for each deal number.
        memory_gain: `win_rate` minus `forgetful_win_rate`, paired series by series.
        late_memory_gain: The same over deals 5 to 8.
    """

    win_rate: Estimate
    at_limit: float
    series: int | None = None
    late_win_rate: Estimate | None = None
    win_rate_by_deal_number: tuple[Estimate, ...] | None = None
    forgetful_win_rate: Estimate | None = None
    forgetful_late_win_rate: Estimate | None = None
    forgetful_win_rate_by_deal_number: tuple[Estimate, ...] | None = None
    memory_gain: Estimate | None = None
    late_memory_gain: Estimate | None = None


@dataclass(frozen=True, kw_only=True)
class DealsTable(Result):
    """The agent at one table of protocol 1.

    Attributes:
        wins_by_deal: Its share of each deal's wins.
        split: `test` or `training`.
        family: The style's family, or `own` for a user's opponent; `None` at a table that draws
            from many styles.
    """

    wins_by_deal: tuple[float, ...] | None = None
    split: str
    family: str | None


@dataclass(frozen=True, kw_only=True)
class SeriesTable:
    """The agent at one table of protocol 2.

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

    cut_short: ClassVar[None] = None  # a series goes on after a deal has stalled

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


@dataclass(frozen=True, kw_only=True)
class Paired:
    """One win rate of two agents.

    Attributes:
        first: The first agent's.
        second: The second agent's.
        difference: The first minus the second, on the deals that both played.
    """

    first: Estimate
    second: Estimate
    difference: Estimate


@dataclass(frozen=True, kw_only=True)
class Compared:
    """A second agent, which played the same deals against the same rivals.

    Attributes:
        agent: Its name.
        win_rate: Its score.
        win_rate_difference: The first agent's score minus this one's.
        measures: The same for each of the suite's win rates, by name.
        curves: Under protocol 2, its win rate by deal number, in the score and against the named
            styles.
        illegal: The share of its answers that were not legal cards, if those were let through.
        notes: Cautions on it, and on the differences.
    """

    agent: str
    win_rate: Estimate
    win_rate_difference: Estimate
    measures: dict[str, Paired]
    curves: dict[str, tuple[Estimate, ...]]
    illegal: float | None = None
    notes: tuple[str, ...]

    def grid(self, first: str) -> Grid:
        """Return the table of differences. `first` is the other agent's name."""
        rows = [
            [label, share(pair.first), share(pair.second), points(pair.difference)]
            for label, pair in self.measures.items()
        ]
        return Grid(
            title=f"{first} minus {self.agent}, on the same deals",
            header=["Win rate", first, self.agent, "Difference, points"],
            rows=rows,
            notes=self.notes,
        )

    def csv_figures(self) -> list[Row]:
        return [
            {
                "against": label,
                "win_rate": as_json(pair.first),
                "compared_with": self.agent,
                "compared_win_rate": as_json(pair.second),
                "win_rate_difference": as_json(pair.difference),
                "notes": self.notes,
            }
            for label, pair in self.measures.items()
        ]
