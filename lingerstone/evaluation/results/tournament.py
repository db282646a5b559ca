"""Cross-play of several agents, and their ratings."""

from collections.abc import Callable
from dataclasses import dataclass
from math import nan

from lingerstone.reporting.charts import Chart, HeatMap
from lingerstone.reporting.grids import Grid, share, signed
from lingerstone.reporting.spreadsheets import Row

from .estimate import Estimate
from .evaluation import INTERVALS_NOTE, Result, cautions_on, how_played, wins_words
from .stored import MAIN_CHART, ResultsAtTable, as_json, distinct


@dataclass(frozen=True, kw_only=True)
class Pairing(Result):
    """One entrant against a table of another.

    Attributes:
        wins_by_deal: Its share of each deal's wins, unless there are too many deals to list.
    """

    wins_by_deal: tuple[float, ...] | None = None


@dataclass(frozen=True, kw_only=True)
class TournamentResults(ResultsAtTable):
    """What `tournament` finds.

    Attributes:
        agents: The entrants' names.
        results: The first entrant against each in turn, then the second, and so on. None is
            against an entrant that cannot fill a table, as one with a connection cannot.
        ratings: By name, on the Elo scale. It is empty if the agents cannot be rated.
        no_ratings_because: The reason, if so.
    """

    kind = "tournament"
    plot_name = "heat_map"

    agents: tuple[str, ...]
    results: tuple[Pairing, ...]
    ratings: dict[str, Estimate]
    no_ratings_because: str | None = None

    @property
    def _cross_play(self) -> list[list[Pairing | None]]:
        """The results as `[agent][against]`."""
        by_names = {(pairing.agent, pairing.against): pairing for pairing in self.results}
        return [[by_names.get((row, column)) for column in self.agents] for row in self.agents]

    @property
    def _how_played(self) -> str:
        return how_played(self.rules, min(one.deals for one in self.results), self.seed)

    @property
    def _notes_on_ratings(self) -> list[str]:
        return [] if self.ratings else [f"No ratings: {self.no_ratings_because}"]

    def grids(self) -> list[Grid]:
        wins = "Matches won by" if self.rules.is_match else "Win rate of"
        win_rates = self._cross_play_grid(
            f"{wins} each row against a table of each column: {self._how_played}",
            lambda pairing: share(pairing.win_rate).replace(" (", "\n("),
        )
        notes = [f"Par is {self.results[0].par:.1%}. {INTERVALS_NOTE}"]
        notes += [*cautions_on(self.results), *self.notes]
        grids = [win_rates._replace(notes=notes)]
        if self.rules.max_plays:
            title = "Deals stopped at the play limit"
            grids.append(self._cross_play_grid(title, lambda pairing: f"{pairing.at_limit:.1%}"))
        if any(pairing.cut_short for pairing in self.results):
            title = "Matches cut short, which nobody won"
            grids.append(self._cross_play_grid(title, lambda pairing: f"{pairing.cut_short:.1%}"))
        return [*grids, self._ratings_grid()]

    def _cross_play_grid(self, title: str, cell_of: Callable[[Pairing], str]) -> Grid:
        rows = [
            [agent, *(cell_of(pairing) if pairing else "not played" for pairing in pairings)]
            for agent, pairings in zip(self.agents, self._cross_play, strict=True)
        ]
        return Grid(title, ["", *self.agents], rows)

    def _ratings_grid(self) -> Grid:
        if not self.ratings:
            return Grid(self._notes_on_ratings[0], header=[], rows=[])
        ranked = sorted(self.ratings, key=lambda agent: -self.ratings[agent].mean)
        rows = [[agent, signed(self.ratings[agent], digits=0)] for agent in ranked]
        return Grid("Ratings (Bradley-Terry, Elo scale, mean 0)", ["Agent", "Rating"], rows)

    def csv_rows(self) -> list[Row]:
        rows = []
        for pairing in self.results:
            figures = as_json(pairing)
            if self.ratings:
                figures["rating"] = as_json(self.ratings[pairing.agent])
            rows.append(self._csv_row(figures, self._notes_on_ratings))
        return rows

    def charts(self) -> dict[str, Chart]:
        win_rates = [[one.win_rate.mean if one else nan for one in row] for row in self._cross_play]
        par = self.results[0].par
        return {MAIN_CHART: HeatMap(self.agents, win_rates, par, wins_words(self.rules))}

    def cautions(self) -> list[str]:
        on_results = cautions_on(self.results)
        return distinct([self._how_played, *on_results, *self._notes_on_ratings, *self.notes])
