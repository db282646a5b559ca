"""What the results of both protocols have in common: cautions, and comparing two agents."""

from collections.abc import Sequence
from dataclasses import dataclass

from lingerstone.reporting.grids import Grid, points, share
from lingerstone.reporting.spreadsheets import Row

from .estimate import Estimate
from .stored import as_json

NOT_STANDARD_NOTE = "The rules, deals or seed are not the protocol's, so do not compare these."

# The names of the win rates on which agents are compared. They are keys in the JSON too.
SCORE = "Score"
UNIFORM = "Score, uniform tables"
MIXED = "Score, mixed tables"
NAMED_STYLES = "Named test styles"
TRAINING = "Training split"


def strong_table_label(against: str) -> str:
    return f"Table of {against}"


def notes_on_standard(standard: bool, opponents: str | None) -> list[str]:
    """Say why results are not standard, if they are not. `opponents` names a user's own split."""
    if opponents is not None:
        return [f"Not standard: the score is against {opponents}, so do not compare these."]
    return [] if standard else [NOT_STANDARD_NOTE]


def styles_met_in_words(met: Sequence[str] | None) -> str:
    if met is None:
        return "unknown"
    return ", ".join(met) or "no"


@dataclass(frozen=True, kw_only=True)
class Paired:
    """One win rate of two agents on the same deals, and the first's minus the second's."""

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
        curves: Under protocol 2, its win rate by deal number, for `SCORE` and `NAMED_STYLES`.
        notes: Cautions on it, and on the differences.
    """

    agent: str
    win_rate: Estimate
    win_rate_difference: Estimate
    measures: dict[str, Paired]
    curves: dict[str, tuple[Estimate, ...]]
    notes: tuple[str, ...]

    def grid(self, first: str, episodes: str) -> Grid:
        """Return the table of differences. `first` is the other agent's name."""
        rows = [
            [label, share(pair.first), share(pair.second), points(pair.difference)]
            for label, pair in self.measures.items()
        ]
        return Grid(
            title=f"{first} minus {self.agent}, on the same {episodes}",
            header=["Win rate", first, self.agent, "Difference, points"],
            rows=rows,
            notes=self.notes,
        )

    def csv_figures(self, first: str) -> list[Row]:
        return [
            {
                "agent": first,
                "against": label,
                "win_rate": as_json(pair.first),
                "compared_with": self.agent,
                "compared_win_rate": as_json(pair.second),
                "win_rate_difference": as_json(pair.difference),
                "notes": self.notes,
            }
            for label, pair in self.measures.items()
        ]
