"""Protocol 2: series of eight deals, each against strangers of its own.

The deals of a series share their rivals, so the series is the sample of every interval.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from lingerstone.agents.neural.pretrained import PretrainedAgent
from lingerstone.agents.opponents import Opponents
from lingerstone.agents.population.strangers import Strangers
from lingerstone.agents.scripted.agent import ScriptedAgent
from lingerstone.envs.games.rules import Rules, make_rules
from lingerstone.envs.players.abilities import needs_rivals
from lingerstone.envs.players.bots import Bot
from lingerstone.helpers.errors import InputError, whole_number

from .claims import Claims
from .fixtures import Fixture, Part, Role, Sitting
from .intervals import (
    Strata,
    estimate_share,
    paired_difference,
)
from .protocol import NO_GAIN, STANDARD_SEED, Protocol, Samples, Sittings, share_at_limit
from .results.stored import distinct
from .results.suite import SuiteResults
from .results.suite_parts import (
    DEALS_IN_A_SERIES,
    FIRST_LATE_DEAL,
    LATE_DEALS,
    MIXED,
    NAMED_STYLES,
    SCORE,
    TRAINING,
    UNIFORM,
    SeriesTable,
    WinRates,
    strong_table_label,
)
from .timing import seconds_a_move_in_series

SERIES_OPTIONS = {"deals": DEALS_IN_A_SERIES, "scoring": "win", "target": None, "at_limit": "void"}
STANDARD_SERIES = 60  # at each named style's table
MOST_SERIES = 10_000
WIDEST_MARGIN = 0.012  # to either side of a standard score

# The series at each table of a split, in multiples of those at one named style's.
SIZES = {"test": 10, "named": 1, "training": 3, "strong": 2}
# The series in one part. Deals at strong tables last two to four times as long as the others.
PART_LENGTHS = {"test": 60, "named": 60, "training": 60, "strong": 20}
FORGETFUL_SPLITS = ("test", "named")
TABLE_KINDS = ("uniform", "mixed")

ALL_DEALS = slice(None)
LATE = slice(FIRST_LATE_DEAL - 1, None)


def series_rules(rules: Rules) -> Rules:
    """Return the rules for a series at this table, and refuse any that contradict a series."""
    classic = make_rules(rules.game, {"players": rules.players})
    for option, in_series in SERIES_OPTIONS.items():
        given = getattr(rules, option)
        if given not in (in_series, getattr(classic, option), None):
            raise InputError(
                f"protocol 2 plays series of {DEALS_IN_A_SERIES} deals and counts the deals won, "
                f"so it cannot have the rule {option}={given}"
            )
    return _changed(rules, SERIES_OPTIONS)


def _changed(rules: Rules, changes: dict[str, Any]) -> Rules:
    """Return the rules with those of the changes that are options of their game."""
    known = rules.facts.options.model_fields
    own_changes = {option: value for option, value in changes.items() if option in known}
    return make_rules(rules.game, rules.options | own_changes)


class Protocol2(Protocol):
    """Each table is cut into parts that take about equally long."""

    number = 2
    in_series = True

    def __init__(
        self, rules: Rules, deals: int | None, seed: int, opponents: Opponents | None, illegal: str
    ) -> None:
        super().__init__(series_rules(rules), seed, opponents, illegal)
        self.deals = STANDARD_SERIES
        if deals is not None:
            self.deals = whole_number("deals", deals, 2, MOST_SERIES)
        classic = make_rules(rules.game, {"players": rules.players})
        self.standard = (
            self.rules == series_rules(classic)
            and self.deals == STANDARD_SERIES
            and seed == STANDARD_SEED
            and self.own_split is None
        )
        self._notes: list[str] = []
        self._test = self._own_tables() if self.own_split else self._strangers("test")
        self._named = self._named_styles("named")
        self._training = self._strangers("training")
        self._strong = self._strong_tables()
        self._fixtures = [*self._test, *self._named, *self._training, *self._strong]

    # The tables.

    def _strangers(self, split: str) -> list[Fixture]:
        settings = [{"split": split, "tables": tables} for tables in TABLE_KINDS]
        return [self._fixture(Strangers, one, split) for one in settings]

    def _own_tables(self) -> list[Fixture]:
        assert self.own_split
        for bot in self.own_split.bots:
            self._notes += bot.check_fit(self.rules) if bot.needs_history else self.notes_on(bot)
        return [
            Fixture("own split, uniform", "test", self.own_split),
            Fixture("own split, mixed", "test", dataclasses.replace(self.own_split, mixed=True)),
        ]

    def _strong_tables(self) -> list[Fixture]:
        fixtures = [self._fixture(ScriptedAgent, "counter", "strong")]
        for kind in ("pretrained", "generalist"):
            try:
                fixture = self._fixture(_shipped_network, kind, "strong")
            except InputError:
                self._notes.append(f"No {kind} agent is shipped for this table, so it is left out.")
            else:
                fixtures.append(fixture)
                self._notes += self.notes_on(fixture.rivals.bots[0])
        return fixtures

    def test_opponents(self) -> list[Bot]:
        scored = self.own_split.bots if self.own_split else [Strangers({"split": "test"}, 0)]
        return [*scored, *(style.rivals.bots[0] for style in self._named)]

    # What only an agent itself can tell.

    def notes_on(self, bot: Bot) -> list[str]:
        """A network for single deals plays each deal as it would alone, so that needs no note."""
        notes = bot.check_fit(self.rules)
        home = bot.home_rules or make_rules(self.rules.game, {"players": self.rules.players})
        if not notes or home.is_match:
            return notes
        # Within one deal, the pot and a point for the win reward the same play.
        alone = {"deals": 1, "scoring": "pot" if home.scoring == "pot" else "win"}
        if home.at_limit == "truncate":
            alone["at_limit"] = "truncate"
        return bot.check_fit(_changed(self.rules, alone))

    def is_worth_forgetting(self, bot: Bot) -> bool:
        if needs_rivals(bot):
            bot = bot.with_rivals(self.test_opponents())
        return bot.reads_earlier_deals(self.rules)

    def seconds_a_move(self, bot: Bot) -> float:
        rivals = Strangers({"split": "test"}, 0)
        return seconds_a_move_in_series(bot, rivals, self.rules, self.seed, self.conditions.illegal)

    # What is played.

    def parts(self, forgetful_too: bool, so_far: Sittings | None = None) -> list[Part]:
        """A table's parts come together, so that a suite that is stopped has whole tables."""
        sittings = [Sitting(fixture) for fixture in self._fixtures]
        if forgetful_too:
            twice = [fixture for fixture in self._fixtures if fixture.split in FORGETFUL_SPLITS]
            sittings += [Sitting(fixture, Role.FORGETFUL) for fixture in twice]
        sittings += [Sitting(fixture, Role.OWN) for fixture in self._strong]
        sizes = SIZES | {"test": self._next_size(so_far)} if so_far else SIZES
        return [part for one in sittings for part in self._parts_of(one, sizes[one.fixture.split])]

    def _parts_of(self, sitting: Sitting, size: int) -> list[Part]:
        """The role is no part of the purpose, so every role plays the same series."""
        fixture = sitting.fixture
        total = size * self._from_every_seat(self.deals)
        length = self._from_every_seat(PART_LENGTHS[fixture.split])
        return [
            Part(sitting, f"suite 2 {fixture.against} {number}", min(length, total - first))
            for number, first in enumerate(range(0, total, length))
        ]

    def _from_every_seat(self, series: int) -> int:
        """Round up, so that the agent has each seat equally often at every deal number."""
        return math.ceil(series / self.rules.players) * self.rules.players

    def needs_more(self, so_far: Sittings) -> bool:
        """An agent whose series differ unusually much needs more of them for the same margin."""
        return self.deals == STANDARD_SERIES and self._margin(so_far) > WIDEST_MARGIN

    def _margin(self, so_far: Sittings) -> float:
        score = estimate_share(_wins(so_far, self._test))
        return max(score.high - score.mean, score.mean - score.low)

    def _next_size(self, so_far: Sittings) -> int:
        """Return the size of the score's tables in the next round, in the unit of `SIZES`."""
        series = len(so_far[Sitting(self._test[0])].seats)
        size = series // self._from_every_seat(self.deals)
        if self.needs_more(so_far):
            return math.ceil(size * (self._margin(so_far) / WIDEST_MARGIN) ** 2)
        return size

    # Summing up.

    def _forgetful_role(self, played: Sittings) -> Role:
        """An agent that cannot use its past would play the same if it were made to forget."""
        return Role.FORGETFUL if Sitting(self._test[0], Role.FORGETFUL) in played else Role.AGENT

    def samples(self, played: Sittings) -> Samples:
        uniform, mixed = self._test
        measures = {
            SCORE: _wins(played, self._test),
            UNIFORM: _wins(played, [uniform]),
            MIXED: _wins(played, [mixed]),
            f"{SCORE}, deal 1": _wins(played, self._test, slice(1)),
            f"{SCORE}, {LATE_DEALS}": _wins(played, self._test, LATE),
            NAMED_STYLES: _wins(played, self._named),
            f"{NAMED_STYLES}, deal 1": _wins(played, self._named, slice(1)),
            f"{NAMED_STYLES}, {LATE_DEALS}": _wins(played, self._named, LATE),
            TRAINING: _wins(played, self._training),
            **{strong_table_label(one.against): _wins(played, [one]) for one in self._strong},
        }
        curves = {SCORE: _curve(played, self._test), NAMED_STYLES: _curve(played, self._named)}
        forgetful = _wins(played, self._test, role=self._forgetful_role(played))
        return Samples(measures, curves, forgetful)

    def results(self, claims: Claims, played: Sittings) -> SuiteResults:
        wins = self.samples(played).measures
        forgetful = self._forgetful_role(played)
        notes = [*claims.notes, *self._notes, *self.notes_on_illegal(claims, played)]
        styles = dict(zip(self._named, wins[NAMED_STYLES], strict=True))
        return SuiteResults(
            **self._common_fields(claims, played, wins, styles),
            **vars(_figures(played, self._test, forgetful)),
            standard=self.standard,
            mixed_win_rate=estimate_share(wins[MIXED]),
            played_forgetfully=forgetful is Role.FORGETFUL,
            named_styles=_figures(played, self._named, forgetful),
            results=tuple(self._table(claims, fixture, played) for fixture in self._fixtures),
            notes=tuple(distinct(notes)),
        )

    def _table(self, claims: Claims, fixture: Fixture, played: Sittings) -> SeriesTable:
        wins = _wins(played, [fixture])
        table = SeriesTable(
            against=fixture.against,
            split=fixture.split,
            family=fixture.family,
            series=len(wins[0]),
            win_rate=estimate_share(wins),
            at_limit=played[Sitting(fixture)].at_limit,
            trained_against=bool(claims.met_among(fixture.rivals.bots)),
            wins_by_series=tuple(wins[0].round(6).tolist()),
        )
        if fixture.split in FORGETFUL_SPLITS:
            forgetful = _wins(played, [fixture], role=self._forgetful_role(played))
            return dataclasses.replace(table, forgetful_win_rate=estimate_share(forgetful))
        if fixture.split == "strong":
            own = _wins(played, [fixture], role=Role.OWN)
            return dataclasses.replace(
                table,
                own_win_rate=estimate_share(own),
                own_at_limit=played[Sitting(fixture, Role.OWN)].at_limit,
                gain_over_own=paired_difference(wins, own),
            )
        return table


def _shipped_network(kind: str, seed: int) -> Bot:
    return PretrainedAgent(seed, kind=kind)


def _wins(
    played: Sittings, fixtures: Sequence[Fixture], deals: slice = ALL_DEALS, role: Role = Role.AGENT
) -> Strata:
    """Return the share of these deals that was won in each series."""
    tables = [played[Sitting(fixture, role)] for fixture in fixtures]
    return [np.mean(table.wins_by_deal_number[:, 0, deals], axis=1) for table in tables]


def _curve(played: Sittings, fixtures: Sequence[Fixture], role: Role = Role.AGENT) -> list[Strata]:
    each_deal = [slice(number, number + 1) for number in range(DEALS_IN_A_SERIES)]
    return [_wins(played, fixtures, deal, role) for deal in each_deal]


def _figures(played: Sittings, fixtures: Sequence[Fixture], forgetful: Role) -> WinRates:
    wins = _wins(played, fixtures)
    late_wins = _wins(played, fixtures, LATE)
    forgetful_wins = _wins(played, fixtures, role=forgetful)
    forgetful_late_wins = _wins(played, fixtures, LATE, forgetful)
    forgetful_curve = _curve(played, fixtures, forgetful)
    gain = late_gain = NO_GAIN
    if forgetful is Role.FORGETFUL:
        gain = paired_difference(wins, forgetful_wins)
        late_gain = paired_difference(late_wins, forgetful_late_wins)
    return WinRates(
        series=sum(map(len, wins)),
        win_rate=estimate_share(wins),
        late_win_rate=estimate_share(late_wins),
        win_rate_by_deal_number=tuple(map(estimate_share, _curve(played, fixtures))),
        forgetful_win_rate=estimate_share(forgetful_wins),
        forgetful_late_win_rate=estimate_share(forgetful_late_wins),
        forgetful_win_rate_by_deal_number=tuple(map(estimate_share, forgetful_curve)),
        memory_gain=gain,
        late_memory_gain=late_gain,
        at_limit=share_at_limit([played[Sitting(fixture)] for fixture in fixtures]),
    )
