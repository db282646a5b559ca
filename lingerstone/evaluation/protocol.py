"""What a protocol of the benchmark must say: which parts to play, and how to sum them up.

Any change to a protocol's figures takes a new number. That means any change to its seed, its deals,
its tables, or the styles that sit at them.
"""

import abc
import functools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, TypeAlias

import numpy as np

from lingerstone.agents.opponents import Opponents
from lingerstone.agents.population.agent import StyleAgent
from lingerstone.agents.population.styles import BY_NAME, names_in
from lingerstone.agents.specs import Recipe
from lingerstone.envs.games.rules import Rules
from lingerstone.envs.players.bots import Bot
from lingerstone.envs.players.in_copies import has_a_connection
from lingerstone.helpers.jobs import Job

from .claims import Claims
from .duplicate import Conditions, Played
from .fixtures import Fixture, Part, Rivals, Role, Sitting, job_for
from .intervals import Strata, estimate_share, share_across_tables, unpaired_difference
from .measure import notes_on_illegal, share_illegal
from .meetings import has_met, is_on_record
from .results.estimate import Estimate
from .results.stored import versions
from .results.suite import SuiteResults
from .results.suite_parts import SCORE, TRAINING, UNIFORM
from .seeds import config_of

STANDARD_SEED = 0
MOST_DEALS_WITH_CARDS = 10_000  # a suite with more at each table keeps no cards, to spare memory
WORST_STYLES_NAMED = 3
NO_GAIN = Estimate(0.0, 0.0, 0.0)  # from memory, for an agent that cannot use its past

Sittings: TypeAlias = Mapping[Sitting, Played]
"""All that one agent has played."""


@dataclass(frozen=True)
class Samples:
    """The samples behind one agent's win rates. Those of two agents in a suite pair up.

    Attributes:
        measures: By the win rate's name. `SCORE` is always among them.
        curves: For some of those names, the samples of each deal number.
        forgetful: Those of the score when the agent is made to forget, if it was.
    """

    measures: Mapping[str, Strata]
    curves: Mapping[str, Sequence[Strata]] = field(default_factory=dict)
    forgetful: Strata | None = None


class Protocol(abc.ABC):
    """A protocol, with the settings of one suite. Making one refuses any that are bad.

    Attributes:
        rules: Those that are played by.
        deals: How many episodes are played at the table of each named test style.
        seed: Chooses the deals.
        own_split: A user's opponents, if they stand in for the test split.
        standard: Whether all of these are the protocol's own.
        conditions: How an agent is made to play.
        versions: Of the software that the agents play with.
    """

    number: ClassVar[int]
    in_series: ClassVar[bool]  # or else each deal is played from every seat

    deals: int
    standard: bool

    def __init__(self, rules: Rules, seed: int, opponents: Opponents | None, illegal: str) -> None:
        self.rules = rules
        self.seed = seed
        self.versions = versions()
        self.conditions = Conditions.checked(not self.in_series, False, illegal)
        self.own_split = None if opponents is None else Rivals.of(opponents, rules, seed)

    # What is played.

    @abc.abstractmethod
    def parts(self, forgetful_too: bool, so_far: Sittings | None = None) -> list[Part]:
        """Return all that an agent is to play, in the best order.

        `so_far` is what it played in the last round, if there was one. Nothing depends on any other
        agent, so a score is the same in every suite that the agent is entered in.
        """

    def job(self, part: Part, agent: Recipe) -> Job[Played]:
        keep_cards = self.deals <= MOST_DEALS_WITH_CARDS
        return job_for(part, agent, self.rules, self.seed, self.conditions, keep_cards)

    def games_in(self, part: Part) -> int:
        return part.episodes if self.in_series else part.episodes * self.rules.players

    def needs_more(self, so_far: Sittings) -> bool:
        """Whether an agent's score is not yet precise enough, so that it takes another round."""
        return False

    @abc.abstractmethod
    def test_opponents(self) -> list[Bot]:
        """Return all those that the agent should not have met in training."""

    # What only an agent itself can tell.

    def is_worth_forgetting(self, bot: Bot) -> bool:
        """Whether being made to forget could change a card that the agent plays."""
        return False

    @abc.abstractmethod
    def seconds_a_move(self, bot: Bot) -> float:
        """Time the agent, in some games of its own."""

    def notes_on(self, bot: Bot) -> list[str]:
        """Return the cautions on the agent at this table, such as its training for other rules."""
        return bot.check_fit(self.rules)

    def claims_of(self, bot: Bot, played: Sittings, timed: bool) -> Claims:
        rivals = [rival for sitting in played for rival in sitting.fixture.rivals.bots]
        rivals = list({id(one): one for one in (*rivals, *self.test_opponents())}.values())
        return Claims(
            name=bot.name,
            played_forgetfully=any(sitting.role is Role.FORGETFUL for sitting in played),
            has_a_connection=self.conditions.duplicate and has_a_connection(bot, self.rules),
            rivals_met=tuple(one.name for one in rivals if has_met(bot, one, self.rules)),
            training_is_on_record=is_on_record(bot, self.rules),
            seed_is_on_record=bool(config_of(bot, self.rules)),
            milliseconds_a_move=1000 * self.seconds_a_move(bot) if timed else None,
            notes=tuple(self.notes_on(bot)),  # last, since seating an agent may add to them
        )

    # Summing up.

    @abc.abstractmethod
    def samples(self, played: Sittings) -> Samples:
        """Return what is needed to compare an agent with another, or to average over seeds."""

    @abc.abstractmethod
    def results(self, claims: Claims, played: Sittings) -> SuiteResults:
        """Return all of an agent's figures."""

    def test_styles_met(self, claims: Claims) -> tuple[str, ...] | None:
        """Return those that it trained against, or `None` if it may have, without a record."""
        met = claims.met_among(self.test_opponents())
        return met if met or claims.training_is_on_record else None

    def share_illegal(self, played: Sittings) -> float | None:
        return share_illegal(self.conditions, _by_the_agent(played))

    def notes_on_illegal(self, claims: Claims, played: Sittings) -> list[str]:
        return notes_on_illegal(self.conditions, _by_the_agent(played), claims.name)

    @property
    def setting(self) -> dict[str, Any]:
        """The fields that say how a result was played, but for whether it is standard."""
        return {
            "rules": self.rules,
            "seed": self.seed,
            "protocol": self.number,
            "opponents": self.own_split.name if self.own_split else None,
            "par": 1 / self.rules.players,
            "versions": self.versions,
        }

    def _common_fields(
        self,
        claims: Claims,
        played: Sittings,
        wins: Mapping[str, Strata],
        styles: Mapping[Fixture, np.ndarray],
    ) -> dict[str, Any]:
        """Return the fields that are worked out alike under every protocol.

        `wins` has the samples of each measure, and `styles` those at the table of each named style.
        """
        worst_first = sorted(styles, key=lambda style: styles[style].mean())
        across_styles = share_across_tables(list(styles.values())) if len(styles) > 1 else None
        return self.setting | {
            "agent": claims.name,
            "uniform_win_rate": estimate_share(wins[UNIFORM]),
            "win_rate_across_styles": across_styles,
            "worst": tuple(style.against for style in worst_first[:WORST_STYLES_NAMED]),
            "training_win_rate": estimate_share(wins[TRAINING]),
            "gap": unpaired_difference(wins[TRAINING], wins[SCORE]),
            "trained_on_test_styles": self.test_styles_met(claims),
            "illegal": self.share_illegal(played),
            "milliseconds_a_move": claims.milliseconds_a_move,
        }

    def _fixture(self, make: Callable[..., Bot], setting: Any, split: str) -> Fixture:
        """Return a table of `make(setting, seed)`, which is one of our agents.

        A spec would not do: it would give way to a user's run folder of the same name.
        """
        rivals = Rivals.of([Recipe(functools.partial(make, setting))], self.rules, self.seed)
        family = BY_NAME[setting].family if make is StyleAgent else None
        return Fixture(rivals.name, split, rivals, family)

    def _named_styles(self, split: str) -> list[Fixture]:
        """Return a table of each named test style."""
        return [self._fixture(StyleAgent, name, split) for name in names_in("test")]


def _by_the_agent(played: Sittings) -> list[Played]:
    return [table for sitting, table in played.items() if sitting.role is not Role.OWN]


def share_at_limit(tables: Sequence[Played]) -> float:
    at_limit = sum(int(table.outcomes.deals_at_limit.sum()) for table in tables)
    played = sum(int(table.outcomes.deals_played.sum()) for table in tables)
    return at_limit / played
