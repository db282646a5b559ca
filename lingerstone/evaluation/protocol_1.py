"""Protocol 1: single deals, each played from every seat, against the named test styles."""

import dataclasses
from collections.abc import Sequence

import numpy as np

from lingerstone.agents.opponents import Opponents
from lingerstone.agents.population.agent import Population
from lingerstone.envs.games.rules import Rules, make_rules
from lingerstone.envs.players.bots import Bot
from lingerstone.envs.players.seating import bots_in
from lingerstone.helpers.errors import InputError, whole_number

from .claims import Claims
from .duplicate import MAX_DEALS_PLAYED
from .fixtures import Fixture, Part, Rivals, Sitting
from .intervals import (
    Strata,
    estimate_share,
)
from .measure import result_of
from .methods import told_apart
from .protocol import STANDARD_SEED, Protocol, Samples, Sittings, share_at_limit
from .results.evaluation import fields_of, wins_by_deal
from .results.suite import SuiteResults
from .results.suite_parts import MIXED, SCORE, TRAINING, UNIFORM, DealsTable
from .timing import seconds_a_move

DEFAULT_DEALS = 100  # at each style's table
DEALS = {"linger_longer": 200}  # for the games that take another number
OWN_FAMILY = "own"  # in place of a style's family, for a user's own opponent
UNIFORM_TO_MIXED = 4  # in each split, the deals at uniform tables for every one at a mixed table


class Protocol1(Protocol):
    """Each table is one part."""

    number = 1
    in_series = False

    def __init__(
        self, rules: Rules, deals: int | None, seed: int, opponents: Opponents | None, illegal: str
    ) -> None:
        super().__init__(rules, seed, opponents, illegal)
        if self.own_split:
            self._styles, self._mixed = _own_tables(self.own_split)
        else:
            self._styles = self._named_styles("test")
            self._mixed = self._fixture(Population, {"split": "test", "tables": "mixed"}, "test")
        training_uniform = self._fixture(Population, {"tables": "uniform"}, "training")
        training_mixed = self._fixture(Population, {"tables": "mixed"}, "training")
        self._test = [self._mixed, *self._styles]
        self._training = [training_uniform, training_mixed]

        # The deals at each table, in multiples of those at one style's.
        self._sizes = {
            **dict.fromkeys(self._styles, 1.0),
            self._mixed: len(self._styles) / UNIFORM_TO_MIXED,
            training_uniform: UNIFORM_TO_MIXED,
            training_mixed: 1,
        }
        standard_deals = DEALS.get(rules.game, DEFAULT_DEALS)
        most_deals = int(MAX_DEALS_PLAYED / max(self._sizes.values()))
        self.deals = standard_deals
        if deals is not None:
            self.deals = whole_number("deals", deals, 2, most_deals)
        self.standard = (
            rules == make_rules(rules.game, {"players": rules.players})
            and self.deals == standard_deals
            and seed == STANDARD_SEED
            and self.own_split is None
        )

    def parts(self, forgetful_too: bool, so_far: Sittings | None = None) -> list[Part]:
        parts = [
            Part(Sitting(fixture), f"suite 1 {fixture.against}", max(2, round(size * self.deals)))
            for fixture, size in self._sizes.items()
        ]
        return sorted(parts, key=lambda part: -part.episodes)  # so that the workers end together

    def test_opponents(self) -> list[Bot]:
        if self.own_split:
            return list(self.own_split.bots)
        return [style.rivals.bots[0] for style in self._styles]

    def seconds_a_move(self, bot: Bot) -> float:
        rivals = Population({"split": "test"}, 0)
        return seconds_a_move(bot, rivals, self.rules, self.seed, self.conditions.illegal)

    def samples(self, played: Sittings) -> Samples:
        groups = {
            SCORE: self._test,
            UNIFORM: self._styles,
            MIXED: [self._mixed],
            TRAINING: self._training,
        }
        return Samples({label: _wins(played, fixtures) for label, fixtures in groups.items()})

    def results(self, claims: Claims, played: Sittings) -> SuiteResults:
        wins = self.samples(played).measures
        test = [played[Sitting(fixture)] for fixture in self._test]
        decided = np.concatenate([table.outcomes.decided for table in test])
        styles = dict(zip(self._styles, wins[UNIFORM], strict=True))
        return SuiteResults(
            **self._common_fields(claims, played, wins, styles),
            standard=self.standard and not claims.has_a_connection,
            win_rate=estimate_share(wins[SCORE]),
            mixed_win_rate=estimate_share(wins[MIXED][0]),
            at_limit=share_at_limit(test),
            cut_short=float((~decided).mean()) if self.rules.is_match else None,
            results=tuple(self._table(claims, fixture, played) for fixture in self._sizes),
            notes=tuple(self.notes_on_illegal(claims, played)),
        )

    def _table(self, claims: Claims, fixture: Fixture, played: Sittings) -> DealsTable:
        rivals = bots_in(fixture.rivals.pool)
        result = result_of(
            played[Sitting(fixture)],
            self.rules,
            self.seed,
            self.conditions,
            agent=claims.name,
            against=fixture.against,
            trained_against=bool(claims.met_among(rivals)),
            notes=[*claims.notes, *(note for rival in rivals for note in self.notes_on(rival))],
        )
        return DealsTable(
            **fields_of(result),
            wins_by_deal=wins_by_deal(result),
            split=fixture.split,
            family=fixture.family,
        )


def _own_tables(split: Rivals) -> tuple[list[Fixture], Fixture]:
    """Return a table for each of a user's opponents, and a mixed table of them all."""
    if len(set(split.weights)) > 1:
        raise InputError(
            "protocol 1 plays equally many deals against each of the opponents, so they cannot "
            "have different weights; give a list, or use protocol 2"
        )
    each_alone = [split.alone(number) for number in range(len(split.lineups))]
    names = told_apart([rivals.name for rivals in each_alone])
    uniform = [
        Fixture(name, "test", rivals, OWN_FAMILY)
        for name, rivals in zip(names, each_alone, strict=True)
    ]
    return uniform, Fixture("own split, mixed", "test", dataclasses.replace(split, mixed=True))


def _wins(played: Sittings, fixtures: Sequence[Fixture]) -> Strata:
    """Return each deal's wins, averaged over the seats that it was played from."""
    return [played[Sitting(fixture)].outcomes.wins.mean(axis=1) for fixture in fixtures]
